//! Makes text from users, agents and checks safe to show and small enough to quote.

use std::collections::HashSet;
use std::hash::Hash;

use regex::Regex;

/// `text` without colour codes or other control characters, which a terminal would obey. Newlines
/// and tabs stay.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if c == '\x1b' && chars.next_if_eq(&'[').is_some() {
            while chars.next_if(|c| (' '..='?').contains(c)).is_some() {}
            chars.next_if(|c| ('@'..='~').contains(c));
        } else if !c.is_control() || c == '\n' || c == '\t' {
            shown.push(c);
        }
    }
    shown
}

/// The start of `text` as one printable line of at most `width` characters.
pub fn headline(text: &str, width: usize) -> String {
    let text = printable(text);
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() <= width {
        return line;
    }
    line.chars().take(width.saturating_sub(1)).chain(['…']).collect()
}

/// About `limit` bytes of `text`: some of its start and more of its end, where failures are summarised.
pub fn excerpt(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(limit / 4);
    let tail = text.ceil_char_boundary(text.len() - limit * 3 / 4);
    format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..])
}

/// Lists paths for the user to review, truncating only a very long list.
pub fn named(paths: &[String]) -> String {
    const MAX_SHOWN: usize = 20;
    let shown: Vec<_> = paths.iter().take(MAX_SHOWN).map(|path| headline(path, 100)).collect();
    match paths.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A number with its noun, as in "1 test" or "2 tests".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The items in order, without duplicates.
pub(crate) fn distinct<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

/// The first item that equals an earlier one.
pub(crate) fn repeated<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut seen = HashSet::new();
    items.into_iter().find(|item| !seen.insert(item.clone()))
}

/// Whether both hold the same items, once each, in any order.
pub(crate) fn same_set<T: Ord>(a: impl IntoIterator<Item = T>, b: impl IntoIterator<Item = T>) -> bool {
    let (mut a, mut b) = (Vec::from_iter(a), Vec::from_iter(b));
    a.sort();
    b.sort();
    a == b && a.windows(2).all(|pair| pair[0] != pair[1])
}

/// Trims as ECMAScript does, which the protocol's rules assume.
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| (c.is_whitespace() && c != '\u{85}') || c == '\u{feff}')
}

pub(crate) fn same_role(a: &str, b: &str) -> bool {
    trim(a).to_lowercase() == trim(b).to_lowercase()
}

/// Lowercase ASCII letters and digits, with one hyphen for each run of anything else between them.
pub fn slug(text: &str) -> String {
    let text = text.to_lowercase();
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

/// Whether a path is relative and cannot escape its directory.
pub fn is_safe_path(path: &str) -> bool {
    !path.is_empty()
        && !path.starts_with('/')
        && !path.contains('\0')
        && path.split(['/', '\\']).all(|segment| segment != "..")
}

/// The number of characters of a proposal's digest that are shown. That prefix is enough to approve it.
pub const SHORT_DIGEST: usize = 12;

/// Whether `given` is a long enough prefix of `digest`.
pub fn abbreviates(given: &str, digest: &str) -> bool {
    given.len() >= SHORT_DIGEST && digest.starts_with(given)
}

pub(crate) fn listed(names: &[String]) -> String {
    let shown: Vec<_> = names.iter().take(3).map(|name| format!("`{}`", headline(name, 100))).collect();
    shown.join(", ") + if names.len() > 3 { " and more" } else { "" }
}

pub(crate) fn keep_newest<T>(entries: &mut Vec<T>, most: usize) {
    entries.drain(..entries.len().saturating_sub(most));
}

/// Compiles a regex. The error is a one-line message for the user.
pub(crate) fn compile_pattern(pattern: &str) -> Result<Regex, String> {
    let why = |error: regex::Error| error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
    Regex::new(pattern)
        .map_err(|error| format!("`{}` is not a valid regular expression: {}", headline(pattern, 80), why(error)))
}
