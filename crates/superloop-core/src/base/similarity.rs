//! Finds the texts that are relevant to a task or an error, by the words that they share with it.

use std::collections::HashSet;

/// Stop words, which any task, failure or description may contain.
const COMMON: &str = "the and for with that this from not was are has its but all any you test tests failed failure \
    failures passed error exited line file files make add assert none true false self call last most recent traceback \
    use when user users skill code new should into adds";

/// The stems of a text's significant words.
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
                words.insert(stem(word).to_owned());
            }
        }
        Self(words)
    }

    pub(crate) fn shared_with(&self, other: &Self) -> usize {
        self.0.intersection(&other.0).count()
    }

    /// How much of the shorter text is in the other, from 0 to 1. A single shared word out of several is ignored.
    pub(crate) fn overlap(&self, other: &Self) -> f64 {
        let (shared, fewest) = (self.shared_with(other), self.0.len().min(other.0.len()));
        if shared == 0 || (shared == 1 && fewest > 1) { 0.0 } else { shared as f64 / fewest as f64 }
    }

    /// The cosine similarity of the two texts, from 0 to 1.
    pub(crate) fn cosine(&self, other: &Self) -> f64 {
        self.shared_with(other) as f64 / ((self.0.len() * other.0.len()).max(1) as f64).sqrt()
    }
}

pub(crate) fn stem(word: &str) -> &str {
    let mut stems = ["ing", "ed", "es", "s", "e"].into_iter().filter_map(|ending| word.strip_suffix(ending));
    stems.find(|stem| stem.len() > 2).unwrap_or(word)
}

/// The items that score at least `least`, best first.
pub(crate) fn best<T>(scored: impl Iterator<Item = (f64, T)>, least: f64) -> Vec<T> {
    let mut scored: Vec<_> = scored.filter(|(score, _)| *score >= least).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().map(|(_, candidate)| candidate).collect()
}
