//! Carries out the tasks that the plan names, and says what it observed. It decides nothing.

mod capture;
mod check;
mod inspect;
mod items;
pub(crate) mod locked_loop;
mod probe;
mod threads;
mod turn;

use camino::Utf8PathBuf;
use superloop_core::internal::{Globs, Guard};
use superloop_core::{Brief, Contract, Store, Task, run_file};
use superloop_protocol::{Digest, Event, Id, ProcessRole, Progress, RunProgress, Safeguards, State, Subject};

use self::locked_loop::RunSetup;
use crate::backend::{ExecContext, Network, Purpose};
use crate::error::{Context, ErrorKind, Result};
use crate::git::repository::Repository;
use crate::store::Loop;
use crate::sys::cancel::Cancel;
use crate::sys::environment::Environment;
use crate::sys::file_store::FileStore;
use crate::sys::process::{Observer, Supervisor};
use crate::workspace::directory::{HIDDEN, Workspace, in_lane};
use crate::workspace::session::Session;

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
    /// Empty unless an agent is to play.
    pub(crate) brief: Brief,
    pub(crate) cancel: &'a Cancel,
    /// Returns once the observation is journalled, or the job cancelled because it cannot be.
    pub(crate) observe: Observer<'a>,
    /// Passes on an event of an item's loop.
    pub(crate) relay: &'a (dyn Fn(&Event, &State) + Sync),
}

impl TaskContext<'_> {
    /// A task that is cancelled before it has a result observes nothing, and is planned again.
    pub(crate) fn perform(&self, task: &Task) -> Result<()> {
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

    fn workspace(&self, purpose: &str) -> Workspace<'_> {
        let RunContext { workspaces, repository, environment, .. } = self.run_context;
        let hidden = if purpose == HIDDEN { Globs::default() } else { self.guard().hidden().clone() };
        Workspace::new(
            in_lane(workspaces, self.run.lane, purpose),
            repository,
            &self.progress.origin,
            hidden,
            environment,
        )
    }

    fn session(&self, purpose: &str, process_role: ProcessRole) -> Session<'_> {
        let RunContext { run_setup, supervisor, around, invocation, .. } = self.run_context;
        let (workspace, execution) = (self.workspace(purpose), self.contract.execution.as_ref());
        let safeguards @ Safeguards { hide, .. } = self.contract.safeguards();
        let copy =
            execution.iter().flat_map(|execution| &execution.copy).chain(hide.iter().filter(|_| purpose == HIDDEN));
        Session {
            context: ExecContext {
                network: Network::of(process_role, safeguards),
                purpose: Purpose {
                    contract_sha256: Some(self.contract.digest().clone()),
                    part: self.part().cloned(),
                    tree: None,
                },
                is_agent: process_role != ProcessRole::Checks,
                ..workspace.context(around.clone())
            },
            workspace,
            backend: run_setup.placement.of(process_role),
            supervisor,
            cancel: self.cancel,
            setup: execution.map_or(&[], |execution| &execution.setup),
            max_wait: self.contract.attempt_timeout(),
            copy: copy.cloned().collect(),
            invocation,
            observe: self.observe,
        }
    }

    fn part(&self) -> Option<&Id> {
        if let Subject::Part(id) = &self.run.subject { Some(id) } else { None }
    }

    fn guard(&self) -> Guard {
        Guard::new(&self.contract, &self.progress)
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
