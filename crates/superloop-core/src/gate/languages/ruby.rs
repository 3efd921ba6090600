//! Ruby.

use super::Language;

pub(super) const RUBY: Language = Language {
    extensions: &["rb"],
    test_dirs: &["spec", "specs"],
    dependency_lists: &["Gemfile"],
    usual_check: |project| project.has(".rspec").then(|| "bundle exec rspec".into()),
    linters: &["rubocop"],
    wrappers: &["bundle exec"],
    ..Language::DEFAULT
};
