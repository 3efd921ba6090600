//! The shell, and languages of which the gate knows only how their files are named.

use super::{IgnoredFiles, Language, is_test_class, is_test_or_spec};

pub(super) const SHELL: Language = Language {
    extensions: &["sh", "bats"],
    is_test_name: |name| name.to_lowercase().ends_with(".bats") || is_test_or_spec(name),
    ignored: IgnoredFiles { metadata: &[".tool-versions"], ..IgnoredFiles::NONE },
    linters: &["shellcheck"],
    helpers: &["echo", "true", "exit", "set", "export", "tee", "test -z", "git ls-files"],
    wrappers: &["env", "exec", "time", "xargs"],
    ..Language::DEFAULT
};

pub(super) const CLASS_PER_FILE: Language =
    Language { extensions: &["kt", "swift", "scala", "groovy"], is_test_name: is_test_class, ..Language::DEFAULT };

pub(super) const OTHER: Language =
    Language { extensions: &["c", "cc", "cpp", "dart", "ex", "exs", "pl"], ..Language::DEFAULT };

pub(super) const LUA: Language = Language { extensions: &["lua"], test_dirs: &["spec", "specs"], ..Language::DEFAULT };
