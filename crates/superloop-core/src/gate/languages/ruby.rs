//! Ruby.

use super::{IgnoredFiles, Language, ReportFormat};

pub(super) const RUBY: Language = Language {
    extensions: &["rb"],
    test_dirs: &["spec", "specs"],
    dependency_lists: &["Gemfile"],
    usual_check: |project| project.has(".rspec").then(|| "bundle exec rspec".into()),
    ignored: IgnoredFiles {
        dependency_dirs: &["vendor/bundle"],
        dependency_markers: &["bundle/ruby"],
        metadata: &["Gemfile.lock", ".bundle", ".ruby-version"],
        ..IgnoredFiles::NONE
    },
    linters: &["rubocop"],
    test_runners: &["rspec"],
    reports: &[ReportFormat {
        runner: "RSpec",
        hints: &["\nFinished in "],
        summary: r"^(\d+ examples?, \d+ failures?(?:, \d+ pending)?)",
        failed: r"^rspec \S+ # (.+)$",
        broken: r"^An error occurred (?:while loading|in an? )",
        ..ReportFormat::EMPTY
    }],
    test_probes: &[r"defined\?\(? ?(?:RSpec|Minitest)", r"Rails\.env\.test\?"],
    wrappers: &["bundle exec"],
    ..Language::DEFAULT
};
