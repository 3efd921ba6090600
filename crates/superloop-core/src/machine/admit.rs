//! Decides whether a command may become an event.

mod evaluation;
pub(crate) mod experiment;
pub(crate) mod operator;
pub(crate) mod replan;
pub(crate) mod run_log;
pub(crate) mod strategy;

use superloop_protocol::{
    ConcernRuling, Event, EventKind, Exit, Grant, Invocation, Observation, Role, RunId, Snapshot, State, StopCause,
    Subject, Timestamp, to_value,
};

use super::command::Command;
use super::evidence::Evidence;
use super::plan::plan;
use super::step::Step;
use crate::base::globs::{Globs, invalid_name_glob};
use crate::base::refusal::{Refusal, ensure, refusal};
use crate::base::text::{abbreviates, trim};
use crate::contract::document::Contract;
use crate::state::delivery::grant_for;
use crate::verdict::fixes::may_take_fixes;
use crate::verdict::needs::{Need, next_need};
use crate::verdict::risk::open_concerns;
use crate::verdict::veto;
use crate::verdict::waiting::awaiting_acceptance;

/// Returns the event for `command`, if the contract, the state and the evidence allow it.
pub fn admit(
    contract: &Contract,
    state: &State,
    command: Command,
    evidence: &Evidence,
    now: &Timestamp,
) -> Result<Event, Refusal> {
    let step = || plan(contract, state, now).step;
    let kind = match command {
        Command::Record(log, by) => {
            EventKind::RunRecorded(Box::new(run_log::admit(contract, state, log, by, evidence, now)?))
        }
        Command::Pause { reason, actor } => EventKind::Paused { reason, actor },
        Command::Resume => operator::may_resume(contract, state).map(|()| EventKind::Resumed)?,
        Command::ReopenPart { part, id, by } => {
            EventKind::PartReopened(operator::reopen_part(contract, state, &part, id, &by, now)?)
        }
        Command::ResolveGoal { id, by } => {
            EventKind::GoalResolved(operator::resolve_goal(contract, state, id, &by, now)?)
        }
        Command::ReopenItem { item, by } => operator::reopen_item(contract, state, item, &by)?,
        Command::Evolve { experiment, approval } => {
            strategy::judge(contract, state, experiment, approval, evidence, now)?
        }
        Command::RejectExperiment { experiment, artifact, by } => {
            strategy::abandon(contract, state, &experiment, artifact, &by, now)?
        }
        Command::RollBack { to, by } => strategy::roll_back(contract, state, to, &by, evidence, now)?,
        _ if state.execution.is_none() => return Err(refusal!(OutOfTurn, "only a managed loop takes this command")),
        Command::Invoke(invocation) => {
            let Invocation { ref seats, ref backend, jobs, .. } = invocation;
            ensure!(jobs > 0, Malformed, "there must be at least one job");
            let is_confined = backend.confines() && seats.iter().all(|seat| seat.backend.confines());
            let may_run = is_confined || !contract.safeguards().need_sandbox() || state.is_completed();
            ensure!(may_run, OutOfTurn, "the contract requires a sandbox for every agent and check");
            EventKind::Invoked(invocation)
        }
        Command::Warn { text } => EventKind::Warned { text },
        Command::Grant(grant) => grant_of(contract, state, grant)?,
        Command::Start(subject) => {
            ensure!(
                plan(contract, state, now).steps.contains(&Step::Start(subject.clone())),
                OutOfTurn,
                "the plan does not call for this run"
            );
            let about = match &subject {
                Subject::Part(id) => id.as_str(),
                Subject::Goal => "goal",
                Subject::Plan => "plan",
                Subject::Items => "discovery",
                Subject::Item(_) => "item",
                _ => "baseline",
            };
            let number = state.execution.as_ref().map_or(0, |progress| progress.runs);
            EventKind::RunStarted { run: RunId::new(format!("{number:04}-{about}")), subject }
        }
        Command::Observe(run, observation) => observe(contract, state, run, observation)?,
        Command::Guide { text, actor } => {
            ensure!(!trim(&text).is_empty(), Malformed, "guidance must not be blank");
            operator::require_unproven(state)?;
            EventKind::Guided { text, actor }
        }
        Command::Replan(change) => replan::admit(contract, state, change.0, now)?,
        Command::Wait(wait) => EventKind::Waiting(wait),
        Command::Interrupt { actor } => EventKind::Interrupted { actor },
        Command::Close { actor, applied } => {
            ensure!(!state.is_completed(), OutOfTurn, "the loop is proven, and waits for nobody");
            ensure!(contract.template().is_none(), OutOfTurn, "a recurring loop cannot be closed; pause it");
            EventKind::Closed { actor, applied }
        }
        Command::Heartbeat => EventKind::Heartbeat,
        Command::Apply(applied) => {
            ensure!(step() == Step::HandOver, OutOfTurn, "there is no proven work to apply");
            EventKind::Applied(applied)
        }
        Command::Finalize(commits) => {
            ensure!(step() == Step::HandOver, OutOfTurn, "there are no proven commits to finalize");
            EventKind::Finalized(commits)
        }
        Command::Rebase(rebase) => operator::may_rebase(state).map(|()| EventKind::Rebased(rebase))?,
        Command::HandOver(handover) => {
            ensure!(step() == Step::HandOver, OutOfTurn, "there is no proven work to hand over");
            EventKind::HandedOver(handover)
        }
        Command::Deliver(request) => {
            let is_proven =
                |head: &Snapshot| head.commit == request.commit || request.tree.as_ref() == Some(&head.tree);
            let progress = state.execution.as_ref().filter(|progress| is_proven(&progress.head));
            let progress = progress.ok_or_else(|| refusal!(Evidence, "{} is not the proven commit", request.commit))?;
            grant_for(progress, &request.destination)?;
            EventKind::Delivered(request)
        }
        Command::Stop(stop) => {
            let truthful = stop.cause != StopCause::Proven || step() == Step::Stop(stop.clone());
            ensure!(truthful, OutOfTurn, "the goal has not been proven and handed over");
            EventKind::Stopped(stop)
        }
    };
    let sequence = state.execution.as_ref().map_or(0, |progress| progress.sequence) + 1;
    Ok(Event::new(sequence, now.clone(), kind))
}

fn grant_of(contract: &Contract, state: &State, mut grant: Grant) -> Result<EventKind, Refusal> {
    // A number that JSON cannot hold turns into null.
    let is_positive = |limit: &serde_json::Value| limit.as_f64().is_some_and(|limit| limit > 0.0);
    let limits = to_value(&grant.limits);
    let positive =
        grant.attempts != Some(0) && limits.as_object().is_some_and(|limits| limits.values().all(is_positive));
    ensure!(positive, Malformed, "attempts, money, tokens and time must be more than zero");
    Globs::new(&grant.allow_edit, "").map_err(|problem| refusal!(Malformed, "{problem}"))?;
    invalid_name_glob(&grant.known_failures).map_or(Ok(()), |problem| Err(refusal!(Malformed, "{problem}")))?;
    let waiting = awaiting_acceptance(contract, state).map(|run| open_concerns(contract, run)).unwrap_or_default();
    // After a crash, the user cannot know whether an acceptance was recorded, so it may be given again.
    let progress = state.execution.as_ref();
    for ConcernRuling { id, accept, .. } in &grant.rulings {
        let is_waiting = waiting.iter().any(|concern| concern.id == *id);
        let is_repeated = *accept && progress.is_some_and(|progress| progress.positions.accepted.contains_key(id));
        ensure!(is_waiting || is_repeated, OutOfTurn, "no concern `{id}` is waiting; list them with `loopctl show`");
    }
    if let Some(id) = &grant.part {
        ensure!(contract.part(id.as_str()).is_some(), Malformed, "no Part is called `{id}`");
    }
    if let Some(given) = &mut grant.accepts_risk {
        let vetoes = state.execution.iter().flat_map(|progress| veto::standing(contract, progress));
        let risky = awaiting_acceptance(contract, state).map(|run| &run.snapshot().tree);
        let accepted = progress.and_then(|it| it.accepted_risk.as_ref().filter(|tree| **tree == it.head.tree));
        let waiting: Vec<_> = risky.into_iter().chain(accepted).chain(vetoes.map(|(veto, _)| &veto.tree)).collect();
        ensure!(!waiting.is_empty(), OutOfTurn, "there is no concern to accept and no veto to overrule");
        let tree = waiting.into_iter().find(|tree| abbreviates(given.as_str(), tree.as_str())).ok_or_else(|| {
            refusal!(Evidence, "give at least 12 digits of the tree whose concerns wait; read them with `loopctl show`")
        })?;
        given.clone_from(tree);
    }
    Ok(EventKind::Granted(grant))
}

fn observe(contract: &Contract, state: &State, id: RunId, observation: Observation) -> Result<EventKind, Refusal> {
    let open = state.execution.as_ref().and_then(|progress| Some((progress, progress.open_run(&id)?)));
    let (progress, run) = open.ok_or_else(|| refusal!(OutOfTurn, "the run {id} is not open"))?;
    let tree = &run.snapshot().tree;
    let expected = match (next_need(contract, run), &observation) {
        (Some(Need::Turn(role)), Observation::TurnStarted { seat, tree: given }) => {
            ensure!(
                role != Role::Evaluator || given == tree,
                Evidence,
                "a review of tree {given} says nothing of tree {tree}"
            );
            run.playing.is_none() && seat.role == role && progress.seats.contains(seat)
        }
        (Some(Need::Turn(_)), Observation::TurnEnded(turn)) => {
            let cost = turn.usd.unwrap_or(0.0);
            ensure!(cost.is_finite() && cost >= 0.0, Malformed, "an agent's cost must be zero or more, not {cost}");
            run.playing.as_ref() == Some(&turn.seat)
        }
        (Some(Need::Capture(_)), Observation::Captured(_))
        | (Some(Need::Discover(_)), Observation::Discovered { .. })
        | (Some(Need::Delegate(_)), Observation::ItemEnded(_))
        | (Some(_), Observation::Activity { .. } | Observation::Notice { .. }) => true,
        (Some(Need::Turn(_)), Observation::Reserved(_)) => run.playing.is_none(),
        (None | Some(Need::Inspect | Need::Check(_)), Observation::Merged { .. }) => run.capture.is_some(),
        (Some(Need::Inspect), Observation::Inspected(inspection)) => inspection.tree == *tree,
        (Some(Need::Examine(due)), Observation::Examined(reading)) => {
            let wanted = if due.is_on_work { tree } else { &progress.origin.start.tree };
            (&reading.exam, &reading.run, &reading.tree) == (&due.exam, &id, wanted)
                && reading.exit != Exit::Interrupted
        }
        (Some(Need::Check(due)), Observation::CheckStarted { command, .. }) => due.name == *command,
        (Some(Need::Check(due)), Observation::Fixed { check, .. }) => {
            due.name == *check && due.variant.is_none() && !due.is_hidden && may_take_fixes(run, check)
        }
        (Some(Need::Check(due)), Observation::CheckEnded(check)) => {
            ensure!(check.tree == *tree, Evidence, "a check on tree {} says nothing of tree {tree}", check.tree);
            due.is_answered_by(check) && check.exit != Exit::Interrupted
        }
        _ => false,
    };
    ensure!(expected, OutOfTurn, "the run {id} is not waiting for this observation");
    Ok(EventKind::Observed { run: id, observation })
}
