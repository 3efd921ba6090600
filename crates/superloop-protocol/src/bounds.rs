//! How large a document may be. Each bound is far above real use, and is applied before it could cost much.

use crate::Problem;

pub(crate) const MOST_BYTES: usize = 16 * 1024 * 1024;
pub(crate) const MOST_VALUES: usize = 1_000_000;
/// Both parsers refuse more than 128 levels, but YAML's only after time that grows with their square.
const MOST_OPEN_BRACKETS: usize = 1000;

pub(crate) fn too_large() -> Problem {
    Problem::new("", format!("is larger than the limit of {} MiB", MOST_BYTES >> 20))
}

/// Judges a text by its punctuation, since the YAML parser holds all of it in memory before it gives any.
pub(crate) fn excess(text: &str) -> Option<Problem> {
    if text.len() > MOST_BYTES {
        return Some(too_large());
    }
    let (mut separators, mut open, mut previous) = (0, 0usize, b'\n');
    for byte in text.bytes().filter(|byte| *byte != b' ') {
        match byte {
            b',' | b'\n' | b'\r' => separators += 1,
            // One that follows a word is in a text, as in a colour code.
            b'[' | b'{' if b"[{,:-?\n\r\t".contains(&previous) => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            _ => {}
        }
        if open > MOST_OPEN_BRACKETS {
            return Some(Problem::new("", "is nested more deeply than the limit of 128 levels"));
        }
        previous = byte;
    }
    (separators > MOST_VALUES)
        .then(|| Problem::new("", format!("has more than the limit of {MOST_VALUES} lines and commas")))
}
