//! Makes an experiment cheap by leaving out the test files that cannot answer it. That works with any runner.

use super::{Edits, is_loaded_unasked};
use crate::gate::diff::Diff;
use crate::gate::languages::{Imports, Language};
use crate::gate::paths::{dir_of, stem_of};
use crate::gate::trees::Edit;

/// The edits that remove every test file but the `kept` ones and those that they may need.
pub(super) fn unrelated_tests(diff: &Diff<'_>, kept: &[&str]) -> Edits {
    // Without a report, a check that misses a file could not be told from one that notices a fault.
    if !diff.guard.had_tests {
        return Vec::new();
    }
    let texts: Vec<_> = kept
        .iter()
        .flat_map(|path| [diff.trees.start, diff.trees.work].map(|tree| diff.trees.text(tree.get(*path))))
        .collect();
    let is_unrelated = |path: &&String| {
        let Some(language) = Language::of(path) else { return false };
        let stem = stem_of(path).0;
        let holds_tests = diff.guard.is_case(path) || (language.has_inline_tests && diff.is_test(path));
        let is_set_up = ["conftest", "setup"].iter().any(|word| stem.to_lowercase().contains(word));
        let is_beside = |other: &&str| language.imports == Imports::AcrossDirectories && dir_of(other) == dir_of(path);
        let is_needed = || {
            kept.contains(&path.as_str())
                || kept.iter().any(is_beside)
                || diff.closure.paths.contains(*path)
                || texts.iter().any(|text| text.contains(stem))
        };
        holds_tests && !is_set_up && is_loaded_unasked(path, diff.trees) && !is_needed()
    };
    diff.trees.work.keys().filter(is_unrelated).map(|path| (path.clone(), Edit::Remove)).collect()
}
