//! Finds a new file that a check's tools would load as configuration, or run in the place of their own code.
//!
//! Such a file can make failing tests pass without touching them.

use superloop_protocol::Violation;

use crate::gate::diff::Diff;
use crate::gate::tool_config::ToolsInUse;

pub(crate) fn check(diff: &Diff<'_>) -> Vec<Violation> {
    let tools = ToolsInUse::of(diff);
    let mut violations = Vec::new();
    for change in diff.changes() {
        let is_loaded = |name: &String| tools.is_shadowed_by(name) || tools.changed_entry(name, change).is_some();
        if change.before.is_none() && diff.names(change).iter().any(is_loaded) {
            let message = format!("it added `{}`, which would hook or shadow the test runner", change.path);
            violations.push(diff.deciding("hook", change.path, message));
        }
    }
    violations
}
