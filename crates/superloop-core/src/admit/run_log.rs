//! The rules for a finished run, whether an engine or an outside caller wrote its log.

use superloop_protocol::*;

use super::{Refusal, ensure, evaluation, refusal};
use crate::gate::{judge, next_task};
use crate::plan::{Phase, accounting_day, plan, spend_on};
use crate::text::repeated;
use crate::{Contract, Evidence};

/// How far two clocks may disagree, in milliseconds.
pub(super) const SKEW: i64 = 5 * 60 * 1000;

pub(super) fn admit(
    contract: &Contract,
    state: &State,
    log: Document<RunLog>,
    artifact: String,
    evidence: &Evidence,
    now: &Timestamp,
) -> Result<Recorded, Refusal> {
    let RunLog { run_id, loop_name, status, .. } = &*log;
    ensure!(*loop_name == state.loop_name, Malformed, "the log is for the loop `{loop_name}`");
    let finished = log.finished_at.clone().filter(|_| *status != RunStatus::Running);
    let finished_at = finished.ok_or_else(|| refusal!(Malformed, "the run has not finished"))?;
    let is_new = state.ledger().iter().all(|entry| entry.run_id != run_id.as_str());
    ensure!(is_new, OutOfTurn, "the run {run_id} is already on record");

    times(state, &log, &finished_at, now)?;
    content(&log)?;
    match &state.execution {
        Some(progress) => observed(contract, state, progress, &log, &finished_at)?,
        None => claimed(contract, state, &log, &finished_at, now)?,
    }
    let goal = evaluation::admit(contract, state, &log, &finished_at, evidence)?;
    let sha256 = log.digest().clone();
    let entry = LedgerEntry { run_id: run_id.to_string(), artifact, sha256, finished_at, status: *status };
    Ok(Recorded { log: log.into_inner(), entry, goal })
}

fn times(state: &State, log: &RunLog, finished_at: &Timestamp, now: &Timestamp) -> Result<(), Refusal> {
    let finished = finished_at.millis();
    ensure!(log.started_at.millis() <= finished, Malformed, "the run finishes before it starts");
    ensure!(finished <= now.millis() + SKEW, Malformed, "the run finishes in the future, at {finished_at}");
    for earlier in state.last_run_at.iter().chain(state.ledger().last().map(|entry| &entry.finished_at)) {
        ensure!(earlier.millis() <= finished, OutOfTurn, "the run finishes before the last one, at {earlier}");
    }
    let in_order = accounting_day(state).is_none_or(|day| day <= finished_at.day());
    ensure!(in_order, OutOfTurn, "the run finishes on a day whose accounts are closed");
    Ok(())
}

fn content(log: &RunLog) -> Result<(), Refusal> {
    let RunLog { status, results, budget, .. } = log;
    ensure!(log.discovered.is_empty(), Malformed, "a finite loop discovers no items");
    if let Some(id) = repeated(results.iter().map(|result| &result.item_id)) {
        return Err(refusal!(Malformed, "there are two results for `{id}`"));
    }
    let counted = budget.items_attempted == results.len();
    ensure!(counted, Malformed, "`itemsAttempted` must be the number of results, {}", results.len());

    let some_result_agrees = results.iter().any(|result| RunStatus::from(result.verdict) == *status);
    let fits = match (status, &log.goal_evaluation) {
        (_, Some(goal)) => results.is_empty() && RunStatus::from(goal.verdict) == *status,
        (RunStatus::Passed, _) => some_result_agrees && results.iter().all(|result| result.verdict == Verdict::Pass),
        (RunStatus::Failed, _) => some_result_agrees || (results.is_empty() && log.failure.is_some()),
        (RunStatus::Blocked | RunStatus::NeedsHuman, _) => some_result_agrees,
        (RunStatus::DryRun, _) => results.is_empty(),
        _ => false,
    };
    ensure!(fits, Malformed, "the status `{status}` does not fit the run's results");
    Ok(())
}

/// A managed loop takes no one's word: the log must be its gate's verdict on what was observed.
/// Its limits were applied when the run was started, and what has been spent is always recorded.
fn observed(
    contract: &Contract,
    state: &State,
    progress: &Progress,
    log: &RunLog,
    at: &Timestamp,
) -> Result<(), Refusal> {
    let run = progress.open_run(&log.run_id);
    let run = run.ok_or_else(|| refusal!(Evidence, "a managed loop records only runs that its engine observed"))?;
    ensure!(next_task(contract, progress, run).is_none(), Evidence, "the run still lacks evidence");
    ensure!(judge(contract, state, run, at).log == *log, Evidence, "the log differs from what was observed");
    Ok(())
}

/// A plain loop first hears of a run when it is over, so its limits are applied here.
fn claimed(contract: &Contract, state: &State, log: &RunLog, at: &Timestamp, now: &Timestamp) -> Result<(), Refusal> {
    let Budgets { max_daily_runs, max_runtime_minutes, max_estimated_usd_per_run, .. } = contract.safety.budgets;
    ensure!(!state.is_paused(), OutOfTurn, "the loop is paused; resume it first");
    ensure!(log.status != RunStatus::DryRun, Malformed, "only the daemon records a dry run");
    let in_time = log.budget.runtime_minutes <= max_runtime_minutes as f64;
    ensure!(in_time, Budget, "the run took more than its {max_runtime_minutes} minutes");
    let limit = max_estimated_usd_per_run.unwrap_or(f64::INFINITY);
    ensure!(log.budget.estimated_usd <= limit, Budget, "the run cost more than its ${limit}");
    let runs = spend_on(state, at.day()).runs_today;
    ensure!(runs < max_daily_runs, Budget, "all {max_daily_runs} runs of {} are used", at.day());

    let plan = plan(contract, state, now);
    match (plan.phase, &log.goal_evaluation) {
        (Phase::Completed, _) => return Err(refusal!(OutOfTurn, "the loop is completed")),
        (Phase::Work, Some(_)) => return Err(refusal!(OutOfTurn, "the Goal is evaluated once every Part has passed")),
        _ => {}
    }
    for ItemResult { item_id, .. } in &log.results {
        let eligible = plan.eligible.iter().any(|id| id.as_str() == item_id);
        ensure!(eligible, OutOfTurn, "`{item_id}` is not a Part that may be attempted now");
        let reopenings = state.part_resolutions.iter().flatten().filter(|resolution| resolution.part_id == *item_id);
        for PartResolution { resolved_at, .. } in reopenings {
            let after = resolved_at.millis() < at.millis();
            ensure!(after, OutOfTurn, "the run must finish after `{item_id}` was reopened, at {resolved_at}");
        }
    }
    Ok(())
}
