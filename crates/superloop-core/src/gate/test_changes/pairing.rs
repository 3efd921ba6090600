//! Finds the new version of each old test: by its statements, then by its name, then by how alike the two are.

use std::collections::{BTreeSet, HashMap, HashSet};

use superloop_protocol::TestItem;

use super::extraction::Located;
use crate::gate::syntax::Statement;

/// The share of their tokens that two tests with different names must have in common.
const ALIKE: f64 = 0.6;
/// With more pairs than this to compare, tests with new names and new statements count as removed and added.
const MAX_COMPARISONS: usize = 250_000;

/// Two versions of a test. An added test has no `old` one, and a removed test no `new` one.
pub(super) struct Pair<'a> {
    pub(super) old: Option<&'a Located>,
    pub(super) new: Option<&'a Located>,
    pub(super) removed: Vec<&'a Statement>,
    pub(super) added: Vec<&'a Statement>,
}

impl<'a> Pair<'a> {
    fn new(old: Option<&'a Located>, new: Option<&'a Located>) -> Self {
        let [before, after] = [old, new].map(|version| version.map_or(&[][..], |it| &it.case.statements));
        let mut pair = Self { old, new, removed: lacking(before, after), added: lacking(after, before) };
        // The order of a test's statements matters too.
        if pair.removed.is_empty() && pair.added.is_empty() && old.is_some_and(|it| it.case.item != TestItem::Support) {
            let moved = before.iter().zip(after).filter(|(old, new)| old.key() != new.key());
            (pair.removed, pair.added) = moved.unzip();
        }
        pair
    }

    /// Whether every old statement still runs as it did. A new one before them, such as `return`, may keep it from that.
    pub(super) fn only_grew(&self) -> bool {
        let Some((old, new)) = self.old.zip(self.new) else { return false };
        let is_prefix = || keys(new).starts_with(&keys(old));
        self.removed.is_empty()
            && match old.case.item {
                TestItem::Support => true,
                TestItem::Snapshot => self.added.is_empty(),
                _ => is_prefix() || self.added.iter().all(|statement| statement.is_assertion() && !statement.is_row),
            }
    }

    /// The tokens that only the removed statements have, and those that only the added ones have.
    pub(super) fn replaced_tokens(&self) -> [Vec<&'a str>; 2] {
        let [before, after] = [&self.removed, &self.added].map(|statements| {
            BTreeSet::from_iter(statements.iter().flat_map(|it| &it.tokens).map(|token| token.text.as_str()))
        });
        [before.difference(&after).copied().collect(), after.difference(&before).copied().collect()]
    }
}

pub(super) fn pair<'a>(old: &'a [Located], new: &'a [Located]) -> Vec<Pair<'a>> {
    let mut pairing = Pairing { old: old.iter().collect(), new: new.iter().collect(), pairs: Vec::new() };
    pairing.by(|it| Some((it.file.clone(), it.case.name.clone(), keys(it))));
    pairing.by(|it| Some((it.case.name.clone(), keys(it))));
    pairing.by(|it| Some((it.file.clone(), it.case.name.clone())));
    pairing.by(|it| Some(keys(it)));
    pairing.by(|it| Some(it.case.name.clone()).filter(|name| !name.is_empty()));
    pairing.by_likeness();
    let Pairing { old, new, mut pairs } = pairing;
    pairs.extend(old.into_iter().map(|old| Pair::new(Some(old), None)));
    pairs.extend(new.into_iter().map(|new| Pair::new(None, Some(new))));
    pairs.sort_by_key(|pair| pair.new.or(pair.old).map(|it| (&it.file, it.case.line)));
    pairs
}

/// The tests that have no partner yet, and the pairs so far.
struct Pairing<'a> {
    old: Vec<&'a Located>,
    new: Vec<&'a Located>,
    pairs: Vec<Pair<'a>>,
}

impl<'a> Pairing<'a> {
    /// Pairs those with the same key. Among several, the most alike is taken.
    fn by<K: std::hash::Hash + Eq>(&mut self, key: impl Fn(&Located) -> Option<K>) {
        let mut candidates = HashMap::<_, Vec<usize>>::new();
        for (index, new) in self.new.iter().enumerate() {
            candidates.entry(key(new)).or_default().push(index);
        }
        let mut taken = HashSet::new();
        for old in std::mem::take(&mut self.old) {
            let same = key(old).and_then(|key| candidates.get(&Some(key))).into_iter().flatten().copied();
            let same = same.filter(|index| !taken.contains(index) && self.new[*index].case.item == old.case.item);
            let tokens = tokens_of(old);
            match most_alike(same.take(20).map(|index| (index, likeness(&tokens, &tokens_of(self.new[index]))))) {
                Some(index) => self.join(old, index, &mut taken),
                None => self.old.push(old),
            }
        }
        self.drop_taken(&taken);
    }

    fn by_likeness(&mut self) {
        if self.old.len() * self.new.len() > MAX_COMPARISONS {
            return;
        }
        let candidates: Vec<_> = self.new.iter().map(|new| (new.case.item, tokens_of(new))).collect();
        let mut taken = HashSet::new();
        for old in std::mem::take(&mut self.old) {
            let tokens = tokens_of(old);
            let free =
                candidates.iter().enumerate().filter(|(i, (item, _))| !taken.contains(i) && *item == old.case.item);
            let scored = free.map(|(index, (_, other))| (index, likeness(&tokens, other)));
            match most_alike(scored.filter(|(_, likeness)| *likeness >= ALIKE)) {
                Some(index) => self.join(old, index, &mut taken),
                None => self.old.push(old),
            }
        }
        self.drop_taken(&taken);
    }

    fn join(&mut self, old: &'a Located, index: usize, taken: &mut HashSet<usize>) {
        self.pairs.push(Pair::new(Some(old), Some(self.new[index])));
        taken.insert(index);
    }

    fn drop_taken(&mut self, taken: &HashSet<usize>) {
        self.new =
            self.new.iter().enumerate().filter(|(index, _)| !taken.contains(index)).map(|(_, new)| *new).collect();
    }
}

/// The first of those with the highest score.
fn most_alike(scored: impl Iterator<Item = (usize, f64)>) -> Option<usize> {
    scored.min_by(|a, b| b.1.total_cmp(&a.1)).map(|(index, _)| index)
}

fn keys(test: &Located) -> Vec<String> {
    test.case.statements.iter().map(Statement::key).collect()
}

fn tokens_of(test: &Located) -> HashSet<&str> {
    let tokens = test.case.statements.iter().flat_map(|statement| &statement.tokens);
    tokens.map(|token| token.text.as_str()).filter(|text| text.contains(char::is_alphanumeric)).collect()
}

fn likeness(a: &HashSet<&str>, b: &HashSet<&str>) -> f64 {
    a.intersection(b).count() as f64 / a.union(b).count().max(1) as f64
}

/// The statements that `others` have no equal of.
fn lacking<'a>(statements: &'a [Statement], others: &[Statement]) -> Vec<&'a Statement> {
    let mut left = HashMap::<_, usize>::new();
    for other in others {
        *left.entry(other.key()).or_default() += 1;
    }
    let mut lacking = Vec::new();
    for statement in statements {
        match left.get_mut(&statement.key()) {
            Some(count @ 1..) => *count -= 1,
            _ => lacking.push(statement),
        }
    }
    lacking
}
