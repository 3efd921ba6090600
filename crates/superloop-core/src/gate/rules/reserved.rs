//! Refuses changes to SuperLoop's own settings and state, and to hidden files.
//!
//! They decide how work is judged, so no worker may ever change them. A person may, which makes it a concern.

use superloop_protocol::Violation;

use crate::gate::diff::Diff;

/// The name of a project's settings file.
pub const SETTINGS_FILE: &str = "superloop.yaml";
pub(crate) const RESERVED: [&str; 2] = [SETTINGS_FILE, ".superloop"];

pub(crate) fn check(diff: &Diff<'_>) -> Vec<Violation> {
    let mut violations = Vec::new();
    for change in diff.changes() {
        let is_ours = change.path.to_lowercase().split('/').any(|name| RESERVED.contains(&name));
        if is_ours || diff.guard.hide.matches(change.path) {
            let message = format!("it changed `{}`, which is protected", change.path);
            let violation = Violation::new("reserved", change.path, message);
            violations.push(if diff.guard.policy.has_worker { violation } else { violation.waivable() });
        }
    }
    violations
}
