//! Ruby.

use super::{IgnoredFiles, Language};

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
    wrappers: &["bundle exec"],
    ..Language::DEFAULT
};
