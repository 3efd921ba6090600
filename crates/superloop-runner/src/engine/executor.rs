//! Carries out the tasks that the plan names, and says what it observed. It decides nothing.

mod capture;
mod gate;
mod hand_over;
mod items;
pub(crate) mod locked_loop;
mod notify;
mod probe;
mod threads;
mod turn;

use camino::Utf8PathBuf;
use superloop_core::{Brief, Contract, Store, Task, run_file};
use superloop_protocol::{Digest, Event, Id, ProcessRole, Progress, RunProgress, State, Subject};

use self::locked_loop::RunSetup;
use crate::backend::{ExecContext, Purpose};
use crate::error::{Context, ErrorKind, Result};
use crate::git::repository::Repository;
use crate::store::Loop;
use crate::sys::cancel::Cancel;
use crate::sys::environment::Environment;
use crate::sys::file_store::FileStore;
use crate::sys::process::{Observer, Supervisor};
use crate::workspace::directory::in_lane;
use crate::workspace::session::Session;
use crate::workspace::session_spec::SessionSpec;

/// All that stays the same throughout an invocation.
pub(crate) struct RunContext<'a> {
    pub(crate) home: &'a Loop,
    pub(crate) store: FileStore,
    pub(crate) repository: Repository,
    pub(crate) environment: &'a Environment,
    pub(crate) supervisor: Supervisor,
    pub(crate) run_setup: &'a RunSetup<'a>,
    /// What all its workspaces have in common.
    pub(crate) around: ExecContext,
    /// What this loop's refs are filed under.
    pub(crate) key: String,
    /// Tells this invocation from the loop's others.
    pub(crate) invocation: String,
    /// Holds this loop's workspaces.
    pub(crate) workspaces: Utf8PathBuf,
}

/// One task, with the state that it was planned from.
pub(crate) struct TaskContext<'a> {
    pub(crate) run_context: &'a RunContext<'a>,
    pub(crate) contract: Contract,
    pub(crate) progress: Progress,
    pub(crate) run: RunProgress,
    /// The brief, which is empty unless the task runs an agent.
    pub(crate) brief: Brief,
    pub(crate) cancel: &'a Cancel,
    /// Returns once the observation is journalled, or once the task is cancelled because journalling failed.
    pub(crate) observe: Observer<'a>,
    /// Passes on an event of an item's loop.
    pub(crate) relay: &'a (dyn Fn(&Event, &State) + Sync),
}

impl TaskContext<'_> {
    /// A task that is cancelled before it has a result observes nothing, and is planned again.
    pub(crate) fn perform(&self, task: &Task) -> Result<()> {
        let _span = tracing::info_span!("task", name = self.run_context.home.name(), run = %self.run.id).entered();
        match task {
            Task::Play(launch) => self.play(launch),
            Task::Capture(_) => self.capture(),
            Task::Merge(onto) => self.merge(onto),
            Task::Inspect => self.inspect(),
            Task::Check(check, timeout) => self.check(check, *timeout),
            Task::Examine(probe_run, timeout) => self.examine(probe_run, *timeout),
            Task::Discover(script, timeout) => self.discover(script, *timeout),
            Task::Delegate(name) => self.delegate(name),
            other => Err(ErrorKind::Usage(format!("this runner cannot perform {other:?}")).into()),
        }
    }

    fn session(&self, purpose: &str, process_role: ProcessRole) -> Session<'_> {
        self.session_spec().open(self.home_of(purpose), purpose, process_role)
    }

    fn home_of(&self, purpose: &str) -> Utf8PathBuf {
        in_lane(&self.run_context.workspaces, self.run.lane, purpose)
    }

    fn session_spec(&self) -> SessionSpec<'_> {
        let RunContext { repository, environment, run_setup, supervisor, around, invocation, .. } = self.run_context;
        let execution = self.contract.execution.as_ref();
        let purpose =
            Purpose { contract_sha256: Some(self.contract.digest().clone()), part: self.part().cloned(), tree: None };
        SessionSpec {
            repository,
            origin: &self.progress.origin,
            environment,
            context: ExecContext { purpose, ..around.clone() },
            safeguards: self.contract.safeguards(),
            checks: self.contract.checks().into_iter().cloned().collect(),
            setup: execution.map_or(&[], |execution| &execution.setup),
            copy: execution.map_or(&[], |execution| &execution.copy),
            placement: &run_setup.placement,
            supervisor,
            cancel: self.cancel,
            max_wait: self.contract.attempt_timeout(),
            invocation,
            observe: self.observe,
        }
    }

    fn part(&self) -> Option<&Id> {
        if let Subject::Part(id) = &self.run.subject { Some(id) } else { None }
    }

    fn path(&self, name: &str) -> Utf8PathBuf {
        self.run_context.store.root.join(run_file(&self.run.id, name))
    }

    /// The reference and digest of one of this run's files.
    fn bind(&self, name: &str) -> Result<(String, Digest)> {
        let reference = run_file(&self.run.id, name);
        let facts = self.run_context.store.inspect(&reference).cannot("read", &reference)?;
        Ok((reference, facts.sha256))
    }
}
