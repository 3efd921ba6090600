//! Folds events into state. Recording, loading and recovery all come through here.

mod concerns;
mod evolution;
mod progress;
mod rebase;
pub(crate) mod rounds;
mod turn;

use superloop_protocol::{
    ApiVersion, DailySpend, Decided, Event, EventKind, GoalFindings, GoalResult, Id, Item, ItemResult, ItemStatus,
    LastGoalEvaluation, LastResult, LedgerEntry, Lifecycle, LifecycleStatus, Part, Recorded, RunLog, RunStatus, State,
    Verdict,
};

use crate::base::text::keep_newest;
use crate::contract::document::Contract;
use crate::state::budget::spend_on;
use crate::state::evolution::initial_strategy;
use crate::state::queries::goal_attempts_spent;
use crate::verdict::risk::open_risks;
use crate::verdict::waiting::was_inconclusive;

/// A continuous loop forgets older runs; their files stay.
const LONGEST_LEDGER: usize = 1000;

/// The state of a loop to which nothing has happened. `generation` is a fresh UUID.
pub fn initial_state(contract: &Contract, generation: &str) -> State {
    let item = |part: &Part| Item {
        id: part.id.to_string(),
        status: ItemStatus::Open,
        retries: 0,
        source: Some("work-plan".into()),
        summary: Some(part.title.clone()),
        links: None,
        artifacts: Some(Vec::new()),
        last_result: Some(None),
    };
    State {
        api_version: ApiVersion::V2,
        loop_name: contract.metadata.name.to_string(),
        generation: Some(generation.to_owned()),
        contract_sha256: Some(contract.digest().clone()),
        last_run_at: None,
        paused: Some(false),
        pause_reason: Some(None),
        lifecycle: contract.is_finite().then_some(Lifecycle {
            status: LifecycleStatus::Active,
            completed_at: None,
            goal_evaluation_attempts: 0,
            last_goal_evaluation: None,
        }),
        items: contract.parts().iter().map(item).collect(),
        part_resolutions: contract.is_finite().then(Vec::new),
        goal_resolutions: contract.is_finite().then(Vec::new),
        recorded_runs: Some(Vec::new()),
        budgets: DailySpend {
            date: Some(None),
            runs_today: 0,
            runtime_minutes_today: 0.0,
            estimated_usd_today: Some(0.0),
        },
        evolution: initial_strategy(contract).as_ref().map(evolution::begin),
        execution: None,
    }
}

/// The state after an event that [`admit`](crate::admit) gave for `state`. For the approval of a
/// plan, and from then on, `contract` is the approved one.
pub fn apply(contract: &Contract, mut state: State, event: &Event) -> State {
    fold(contract, &mut state, event);
    state
}

pub(crate) fn fold(contract: &Contract, state: &mut State, event: &Event) {
    match &event.kind {
        EventKind::Created { origin, .. } => state.execution = Some(progress::begin(contract, origin, &event.at)),
        EventKind::Decided(Decided { contract_sha256: approved @ Some(_), .. }) => {
            state.items = initial_state(contract, "").items;
            state.contract_sha256.clone_from(approved);
        }
        EventKind::Amended { contract_sha256, kept, .. } => {
            let earlier = |item: &Item| state.item(&item.id).filter(|_| kept.contains(&Id::new(&item.id))).cloned();
            state.items =
                initial_state(contract, "").items.into_iter().map(|item| earlier(&item).unwrap_or(item)).collect();
            state.contract_sha256 = Some(contract_sha256.clone());
            state.lifecycle.iter_mut().for_each(|lifecycle| lifecycle.last_goal_evaluation = None);
            set_pause(state, None);
        }
        EventKind::Rebased(rebased) => {
            rebase::fold(contract, state, rebased);
            set_pause(state, None);
        }
        EventKind::RunRecorded(recorded) => record(contract, state, recorded),
        EventKind::Paused { reason, .. } => set_pause(state, Some(reason.clone())),
        EventKind::Resumed => set_pause(state, None),
        EventKind::PartReopened(resolution) => {
            state.items.iter_mut().filter(|item| item.id == resolution.part_id).for_each(reopen);
            state.part_resolutions.get_or_insert_default().push(resolution.clone());
        }
        EventKind::GoalResolved(resolution) => {
            state.goal_resolutions.get_or_insert_default().push(resolution.clone());
            set_pause(state, None);
            // Retrying the same files would not help, but a worker can add a test or remove a risk.
            let is_risky = state.execution.iter().any(|progress| !open_risks(contract, progress).is_empty());
            if is_risky || was_inconclusive(contract, state) {
                let leaves = contract.dag().leaves();
                state.items.iter_mut().filter(|item| leaves.iter().any(|id| id.as_str() == item.id)).for_each(reopen);
            }
        }
        EventKind::ItemReopened { item: id } => {
            for item in state.items.iter_mut().filter(|item| item.id == *id) {
                (item.status, item.retries) = (ItemStatus::Open, 0);
            }
        }
        _ => {}
    }
    if let (Some(rules), Some(ledger)) = (contract.evolving(), &mut state.evolution) {
        evolution::fold(rules, ledger, &event.kind);
    }
    if let Some(progress) = &mut state.execution {
        progress::fold(contract, progress, event);
    }
    rounds::fold(contract, state, event);
}

fn record(contract: &Contract, state: &mut State, Recorded { log, entry, goal }: &Recorded) {
    let ledger = state.recorded_runs.get_or_insert_default();
    ledger.push(entry.clone());
    if !contract.is_finite() {
        keep_newest(ledger, LONGEST_LEDGER);
    }
    if log.status == RunStatus::DryRun {
        return;
    }
    let today = spend_on(state, entry.finished_at.day());
    state.budgets = DailySpend {
        date: today.date,
        runs_today: today.runs_today.saturating_add(1),
        runtime_minutes_today: today.runtime_minutes_today + log.budget.runtime_minutes,
        estimated_usd_today: Some(today.estimated_usd_today.unwrap_or(0.0) + log.budget.estimated_usd),
    };
    state.last_run_at = Some(entry.finished_at.clone());
    state.paused.get_or_insert(false);
    state.pause_reason.get_or_insert(None);
    state.evolution.take_if(|_| contract.evolving().is_none());

    for result in &log.results {
        let run = contract.is_finite().then_some(entry);
        state.items.iter_mut().filter(|item| item.id == result.item_id).for_each(|item| settle(item, result, run));
    }
    discover(state, log);
    if let (Some(result), Some(findings)) = (&log.goal_evaluation, goal) {
        settle_goal(contract, state, result, findings, entry);
    }
}

/// Adds the new items: first those with a result, then the others.
fn discover(state: &mut State, log: &RunLog) {
    let judged = log.results.iter().filter_map(|result| {
        let found = log.discovered.iter().find(|found| found.id == result.item_id)?;
        Some((found, result.verdict.into(), &result.summary))
    });
    for (found, status, summary) in
        judged.chain(log.discovered.iter().map(|found| (found, ItemStatus::Open, &found.summary)))
    {
        if state.item(&found.id).is_none() {
            let (id, source, summary) = (found.id.clone(), Some(found.source.clone()), Some(summary.clone()));
            state.items.push(Item {
                id,
                status,
                retries: 0,
                source,
                summary,
                links: None,
                artifacts: None,
                last_result: None,
            });
        }
    }
}

/// Applies a result to an item. Only a Part remembers the `run` that judged it.
fn settle(item: &mut Item, result: &ItemResult, run: Option<&LedgerEntry>) {
    if (item.status, result.verdict) == (ItemStatus::Failed, Verdict::Fail) {
        item.retries += 1;
    }
    item.status = result.verdict.into();
    item.summary = Some(result.summary.clone());
    item.artifacts = match result.verdict {
        Verdict::Pass => result.artifacts.clone().or(item.artifacts.take()),
        _ => item.artifacts.as_ref().map(|_| Vec::new()),
    };
    let Some(run) = run else { return };
    item.last_result = Some(result.part_definition_sha256.clone().map(|part_definition_sha256| LastResult {
        run_id: run.run_id.clone(),
        run_artifact: run.artifact.clone(),
        run_sha256: run.sha256.clone(),
        verdict: result.verdict,
        part_definition_sha256,
        evaluator_sha256: result.evaluator.sha256.clone(),
    }));
}

fn settle_goal(
    contract: &Contract,
    state: &mut State,
    result: &GoalResult,
    findings: &GoalFindings,
    run: &LedgerEntry,
) {
    let Some(lifecycle) = &mut state.lifecycle else { return };
    lifecycle.goal_evaluation_attempts += 1;
    lifecycle.last_goal_evaluation = Some(LastGoalEvaluation {
        run_id: run.run_id.clone(),
        verdict: result.verdict,
        artifact: result.evaluator.artifact.clone(),
        sha256: result.evaluator.sha256.clone(),
        basis_sha256: result.basis_sha256.clone(),
        evaluated_at: findings.evaluated_at.clone(),
    });
    let attempts = lifecycle.goal_evaluation_attempts;
    match result.verdict {
        Verdict::Pass => {
            lifecycle.status = LifecycleStatus::Completed;
            lifecycle.completed_at = Some(run.finished_at.clone());
            return;
        }
        Verdict::Fail => {
            let reopened = contract.dag().with_dependents(&findings.affected_parts);
            for item in state.items.iter_mut().filter(|item| reopened.iter().any(|id| id.as_str() == item.id)) {
                reopen(item);
                item.retries = 0;
            }
        }
        waiting => set_pause(state, Some(format!("The Goal evaluation is {waiting}: {}", result.summary))),
    }
    // A managed loop can be granted more attempts, so it only stops.
    if state.execution.is_none() && goal_attempts_spent(contract, state) {
        let most = contract.max_goal_attempts();
        set_pause(state, Some(format!("The Goal evaluation attempts are spent ({attempts}/{most})")));
    }
}

fn reopen(item: &mut Item) {
    item.status = ItemStatus::Open;
    item.artifacts = Some(Vec::new());
    item.last_result = Some(None);
}

fn set_pause(state: &mut State, reason: Option<String>) {
    state.paused = Some(reason.is_some());
    state.pause_reason = Some(reason);
}
