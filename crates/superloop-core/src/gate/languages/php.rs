//! PHP.

use super::{IgnoredFiles, Language, ReportFormat, is_test_class};

pub(super) const PHP: Language = Language {
    extensions: &["php"],
    is_test_name: is_test_class,
    ignored: IgnoredFiles { dependency_markers: &["composer/installed.json"], ..IgnoredFiles::NONE },
    test_runners: &["phpunit"],
    reports: &[ReportFormat {
        runner: "PHPUnit",
        hints: &["PHPUnit "],
        header: r"^PHPUnit \d.* by ",
        summary: r"^OK (\(\d+ tests?),|^(Tests: \d+, Assertions: .*)|^(No tests executed)",
        failed: r"^\d+\) ([A-Za-z0-9_\\]+::.+)$",
        ..ReportFormat::EMPTY
    }],
    test_probes: &["PHPUNIT_COMPOSER_INSTALL", r"class_exists\(.PHPUnit"],
    ..Language::DEFAULT
};
