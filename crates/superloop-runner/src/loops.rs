//! A loop on disk: finding it, reading its results and steering it.

mod create;
mod owner;
mod queue;

use std::io::{self, Seek};

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::{Report, run_file};
use superloop_protocol::*;

pub(crate) use self::create::{Naming, create};
pub(crate) use self::owner::Ownership;
pub use self::queue::Request;
use crate::error::{Context, Fault, Result};
use crate::repository::{PATCH, Repository};
use crate::store::{FileStore, Journal, SystemClock};
use crate::workspace::{WORK, Workspace};
use crate::{Environment, settings};

/// Where a loop remembers its settings for a resume.
pub(crate) const SETTINGS: &str = "settings.json";

/// A loop's directory, `.superloop/loops/NAME`. Reading one never waits for its engine.
#[derive(Clone, Debug)]
pub struct Loop {
    pub(crate) dir: Utf8PathBuf,
    pub(crate) environment: Environment,
}

/// The output of one worker, check or setup.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Log {
    pub run: RunId,
    pub title: String,
    pub path: Utf8PathBuf,
}

impl Loop {
    /// The loops of `cwd` or, if it has none, of the nearest directory above it that does, by name.
    pub fn all(cwd: &Utf8Path, environment: &Environment) -> Result<Vec<Self>> {
        let cwd = cwd.canonicalize_utf8().cannot("find", cwd)?;
        for project in cwd.ancestors() {
            let loops = Self::under(&project.join(Persistence::LOOPS), environment)?;
            // The loops above a repository are another project's.
            if !loops.is_empty() || project.join(".git").exists() {
                return Ok(loops);
            }
        }
        Ok(Vec::new())
    }

    fn under(root: &Utf8Path, environment: &Environment) -> Result<Vec<Self>> {
        let Ok(root) = root.canonicalize_utf8() else { return Ok(Vec::new()) };
        let entries = root.read_dir_utf8().cannot("list", &root)?.flatten();
        let visible = entries
            .filter(|entry| !entry.file_name().starts_with('.') && entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let mut loops: Vec<_> = visible.filter_map(|entry| Self::at(entry.path(), environment)).collect();
        loops.sort_by(|a, b| a.dir.cmp(&b.dir));
        Ok(loops)
    }

    fn at(dir: &Utf8Path, environment: &Environment) -> Option<Self> {
        let dir = dir.canonicalize_utf8().ok().filter(|dir| dir.join("loop.yaml").is_file())?;
        Some(Self { dir, environment: environment.clone() })
    }

    /// The loop with this name or directory or, given neither, the one that was active last.
    pub fn find(cwd: &Utf8Path, target: Option<&str>, environment: &Environment) -> Result<Self> {
        let mut loops = Self::all(cwd, environment)?.into_iter();
        let found = match target {
            Some(target) => {
                loops.find(|found| found.name() == target).or_else(|| Self::at(&cwd.join(target), environment))
            }
            None => loops
                .max_by_key(|found| found.dir.join("events.jsonl").metadata().and_then(|meta| meta.modified()).ok()),
        };
        found.ok_or_else(|| {
            Fault::NoLoop(target.map_or_else(|| "here".into(), |target| format!("called `{target}`"))).into()
        })
    }

    pub fn name(&self) -> &str {
        self.dir.file_name().unwrap_or_default()
    }

    pub fn directory(&self) -> &Utf8Path {
        &self.dir
    }

    /// Fails if the loop's contract or evidence no longer matches its digests.
    pub fn report(&self) -> Result<Report> {
        let running = Ownership::is_taken(&self.dir);
        Ok(self.journal()?.report(running))
    }

    pub fn events(&self) -> Result<Vec<Event>> {
        Ok(self.journal()?.events().to_vec())
    }

    /// Every log, oldest first.
    pub fn logs(&self) -> Result<Vec<Log>> {
        let mut logs: Vec<Log> = Vec::new();
        for event in self.journal()?.events() {
            let (run, title, file) = match &event.kind {
                EventKind::RunStarted { run, .. } => {
                    (run, "setup".to_owned(), run_file(run, crate::bench::WORKER_SETUP_LOG))
                }
                EventKind::Observed { run, observation: Observation::WorkerStarted { .. } } => {
                    (run, "worker".to_owned(), run_file(run, crate::bench::WORKER_LOG))
                }
                EventKind::Observed { run, observation: Observation::CheckEnded(check) } => {
                    (run, format!("`{}` {}", check.command, check.exit), check.log.clone())
                }
                _ => continue,
            };
            logs.push(Log { run: run.clone(), title, path: self.dir.join(file) });
        }
        logs.retain(|log| log.path.is_file());
        Ok(logs)
    }

    /// The work so far as a patch on the starting files, whether or not it is proven.
    pub fn diff(&self) -> Result<impl io::Read + use<>> {
        let journal = self.journal()?;
        let (repository, progress) = (self.repository(&journal)?, journal.progress());
        let mut patch = tempfile::tempfile().cannot("create", "a temporary file")?;
        repository
            .diff(&progress.origin.start.tree, &self.latest_work(&repository, &journal)?.tree, PATCH)
            .output_to(&patch)?;
        patch.rewind().cannot("read", "a temporary file")?;
        Ok(patch)
    }

    /// Brings the proven work into the working tree, merged with any edits since, and returns the
    /// paths that changed. Fails, changing nothing, on a conflict or if the loop is not proven.
    pub fn apply(&self) -> Result<Vec<String>> {
        let journal = self.journal()?;
        if !journal.state().is_completed() {
            return Err(Fault::NotProven(self.name().into()).into());
        }
        self.apply_latest(&journal)
    }

    /// Like [`apply`](Self::apply), but takes the work as it is.
    pub fn apply_unproven(&self) -> Result<Vec<String>> {
        self.apply_latest(&self.journal()?)
    }

    fn apply_latest(&self, journal: &Journal) -> Result<Vec<String>> {
        let (repository, progress) = (self.repository(journal)?, journal.progress());
        repository.apply(&progress.origin.start, &self.latest_work(&repository, journal)?)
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
            return Ok(Some(capture.snapshot.clone()));
        }
        let Some(_ownership) = Ownership::take_if_free(&self.dir)? else { return Ok(None) };
        let home = self.workspaces(journal.state())?.join(WORK);
        let tree = Workspace::new(home, repository, &journal.progress().origin, &self.environment).snapshot()?;
        tree.map(|tree| repository.commit(tree, Some(&run.base), "Interrupted work\n")).transpose()
    }

    /// The directory that holds this loop's workspaces.
    pub(crate) fn workspaces(&self, state: &State) -> Result<Utf8PathBuf> {
        let root = settings::read(&self.dir.join(SETTINGS))?.workspaces.unwrap_or_default();
        Ok(Utf8PathBuf::from(root).join(key_of(state)))
    }

    pub(crate) fn store(&self) -> FileStore {
        FileStore(self.dir.clone())
    }

    pub(crate) fn journal(&self) -> Result<Journal> {
        Ok(Journal::open(self.store(), SystemClock)?)
    }

    /// The folder that the loop was started in.
    pub(crate) fn project(&self) -> &Utf8Path {
        self.dir.ancestors().nth(3).unwrap_or(&self.dir)
    }

    pub(crate) fn repository(&self, journal: &Journal) -> Result<Repository> {
        let enclosing = Repository::enclosing(self.project(), &self.environment)?;
        if let Some(repository) = &enclosing
            && repository.tracks(&self.dir)?
        {
            return Err(Fault::TrackedLoop(self.dir.clone()).into());
        }
        if !journal.progress().origin.in_repository {
            return Repository::private(&self.dir, self.project(), &self.environment);
        }
        enclosing.ok_or_else(|| {
            Fault::Usage(format!("the repository of {} is gone; move the loop back into it", self.dir)).into()
        })
    }
}

/// What a loop's refs and workspaces are filed under. Names are reused, and generations are not.
pub(crate) fn key_of(state: &State) -> String {
    format!("{}-{:.8}", state.loop_name, state.generation.as_deref().unwrap_or_default())
}
