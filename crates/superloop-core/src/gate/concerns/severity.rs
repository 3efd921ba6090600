//! Who may accept that a check fails with the old tests or the old configuration.

use superloop_protocol::{CheckDefect, CheckResult};

use super::finding::Severity;
use crate::gate::check::describe_check;
use crate::gate::failing_tests::{failing, has_failed_in, names_all_failures};
use crate::gate::state::GateState;
use crate::gate::test_names::is_name_of;

/// The tests that fail on a variant and not on the work.
pub(super) fn new_failures(gate: &GateState<'_>, run: &CheckResult) -> Vec<String> {
    let fails_on_work = |name: &String| gate.work_result(run).is_some_and(|work| has_failed_in(work, name));
    failing(run).filter(|name| !fails_on_work(name)).cloned().collect()
}

/// The tests that a run should have run, and did not.
pub(super) fn lost_in(run: &CheckResult) -> Option<(u64, &[String], &[String])> {
    run.defects.iter().find_map(|defect| match defect {
        CheckDefect::LostTests { count, names, files } => Some((*count, &names[..], &files[..])),
        _ => None,
    })
}

pub(super) fn refusal(run: &CheckResult, tests: Vec<String>) -> Severity {
    let why = if run.hidden {
        "a hidden check failed".into()
    } else {
        format!("{}; what failed at the start must pass as it was written, or be disputed", describe_check(run))
    };
    Severity::Refused { why, tests }
}

/// An evaluator may accept the failure only if it is known to be among the tests that passed at the start.
pub(super) fn severity_of(gate: &GateState<'_>, run: &CheckResult) -> Severity {
    let Some(start) = gate.failed_start(run) else { return Severity::Evaluator };
    let failures = new_failures(gate, run);
    let lost = lost_in(run).map_or(&[][..], |(_, names, _)| names);
    let of_goal: Vec<_> = failures.iter().chain(lost).filter(|name| has_failed_in(start, name)).cloned().collect();
    if !of_goal.is_empty() || start.tests.is_none() {
        return refusal(run, of_goal);
    }

    let is_edited = |name: &&String| gate.test_changes().any(|change| is_name_of(name, change));
    let edited: Vec<_> = failing(start).filter(is_edited).cloned().collect();
    let is_known = |check: &CheckResult| names_all_failures(check) && failing(check).next().is_some();
    let is_explained = is_known(run) && run.tests.as_ref().is_some_and(|counts| counts.failed > 0);
    let ran = |check: &CheckResult| check.tests.as_ref().map_or(0, |counts| counts.passed + counts.failed);
    if !is_explained && (!edited.is_empty() || !is_known(start)) {
        refusal(run, edited)
    } else if is_explained && is_known(start) && ran(run) == ran(start) {
        Severity::Evaluator
    } else {
        // One of the runs stopped early, so some tests were seen in only one form.
        Severity::Human
    }
}
