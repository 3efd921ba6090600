//! A change that reaches further than the checks can see.

use superloop_protocol::{ConcernKind, Impact, ImpactLevel};

use super::finding::{Finding, Severity};
use crate::gate::state::GateState;

pub(super) fn find(gate: &GateState<'_>) -> Vec<Finding> {
    let mut messages = gate.uncovered_callers();
    if let Some(Impact { level, reasons, .. }) = gate.impact() {
        let demand = match level {
            ImpactLevel::Critical => Some("a human's acceptance"),
            ImpactLevel::Wide if !gate.is_reviewed => Some("an evaluator or a human's acceptance"),
            _ => None,
        };
        let why = reasons.join(", and ");
        messages.extend(demand.map(|demand| format!("the impact is {level}, as {why}, which takes {demand}")));
    }
    // Any edit may change what the change does out there.
    let finding = |message| Finding::new(ConcernKind::Impact, Severity::Human, message).bound_to(gate.work);
    messages.into_iter().map(finding).collect()
}
