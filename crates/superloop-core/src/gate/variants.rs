//! Works out the trees for experiments, such as those in which the old tests meet the new code.

mod follow_ups;
mod inline_tests;
mod mutants;
mod narrowing;
mod other_files;
mod silencing;
mod suppressions;

use std::io;

use superloop_protocol::{Mutation, ObjectId, Reach, TreeVariant, VariantKind, Violation};

pub(crate) use self::follow_ups::{together, widened};
pub(crate) use self::mutants::{is_rewritten, mutants_of_changed_code};
pub(crate) use self::silencing::silencing;
use super::check_kind::kind_of;
use super::closure::CommandClosure;
use super::diff::Diff;
use super::file_kind::{is_code, is_lock_or_cache, is_snapshot};
use super::guard::Guard;
use super::manifests::document;
use super::paths::{dir_of, name_of, stem_of};
use super::script::{may_include, names_file, runs_file};
use super::test_changes::TestDiff;
use super::test_changes::renames::following;
use super::trees::{Change, Edit, TreeEntry, TreeStore, Trees};

/// The most files that a variant lists.
const MAX_FILES: usize = 50;

/// How to make a variant out of the work.
pub(crate) struct VariantSpec {
    pub(crate) kind: VariantKind,
    /// The first few test files that it is about.
    pub(crate) files: Vec<String>,
    pub(crate) lacks: Vec<String>,
    pub(crate) should_build: bool,
    pub(crate) mutation: Option<Mutation>,
    pub(crate) reach: Reach,
    pub(crate) members: Vec<ObjectId>,
    /// In the order in which they are to be made.
    pub(crate) edits: Edits,
}

impl VariantSpec {
    pub(crate) fn new(kind: VariantKind, files: Vec<String>, edits: Edits) -> Self {
        let (lacks, should_build, mutation, reach, members) = Default::default();
        Self { kind, files, lacks, should_build, mutation, reach, members, edits }
    }

    /// Makes its edits to the tree `base`.
    pub(crate) fn stored(self, base: &ObjectId, store: &dyn TreeStore) -> io::Result<TreeVariant> {
        let tree = if self.edits.is_empty() { base.clone() } else { store.edit(base, &self.edits)? };
        let mut variant = TreeVariant::new(self.kind, tree, self.files);
        variant.lacks = self.lacks;
        variant.should_build = self.should_build;
        variant.mutation = self.mutation;
        variant.reach = self.reach;
        variant.members = self.members;
        Ok(variant)
    }
}

type Edits = Vec<(String, Edit)>;

/// The variants that the changes to tests and their configuration call for.
pub(crate) fn test_variants<'a>(diff: &'a Diff<'a>, tests: &'a TestDiff, violations: &[Violation]) -> Vec<VariantSpec> {
    let Diff { guard, closure, trees, .. } = diff;
    let decides_check = |change: &&Change<'_>| violations.iter().any(|it| it.decides_check && it.path == change.path);
    let configuration = removals_first(diff.changes().iter().filter(decides_check).map(undo).collect());
    let (test_files, code) = diff.changes().iter().partition(|change| diff.is_test(change.path));
    let builder = VariantBuilder { guard, closure, trees, test_diff: tests, tests: test_files, code };

    // Only the new tests can fail on the old code, unless the work has changed what other tests share.
    let changed: Vec<_> = builder.tests.iter().filter(|it| it.after.is_some()).map(|change| change.path).collect();
    let can_narrow = !changed.is_empty() && changed.iter().all(|path| narrowing::holds_only_tests(diff, path));
    let narrow = |spec: VariantSpec| {
        if spec.kind == VariantKind::OldCode && can_narrow { spec.narrowed(diff, &changed) } else { spec }
    };
    let mut specs: Vec<_> = builder.specs(&configuration).into_iter().map(narrow).collect();
    if guard.policy.scope.is_whole_change() {
        let old_tests = specs.iter().filter(|spec| spec.kind.has_old_tests()).flat_map(|spec| spec.edits.clone());
        let mutants = mutants::of_rewritten_tests(diff, &tests.changes, &old_tests.collect());
        specs.extend(mutants);
    }
    specs
}

struct VariantBuilder<'a> {
    guard: &'a Guard<'a>,
    closure: &'a CommandClosure,
    trees: &'a Trees<'a>,
    test_diff: &'a TestDiff,
    /// The changes to test files.
    tests: Vec<&'a Change<'a>>,
    /// All other changes.
    code: Vec<&'a Change<'a>>,
}

fn undo(change: &Change<'_>) -> (String, Edit) {
    (change.path.to_owned(), change.before.cloned().map_or(Edit::Remove, Edit::Restore))
}

/// Sorts removals first, because a file may replace a directory, or the reverse.
fn removals_first(mut edits: Edits) -> Edits {
    edits.sort_by_key(|(_, edit)| !matches!(edit, Edit::Remove));
    edits
}

impl<'a> VariantBuilder<'a> {
    /// The old tests come with the old `configuration`, or each could cover for an edit to the other.
    fn specs(&self, configuration: &Edits) -> Vec<VariantSpec> {
        let changed = self.guarded(&self.tests).filter(|change| change.before.is_some());
        let changed: Edits = changed.map(|change| self.old_test(change)).collect();
        let added: Vec<_> = self.guarded(&self.tests).filter(|change| change.before.is_none()).collect();
        let dropped: Edits = added.iter().copied().filter(|change| self.may_drop(change.path)).map(undo).collect();
        let snapshots = added.into_iter().filter(|change| is_snapshot(change.path)).map(undo);
        let edited = [&changed[..], &self.test_diff.old_doctests].concat();
        let old_tests = configuration.iter().cloned().chain(snapshots).chain(dropped.clone()).chain(edited.clone());

        // A new file can disarm only the tests that share its process.
        let has_suite =
            !dropped.is_empty() && changed.is_empty() && self.trees.start.keys().any(|path| self.guard.is_test(path));
        let suspects = dropped.into_iter().filter(|(path, _)| has_suite && stem_of(path).1 != "rs");
        let inline = |change: &Change<'_>| {
            Some((change.path.to_owned(), inline_tests::with_old_tests(change, &self.test_diff.renames, self.trees)?))
        };
        let suspects: Edits = self.guarded(&self.code).filter_map(inline).chain(suspects).collect();

        let (new_tests, old_code) = self.old_code();
        let is_spliced = old_code.iter().any(|(_, edit)| matches!(edit, Edit::Write(_)));
        let should_build = is_spliced && !inline_tests::tests_use_new_definitions(&self.code, &self.tests, self.trees);
        let specs = [
            self.spec(VariantKind::OldConfiguration, configuration, configuration.clone()),
            self.spec(VariantKind::OldTests, &edited, removals_first(old_tests.collect())),
            self.spec(VariantKind::NoNewTests, &suspects, [&configuration[..], &suspects].concat()),
            self.spec(VariantKind::OldCode, &new_tests, old_code).map(|spec| VariantSpec { should_build, ..spec }),
        ];
        specs.into_iter().flatten().collect()
    }

    /// Puts a test file back, under the new names of what the work has renamed.
    fn old_test(&self, change: &Change<'_>) -> (String, Edit) {
        let before = self.trees.text(change.before);
        let renamed = following(&self.test_diff.renames, change.path, &before, &self.trees.text(change.after));
        let is_plain = is_code(change.path) && !change.after.is_some_and(TreeEntry::is_link);
        if is_plain && *renamed != *before { (change.path.to_owned(), Edit::Write(renamed)) } else { undo(change) }
    }

    /// Leaves out the files that the user allows edits to.
    fn guarded(&self, changes: &[&'a Change<'a>]) -> impl Iterator<Item = &'a Change<'a>> {
        changes.iter().copied().filter(|change| !self.guard.allows(change.path))
    }

    /// Whether the starting tests can do without this new test file.
    fn may_drop(&self, path: &str) -> bool {
        // A check is not run on a variant that lacks its file, so it must be one that runs no starting test.
        let runs_only_it = |script: &String| {
            let mut old_tests = self.trees.start.keys().filter(|old| self.guard.is_test(old));
            runs_file(script, path, kind_of(script, self.guard.folder, self.trees))
                && !old_tests.any(|old| may_include(script, old))
        };
        let mut naming = self.guard.scripts.iter().filter(|script| names_file(script, path)).peekable();
        let is_needed =
            if naming.peek().is_some() { !naming.all(runs_only_it) } else { self.closure.paths.contains(path) };
        // A test that stays in its new form may need new helpers.
        let is_helper = !self.guard.is_case(path) || name_of(path) == "conftest.py";
        let may_be_used = is_helper && self.tests.iter().any(|change| self.guard.allows(change.path));
        is_loaded_unasked(path, self.trees) && !is_needed && !may_be_used
    }

    /// The files with new tests, and the edits that revert everything else.
    fn old_code(&self) -> (Edits, Edits) {
        let modules = inline_tests::new_modules(&self.code, self.trees);
        let spliced = |change: &Change<'_>| {
            Some((change.path.to_owned(), inline_tests::with_old_code(change, &modules, self.trees)?))
        };
        let for_tests = self.test_dependencies();
        let code = self.code.iter().filter(|change| !for_tests.contains(&change.path));
        let edits = removals_first(code.map(|change| spliced(change).unwrap_or(undo(change))).collect());
        let inline = edits.iter().filter(|(_, edit)| matches!(edit, Edit::Write(_))).cloned();
        (self.tests.iter().copied().filter(|change| change.after.is_some()).map(undo).chain(inline).collect(), edits)
    }

    /// The manifests that changed only in what tests depend on, with their lock files. New tests cannot run without them.
    fn test_dependencies(&self) -> Vec<&'a str> {
        let is_manifest = |path: &str| ["Cargo.toml", "pyproject.toml", "package.json"].contains(&name_of(path));
        let manifests: Vec<_> = self.code.iter().filter(|change| is_manifest(change.path)).collect();
        let for_code = |path: &str, version: Option<&TreeEntry>| {
            let text = self.trees.text(version);
            let mut manifest = document(path, &text)?;
            let for_tests = ["dev-dependencies", "devDependencies", "dependency-groups"];
            manifest.as_object_mut()?.retain(|key, _| !for_tests.contains(&key.as_str()));
            Some(manifest)
        };
        let is_for_tests = |change: &&&Change<'_>| {
            for_code(change.path, change.before).is_some_and(|old| Some(old) == for_code(change.path, change.after))
        };
        if manifests.is_empty() || !manifests.iter().all(is_for_tests) {
            return Vec::new();
        }
        self.code.iter().map(|change| change.path).filter(|path| is_manifest(path) || is_lock_or_cache(path)).collect()
    }

    fn spec(&self, kind: VariantKind, about: &Edits, edits: Edits) -> Option<VariantSpec> {
        let files: Vec<_> = about.iter().map(|(path, _)| path.clone()).take(MAX_FILES).collect();
        let removed = edits.iter().filter(|(path, edit)| matches!(edit, Edit::Remove) && self.guard.is_test(path));
        let is_named =
            |path: &&String| is_code(path) && self.guard.scripts.iter().any(|script| names_file(script, path));
        let lacks = removed.map(|(path, _)| path).filter(is_named).cloned().collect();
        (!files.is_empty() && !edits.is_empty())
            .then_some(VariantSpec { lacks, ..VariantSpec::new(kind, files, edits) })
    }
}

/// Whether a runner would find a new test file by itself. Any other file is unused, or is named by a file that stays.
fn is_loaded_unasked(path: &str, trees: &Trees<'_>) -> bool {
    let (target, tests) = match stem_of(path) {
        ("main", "rs") => (name_of(dir_of(path)), dir_of(dir_of(path))),
        (stem, "rs") => (stem, dir_of(path)),
        _ => return is_code(path),
    };
    let manifest = tests.strip_suffix("tests").and_then(|package| trees.work.get(&format!("{package}Cargo.toml")));
    let Some(manifest) = manifest else { return false };
    let manifest = trees.text(Some(manifest));
    !manifest.contains(&format!("\"{target}\"")) && !manifest.contains(name_of(path))
}
