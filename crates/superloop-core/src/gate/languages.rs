//! What the gate knows about each programming language and its tools.
//!
//! To add a language, write a file beside these that fills in a [`Language`], and add it to [`LANGUAGES`].

mod cmake;
mod dotnet;
mod go;
mod java;
mod javascript;
mod others;
mod php;
mod python;
mod ruby;
mod rust;

use super::comparison::{Comparison, Preparation};
use super::paths::{stem_of, words_in};

pub(crate) const LANGUAGES: &[&Language] = &[
    &rust::RUST,
    &python::PYTHON,
    &go::GO,
    &javascript::JAVASCRIPT,
    &java::JAVA,
    &ruby::RUBY,
    &php::PHP,
    &dotnet::DOTNET,
    &cmake::CMAKE,
    &others::SHELL,
    &others::CLASS_PER_FILE,
    &others::LUA,
    &others::OTHER,
];

/// Whatever a language leaves out is treated strictly: an unknown command may run any test, and an unparsed source is
/// reported as not checked.
pub(crate) struct Language {
    /// In lowercase, without the dot.
    pub(crate) extensions: &'static [&'static str],
    /// Whether a source file of this name holds tests.
    pub(crate) is_test_name: fn(&str) -> bool,
    /// Directories that hold its tests, besides the usual ones such as `tests`.
    pub(crate) test_dirs: &'static [&'static str],
    /// Lock files whose names do not end in `.lock`.
    pub(crate) lock_files: &'static [&'static str],
    /// Files in which any change counts as a change of dependencies.
    pub(crate) dependency_lists: &'static [&'static str],
    /// The command that usually runs a project's tests, if the project is in this language.
    pub(crate) usual_check: fn(&Project<'_>) -> Option<String>,
    pub(crate) ignored: IgnoredFiles,
    /// Adds what its tools must install or build before a check can run on a tree.
    pub(crate) prepare: fn(&Comparison<'_>, &mut Preparation),

    /// The first words of commands that only judge how code is written.
    pub(crate) linters: &'static [&'static str],
    /// The first words of commands that compile code or check its types.
    pub(crate) type_checkers: &'static [&'static str],
    /// The first words of commands that run tests.
    pub(crate) test_runners: &'static [&'static str],
    /// The first words of commands that decide nothing about the tests.
    pub(crate) helpers: &'static [&'static str],
    /// The first words of commands that run the command which follows them.
    pub(crate) wrappers: &'static [&'static str],
    pub(crate) tools: &'static [Tool],

    pub(crate) reports: &'static [ReportFormat],
    /// Patterns for the line with which a tool fails a run for too little coverage.
    pub(crate) coverage_failures: &'static [&'static str],
    /// Whether a runner says in this output that a failure kept it from running the other tests.
    pub(crate) has_stopped_early: fn(&str) -> bool,
    /// Patterns for code whose only use is to satisfy assertions.
    pub(crate) bypasses: &'static [(Bypass, &'static str)],
    /// Patterns for a line that asks whether it is under test.
    pub(crate) test_probes: &'static [&'static str],

    /// The tree-sitter grammar for a file with this extension. The impact review, test pairing and mutants need it.
    pub(crate) grammar: Option<fn(&str) -> tree_sitter::Language>,
    pub(crate) test_style: TestStyle,
    /// Whether tests may stand in the same file as the code.
    pub(crate) has_inline_tests: bool,
    /// The statement that leaves a function at once, with a plain value of its result type if that is known.
    pub(crate) early_return: fn(Option<&str>) -> String,
    pub(crate) visibility: Visibility,
    pub(crate) imports: Imports,
    /// Whether a compiler checks every call in a file, even those that never run.
    pub(crate) is_compiled: bool,
    /// Whether callers may pass any argument by name, and types are only annotations.
    pub(crate) has_named_arguments: bool,
}

impl Language {
    const DEFAULT: Self = Self {
        extensions: &[],
        is_test_name: is_test_or_spec,
        test_dirs: &[],
        lock_files: &[],
        dependency_lists: &[],
        usual_check: |_| None,
        ignored: IgnoredFiles::NONE,
        prepare: |_, _| {},
        linters: &[],
        type_checkers: &[],
        test_runners: &[],
        helpers: &[],
        wrappers: &[],
        tools: &[],
        reports: &[],
        coverage_failures: &[],
        has_stopped_early: |_| false,
        bypasses: &[],
        test_probes: &[],
        grammar: None,
        test_style: TestStyle::Annotated,
        has_inline_tests: false,
        early_return: |_| "return".into(),
        visibility: Visibility::Public,
        imports: Imports::Required,
        is_compiled: false,
        has_named_arguments: false,
    };

    pub(crate) fn of(path: &str) -> Option<&'static Self> {
        LANGUAGES.iter().copied().find(|language| language.has_file(path))
    }

    pub(crate) fn has_file(&self, path: &str) -> bool {
        self.extensions.iter().any(|extension| extension.eq_ignore_ascii_case(stem_of(path).1))
    }
}

/// The ignored files of a language's tools. A name matches the end of a path, and may start with `*`.
pub(crate) struct IgnoredFiles {
    pub(crate) dependency_dirs: &'static [&'static str],
    /// A directory that has one of these holds dependencies, whatever its name.
    pub(crate) dependency_markers: &'static [&'static str],
    pub(crate) metadata: &'static [&'static str],
    /// A directory that has one of these holds output whose tool tracks the sources exactly.
    pub(crate) tracked_output_markers: &'static [&'static str],
}

impl IgnoredFiles {
    const NONE: Self =
        Self { dependency_dirs: &[], dependency_markers: &[], metadata: &[], tracked_output_markers: &[] };
}

/// A project's folder, as far as [`Language::usual_check`] needs to see it.
pub(crate) struct Project<'a> {
    /// The text of a file in the folder, if it exists.
    pub(crate) read: &'a dyn Fn(&str) -> Option<String>,
    /// Whether the folder has test files in this language, at any depth.
    pub(crate) has_tests: bool,
    /// Whether it has a directory `src` with files in this language.
    pub(crate) has_src: bool,
}

impl Project<'_> {
    fn has(&self, name: &str) -> bool {
        (self.read)(name).is_some()
    }
}

/// What marks a test in a file.
#[derive(Clone, Copy)]
pub(crate) enum TestStyle {
    /// A function whose name starts with one of these.
    Prefixed(&'static [&'static str]),
    /// A function with an attribute or annotation that has "test" in its name.
    Annotated,
    /// A call of one of these, with the test's name first.
    Called(&'static [&'static str]),
}

/// Which definitions other files can use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visibility {
    /// All, unless they are marked `private` or start with an underscore.
    Public,
    /// Those whose names start with a capital.
    Capitalized,
    /// Those marked `pub`.
    Keyword,
    /// Those that the file exports.
    Exported,
}

/// When a file must import a definition in order to use it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Imports {
    Required,
    /// Files in one directory see each other's definitions.
    AcrossDirectories,
    /// A full path can stand in for an import.
    Optional,
}

/// A test runner or linter, and the files that can change what it does.
pub(crate) struct Tool {
    /// The tool is in use if a check, or a script that it runs, has any of these words.
    pub(crate) words: &'static [&'static str],
    /// If a check may run anything, every test runner counts as in use.
    pub(crate) is_runner: bool,
    /// Files by the end of their path, in which a last `*` is any extension. The work may set these up while the
    /// project has no tests.
    pub(crate) configuration: &'static [(&'static str, Selector)],
    /// Like `configuration`, but protected in any project that is not empty.
    pub(crate) hooks: &'static [(&'static str, Selector)],
    /// Whether the tool would load a new file in the place of one of its own.
    pub(crate) is_shadowed_by: fn(&NewFile<'_>) -> bool,
}

impl Tool {
    const RUNNER: Self =
        Self { words: &[], is_runner: true, configuration: &[], hooks: &[], is_shadowed_by: |_| false };

    const fn linter(words: &'static [&'static str], hooks: &'static [(&'static str, Selector)]) -> Self {
        Self { words, is_runner: false, hooks, ..Self::RUNNER }
    }
}

pub(crate) struct NewFile<'a> {
    pub(crate) path: &'a str,
    pub(crate) is_test: bool,
    /// The directory in which the checks run.
    pub(crate) folder: &'a str,
    /// Whether either tree has this path.
    pub(crate) exists: &'a dyn Fn(&str) -> bool,
}

/// The entries of a file that decide a check. The rest of the file stays editable.
#[derive(Clone, Copy)]
pub(crate) enum Selector {
    Whole,
    /// Dotted paths into JSON or TOML, in which `*` is any key or item.
    Keys(&'static [&'static str]),
    /// The INI sections whose names start with this prefix.
    Section(&'static str),
    /// What this pattern matches and, if that ends in a brace, all up to the closing one.
    Matches(&'static str, &'static str),
    PackageScripts,
    /// What `[[test]]` says of each target that Cargo would not assume.
    CargoTests,
    MakeRules,
}

/// How a test runner words its report. Each pattern yields its first group that matches, and an empty one matches nothing.
pub(crate) struct ReportFormat {
    pub(crate) runner: &'static str,
    /// Output that has none of these is not searched.
    pub(crate) hints: &'static [&'static str],
    /// Runners whose reports this one contains or resembles.
    pub(crate) replaces: &'static [&'static str],
    /// Runners that a test may start inside this one, and that then never sum up.
    pub(crate) embeds: &'static [&'static str],
    /// Counts such as `2 passed` or `pass 2`. Without a summary, the tests' own lines are counted.
    pub(crate) summary: &'static str,
    /// Matches once for each expected summary.
    pub(crate) header: &'static str,
    /// The number of expected tests. A header without one means that the run was cut short.
    pub(crate) plan: &'static str,
    /// One mark for each test, as in `..F.s`, for a run without a summary.
    pub(crate) progress: &'static str,
    pub(crate) passed: &'static str,
    pub(crate) failed: &'static str,
    pub(crate) skipped: &'static str,
    /// Matches once for each file that could not be loaded, and for each failed hook that is reported apart from the tests.
    pub(crate) broken: &'static str,
    /// Matches once for each failed subtest that the summary counts as a test, and yields the name of its test.
    pub(crate) failed_subtest: &'static str,
    pub(crate) flaky: &'static str,
    /// Whether the summary counts each of those that are `broken` as a failed test.
    pub(crate) counts_broken_as_failed: bool,
    /// Whether its names are those of whole packages, so that a failure says nothing of which tests failed.
    pub(crate) names_packages: bool,
}

impl ReportFormat {
    pub(crate) const EMPTY: Self = Self {
        runner: "",
        hints: &[],
        replaces: &[],
        embeds: &[],
        summary: "",
        header: "",
        plan: "",
        progress: "",
        passed: "",
        failed: "",
        skipped: "",
        broken: "",
        failed_subtest: "",
        flaky: "",
        counts_broken_as_failed: false,
        names_packages: false,
    };
}

#[derive(Clone, Copy)]
pub(crate) enum Bypass {
    AlwaysEqual,
    DisarmsTests,
}

/// Returns the value of the first entry that has a word with which the type starts.
fn return_by_type(result: Option<&str>, values: &[(&str, &str)]) -> String {
    let result =
        result.unwrap_or_default().trim_start_matches([':', ' ']).trim_start_matches("Promise<").to_lowercase();
    let result = if result.ends_with("[]") { "array" } else { &result };
    let value = values.iter().find(|(types, _)| types.split(' ').any(|name| result.starts_with(name)));
    value.map_or("return".into(), |(_, value)| format!("return {value}"))
}

/// Matches names such as `test_parse.py`, `parse.test.js` and `conftest.py`.
fn is_named_test(name: &str) -> bool {
    let stem = stem_of(name).0.to_lowercase();
    matches!(words_in(&stem)[..], ["test" | "tests", ..] | [.., "test" | "tests"] | ["conftest" | "setuptests"])
}

/// Also matches names such as `parse_spec.rb`.
fn is_test_or_spec(name: &str) -> bool {
    is_named_test(name) || matches!(words_in(&stem_of(name).0.to_lowercase())[..], [_, .., "spec"])
}

/// Also matches names such as `ParserTest.java`.
fn is_test_class(name: &str) -> bool {
    is_test_or_spec(name) || ends_in_test(stem_of(name).0)
}

/// Whether the last word of a name in camel case is `Test` or `Tests`.
pub(crate) fn ends_in_test(name: &str) -> bool {
    name.ends_with("Test") || name.ends_with("Tests")
}
