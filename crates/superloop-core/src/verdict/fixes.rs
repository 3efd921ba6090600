//! When the edits that a check made to the files, as a formatter does, become part of the work.

use superloop_protocol::{CheckDefect, CheckResult, RunProgress};

/// Whether to take a check's edits and judge the result from the start, instead of failing it for them.
///
/// A check that edits its own result again would never settle. A hidden one could reveal itself in what it writes.
pub fn takes_fixes(run: &RunProgress, check: &CheckResult) -> bool {
    let has_edited = check.defects.iter().any(|defect| matches!(defect, CheckDefect::Tampered { .. }));
    has_edited && check.variant.is_none() && !check.hidden && may_take_fixes(run, &check.command)
}

pub(crate) fn may_take_fixes(run: &RunProgress, command: &String) -> bool {
    run.capture.is_some() && !run.fixed_by.contains(command)
}
