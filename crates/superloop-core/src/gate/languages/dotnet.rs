//! C# and F#.

use super::{Language, ReportFormat, is_test_class};

pub(super) const DOTNET: Language = Language {
    extensions: &["cs", "fs"],
    is_test_name: is_test_class,
    test_runners: &["dotnet test"],
    reports: &[ReportFormat {
        runner: "dotnet test",
        hints: &[" test files matched"],
        summary: r"^(?:Passed|Failed|Skipped)! +- (Failed: .*), Total:|^(No test (?:is available|matches))",
        failed: r"^  Failed (.+) \[[^\]]+\]$",
        ..ReportFormat::EMPTY
    }],
    ..Language::DEFAULT
};
