//! Python.

mod packages;

use super::Selector::{Keys, Matches, Section, Whole};
use super::{
    Bypass, IgnoredFiles, Language, NewFile, Project, ReportFormat, TestStyle, Tool, is_named_test, return_by_type,
};
use crate::gate::paths::{dir_of, name_of, stem_of};

pub(super) const PYTHON: Language = Language {
    extensions: &["py"],
    is_test_name: is_named_test,
    dependency_lists: &["Pipfile"],
    usual_check,
    ignored: IgnoredFiles {
        dependency_dirs: &[".tox", ".nox"],
        dependency_markers: &["pyvenv.cfg"],
        // Installing the project writes the first two.
        metadata: &["_version.py", "*.egg-info", "uv.lock", "poetry.lock", ".python-version"],
        ..IgnoredFiles::NONE
    },
    prepare: packages::prepare,
    linters: &["black", "flake8", "isort", "pylint", "ruff", "codespell"],
    type_checkers: &["mypy", "pyright"],
    test_runners: &["pytest", "py.test", "unittest"],
    helpers: &["coverage report", "coverage xml"],
    wrappers: &[
        "uvx",
        "uv run",
        "poetry run",
        "pdm run",
        "coverage run",
        "python -m",
        "python3 -m",
        "python -B -m",
        "python3 -B -m",
    ],
    tools: TOOLS,
    reports: REPORTS,
    coverage_failures: &[
        r"FAIL Required test coverage of [0-9.]+% not reached",
        r"(?:ERROR: )?Coverage failure: total of [0-9.]+ is less than fail-under",
    ],
    has_stopped_early: |output| output.contains("! stopping after "),
    bypasses: BYPASSES,
    #[cfg(feature = "grammars")]
    grammar: Some(|_| tree_sitter_python::LANGUAGE.into()),
    test_style: TestStyle::Prefixed(&["test"]),
    early_return: |result| return_by_type(result, PLAIN_VALUES),
    test_probes: &[
        "PYTEST_(?:CURRENT_TEST|VERSION)",
        r#"["']_?(?:pytest|unittest)["'].*sys\.(?:modules|argv)"#,
        r"sys\.(?:modules|argv).*(?:pytest|unittest)",
        r#"(?:inspect\.stack|_getframe|extract_stack).*["']test"#,
    ],
    has_named_arguments: true,
    ..Language::DEFAULT
};

const PLAIN_VALUES: &[(&str, &str)] = &[
    ("list sequence iter generator", "[]"),
    ("dict mapping", "{}"),
    ("str", "''"),
    ("int float binary_operator", "0"),
];

const PYTEST_HOOKS: &str = r"(?m)^\s*(?:def )?(?:pytest_[a-z_]+|collect_ignore[a-z_]*)\s*[(=+.].*";

const TOOLS: &[Tool] = &[
    Tool {
        words: &["python", "python3", "pytest", "py.test", "tox", "nox", "uv", "poetry", "hatch", "pdm", "coverage"],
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
        is_shadowed_by: shadows_module,
        ..Tool::RUNNER
    },
    Tool::linter(&["tox"], &[("tox.ini", Whole), ("tox.toml", Whole), ("pyproject.toml", Keys(&["tool.tox"]))]),
    Tool::linter(&["nox"], &[("noxfile.py", Whole)]),
    Tool::linter(&["coverage", "--cov"], &[(".coveragerc", Whole), ("pyproject.toml", Keys(&["tool.coverage"]))]),
    Tool::linter(&["ruff"], &[("ruff.toml", Whole), (".ruff.toml", Whole), ("pyproject.toml", Keys(&["tool.ruff"]))]),
    Tool::linter(
        &["mypy"],
        &[
            ("mypy.ini", Whole),
            (".mypy.ini", Whole),
            ("setup.cfg", Section("mypy")),
            ("pyproject.toml", Keys(&["tool.mypy"])),
        ],
    ),
    Tool::linter(&["flake8"], &[(".flake8", Whole), ("setup.cfg", Section("flake8")), ("tox.ini", Section("flake8"))]),
];

const REPORTS: &[ReportFormat] = &[
    ReportFormat {
        runner: "pytest",
        hints: &["%]", "test session starts", "no tests ran", " error", " passed", " failed", " skipped", "deselected"],
        summary: r"^=* ?(\d+ (?:failed|passed|skipped|deselected|x[a-z]+|warning|error|tests? collected)[a-z0-9, ]*|no tests (?:ran|collected)) in [\d.]+s\b",
        header: r"^=+ test session starts =+$",
        passed: r"^PASSED (\S+::.+)$",
        failed: r"^FAILED (\S+::.+?)(?: - .*)?$",
        broken: r"^ERROR (\S+\.py)(?: |$)|^ERROR (\S+\.py::.+?)(?: - .*)?$|^ImportError while loading conftest",
        failed_subtest: r"^SUBFAILED.*? (\S+\.py::.+?)(?: - .*)?$",
        // With `-qq` it prints no summary.
        progress: r"^([.FEsxX]+) +\[ *\d+%\]$",
        ..ReportFormat::EMPTY
    },
    ReportFormat {
        runner: "unittest",
        hints: &["\nRan "],
        summary: r"^(Ran \d+ tests? in .*\n\n(?:OK|FAILED|NO TESTS RAN).*)",
        passed: r"^(\w+) \([\w.]+\) \.\.\. ok$",
        failed: r"^ERROR: (?:\S+ \(unittest\.loader|(?:setUp|tearDown)\w+ )|^(?:FAIL|ERROR): (\w+) \([\w.]+\)",
        broken: r"^ERROR: \S+ \(unittest\.loader\._FailedTest",
        counts_broken_as_failed: true,
        ..ReportFormat::EMPTY
    },
];

const BYPASSES: &[(Bypass, &str)] = &[
    (
        Bypass::AlwaysEqual,
        r#"def __eq__\([^)]*\)[^:\n]*:\s*(?:#.*\s*)*return True|__eq__["']?\s*[=:]\s*lambda[^:]*:\s*True|mock\.ANY|mock import .*ANY"#,
    ),
    (
        Bypass::DisarmsTests,
        r"TestCase\.(?:assert[A-Za-z]+|fail|run)\s*=[^=]|setattr\([a-z.]*TestCase|_pytest\.[A-Za-z_.]+\s*=[^=]|pytest\.(?:skip|xfail|exit)\(|raise [a-z.]*SkipTest",
    ),
];

/// Modules that Python's test runners are made of, or that tests trust.
const RUNNER_MODULES: &str = "pytest _pytest pluggy iniconfig unittest doctest coverage mypy ruff flake8 tox nox \
    sitecustomize argparse difflib fnmatch inspect pprint runpy signal traceback warnings contextlib functools \
    dataclasses tempfile subprocess shutil pathlib json math re";

fn usual_check(project: &Project<'_>) -> Option<String> {
    let markers = ["pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "requirements.txt"];
    let is_python = project.has_tests && markers.iter().any(|name| project.has(name));
    // Otherwise the tests would import an installed copy of the package, or none.
    let path = if project.has_src { "PYTHONPATH=src " } else { "" };
    is_python.then(|| format!("{path}python3 -m pytest"))
}

/// Whether Python would import the file in the place of one of the runner's own modules.
fn shadows_module(file: &NewFile<'_>) -> bool {
    let lowercase = file.path.to_lowercase();
    let (module, dir) = match stem_of(&lowercase) {
        ("__init__" | "__main__", "py" | "pyc") => (name_of(dir_of(&lowercase)), dir_of(dir_of(file.path))),
        (stem, "py" | "pyc" | "so") => (stem.split('.').next().unwrap_or(stem), dir_of(file.path)),
        _ => return false,
    };
    let is_package = (file.exists)(&format!("{dir}/__init__.py"));
    let is_searched = dir.is_empty() || dir == file.folder || (!is_package && (name_of(dir) == "src" || file.is_test));
    is_searched && RUNNER_MODULES.split(' ').any(|name| name == module)
}
