//! Makes an experiment cheap by leaving out the test files that cannot answer it. That works with any runner.

use superloop_protocol::{CheckResult, Reach};

use super::{Edits, VariantSpec, is_loaded_unasked};
use crate::base::text::distinct;
use crate::gate::diff::Diff;
use crate::gate::failing_tests::{failing, names_all_failures};
use crate::gate::file_kind::is_code;
use crate::gate::languages::{Imports, Language};
use crate::gate::paths::{dir_of, name_of, stem_of};
use crate::gate::syntax::words;
use crate::gate::test_names::title;
use crate::gate::trees::Edit;

impl VariantSpec {
    /// Leaves out the tests that have nothing to do with these files.
    pub(crate) fn narrowed(mut self, diff: &Diff<'_>, kept: &[&str]) -> Self {
        let removals = unrelated_tests(diff, kept);
        if !removals.is_empty() {
            self.reach = Reach::Narrowed;
            self.edits.splice(..0, removals);
        }
        self
    }

    /// Leaves out the tests that passed at the start, as far as the report of a single check tells.
    pub(crate) fn narrowed_to_failures(self, diff: &Diff<'_>, baseline: &[CheckResult]) -> Self {
        let [only] = baseline else { return self };
        let Some(files) = files_of_failures(diff, only) else { return self };
        self.narrowed(diff, &Vec::from_iter(files.iter().map(String::as_str)))
    }

    /// Keeps the `tests` of a fault in `source`. Where there are none, and no compiler reads it, a first run is of no use.
    pub(crate) fn narrowed_for(self, diff: &Diff<'_>, source: &str, tests: &[&str]) -> Self {
        let mut spec = self.narrowed(diff, &[tests, &[source]].concat());
        let is_compiled = Language::of(source).is_some_and(|language| language.is_compiled);
        if spec.reach == Reach::Narrowed && tests.is_empty() && !is_compiled && !diff.is_test(source) {
            spec.reach = Reach::NoTests;
        }
        spec
    }
}

/// Whether a runner finds a file by itself, and nothing else depends on it being there.
pub(super) fn holds_only_tests(diff: &Diff<'_>, path: &str) -> bool {
    let Some(language) = Language::of(path) else { return false };
    let is_case = diff.guard.is_case(path) || (language.has_inline_tests && diff.is_test(path));
    let is_set_up =
        ["conftest", "setup", "helper", "util"].iter().any(|word| stem_of(path).0.to_lowercase().contains(word));
    is_case && !is_set_up && is_loaded_unasked(path, diff.trees)
}

/// The edits that remove every test file but the `kept` ones and those that they may need.
pub(super) fn unrelated_tests(diff: &Diff<'_>, kept: &[&str]) -> Edits {
    // Without a report, a check that misses a file could not be told from one that notices a fault.
    if !diff.guard.has_reports {
        return Vec::new();
    }
    let versions = kept.iter().flat_map(|path| [diff.trees.start, diff.trees.work].map(|tree| tree.get(*path)));
    let texts: Vec<_> = versions.map(|file| diff.trees.text(file)).collect();
    let is_needed = |path: &str| {
        let shares_package = Language::of(path).is_some_and(|language| language.imports == Imports::AcrossDirectories);
        kept.iter().any(|other| *other == path || (shares_package && dir_of(other) == dir_of(path)))
            || diff.closure.paths.contains(path)
            || texts.iter().any(|text| text.contains(stem_of(path).0))
    };
    let unrelated = diff.trees.work.keys().filter(|path| holds_only_tests(diff, path) && !is_needed(path));
    unrelated.map(|path| (path.clone(), Edit::Remove)).collect()
}

/// The files that hold the tests which failed in a run. `None` unless each of those tests can be found.
pub(super) fn files_of_failures(diff: &Diff<'_>, run: &CheckResult) -> Option<Vec<String>> {
    if !names_all_failures(run) || run.tests.as_ref()?.stopped_early || failing(run).next().is_none() {
        return None;
    }
    let tests: Vec<_> = diff.trees.work.keys().filter(|path| is_code(path) && diff.is_test(path)).collect();
    let mut files = Vec::new();
    let mut titles = Vec::new();
    for name in failing(run) {
        let named: Vec<_> = tests.iter().copied().filter(|path| name.contains(name_of(path))).cloned().collect();
        // The longest word of a title is the one that fewest other files have.
        let own_name = title(name).split('/').next().unwrap_or_default();
        titles.extend(words(own_name).max_by_key(|word| word.len()).filter(|_| named.is_empty()));
        files.extend(named);
    }
    let holders = if titles.is_empty() { Vec::new() } else { diff.trees.search(&distinct(titles.iter().copied())) };
    let is_found = |title: &&str| holders.iter().any(|path| diff.trees.text(diff.trees.work.get(path)).contains(title));
    titles
        .iter()
        .all(is_found)
        .then(|| distinct(files.into_iter().chain(holders.iter().filter(|path| is_code(path)).cloned())))
}
