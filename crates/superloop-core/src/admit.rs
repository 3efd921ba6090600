//! Decides whether a command may become an event.

mod evaluation;
mod run_log;

use superloop_protocol::*;

use crate::plan::{Step, Task, goal_attempts_left, plan};
use crate::text::{same_role, trim};
use crate::{Contract, Evidence};

/// Something that an engine or an operator wants to put on record.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Command {
    /// An engine takes the loop up, with the worker that it names.
    Invoke {
        worker: String,
    },
    Grant(Grant),
    /// Open the run that the plan calls for.
    Start(Subject),
    Observe(RunId, Observation),
    /// File a finished run, whose log is kept at `artifact`.
    Record {
        log: Box<Document<RunLog>>,
        artifact: String,
    },
    Pause {
        reason: String,
    },
    Resume,
    /// Reopen a Part that waits for a human. `id` names this resolution.
    ReopenPart {
        part: Id,
        id: String,
        actor: String,
        reason: String,
    },
    Guide {
        text: String,
    },
    Interrupt,
    Heartbeat,
    HandOver(Delivery),
    Stop(Stop),
}

/// Why a command was not admitted. A refusal changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub(crate) ground: Ground,
    pub(crate) message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ground {
    /// The command contradicts itself or the protocol.
    Malformed,
    /// It does not suit where the loop stands.
    OutOfTurn,
    Budget,
    Evidence,
}

impl Refusal {
    /// One of `malformed`, `out-of-turn`, `budget` and `evidence`. The message is free to change.
    pub fn code(&self) -> &'static str {
        match self.ground {
            Ground::Malformed => "malformed",
            Ground::OutOfTurn => "out-of-turn",
            Ground::Budget => "budget",
            Ground::Evidence => "evidence",
        }
    }
}

macro_rules! refusal {
    ($ground:ident, $($message:tt)+) => {
        $crate::admit::Refusal { ground: $crate::admit::Ground::$ground, message: format!($($message)+) }
    };
}

macro_rules! ensure {
    ($holds:expr, $($refusal:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::admit::refusal!($($refusal)+));
        }
    };
}

pub(crate) use {ensure, refusal};

/// The event that `command` amounts to, if the contract, the state and the evidence allow it.
pub fn admit(
    contract: &Contract,
    state: &State,
    command: Command,
    evidence: &Evidence,
    now: &Timestamp,
) -> Result<Event, Refusal> {
    let step = || plan(contract, state, now).step;
    let kind = match command {
        Command::Record { log, artifact } => {
            EventKind::RunRecorded(Box::new(run_log::admit(contract, state, *log, artifact, evidence, now)?))
        }
        Command::Pause { reason } => EventKind::Paused { reason },
        Command::Resume => resume(contract, state)?,
        Command::ReopenPart { part, id, actor, reason } => reopen(contract, state, &part, id, &actor, &reason, now)?,
        _ if state.execution.is_none() => return Err(refusal!(OutOfTurn, "only a managed loop takes this command")),
        Command::Invoke { worker } => EventKind::Invoked { worker },
        Command::Grant(grant) => grant_of(grant)?,
        Command::Start(subject) => {
            ensure!(step() == Step::Start(subject.clone()), OutOfTurn, "the plan does not call for this run");
            let about = match &subject {
                Subject::Part(id) => id.as_str(),
                Subject::Goal => "goal",
                _ => "baseline",
            };
            EventKind::RunStarted { run: RunId::new(format!("{:04}-{about}", state.ledger().len())), subject }
        }
        Command::Observe(run, observation) => observe(contract, state, run, observation)?,
        Command::Guide { text } => {
            ensure!(!trim(&text).is_empty(), Malformed, "guidance must not be blank");
            EventKind::Guided { text }
        }
        Command::Interrupt => EventKind::Interrupted,
        Command::Heartbeat => EventKind::Heartbeat,
        Command::HandOver(delivery) => {
            ensure!(step() == Step::HandOver, OutOfTurn, "there is no proven work to hand over");
            EventKind::HandedOver(delivery)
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

fn grant_of(grant: Grant) -> Result<EventKind, Refusal> {
    let Limits { max_usd, max_time_ms, check_timeout_ms, .. } = grant.limits;
    let positive = max_usd.is_none_or(|usd| usd.is_finite() && usd > 0.0)
        && ![grant.attempts, max_time_ms, check_timeout_ms].contains(&Some(0));
    ensure!(positive, Malformed, "attempts, money and time must be more than zero");
    Ok(EventKind::Granted(grant))
}

fn observe(contract: &Contract, state: &State, id: RunId, observation: Observation) -> Result<EventKind, Refusal> {
    let open = state.execution.as_ref().and_then(|progress| Some((progress, progress.open_run(&id)?)));
    let (progress, run) = open.ok_or_else(|| refusal!(OutOfTurn, "the run {id} is not open"))?;
    let expected = match (crate::gate::next_task(contract, progress, run), &observation) {
        (Some(Task::Work(_)), Observation::WorkerStarted { .. }) => run.given.is_none(),
        (Some(Task::Work(_)), Observation::WorkerEnded(work)) => {
            let cost = work.reply.cost_usd.unwrap_or(0.0);
            ensure!(cost.is_finite() && cost >= 0.0, Malformed, "a worker's cost must be zero or more, not {cost}");
            run.given.is_some()
        }
        (Some(Task::Capture(_)), Observation::Captured(_))
        | (Some(_), Observation::Activity { .. } | Observation::Notice { .. }) => true,
        (Some(Task::Check(due, _)), Observation::CheckStarted { command }) => due == *command,
        (Some(Task::Check(due, _)), Observation::CheckEnded(check)) => {
            let tree = &run.snapshot().tree;
            ensure!(check.tree == *tree, Evidence, "a check on tree {} says nothing of tree {tree}", check.tree);
            due == check.command && check.exit != Exit::Interrupted
        }
        _ => false,
    };
    ensure!(expected, OutOfTurn, "the run {id} is not waiting for this observation");
    Ok(EventKind::Observed { run: id, observation })
}

fn resume(contract: &Contract, state: &State) -> Result<EventKind, Refusal> {
    let spent = state.execution.is_none() && !state.is_completed() && goal_attempts_left(contract, state) == 0;
    ensure!(!spent, Budget, "the Goal Gate's attempts are spent, so the loop stays paused");
    let last = state.lifecycle.as_ref().and_then(|life| life.last_goal_evaluation.as_ref());
    let unresolved = last.is_some_and(|last| {
        matches!(last.verdict, Verdict::Blocked | Verdict::NeedsHuman)
            && state.goal_resolutions.iter().flatten().all(|resolution| resolution.evidence_run_id != last.run_id)
    });
    ensure!(!unresolved, OutOfTurn, "the last Goal evaluation waits for a human; resolve it first");
    Ok(EventKind::Resumed)
}

fn reopen(
    contract: &Contract,
    state: &State,
    part: &Id,
    id: String,
    actor: &str,
    reason: &str,
    now: &Timestamp,
) -> Result<EventKind, Refusal> {
    let (actor, reason) = (trim(actor), trim(reason));
    let roles = [&contract.handoff.worker, &contract.verification.evaluator, contract.goal_evaluator()];
    let independent = !actor.is_empty() && !roles.iter().any(|role| same_role(role, actor));
    ensure!(independent, Malformed, "the actor must be named, and be neither worker nor evaluator");
    ensure!(reason.chars().count() >= 3, Malformed, "the reason must have at least 3 characters");
    let resolutions = state.part_resolutions.as_ref().map_or(0, Vec::len);
    ensure!(resolutions < 1000, Budget, "this loop has used its 1000 reopenings");

    let item = state.item(part.as_str()).ok_or_else(|| refusal!(Malformed, "no Part is called `{part}`"))?;
    let (from_status, last) = match (item.status, item.last_result.clone().flatten()) {
        (ItemStatus::Blocked, Some(last)) => (Waiting::Blocked, last),
        (ItemStatus::NeedsHuman, Some(last)) => (Waiting::NeedsHuman, last),
        (status, _) => return Err(refusal!(OutOfTurn, "Part `{part}` is {status}, and waits for no human")),
    };
    Ok(EventKind::PartReopened(PartResolution {
        id,
        part_id: part.to_string(),
        from_status,
        actor: actor.to_owned(),
        reason: reason.to_owned(),
        evidence_run_id: last.run_id,
        evidence_run_artifact: last.run_artifact,
        evidence_run_sha256: last.run_sha256,
        resolved_at: now.clone(),
    }))
}
