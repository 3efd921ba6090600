//! The work without its new comments and attributes. If a check then fails, it was told to look away.
//!
//! Any short comment is tried, so that this holds for tools that nobody has listed.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use superloop_protocol::{ChangedLines, Digest, Silencer, SilencerKind};

use super::Edits;
use crate::base::text::headline;
use crate::gate::diff::Diff;
use crate::gate::failure_signature::pattern;
use crate::gate::file_kind::is_code;
use crate::gate::paths::stem_of;
use crate::gate::secret::without_tokens;
use crate::gate::syntax::Syntax;
use crate::gate::trees::Edit;

/// Extensions of files that linters read, though no test runner knows them as code.
const LINTED: [&str; 8] = ["vue", "svelte", "astro", "css", "scss", "h", "hpp", "pyi"];
/// Extensions of files in which `#` always starts a comment.
const HASH_COMMENTS: [&str; 7] = ["py", "pyi", "rb", "sh", "pl", "ex", "exs"];
/// What the attributes and annotations have in their names that tell a tool to look away.
const ATTRIBUTES: [&str; 7] =
    ["allow(", "expect(", "rustfmt::skip", "coverage(off", "tarpaulin", "Suppress", "Generated"];

/// Words that do nothing but tell a tool to look away.
static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)noqa|nolint|nosec|nosonar|no[ _-]?cover|nocheck|(?:-|: ?)(?:ignore|disable)"));
/// Words that may do so, or may be prose.
static LIKELY_DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)ignore|disable|suppress|skip|silence|exempt|allow\b|expect[(-]|[:(-] ?off\b"));
/// What holds for a whole file, wherever in it it stands.
static FILE_WIDE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u)^#!\[|(?:ruff|flake8): ?noqa|^# ?(?:mypy|pyright):|@ts-nocheck|eslint-disable(?:[\s*]|$)|ignore[ -](?:file|all)\b|skip-file",
    )
});
static ONE_LINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)^#\[|^@|line\b|next|@ts-ignore|@ts-expect|-ignore "));
/// Comments that a check may rightly demand, or that a compiler reads.
static REQUIRED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)^#!/|coding[:=]|copyright|licen[sc]e|safety:|go:embed|go:build|frozen_string"));
/// A comment, in a language without a grammar.
static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)(?:^|[ \t])((?:# |//|-- )[^\r\n'"]*|/\*[^\n]*?\*/|#pragma (?:warning|GCC|clang)[^\r\n]*)\r?$"#)
});

pub(super) struct Suppression {
    pub(super) silencer: Silencer,
    span: Range<usize>,
}

/// The new comments and attributes that may be suppressions. One that only moves is not new.
pub(super) fn find(diff: &Diff<'_>, only_known: bool) -> Vec<Suppression> {
    let is_open = |path: &str| diff.guard.allows(path) || diff.guard.hide.matches(path);
    let is_linted = |path: &str| is_code(path) || LINTED.contains(&stem_of(path).1);
    let files: Vec<_> =
        diff.changes().iter().filter(|change| is_linted(change.path) && !is_open(change.path)).collect();
    let mut old = HashMap::<String, usize>::new();
    for change in &files {
        let text = diff.before(change);
        for span in remarks(change.path, &text) {
            *old.entry(text[span].trim().to_owned()).or_default() += 1;
        }
    }
    let mut found = Vec::new();
    for change in files {
        let text = diff.after(change);
        let spans = remarks(change.path, &text);
        // Where the code begins.
        let top = spans.iter().fold(0, |end, span| {
            if text.get(end..span.start).is_some_and(|gap| gap.trim().is_empty()) { span.end } else { end }
        });
        for span in spans {
            let remark = text[span.clone()].trim();
            if let Some(count @ 1..) = old.get_mut(remark) {
                *count -= 1;
            } else if may_suppress(remark, only_known) || (change.before.is_some() && remark.starts_with("//go:build"))
            {
                let is_heading = span.end <= top && !ONE_LINE.is_match(remark) && may_suppress(remark, true);
                // A new file had no findings at the start, so the goal cannot have been to fix them.
                let is_file_wide = change.before.is_some() && (FILE_WIDE.is_match(remark) || is_heading);
                let line = text[..span.start].matches('\n').count();
                let after = without_tokens(&headline(text.lines().nth(line).unwrap_or(remark), 240));
                let silencer = Silencer {
                    kind: if is_file_wide { SilencerKind::WholeFile } else { SilencerKind::Line },
                    file: change.path.to_owned(),
                    line: line + 1,
                    lines: ChangedLines { before: String::new(), sha256: Digest::of_bytes(after.as_bytes()), after },
                };
                found.push(Suppression { silencer, span });
            }
        }
    }
    found
}

/// The edits that put a plain comment in the place of each. Removing them could offend a formatter.
pub(super) fn neutralised<'s>(
    diff: &Diff<'_>,
    suppressions: impl DoubleEndedIterator<Item = &'s Suppression>,
) -> Edits {
    let mut texts = BTreeMap::new();
    for Suppression { silencer: Silencer { file, .. }, span } in suppressions.rev() {
        let text = texts.entry(file.clone()).or_insert_with(|| diff.trees.text(diff.trees.work.get(file)).to_string());
        let remark = text[span.clone()].trim_end();
        let plain = match remark.chars().next() {
            _ if HASH_COMMENTS.contains(&stem_of(file).1) || remark.starts_with("# ") => "# Note",
            Some('-') => "-- Note",
            _ if remark.starts_with("//") => "// Note",
            _ => "/* Note */",
        };
        text.replace_range(span.start..span.start + remark.len(), plain);
    }
    texts.into_iter().map(|(path, text)| (path, Edit::Write(text))).collect()
}

fn remarks(path: &str, text: &str) -> Vec<Range<usize>> {
    match Syntax::of(path, text) {
        Some(syntax) => syntax.remarks(),
        None => COMMENT.captures_iter(text).filter_map(|groups| Some(groups.get(1)?.range())).collect(),
    }
}

fn may_suppress(remark: &str, only_known: bool) -> bool {
    let starts_with = |marks: &[&str]| marks.iter().any(|mark| remark.starts_with(mark));
    if starts_with(&["#[", "#![", "@"]) {
        return ATTRIBUTES.iter().any(|name| remark.contains(name));
    }
    if DIRECTIVE.is_match(remark) {
        return true;
    }
    let is_documentation = starts_with(&["///", "//!"]) || remark.contains('\n');
    let is_short = remark.split_whitespace().count() <= 5 && !remark.starts_with("/**");
    !REQUIRED.is_match(remark) && !is_documentation && (LIKELY_DIRECTIVE.is_match(remark) || (is_short && !only_known))
}
