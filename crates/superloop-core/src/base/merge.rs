//! Applies a change to a file whose bytes on disk differ from those that git stores for it.

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// `local`, with the changes from `base` to `changed`. Its own lines and line endings stay, and new lines get its usual
/// ending. Unlike git, this merges changes to neighbouring lines. `None` if a line that changes is not there as it was.
pub fn merge_lines(base: &[u8], local: &[u8], changed: &[u8]) -> Option<Vec<u8>> {
    let [base, local_lines, changed] = [base, local, changed].map(lines);
    let mut places = vec![None; base.len()];
    for step in capture_diff_slices(Algorithm::Myers, &base, &local_lines) {
        if step.tag() == DiffTag::Equal {
            step.old_range().zip(step.new_range()).for_each(|(old, new)| places[old] = Some(new));
        }
    }

    let mut merged: Vec<_> = local.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect();
    let is_crlf = 2 * merged.iter().filter(|line| line.ends_with(b"\r\n")).count() > merged.len();
    let ending: &[u8] = if is_crlf { b"\r\n" } else { b"\n" };
    let steps = capture_diff_slices(Algorithm::Myers, &base, &changed);
    for step in steps.iter().rev().filter(|step| step.tag() != DiffTag::Equal) {
        let old = step.old_range();
        let start = places.get(old.start).map_or(Some(local_lines.len()), |place| *place)?;
        if !old.clone().zip(start..).all(|(line, place)| places[line] == Some(place)) {
            return None;
        }
        let new =
            changed[step.new_range()].iter().map(|line| [line.text, if line.is_ended { ending } else { b"" }].concat());
        merged.splice(start..start + old.len(), new);
    }
    Some(merged.concat())
}

#[derive(Hash, PartialEq, Eq, PartialOrd, Ord)]
struct Line<'a> {
    text: &'a [u8],
    is_ended: bool,
}

fn lines(bytes: &[u8]) -> Vec<Line<'_>> {
    let lines = bytes.split_inclusive(|&byte| byte == b'\n').map(|line| match line.strip_suffix(b"\n") {
        Some(text) => Line { text: text.strip_suffix(b"\r").unwrap_or(text), is_ended: true },
        None => Line { text: line, is_ended: false },
    });
    lines.collect()
}
