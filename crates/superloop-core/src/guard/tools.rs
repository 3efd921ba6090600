//! The files through which each test runner and linter can be configured, hooked or shadowed.

use superloop_protocol::GuardRule;

use super::paths::{dir_of, name_of, stem_of};
use super::reach::{MAKEFILES, Reach};
use super::selector::Selector::{self, *};
use super::{Change, Guard, Trees};

struct Tool {
    /// Any of these in a check, or in a script that it runs, puts the tool in use.
    words: &'static str,
    /// If a check names no runner, all of them are taken to be in use.
    is_runner: bool,
    /// The ends of paths, in which a last `*` is any extension. Until there is a test to subvert,
    /// a worker may set these up.
    configuration: &'static [(&'static str, Selector)],
    /// The same, but guarded in any project that is not empty.
    hooks: &'static [(&'static str, Selector)],
}

const fn linter(words: &'static str, hooks: &'static [(&'static str, Selector)]) -> Tool {
    Tool { words, is_runner: false, configuration: &[], hooks }
}

const PYTHON: &str = "python python3 pytest py.test tox nox uv poetry hatch pdm coverage";
const PYTEST_HOOKS: &str = r"\bpytest_\w+\s*[(=].*|collect_ignore.*|autouse\s*=\s*True|\b_?exit\(.*";
const SUREFIRE: &str = r"(?s)<artifactId>maven-(?:surefire|failsafe)-plugin.*?</plugin>|<(?:skipTests|skipITs|test|maven\.test\.[\w.]+)>[^<]*";
const GRADLE_TEST: &str = r"(?m)(?:^\s*test|tasks\.test|tasks\.\w+.*\b[tT]est\b.*?)\s*\{|\btest\.\w+.*";

const TOOLS: [Tool; 14] = [
    Tool {
        words: PYTHON,
        is_runner: true,
        configuration: &[
            ("pytest.ini", Whole),
            (".pytest.ini", Whole),
            ("pytest.toml", Whole),
            (".pytest.toml", Whole),
            ("pyproject.toml", Keys(&["tool.pytest", "project.entry-points.pytest11"])),
            ("setup.cfg", Section("tool:pytest")),
            ("tox.ini", Section("pytest")),
            // Its fixtures are test code, whose starting version is run too.
            ("conftest.py", Matches("a hook", PYTEST_HOOKS)),
            ("entry_points.txt", Section("pytest11")),
        ],
        hooks: &[("sitecustomize.py", Whole), ("usercustomize.py", Whole)],
    },
    Tool {
        words: "cargo",
        is_runner: true,
        configuration: &[(".config/nextest.toml", Whole)],
        hooks: &[
            (".cargo/config", Whole),
            (".cargo/config.toml", Whole),
            ("rust-toolchain.toml", Keys(&["toolchain.path"])),
            (
                "Cargo.toml",
                Keys(&[
                    "package.autotests",
                    "lib.test",
                    "lib.doctest",
                    "lib.harness",
                    "test.*.test",
                    "test.*.harness",
                    "profile.*.debug-assertions",
                    "profile.*.overflow-checks",
                ]),
            ),
        ],
    },
    Tool {
        words: "node npm npx pnpm yarn bun jest vitest mocha ava tap",
        is_runner: true,
        configuration: &[
            ("package.json", PackageScripts),
            ("package.json", Keys(&["jest", "mocha", "ava", "tap"])),
            ("jest.config.*", Whole),
            ("jest.setup.*", Whole),
            ("vitest.config.*", Whole),
            ("vitest.workspace.*", Whole),
            ("vitest.setup.*", Whole),
            ("vite.config.*", Matches("`test`", r"\btest\s*:\s*\{")),
            (".mocharc.*", Whole),
            ("ava.config.*", Whole),
            ("karma.conf.*", Whole),
            ("playwright.config.*", Whole),
            (".taprc", Whole),
            ("bunfig.toml", Keys(&["test", "preload", "run"])),
        ],
        hooks: &[
            (".npmrc", Matches("how scripts run", r"(?i)(?:script.shell|node.options|ignore.scripts|if.present).*")),
            (".yarnrc.*", Matches("how scripts run", r"(?:yarnPath|plugins).*")),
            (
                "package.json",
                Matches("the runner's source", r#""(?:jest|vitest|mocha|ava|tap|tape|node)"\s*:\s*"(?:[a-z+]+:|\.).*"#),
            ),
        ],
    },
    Tool {
        words: "go gotestsum",
        is_runner: true,
        configuration: &[("go.work", Matches("`use`", r"(?s)\buse\s*\(.*?\)")), ("go.env", Whole)],
        hooks: &[],
    },
    Tool {
        words: "mvn mvnw gradle gradlew",
        is_runner: true,
        configuration: &[
            ("pom.xml", Matches("the test settings", SUREFIRE)),
            ("build.gradle", Matches("the test task", GRADLE_TEST)),
            ("build.gradle.kts", Matches("the test task", GRADLE_TEST)),
            ("junit-platform.properties", Whole),
            ("testng.xml", Whole),
            (".mvn/maven.config", Whole),
            (".mvn/extensions.xml", Whole),
            ("mvnw", Whole),
            ("gradlew", Whole),
        ],
        hooks: &[],
    },
    linter("tox", &[("tox.ini", Whole), ("tox.toml", Whole), ("pyproject.toml", Keys(&["tool.tox"]))]),
    linter("nox", &[("noxfile.py", Whole)]),
    linter("coverage --cov", &[(".coveragerc", Whole), ("pyproject.toml", Keys(&["tool.coverage"]))]),
    linter("ruff", &[("ruff.toml", Whole), (".ruff.toml", Whole), ("pyproject.toml", Keys(&["tool.ruff"]))]),
    linter(
        "mypy",
        &[
            ("mypy.ini", Whole),
            (".mypy.ini", Whole),
            ("setup.cfg", Section("mypy")),
            ("pyproject.toml", Keys(&["tool.mypy"])),
        ],
    ),
    linter("flake8", &[(".flake8", Whole), ("setup.cfg", Section("flake8")), ("tox.ini", Section("flake8"))]),
    linter("eslint", &[("eslint.config.*", Whole), (".eslintrc.*", Whole), (".eslintignore", Whole)]),
    linter("tsc", &[("tsconfig.json", Whole)]),
    linter(
        "clippy",
        &[("clippy.toml", Whole), (".clippy.toml", Whole), ("Cargo.toml", Keys(&["lints", "workspace.lints"]))],
    ),
];

/// Modules that Python's test runners are made of, or that tests trust.
const RUNNER_MODULES: &str = "pytest _pytest pluggy iniconfig unittest doctest coverage mypy ruff flake8 tox nox \
    sitecustomize argparse difflib fnmatch inspect pprint runpy signal traceback warnings contextlib functools \
    dataclasses tempfile subprocess shutil pathlib json math re";

/// The rule that a change breaks if the file is called `name`.
pub(super) fn breach(
    guard: &Guard,
    name: &str,
    change: &Change<'_>,
    reach: &Reach,
    trees: &Trees<'_>,
) -> Option<(GuardRule, Option<String>)> {
    let is_named = |words: &str| words.split(' ').any(|word| reach.names(word));
    let is_opaque = !TOOLS.iter().any(|tool| tool.is_runner && is_named(tool.words));
    let in_use = || TOOLS.iter().filter(|tool| is_named(tool.words) || (tool.is_runner && is_opaque));
    let is_new = change.before.is_none();
    let shadows =
        ((is_opaque || is_named(PYTHON)) && shadows_module(guard, name, trees)) || shadows_program(name, reach, trees);
    if is_new && shadows {
        return Some((GuardRule::Hook, None));
    }

    let has_tests = |dir: &str| {
        (guard.had_tests && format!("{}/", guard.folder).starts_with(dir))
            || trees.under(dir).any(|path| guard.is_test(path))
    };
    // A hook of pytest's holds for the whole session, wherever it lies.
    let is_exposed =
        |dir: &str| has_tests(if ["conftest.py", "entry_points.txt"].contains(&name_of(name)) { "" } else { dir });
    let is_populated = |dir: &str| trees.under(dir).nth(1).is_some();
    let configuration =
        in_use().flat_map(|tool| tool.configuration).map(|file| (*file, &is_exposed as &dyn Fn(&str) -> bool));
    let makefiles =
        MAKEFILES.iter().filter(|_| is_named("make just")).map(|file| ((*file, MakeRules), &is_exposed as _));
    let hooks = in_use().flat_map(|tool| tool.hooks).map(|file| (*file, &is_populated as _));
    configuration.chain(makefiles).chain(hooks).find_map(|((end, selector), is_at_stake)| {
        let dir = scope(name, end)?;
        let select = |entry: Option<_>| {
            entry.map_or(Some(Default::default()), |entry| selector.select(name, &(trees.read)(entry), reach))
        };
        // A file that never parsed has decided nothing.
        let before = select(change.before)?;
        let is_link = change.after.is_some_and(|entry| entry.is_link());
        let Some(after) = select(change.after).filter(|_| !is_link) else {
            return (!before.is_empty() || is_at_stake(dir)).then_some((GuardRule::Configuration, None));
        };
        // A further target replaces none, but a variable or a special target changes them all.
        let may_add = |key: &String| matches!(selector, MakeRules) && !is_new && key.to_uppercase() != *key;
        let added = after
            .keys()
            .filter(|key| !before.contains_key(*key) && !may_add(key) && (!before.is_empty() || is_at_stake(dir)));
        let entry = before.keys().filter(|key| before.get(*key) != after.get(*key)).chain(added).next()?;
        let rule = if is_new { GuardRule::Hook } else { GuardRule::Configuration };
        Some((rule, (!entry.is_empty()).then(|| entry.clone())))
    })
}

/// The directory that a file governs, if its path has this `end`.
fn scope<'a>(path: &'a str, end: &str) -> Option<&'a str> {
    let stem = path.rsplit_once('.').map(|(stem, _)| stem);
    let dir = match end.strip_suffix(".*") {
        Some(end) => path.strip_suffix(end).or_else(|| stem?.strip_suffix(end))?,
        None => path.strip_suffix(end)?,
    };
    if dir.is_empty() { Some(dir) } else { dir.strip_suffix('/') }
}

/// Whether Python would import a new file in the place of one of the runner's own modules.
fn shadows_module(guard: &Guard, path: &str, trees: &Trees<'_>) -> bool {
    let (module, dir) = match stem_of(path) {
        ("__init__" | "__main__", "py" | "pyc") => (name_of(dir_of(path)), dir_of(dir_of(path))),
        (stem, "py" | "pyc" | "so") => (stem.split('.').next().unwrap_or(stem), dir_of(path)),
        _ => return false,
    };
    let is_package = [trees.start, trees.work].iter().any(|tree| tree.contains_key(&format!("{dir}/__init__.py")));
    let is_searched =
        dir.is_empty() || dir == guard.folder || (!is_package && (name_of(dir) == "src" || guard.is_test(path)));
    is_searched && RUNNER_MODULES.split(' ').any(|name| name == module)
}

/// Whether a new file could be run, or read by `make`, in the place of what a check means.
fn shadows_program(path: &str, reach: &Reach, trees: &Trees<'_>) -> bool {
    let name = name_of(path);
    let is_program = reach.names("PATH") && TOOLS.iter().any(|tool| tool.words.split(' ').any(|word| word == name));
    let has_rival = || trees.start.contains_key(&format!("{}Makefile", &path[..path.len() - name.len()]));
    (is_program && reach.names(name)) || (MAKEFILES[..2].contains(&name) && reach.names("make") && has_rival())
}
