//! Binds old state to its contract and its strategies.

use superloop_protocol::{Evolution, EvolutionState, ExperimentEntry, ExperimentOutcome, State, StrategyVersion};

use super::{PlainJournal, Result};
use crate::base::error::{at, damaged};
use crate::base::store::{Clock, Store};
use crate::base::text::same_set;
use crate::contract::document::Contract;
use crate::state::evolution::{archive_of, has_counters};

impl<S: Store, C: Clock> PlainJournal<S, C> {
    /// Opens a loop as it would be once migrated, and says whether that differs from what is stored.
    /// [`save`](Self::save) then stores it. `generation` is a fresh UUID, in case there is none.
    pub fn open_migrating(store: S, clock: C, contract: Contract, generation: &str) -> Result<(Self, bool)> {
        let mut journal = Self::load(store, clock, contract)?;
        let State { generation: known, contract_sha256, evolution, .. } = &journal.state;
        let is_bound = |e: &EvolutionState| {
            e.current_strategy_sha256.is_some() && e.strategy_archives.is_some() && has_counters(e)
        };
        let is_current = known.is_some()
            && contract_sha256.is_some()
            && (journal.contract.evolving().is_none() || evolution.as_ref().is_some_and(is_bound));
        if !is_current {
            journal.state.generation.get_or_insert_with(|| generation.to_owned());
            journal.state.contract_sha256.get_or_insert_with(|| journal.contract.digest().clone());
            if let (Some(rules), Some(old)) = (journal.contract.evolving(), journal.state.evolution.clone()) {
                journal.state.evolution = Some(journal.bound(rules, old)?);
            }
        }
        journal.verify()?;
        journal.verified_strategies()?;
        Ok((journal, !is_current))
    }

    /// Writes the current state to the store.
    pub fn save(&self) -> Result<()> {
        self.write_state(&self.state)
    }

    fn bound(&self, rules: &Evolution, mut state: EvolutionState) -> Result<EvolutionState> {
        let anchors = self.anchors(state.current_strategy_version)?;
        state.current_strategy_sha256 = anchors.last().map(|anchor| anchor.sha256.clone());
        state.strategy_archives = Some(anchors);
        state.runs_since_experiment.get_or_insert(state.runs_since_promotion);
        state.consecutive_failures_since_experiment.get_or_insert(state.consecutive_failures);
        if let Some(pending) = state.pending_experiment.take() {
            let is_it = |entry: &&mut ExperimentEntry| {
                entry.experiment_id == pending.experiment_id && entry.outcome == ExperimentOutcome::PendingReview
            };
            let entry = state.history.iter_mut().find(is_it);
            let entry = entry
                .ok_or_else(|| damaged(&self.layout.state, "has a pending experiment that is not in its history"))?;
            entry.outcome = ExperimentOutcome::Invalidated;
            entry.reason = Some("It was staged before experiments were bound to strategies; run it again".into());
            state.runs_since_experiment = Some(rules.trigger.after_runs);
        }
        Ok(state)
    }

    /// The archives must be one unbroken chain that ends in the active strategy.
    fn anchors(&self, active: u64) -> Result<Vec<StrategyVersion>> {
        let names = self.store.list("strategies").map_err(at("strategies"))?;
        let versions: Vec<u64> =
            names.iter().filter_map(|name| name.strip_prefix('v')?.strip_suffix(".json")?.parse().ok()).collect();
        if versions.len() as u64 != active || !same_set(versions, 1..=active) {
            return Err(damaged("strategies", format!("must hold exactly v1.json to v{active}.json")));
        }
        let mut anchors = Vec::new();
        for version in 1..=active {
            let strategy = self.strategy(&archive_of(version), version)?;
            if strategy.parent_version != (version > 1).then(|| version - 1) {
                return Err(damaged(&archive_of(version), "does not have the version before it as its parent"));
            }
            anchors.push(StrategyVersion { version, sha256: strategy.digest().clone() });
        }
        Ok(anchors)
    }
}
