//! Rust.

use super::Selector::{self, CargoTests, Keys, Whole};
use super::{Bypass, IgnoredFiles, Imports, Language, ReportFormat, Tool, Visibility};
use crate::gate::paths::{stem_of, words_in};

pub(super) const RUST: Language = Language {
    extensions: &["rs"],
    is_test_name: |name| matches!(words_in(&stem_of(name).0.to_lowercase())[..], [.., "test" | "tests"]),
    usual_check: |project| project.has("Cargo.toml").then(|| "cargo test --workspace".into()),
    ignored: IgnoredFiles {
        metadata: &["Cargo.lock"],
        tracked_output_markers: &[".rustc_info.json"],
        ..IgnoredFiles::NONE
    },
    linters: &["cargo fmt", "rustfmt"],
    type_checkers: &["cargo clippy", "cargo check"],
    test_runners: &["cargo test", "cargo nextest"],
    tools: TOOLS,
    reports: REPORTS,
    // With `--no-fail-fast`, Cargo ends with a list of the targets that failed.
    has_stopped_early: |output| {
        let has_gone_on = [" target failed:", " targets failed:"].iter().any(|words| output.contains(words));
        (output.contains("error: test failed, to rerun") && !has_gone_on)
            || output.contains("not run due to test failure")
    },
    bypasses: BYPASSES,
    #[cfg(feature = "grammars")]
    grammar: Some(|_| tree_sitter_rust::LANGUAGE.into()),
    test_probes: &[
        r"cfg!\((?:not\()?test\)",
        r"^#\[cfg\(not\(test\)\)\]",
        r"(?:current_exe|thread::current)\(\).*(?:deps|test)",
    ],
    has_inline_tests: true,
    early_return,
    visibility: Visibility::Keyword,
    imports: Imports::Optional,
    is_compiled: true,
    ..Language::DEFAULT
};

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

const TOOLS: &[Tool] = &[
    Tool {
        words: &["cargo"],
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
        ..Tool::RUNNER
    },
    Tool::linter(
        &["clippy"],
        &[("clippy.toml", Whole), (".clippy.toml", Whole), ("Cargo.toml", Keys(&["lints", "workspace.lints"]))],
    ),
];

const REPORTS: &[ReportFormat] = &[
    ReportFormat {
        runner: "libtest",
        hints: &["running "],
        summary: r"^test result: \w+\. (.*); \d+ measured",
        header: r"^running \d+ tests?$",
        passed: r"^test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. ok$",
        failed: r"^test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. FAILED$|^(\S+) --- FAILED$",
        ..ReportFormat::EMPTY
    },
    ReportFormat {
        runner: "nextest",
        hints: &["Summary ["],
        replaces: &["libtest"],
        summary: r"^ *Summary \[.*\] [\d/]+ tests? run: (.*)",
        passed: r"^ *(?:TRY \d+ )?(?:PASS|LEAK) \[.*?\] (?:\(.*?\) )?\S+ (\S+)$",
        failed: r"^ *(?:FAIL|TIMEOUT|SIG\w+) \[.*?\] (?:\(.*?\) )?\S+ (\S+)$",
        ..ReportFormat::EMPTY
    },
];

const BYPASSES: &[(Bypass, &str)] = &[
    (Bypass::AlwaysEqual, r"fn eq\([^)]*\)\s*->\s*bool\s*\{\s*true\s*\}"),
    (Bypass::DisarmsTests, r"macro_rules!\s*assert(?:_eq|_ne)?\s*[{(]"),
];

/// The condition keeps the compiler from warning about the code that follows.
fn early_return(result: Option<&str>) -> String {
    let is_fallible = result.and_then(|result| result.split('<').next()).is_some_and(|name| name.ends_with("Result"));
    format!("if true {{ return {}; }}", if is_fallible { "Ok(Default::default())" } else { "Default::default()" })
}
