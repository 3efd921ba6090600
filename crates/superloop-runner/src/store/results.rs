//! The results of a managed loop: its report, logs and work.

use std::fs::File;
use std::io;
use std::io::Seek;

use camino::Utf8PathBuf;
use superloop_core::internal::{Estimate, Globs, RECEIPT, describe_check, describe_reading, hidden_files};
use superloop_core::{Report, Store, run_file};
use superloop_protocol::{
    Applied, Artifact, Digest, Event, EventKind, ObjectId, Observation, Progress, RunId, RunProgress, Seat, Settings,
    SignedReceipt, Snapshot, Subject,
};

use super::runs::{DISCOVERY_LOGS, WORKER_SETUP_LOG, turn_logs};
use super::{Loop, key_of};
use crate::config::user_secrets::user_secrets;
use crate::error::{Context, ErrorKind, Result};
use crate::git::command::Git;
use crate::git::repository::{PATCH, READABLE_PATCH, Repository};
use crate::signing::receipt::read;
use crate::sys::disk::remove;
use crate::sys::file_store::Journal;
use crate::sys::ownership::Ownership;
use crate::sys::secrets::Secrets;
use crate::workspace::directory::{WORK, Workspace, in_lane};

/// The output of one agent, check or setup.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Log {
    /// The run that produced the log.
    pub run: RunId,
    /// A short description of what produced the log.
    pub title: String,
    /// The path of the log file.
    pub path: Utf8PathBuf,
    /// Whether this is a hidden check's log, which no agent may see.
    pub is_hidden: bool,
}

/// The result of cleaning a loop's workspaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cleaned {
    /// The workspaces were removed.
    Freed,
    /// The loop is proven, so the refs of its attempts were removed too.
    FreedRefs,
    /// The loop had no workspaces.
    HadNone,
    /// The loop is running, so nothing was removed.
    IsRunning,
    /// A killed engine left files there that are in no commit yet.
    HoldsWork,
}

impl Loop {
    /// Removes its workspaces, unless work would go with them. Its attempts stay in the repository until it is proven.
    #[doc(hidden)]
    pub fn clean(&self) -> Result<Cleaned> {
        if !self.is_managed()? {
            return Ok(Cleaned::HadNone);
        }
        let Some(_ownership) = Ownership::take_if_free(&self.dir)? else { return Ok(Cleaned::IsRunning) };
        let journal = self.journal()?;
        let dir = self.workspaces(journal.state())?;
        let had_workspaces = dir.exists();
        if had_workspaces && journal.progress().open.iter().any(|run| run.given.is_some() && run.capture.is_none()) {
            return Ok(Cleaned::HoldsWork);
        }
        remove(dir)?;
        let is_on_branch = journal.progress().handover.as_ref().is_some_and(|handover| handover.branch.is_some());
        let had_refs = is_on_branch && self.repository(&journal)?.forget(&key_of(journal.state()))?;
        Ok(match (had_refs, had_workspaces) {
            (true, _) => Cleaned::FreedRefs,
            (_, true) => Cleaned::Freed,
            _ => Cleaned::HadNone,
        })
    }

    /// Returns the loop's report. Fails if its contract or evidence no longer matches its digests.
    pub fn report(&self) -> Result<Report> {
        let running = Ownership::is_taken(&self.dir);
        let journal = self.journal()?;
        self.with_branches(journal.report(running), journal.progress())
    }

    /// A proof is about one tree, and the user may have changed the branch since.
    pub(crate) fn with_branch_tip(&self, mut report: Report) -> Result<Report> {
        report.update_items(|name| Some(self.sibling(name)?.journal().ok()?.report(false)));
        if let Some(branch) = &report.branch {
            let lookup = ["for-each-ref", "--format=%(objectname) %(tree)", &format!("refs/heads/{branch}")];
            let tip = Git::at(self.project(), &self.environment).call(lookup).answer()?.unwrap_or_default();
            if let Some((commit, tree)) = tip.split_once(' ') {
                report.compare_with_branch(&Snapshot { commit: ObjectId::new(commit), tree: ObjectId::new(tree) });
            }
        }
        Ok(report)
    }

    /// Like `with_branch_tip`, and also says whether the branch that the work started from has moved on.
    pub(crate) fn with_branches(&self, report: Report, progress: &Progress) -> Result<Report> {
        let mut report = self.with_branch_tip(report)?;
        if let Some(branch) = &report.branch
            && let Some(repository) = Repository::enclosing(self.project(), &self.environment)?
            && let Some(tip) = repository.branch_tip(branch)?
            && let Some((base, commits)) = repository.base_moved(&progress.origin, &tip)?
        {
            report.set_base_moved(base, commits);
        }
        Ok(report)
    }

    /// All that must stay out of the loop's commits and logs.
    pub(crate) fn secrets(&self, journal: &Journal, repository: &Repository, settings: &Settings) -> Result<Secrets> {
        let origin = &journal.progress().origin;
        let copy = journal.contract().execution.iter().flat_map(|execution| &execution.copy);
        let copied = Globs::new(copy, &origin.folder).map_err(ErrorKind::Usage)?;
        let secrets = user_secrets(&self.environment, settings);
        secrets.add(repository.local_secrets([&origin.start.tree; 2], &origin.withheld, &copied)?);
        Ok(secrets)
    }

    /// Estimates the cost of this many Parts from the project's proven loops. Unreadable loops are skipped.
    #[doc(hidden)]
    pub fn estimate(&self, parts: usize) -> Option<Estimate> {
        let loops = Self::all(self.project(), &self.environment).ok()?;
        let history: Vec<_> = loops.iter().flat_map(Self::journal).map(|journal| journal.report(false)).collect();
        Estimate::of(parts, &history)
    }

    /// Returns every event in the loop's journal, oldest first.
    pub fn events(&self) -> Result<Vec<Event>> {
        Ok(self.journal()?.events().to_vec())
    }

    /// Every log, oldest first.
    pub fn logs(&self) -> Result<Vec<Log>> {
        let (mut logs, mut turns) = (Vec::new(), Vec::new());
        let journal = self.journal()?;
        for event in journal.events() {
            let is_hidden = matches!(&event.kind, EventKind::Observed { observation: Observation::CheckEnded(check), .. } if check.hidden);
            let mut add = |run: &RunId, title, file| {
                logs.push(Log { run: run.clone(), title, path: self.dir.join(file), is_hidden })
            };
            match &event.kind {
                EventKind::RunStarted { run, subject: Subject::Items } => {
                    for (title, name) in ["discovery", "discovery, on stderr"].into_iter().zip(DISCOVERY_LOGS) {
                        add(run, title.to_owned(), run_file(run, name));
                    }
                }
                EventKind::RunStarted { run, .. } => add(run, "setup".to_owned(), run_file(run, WORKER_SETUP_LOG)),
                EventKind::Observed { run, observation: Observation::TurnStarted { seat: Seat { role, .. }, .. } } => {
                    turns.push((run, role));
                    let [log, errors] = turn_logs(*role, turns.iter().filter(|turn| **turn == (run, role)).count());
                    add(run, role.to_string(), run_file(run, &log));
                    if self.dir.join(run_file(run, &errors)).metadata().is_ok_and(|meta| meta.len() > 0) {
                        add(run, format!("{role}, on stderr"), run_file(run, &errors));
                    }
                }
                EventKind::Observed { run, observation: Observation::Examined(reading) } => {
                    add(run, describe_reading(reading), reading.log.clone());
                }
                EventKind::Observed { run, observation: Observation::CheckEnded(check) } => {
                    add(run, describe_check(check), check.log.clone());
                }
                _ => {}
            }
        }
        logs.retain(|log| log.path.is_file());
        Ok(logs)
    }

    /// The work so far as a patch on the starting files, whether or not it is proven.
    pub fn diff(&self) -> Result<impl io::Read + use<>> {
        self.diff_as(PATCH)
    }

    /// Like [`diff`](Self::diff), but it only names binary files.
    #[doc(hidden)]
    pub fn diff_to_read(&self) -> Result<impl io::Read + use<>> {
        self.diff_as(READABLE_PATCH)
    }

    fn diff_as(&self, format: &[&str]) -> Result<File> {
        let journal = self.goal_journal()?;
        let (repository, progress) = (self.repository(&journal)?, journal.progress());
        patch(&repository, [&progress.origin.start.tree, &self.latest_work(&repository, &journal)?.tree], format)
    }

    /// Returns what makes a patch to read from one of its trees to another, such as a run's
    /// [`change`](superloop_core::internal::RunReport::change). The journal is read once for all of them.
    #[doc(hidden)]
    pub fn differ(&self) -> Result<impl Fn(&[ObjectId; 2]) -> Result<File> + use<>> {
        let repository = self.repository(&self.journal()?)?;
        Ok(move |[from, to]: &[ObjectId; 2]| patch(&repository, [from, to], READABLE_PATCH))
    }

    /// Reads an artifact. Fails if it differs from what the run left.
    #[doc(hidden)]
    pub fn artifact(&self, Artifact { reference, sha256, .. }: &Artifact) -> Result<Vec<u8>> {
        let bytes = self.store()?.read(reference).cannot("read", reference)?;
        if Digest::of_bytes(&bytes) == *sha256 {
            Ok(bytes)
        } else {
            Err(ErrorKind::ChangedLog(self.path(reference)).into())
        }
    }

    /// Returns the signed receipt. Fails unless the loop is proven.
    pub fn signed_receipt(&self) -> Result<SignedReceipt> {
        let is_signed = self.goal_journal()?.progress().handover.is_some();
        if is_signed { read(&self.path(RECEIPT)) } else { Err(ErrorKind::NotProven(self.name().into()).into()) }
    }

    /// Brings the proven work into the working tree, with whatever it builds on, merged with any edits since.
    /// If it fails, as on a conflict or if the loop is not proven, nothing has changed.
    pub fn apply(&self) -> Result<Applied> {
        let journal = self.goal_journal()?;
        if !journal.state().is_completed() {
            return Err(ErrorKind::NotProven(self.name().into()).into());
        }
        self.apply_latest(&journal)
    }

    /// Like [`apply`](Self::apply), but takes the work as it is. A loop that waited for a human is then closed.
    pub fn apply_unproven(&self) -> Result<Applied> {
        let journal = self.goal_journal()?;
        let applied = self.apply_latest(&journal)?;
        if journal.progress().stop.is_some() && !journal.state().is_completed() && !Ownership::is_taken(&self.dir) {
            self.close_after(true)?;
        }
        Ok(applied)
    }

    fn apply_latest(&self, journal: &Journal) -> Result<Applied> {
        let (repository, progress) = (self.repository(journal)?, journal.progress());
        let hidden = hidden_files(journal.contract(), &progress.origin);
        repository.apply(&progress.origin, &self.latest_work(&repository, journal)?, &hidden)
    }

    /// The work that has passed, with every draft that merges cleanly onto it.
    fn latest_work(&self, repository: &Repository, journal: &Journal) -> Result<Snapshot> {
        let progress = journal.progress();
        let mut work = progress.head.clone();
        for (id, part) in &progress.parts {
            let open = progress.open.iter().find(|run| run.subject == Subject::Part(id.clone()) && run.given.is_some());
            let newest = open.map(|run| self.work_of(run, repository, journal)).transpose()?.flatten();
            let Some(draft) = newest.or(part.draft.clone().map(|draft| draft.work)) else { continue };
            let merge = repository.merge(&work, &draft)?;
            if merge.conflicts.is_empty() {
                work = repository.commit(merge.tree, Some(&work), "Unproven work\n")?;
            }
        }
        Ok(work)
    }

    /// What an open run's worker has left. If its engine was killed, that is still in the workspace.
    fn work_of(&self, run: &RunProgress, repository: &Repository, journal: &Journal) -> Result<Option<Snapshot>> {
        if let Some(capture) = &run.capture {
            return Ok(Some(run.unmerged.as_ref().unwrap_or(&capture.snapshot).clone()));
        }
        let Some(_ownership) = Ownership::take_if_free(&self.dir)? else { return Ok(None) };
        let home = in_lane(&self.workspaces(journal.state())?, run.lane, WORK);
        let hidden = hidden_files(journal.contract(), &journal.progress().origin);
        let workspace = Workspace::new(home, repository, &journal.progress().origin, hidden, &self.environment);
        let Some(tree) = workspace.snapshot()? else { return Ok(None) };
        let secrets = self.secrets(journal, repository, &self.settings()?)?;
        let (tree, _) = repository.redacted(&run.base.tree, tree, &secrets)?;
        repository.commit(tree, Some(&run.base), "Interrupted work\n").map(Some)
    }
}

fn patch(repository: &Repository, [from, to]: [&ObjectId; 2], format: &[&str]) -> Result<File> {
    let mut patch = tempfile::tempfile().cannot("create", "a temporary file")?;
    repository.diff(from, to, format).output_to(&patch)?;
    patch.rewind().cannot("read", "a temporary file").map(|()| patch)
}
