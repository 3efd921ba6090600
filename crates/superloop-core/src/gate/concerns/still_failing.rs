//! Tests that failed at the start, and still do.
//!
//! They may be the goal, or may have been red for months. Only the user knows which.

use superloop_protocol::{CheckResult, ConcernKind};

use super::finding::{Finding, Severity};
use crate::base::text::{counted, headline, listed};
use crate::gate::check::name_of;
use crate::gate::failing_tests::failing;
use crate::gate::state::GateState;
use crate::gate::test_names::is_about;

pub(super) fn find(gate: &GateState<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for run in gate.on_work().filter(|run| gate.may_stay_red(run) && !gate.is_unfinished(run)) {
        let unseen = unseen(gate, run);
        let mut tests = if unseen.is_some() { failing(run).cloned().collect() } else { gate.unexcused(run) };
        if tests.is_empty() {
            continue;
        }
        // Runners that work in parallel report in any order.
        tests.sort();
        let count = counted(tests.len() as u64, "test");
        let message = format!("{} still fails {count} that failed at the start: {}", name_of(run), listed(&tests))
            + unseen.unwrap_or_default();
        let mut finding = Finding::new(ConcernKind::StillFailing, Severity::Human, message).bound_to(tests.join("\n"));
        let dispute = gate.positions.disputes.iter().rfind(|dispute| is_about(dispute, &tests));
        finding.concern.dispute = dispute.map(|dispute| headline(&dispute.reason, 600));
        finding.concern.after = (tests.len() > 3).then(|| tests.join("\n"));
        findings.push(finding);
    }
    findings
}

/// What the failure keeps the engine from seeing. Then even a known failure is a question.
fn unseen(gate: &GateState<'_>, run: &CheckResult) -> Option<&'static str> {
    if run.tests.as_ref().is_some_and(|counts| counts.stopped_early) {
        Some("; the runner stops there, so have it continue, as `cargo test --no-fail-fast` does")
    } else if gate.inspection.is_some_and(|inspection| inspection.compound_checks.contains(&run.command)) {
        Some("; that hides whether its other commands pass, so make each a check of its own")
    } else {
        None
    }
}
