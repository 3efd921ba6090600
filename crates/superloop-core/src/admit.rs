//! Decides whether a command may become an event.

mod evaluation;
pub(crate) mod experiment;
pub(crate) mod operator;
pub(crate) mod run_log;
pub(crate) mod strategy;

use superloop_protocol::*;

pub use self::operator::Attribution;
use crate::plan::{Step, Task, plan};
use crate::refusal::{Refusal, ensure, refusal};
use crate::text::trim;
use crate::{Contract, Evidence};

/// How far two clocks may disagree, in milliseconds.
pub(crate) const SKEW: i64 = 5 * 60 * 1000;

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
    /// File a finished run.
    Record(Filed<RunLog>, Recorder),
    Pause {
        reason: String,
    },
    Resume,
    /// Reopen a Part that waits for a human. `id` names this resolution.
    ReopenPart {
        part: String,
        id: String,
        by: Attribution,
    },
    /// Answer a Goal evaluation that asked for a human. `id` names this resolution.
    ResolveGoal {
        id: String,
        by: Attribution,
    },
    /// Give a stuck item of a continuous loop its attempts back.
    ReopenItem {
        item: String,
        by: Attribution,
    },
    /// File a new experiment or, with an approval, promote the pending one.
    Evolve {
        experiment: Filed<Experiment>,
        approval: Option<Filed<Approval>>,
    },
    /// Turn the pending experiment down. The decision is to be kept at `artifact`.
    RejectExperiment {
        experiment: Box<Document<Experiment>>,
        artifact: String,
        by: Attribution,
    },
    /// Make a copy of an earlier strategy the active one.
    RollBack {
        to: u64,
        by: Attribution,
    },
    Guide {
        text: String,
    },
    Interrupt,
    Heartbeat,
    HandOver(Delivery),
    Stop(Stop),
}

/// A document, and where in the loop directory it is to be kept.
#[derive(Clone, Debug)]
pub struct Filed<T> {
    pub document: Box<Document<T>>,
    pub artifact: String,
}

/// Who hands in a run log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recorder {
    Caller,
    /// Whoever ran it. Only they may report a dry run or an overrun, and no pause keeps them from
    /// charging what was spent.
    Runner,
    /// A transaction that a crash interrupted.
    Recovery,
}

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
        Command::Record(log, by) => {
            EventKind::RunRecorded(Box::new(run_log::admit(contract, state, log, by, evidence, now)?))
        }
        Command::Pause { reason } => EventKind::Paused { reason },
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
