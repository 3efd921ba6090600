//! Finds changes to the settings of a test runner or linter that a check uses.
//!
//! They can deselect a failing test, or switch a warning off.

use superloop_protocol::Violation;

use crate::gate::diff::Diff;
use crate::gate::tool_config::ToolsInUse;

pub(crate) fn check(diff: &Diff<'_>) -> Vec<Violation> {
    let tools = ToolsInUse::of(diff);
    let mut violations = Vec::new();
    for change in diff.changes() {
        if change.before.is_none() {
            continue;
        }
        if let Some(entry) = diff.names(change).iter().find_map(|name| tools.changed_entry(name, change)) {
            let what = if entry.is_empty() { String::new() } else { format!("{entry} in ") };
            let message = format!("it changed {what}`{}`, which decides a check", change.path);
            violations.push(diff.deciding("configuration", change.path, message));
        }
    }
    violations
}
