//! What a loop should do next.

use std::collections::HashSet;
use std::time::Duration;

use superloop_protocol::*;

use crate::admit::operator::unresolved;
use crate::budget::{Launch, spend_on};
use crate::gate::{INCONCLUSIVE, failure_reasons, is_inconclusive, risks};
use crate::review::is_reviewed;
use crate::schedule::Scheduler;
use crate::stall::MAX_IDLE_ATTEMPTS;
use crate::text::{counted, headline};
use crate::{Check, Contract};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Plan {
    /// `None` for a continuous loop.
    pub phase: Option<Phase>,
    /// The Parts that the next run may attempt: those that failed first, then in plan order.
    pub eligible: Vec<Id>,
    /// Every reason why no new run may start.
    pub obstacles: Vec<Stop>,
    /// The first of `steps` or, if there is none, why not.
    pub step: Step,
    /// All that can be done now, side by side. A task stays here until its result is observed; one that
    /// goes before then is no longer wanted.
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Work,
    GoalEvaluation,
    Completed,
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Step {
    Start(Subject),
    /// Do this for the open run, and submit what is observed.
    Do(RunId, Task),
    /// The open run has all its evidence: put it to its gate.
    Record(RunId),
    /// The plan was approved in advance: put that on record.
    Approve,
    /// Every agent that could go on is resting.
    Wait(Wait),
    HandOver,
    Stop(Stop),
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Task {
    /// Give an agent its turn.
    Play(Launch),
    /// Snapshot what the Part's worker left.
    Capture(Id),
    /// Merge the worker's snapshot onto this one.
    Merge(Snapshot),
    /// Compare the run's snapshot with the starting tree, and say what that shows.
    Inspect,
    /// Run a check, for this long at most.
    Check(Check, Duration),
    /// Run one command of a diagnosis, for this long at most.
    #[doc(hidden)]
    Examine(crate::ProbeRun, Duration),
    /// Run a recurring loop's discovery command on the last commit, for this long at most.
    Discover(String, Duration),
    /// Run the loop of this name until it stops, starting it if need be.
    Delegate(Name),
}

pub fn plan(contract: &Contract, state: &State, now: &Timestamp) -> Plan {
    let passed: HashSet<_> = items_with(state, ItemStatus::Passed).map(|item| item.id.as_str()).collect();
    let phase = contract.is_finite().then(|| match () {
        () if state.is_completed() => Phase::Completed,
        () if passed.len() == state.items.len() => Phase::GoalEvaluation,
        () => Phase::Work,
    });
    let mut eligible: Vec<_> = (items_with(state, ItemStatus::Failed).chain(items_with(state, ItemStatus::Open)))
        .filter(|item| is_workable(contract, state, item))
        .filter_map(|item| contract.part(&item.id))
        .filter(|part| part.depends_on.iter().all(|id| passed.contains(id.as_str())))
        .map(|part| part.id.clone())
        .collect();
    let obstacles = obstacles(contract, state, phase, &eligible, now);
    let is_held = contract.plan_request().is_some_and(|plan_request| plan_request.held.is_some());
    let is_unchecked = |progress: &Progress| {
        (progress.baseline.is_none() || progress.is_baseline_stale) && contract.has_checks() && !is_held
    };
    let subject = match (phase, eligible.first()) {
        _ if state.execution.as_ref().is_some_and(is_unchecked) => Subject::Baseline,
        _ if contract.plan_request().is_some() => Subject::Plan,
        (None, _) => Subject::Items,
        (_, Some(part)) => Subject::Part(part.clone()),
        (_, None) => Subject::Goal,
    };
    let start = obstacles.first().cloned().map_or(Ok(subject), Err);
    let nexts = match &state.execution {
        Some(progress @ Progress { rounds: Some(rounds), .. }) => {
            vec![Scheduler { contract, state, progress, now }.round(rounds)]
        }
        Some(progress) if !state.is_completed() => Scheduler { contract, state, progress, now }.steps(start, &eligible),
        Some(progress) => vec![progress.handover.as_ref().map_or(Ok(Some(Step::HandOver)), |_| Err(proven(contract)))],
        None => vec![start.map(|subject| Some(Step::Start(subject)))],
    };
    let (waits, steps): (Vec<_>, Vec<_>) =
        nexts.iter().flatten().flatten().cloned().partition(|step| matches!(step, Step::Wait(_)));
    let stop = nexts
        .into_iter()
        .find_map(Result::err)
        .unwrap_or(Stop { cause: StopCause::Error, reason: "no run can go on".into() });
    let step = steps.first().or(waits.first()).cloned().unwrap_or(Step::Stop(stop));
    eligible.truncate(contract.work_plan.as_ref().map_or(0, |plan| plan.max_parts_per_run));
    Plan { phase, eligible, obstacles, step, steps }
}

/// Whether the last run of the Goal Gate could tell nothing.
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

fn obstacles(contract: &Contract, state: &State, phase: Option<Phase>, eligible: &[Id], now: &Timestamp) -> Vec<Stop> {
    let Safety { budgets: Budgets { max_daily_runs, .. }, retries, .. } = &contract.safety;
    let mut stops = Vec::from_iter(paused(contract, state));
    let mut add = |cause, reason| stops.push(Stop { cause, reason });
    if spend_on(state, now.day()).runs_today >= *max_daily_runs {
        add(StopCause::OutOfDailyRuns, format!("the daily limit of {} is reached", counted(*max_daily_runs, "run")));
    }
    let exhausted = state.items.iter().find(|item| is_exhausted(contract, state, item));
    if let Some(Item { id, .. }) = exhausted.filter(|_| retries.on_repeated_failure == Escalation::StopRun) {
        add(
            StopCause::OutOfAttempts,
            format!("`{}` is out of attempts, which under `stop-run` stops the loop", headline(id, 200)),
        );
    }
    match phase {
        Some(Phase::Completed) => add(StopCause::Proven, "the Goal Gate has passed, so the loop is completed".into()),
        Some(Phase::Work) if eligible.is_empty() => stops.push(stuck(contract, state)),
        _ => {}
    }
    if goal_attempts_spent(contract, state) {
        let reason = format!("the Goal Gate is out of attempts{}", goal_failure(contract, state));
        stops.push(Stop { cause: StopCause::OutOfAttempts, reason });
    }
    stops
}

fn proven(contract: &Contract) -> Stop {
    let reason = match (!contract.has_checks(), is_reviewed(contract, &Subject::Goal)) {
        (true, _) => "the evaluator passed the final tree",
        (false, true) => "every check passed on the final tree, and the evaluator agreed",
        (false, false) => "every check passed on the final tree",
    };
    Stop { cause: StopCause::Proven, reason: reason.into() }
}

/// Why no Part can be attempted.
fn stuck(contract: &Contract, state: &State) -> Stop {
    let waiting: Vec<_> = state.items.iter().filter(|item| item.status.waits_for_human()).collect();
    let exhausted: Vec<_> = state.items.iter().filter(|item| is_exhausted(contract, state, item)).collect();
    let cause = match () {
        () if !waiting.is_empty() => StopCause::Blocked,
        () if exhausted.iter().any(|item| is_stalled(state, item)) => StopCause::NoProgress,
        () => StopCause::OutOfAttempts,
    };
    let summary = |item: &Item| headline(item.summary.as_deref().unwrap_or_default(), 800);
    let exhausted = exhausted.into_iter().map(|item| {
        let why = match item.status {
            ItemStatus::Failed => format!(": {}", summary(item)),
            _ => goal_failure(contract, state),
        };
        match is_stalled(state, item) {
            true => format!("Part `{}` made no progress in {MAX_IDLE_ATTEMPTS} attempts{why}", item.id),
            false => format!("Part `{}` is out of attempts{why}", item.id),
        }
    });
    let waiting = waiting.into_iter().map(|item| format!("Part `{}` needs a human: {}", item.id, summary(item)));
    Stop { cause, reason: waiting.chain(exhausted).collect::<Vec<_>>().join("; ") }
}

/// Whether it has attempts left, and would only waste them.
pub(crate) fn is_stalled(state: &State, item: &Item) -> bool {
    let part = state.execution.as_ref().and_then(|progress| progress.parts.get(&Id::new(&item.id)));
    part.is_some_and(|part| part.attempts_left > 0 && part.idle >= MAX_IDLE_ATTEMPTS)
}

fn goal_failure(contract: &Contract, state: &State) -> String {
    let run = state.execution.as_ref().and_then(|progress| progress.goal.as_ref());
    run.map_or_else(String::new, |run| format!(": at the Goal Gate, {}", failure_reasons(contract, run).join("; ")))
}

fn items_with(state: &State, status: ItemStatus) -> impl Iterator<Item = &Item> {
    state.items.iter().filter(move |item| item.status == status)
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
