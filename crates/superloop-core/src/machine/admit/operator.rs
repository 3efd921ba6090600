//! What a human may do to a loop's pause, Parts and items.

use superloop_protocol::{EventKind, GoalResolution, ItemStatus, LedgerEntry, PartResolution, State, Timestamp};

use crate::base::refusal::{Refusal, ensure, refusal};
use crate::contract::attribution::Attribution;
use crate::contract::document::Contract;
use crate::state::queries::{goal_attempts_spent, is_workable, unresolved};

/// Fails where the loop must stay paused.
pub(crate) fn may_resume(contract: &Contract, state: &State) -> Result<(), Refusal> {
    // A managed loop can be granted more.
    let spent = state.execution.is_none() && goal_attempts_spent(contract, state);
    ensure!(!spent, Budget, "the Goal Gate's attempts are spent, so the loop stays paused");
    let waits = unresolved(state).is_some();
    ensure!(!waits, OutOfTurn, "the last Goal evaluation waits for a human; answer it with `loopctl goal resolve`");
    Ok(())
}

/// Fails for a proven goal, which nothing but a rebase opens again.
pub(crate) fn require_unproven(state: &State) -> Result<(), Refusal> {
    let name = &state.loop_name;
    ensure!(
        !state.is_completed(),
        OutOfTurn,
        "this goal is already proven. To build on it: loopctl run \"...\" --after {name}"
    );
    Ok(())
}

/// Fails unless the loop has a proven branch. A rebase that has not been proven may start again.
pub fn may_rebase(state: &State) -> Result<(), Refusal> {
    let name = &state.loop_name;
    let progress = state.execution.as_ref().ok_or_else(|| refusal!(OutOfTurn, "only a managed loop has a branch"))?;
    let is_unsaved = progress.open.iter().any(|run| run.given.is_some() && run.capture.is_none());
    let is_ready = progress.handover.is_some() || (progress.rebase.is_some() && !is_unsaved);
    ensure!(is_ready, OutOfTurn, "`{name}` is not proven yet; continue with `loopctl run --resume {name}`");
    ensure!(progress.origin.in_repository, OutOfTurn, "the work of `{name}` went into its folder, and has no branch");
    Ok(())
}

pub(crate) fn reopen_part(
    contract: &Contract,
    state: &State,
    part: &str,
    id: String,
    by: &Attribution,
    now: &Timestamp,
) -> Result<PartResolution, Refusal> {
    ensure!(contract.is_finite(), OutOfTurn, "a continuous loop has no Parts; use `loopctl item reopen`");
    let Attribution { actor, reason } = by.apart_from(contract.gate_roles())?;
    ensure!(state.part_resolutions.iter().flatten().count() < 1000, Budget, "this loop has used its 1000 reopenings");
    let item = state.item(part).ok_or_else(|| refusal!(Malformed, "no Part is called `{part}`"))?;
    let last = item.last_result.clone().flatten().and_then(|last| Some((last.verdict.waiting()?, last)));
    let (from_status, last) =
        last.ok_or_else(|| refusal!(OutOfTurn, "Part `{part}` is {}, and is not waiting for a human", item.status))?;
    Ok(PartResolution {
        id,
        part_id: part.to_owned(),
        from_status,
        actor,
        reason,
        resolved_at: now.at_least(&run(state, &last.run_id)?.finished_at).clone(),
        evidence_run_id: last.run_id,
        evidence_run_artifact: last.run_artifact,
        evidence_run_sha256: last.run_sha256,
    })
}

pub(super) fn resolve_goal(
    contract: &Contract,
    state: &State,
    id: String,
    by: &Attribution,
    now: &Timestamp,
) -> Result<GoalResolution, Refusal> {
    let Attribution { actor, reason } = by.apart_from(contract.gate_roles())?;
    let (last, from_verdict) =
        unresolved(state).ok_or_else(|| refusal!(OutOfTurn, "no Goal evaluation waits for a human"))?;
    ensure!(!goal_attempts_spent(contract, state), Budget, "the Goal Gate's attempts are spent");
    ensure!(state.goal_resolutions.iter().flatten().count() < 100, Budget, "this loop has used its 100 resolutions");
    let run = run(state, &last.run_id)?;
    Ok(GoalResolution {
        id,
        from_verdict,
        actor,
        reason,
        evidence_run_id: run.run_id.clone(),
        evidence_run_artifact: run.artifact.clone(),
        evidence_run_sha256: run.sha256.clone(),
        resolved_at: now.at_least(&run.finished_at).clone(),
    })
}

pub(super) fn reopen_item(
    contract: &Contract,
    state: &State,
    id: String,
    by: &Attribution,
) -> Result<EventKind, Refusal> {
    ensure!(!contract.is_finite(), OutOfTurn, "a finite loop has Parts; use `loopctl part reopen`");
    by.apart_from(contract.gate_roles())?;
    let item = state.item(&id).ok_or_else(|| refusal!(Malformed, "no item is called `{id}`"))?;
    let is_stuck = item.status != ItemStatus::Passed && !is_workable(contract, state, item);
    ensure!(is_stuck, OutOfTurn, "the item `{id}` is {}, and is not stuck", item.status);
    Ok(EventKind::ItemReopened { item: id })
}

fn run<'a>(state: &'a State, id: &str) -> Result<&'a LedgerEntry, Refusal> {
    state.run(id).ok_or_else(|| refusal!(Malformed, "the run {id} is not on record"))
}
