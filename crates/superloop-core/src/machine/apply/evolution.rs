//! What events do to the strategy ledger.

use superloop_protocol::{
    EventKind, Evolution, EvolutionState, ExperimentOutcome, Metric, PendingExperiment, RunLog, RunStatus, Score,
    Strategy,
};

use crate::base::text::keep_newest;
use crate::state::evolution::anchor_of;

const MAX_SCORES: usize = 100;
const MAX_ENTRIES: usize = 1000;

pub(super) fn begin(strategy: &Strategy) -> EvolutionState {
    let anchor = anchor_of(strategy);
    EvolutionState {
        current_strategy_version: anchor.version,
        current_strategy_sha256: Some(anchor.sha256.clone()),
        strategy_archives: Some(vec![anchor]),
        runs_since_promotion: 0,
        consecutive_failures: 0,
        runs_since_experiment: Some(0),
        consecutive_failures_since_experiment: Some(0),
        pending_experiment: None,
        observations: Vec::new(),
        history: Vec::new(),
        rollback_history: Vec::new(),
    }
}

pub(super) fn fold(rules: &Evolution, state: &mut EvolutionState, event: &EventKind) {
    match event {
        EventKind::RunRecorded(recorded) if !recorded.log.results.is_empty() => {
            count(&rules.metric, state, &recorded.log)
        }
        EventKind::ExperimentJudged { entry, staged_at, promoted } => {
            state.history.retain(|earlier| earlier.experiment_id != entry.experiment_id);
            state.history.push((**entry).clone());
            keep_newest(&mut state.history, MAX_ENTRIES);
            conclude(state);
            state.pending_experiment = staged_at.clone().map(|staged_at| PendingExperiment {
                experiment_id: entry.experiment_id.clone(),
                sha256: entry.sha256.clone(),
                baseline_version: entry.baseline_version,
                candidate_version: entry.candidate_version,
                staged_at,
            });
            promoted.iter().for_each(|strategy| activate(state, strategy));
        }
        EventKind::ExperimentAbandoned(decision) => {
            let id = state.pending_experiment.as_ref().map(|pending| &pending.experiment_id);
            for entry in state.history.iter_mut().filter(|entry| Some(&entry.experiment_id) == id) {
                (entry.outcome, entry.decision) = (ExperimentOutcome::Abandoned, Some(decision.clone()));
            }
            conclude(state);
        }
        EventKind::RolledBack { entry, restored } => {
            state.rollback_history.push(entry.clone());
            keep_newest(&mut state.rollback_history, MAX_ENTRIES);
            conclude(state);
            activate(state, restored);
        }
        _ => {}
    }
}

fn count(metric: &Metric, state: &mut EvolutionState, log: &RunLog) {
    let failures = |so_far: u64| if log.status == RunStatus::Passed { 0 } else { so_far + 1 };
    state.runs_since_promotion += 1;
    state.consecutive_failures = failures(state.consecutive_failures);
    state.runs_since_experiment = state.runs_since_experiment.map(|runs| runs + 1);
    state.consecutive_failures_since_experiment = state.consecutive_failures_since_experiment.map(failures);
    state.observations.extend(log.metrics.as_ref().and_then(|metrics| metrics.get(&metric.name)).map(|&score| Score {
        run_id: log.run_id.to_string(),
        metric: metric.name.clone(),
        score,
        strategy_version: Some(state.current_strategy_version),
        strategy_sha256: state.current_strategy_sha256.clone(),
    }));
    keep_newest(&mut state.observations, MAX_SCORES);
}

/// Resets the triggers, so that the next experiment needs new runs.
fn conclude(state: &mut EvolutionState) {
    (state.runs_since_experiment, state.consecutive_failures_since_experiment) = (Some(0), Some(0));
    state.pending_experiment = None;
}

fn activate(state: &mut EvolutionState, strategy: &Strategy) {
    let anchor = anchor_of(strategy);
    (state.current_strategy_version, state.current_strategy_sha256) = (anchor.version, Some(anchor.sha256.clone()));
    (state.runs_since_promotion, state.consecutive_failures) = (0, 0);
    let anchors = state.strategy_archives.get_or_insert_default();
    anchors.retain(|earlier| earlier.version != anchor.version);
    anchors.push(anchor);
    anchors.sort_by_key(|anchor| anchor.version);
    keep_newest(anchors, MAX_ENTRIES);
}
