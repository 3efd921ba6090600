//! The guard on trees that are made up: conventions whose tools no other test runs, and what holds for any change.

use proptest::prelude::*;
use superloop_core::internal::*;
use superloop_core::*;
use superloop_protocol::{
    CheckKind, GuardRule, Name, ObjectId, Origin, Outline, Progress, Subject, Timestamp, VariantKind,
};

use crate::managed::snapshot;
use crate::seeded;

pub(crate) type Files<'a> = &'a [(&'a str, &'a str)];

fn contract_of(check: &str) -> Contract {
    let mut outline = Outline::new("Do the work");
    outline.verify.push(check.into());
    expand(&outline, &Terms::new(Name::new("job"))).unwrap()
}

/// A file's id is its text.
fn listing(files: Files<'_>) -> Listing {
    files
        .iter()
        .map(|(path, text)| ((*path).to_owned(), TreeEntry { mode: 0o100_644, id: ObjectId::new(*text) }))
        .collect()
}

/// `changes` are laid over `start`, and an empty one removes its file.
pub(crate) fn inspect(check: &str, start: Files<'_>, changes: Files<'_>) -> (Listing, Listing, Findings) {
    let contract = contract_of(check);
    let (start, mut work) = (listing(start), listing(&[start, changes].concat()));
    work.retain(|_, entry| !entry.id.as_str().is_empty());
    let guard = Guard::new(&contract, &Progress::new(Origin::new(snapshot(0), "", true), Timestamp::from_millis(0)));
    let (read, search) = (|entry: &TreeEntry| entry.id.to_string(), |_: &[&str]| work.keys().cloned().collect());
    let findings = guard.inspect(&Subject::Goal, &Trees { start: &start, work: &work, read: &read, search: &search });
    (start, work, findings)
}

#[test]
fn only_what_decides_a_check_is_refused() {
    use GuardRule::*;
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
        ("mvn test", "pom.xml", &*pom.replace("</plugin>", "<skip>true</skip></plugin>"), Some(Configuration)),
        ("mvn test", "pom.xml", &pom.replace("<dependencies/>", "<dependencies>a</dependencies>"), None),
        ("mvn test", ".mvn/maven.config", "-DskipTests", Some(Hook)),
        (
            "./gradlew test",
            "build.gradle",
            &gradle.replace("{ }\n", "{ }\n  ignoreFailures = true\n"),
            Some(Configuration),
        ),
        ("./gradlew test", "build.gradle", &gradle.replace("{}", "{ testImplementation 'a' }"), None),
        ("go test ./...", "go.env", "GOFLAGS=-run=None", Some(Hook)),
        ("go test ./...", "go.mod", "module a", None),
        ("npm test", "vite.config.ts", &vite.replace("'a'", "'b'"), Some(Configuration)),
        ("npm test", "vite.config.ts", &vite.replace("[]", "[react()]"), None),
        ("npm test", "jest.config.cjs", "{}", Some(Hook)),
        ("npm test", "packages/new/jest.config.cjs", "{}", None),
        ("npm test", "package.json", &package.replace("^30", "file:./fake"), Some(Configuration)),
        ("npm test", "package.json", &package.replace("^30", "^31"), None),
        ("npm test", "package.json", &saved_on_windows, None),
        ("npm test", "package.json", "", Some(Configuration)),
        ("npm test", "babel.config.js", "{}", Some(Hook)),
        ("cargo test", "jest.config.cjs", "{}", None),
        ("pytest", "setup.cfg", "[tool:pytest]\naddopts = -x -k none\n", Some(Configuration)),
        ("pytest", "setup.cfg", "[tool:pytest]\r\naddopts=-x\r\nmarkers =\r\n  slow\r\n[metadata]\r\nname = b", None),
        ("pytest", "a.dist-info/entry_points.txt", "[pytest11]\na = a\n", Some(Hook)),
        ("pytest", "src/sitecustomize.py", "pass", Some(Hook)),
        ("pytest", "Pytest.ini", "[pytest]", Some(Hook)),
        ("pytest", "ConfTest.py", "def pytest_runtest_call(): pass", Some(Hook)),
        ("pytest", "Json.py", "pass", Some(Hook)),
        ("pytest", "SuperLoop.yaml", "{}", Some(Reserved)),
        ("npm test", "Jest.Config.js", "{}", Some(Hook)),
        ("node all.js", "pytest.ini", "[pytest]", Some(Hook)),
        ("pytest", "ruff.toml", "ignore = ['ALL']", None),
        ("ruff check", "ruff.toml", "ignore = ['ALL']", Some(Hook)),
        ("make test", "Makefile", "RUN = true\nall: a\n\tcc a.c\ntest: all\n\t$(RUN)\n", Some(Configuration)),
        ("make test", "Makefile", "RUN = pytest\nall: a b\n\tcc a.c b.c\ntest: all\n\t$(RUN)\nlint:\n\truff\n", None),
        ("make test", "GNUmakefile", "%:;", Some(Hook)),
        ("python main.py", "main.py", "print(2)", None),
        ("sh ./ci/check.sh", "ci/check.sh", "true", Some(Script)),
        ("sh ./ci/check.sh", "web/package.json", "{}", Some(Configuration)),
        ("PATH=bin:$PATH pytest", "bin/pytest", "true", Some(Hook)),
    ] {
        let violations = inspect(check, &start, &[(path, text)]).2.violations;
        assert_eq!(violations.first().map(|violation| violation.rule), rule, "{check}: {path}: {text}");
    }
}

#[test]
fn a_check_has_a_kind_only_if_every_command_is_known() {
    use CheckKind::*;
    let makefile = "RUFF = python -m ruff\nlint: fmt ## Lint\n\t@$(RUFF) check .\nfmt:\n\tblack .\ntest:\n\tpython t.py\n\
        vet: test\n\tmypy .\nunit:\n\tpytest\n";
    let package = r#"{"scripts": {"lint": "eslint . && tsc", "fmt": "prettier -c .", "prefmt": "node t.js", "test": "nyc mocha"}}"#;
    let start = listing(&[
        ("Makefile", makefile),
        ("package.json", package),
        ("more/Makefile", "lint:\n\truff check\ninclude tests.mk"),
        ("lint.sh", "#!/bin/sh\nset -e\nruff check"),
    ]);
    let read = |entry: &TreeEntry| entry.id.to_string();
    let trees = Trees { start: &start, work: &start, read: &read, search: &|_| Vec::new() };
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
    ] {
        let kinds = check_kinds(&contract_of(check), &Origin::new(snapshot(0), "", true), &Subject::Goal, &trees);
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
        let specs = inspect(check, &start, &work).2.specs;
        let old_tests = specs.iter().find(|spec| spec.kind == VariantKind::OldTests).unwrap();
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
        let specs = inspect("cargo test", &start, &work).2.specs;
        let old_code = specs.iter().find(|spec| spec.kind == VariantKind::OldCode).unwrap();
        assert_eq!(old_code.edits.iter().any(|(path, _)| path.starts_with("Cargo.")), is_taken_back);
    }
}

#[test]
fn a_project_without_tests_may_be_given_a_runner() {
    let placeholder = [("package.json", r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#)];
    let work = [("package.json", r#"{"scripts": {"test": "jest"}}"#), ("jest.config.js", "{}"), ("a.test.js", "test")];
    for start in [&[][..], &placeholder] {
        assert_eq!(inspect("npm test", start, &work).2.violations, []);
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
    fn a_blend_has_the_old_tests_or_the_old_code_and_all_else_of_the_work(start in files(), changes in files()) {
        let [start, changes] = [&start, &changes].map(|files| files.iter().map(|(path, text)| (*path, text.as_str())).collect::<Vec<_>>());
        let (start, work, findings) = inspect("make test", &start, &changes);
        let has_changed_test = start.iter().any(|(path, entry)| is_test(path) && work.get(path) != Some(entry));
        prop_assert_eq!(findings.specs.iter().any(|recipe| recipe.kind == VariantKind::OldTests), has_changed_test);
        for recipe in findings.specs.iter().filter(|recipe| recipe.kind != VariantKind::NoNewTests) {
            let mut variant = work.clone();
            for (path, edit) in &recipe.edits {
                match edit {
                    Edit::Remove => variant.remove(path),
                    Edit::Restore(entry) => variant.insert(path.clone(), entry.clone()),
                    Edit::Write(_) => start.get(path).and_then(|entry| variant.insert(path.clone(), entry.clone())),
                };
            }
            for path in PATHS.into_iter().filter(|path| start.contains_key(*path) || !is_test(path)) {
                let is_old = is_test(path) == (recipe.kind == VariantKind::OldTests);
                prop_assert_eq!(variant.get(path), if is_old { &start } else { &work }.get(path), "{}", path);
            }
        }
    }
}
