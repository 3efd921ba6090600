//! Replays a stored loop and verifies every digest in it.

use superloop_protocol::{Digest, Event, EventKind, FromTheFuture};

use super::lines::whole_lines;
use super::{EVENTS, Journal, planning};
use crate::base::error::{JournalError, at, changed, damaged};
use crate::base::store::{Clock, Store, read};
use crate::contract::document::{CONTRACT, Contract};

/// Fails if the log's first event is from a later release. That version applies to the whole loop directory.
pub fn check_format(log: &[u8]) -> Result<(), JournalError> {
    let first = serde_json::Deserializer::from_slice(log).into_iter().next().and_then(Result::ok);
    FromTheFuture::check(&first.unwrap_or_default()).map_err(JournalError::FromTheFuture)
}

impl<S: Store, C: Clock> Journal<S, C> {
    /// Replays the loop, and checks its contract and evidence against their digests. Writes nothing.
    pub fn open(store: S, clock: C) -> Result<Self, JournalError> {
        let log = store.read(EVENTS);
        log.iter().try_for_each(|log| check_format(log))?;
        let written = Contract::parse(&read(&store, CONTRACT)?)?;
        written.execution.as_ref().ok_or(JournalError::NotManaged)?;
        let log = log.map_err(at(EVENTS))?;
        let lines = whole_lines(&log);

        #[derive(serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Header {
            generation: String,
            contract_sha256: Digest,
        }
        let header = lines.first().and_then(|line| serde_json::from_slice::<Header>(line).ok());
        let header = header.ok_or_else(|| damaged(EVENTS, "does not start with the loop's creation"))?;
        let edited = || damaged(CONTRACT, "was edited after the loop began; undo the edit, or start a new loop");
        let first = match header.contract_sha256 == *written.digest() {
            true => written.clone(),
            false => planning::archived(&store, &header.contract_sha256).map_err(|_| edited())?,
        };

        let mut journal = Self::empty(store, clock, first, &header.generation);
        for (line, number) in lines.into_iter().zip(1..) {
            let event: Event =
                serde_json::from_slice(line).map_err(|e| damaged(EVENTS, format!("line {number}: {e}")))?;
            if event.sequence != number || matches!(event.kind, EventKind::Created { .. }) != (number == 1) {
                return Err(damaged(EVENTS, format!("line {number}: the event is out of order")));
            }
            if event.previous != journal.head {
                return Err(damaged(
                    EVENTS,
                    format!("line {} was changed: the next does not hold its digest", number - 1),
                ));
            }
            journal
                .demand_signature(&event)
                .map_err(|_| damaged(EVENTS, format!("line {number}: it is not signed")))?;
            journal.verify(&event)?;
            journal.advance(event, line)?;
        }
        journal.is_stale = written.digest() != journal.contract.digest();
        let parent = journal.contract.execution.as_ref().and_then(|execution| execution.amends.as_ref());
        if journal.is_stale && written.digest() != parent.unwrap_or(&header.contract_sha256) {
            return Err(edited());
        }
        Ok(journal)
    }

    /// Checks that the files an event refers to are unchanged, and records a run's artifacts.
    fn verify(&mut self, event: &Event) -> Result<(), JournalError> {
        let (file, sha256) = match &event.kind {
            EventKind::RunRecorded(recorded) => (&recorded.entry.artifact, &recorded.entry.sha256),
            EventKind::Planned { proposal: Some(proposed), .. } => (&proposed.artifact, &proposed.sha256),
            EventKind::Decided(decided) => (&decided.artifact, &decided.sha256),
            _ => return Ok(()),
        };
        if Digest::of_value(&read(&self.store, file)?.value()?) != *sha256 {
            return Err(changed(file));
        }
        let EventKind::RunRecorded(recorded) = &event.kind else { return Ok(()) };
        let log = &recorded.log;
        self.evidence.gather_run(&self.store, &self.state, log);
        for file in log.evaluations() {
            self.evidence.source(&file.artifact, &file.sha256).map_err(|_| changed(&file.artifact))?;
        }
        for artifact in log.artifacts() {
            self.evidence.identify(artifact).map_err(|_| changed(&artifact.reference))?;
        }
        self.evidence.accept();
        Ok(())
    }
}
