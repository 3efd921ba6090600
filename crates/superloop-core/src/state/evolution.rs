//! Queries on the strategy ledger.

use superloop_protocol::{
    ApiVersion, Digest, Document, Evolution, EvolutionState, EvolutionTrigger, Experiment, ExperimentEntry, LoopSpec,
    PendingExperiment, PromotionMode, Recommendation, State, Strategy, StrategyVersion, to_value,
};

use crate::base::refusal::{Refusal, ensure, refusal};
use crate::base::text::counted;

/// The path at which a version of the strategy is archived.
pub(crate) fn archive_of(version: u64) -> String {
    format!("strategies/v{version}.json")
}

pub(crate) fn initial_strategy(spec: &LoopSpec) -> Option<Strategy> {
    Some(Strategy {
        api_version: ApiVersion::V2,
        loop_name: spec.metadata.name.to_string(),
        version: 1,
        instructions: spec.evolving()?.initial_strategy.clone(),
        // The protocol fixes this text, since it enters the digest.
        hypothesis: Some("Initial task strategy from loop.yaml".into()),
        parent_version: None,
        created_at: None,
    })
}

pub(crate) fn anchor_of(strategy: &Strategy) -> StrategyVersion {
    StrategyVersion { version: strategy.version, sha256: Digest::of_value(&to_value(strategy)) }
}

/// Only state that has yet to be migrated lacks the trigger counters.
pub(crate) fn has_counters(state: &EvolutionState) -> bool {
    state.runs_since_experiment.is_some() && state.consecutive_failures_since_experiment.is_some()
}

/// An evolving loop's rules and current state.
pub(crate) struct Evolving<'a> {
    pub(crate) rules: &'a Evolution,
    pub(crate) state: &'a EvolutionState,
    pub(crate) active: StrategyVersion,
}

impl<'a> Evolving<'a> {
    pub(crate) fn of(spec: &'a LoopSpec, state: &'a State) -> Result<Self, Refusal> {
        let rules = spec.evolving().ok_or_else(|| refusal!(OutOfTurn, "the contract does not enable `evolution`"))?;
        let state = state.evolution.as_ref();
        let (state, sha256) = (state.zip(state.and_then(|state| state.current_strategy_sha256.clone())))
            .ok_or_else(|| refusal!(Malformed, "the state names no active strategy; run `loopctl migrate`"))?;
        Ok(Self { rules, state, active: StrategyVersion { version: state.current_strategy_version, sha256 } })
    }

    /// Why an experiment is due; empty if none is.
    pub(crate) fn triggers(&self) -> Vec<String> {
        let EvolutionTrigger { after_runs, consecutive_failures } = self.rules.trigger;
        let counters = [
            (self.state.runs_since_experiment, after_runs, "run"),
            (self.state.consecutive_failures_since_experiment, consecutive_failures, "consecutive failure"),
        ];
        let met = counters.into_iter().filter_map(|(count, least, noun)| Some((count.filter(|n| *n >= least)?, noun)));
        met.map(|(count, noun)| format!("{} since the last experiment", counted(count, noun))).collect()
    }

    pub(crate) fn takes_experiment(&self) -> Result<(), Refusal> {
        self.none_pending()?;
        let EvolutionTrigger { after_runs, consecutive_failures: failures } = self.rules.trigger;
        let is_due = !self.triggers().is_empty();
        ensure!(is_due, OutOfTurn, "no experiment is due before {after_runs} runs, or {failures} failures in a row");
        Ok(())
    }

    pub(crate) fn entry(&self, id: &str) -> Option<&'a ExperimentEntry> {
        self.state.history.iter().find(|entry| entry.experiment_id == id)
    }

    /// The pending experiment, which must be exactly this one.
    pub(crate) fn pending(&self, experiment: &Document<Experiment>) -> Result<&'a PendingExperiment, Refusal> {
        let pending = self.state.pending_experiment.as_ref();
        let pending = pending.ok_or_else(|| refusal!(OutOfTurn, "no experiment is pending"))?;
        let is_it =
            pending.experiment_id == experiment.experiment_id.as_str() && pending.sha256 == *experiment.digest();
        ensure!(
            is_it,
            OutOfTurn,
            "the pending experiment is `{}`, with the digest {}",
            pending.experiment_id,
            pending.sha256
        );
        Ok(pending)
    }

    pub(crate) fn none_pending(&self) -> Result<(), Refusal> {
        self.state.pending_experiment.as_ref().map_or(Ok(()), |PendingExperiment { experiment_id: id, .. }| {
            Err(refusal!(OutOfTurn, "the experiment `{id}` is pending; approve or reject it first"))
        })
    }

    pub(crate) fn needs_review(&self, experiment: &Experiment) -> bool {
        self.rules.promotion.mode == PromotionMode::HumanReview
            || experiment.recommendation == Recommendation::NeedsHuman
    }
}
