//! Carries out the tasks that the plan names, and says what it observed. It decides nothing.

mod turn;

use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use superloop_core::{Brief, Contract, Store, Task, headline, is_protected, printable, run_file, symptom_of};
use superloop_protocol::*;

pub(crate) use self::turn::{WORKER_SETUP_LOG, turn_logs};
use crate::agent::Team;
use crate::disk::{replace, write};
use crate::error::{Context, Fault, Result};
use crate::process::{Supervision, Supervisor};
use crate::repository::{PATCH, Repository};
use crate::store::FileStore;
use crate::workspace::{CHECK, WORK, Workspace};
use crate::{Cancel, Environment, preflight};

/// All that stays the same throughout an invocation.
pub(crate) struct Bench<'a> {
    pub(crate) store: FileStore,
    pub(crate) repository: Repository,
    pub(crate) environment: &'a Environment,
    pub(crate) supervisor: Supervisor,
    /// What this loop's refs are filed under.
    pub(crate) key: String,
    /// Tells this invocation from the loop's others.
    pub(crate) invocation: String,
    /// Holds this loop's workspaces.
    pub(crate) workspaces: Utf8PathBuf,
    pub(crate) team: Team<'a>,
    pub(crate) history: History,
}

/// One task, with the state that it was planned from.
pub(crate) struct Job<'a> {
    pub(crate) bench: &'a Bench<'a>,
    pub(crate) contract: Contract,
    pub(crate) progress: Progress,
    pub(crate) run: RunProgress,
    /// Empty unless an agent is to play.
    pub(crate) brief: Brief,
    pub(crate) cancel: &'a Cancel,
    /// Returns once the observation is journalled, or the job cancelled because it cannot be.
    pub(crate) observe: &'a (dyn Fn(Observation) + Sync),
}

impl Job<'_> {
    /// A task that is cancelled before it has a result observes nothing, and is planned again.
    pub(crate) fn perform(&self, task: &Task) -> Result<()> {
        match task {
            Task::Play(launch) => self.play(launch),
            Task::Capture(part) => self.capture(part),
            Task::Check(command, timeout) => self.check(command, *timeout),
            other => Err(Fault::Usage(format!("this runner cannot perform {other:?}")).into()),
        }
    }

    fn capture(&self, id: &Id) -> Result<()> {
        let (Bench { repository, key, .. }, contract) = (self.bench, &self.contract);
        let Some(part) = contract.part(id.as_str()) else { return Ok(()) };
        let base = &self.run.base;
        let workspace = self.workspace(WORK);
        let tree = workspace.snapshot()?.or(self.run.given.clone()).unwrap_or(base.tree.clone());
        let message = format!("{}\n\nSuperLoop-Run: {}/{}\n", part.title.trim(), contract.metadata.name, self.run.id);
        let snapshot = repository.commit(tree, Some(base), &message)?;
        repository.keep(&format!("{key}/{}", self.run.id), &snapshot.commit)?;

        let kept = part.expected_artifacts.iter().map(|artifact| self.keep_artifact(id, &artifact.id, &snapshot.tree));
        let artifacts = kept.filter_map(Result::transpose).collect::<Result<_>>()?;
        let changed = repository.diff(&base.tree, &snapshot.tree, &["-z", "--name-only"]).paths()?;
        let mut capture = Capture::new(snapshot, artifacts);
        capture.protected =
            changed.iter().map(|path| path.display().to_string()).filter(|path| is_protected(path)).collect();
        for ((path, patch), number) in workspace.submodule_edits(&base.tree)?.into_iter().zip(1..) {
            write(&self.path(&format!("submodule-{number}.patch")), patch)?;
            capture.submodules.push(path.into_string());
        }
        (self.observe)(Observation::Captured(capture));
        Ok(())
    }

    /// Copies an expected artifact out of the tree, if it is there.
    fn keep_artifact(&self, part: &Id, id: &Id, tree: &ObjectId) -> Result<Option<Artifact>> {
        let repository = &self.bench.repository;
        let content = match self.contract.part_execution(part).and_then(|part| part.files.get(id)) {
            None => repository.diff(&self.run.base.tree, tree, PATCH),
            Some(path) => {
                let path = Utf8PathBuf::from(&self.progress.origin.folder).join(path);
                let object = format!("{tree}:{}", path.iter().filter(|name| *name != ".").collect::<Utf8PathBuf>());
                if repository.git.call(["cat-file", "-e", &object]).answer()?.is_none() {
                    return Ok(None);
                }
                repository.git.call(["cat-file", "-p", &object])
            }
        };
        let name = format!("artifacts/{id}");
        replace(&self.path(&name), |file| content.output_to(file).map_err(std::io::Error::other))
            .cannot("write", &name)?;
        let (reference, sha256) = self.bind(&name)?;
        Ok(Some(Artifact { id: id.to_string(), reference, sha256 }))
    }

    fn check(&self, command: &str, timeout: Duration) -> Result<()> {
        let Snapshot { commit, tree } = self.run.snapshot();
        let is_baseline = self.run.subject == Subject::Baseline;
        let is_planned = self.progress.planning.as_ref().is_some_and(|planning| planning.proposal.is_some());
        let log = format!("check-{}.log", self.run.checks.len() + 1);
        (self.observe)(Observation::CheckStarted { command: command.to_owned() });

        let workspace = self.workspace(CHECK);
        workspace.discard_if_stale(tree)?;
        workspace.restore(tree)?;
        workspace.supply(&self.execution(), &self.bench.invocation)?;
        if !workspace.recalls("commit", commit.as_str()) {
            workspace.renew_repository(commit)?;
            workspace.remember("commit", commit.as_str())?;
        }
        let broken_setup = self.set_up(&workspace, tree, tree.as_str(), &log, self.contract.attempt_timeout())?;
        let started = Instant::now();
        let exit = match broken_setup {
            Some((_, Exit::Interrupted)) => Exit::Interrupted,
            // In an empty project, or a planned one, what the setup needs may be still to be written.
            Some((command, exit)) if is_baseline && !is_planned && !self.is_empty(tree)? => {
                let output = self.output(&log)?;
                let lines: Vec<_> = output.lines().collect();
                return Err(
                    Fault::Setup { command, exit, output: lines[lines.len().saturating_sub(20)..].join("\n") }.into()
                );
            }
            Some(_) => Exit::SetupFailed,
            None => {
                // An approved plan cannot be mended, but its workers may bring what it lacks.
                if is_baseline && !is_planned {
                    preflight::before(command, &workspace)?;
                }
                self.shell(&workspace, command, &log, timeout)?
            }
        };
        if exit == Exit::Interrupted {
            return Ok(());
        }
        if is_baseline && !is_planned {
            let mut notices = preflight::after(command, exit, &self.output(&log)?, &workspace)?;
            if self.run.checks.is_empty() {
                let left_out = |path| format!("Your uncommitted changes in the submodule `{path}` are left out");
                notices.extend(workspace.dirty_submodules(tree)?.into_iter().map(left_out));
            }
            notices.iter().for_each(|text| (self.observe)(Observation::Notice { text: headline(text, 400) }));
        }
        let symptom = (exit != Exit::SUCCESS).then(|| self.output(&log)).transpose()?.as_deref().map(symptom_of);
        let (log, sha256) = self.bind(&log)?;
        let mut result = CheckResult::new(command.to_owned(), tree.clone(), exit, log, sha256);
        result.symptom = symptom;
        result.duration_ms = started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        (self.observe)(Observation::CheckEnded(result));
        Ok(())
    }

    /// Runs the setup commands, unless they last succeeded on this `occasion`. Returns the one that
    /// failed, whose output is then in `log`.
    fn set_up(
        &self,
        workspace: &Workspace<'_>,
        tree: &ObjectId,
        occasion: &str,
        log: &str,
        timeout: Duration,
    ) -> Result<Option<(String, Exit)>> {
        let setup = &self.execution().setup;
        if setup.is_empty() || workspace.recalls("setup", occasion) {
            return Ok(None);
        }
        workspace.remember("setup", "")?;
        let failure = workspace.prepare(tree, || {
            for command in setup {
                (self.observe)(Observation::Activity { text: format!("Setup: {}", headline(command, 200)) });
                let exit = self.shell(workspace, command, log, timeout)?;
                if exit != Exit::SUCCESS {
                    return Ok(Some((command.clone(), exit)));
                }
            }
            Ok(None)
        })?;
        if failure.is_none() {
            workspace.remember("setup", occasion)?;
        }
        Ok(failure)
    }

    fn shell(&self, workspace: &Workspace<'_>, script: &str, log: &str, timeout: Duration) -> Result<Exit> {
        let mut command =
            self.bench.supervisor.secrets.withhold(workspace.environment()).shell(&workspace.localise(script));
        command.current_dir(workspace.cwd());
        self.bench.supervisor.run(command, Supervision::new(&self.path(log), timeout, self.cancel))
    }

    fn execution(&self) -> Execution {
        self.contract.execution.clone().unwrap_or_default()
    }

    fn workspace(&self, purpose: &str) -> Workspace<'_> {
        let Bench { workspaces, repository, environment, .. } = self.bench;
        Workspace::new(workspaces.join(purpose), repository, &self.progress.origin, environment)
    }

    fn is_empty(&self, tree: &ObjectId) -> Result<bool> {
        Ok(self.bench.repository.git.call(["ls-tree", tree.as_str()]).bytes()?.is_empty())
    }

    fn path(&self, name: &str) -> Utf8PathBuf {
        self.bench.store.root.join(run_file(&self.run.id, name))
    }

    fn output(&self, log: &str) -> Result<String> {
        Ok(printable(&String::from_utf8_lossy(&std::fs::read(self.path(log)).cannot("read", log)?)))
    }

    /// The reference and digest of one of this run's files.
    fn bind(&self, name: &str) -> Result<(String, Digest)> {
        let reference = run_file(&self.run.id, name);
        let facts = self.bench.store.inspect(&reference).cannot("read", &reference)?;
        Ok((reference, facts.sha256))
    }
}
