//! Words changed tests as lines of review. Many edits with one cause make one concern.

use superloop_protocol::{ConcernKind, TestChange, TestEdit, TestItem};

use super::finding::{Finding, Severity};
use crate::base::text::{counted, distinct, listed};
use crate::gate::file_kind::is_code;

/// With more causes than this, the changes are grouped by file.
const MAX_CAUSES: usize = 12;
/// The most lines that a concern quotes of each version.
const MAX_LINES: usize = 24;

pub(super) fn by_cause<'a>(changes: &[&'a TestChange]) -> Vec<Vec<&'a TestChange>> {
    let cause = |change: &TestChange| match (change.edit, &change.went_with) {
        (TestEdit::Removed, Some(definition)) => format!("went with {definition}"),
        (TestEdit::Removed, None) => format!("removed from {}", change.file),
        // Golden files are regenerated together.
        _ if change.item == TestItem::Support && !is_code(&change.file) => "data".to_owned(),
        _ => change.cause.to_string(),
    };
    let groups = grouped(changes, cause);
    if groups.len() <= MAX_CAUSES {
        return groups;
    }
    grouped(changes, |change| format!("{} {}", change.edit, change.file))
}

fn grouped<'a>(changes: &[&'a TestChange], key: impl Fn(&TestChange) -> String) -> Vec<Vec<&'a TestChange>> {
    let keys = distinct(changes.iter().map(|change| key(change)));
    keys.iter().map(|wanted| changes.iter().copied().filter(|change| key(change) == *wanted).collect()).collect()
}

/// What to call a group, as in "the test `adds`" or "4 snapshots (`a`, `b`, `c` and more)".
pub(super) fn subject(group: &[&TestChange]) -> String {
    let first = group[0];
    let noun = match first.item {
        _ if group.iter().any(|change| change.item != first.item) => "test",
        TestItem::Test => "test",
        TestItem::Doctest => "doctest",
        TestItem::Snapshot => "snapshot",
        TestItem::Support => "test file",
    };
    let names = distinct(group.iter().map(|it| if it.name.is_empty() { it.file.clone() } else { it.name.clone() }));
    match group.len() {
        1 => format!("the {noun} {}", listed(&names)),
        count => format!("{} ({})", counted(count as u64, noun), listed(&names)),
    }
}

pub(super) fn removal(group: &[&TestChange]) -> String {
    match &group[0].went_with {
        Some(definition) if group.iter().all(|change| change.went_with == group[0].went_with) => {
            format!("it removed {} along with `{definition}`", subject(group))
        }
        _ => format!("it removed {}", subject(group)),
    }
}

/// A finding that quotes a group, and is bound to all of it.
pub(super) fn finding(kind: ConcernKind, severity: Severity, message: String, group: &[&TestChange]) -> Finding {
    let quote = |version: fn(&TestChange) -> &str| {
        let mut lines = distinct(group.iter().flat_map(|change| version(change).lines()));
        if lines.len() > MAX_LINES {
            lines.splice(MAX_LINES.., ["(and more)"]);
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    };
    let mut finding = Finding::new(kind, severity, message).in_files(group.iter().map(|change| change.file.clone()));
    finding.content = group.iter().map(|change| change.sha256.as_str()).collect();
    finding.tests = group.iter().map(|change| change.name.clone()).collect();
    finding.concern.place = Some(format!("{}:{}", group[0].file, group[0].line));
    finding.concern.before = quote(|change| &change.before);
    finding.concern.after = quote(|change| &change.after);
    finding
}
