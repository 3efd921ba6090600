//! The rules for a finished run, whether an engine or an outside caller wrote its log.

use superloop_protocol::{
    Budgets, Document, GoalEvaluation, GoalFindings, Id, ItemResult, ItemStatus, LedgerEntry, PartResolution, Problem,
    Progress, Recorded, RunBudget, RunLog, RunStatus, State, Subject, Timestamp, Verdict,
};

use super::evaluation;
use crate::base::refusal::{Ground, Refusal, ensure, refusal, require};
use crate::base::text::repeated;
use crate::contract::attribution::SKEW;
use crate::contract::document::Contract;
use crate::machine::command::{Filed, Recorder};
use crate::machine::evidence::Evidence;
use crate::machine::plan::plan;
use crate::machine::step::Phase;
use crate::state::budget::{accounting_day, spend_on};
use crate::state::evolution::Evolving;
use crate::state::queries::{is_workable, waiting_on};
use crate::verdict::judge::judge;
use crate::verdict::needs::next_need;

pub(super) fn admit(
    contract: &Contract,
    state: &State,
    Filed { document: log, artifact }: Filed<RunLog>,
    by: Recorder,
    evidence: &Evidence,
    now: &Timestamp,
) -> Result<Recorded, Refusal> {
    let entry = entry_of(state, &log, artifact)?;
    ensure!(state.run(&entry.run_id).is_none(), OutOfTurn, "the run {} is already on record", entry.run_id);
    let rules = Rules { contract, state, log: &log, finished_at: &entry.finished_at, by };
    let mut problems = [rules.times(now), rules.content()].concat();
    match &state.execution {
        Some(progress) => {
            let is_current = progress.open_run(&log.run_id).is_none_or(|run| run.base == progress.head);
            ensure!(
                is_current || log.status != RunStatus::Passed,
                Evidence,
                "the work was not checked on the integration commit"
            );
            rules.observed(progress)?;
        }
        None => {
            problems.extend([rules.allowed().map(|()| rules.figures())?, rules.turn(now), rules.strategy()?].concat())
        }
    }
    let goal = evaluation::admit(contract, state, &log, &entry.finished_at, evidence, &mut problems);
    if let Some(file) = &goal {
        problems.extend(evaluation::inconsistency(contract, file));
    }
    Ground::Malformed.unless_none(problems)?;
    Ok(Recorded { log: log.into_inner(), entry, goal: goal.map(findings) })
}

/// Validates a recorded run again. Limits are skipped, because they apply only when a run is first recorded.
pub(crate) fn readmit(
    contract: &Contract,
    state: &State,
    log: Document<RunLog>,
    entry: &LedgerEntry,
    evidence: &Evidence,
) -> Result<Recorded, Refusal> {
    ensure!(entry_of(state, &log, entry.artifact.clone())? == *entry, Evidence, "it differs from the ledger's entry");
    ensure!(log.started_at.millis() <= entry.finished_at.millis(), Malformed, "it finishes before it starts");
    ensure!(!state.is_completed() || log.status == RunStatus::DryRun, OutOfTurn, "it follows the loop's completion");
    for ItemResult { item_id: id, .. } in log.results.iter().filter(|_| contract.is_finite()) {
        let part = state.item(id).zip(contract.part(id));
        let in_turn =
            part.is_some_and(|(item, part)| is_workable(contract, state, item) && waiting_on(state, part).is_empty());
        ensure!(in_turn, OutOfTurn, "Part `{id}` could not be attempted then");
    }
    let is_ready = || state.items.iter().all(|item| item.status == ItemStatus::Passed);
    ensure!(
        log.goal_evaluation.is_none() || !contract.is_finite() || is_ready(),
        OutOfTurn,
        "some Part had not passed"
    );
    let mut problems = Vec::new();
    let goal = evaluation::admit(contract, state, &log, &entry.finished_at, evidence, &mut problems);
    Ground::Evidence.unless_none(problems)?;
    Ok(Recorded { log: log.into_inner(), entry: entry.clone(), goal: goal.map(findings) })
}

fn entry_of(state: &State, log: &Document<RunLog>, artifact: String) -> Result<LedgerEntry, Refusal> {
    let RunLog { run_id, loop_name, status, finished_at, .. } = &**log;
    ensure!(
        *loop_name == state.loop_name,
        Malformed,
        "the log is for the loop `{loop_name}`, not `{}`",
        state.loop_name
    );
    let finished_at = finished_at.clone().filter(|_| *status != RunStatus::Running);
    let finished_at =
        finished_at.ok_or_else(|| refusal!(Malformed, "the run needs a final `status` and a `finishedAt`"))?;
    Ok(LedgerEntry { run_id: run_id.to_string(), artifact, sha256: log.digest().clone(), finished_at, status: *status })
}

fn findings(file: GoalEvaluation) -> GoalFindings {
    let GoalEvaluation { evaluator, affected_parts, next_action, .. } = file;
    GoalFindings { evaluated_at: evaluator.evaluated_at, affected_parts, next_action }
}

/// Each figure of `budget` that is above its limit for one run.
pub(crate) fn overruns(contract: &Contract, budget: &RunBudget) -> Vec<Problem> {
    let RunBudget { runtime_minutes: minutes, items_attempted: items, estimated_usd: usd } = *budget;
    let Budgets { max_runtime_minutes: most_minutes, max_estimated_usd_per_run, .. } = contract.safety.budgets;
    let (most_items, most_usd) =
        (contract.discovery.max_items_per_run, max_estimated_usd_per_run.unwrap_or(f64::INFINITY));
    let mut problems = Vec::new();
    require!(
        problems,
        minutes <= most_minutes as f64,
        "/budget/runtimeMinutes",
        "{minutes} minutes is over the limit of {most_minutes}"
    );
    require!(
        problems,
        items <= most_items,
        "/budget/itemsAttempted",
        "{items} items is over the limit of {most_items}"
    );
    require!(problems, usd <= most_usd, "/budget/estimatedUsd", "${usd} is over the limit of ${most_usd}");
    problems
}

struct Rules<'a> {
    contract: &'a Contract,
    state: &'a State,
    log: &'a RunLog,
    finished_at: &'a Timestamp,
    by: Recorder,
}

impl Rules<'_> {
    fn times(&self, now: &Timestamp) -> Vec<Problem> {
        let Self { state, log, finished_at: finished, .. } = self;
        let (mut problems, at) = (Vec::new(), "/finishedAt");
        require!(problems, log.started_at.millis() <= finished.millis(), at, "{finished} is before `startedAt`");
        require!(
            problems,
            finished.millis() <= now.millis() + SKEW,
            at,
            "{finished} is in the future; it is now {now}"
        );
        if let Some(last) = state.last_finish() {
            require!(problems, last.millis() <= finished.millis(), at, "{finished} is before the last run, at {last}");
        }
        let in_order = accounting_day(state).is_none_or(|day| day <= finished.day());
        require!(problems, in_order, at, "the accounts of {} are closed", finished.day());
        problems
    }

    fn content(&self) -> Vec<Problem> {
        let RunLog { status, discovered, results, budget, failure, goal_evaluation, .. } = self.log;
        let (mut problems, cap) = (Vec::new(), self.contract.discovery.max_items_per_run);
        let discovered_ids: Vec<_> = discovered.iter().map(|item| &item.id).collect();
        for (at, ids) in [("/discovered", discovered_ids), ("/results", results.iter().map(|r| &r.item_id).collect())] {
            require!(problems, ids.len() <= cap, at, "has {} entries, and the limit is {cap}", ids.len());
            problems.extend(repeated(ids).map(|id| Problem::new(at, format!("`{id}` appears twice"))));
        }
        let counted = budget.items_attempted == results.len() || *status == RunStatus::BudgetExceeded;
        require!(problems, counted, "/budget/itemsAttempted", "must be the number of results, {}", results.len());

        let some_agree = results.iter().any(|result| RunStatus::from(result.verdict) == *status);
        let (fits, needs) = match (status, goal_evaluation) {
            (_, Some(goal)) => {
                (results.is_empty() && *status == goal.verdict.into(), "the Goal's verdict to agree, and no results")
            }
            (RunStatus::Passed, _) => {
                (some_agree && results.iter().all(|r| r.verdict == Verdict::Pass), "results that all pass")
            }
            (RunStatus::Failed, _) => {
                (some_agree || (results.is_empty() && failure.is_some()), "a failed result, or else a `failure`")
            }
            (RunStatus::Blocked | RunStatus::NeedsHuman, _) => (some_agree, "a result with that verdict"),
            (RunStatus::BudgetExceeded, _) => {
                let is_overrun = failure.as_ref().is_some_and(|failure| failure.kind == status.to_string())
                    && !overruns(self.contract, budget).is_empty();
                (is_overrun && results.is_empty() && discovered.is_empty(), "an overrun, and nothing else")
            }
            _ => (results.is_empty(), "an empty list of results"),
        };
        require!(problems, fits, "/status", "`{status}` needs {needs}");
        problems
    }

    /// Checks that a managed loop's log equals its gate's verdict on what the engine observed.
    /// Its limits were applied when the run was started, and what has been spent is always recorded.
    fn observed(&self, progress: &Progress) -> Result<(), Refusal> {
        let run = progress.open_run(&self.log.run_id);
        let run = run.ok_or_else(|| refusal!(Evidence, "a managed loop records only runs that its engine observed"))?;
        ensure!(run.subject != Subject::Plan, OutOfTurn, "a planner's run ends in a proposal, and has no log");
        ensure!(next_need(self.contract, run).is_none(), Evidence, "the run still lacks evidence");
        let judged = judge(self.contract, self.state, run, self.finished_at).log;
        ensure!(judged == *self.log, Evidence, "the log differs from what was observed");
        Ok(())
    }

    /// Applies a plain loop's limits, since it only learns of a run once the run is over.
    fn allowed(&self) -> Result<(), Refusal> {
        let (status, most, day) =
            (self.log.status, self.contract.safety.budgets.max_daily_runs, self.finished_at.day());
        if self.by == Recorder::Caller {
            ensure!(!self.state.is_paused(), OutOfTurn, "the loop is paused; run `loopctl resume` to continue");
            let reserved = matches!(status, RunStatus::DryRun | RunStatus::BudgetExceeded);
            ensure!(!reserved, Malformed, "only `loopd` records a run as `{status}`");
        }
        ensure!(!self.state.is_completed(), OutOfTurn, "the loop is completed");
        let has_room = status == RunStatus::DryRun || spend_on(self.state, day).runs_today < most;
        ensure!(has_room, Budget, "all {most} runs of {day} are used");
        Ok(())
    }

    fn figures(&self) -> Vec<Problem> {
        if self.log.status == RunStatus::BudgetExceeded {
            Vec::new()
        } else {
            overruns(self.contract, &self.log.budget)
        }
    }

    /// Checks that the run's items or Parts were eligible.
    fn turn(&self, now: &Timestamp) -> Vec<Problem> {
        let Self { contract, state, log, finished_at, .. } = *self;
        let (mut problems, plan) = (Vec::new(), plan(contract, state, now));
        let (judges_goal, at) = (log.goal_evaluation.is_some(), "/goalEvaluation");
        if let Some(phase) = plan.phase {
            require!(problems, log.discovered.is_empty(), "/discovered", "a finite loop discovers no items");
            require!(problems, log.status != RunStatus::NoWork, "/status", "a finite loop always has work");
            let excused = matches!(log.status, RunStatus::Failed | RunStatus::DryRun | RunStatus::BudgetExceeded);
            require!(problems, phase != Phase::Work || !judges_goal, at, "must wait until every Part has passed");
            require!(problems, phase == Phase::Work || judges_goal || excused, at, "is needed: every Part has passed");
        } else {
            require!(problems, !judges_goal, at, "a continuous loop has no Goal Gate");
        }
        for (i, ItemResult { item_id: id, .. }) in log.results.iter().enumerate() {
            let at = format!("/results/{i}/itemId");
            if plan.phase.is_some() {
                let eligible: Vec<_> = plan.eligible.iter().map(Id::as_str).collect();
                require!(
                    problems,
                    eligible.contains(&id.as_str()),
                    &at,
                    "`{id}` is not eligible. Eligible: {eligible:?}"
                );
            } else if let Some(item) = state.item(id) {
                require!(
                    problems,
                    is_workable(contract, state, item),
                    &at,
                    "`{id}` is {}, and has no attempt left",
                    item.status
                );
            } else {
                require!(
                    problems,
                    log.discovered.iter().any(|new| new.id == *id),
                    &at,
                    "`{id}` is new; list it in `discovered`"
                );
            }
            // A replay in time order would put such a run before the reopening that allowed it.
            for PartResolution { resolved_at, .. } in
                state.part_resolutions.iter().flatten().filter(|r| r.part_id == *id)
            {
                let is_later = resolved_at.millis() < finished_at.millis();
                require!(problems, is_later, "/finishedAt", "must be after `{id}` was reopened, at {resolved_at}");
            }
        }
        problems
    }

    fn strategy(&self) -> Result<Vec<Problem>, Refusal> {
        let mut problems = Vec::new();
        if self.contract.evolving().is_some() && !self.log.results.is_empty() {
            let Evolving { rules, active, .. } = Evolving::of(self.contract, self.state)?;
            let (is_active, name) = (self.log.strategy.as_ref() == Some(&active), &rules.metric.name);
            require!(
                problems,
                is_active,
                "/strategy",
                "must be version {}, with the sha256 {}",
                active.version,
                active.sha256
            );
            let is_scored = self.log.metrics.as_ref().is_some_and(|metrics| metrics.contains_key(name));
            require!(problems, is_scored || self.by == Recorder::Recovery, "/metrics", "needs a number for `{name}`");
        }
        Ok(problems)
    }
}
