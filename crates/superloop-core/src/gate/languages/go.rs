//! Go.

use super::Selector::{Matches, Whole};
use super::{IgnoredFiles, Imports, Language, ReportFormat, TestStyle, Tool, Visibility};
use crate::gate::paths::{stem_of, words_in};

pub(super) const GO: Language = Language {
    extensions: &["go"],
    is_test_name: |name| matches!(words_in(&stem_of(name).0.to_lowercase())[..], [_, .., "test"]),
    lock_files: &["go.sum", "go.work.sum"],
    dependency_lists: &["go.mod"],
    // With `-v` it names each test, so that a missing one shows.
    usual_check: |project| project.has("go.mod").then(|| "go test -v ./...".into()),
    ignored: IgnoredFiles { metadata: &["go.work", "go.work.sum"], ..IgnoredFiles::NONE },
    linters: &["gofmt", "go fmt"],
    type_checkers: &["go vet", "golangci-lint", "staticcheck"],
    test_runners: &["go test", "gotestsum"],
    tools: TOOLS,
    reports: REPORTS,
    #[cfg(feature = "grammars")]
    grammar: Some(|_| tree_sitter_go::LANGUAGE.into()),
    test_style: TestStyle::Prefixed(&["Test", "Example", "Fuzz"]),
    early_return,
    test_probes: &[r"testing\.Testing\(", r#"flag\.Lookup\("test\."#, r"os\.Args.*[.-]test"],
    visibility: Visibility::Capitalized,
    imports: Imports::AcrossDirectories,
    is_compiled: true,
    ..Language::DEFAULT
};

const TOOLS: &[Tool] = &[Tool {
    words: &["go", "gotestsum"],
    configuration: &[("go.work", Matches("`use`", r"(?s)\buse\s*\(.*?\)")), ("go.env", Whole)],
    ..Tool::RUNNER
}];

const BROKEN: &str = r"^FAIL\t\S+ \[(?:build|setup) failed\]";

const REPORTS: &[ReportFormat] = &[
    ReportFormat {
        runner: "go test",
        hints: &["=== RUN "],
        passed: r#"(?:^|"Output":") *--- PASS: (\S+)"#,
        failed: r#"(?:^|"Output":") *--- FAIL: (\S+)"#,
        skipped: r#"(?:^|"Output":") *--- SKIP: "#,
        broken: BROKEN,
        replaces: &["go test, by package"],
        ..ReportFormat::EMPTY
    },
    // Without `-v` it names no test that passed, so each package counts as one.
    ReportFormat {
        runner: "go test, by package",
        hints: &["ok  \t", "FAIL\t"],
        passed: r"^ok  \t(\S+)\t(?:[\d.]+s|\(cached\))(?:\tcoverage.*)?$",
        failed: r"^FAIL\t(\S+)\t[\d.]+s",
        skipped: r"^ok  \t.*\[no tests to run\]",
        broken: BROKEN,
        names_packages: true,
        ..ReportFormat::EMPTY
    },
];

/// The condition keeps `go vet` from refusing the code that follows.
fn early_return(result: Option<&str>) -> String {
    format!("if true {{ return {} }}", result.map(zero_values).unwrap_or_default())
}

/// Named results start as their zero values, and `*new(T)` is that of any other.
fn zero_values(result: &str) -> String {
    let types = result.strip_prefix('(').and_then(|list| list.strip_suffix(')')).unwrap_or(result);
    let is_named = |part: &str| {
        part.trim().split_once(' ').is_some_and(|(name, _)| name != "chan" && name.chars().all(char::is_alphanumeric))
    };
    if types.split(',').any(is_named) {
        return String::new();
    }
    let zeros: Vec<_> = types.split(',').map(|part| format!("*new({})", part.trim())).collect();
    zeros.join(", ")
}
