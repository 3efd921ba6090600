//! The protocol's operations on a loop.

use std::io::Write;

use camino::Utf8PathBuf;
use serde_json::json;
use superloop_core::internal::{Amendment, Layout, ResumeScope, headline, outline_of};
use superloop_core::{Attribution, Clock, Command, Contract, JournalError};
use superloop_protocol::{
    Approval, Document, Event, Experiment, ExperimentEntry, LedgerEntry, Outline, RunLog, Source, State,
};

use super::Loop;
use crate::config::skills::SkillCatalog;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::signing::ssh_signer::SshSigner;
use crate::sys::file_store::{PlainJournal, SystemClock, new_id};
use crate::sys::ownership::Ownership;

/// The result of an operation, and the loop after it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Filing<T> {
    /// The operation's result.
    pub outcome: T,
    /// The file that holds the outcome. Its path is absolute if it was on record already.
    pub file: Utf8PathBuf,
    /// The loop's contract.
    pub contract: Contract,
    /// The loop's state after the operation.
    pub state: State,
    /// The locations of the loop's files.
    pub layout: Layout,
}

/// The result of [`Loop::migrate`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Migration {
    /// The state was migrated.
    Done,
    /// The state was already up to date.
    NotNeeded,
}

impl Loop {
    /// Files a finished run of a plain loop. Filing the same log again changes nothing.
    #[doc(hidden)]
    pub fn record(&self, log: &Source) -> Result<Filing<LedgerEntry>> {
        let document = log.parse::<RunLog>()?;
        let recorded = self.with_plain(|journal| {
            let before = journal.state().clone();
            let entry = match journal.recorded(&document)? {
                Some(entry) => entry,
                None => self.change(journal, |journal| Ok(journal.record(document)?))?,
            };
            Ok(self.filing(journal, &entry.artifact.clone(), *journal.state() != before, entry))
        });
        recorded.map_err(|error| error.placed_in(log))
    }

    /// Its contract as an outline, to edit and [amend](Self::amend) it with.
    #[doc(hidden)]
    pub fn outline(&self) -> Result<Document<Outline>> {
        Ok(Document::new(&outline_of(self.journal()?.contract()))?)
    }

    /// What this outline would change. With the `approval` of its digest, it is put in force.
    #[doc(hidden)]
    pub fn amend(&self, outline: &Source, approval: Option<&str>) -> Result<Amendment> {
        let (parsed, _ownership) = (outline.parse::<Outline>()?, self.own()?);
        let mut journal = self.signing_journal()?;
        let skills = SkillCatalog::of(self.project(), &self.repository(&journal)?.top).serving(&parsed)?.skills;
        let amendment = journal.amendment(&parsed, &skills).map_err(|error| match error {
            JournalError::Invalid(invalid) => Error::from(outline.reject(invalid.problems)),
            other => other.into(),
        })?;
        if let Some(digest) = approval {
            journal.amend(&parsed, &skills, digest, &self.environment.actor())?;
        }
        Ok(amendment)
    }

    /// Lifts a pause, unless the Goal Gate demands it.
    #[doc(hidden)]
    pub fn resume(&self) -> Result<()> {
        self.submit(Command::Resume).map(drop)
    }

    /// Opens a Part that waits for a human. In a plain loop its retries stay spent. In a managed one
    /// it may also be stuck or out of attempts, gets fresh ones, and has the reason as guidance.
    #[doc(hidden)]
    pub fn reopen_part(&self, part: &str, by: Attribution) -> Result<Event> {
        if self.is_managed()? {
            return self.revive(ResumeScope::Part(part.to_owned()), by);
        }
        self.endorse(&format!("reopen the Part {part}"), &by)?;
        self.submit(Command::ReopenPart { part: part.to_owned(), id: new_id(), by })
    }

    /// Answers a Goal evaluation that asked for a human, and lifts the pause. In a managed loop it also resumes a Goal
    /// Gate that is out of attempts.
    #[doc(hidden)]
    pub fn resolve_goal(&self, by: Attribution) -> Result<Event> {
        if self.is_managed()? {
            return self.revive(ResumeScope::Goal, by);
        }
        self.endorse("resolve the Goal evaluation", &by)?;
        self.submit(Command::ResolveGoal { id: new_id(), by })
    }

    /// Gives a stuck item of a continuous loop its attempts back. The state has no place for who did
    /// so, and it is noted in `decisions.md`.
    #[doc(hidden)]
    pub fn reopen_item(&self, item: &str, by: Attribution) -> Result<()> {
        self.endorse(&format!("reopen the item {item}"), &by)?;
        self.with_unleased(|journal| {
            let [item_text, actor, reason] = [item, &by.actor, &by.reason].map(|text| headline(text, 1000));
            let event = journal.submit(Command::ReopenItem { item: item.to_owned(), by })?;
            let path = self.dir.join(&journal.layout().decisions);
            let notes = std::fs::File::options().append(true).create(true).open(&path);
            notes
                .and_then(|mut notes| writeln!(notes, "\n- {}: {actor} reopened {item_text}: {reason}", event.at))
                .cannot("write", &path)
        })
    }

    /// Files a strategy experiment or, with an approval, promotes the pending one.
    #[doc(hidden)]
    pub fn evolve(&self, experiment: &Source, approval: Option<&Source>) -> Result<Filing<ExperimentEntry>> {
        let (document, approval) = (experiment.parse()?, approval.map(Source::parse).transpose()?);
        let evolved = self.with_unleased(|journal| {
            let before = journal.state().clone();
            let entry = journal.evolve(document, approval)?;
            Ok(self.filing(journal, &entry.artifact.clone().unwrap_or_default(), *journal.state() != before, entry))
        });
        evolved.map_err(|error| error.placed_in(experiment))
    }

    /// An approval of the pending experiment, to give to [`evolve`](Self::evolve).
    #[doc(hidden)]
    pub fn approval(&self, experiment: &Source, by: &Attribution) -> Result<Document<Approval>> {
        let experiment = experiment.parse()?;
        self.with_plain(|journal| Ok(journal.approval(&experiment, by)?))
    }

    /// Turns the pending experiment down.
    #[doc(hidden)]
    pub fn reject(&self, experiment: &Source, by: Attribution) -> Result<Filing<()>> {
        let experiment: Document<Experiment> = experiment.parse()?;
        self.endorse(&format!("reject the experiment {}", experiment.digest()), &by)?;
        self.with_unleased(|journal| {
            let decision = journal.reject(experiment, by)?;
            Ok(self.filing(journal, &decision, true, ()))
        })
    }

    /// Activates a copy of an earlier strategy. The outcome is its new version.
    #[doc(hidden)]
    pub fn roll_back(&self, to: u64, by: Attribution) -> Result<Filing<u64>> {
        self.endorse(&format!("roll the strategy back to version {to}"), &by)?;
        self.with_unleased(|journal| {
            let version = journal.roll_back(to, by)?;
            Ok(self.filing(journal, &journal.layout().strategy, true, version))
        })
    }

    /// Binds old state to its contract and strategies. A lease in the way must have expired, and its
    /// owner be dead or, if it is on another host, given up on by `retire_foreign_lease`.
    #[doc(hidden)]
    pub fn migrate(&self, retire_foreign_lease: bool) -> Result<Filing<Migration>> {
        let (_lock, generation) = (self.lock()?, new_id());
        let opened = PlainJournal::open_migrating(self.store()?, SystemClock, self.contract()?, &generation);
        let (journal, is_old) = opened.map_err(|error| self.placed(error))?;
        if is_old {
            self.retire_old_lease(retire_foreign_lease)?;
            journal.save().map_err(|error| self.placed(error))?;
        }
        Ok(self.filing(
            &journal,
            &journal.layout().state,
            true,
            if is_old { Migration::Done } else { Migration::NotNeeded },
        ))
    }

    fn submit(&self, command: Command) -> Result<Event> {
        if !self.is_managed()? {
            return self.with_unleased(|journal| Ok(journal.submit(command)?));
        }
        let _ownership = self.own()?;
        Ok(self.journal()?.submit(command)?.clone())
    }

    /// Resumes the loop and returns the last event that this produced.
    fn revive(&self, resume_commands: ResumeScope, by: Attribution) -> Result<Event> {
        let _ownership = self.own()?;
        let mut journal = self.signing_journal()?;
        for command in journal.resume_commands(resume_commands, by, new_id)? {
            journal.submit(command)?;
        }
        Ok(journal.events()[journal.events().len() - 1].clone())
    }

    /// A plain loop's state has no place for a signature, so one is kept beside it.
    fn endorse(&self, action: &str, Attribution { actor, reason }: &Attribution) -> Result<()> {
        let ssh_signer = SshSigner::new(self.project(), &self.environment)?;
        let text =
            json!({ "loop": self.name(), "at": SystemClock.now(), "action": action, "actor": actor, "reason": reason });
        if ssh_signer.is_idle() { Ok(()) } else { ssh_signer.witness(&self.dir, &text.to_string()).map(drop) }
    }

    pub(crate) fn own(&self) -> Result<Ownership> {
        Ok(Ownership::take(&self.dir)?.ok_or_else(|| ErrorKind::Busy(self.name().into()))?)
    }

    fn filing<T>(&self, journal: &PlainJournal, file: &str, is_new: bool, outcome: T) -> Filing<T> {
        let file = if is_new { self.path(file) } else { self.dir.join(file) };
        Filing {
            outcome,
            file,
            contract: journal.contract().clone(),
            state: journal.state().clone(),
            layout: journal.layout().clone(),
        }
    }
}
