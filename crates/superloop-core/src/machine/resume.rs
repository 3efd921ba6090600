//! The commands that resume a stopped managed loop. None of them loses history.

use superloop_protocol::{Grant, Id, ItemStatus, State};

use super::command::Command;
use crate::base::refusal::{Refusal, ensure, refusal};
use crate::contract::attribution::Attribution;
use crate::contract::document::Contract;
use crate::contract::terms::Terms;
use crate::state::queries::{goal_attempts_spent, is_exhausted, unresolved};

/// What a human resumes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ResumeScope {
    /// Everything that has stopped, with fresh attempts and any new limits.
    Loop(Box<Grant>),
    /// A Part that is blocked, stuck or out of attempts.
    Part(String),
    /// A Goal Gate that is out of attempts or asks for a human, and the Parts whose attempts it used up.
    Goal,
}

pub(crate) fn revive(
    contract: &Contract,
    state: &State,
    resume_commands: ResumeScope,
    mut by: Attribution,
    mut new_id: impl FnMut() -> String,
) -> Result<Vec<Command>, Refusal> {
    let is_explained = !by.reason.is_empty();
    if matches!(resume_commands, ResumeScope::Loop(_)) && !is_explained {
        by.reason = "The loop was resumed".into();
    }
    let by = by.apart_from(contract.gate_roles())?;
    let grant = |mut grant: Grant| {
        // A pending plan and future items have not used any attempts yet.
        if contract.plan_request().or(contract.template()).is_none() {
            grant.attempts.get_or_insert(attempts_left(state).max(Terms::DEFAULT_ATTEMPTS));
        }
        (grant.actor, grant.reason) = (by.actor.clone(), is_explained.then(|| by.reason.clone()));
        Command::Grant(grant)
    };
    let mut waiting: Vec<_> = state.items.iter().filter(|item| item.status.waits_for_human()).collect();
    let mut resolves = unresolved(state).is_some();
    let mut commands = match resume_commands {
        ResumeScope::Loop(_) if state.is_completed() => return Ok(Vec::new()),
        ResumeScope::Loop(given) if state.is_paused() && !resolves => vec![grant(*given), Command::Resume],
        ResumeScope::Loop(given) => vec![grant(*given)],
        ResumeScope::Part(id) => {
            let item = state.item(&id).ok_or_else(|| refusal!(Malformed, "no Part is called `{id}`"))?;
            let is_stuck = item.status.waits_for_human() || is_exhausted(contract, state, item);
            ensure!(is_stuck, OutOfTurn, "Part `{id}` is {}, and is not stuck", item.status);
            waiting.retain(|item| item.id == id);
            resolves = false;
            let mut alone = Grant::default();
            alone.part = Some(Id::new(id));
            vec![grant(alone)]
        }
        ResumeScope::Goal => {
            let is_stuck = resolves || goal_attempts_spent(contract, state);
            ensure!(is_stuck, OutOfTurn, "the Goal Gate has attempts left, and is not waiting for a human");
            waiting.clear();
            vec![grant(Grant::default())]
        }
    };
    commands.extend(waiting.iter().map(|item| Command::ReopenPart {
        part: item.id.clone(),
        id: new_id(),
        by: by.clone(),
    }));
    commands.extend(resolves.then(|| Command::ResolveGoal { id: new_id(), by: by.clone() }));
    Ok(commands)
}

/// The most attempts that unfinished work has left. A resume gives no fewer.
fn attempts_left(state: &State) -> u64 {
    let Some(progress) = &state.execution else { return 0 };
    let open = state.items.iter().filter(|item| item.status != ItemStatus::Passed);
    let of_parts = open.filter_map(|item| progress.parts.get(&Id::new(&item.id))).map(|part| part.attempts_left);
    of_parts.max().unwrap_or(progress.goal_attempts_left)
}
