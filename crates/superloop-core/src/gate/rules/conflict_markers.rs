//! Refuses the conflict markers of a merge that the engine made.
//!
//! A check may pass with them in a file that it never reads.

use superloop_protocol::Violation;

use crate::gate::diff::Diff;

pub(crate) fn check(diff: &Diff<'_>) -> Vec<Violation> {
    let mut violations = Vec::new();
    for change in diff.changes() {
        if has_conflict_markers(&diff.after(change)) && !has_conflict_markers(&diff.before(change)) {
            let message = format!("it left conflict markers in `{}`", change.path);
            violations.push(Violation::new("conflict", change.path, message));
        }
    }
    violations
}

/// The engine's merges name each side by its commit.
pub fn has_conflict_markers(text: &str) -> bool {
    let mut sides = text.lines().filter_map(|line| line.strip_prefix("<<<<<<< ").or(line.strip_prefix(">>>>>>> ")));
    sides.any(|side| side.bytes().take_while(u8::is_ascii_hexdigit).count() >= 40)
}
