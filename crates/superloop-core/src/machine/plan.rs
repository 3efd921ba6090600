//! What a loop should do next.

use std::collections::HashSet;

use superloop_protocol::{
    Budgets, CheckResult, Escalation, Exit, Id, Item, ItemStatus, Progress, Safety, State, Stop, StopCause, Subject,
    Timestamp,
};

use super::schedule::Scheduler;
use super::step::{Phase, Plan, Step};
use crate::base::text::{counted, headline};
use crate::contract::document::{Contract, is_reviewed};
use crate::state::budget::spend_on;
use crate::state::queries::{MAX_IDLE_ATTEMPTS, goal_attempts_spent, is_exhausted, is_stalled, is_workable};
use crate::verdict::needs::failure_reasons;
use crate::verdict::waiting::paused;

/// Decides what the loop should do at `now`. It is pure: the same arguments give the same plan.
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
        Some(progress) => {
            vec![progress.handover.as_ref().map_or(Ok(Some(Step::HandOver)), |_| Err(proven(contract, progress)))]
        }
        None => vec![start.map(|subject| Some(Step::Start(subject)))],
    };
    let (waits, steps): (Vec<_>, Vec<_>) =
        nexts.iter().flatten().flatten().cloned().partition(|step| matches!(step, Step::Wait(_)));
    let stop = nexts
        .into_iter()
        .find_map(Result::err)
        .unwrap_or(Stop { cause: StopCause::Error, reason: "no run can continue".into() });
    let step = steps.first().or(waits.first()).cloned().unwrap_or(Step::Stop(stop));
    eligible.truncate(contract.work_plan.as_ref().map_or(0, |plan| plan.max_parts_per_run));
    Plan { phase, eligible, obstacles, step, steps }
}

pub(crate) fn obstacles(
    contract: &Contract,
    state: &State,
    phase: Option<Phase>,
    eligible: &[Id],
    now: &Timestamp,
) -> Vec<Stop> {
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

fn proven(contract: &Contract, progress: &Progress) -> Stop {
    let is_red = |check: &CheckResult| check.variant.is_none() && check.exit != Exit::SUCCESS;
    let reason = match (!contract.has_checks(), is_reviewed(contract, &Subject::Goal)) {
        _ if progress.goal.iter().flat_map(|run| &run.checks).any(is_red) => {
            "the checks passed on the final tree, except for tests that may keep failing"
        }
        _ if progress.vetoes.iter().any(|veto| veto.is_overruled && veto.tree == progress.head.tree) => {
            "no check failed on the final tree, and a human overruled the evaluator's veto"
        }
        (true, _) => "the evaluator passed the final tree",
        (false, true) => "every check passed on the final tree, and the evaluator agreed",
        (false, false) => "every check passed on the final tree",
    };
    Stop { cause: StopCause::Proven, reason: reason.into() }
}

/// Explains why no Part can be attempted.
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

fn goal_failure(contract: &Contract, state: &State) -> String {
    let run = state.execution.as_ref().and_then(|progress| progress.goal.as_ref());
    run.map_or_else(String::new, |run| format!(": at the Goal Gate, {}", failure_reasons(contract, run).join("; ")))
}

fn items_with(state: &State, status: ItemStatus) -> impl Iterator<Item = &Item> {
    state.items.iter().filter(move |item| item.status == status)
}
