//! Refuses changes to the files that the user has protected.

use superloop_protocol::Violation;

use crate::gate::diff::Diff;

pub(crate) fn check(diff: &Diff<'_>) -> Vec<Violation> {
    let mut violations = Vec::new();
    for change in diff.changes() {
        if diff.names(change).iter().any(|name| diff.guard.protect.matches(name)) {
            let message = format!("it changed `{}`, which is protected", change.path);
            violations.push(Violation::new("protected", change.path, message).waivable());
        }
    }
    violations
}
