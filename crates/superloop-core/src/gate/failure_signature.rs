//! Reads a failure out of a check's output: the lines that explain it, and whether it is new.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use superloop_protocol::Digest;

use crate::base::text::printable;

pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// How test runners, compilers and runtimes announce a failure.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)(?-u:\bFAIL(ED|URE)?\b|\bERROR\b|\bFATAL\b|[a-z](Error|Exception)\b|\b(error|fatal|panic)(\[\w+\]| TS\d+)?:)|^Error|^E   |^ *not ok|panicked at|Traceback|[Aa]ssertion.{0,80}failed|Segmentation fault|[✗✕✖●]",
    )
});
/// Words that suggest a failure, but may also appear in a passing test's name.
static TROUBLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)\b(error|fail|expected|assert|mismatch|missing|cannot|undefined|not found)"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9]+"));
/// Matches text that differs between two identical runs. Other numbers are kept, since they may show progress.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u)\d{4}-\d\d-\d\d|\d+:\d\d:\d\d([.,]\d+)?|\b\d+(\.\d+)? ?(ns|us|(?u:µ)s|ms|s|m|secs?|seconds?)\b|\(\d+\.\d+\)",
        r#"|\b0x[0-9a-f]+|\b[0-9a-f]{12,}\b|' \(\d+\)|\b(pid|seed|port|duration(_ms)?|time|elapsed|took)[ :="]+[\d.]+|/tmp/[!-~]+|\d+ bytes left out"#
    ))
});

/// The bytes that quoting adds to a line.
const MARK: usize = "| ".len();
/// The bytes reserved for the note that marks omitted lines.
const GAP: usize = 40;

/// Whether the output shows an error in the code, and no failed assertion.
pub(crate) fn only_crashes(output: &str) -> bool {
    static CRASH: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"[A-Za-z](?:Error|Exception)(?-u:\b)|StopIteration|panic: |::unwrap\(\)` on|out of (?:bounds|range)|attempt to [a-z]+ ",
        )
    });
    static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)Assertion(?:Failed)?Error|^E +(?:assert|Failed:)| - assert |ComparisonFailure|assertion.*failed|^ *(?:Error: )?expect\(|_test\.go:[0-9]+: |[Ss]napshot|did not panic|unwrap_err",
        )
    });
    CRASH.is_match(output) && !ASSERTION.is_match(output)
}

/// The bytes around each announcement of a failure in `output`.
pub fn failures_in(output: &str) -> impl Iterator<Item = &str> {
    FAILURE.find_iter(output).map(|found| &output[around(output, found.range())])
}

/// The parts of `text` that fit in `limit` bytes once quoted: its start, one of each kind of line that reports a
/// failure, and its end.
pub fn salient(text: &str, limit: usize) -> String {
    let cost = |part: &str| part.len() + MARK * (part.matches('\n').count() + 1);
    if text.len() <= limit && cost(text) <= limit {
        return text.to_owned();
    }
    let ending = |budget: usize| text.len() - fitting(text.chars().rev(), budget.saturating_sub(GAP))..text.len();
    let start = 0..fitting(text.chars(), limit / 10);
    let mut left = (limit - limit / 10 - limit / 4).saturating_sub(GAP);
    let middle = start.end..ending(limit / 4).start.max(start.end);
    let (mut kept, mut shapes) = (vec![start], HashSet::new());
    for found in [&FAILURE, &TROUBLE].into_iter().flat_map(|words| words.find_iter(text)) {
        if left < 2 * GAP {
            break;
        }
        if !middle.contains(&found.start()) || kept.iter().any(|range| range.contains(&found.start())) {
            continue;
        }
        let line = &text[line_at(text, found.range())];
        let range = around(text, found.range());
        if shapes.insert(NUMBER.replace_all(line, "")) && cost(&text[range.clone()]) + GAP <= left {
            left -= cost(&text[range.clone()]) + GAP;
            kept.push(range);
        }
    }
    kept.push(ending(limit / 4 + left));
    kept.sort_by_key(|range| range.start);
    let (mut shown, mut end) = (String::new(), 0);
    for range in kept {
        if range.start > end {
            shown = format!("{}\n[{} bytes left out]\n", shown.trim_end_matches('\n'), range.start - end);
        }
        shown += &text[range.start.max(end)..range.end.max(end)];
        end = range.end.max(end);
    }
    shown
}

/// The length in bytes of as many `chars` as fit in `budget`.
fn fitting(chars: impl Iterator<Item = char>, budget: usize) -> usize {
    let mut spent = MARK;
    let fits = |c: &char| {
        spent += c.len_utf8() + if *c == '\n' { MARK } else { 0 };
        spent <= budget
    };
    chars.take_while(fits).map(char::len_utf8).sum()
}

/// The line that holds `found` or, of a very long one, a piece.
fn line_at(text: &str, found: Range<usize>) -> Range<usize> {
    let from = text.floor_char_boundary(found.start.saturating_sub(200));
    let to = text.floor_char_boundary(found.end + 300);
    let start = text[from..found.start].rfind('\n').map_or(from, |at| from + at + 1);
    start..text[found.end..to].find('\n').map_or(to, |at| found.end + at + 1)
}

/// The line that holds `found` and the next few, which usually give the expected and actual values.
fn around(text: &str, found: Range<usize>) -> Range<usize> {
    let line = line_at(text, found);
    let after = &text[line.end..text.floor_char_boundary(line.end + 400)];
    line.start..line.end + after.split_inclusive('\n').take(5).map(str::len).sum::<usize>()
}

/// A digest that is the same for outputs that differ only in timings, addresses and line order.
pub fn failure_signature(output: &str) -> Digest {
    let output = printable(&salient(output, 256 * 1024));
    let masked = NOISE.replace_all(&output, "#");
    let mut lines: Vec<_> = masked.lines().map(|line| line.trim_matches([' ', '='])).collect();
    lines.sort_unstable();
    Digest::of_bytes(lines.join("\n").as_bytes())
}
