//! Tells an assertion that is gone from one that was moved to a helper, a table or another test.

use std::collections::HashSet;

use superloop_protocol::{AssertionLoss, TestItem};

use super::extraction::Located;
use super::pairing::Pair;
use crate::gate::syntax::{Statement, TokenKind};

/// The statements that the work has added to any test file.
pub(super) struct NewStatements<'a> {
    tokens: HashSet<&'a str>,
    has_assertion: bool,
    /// The tests that have any of them, and that assert something.
    tests: Vec<&'a Located>,
}

impl<'a> NewStatements<'a> {
    pub(super) fn of(pairs: &[Pair<'a>]) -> Self {
        let is_code = |pair: &&Pair<'a>| pair.new.is_some_and(|new| new.case.item != TestItem::Snapshot);
        let grown: Vec<_> = pairs.iter().filter(is_code).filter(|pair| !pair.added.is_empty()).collect();
        let added = || grown.iter().flat_map(|pair| pair.added.iter().copied());
        let asserts = |test: &&Located| test.case.statements.iter().any(Statement::is_assertion);
        Self {
            tokens: tokens_in(added()),
            has_assertion: added().any(Statement::is_assertion),
            tests: grown
                .iter()
                .filter_map(|pair| pair.new)
                .filter(|it| it.case.item == TestItem::Test)
                .filter(asserts)
                .collect(),
        }
    }

    /// The test that a removed one was merged into: it makes the same calls, and all the values are still there.
    pub(super) fn successor_of(&self, removed: &Located) -> Option<&'a Located> {
        let subjects: Vec<_> = removed.case.statements.iter().flat_map(Statement::subjects).collect();
        let takes_over = |test: &&Located| {
            let own = tokens_in(test.case.statements.iter());
            let is_kept =
                |text: &str, kind| own.contains(text) || (kind == TokenKind::Literal && self.tokens.contains(text));
            subjects.iter().all(|subject| is_kept(&subject.text, subject.kind))
        };
        if subjects.is_empty() || removed.case.item != TestItem::Test {
            return None;
        }
        self.tests.iter().copied().find(takes_over)
    }

    pub(super) fn loss_in(&self, pair: &Pair<'_>) -> Option<AssertionLoss> {
        let old = pair.old?;
        let Some(new) = pair.new else {
            let is_lost = match old.case.item {
                TestItem::Test => self.successor_of(old).is_none(),
                // Helpers go with the tests that used them, and an example counts only if a check ran it.
                TestItem::Support | TestItem::Doctest => false,
                TestItem::Snapshot => true,
            };
            return is_lost.then_some(AssertionLoss::Dropped);
        };
        let own = tokens_in(new.case.statements.iter());
        let is_kept = |assertion: &&&Statement| {
            // A value that the test merely has elsewhere is no longer asserted.
            let is_there =
                |text: &str, kind| self.tokens.contains(text) || (kind == TokenKind::Call && own.contains(text));
            self.has_assertion && assertion.subjects().all(|subject| is_there(&subject.text, subject.kind))
        };
        let mut assertions = pair.removed.iter().filter(|statement| statement.is_assertion());
        if matches!(old.case.item, TestItem::Doctest | TestItem::Snapshot) || assertions.all(|it| is_kept(&it)) {
            return None;
        }
        let has_fewer = |is_one: fn(&Statement) -> bool| {
            let count = |statements: &[&Statement]| statements.iter().filter(|statement| is_one(statement)).count();
            count(&pair.added) < count(&pair.removed)
        };
        let is_dropped = has_fewer(Statement::is_assertion) || has_fewer(Statement::is_exact);
        Some(if is_dropped { AssertionLoss::Dropped } else { AssertionLoss::Replaced })
    }
}

fn tokens_in<'a>(statements: impl Iterator<Item = &'a Statement>) -> HashSet<&'a str> {
    statements.flat_map(|statement| &statement.tokens).map(|token| token.text.as_str()).collect()
}
