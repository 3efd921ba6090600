//! Matches the names that runners give to tests with those in files, in disputes and in `knownFailures`.

use globset::Glob;
use superloop_protocol::{Dispute, TestChange};

use super::paths::{name_of, stem_of};

/// A test's name as its file has it: without its place, its parameters or its line number.
pub(crate) fn title(name: &str) -> &str {
    let name = ["[", " (line "].iter().fold(name, |name, mark| name.split(mark).next().unwrap_or(name));
    ["::", " > ", " › ", ".rs - "].iter().fold(name, |name, mark| name.rsplit(mark).next().unwrap_or(name))
}

/// Whether a runner's name for a test has the name that is `written` in its file.
pub(crate) fn has_name(reported: &str, written: &str) -> bool {
    // A runner fills in the placeholders of a template.
    let is_template = written.contains(['%', '$']);
    let fixed = written.split(['%', '$']).next().unwrap_or(written);
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let is_whole = |(start, _): (usize, &str)| {
        let rest = &reported[start + fixed.len()..];
        // Only its parameters, its line or its subtests may follow.
        let has_ended = rest.is_empty() || ["[", "(", "/", ":", " (", " > "].iter().any(|mark| rest.starts_with(mark));
        !reported[..start].ends_with(is_word) && (is_template || has_ended)
    };
    !fixed.is_empty() && reported.match_indices(fixed).any(is_whole)
}

/// Whether a runner's name is that of the changed test.
pub(crate) fn is_name_of(reported: &str, change: &TestChange) -> bool {
    let has_place = [":", " "].iter().any(|end| reported.contains(&format!(".{}{end}", stem_of(&change.file).1)));
    let is_in_file = reported.contains(name_of(&change.file));
    if change.name.is_empty() { is_in_file } else { has_name(reported, &change.name) && (is_in_file || !has_place) }
}

/// Whether a dispute is about one of these tests or files.
pub(crate) fn is_about(dispute: &Dispute, names: &[String]) -> bool {
    names.iter().any(|name| has_name(name, title(dispute.test.trim())) || has_name(&dispute.test, name))
}

/// Whether a glob of `knownFailures` matches a test's whole name, its own name or its file.
pub(crate) fn is_known_failure(name: &str, globs: &[&String]) -> bool {
    let file = ["::", " > "].iter().fold(name, |name, mark| name.split(mark).next().unwrap_or(name));
    let spellings = [name, title(name), file];
    globs.iter().any(|glob| {
        let matcher = Glob::new(glob).map(|glob| glob.compile_matcher());
        spellings.iter().any(|it| it == glob || matcher.as_ref().is_ok_and(|matcher| matcher.is_match(it)))
    })
}
