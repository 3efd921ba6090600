//! Refuses every change, for a contract that permits no writing.

use superloop_protocol::Violation;

use crate::gate::diff::Diff;

pub(crate) fn check(diff: &Diff<'_>) -> Vec<Violation> {
    let mut violations = Vec::new();
    for change in diff.changes() {
        let message = format!("it changed `{}`, and the contract permits no writing", change.path);
        violations.push(Violation::new("read-only", change.path, message));
    }
    violations
}
