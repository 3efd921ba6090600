//! Tests that failed at the start, and still do.
//!
//! They may be the goal, or may have been red for months. Only the user knows which.

use superloop_protocol::ConcernKind;

use super::finding::{Finding, Severity};
use crate::base::text::{counted, headline, listed};
use crate::gate::check::name_of;
use crate::gate::state::GateState;
use crate::gate::test_names::is_about;

pub(super) fn find(gate: &GateState<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for run in gate.on_work().filter(|run| gate.may_stay_red(run)) {
        let mut tests = gate.unexcused(run);
        if tests.is_empty() {
            continue;
        }
        // Runners that work in parallel report in any order.
        tests.sort();
        let count = counted(tests.len() as u64, "test");
        let message = format!("{} still fails {count} that failed at the start: {}", name_of(run), listed(&tests));
        let mut finding = Finding::new(ConcernKind::StillFailing, Severity::Human, message).bound_to(tests.join("\n"));
        let dispute = gate.positions.disputes.iter().rfind(|dispute| is_about(dispute, &tests));
        finding.concern.dispute = dispute.map(|dispute| headline(&dispute.reason, 600));
        finding.concern.after = (tests.len() > 3).then(|| tests.join("\n"));
        findings.push(finding);
    }
    findings
}
