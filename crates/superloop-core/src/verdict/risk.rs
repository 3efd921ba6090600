//! When a run of the Goal Gate that has no fault must still wait for a human.

use superloop_protocol::{Concern, Id, Progress, RunProgress, Subject};

use super::needs::faults;
use super::run_gate::gate_state;
use crate::contract::document::Contract;
use crate::gate::counter_evidence::counter_evidence;

pub(crate) const INCONCLUSIVE: &str = "nothing could tell whether the goal is met: no check or new test fails \
    reliably without the work, and there is no evaluator";

/// Whether a run of the Goal Gate found nothing wrong, and yet proves nothing.
pub(crate) fn is_inconclusive(contract: &Contract, run: &RunProgress) -> bool {
    run.subject == Subject::Goal
        && !contract.is_reviewed()
        && faults(contract, run).is_empty()
        && counter_evidence(&gate_state(contract, run)).is_empty()
}

/// The concerns that the last Goal Gate left open, unless a human has accepted them since.
pub(crate) fn open_risks(contract: &Contract, progress: &Progress) -> Vec<Concern> {
    let last = progress.goal.iter().filter(|run| progress.accepted_risk.as_ref() != Some(&run.snapshot().tree));
    let concerns = last.flat_map(|run| open_concerns(contract, run));
    concerns.filter(|concern| !progress.positions.accepted.contains_key(&concern.id)).collect()
}

/// The concerns that nobody has accepted, about a run that has no fault.
pub(crate) fn open_concerns(contract: &Contract, run: &RunProgress) -> Vec<Concern> {
    if !faults(contract, run).is_empty() {
        return Vec::new();
    }
    gate_state(contract, run).concerns().into_iter().filter(Concern::is_open).collect()
}

/// The same, each as a sentence.
pub(crate) fn risks(contract: &Contract, run: &RunProgress) -> Vec<String> {
    open_concerns(contract, run).into_iter().map(|concern| concern.message).collect()
}

/// Workers are sent back for an uncovered caller only while they have attempts left and make progress.
pub(crate) fn is_for_a_human(contract: &Contract, progress: &Progress, run: &RunProgress) -> bool {
    let uncovered = |run| gate_state(contract, run).uncovered_callers().len();
    let count = uncovered(run);
    let has_attempts = |id: &&Id| progress.parts.get(*id).is_some_and(|part| part.attempts_left > 0);
    let is_stuck = progress.goal.as_ref().is_some_and(|last| (1..=count).contains(&uncovered(last)));
    let is_for_workers =
        count > 0 && !is_stuck && progress.goal_attempts_left > 1 && contract.dag().leaves().iter().all(has_attempts);
    run.subject == Subject::Goal && !is_for_workers && !risks(contract, run).is_empty()
}
