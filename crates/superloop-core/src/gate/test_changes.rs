//! Works out, test by test, what the work has done to the tests that were there.

mod extraction;
mod losses;
mod pairing;
pub(crate) mod renames;

use std::collections::BTreeMap;
use std::rc::Rc;

use superloop_protocol::{AssertionLoss, Digest, Rename, TestChange, TestEdit, TestItem};

use self::extraction::{Located, cases_in};
use self::losses::NewStatements;
use self::pairing::{Pair, pair};
use self::renames::{Definitions, following};
use super::diff::Diff;
use super::file_kind::is_code;
use super::secret::without_tokens;
use super::syntax::{Statement, TokenKind};
use super::trees::{Change, Edit};
use crate::base::text::{counted, distinct, headline};

/// The most changes that an inspection describes one by one.
const MAX_CHANGES: usize = 300;
/// The most statements that a change quotes of each version.
const MAX_QUOTED: usize = 8;
const MAX_CALLS: usize = 12;

#[derive(Default)]
pub(crate) struct TestDiff {
    pub(crate) changes: Vec<TestChange>,
    pub(crate) renames: Vec<Rename>,
    /// The edits that put the old examples back into the documentation of sources.
    pub(crate) old_doctests: Vec<(String, Edit)>,
}

impl TestDiff {
    pub(crate) fn of(diff: &Diff<'_>) -> Self {
        let may_hold_tests = |change: &&Change<'_>| {
            !diff.guard.hide.matches(change.path) && (diff.is_test(change.path) || is_code(change.path))
        };
        let files: Vec<_> = diff.changes().iter().filter(may_hold_tests).collect();
        let cases = |text_of: &dyn Fn(&Change<'_>) -> Rc<str>| -> Vec<_> {
            files.iter().flat_map(|file| cases_in(file.path, &text_of(file), diff.is_test(file.path))).collect()
        };
        let mut old = cases(&|file| diff.before(file));
        if old.is_empty() {
            return Self::default();
        }
        let new = cases(&|file| diff.after(file));
        let definitions = Definitions::of(diff);
        let renames = definitions.renames(diff, &pair(&old, &new));
        if !renames.is_empty() {
            old = cases(&|file| following(&renames, file.path, &diff.before(file), &diff.after(file)).into());
        }

        let pairs = pair(&old, &new);
        let statements = NewStatements::of(&pairs);
        let describer = Describer { diff, definitions: &definitions, statements: &statements };
        let changes = pairs.iter().filter_map(|pair| describer.change(pair)).collect();
        Self { changes: capped(changes), renames, old_doctests: old_doctests(diff, &pairs) }
    }
}

struct Describer<'a> {
    diff: &'a Diff<'a>,
    definitions: &'a Definitions,
    statements: &'a NewStatements<'a>,
}

impl Describer<'_> {
    /// `None` if the old test is still there, at most moved or extended.
    fn change(&self, pair: &Pair<'_>) -> Option<TestChange> {
        let old = pair.old?;
        let edit = match pair.new {
            None if old.case.statements.is_empty() => return None,
            None => TestEdit::Removed,
            Some(_) if !pair.only_grew() => TestEdit::Edited,
            Some(new) if new.case.name != old.case.name && old.case.item != TestItem::Snapshot => TestEdit::Renamed,
            Some(_) => return None,
        };
        let tokens = || old.case.statements.iter().flat_map(|statement| &statement.tokens);
        let calls = old.case.statements.iter().flat_map(Statement::subjects).filter(|it| it.kind == TokenKind::Call);
        let went_with = tokens().find(|token| edit == TestEdit::Removed && self.definitions.is_gone(&token.text));
        let successor = pair.new.or_else(|| self.statements.successor_of(old));
        let place = pair.new.unwrap_or(old);
        let keys = |statements: &[&Statement]| statements.iter().map(|it| it.key()).collect::<Vec<_>>();
        Some(TestChange {
            item: old.case.item,
            edit,
            file: place.file.clone(),
            line: pair.added.first().map_or(place.case.line, |statement| statement.line),
            name: headline(&old.case.name, 200),
            successor: successor.map(|successor| headline(&successor.case.name, 200)),
            before: quoted(&pair.removed),
            after: quoted(&pair.added),
            sha256: Digest::of_value(&serde_json::json!([old.case.name, keys(&pair.removed), keys(&pair.added)])),
            cause: Digest::of_value(&serde_json::json!(pair.replaced_tokens())),
            went_with: went_with.map(|token| token.text.clone()),
            loss: self.statements.loss_in(pair),
            calls: distinct(calls.map(|call| call.text.clone())).into_iter().take(MAX_CALLS).collect(),
            is_allowed: self.diff.guard.allows(&old.file),
        })
    }
}

fn quoted(statements: &[&Statement]) -> String {
    let mut lines: Vec<_> = statements.iter().take(MAX_QUOTED).map(|it| headline(&it.text, 240)).collect();
    if statements.len() > MAX_QUOTED {
        lines.push(format!("({})", counted((statements.len() - MAX_QUOTED) as u64, "more line")));
    }
    without_tokens(&lines.join("\n"))
}

/// Sums up the changes beyond the most that are described. Nobody has seen them, so they count as a loss.
fn capped(changes: Vec<TestChange>) -> Vec<TestChange> {
    let (renamed, mut changes): (Vec<_>, Vec<_>) = changes.into_iter().partition(|it| it.edit == TestEdit::Renamed);
    if changes.len() > MAX_CHANGES {
        changes.sort_by_key(|change| (change.is_allowed, change.item == TestItem::Snapshot));
        let rest = changes.split_off(MAX_CHANGES);
        let sha256 = Digest::of_value(&rest.iter().map(|change| change.sha256.as_str()).collect());
        changes.push(TestChange {
            item: TestItem::Support,
            edit: TestEdit::Edited,
            name: String::new(),
            before: format!("({}, too many to show)", counted(rest.len() as u64, "more change")),
            after: String::new(),
            cause: sha256.clone(),
            sha256,
            loss: Some(AssertionLoss::Dropped),
            ..rest[0].clone()
        });
    }
    changes.extend(renamed);
    changes
}

fn old_doctests(diff: &Diff<'_>, pairs: &[Pair<'_>]) -> Vec<(String, Edit)> {
    let mut edited = BTreeMap::<_, Vec<(&Located, &Located)>>::new();
    for pair in pairs.iter().filter(|pair| !pair.only_grew()) {
        if let Some((old, new)) = pair.old.zip(pair.new).filter(|(old, _)| old.case.item == TestItem::Doctest)
            && old.file == new.file
            && !diff.guard.allows(&new.file)
        {
            edited.entry(&new.file).or_default().push((old, new));
        }
    }
    let mut edits = Vec::new();
    for (file, mut doctests) in edited {
        let mut text = diff.trees.text(diff.trees.work.get(file)).to_string();
        doctests.sort_by_key(|(_, new)| std::cmp::Reverse(new.case.span.start));
        for (old, new) in doctests {
            text.replace_range(new.case.span.clone(), &old.source[old.case.span.clone()]);
        }
        edits.push((file.clone(), Edit::Write(text)));
    }
    edits
}
