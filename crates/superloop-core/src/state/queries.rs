//! Which Parts can still be attempted, and what waits for a human.

use superloop_protocol::{Id, Item, ItemStatus, LastGoalEvaluation, Part, State, Waiting};

use crate::contract::document::Contract;

/// Whether an item has attempts left, but has stopped making progress.
pub(crate) fn is_stalled(state: &State, item: &Item) -> bool {
    let part = state.execution.as_ref().and_then(|progress| progress.parts.get(&Id::new(&item.id)));
    part.is_some_and(|part| part.attempts_left > 0 && part.idle >= MAX_IDLE_ATTEMPTS)
}

pub(crate) fn is_exhausted(contract: &Contract, state: &State, item: &Item) -> bool {
    match (&state.execution, item.status) {
        (Some(progress), ItemStatus::Open | ItemStatus::Failed) => progress
            .parts
            .get(&Id::new(&item.id))
            .is_none_or(|part| part.attempts_left == 0 || part.idle >= MAX_IDLE_ATTEMPTS),
        (None, ItemStatus::Failed) => item.retries >= contract.safety.retries.max_retries_per_item,
        _ => false,
    }
}

pub(crate) fn is_workable(contract: &Contract, state: &State, item: &Item) -> bool {
    matches!(item.status, ItemStatus::Open | ItemStatus::Failed) && !is_exhausted(contract, state, item)
}

/// The dependencies of `part` that have not passed.
pub(crate) fn waiting_on<'a>(state: &State, part: &'a Part) -> Vec<&'a Id> {
    let has_passed = |id: &Id| state.item(id.as_str()).is_some_and(|item| item.status == ItemStatus::Passed);
    part.depends_on.iter().filter(|id| !has_passed(id)).collect()
}

pub(crate) fn goal_attempts_spent(contract: &Contract, state: &State) -> bool {
    let Some(lifecycle) = state.lifecycle.as_ref().filter(|_| !state.is_completed()) else { return false };
    let granted = state.execution.as_ref().map(|progress| progress.goal_attempts_left);
    granted.unwrap_or(contract.max_goal_attempts().saturating_sub(lifecycle.goal_evaluation_attempts)) == 0
}

/// A Part stops after this many consecutive attempts without progress.
pub(crate) const MAX_IDLE_ATTEMPTS: u64 = 3;

/// The last Goal evaluation, if it asked for a human and none has answered.
pub(crate) fn unresolved(state: &State) -> Option<(&LastGoalEvaluation, Waiting)> {
    let last = state.lifecycle.as_ref()?.last_goal_evaluation.as_ref()?;
    let is_answered = state.goal_resolutions.iter().flatten().any(|answer| answer.evidence_run_id == last.run_id);
    last.verdict.waiting().filter(|_| !is_answered).map(|waiting| (last, waiting))
}
