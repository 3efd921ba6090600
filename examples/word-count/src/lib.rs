//! A sample project for `loopctl run`. It works, but it has compiler warnings on purpose.

use std::collections::{BTreeMap, HashSet};

/// How often each word occurs, ignoring case.
pub fn count(text: &str) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    let mut words = text.split(|c: char| !c.is_alphanumeric());
    for word in words {
        if (!word.is_empty()) {
            *counts.entry(word.to_lowercase()).or_insert(0) += 1;
        }
    }
    counts
}

#[test]
fn case_and_punctuation_do_not_matter() {
    let counts = count("The cat, the hat.");
    assert_eq!((counts["the"], counts["cat"], counts.len()), (2, 1, 3));
}
