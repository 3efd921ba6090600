//! What a loop should do next.

use std::collections::HashSet;
use std::time::Duration;

use superloop_protocol::*;

use crate::Contract;
use crate::gate::{next_task, shortfalls};
use crate::text::{counted, headline};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Plan {
    pub phase: Phase,
    /// The Parts that the next run may attempt: those that failed first, then in plan order.
    pub eligible: Vec<Id>,
    pub step: Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Work,
    GoalEvaluation,
    Completed,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Step {
    Start(Subject),
    /// Do this for the open run, and submit what is observed.
    Do(RunId, Task),
    /// The open run has all its evidence: put it to its gate.
    Record(RunId),
    HandOver,
    Stop(Stop),
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Task {
    /// Give the Part to a worker.
    Work(Id),
    /// Snapshot what the Part's worker left.
    Capture(Id),
    /// Run a command on the run's snapshot, for this long at most.
    Check(String, Duration),
}

pub fn plan(contract: &Contract, state: &State, now: &Timestamp) -> Plan {
    let passed: HashSet<_> = items_with(state, ItemStatus::Passed).map(|item| item.id.as_str()).collect();
    let phase = match () {
        () if state.is_completed() => Phase::Completed,
        () if passed.len() == state.items.len() => Phase::GoalEvaluation,
        () => Phase::Work,
    };
    let eligible: Vec<_> = (items_with(state, ItemStatus::Failed).chain(items_with(state, ItemStatus::Open)))
        .filter(|item| !is_exhausted(contract, state, item))
        .filter_map(|item| contract.part(&item.id))
        .filter(|part| part.depends_on.iter().all(|id| passed.contains(id.as_str())))
        .map(|part| part.id.clone())
        .take(contract.work_plan.as_ref().map_or(0, |plan| plan.max_parts_per_run))
        .collect();
    let step = next_step(contract, state, phase, eligible.first(), now).unwrap_or_else(Step::Stop);
    Plan { phase, eligible, step }
}

fn next_step(
    contract: &Contract,
    state: &State,
    phase: Phase,
    part: Option<&Id>,
    now: &Timestamp,
) -> Result<Step, Stop> {
    let progress = state.execution.as_ref();
    if phase == Phase::Completed {
        if progress.is_some_and(|progress| progress.delivery.is_none()) {
            return Ok(Step::HandOver);
        }
        return stop(StopCause::Proven, "every check passed on the final tree".into());
    }
    if let Some(progress) = progress {
        if let Some(run) = progress.open.first() {
            return match next_task(contract, progress, run) {
                None => Ok(Step::Record(run.id.clone())),
                // Work is saved whatever else has run out.
                Some(task @ Task::Capture(_)) => Ok(Step::Do(run.id.clone(), task)),
                Some(task) => may_go_on(progress, now).map(|()| Step::Do(run.id.clone(), task)),
            };
        }
        may_go_on(progress, now)?;
    }
    may_start_run(contract, state, now)?;
    match part {
        _ if progress.is_some_and(|progress| progress.baseline.is_none()) => Ok(Step::Start(Subject::Baseline)),
        _ if phase == Phase::GoalEvaluation => Ok(Step::Start(Subject::Goal)),
        Some(part) => progress.map_or(Ok(()), may_pay).map(|()| Step::Start(Subject::Part(part.clone()))),
        None => Err(stuck(contract, state)),
    }
}

fn may_go_on(progress: &Progress, now: &Timestamp) -> Result<(), Stop> {
    let spent = time_spent(progress, now);
    match (&progress.halt, progress.limits.max_time_ms.map(Duration::from_millis)) {
        (Some(halt), _) => Err(halt.clone()),
        (None, Some(limit)) if spent >= limit => {
            stop(StopCause::OutOfTime, format!("the time limit of {limit:?} is used up"))
        }
        _ => Ok(()),
    }
}

fn may_pay(progress: &Progress) -> Result<(), Stop> {
    match (progress.limits.max_usd, progress.spent.usd) {
        // Sums of cents are not exact, and a crumb left over should not buy an attempt.
        (Some(limit), spent) if spent >= limit * (1.0 - 1e-9) => {
            stop(StopCause::OutOfMoney, format!("${spent:.2} is spent, and the limit is ${limit}"))
        }
        _ => Ok(()),
    }
}

fn may_start_run(contract: &Contract, state: &State, now: &Timestamp) -> Result<(), Stop> {
    let Safety { budgets, retries, .. } = &contract.safety;
    if state.is_paused() {
        let why = state.pause_reason.clone().flatten().unwrap_or_default();
        return stop(StopCause::Paused, format!("the loop is paused: {why}"));
    }
    if spend_on(state, now.day()).runs_today >= budgets.max_daily_runs {
        return stop(
            StopCause::OutOfDailyRuns,
            format!("today's {} are used up", counted(budgets.max_daily_runs, "run")),
        );
    }
    if goal_attempts_left(contract, state) == 0 {
        return stop(
            StopCause::OutOfAttempts,
            format!("the Goal Gate is out of attempts{}", goal_failure(contract, state)),
        );
    }
    let any_exhausted = || state.items.iter().any(|item| is_exhausted(contract, state, item));
    if retries.on_repeated_failure == Escalation::StopRun && any_exhausted() {
        return Err(stuck(contract, state));
    }
    Ok(())
}

/// Why no Part can be attempted.
fn stuck(contract: &Contract, state: &State) -> Stop {
    let waits = |item: &&Item| matches!(item.status, ItemStatus::Blocked | ItemStatus::NeedsHuman);
    let mut waiting = state.items.iter().filter(waits).peekable();
    let cause = if waiting.peek().is_some() { StopCause::Blocked } else { StopCause::OutOfAttempts };
    let summary = |item: &Item| headline(item.summary.as_deref().unwrap_or_default(), 400);
    let exhausted = state.items.iter().filter(|item| is_exhausted(contract, state, item)).map(|item| {
        let why = match item.status {
            ItemStatus::Failed => format!(": {}", summary(item)),
            _ => goal_failure(contract, state),
        };
        format!("Part `{}` is out of attempts{why}", item.id)
    });
    let waiting = waiting.map(|item| format!("Part `{}` needs a human: {}", item.id, summary(item)));
    Stop { cause, reason: waiting.chain(exhausted).collect::<Vec<_>>().join("; ") }
}

fn goal_failure(contract: &Contract, state: &State) -> String {
    let run = state.execution.as_ref().and_then(|progress| progress.goal.as_ref());
    run.map_or_else(String::new, |run| format!(": at the Goal Gate, {}", shortfalls(contract, run).join("; ")))
}

fn stop<T>(cause: StopCause, reason: String) -> Result<T, Stop> {
    Err(Stop { cause, reason })
}

fn items_with(state: &State, status: ItemStatus) -> impl Iterator<Item = &Item> {
    state.items.iter().filter(move |item| item.status == status)
}

fn is_exhausted(contract: &Contract, state: &State, item: &Item) -> bool {
    match (&state.execution, item.status) {
        (Some(progress), ItemStatus::Open | ItemStatus::Failed) => {
            progress.parts.get(&Id::new(&item.id)).is_none_or(|part| part.attempts_left == 0)
        }
        (None, ItemStatus::Failed) => item.retries >= contract.safety.retries.max_retries_per_item,
        _ => false,
    }
}

pub(crate) fn goal_attempts_left(contract: &Contract, state: &State) -> u64 {
    let used = state.lifecycle.as_ref().map_or(0, |life| life.goal_evaluation_attempts);
    let granted = state.execution.as_ref().map(|progress| progress.goal_attempts_left);
    granted.unwrap_or(contract.max_goal_attempts().saturating_sub(used))
}

/// The day that the daily counters are about.
pub(crate) fn accounting_day(state: &State) -> Option<&str> {
    let date = state.budgets.date.as_ref().and_then(Option::as_deref);
    date.or(state.last_run_at.as_ref().map(Timestamp::day))
}

/// The daily counters as they read on `day`: zero on any but the accounting day.
pub(crate) fn spend_on(state: &State, day: &str) -> DailySpend {
    let date = Some(Some(day.to_owned()));
    if accounting_day(state) == Some(day) {
        return DailySpend { date, ..state.budgets };
    }
    DailySpend { date, runs_today: 0, runtime_minutes_today: 0.0, estimated_usd_today: Some(0.0) }
}

pub(crate) fn time_spent(progress: &Progress, now: &Timestamp) -> Duration {
    let uncharged = progress.charged_until.as_ref().map_or(Duration::ZERO, |until| now.since(until));
    Duration::from_millis(progress.spent.time_ms) + uncharged
}

pub(crate) fn check_timeout(limits: &Limits) -> Duration {
    limits.check_timeout_ms.map_or(Duration::from_secs(30 * 60), Duration::from_millis)
}
