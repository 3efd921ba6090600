//! How large a document may be. Each bound is far above real use, and is applied before it could cost much.

use crate::Problem;

pub(crate) const MAX_BYTES: usize = 16 * 1024 * 1024;
pub(crate) const MAX_VALUES: usize = 1_000_000;
/// Both parsers refuse more than 128 levels, but YAML's only after time that grows with their square.
const MAX_OPEN_BRACKETS: usize = 1000;

pub(crate) fn too_large() -> Problem {
    Problem::new("", format!("is larger than the limit of {} MiB", MAX_BYTES >> 20))
}

/// Judges a text by its punctuation, since the YAML parser holds all of it in memory before it gives any.
pub(crate) fn excess(text: &str) -> Option<Problem> {
    let separators = || text.bytes().filter(|byte| matches!(byte, b',' | b'\n' | b'\r')).count();
    match text.len() {
        length if length > MAX_BYTES => Some(too_large()),
        length if length > MAX_VALUES && separators() > MAX_VALUES => {
            Some(Problem::new("", format!("has more than the limit of {MAX_VALUES} lines and commas")))
        }
        _ => None,
    }
}

/// Brackets in quoted text count too, since only a parser could tell them apart.
pub(crate) fn may_be_too_deep(yaml: &str) -> bool {
    let (mut open, mut previous) = (0usize, b'\n');
    yaml.bytes().filter(|byte| *byte != b' ').any(|byte| {
        match byte {
            // One that follows a word is in a text, as in a colour code.
            b'[' | b'{' if b"[{,:-?\n\r\t".contains(&previous) => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            _ => {}
        }
        previous = byte;
        open > MAX_OPEN_BRACKETS
    })
}
