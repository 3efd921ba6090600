//! Finds the definitions that the work has renamed, so that the old tests can be run under the new names.

use std::collections::{BTreeMap, HashSet};

use superloop_protocol::Rename;

use super::pairing::Pair;
use crate::gate::diff::Diff;
use crate::gate::file_kind::is_code;
use crate::gate::paths::stem_of;
use crate::gate::syntax::{Syntax, words};
use crate::gate::trees::Change;

const MAX_FILES: usize = 10;

/// The names that only one version of the changed sources has, and defines.
pub(super) struct Definitions {
    gone: HashSet<String>,
    new: HashSet<String>,
}

impl Definitions {
    pub(super) fn of(diff: &Diff<'_>) -> Self {
        let [mut defined, mut all]: [[HashSet<String>; 2]; 2] = Default::default();
        for change in diff.changes().iter().filter(|change| is_code(change.path) && !diff.is_test(change.path)) {
            for (version, file) in [change.before, change.after].into_iter().enumerate() {
                let Some(text) = file.and_then(|file| diff.trees.read(file)) else { continue };
                let (own, used) = Syntax::of(change.path, &text).map(|syntax| syntax.names()).unwrap_or_default();
                let module = stem_of(change.path).0.to_owned();
                defined[version].extend(own.into_iter().chain([module.clone()]));
                all[version].extend(used.into_iter().chain([module]));
            }
        }
        Self { gone: &defined[0] - &all[1], new: &defined[1] - &all[0] }
    }

    pub(super) fn is_gone(&self, name: &str) -> bool {
        self.gone.contains(name)
    }

    /// Each name that is gone, if the tests have put one new name in its place.
    pub(super) fn renames(&self, diff: &Diff<'_>, pairs: &[Pair<'_>]) -> Vec<Rename> {
        let mut renames = BTreeMap::new();
        for pair in pairs {
            let statements =
                pair.removed.iter().zip(&pair.added).filter(|(old, new)| old.tokens.len() == new.tokens.len());
            for (old, new) in statements.flat_map(|(old, new)| old.tokens.iter().zip(&new.tokens)) {
                if self.is_gone(&old.text) && self.new.contains(&new.text) {
                    renames.entry(old.text.clone()).or_insert_with(|| new.text.clone());
                }
            }
        }
        let rename = |(from, to): (String, String)| {
            let follows = |change: &&Change<'_>| {
                diff.is_test(change.path) && has_word(&diff.before(change), &from) && has_word(&diff.after(change), &to)
            };
            let files = diff.changes().iter().filter(follows).filter(|change| !diff.guard.allows(change.path));
            let files = files.map(|change| change.path.to_owned()).take(MAX_FILES).collect();
            Rename { from, to, files }
        };
        renames.into_iter().map(rename).collect()
    }
}

/// Old code, with the renames that the file's new version has made throughout. What its strings expect stays.
pub(crate) fn following(renames: &[Rename], path: &str, before: &str, after: &str) -> String {
    let mut text = before.to_owned();
    for Rename { from, to, .. } in renames.iter().filter(|rename| has_word(before, &rename.from)) {
        let uses = |text: &str| Syntax::of(path, text).map(|syntax| syntax.identifiers(from)).unwrap_or_default();
        if uses(after).is_empty() {
            uses(&text).into_iter().rev().for_each(|span| text.replace_range(span, to));
        }
    }
    text
}

fn has_word(text: &str, word: &str) -> bool {
    words(text).any(|other| other == word)
}
