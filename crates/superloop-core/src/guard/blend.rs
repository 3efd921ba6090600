//! Works out the trees in which old tests meet the new code, and new tests the old.

use superloop_protocol::BlendKind;

use super::paths::{dir_of, is_code, name_of, stem_of};
use super::reach::Reach;
use super::{Change, Guard, TreeEntry, Trees, inline};
use crate::tally::MOST_NAMED;

/// How to make a blend out of the snapshot.
#[non_exhaustive]
pub struct Recipe {
    pub kind: BlendKind,
    /// The first few test files that it is about.
    pub files: Vec<String>,
    /// In the order in which they are to be made.
    pub edits: Vec<(String, Edit)>,
}

#[derive(Clone)]
pub enum Edit {
    Remove,
    Restore(TreeEntry),
    Write(String),
}

pub(super) fn recipes(
    guard: &Guard,
    changes: &[Change<'_>],
    is_test: &dyn Fn(&str) -> bool,
    reach: &Reach,
    trees: &Trees<'_>,
) -> Vec<Recipe> {
    let undo =
        |change: &Change<'_>| (change.path.to_owned(), change.before.cloned().map_or(Edit::Remove, Edit::Restore));
    let is_held = |change: &&&Change<'_>| !guard.allow.matches(change.path);
    let (tests, code): (Vec<_>, Vec<_>) = changes.iter().partition(|change| is_test(change.path));
    let changed: Vec<_> =
        tests.iter().filter(is_held).filter(|change| change.before.is_some()).map(|change| undo(change)).collect();
    // Tests that stay in their new form may need the new helpers.
    let stays = |change: &&Change<'_>| match change.before {
        Some(_) => guard.allow.matches(change.path),
        None => reach.paths.contains(change.path),
    };
    let is_added = |change: &&&Change<'_>| change.before.is_none() && is_loaded_unasked(change.path, trees);
    let added = tests.iter().filter(|_| !tests.iter().any(stays)).filter(is_held).filter(is_added);
    let added: Vec<_> = added.map(|change| undo(change)).collect();
    let inline = code
        .iter()
        .filter(is_held)
        .filter_map(|change| Some((change.path.to_owned(), inline::with_old_tests(change, trees)?)));
    let inline: Vec<_> = inline.collect();

    let mut recipes = Vec::new();
    let mut add = |kind, about: &[(String, Edit)], edits: Vec<_>| {
        let files: Vec<_> = about.iter().map(|(path, _)| path.clone()).take(MOST_NAMED).collect();
        recipes.extend((!files.is_empty() && !edits.is_empty()).then_some(Recipe { kind, files, edits }));
    };
    add(BlendKind::OldTests, &changed, [&added[..], &changed].concat());
    // A new file can disarm only the tests that share its process.
    let has_suite = changed.is_empty() && trees.start.keys().any(|path| is_test(path));
    let suspects = added.iter().filter(|(path, _)| has_suite && stem_of(path).1 != "rs");
    let suspects: Vec<_> = inline.iter().chain(suspects).cloned().collect();
    add(BlendKind::NoNewTests, &suspects, suspects.clone());

    let modules = inline::new_modules(&code, trees);
    let spliced = |change: &Change<'_>| Some((change.path.to_owned(), inline::with_old_code(change, &modules, trees)?));
    let mut old_code: Vec<_> = code.iter().map(|change| spliced(change).unwrap_or(undo(change))).collect();
    old_code.sort_by_key(|(_, edit)| !matches!(edit, Edit::Remove));
    let written = old_code.iter().filter(|(_, edit)| matches!(edit, Edit::Write(_))).cloned();
    let new_tests: Vec<_> =
        tests.iter().filter(|change| change.after.is_some()).map(|change| undo(change)).chain(written).collect();
    add(BlendKind::OldCode, &new_tests, old_code);
    recipes
}

/// Whether a runner would find a new test file by itself. Any other is idle, or is named by a file that stays.
fn is_loaded_unasked(path: &str, trees: &Trees<'_>) -> bool {
    let (target, tests) = match stem_of(path) {
        ("main", "rs") => (name_of(dir_of(path)), dir_of(dir_of(path))),
        (stem, "rs") => (stem, dir_of(path)),
        _ => return is_code(path),
    };
    let manifest = tests.strip_suffix("tests").and_then(|package| trees.work.get(&format!("{package}Cargo.toml")));
    let names_it = |text: String| text.contains(&format!("\"{target}\"")) || text.contains(name_of(path));
    manifest.is_some() && !names_it(trees.text(manifest))
}
