//! Refuses a token or private key that the change adds. One that only moves between files is not new.
//!
//! Once it is on a branch, it is published with that branch.

use std::collections::HashSet;

use superloop_protocol::Violation;

use crate::gate::diff::Diff;
use crate::gate::secret::tokens_in;

pub(crate) fn check(diff: &Diff<'_>) -> Vec<Violation> {
    let mut known = HashSet::new();
    for change in diff.changes() {
        known.extend(tokens_in(&diff.before(change)).map(|(_, token)| token.to_owned()));
    }
    let mut violations = Vec::new();
    for change in diff.changes() {
        if let Some((kind, _)) = tokens_in(&diff.after(change)).find(|(_, token)| !known.contains(*token)) {
            let message = format!("it put {kind} in `{}`", change.path);
            violations.push(Violation::new("secret", change.path, message).waivable());
        }
    }
    violations
}
