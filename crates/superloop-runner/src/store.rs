//! A loop on disk: finding it and opening it.

mod backup;
pub(crate) mod create;
mod follow;
mod init;
mod lease;
mod operate;
mod plain;
mod queue;
mod results;
pub(crate) mod runs;

use std::path::Path;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::{CONTRACT, EVENTS, LoopStatus, check_format};
use superloop_core::{Contract, JournalError, Store};
use superloop_protocol::{Invalid, Name, ObjectId, Persistence, Settings, State};

pub(crate) use self::backup::set_aside;
pub(crate) use self::create::Naming;
pub use self::follow::Follower;
pub use self::init::Existing;
pub(crate) use self::lease::{Holder, LEASE};
pub use self::operate::{Filing, Migration};
pub use self::queue::Request;
pub use self::results::{Cleaned, Log};
pub use self::runs::RunFile;
use crate::config::settings;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::git::repository::Repository;
use crate::signing::ssh_signer::SshSigner;
use crate::sys::disk::{normalise, read_source, utf8, write};
use crate::sys::environment::Environment;
use crate::sys::file_store::{FileStore, Journal, PlainJournal, SystemClock, timestamp};
use crate::sys::ownership::Ownership;

/// Where a loop remembers its settings for a resume.
pub(crate) const SETTINGS: &str = "settings.json";
/// Where a project keeps the loops that studies have run, apart from the user's own.
pub(crate) const TRIALS: &str = ".superloop/trials";
pub(crate) const STUDIES: &str = ".superloop/studies";
/// The cases that a loop's strategy is studied on, in its directory.
pub(crate) const CASES: &str = "experiment-cases.yaml";

/// A loop's directory, usually `.superloop/loops/NAME`. Reading one never waits for a run to end.
///
/// ```
/// # use superloop_runner::*;
/// # let scratch = tempfile::tempdir()?;
/// # let project = scratch.path().join("project");
/// # let environment = Environment::from_iter(std::env::vars_os()).with("XDG_STATE_HOME", scratch.path()).with("XDG_CONFIG_HOME", scratch.path());
/// # let greet = |it: &Assignment<'_>| Ok(std::fs::write(it.workspace().join("hello"), "").map(|()| WorkerReply::done("Done"))?);
/// # Run::goal("Greet").name("greet").verify("test -e hello").worker(greet).execute(&project, &environment)?;
/// let greet = Loop::find(&project, Some("greet"), &environment)?;
/// assert_eq!(greet.report()?.outcome, Outcome::Proven);
/// assert!(std::io::read_to_string(greet.diff()?)?.contains("hello"));
/// assert_eq!(greet.follow(0)?.poll()?, greet.events()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Loop {
    /// Its real path.
    pub(crate) dir: Utf8PathBuf,
    /// The path that it was found by, for messages.
    shown: Utf8PathBuf,
    /// The name of its contract's file.
    pub(crate) contract: String,
    pub(crate) environment: Environment,
}

impl Loop {
    /// The loops of `cwd` or, if it has none, of the nearest directory above it that does, by name.
    pub fn all(cwd: impl AsRef<Path>, environment: &Environment) -> Result<Vec<Self>> {
        let cwd = utf8(cwd.as_ref())?;
        let real = cwd.canonicalize_utf8().cannot("find", cwd)?;
        for project in real.ancestors() {
            let loops =
                Self::under(&if project == real { cwd } else { project }.join(Persistence::LOOPS), environment)?;
            // The loops above a repository are another project's.
            let is_top = project.join(".git").exists() && !project.iter().any(|name| name == ".superloop");
            if !loops.is_empty() || is_top {
                return Ok(loops);
            }
        }
        Ok(Vec::new())
    }

    /// The loops whose directories lie in `root`, by name. A root that does not exist has none.
    #[doc(hidden)]
    pub fn under(root: &Utf8Path, environment: &Environment) -> Result<Vec<Self>> {
        if !root.exists() {
            return Ok(Vec::new());
        }
        let entries = root.read_dir_utf8().cannot("list", root)?.flatten();
        let dirs = entries
            .filter(|entry| entry.file_name() != create::STAGING && entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let mut loops: Vec<_> = dirs.filter_map(|entry| Self::at(&entry.path().join(CONTRACT), environment)).collect();
        loops.sort_by(|a, b| a.dir.cmp(&b.dir));
        Ok(loops)
    }

    pub(crate) fn at(contract: &Utf8Path, environment: &Environment) -> Option<Self> {
        let shown = normalise(contract.parent()?);
        let dir = shown.canonicalize_utf8().ok().filter(|_| contract.is_file())?;
        Some(Self { dir, shown, contract: contract.file_name()?.to_owned(), environment: environment.clone() })
    }

    pub(crate) fn sibling(&self, name: &Name) -> Option<Self> {
        Self::at(&self.dir.with_file_name(name.as_str()).join(CONTRACT), &self.environment)
    }

    /// The loop with this directory, name or contract file or, given none, the one that was active last.
    /// A managed one comes first then, since a daemon may touch plain ones at any time.
    pub fn find(cwd: impl AsRef<Path>, target: Option<&str>, environment: &Environment) -> Result<Self> {
        let cwd = utf8(cwd.as_ref())?;
        let Some(target) = target else {
            let changed = |found: &Self| {
                [EVENTS, "state.json"].map(|file| found.dir.join(file).metadata().and_then(|meta| meta.modified()).ok())
            };
            return Self::all(cwd, environment)?
                .into_iter()
                .max_by_key(changed)
                .ok_or(ErrorKind::NoLoop("here".into()).into());
        };
        let path = cwd.join(target);
        if let Some(found) = Self::at(&path.join(CONTRACT), environment) {
            return Ok(found);
        }
        let named = Self::all(cwd, environment)?.into_iter().find(|found| found.name() == target);
        named
            .or_else(|| Self::at(&path, environment))
            .or_else(|| Self::trial(cwd, target, environment))
            .ok_or_else(|| ErrorKind::NoLoop(format!("called `{target}`")).into())
    }

    /// A study keeps its trials in the project, or in a desk of its own.
    fn trial(project: &Utf8Path, name: &str, environment: &Environment) -> Option<Self> {
        let desks = walkdir::WalkDir::new(project.join(STUDIES)).max_depth(3).into_iter().flatten();
        let desks = desks.filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok());
        let mut places = [project.to_owned()].into_iter().chain(desks);
        places.find_map(|place| Self::at(&place.join(TRIALS).join(name).join(CONTRACT), environment))
    }

    /// Returns the loop's name, which is the name of its directory.
    pub fn name(&self) -> &str {
        self.dir.file_name().unwrap_or_default()
    }

    /// Returns the loop's directory, as the path that it was found by.
    pub fn directory(&self) -> &Utf8Path {
        &self.shown
    }

    /// Returns the path of one of the loop's files, based on the path that the loop was found by.
    #[doc(hidden)]
    pub fn path(&self, file: &str) -> Utf8PathBuf {
        normalise(&self.shown.join(file))
    }

    /// Verifies the loop, and says where it stands.
    #[doc(hidden)]
    pub fn loop_status(&self) -> Result<LoopStatus> {
        if self.is_managed()? {
            let running = Ownership::is_taken(&self.dir);
            let journal = self.journal()?;
            return Ok(journal.loop_status(self.with_branch_tip(journal.report(running))?));
        }
        self.with_plain(|journal| self.status_of(journal))
    }

    pub(crate) fn status_of(&self, journal: &PlainJournal) -> Result<LoopStatus> {
        let written = self.dir.join(&self.contract).metadata().and_then(|meta| meta.modified());
        let created = timestamp(written.cannot("read", self.path(&self.contract))?);
        Ok(journal.loop_status(&created, |file| self.path(file).into_string())?)
    }

    /// Lists in the inbox whatever needs a human. Without a runner, the loop's own executor does that.
    pub(crate) fn update_inbox(&self, loop_status: &LoopStatus) -> Result<()> {
        if loop_status.executor().is_none() {
            return Ok(());
        }
        let store = self.store()?;
        let file = superloop_core::internal::Layout::find(&store, &loop_status.contract).inbox;
        let (path, text) =
            (self.dir.join(&file), store.read(&file).ok().and_then(|bytes| String::from_utf8(bytes).ok()));
        let Some(inbox) = text.or_else(|| (!path.exists()).then(String::new)) else { return Ok(()) };
        let updated = loop_status.updated_inbox(&inbox);
        if updated == inbox { Ok(()) } else { write(&path, updated) }
    }

    pub(crate) fn contract(&self) -> Result<Contract> {
        Contract::parse(&read_source(&self.path(&self.contract))?).or_else(|invalid| {
            check_format(&std::fs::read(self.dir.join(EVENTS)).unwrap_or_default())?;
            Err(invalid.into())
        })
    }

    pub(crate) fn is_managed(&self) -> Result<bool> {
        Ok(self.dir.join(EVENTS).exists() && self.contract()?.execution.is_some())
    }

    pub(crate) fn is_trial(&self) -> bool {
        self.dir.parent().is_some_and(|root| root.ends_with(TRIALS))
    }

    pub(crate) fn store(&self) -> Result<FileStore> {
        FileStore::at(&self.shown)
    }

    pub(crate) fn journal(&self) -> Result<Journal> {
        Journal::open(self.store()?, SystemClock).map_err(|error| self.placed(error))
    }

    /// The journal, for a command that is about the work on one goal.
    pub(crate) fn goal_journal(&self) -> Result<Journal> {
        let journal = self.journal()?;
        if journal.contract().is_finite() { Ok(journal) } else { Err(ErrorKind::Recurring(self.name().into()).into()) }
    }

    /// The journal, for a command that may put a human's decision in it. Fails if one that is there
    /// already has a signature that does not hold.
    pub(crate) fn signing_journal(&self) -> Result<Journal> {
        let journal = self.journal()?;
        let ssh_signer = SshSigner::under(journal.contract(), self.project(), &self.environment)?;
        if let Some(fault) = SshSigner::faults_in(&journal, &self.environment)?.into_iter().next() {
            return Err(ErrorKind::Unsigned(fault).into());
        }
        let dir = self.dir.clone();
        Ok(match ssh_signer.is_idle() {
            true => journal,
            false => journal.signing(move |text| ssh_signer.witness(&dir, text).map_err(|error| error.to_string())),
        })
    }

    /// Expands core's loop-relative file name in an error to the full path.
    pub(crate) fn placed(&self, mut error: JournalError) -> Error {
        if let JournalError::Store { path, .. }
        | JournalError::Damaged { path, .. }
        | JournalError::Invalid(Invalid { file: path, .. }) = &mut error
        {
            *path = self.path(path).into_string();
        }
        error.into()
    }

    /// Returns the settings that the loop saved for a resume.
    #[doc(hidden)]
    pub fn settings(&self) -> Result<Settings> {
        settings::read(&self.dir.join(SETTINGS), &self.environment)
    }

    /// The directory that holds this loop's workspaces.
    pub(crate) fn workspaces(&self, state: &State) -> Result<Utf8PathBuf> {
        let root = self.settings()?.workspaces.unwrap_or_default();
        Ok(Utf8PathBuf::from(root).join(key_of(state)))
    }

    /// Holds what CI printed when it failed on this tree, for a follow-up.
    pub(crate) fn ci_failure_file(&self, tree: &ObjectId) -> Utf8PathBuf {
        self.dir.join(format!("ci-failure-{tree:.12}.log"))
    }

    /// The folder that the loop was started in.
    pub fn project(&self) -> &Utf8Path {
        self.dir.ancestors().nth(3).unwrap_or(&self.dir)
    }

    pub(crate) fn repository(&self, journal: &Journal) -> Result<Repository> {
        let enclosing = Repository::enclosing(self.project(), &self.environment)?;
        if let Some(repository) = &enclosing
            && repository.tracks(&self.dir)?
        {
            return Err(ErrorKind::Tracked("loop", self.dir.clone()).into());
        }
        if !journal.progress().origin.in_repository {
            return Repository::private(&self.dir, self.project(), &self.environment);
        }
        enclosing.ok_or_else(|| {
            ErrorKind::Usage(format!("the repository of {} is gone; move the loop back into it", self.dir)).into()
        })
    }
}

/// What a loop's refs and workspaces are filed under. Names are reused, and generations are not.
pub(crate) fn key_of(state: &State) -> String {
    format!("{}-{:.8}", state.loop_name, state.generation.as_deref().unwrap_or_default())
}
