//! Finds changes to a script through which a check runs its tests.
//!
//! Replacing such a script with `true` would pass the check.

use superloop_protocol::Violation;

use crate::gate::diff::Diff;

pub(crate) fn check(diff: &Diff<'_>) -> Vec<Violation> {
    let mut violations = Vec::new();
    for change in diff.changes() {
        if diff.names(change).iter().any(|name| diff.closure.has_script(name)) {
            let message = format!("it changed `{}`, which decides a check", change.path);
            violations.push(diff.deciding("script", change.path, message));
        }
    }
    violations
}
