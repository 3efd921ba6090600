//! Changes several files at once, in the protocol's own format, so that any implementation can
//! finish what another began. Recovery only rolls forward, and only what the rules would admit.

use serde_json::Value;
use superloop_protocol::{
    Approval, Digest, Document, Event, EventKind, ExperimentOutcome, FileWrite, Invalid, Kind, Operation, Rejection,
    Rollback, RunStatus, Source, State, Strategy, Timestamp, Transaction, TransactionVersion, to_value,
};

use super::integrity::ahead_of;
use super::{PlainJournal, Result};
use crate::base::error::{at, damaged};
use crate::base::refusal::{Ground, Refusal, refusal};
use crate::base::store;
use crate::base::store::{Clock, Store, as_written, read_if_any};
use crate::base::text::{is_safe_path, same_set};
use crate::contract::attribution::{Attribution, SKEW};
use crate::machine::admit::strategy::rejection;
use crate::machine::command::{Command, Filed, Recorder};
use crate::state::evolution::archive_of;

/// The path of an unfinished transaction.
pub const TRANSACTION: &str = "locks/state-transaction.json";

fn write<T: Kind>(path: &str, document: &Document<T>, immutable: bool) -> FileWrite {
    let (sha256, data) = (document.digest().clone(), document.value().clone());
    FileWrite { path: path.to_owned(), immutable, schema: T::NAME.into(), sha256, data }
}

impl<S: Store, C: Clock> PlainJournal<S, C> {
    /// Builds the transaction for a change. Returns `None` if only the state changes.
    pub(super) fn transaction(
        &self,
        before: &State,
        command: &Command,
        event: &Event,
        after: &State,
    ) -> Result<Option<Transaction>> {
        let (operation, mut writes, activated) = match (command, &event.kind) {
            (Command::Record(Filed { document, artifact }, _), _) => {
                let is_dry = document.status == RunStatus::DryRun;
                (
                    if is_dry { Operation::RecordDryRun } else { Operation::RecordRun },
                    vec![write(artifact, document, true)],
                    None,
                )
            }
            (Command::Evolve { experiment, approval }, EventKind::ExperimentJudged { entry, promoted, .. }) => {
                let operation = match entry.outcome {
                    ExperimentOutcome::Promoted => Operation::ExperimentPromoted,
                    ExperimentOutcome::PendingReview => Operation::ExperimentPendingReview,
                    _ => Operation::ExperimentRejected,
                };
                let new = match approval {
                    Some(approval) => write(&approval.artifact, &approval.document, true),
                    None => write(&experiment.artifact, &experiment.document, true),
                };
                (operation, vec![new], promoted.as_ref())
            }
            (Command::RejectExperiment { experiment, .. }, EventKind::ExperimentAbandoned(decided)) => {
                let by = Attribution { actor: decided.actor.clone(), reason: decided.reason.clone() };
                let decision = Document::new(&rejection(experiment, by, &decided.decided_at))?;
                (Operation::ExperimentAbandoned, vec![write(&decided.artifact, &decision, true)], None)
            }
            (_, EventKind::RolledBack { restored, .. }) => (Operation::RollbackStrategy, Vec::new(), Some(restored)),
            _ => return Ok(None),
        };
        if let Some(strategy) = activated {
            let (new, old) = (Document::new(strategy)?, strategy.version - 1);
            writes.push(write(&archive_of(old), &self.strategy(&archive_of(old), old)?, true));
            writes.extend([write(&archive_of(new.version), &new, true), write(&self.layout.strategy, &new, false)]);
        }
        let after = Document::new(after)?;
        let (path, schema, sha256) = (self.layout.state.clone(), State::NAME.into(), after.digest().clone());
        writes.push(FileWrite { path, immutable: false, schema, sha256, data: after.into_value() });
        let before_state = to_value(before);
        Ok(Some(Transaction {
            api_version: TransactionVersion::V1,
            loop_name: before.loop_name.clone(),
            operation,
            created_at: event.at.clone(),
            before_state_sha256: Digest::of_value(&before_state),
            before_state,
            writes,
        }))
    }

    pub(super) fn commit(&self, transaction: &Transaction) -> Result<()> {
        let outstanding = self.outstanding(transaction)?;
        store::write(&self.store, TRANSACTION, &as_written(transaction))?;
        self.finish(&outstanding)
    }

    /// The writes that may have yet to happen. Fails if one would replace what must never change.
    fn outstanding<'a>(&self, transaction: &'a Transaction) -> Result<Vec<&'a FileWrite>> {
        let mut outstanding = Vec::new();
        for write in &transaction.writes {
            let existing = read_if_any(&self.store, &write.path)?.filter(|_| write.immutable);
            match existing.map(|source| source.value()) {
                Some(Ok(value)) if value == write.data => {}
                Some(_) => {
                    return Err(damaged(&write.path, "exists with other content, and is never overwritten"));
                }
                None => outstanding.push(write),
            }
        }
        Ok(outstanding)
    }

    fn finish(&self, writes: &[&FileWrite]) -> Result<()> {
        for FileWrite { path, data, .. } in writes {
            self.store.write(path, as_written(data).as_bytes()).map_err(at(path))?;
        }
        self.store.remove(TRANSACTION).map_err(at(TRANSACTION))
    }

    pub(super) fn recover(&mut self) -> Result<()> {
        let Some(source) = read_if_any(&self.store, TRANSACTION)? else { return Ok(()) };
        let advice = "It is left in place; restore what it needs or, if the state is as it should be, move it away";
        let invalid = |error| damaged(TRANSACTION, format!("cannot be finished: {error}. {advice}"));
        let (transaction, after) = self.derive_again(&source).map_err(invalid)?;
        self.finish(&self.outstanding(&transaction).map_err(invalid)?)?;
        self.state = after;
        Ok(())
    }

    /// Checks that the stored transaction's command produces the same writes again. Returns it with the new state.
    fn derive_again(&mut self, source: &Source) -> Result<(Transaction, State)> {
        let (stored, now) = (source.parse::<Transaction>()?.into_inner(), self.clock.now());
        let refuse = |why: &str| Err(refusal!(Malformed, "{why}").into());
        let before: Document<State> = typed(&stored.before_state)?;
        let after = filed::<State>(&stored, "")?.document.into_inner();
        if stored.loop_name != self.state.loop_name || stored.created_at.millis() > now.millis() + SKEW {
            return refuse("it is for another loop, or from the future");
        }
        if *before.digest() != stored.before_state_sha256
            || stored.writes.iter().any(|w| Digest::of_value(&w.data) != w.sha256)
        {
            return refuse("a digest in it does not match");
        }
        if self.state != *before && self.state != after {
            return refuse("the state has changed since it was written");
        }
        self.verify_state(&before)?;
        let (command, then) = self.command_of(&stored, &before, &after)?;
        if then.as_ref().is_some_and(|then| then.millis() > now.millis() + SKEW) {
            return refuse("a time in it lies in the future");
        }
        let (_, mut derived, again) = self.prepare(&before, command, &then.unwrap_or(now))?;
        let Some(mut again) = again.filter(|again| again.operation == stored.operation) else {
            return refuse("its operation is not the one that the rules lead to");
        };
        // Each implementation words a pause in its own way.
        if derived.pause_reason != before.pause_reason && after.pause_reason.as_ref().is_some_and(Option::is_some) {
            derived.pause_reason.clone_from(&after.pause_reason);
            again.writes.pop();
            again.writes.push(write(&self.layout.state, &Document::new(&derived)?, false));
        }
        let key = |write: &FileWrite| (write.path.clone(), write.immutable, write.schema.clone(), write.sha256.clone());
        if !same_set(stored.writes.iter().map(key), again.writes.iter().map(key)) {
            return refuse("its writes are not those that the rules lead to");
        }
        Ok((again, derived))
    }

    /// Reconstructs the command behind a transaction, and its time if that was recorded.
    fn command_of(&self, stored: &Transaction, before: &State, after: &State) -> Result<(Command, Option<Timestamp>)> {
        let (experiments, evolution) = (&self.layout.experiments, after.evolution.as_ref());
        let pending = || self.pending_experiment(before);
        Ok(match stored.operation {
            Operation::RecordRun | Operation::RecordDryRun => {
                Ground::OutOfTurn.unless_none(ahead_of(before, &stored.created_at))?;
                (
                    Command::Record(filed(stored, &self.layout.runs)?, Recorder::Recovery),
                    Some(stored.created_at.clone()),
                )
            }
            Operation::ExperimentRejected => {
                (Command::Evolve { experiment: filed(stored, experiments)?, approval: None }, None)
            }
            Operation::ExperimentPendingReview => {
                let staged_at =
                    evolution.and_then(|evolution| evolution.pending_experiment.as_ref()).map(|p| p.staged_at.clone());
                let staged_at =
                    staged_at.filter(|staged_at| (staged_at.millis() - stored.created_at.millis()).abs() <= SKEW);
                let staged_at = staged_at.ok_or_else(|| refusal!(Malformed, "it stages nothing at its own time"))?;
                (Command::Evolve { experiment: filed(stored, experiments)?, approval: None }, Some(staged_at))
            }
            Operation::ExperimentPromoted => {
                let approval = filed::<Approval>(stored, experiments)
                    .ok()
                    .filter(|filed| filed.artifact.ends_with(".approval.json"));
                let experiment = if approval.is_some() { pending()? } else { filed(stored, experiments)? };
                let active = stored.writes.iter().find(|write| write.path == self.layout.strategy);
                let dated = active.and_then(|active| typed::<Strategy>(&active.data).ok()?.created_at.clone());
                let then = dated.filter(|_| experiment.document.candidate.strategy.created_at.is_none());
                (Command::Evolve { experiment, approval }, then)
            }
            Operation::ExperimentAbandoned => {
                let Filed { document, artifact } = filed::<Rejection>(stored, experiments)?;
                let Rejection { actor, reason, decided_at, .. } = document.into_inner();
                let by = Attribution { actor, reason };
                (Command::RejectExperiment { experiment: pending()?.document, artifact, by }, Some(decided_at))
            }
            Operation::RollbackStrategy => {
                let entry = evolution.and_then(|evolution| evolution.rollback_history.last().cloned());
                let Rollback { restored_from_version: to, actor, reason, at, .. } =
                    entry.ok_or_else(|| refusal!(Malformed, "it records no rollback"))?;
                (Command::RollBack { to, by: Attribution { actor, reason } }, Some(at))
            }
        })
    }
}

/// A transaction's write of this kind, which must lie under `directory`.
fn filed<T: Kind>(transaction: &Transaction, directory: &str) -> std::result::Result<Filed<T>, Refusal> {
    let is_inside =
        |path: &str| is_safe_path(path) && (directory.is_empty() || path.starts_with(&format!("{directory}/")));
    let write = transaction.writes.iter().find(|write| write.schema == T::NAME && is_inside(&write.path));
    let write = write.ok_or_else(|| refusal!(Malformed, "it writes no {} where one belongs", T::NAME))?;
    Ok(Filed { document: Box::new(typed(&write.data)?), artifact: write.path.clone() })
}

fn typed<T: Kind>(value: &Value) -> std::result::Result<Document<T>, Invalid> {
    Document::from_value(value.clone()).map_err(|problems| Invalid::new(T::NAME, problems))
}
