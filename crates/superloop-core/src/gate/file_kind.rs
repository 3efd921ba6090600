//! What a file is for, going by the conventions for its path.

use std::rc::Rc;

use super::languages::{LANGUAGES, Language, ends_in_test};
use super::paths::{dir_of, name_of, stem_of, words_in};

/// Directories that hold only tests, or what they rely on, in lowercase and without punctuation.
const TEST_DIRS: &str =
    "test tests testdata testcases testsuite testfixtures testutil testutils testhelpers unittest golden e2e";

/// Whether a file is source code in a language that the gate knows.
pub(crate) fn is_code(path: &str) -> bool {
    Language::of(path).is_some()
}

/// Whether a file only declares types, so that nothing ever runs it.
pub(crate) fn is_declaration_file(path: &str) -> bool {
    [".d.ts", ".d.mts", ".d.cts"].iter().any(|ending| path.ends_with(ending))
}

/// Whether a file holds tests, or what they expect or rely on. Case is ignored, as it is by some disks.
pub fn is_test(path: &str) -> bool {
    let language = Language::of(path);
    let has_test_name = match language {
        Some(language) => (language.is_test_name)(name_of(path)),
        None => is_expected_output(path),
    };
    let own_dirs = language.map_or(&[][..], |language| language.test_dirs);
    let holds_tests = |dir: &str| is_test_dir(dir) || own_dirs.contains(&dir.to_lowercase().as_str());
    has_test_name || dir_of(path).split('/').any(holds_tests)
}

/// Whether a runner wrote the file from a test's result. Such a runner may fail if no test uses it.
pub(crate) fn is_snapshot(path: &str) -> bool {
    ["snap", "ambr"].contains(&stem_of(path).1)
        || (!is_code(path) && dir_of(path).split('/').any(|dir| dir == "__snapshots__"))
}

pub(crate) fn is_expected_output(path: &str) -> bool {
    let lowercase = path.to_lowercase();
    let (stem, extension) = stem_of(&lowercase);
    ["snap", "golden", "expected"].contains(&extension)
        || matches!(words_in(stem)[..], ["expected" | "golden" | "want", ..] | [.., "expected"])
}

/// Matches names such as `Tests`, `__tests__`, `test_data`, `unit-tests`, `App.Tests` and `androidTest`.
fn is_test_dir(name: &str) -> bool {
    let lowercase = name.to_lowercase();
    let words = words_in(&lowercase);
    TEST_DIRS.split(' ').any(|known| known == words.concat())
        || ["__mocks__", "__snapshots__", "__fixtures__"].contains(&lowercase.as_str())
        || words.iter().any(|word| word.ends_with("tests") && !["contests", "protests", "attests"].contains(word))
        || ends_in_test(name)
}

/// Whether a file that a check names drives the tests, and is neither one of them nor the work.
pub(crate) fn is_script(path: &str, text: impl FnOnce() -> Rc<str>) -> bool {
    let lowercase = path.to_lowercase();
    let (stem, extension) = stem_of(&lowercase);
    let is_shell = ["", "sh", "bash"].contains(&extension);
    match &words_in(stem)[..] {
        _ if !is_shell && !is_code(path) => false,
        ["run", .., "test" | "tests"] | ["runtests" | "selftest" | "smoketest"] => true,
        // A program that checks links or spelling may be the work itself.
        ["check" | "checks" | "verify" | "grade" | "grader", ..] => {
            let text = text();
            is_shell || ["assert", "exit", "Exit", "raise", "throw"].iter().any(|word| text.contains(word))
        }
        ["test", _, ..] | [_, .., "test"] => false,
        _ => is_shell && (is_about_tests(stem) || is_test(path)),
    }
}

/// Whether a script or a make target of this name checks something.
pub(crate) fn is_about_tests(name: &str) -> bool {
    let about = ["check", "checks", "verify", "validate", "lint", "ci", "smoke", "e2e", "spec"];
    let english = ["latest", "greatest", "fastest", "shortest", "attest", "contest", "protest"];
    let is_test_word = |word: &str| word.starts_with("test") || (word.ends_with("test") && !english.contains(&word));
    words_in(&name.to_lowercase()).iter().any(|word| is_test_word(word) || about.contains(word))
}

/// Whether tools rewrite this file as they run.
pub(crate) fn is_lock_or_cache(path: &str) -> bool {
    let is_cache = |name: &str| {
        ["__pycache__", "node_modules", ".coverage"].contains(&name)
            || [".egg-info", "_cache", ".tsbuildinfo"].iter().any(|end| name.ends_with(end) && name.contains('.'))
    };
    let is_lock = LANGUAGES.iter().any(|language| language.lock_files.contains(&name_of(path)));
    is_lock || stem_of(path).1 == "lock" || path.split('/').any(is_cache)
}
