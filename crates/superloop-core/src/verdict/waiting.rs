//! Why a paused loop waits for a human.

use superloop_protocol::{Progress, RunProgress, State, Stop, StopCause};

use super::risk::risks;
use crate::contract::document::Contract;
use crate::state::queries::unresolved;
use crate::verdict::risk::{INCONCLUSIVE, is_inconclusive};

/// Whether the last run of the Goal Gate was inconclusive.
pub(crate) fn was_inconclusive(contract: &Contract, state: &State) -> bool {
    let was = |progress: &Progress| progress.goal.as_ref().is_some_and(|run| is_inconclusive(contract, run));
    state.execution.as_ref().is_some_and(was)
}

/// The run of the Goal Gate whose risk waits for a human to accept it.
pub(crate) fn awaiting_acceptance<'a>(contract: &Contract, state: &'a State) -> Option<&'a RunProgress> {
    let is_waiting = unresolved(state).is_some() && !was_inconclusive(contract, state);
    state.execution.as_ref()?.goal.as_ref().filter(|run| is_waiting && !risks(contract, run).is_empty())
}

pub(crate) fn paused(contract: &Contract, state: &State) -> Option<Stop> {
    if unresolved(state).is_some() && was_inconclusive(contract, state) {
        return Some(Stop { cause: StopCause::Inconclusive, reason: INCONCLUSIVE.into() });
    }
    if let Some(run) = awaiting_acceptance(contract, state) {
        return Some(Stop { cause: StopCause::NeedsAcceptance, reason: risks(contract, run).join("; ") });
    }
    let reason = state.pause_reason.clone().flatten().unwrap_or_default();
    let cause = if unresolved(state).is_some() { StopCause::Blocked } else { StopCause::Paused };
    state.is_paused().then(|| Stop { cause, reason: format!("the loop is paused: {reason}") })
}
