//! Hands experiments, approvals and rollbacks to `admit`, and answers a repeated experiment from the
//! record.

use superloop_protocol::{
    Approval, Digest, Document, Experiment, ExperimentEntry, ExperimentOutcome, LedgerEntry, RunLog, State, Strategy,
};

use super::{PlainJournal, Result};
use crate::base::error::{changed, damaged};
use crate::base::refusal::{Ground, refusal};
use crate::base::store::{Clock, Store, read, read_if_any};
use crate::contract::attribution::Attribution;
use crate::machine::admit::experiment::file_problems;
use crate::machine::admit::strategy::{approval, approves, reference_to};
use crate::machine::command::{Command, Filed};
use crate::state::evolution::Evolving;

const MAX_RUNS_STUDIED: usize = 200;

impl<S: Store, C: Clock> PlainJournal<S, C> {
    /// Files an experiment or, given an approval, promotes the pending one. Submitting the same
    /// again changes nothing. Returns its entry in the history.
    pub fn evolve(
        &mut self,
        experiment: Document<Experiment>,
        approval: Option<Document<Approval>>,
    ) -> Result<ExperimentEntry> {
        let id = experiment.experiment_id.to_string();
        let known = self.evolving()?.entry(&id).cloned();
        let artifact = match &known {
            Some(entry) if entry.sha256 == *experiment.digest() => self.stored_experiment(entry)?.artifact,
            Some(_) => {
                return Err(
                    refusal!(OutOfTurn, "another experiment is on record as `{id}`; give this one its own id").into()
                );
            }
            None => self.layout.experiment(&id, ""),
        };
        let given = approval.as_ref().map(|approval| approval.digest().clone());
        let approval = approval
            .map(|document| Filed { document: Box::new(document), artifact: self.layout.experiment(&id, ".approval") });
        let filed = Filed { document: Box::new(experiment.clone()), artifact: artifact.clone() };
        let command = Command::Evolve { experiment: filed, approval };
        match known {
            Some(entry) if entry.outcome != ExperimentOutcome::PendingReview || given.is_none() => {
                self.evidence.gather(&self.store, &self.state, &command);
                Ground::Evidence.unless_none(file_problems(&experiment, &self.evidence))?;
                self.verify_approval(&entry, &experiment, given)?;
                return Ok(ExperimentEntry { artifact: Some(artifact), ..entry });
            }
            Some(_) => {}
            None => self.vacant(&artifact)?,
        }
        self.submit(command)?;
        Ok(self.evolving()?.entry(&id).cloned().expect("an admitted experiment enters the history"))
    }

    fn verify_approval(
        &self,
        entry: &ExperimentEntry,
        experiment: &Document<Experiment>,
        given: Option<Digest>,
    ) -> Result<()> {
        if let Some(recorded) = &entry.approval {
            let document = Box::new(read(&self.store, &recorded.artifact)?.parse::<Approval>()?);
            if !approves(&document, experiment)
                || reference_to(Filed { document, artifact: recorded.artifact.clone() }) != *recorded
            {
                return Err(changed(&recorded.artifact));
            }
        } else if entry.outcome == ExperimentOutcome::Promoted && self.evolving()?.needs_review(experiment) {
            return Err(damaged(&self.layout.state, "has no approval for a promotion that needed one"));
        }
        if given.is_some_and(|given| entry.approval.as_ref().is_none_or(|recorded| recorded.sha256 != given)) {
            return Err(
                refusal!(OutOfTurn, "the experiment is already {}, and not by this approval", entry.outcome).into()
            );
        }
        Ok(())
    }

    /// An approval of the pending experiment. It changes nothing until it is given to `evolve`.
    pub fn approval(&self, experiment: &Document<Experiment>, by: &Attribution) -> Result<Document<Approval>> {
        Ok(approval(&self.contract, &self.state, experiment, by, &self.clock.now())?)
    }

    /// Turns the pending experiment down, and returns where the decision is kept.
    pub fn reject(&mut self, experiment: Document<Experiment>, by: Attribution) -> Result<String> {
        self.evolving()?.pending(&experiment)?;
        self.pending_experiment(&self.state)?;
        let artifact = self.layout.experiment(experiment.experiment_id.as_str(), ".decision");
        self.submit(Command::RejectExperiment { experiment: Box::new(experiment), artifact: artifact.clone(), by })?;
        Ok(artifact)
    }

    /// Activates a copy of an earlier strategy, and returns its new version.
    pub fn roll_back(&mut self, to: u64, by: Attribution) -> Result<u64> {
        self.evolving()?;
        self.submit(Command::RollBack { to, by })?;
        Ok(self.evolving()?.active.version)
    }

    /// The active strategy, and the logs of the latest runs, newest first.
    pub(crate) fn recent_history(&self) -> Result<(Strategy, Vec<RunLog>)> {
        let baseline = self.strategy(&self.layout.strategy, self.evolving()?.active.version)?.into_inner();
        let log = |entry: &LedgerEntry| match read(&self.store, &entry.artifact)?.parse::<RunLog>()? {
            log if *log.digest() == entry.sha256 => Ok(log.into_inner()),
            _ => Err(changed(&entry.artifact)),
        };
        let logs = self.state.ledger().iter().rev().take(MAX_RUNS_STUDIED).map(log).collect::<Result<Vec<_>>>()?;
        Ok((baseline, logs))
    }

    /// The stored copy of an experiment, which must be intact.
    pub(super) fn stored_experiment(&self, entry: &ExperimentEntry) -> Result<Filed<Experiment>> {
        let usual = self.layout.experiment(&entry.experiment_id, "");
        let artifact = match &entry.artifact {
            Some(artifact) => artifact.clone(),
            None if read_if_any(&self.store, &usual)?.is_some() => usual,
            None => self.layout.legacy_experiment(&entry.experiment_id),
        };
        let document = Box::new(read(&self.store, &artifact)?.parse::<Experiment>()?);
        if *document.digest() == entry.sha256 { Ok(Filed { document, artifact }) } else { Err(changed(&artifact)) }
    }

    pub(super) fn pending_experiment(&self, state: &State) -> Result<Filed<Experiment>> {
        let evolving = Evolving::of(&self.contract, state)?;
        let entry =
            evolving.state.pending_experiment.as_ref().and_then(|pending| evolving.entry(&pending.experiment_id));
        self.stored_experiment(entry.ok_or_else(|| refusal!(OutOfTurn, "no experiment is pending"))?)
    }
}
