//! Finds the texts that bear on a task or an error, by the words that they share with it.

use std::collections::HashSet;

/// Words that any task, failure or description may have.
const COMMON: &str = "the and for with that this from not was are has its but all any you test tests failed failure \
    failures passed error exited line file files make add assert none true false self call last most recent traceback \
    use when user skill code new should into";
/// The share of its words that the shorter of two texts must have in common with the other.
const LEAST_MATCH: f64 = 0.3;

pub(crate) struct Words(HashSet<String>);

impl Words {
    /// In a script that is written without spaces, each pair of characters counts as a word.
    pub(crate) fn of(text: &str) -> Self {
        let mut words = HashSet::new();
        for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()) {
            let chars: Vec<_> = word.chars().collect();
            if chars.iter().any(|c| *c >= '\u{2e80}') {
                words.extend(chars.windows(2).map(String::from_iter));
            } else if chars.len() > 2 && !chars[0].is_numeric() && !COMMON.split(' ').any(|common| common == word) {
                words.insert(word.strip_suffix('s').unwrap_or(word).to_owned());
            }
        }
        Self(words)
    }

    /// The candidates of which any text is like this one, best first.
    pub(crate) fn matches<T, W: std::borrow::Borrow<Self>>(
        &self,
        candidates: impl Iterator<Item = (T, impl IntoIterator<Item = W>)>,
    ) -> Vec<T> {
        let scored = candidates.map(|(candidate, texts)| {
            (texts.into_iter().map(|text| self.likeness(text.borrow())).fold(0.0, f64::max), candidate)
        });
        let mut scored: Vec<_> = scored.filter(|(score, _)| *score >= LEAST_MATCH).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.into_iter().map(|(_, candidate)| candidate).collect()
    }

    fn likeness(&self, other: &Self) -> f64 {
        let (shared, fewest) = (self.0.intersection(&other.0).count(), self.0.len().min(other.0.len()));
        let is_chance = shared == 0 || (shared == 1 && fewest > 1);
        if is_chance { 0.0 } else { shared as f64 / fewest as f64 }
    }
}
