//! Refuses a symbolic link that leads out of the project.
//!
//! What it points at is in no commit, so a check that passes through it says nothing about the tree.

use superloop_protocol::Violation;

use crate::gate::diff::Diff;
use crate::gate::paths::resolve;
use crate::gate::trees::TreeEntry;

pub(crate) fn check(diff: &Diff<'_>) -> Vec<Violation> {
    let mut violations = Vec::new();
    for change in diff.changes() {
        if change.after.is_some_and(TreeEntry::is_link) && resolve(change.path, &diff.after(change)).is_none() {
            let message = format!("it made `{}` a link that leads out of the project", change.path);
            violations.push(Violation::new("outward-link", change.path, message).waivable());
        }
    }
    violations
}
