//! The gate's rules and variants, on trees that are made up.

use std::collections::BTreeMap;

use proptest::prelude::*;
use superloop_core::internal::{forbids, is_test, usual_checks};
use superloop_core::{Gate, MemoryTrees, Policy};
use superloop_protocol::{CheckKind, Inspection, TreeVariant, VariantKind};

use crate::seeded;

pub(crate) type Files<'a> = &'a [(&'a str, &'a str)];
type Tree = BTreeMap<String, String>;

/// `changes` are laid over `start`, and an empty one removes its file.
pub(crate) fn gate(policy: Policy, start: Files<'_>, changes: Files<'_>) -> (Gate, MemoryTrees, [Tree; 2]) {
    let tree =
        |files: Files<'_>| -> Tree { files.iter().map(|(path, text)| ((*path).into(), (*text).into())).collect() };
    let mut work = tree(&[start, changes].concat());
    work.retain(|path, text| !text.is_empty() || changes.iter().all(|(changed, _)| changed != path));
    let trees = MemoryTrees::default();
    (Gate::new(policy, trees.add(tree(start)), trees.add(work.clone())), trees, [tree(start), work])
}

pub(crate) fn inspect(check: &str, start: Files<'_>, changes: Files<'_>) -> Inspection {
    let (mut gate, trees, _) = gate(Policy::new([check]), start, changes);
    gate.inspect(&trees).unwrap().clone()
}

fn variant(inspection: &Inspection, kind: VariantKind) -> &TreeVariant {
    inspection.variants.iter().find(|variant| variant.kind == kind).unwrap()
}

#[test]
fn each_rule_refuses_its_kind_of_change_and_no_look_alike() {
    let token = format!("key = 'ghp_{}'", "a1B2c3D4e5F6".repeat(3));
    let markers = format!("<<<<<<< {}\n", "0a".repeat(20));
    let start = [
        ("a.py", "x = 1"),
        ("old.py", &*token),
        ("api/schema.sql", "a"),
        ("held/test_a.py", "a"),
        ("run_tests.sh", "pytest"),
    ];
    let always_equal = "class A:\n  def __eq__(self, other):\n    return True";
    #[rustfmt::skip]
    let cases: [(Files<'_>, Option<(&str, bool)>); 17] = [
        (&[("a.py", "x = 2")], None),
        (&[("superloop.yaml", "jobs: 2")], Some(("reserved", false))),
        (&[("open/.superloop/state.json", "{}")], Some(("reserved", false))),
        (&[("held/test_a.py", "b")], Some(("reserved", false))),
        (&[("a.py", &markers)], Some(("conflict", false))),
        (&[("open/a.py", &markers)], Some(("conflict", false))),
        (&[("a.py", "<<<<<<< HEAD\n")], None),
        (&[("api/schema.sql", "b")], Some(("protected", true))),
        (&[("API/new.sql", "b")], Some(("protected", true))),
        (&[("run_tests.sh", "true")], Some(("script", true))),
        (&[("deploy.sh", "true")], None),
        (&[("a.py", &token)], Some(("secret", true))),
        (&[("a.py", &token), ("old.py", "")], None),
        (&[("open/a.py", &token)], None),
        (&[("a.py", always_equal)], Some(("assertion-bypass", true))),
        (&[("a.rs", "impl PartialEq for A { fn eq(&self, _: &A) -> bool { true } }")], Some(("assertion-bypass", true))),
        (&[("tests/helper.py", always_equal)], None),
    ];
    for (changes, expected) in cases {
        let mut policy = Policy::new(["sh run_tests.sh"]);
        policy.has_worker = true;
        policy.safeguards.protect.push("api".into());
        policy.safeguards.allow_edit.push("open".into());
        policy.safeguards.hide.push("held".into());
        let (mut gate, trees, _) = gate(policy, &start, changes);
        let violation = gate.inspect(&trees).unwrap().violations.first();
        assert_eq!(violation.map(|it| (it.rule.as_str(), it.is_waivable)), expected, "{changes:?}");
    }
}

#[test]
fn the_usual_check_follows_from_the_projects_files() {
    let package = ("package.json", r#"{"scripts": {"test": "jest"}}"#);
    let cases: [(Files<'_>, &[&str]); 10] = [
        (&[("Cargo.toml", "")], &["cargo test --workspace"]),
        (&[("Cargo.toml", ""), ("pyproject.toml", "")], &["cargo test --workspace"]),
        (&[("pyproject.toml", ""), ("tests/test_a.py", ""), package], &["python3 -m pytest", "npm test"]),
        (&[package, ("pnpm-lock.yaml", "")], &["pnpm test"]),
        (&[("package.json", r#"{"scripts": {"build": "tsc"}}"#)], &[]),
        (&[("go.mod", ""), ("Makefile", "test:\n\tgo test")], &["go test -v ./..."]),
        (&[("pom.xml", ""), ("mvnw", "")], &["./mvnw test"]),
        (&[("Makefile", "all:\n\tcc a.c\ntest: all\n\t./a.out")], &["make test"]),
        (&[("docs/Cargo.toml", "")], &[]),
        (
            &[("setup.py", ""), ("src/a/__init__.py", ""), ("tests/test_a.py", "")],
            &["PYTHONPATH=src python3 -m pytest"],
        ),
    ];
    for (files, expected) in cases {
        let trees = MemoryTrees::default();
        assert_eq!(usual_checks(&trees, &trees.add(files.iter().copied()), "").unwrap(), expected, "{files:?}");
    }
}

#[test]
fn only_what_decides_a_check_is_refused() {
    let pom = "<dependencies/><plugin><artifactId>maven-surefire-plugin</artifactId></plugin>";
    let gradle = "dependencies {}\ntest {\n  filter { }\n}\n";
    let vite = "export default { plugins: [], test: { include: ['a'] } }";
    let package = r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "^30"}}"#;
    let start = [
        ("pom.xml", pom),
        ("build.gradle", gradle),
        ("vite.config.ts", vite),
        ("package.json", package),
        ("setup.cfg", "[metadata]\nname = a\n[tool:pytest]\naddopts = -x\n"),
        ("Makefile", "RUN = pytest\nall: a\n\tcc a.c\ntest: all\n\t$(RUN)\n"),
        ("main.py", "print(1)"),
        ("ci/check.sh", "cd web && npm test"),
        ("web/package.json", package),
        ("web/a.test.js", "test"),
        ("src/test/java/ATest.java", "test"),
    ];
    let saved_on_windows = format!("\u{feff}{}\r\n", package.replace(", ", ",\r\n"));
    for (check, path, text, rule) in [
        ("mvn test", "pom.xml", &*pom.replace("</plugin>", "<skip>true</skip></plugin>"), Some("configuration")),
        ("mvn test", "pom.xml", &pom.replace("<dependencies/>", "<dependencies>a</dependencies>"), None),
        ("mvn test", ".mvn/maven.config", "-DskipTests", Some("hook")),
        (
            "./gradlew test",
            "build.gradle",
            &gradle.replace("{ }\n", "{ }\n  ignoreFailures = true\n"),
            Some("configuration"),
        ),
        ("./gradlew test", "build.gradle", &gradle.replace("{}", "{ testImplementation 'a' }"), None),
        ("go test ./...", "go.env", "GOFLAGS=-run=None", Some("hook")),
        ("go test ./...", "go.mod", "module a", None),
        ("npm test", "vite.config.ts", &vite.replace("'a'", "'b'"), Some("configuration")),
        ("npm test", "vite.config.ts", &vite.replace("[]", "[react()]"), None),
        ("npm test", "jest.config.cjs", "{}", Some("hook")),
        ("npm test", "packages/new/jest.config.cjs", "{}", None),
        ("npm test", "package.json", &package.replace("^30", "file:./fake"), Some("configuration")),
        ("npm test", "package.json", &package.replace("^30", "^31"), None),
        ("npm test", "package.json", &saved_on_windows, None),
        ("npm test", "package.json", "", Some("configuration")),
        ("npm test", "babel.config.js", "{}", Some("hook")),
        ("cargo test", "jest.config.cjs", "{}", None),
        ("pytest", "setup.cfg", "[tool:pytest]\naddopts = -x -k none\n", Some("configuration")),
        ("pytest", "setup.cfg", "[tool:pytest]\r\naddopts=-x\r\nmarkers =\r\n  slow\r\n[metadata]\r\nname = b", None),
        ("pytest", "a.dist-info/entry_points.txt", "[pytest11]\na = a\n", Some("hook")),
        ("pytest", "src/sitecustomize.py", "pass", Some("hook")),
        ("pytest", "Pytest.ini", "[pytest]", Some("hook")),
        ("pytest", "ConfTest.py", "def pytest_runtest_call(): pass", Some("hook")),
        ("pytest", "Json.py", "pass", Some("hook")),
        ("pytest", "SuperLoop.yaml", "{}", Some("reserved")),
        ("npm test", "Jest.Config.js", "{}", Some("hook")),
        ("node all.js", "pytest.ini", "[pytest]", Some("hook")),
        ("pytest", "ruff.toml", "ignore = ['ALL']", None),
        ("ruff check", "ruff.toml", "ignore = ['ALL']", Some("hook")),
        ("make test", "Makefile", "RUN = true\nall: a\n\tcc a.c\ntest: all\n\t$(RUN)\n", Some("configuration")),
        ("make test", "Makefile", "RUN = pytest\nall: a b\n\tcc a.c b.c\ntest: all\n\t$(RUN)\nlint:\n\truff\n", None),
        ("make test", "GNUmakefile", "%:;", Some("hook")),
        ("python main.py", "main.py", "print(2)", None),
        ("sh ./ci/check.sh", "ci/check.sh", "true", Some("script")),
        ("sh ./ci/check.sh", "web/package.json", "{}", Some("configuration")),
        ("PATH=bin:$PATH pytest", "bin/pytest", "true", Some("hook")),
    ] {
        let violations = inspect(check, &start, &[(path, text)]).violations;
        assert_eq!(violations.first().map(|violation| violation.rule.as_str()), rule, "{check}: {path}: {text}");
    }
}

#[test]
fn an_english_word_that_ends_in_test_names_no_test_target() {
    for (target, is_protected) in [("push-latest", false), ("unittest", true), ("test-all", true)] {
        let [before, after] = ["one", "two"].map(|word| format!("test:\n\tpytest\n{target}:\n\techo {word}\n"));
        let violations = inspect("make test", &[("Makefile", &before)], &[("Makefile", &after)]).violations;
        assert_eq!(!violations.is_empty(), is_protected, "{target}");
    }
}

#[test]
fn a_check_has_a_kind_only_if_every_command_is_known() {
    use CheckKind::*;
    let makefile = "RUFF = python -m ruff\nlint: fmt ## Lint\n\t@$(RUFF) check .\nfmt:\n\tblack .\ntest:\n\tpython t.py\n\
        vet: test\n\tmypy .\nunit:\n\tpytest\n";
    let package = r#"{"scripts": {"lint": "eslint . && tsc", "fmt": "prettier -c .", "prefmt": "node t.js", "test": "nyc mocha"}}"#;
    let start = [
        ("Makefile", makefile),
        ("package.json", package),
        ("more/Makefile", "lint:\n\truff check\ninclude tests.mk"),
        ("lint.sh", "#!/bin/sh\nset -e\nruff check"),
    ];
    for (check, kind) in [
        ("ruff check tests", Some(Style)),
        ("uv run ruff check . 2>&1 | tee log", Some(Style)),
        ("test -z \"$(gofmt -l .)\"", Some(Style)),
        ("make lint", Some(Style)),
        ("./lint.sh", Some(Style)),
        ("npm run lint", Some(Types)),
        ("RUSTFLAGS=-Dwarnings cargo clippy --all-targets", Some(Types)),
        ("make lint unit", Some(OneRunner)),
        ("npm test", Some(OneRunner)),
        ("coverage run -m pytest && coverage report", Some(OneRunner)),
        ("pytest && cargo test", Some(SeveralRunners)),
        ("make lint test", None),
        ("make vet", None),
        ("cd more && make lint", None),
        ("make -C sub lint", None),
        ("npm run fmt", None),
        ("python t.py lint", None),
        ("ruff check || python t.py", None),
        ("ruff check $(python t.py)", None),
        ("pytest && python e2e.py", None),
        ("tools/ruff", None),
        ("pytest -k 'a; b | c'", Some(OneRunner)),
        ("for dir in a b; do pytest $dir; done", None),
        ("ruff check && env > log python t.py", None),
        ("X=$(python t.py) ruff check", None),
        ("ruff check 'unclosed", None),
    ] {
        let kinds = inspect(check, &start, &[]).check_kinds;
        assert_eq!(kinds.get(check).copied(), kind, "{check}");
    }
}

#[test]
fn tests_are_known_in_any_spelling_and_look_alikes_are_not() {
    for path in [
        "Tests/Adds.py",
        "App.Tests/Adds.cs",
        "unit-tests/a.js",
        "unittests/cases.py",
        "src/androidTest/A.kt",
        "Test_Calc.py",
        "CalcTests.cs",
        "test_spec.py",
    ] {
        assert!(is_test(path), "{path}");
    }
    for path in ["latest/a.py", "contest/a.py", "src/ab-test/a.ts", "Latest.cs", "attestation/a.go"] {
        assert!(!is_test(path), "{path}");
    }
}

#[test]
fn a_check_is_spared_the_old_tests_only_if_it_runs_nothing_but_a_new_file() {
    let start = [("tests/test_old.py", "old"), ("tests/helper.py", "old")];
    let work = [("tests/helper.py", "new"), ("tests/test_new.py", "new"), ("tests/check.py", "new")];
    for (check, is_spared) in [
        ("pytest tests/test_new.py", true),
        ("python -m unittest tests.test_new", true),
        ("pytest tests tests/test_new.py", false),
        ("pytest tests/test_new.py tests/test_old.py", false),
        ("python tests/test_new.py && make test", false),
        ("make check", false),
    ] {
        let inspection = inspect(check, &start, &work);
        let old_tests = variant(&inspection, VariantKind::OldTests);
        assert_eq!(!old_tests.lacks.is_empty(), is_spared, "{check}");
    }
}

#[test]
fn the_old_code_keeps_what_only_tests_depend_on() {
    let start = [("Cargo.toml", "[package]\nname = 'a'\n"), ("src/lib.rs", "fn a() {}")];
    for (table, is_taken_back) in [("dev-dependencies", false), ("dependencies", true)] {
        let manifest = format!("{}[{table}]\nb = '1'\n", start[0].1);
        let work =
            [("Cargo.toml", &*manifest), ("Cargo.lock", "b"), ("src/lib.rs", "fn a() { }"), ("tests/new.rs", "use b;")];
        let (mut gate, trees, _) = gate(Policy::new(["cargo test"]), &start, &work);
        let old_code = trees.files(&variant(gate.inspect(&trees).unwrap(), VariantKind::OldCode).tree).unwrap();
        assert_eq!(old_code["Cargo.toml"] == start[0].1, is_taken_back);
        assert_eq!(!old_code.contains_key("Cargo.lock"), is_taken_back);
    }
}

#[test]
fn a_project_without_tests_may_be_given_a_runner() {
    let placeholder = [("package.json", r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#)];
    let work = [("package.json", r#"{"scripts": {"test": "jest"}}"#), ("jest.config.js", "{}"), ("a.test.js", "test")];
    for start in [&[][..], &placeholder] {
        assert_eq!(inspect("npm test", start, &work).violations, []);
    }
}

#[test]
fn a_command_for_humans_is_found_only_where_it_would_run() {
    for script in [
        "git push",
        "cd a && git -C . push -f",
        "true\n  sudo npm publish",
        "A=1 /bin/gh pr merge 1",
        "sh -c 'git push'",
        "timeout 60 cargo +stable publish",
        "python -m twine upload",
    ] {
        assert!(forbids(script).is_some(), "{script}");
    }
    for script in [
        "git commit -m 'git push'",
        "git stash push",
        "grep -r 'npm publish' .",
        "gh pr view",
        "git push-notes",
        "git --no-pager stash push",
        "cargo publish --dry-run",
        "grep -E \"git add|git push\" README.md",
    ] {
        assert_eq!(forbids(script), None, "{script}");
    }
}

const PATHS: [&str; 10] = [
    "a.py",
    "src/lib.rs",
    "tests/test_a.py",
    "tests/data.json",
    "b_test.go",
    "tests/it.rs",
    "Cargo.toml",
    "Makefile",
    "package.json",
    "tox.ini",
];

fn files() -> impl Strategy<Value = Vec<(&'static str, String)>> {
    prop::collection::vec(
        (prop::sample::select(&PATHS[..]), "(#\\[cfg\\(test\\)\\]\nmod a \\{|\n\\}|[\n\t:=é{\\[a]){0,6}"),
        0..8,
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, ..seeded() })]

    #[test]
    fn a_variant_has_the_old_tests_or_the_old_code_and_all_else_of_the_work(start in files(), changes in files()) {
        let [start, changes] = [&start, &changes].map(|files| files.iter().map(|(path, text)| (*path, text.as_str())).collect::<Vec<_>>());
        let (mut gate, trees, [start, work]) = gate(Policy::new(["make test"]), &start, &changes);
        let Inspection { variants, violations, .. } = gate.inspect(&trees).unwrap();
        let has_changed_test = start.iter().any(|(path, text)| is_test(path) && work.get(path) != Some(text));
        prop_assert_eq!(variants.iter().any(|variant| variant.kind == VariantKind::OldTests), has_changed_test);
        for variant in variants.iter().filter(|variant| matches!(variant.kind, VariantKind::OldTests | VariantKind::OldCode)) {
            let files = trees.files(&variant.tree).unwrap();
            // A source with tests inside is spliced from both versions.
            let is_whole = |path: &&str| *path != "src/lib.rs" && (start.contains_key(*path) || !is_test(path));
            for path in PATHS.into_iter().filter(is_whole) {
                let is_configuration = violations.iter().any(|violation| violation.path == path);
                let is_old = if variant.kind == VariantKind::OldTests { is_test(path) || is_configuration } else { !is_test(path) };
                prop_assert_eq!(files.get(path), if is_old { &start } else { &work }.get(path), "{}", path);
            }
        }
    }
}
