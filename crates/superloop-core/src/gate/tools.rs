//! The files through which each test runner and linter can be configured, hooked or shadowed.

use super::selector::Selector;
use super::selector::Selector::*;

pub(crate) struct Tool {
    /// Any of these in a check, or in a script that it runs, puts the tool in use.
    pub(crate) words: &'static str,
    /// If a check names no runner, all of them are taken to be in use.
    pub(crate) is_runner: bool,
    /// The ends of paths, in which a last `*` is any extension. Until there is a test to subvert,
    /// a worker may set these up.
    pub(crate) configuration: &'static [(&'static str, Selector)],
    /// The same, but guarded in any project that is not empty.
    pub(crate) hooks: &'static [(&'static str, Selector)],
}

const fn linter(words: &'static str, hooks: &'static [(&'static str, Selector)]) -> Tool {
    Tool { words, is_runner: false, configuration: &[], hooks }
}

pub(crate) const PYTHON: &str = "python python3 pytest py.test tox nox uv poetry hatch pdm coverage";
const PYTEST_HOOKS: &str = r"(?m)^\s*(?:def )?(?:pytest_[a-z_]+|collect_ignore[a-z_]*)\s*[(=+.].*";
const CARGO_HOOKS: Selector = Keys(&[
    "target",
    "env",
    "include",
    "patch",
    "paths",
    "profile.dev",
    "profile.test",
    "build.target",
    "build.rustc",
    "build.rustdoc",
    "build.rustc-wrapper",
    "build.rustc-workspace-wrapper",
    "build.rustflags",
    "build.rustdocflags",
    "alias.t",
    "alias.nextest",
    "alias.clippy",
]);
const SUREFIRE: &str = r"(?s)<artifactId>maven-(?:surefire|failsafe)-plugin.*?</plugin>|<(?:skipTests|skipITs|test|maven\.test\.[\w.]+)>[^<]*";
const GRADLE_TEST: &str = r"(?m)(?:^\s*test|tasks\.test|tasks\.\w+.*\b[tT]est\b.*?)\s*\{|\btest\.\w+.*";

pub(crate) const TOOLS: [Tool; 15] = [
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
            (".cargo/config", CARGO_HOOKS),
            (".cargo/config.toml", CARGO_HOOKS),
            ("Cargo.toml", CargoTests),
            ("rust-toolchain.toml", Keys(&["toolchain.path"])),
            (
                "Cargo.toml",
                Keys(&[
                    "package.autotests",
                    "lib.test",
                    "lib.doctest",
                    "lib.harness",
                    "profile.dev.debug-assertions",
                    "profile.dev.overflow-checks",
                    "profile.test.debug-assertions",
                    "profile.test.overflow-checks",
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
    Tool {
        words: "jest",
        is_runner: true,
        configuration: &[("babel.config.*", Whole), (".babelrc.*", Whole)],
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
