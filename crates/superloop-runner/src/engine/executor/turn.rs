//! Gives an agent its directory and its brief, and observes its turn.

use camino::Utf8Path;
use superloop_core::Launch;
use superloop_core::internal::{captures_for, hidden_files};
use superloop_core::optimize::role_in_study;
use superloop_protocol::{
    Artifact, Draft, Exit, ObjectId, Observation, Outline, ProcessRole, Role, Seat, Snapshot, Subject, Turn,
};

use super::{RunContext, TaskContext};
use crate::agent::{Assignment, Taken, fit_to_keep};
use crate::backend::{EXCHANGE, ExecContext};
use crate::error::{Context, Error, Result};
use crate::git::repository::READABLE_PATCH;
use crate::store::runs::{WORKER_SETUP_LOG, turn_logs};
use crate::sys::disk::{remove, write};
use crate::workspace::directory::{READ, WORK, Workspace};
use crate::workspace::preflight;
use crate::workspace::session::Session;

impl TaskContext<'_> {
    pub(super) fn play(&self, launch: &Launch) -> Result<()> {
        let RunContext { run_setup, supervisor, .. } = self.run_context;
        let (seat, role) = (&launch.seat, launch.seat.role);
        let part = self.part();
        let history = part.and_then(|part| self.progress.parts.get(part)).cloned().unwrap_or_default();
        let purpose = if role == Role::Worker { WORK } else { READ };
        let session = self.session_spec().open_for(seat, self.home_of(purpose), purpose);
        let (workspace, is_discovery) = (&session.workspace, self.run.subject == Subject::Items);
        let diff = (role == Role::Evaluator).then(|| self.change()).transpose()?;
        let read = |artifact: &Artifact| Ok((artifact.id.clone(), self.run_context.home.artifact(artifact)?));
        let captures =
            captures_for(&self.progress, &self.run, role).into_iter().map(read).collect::<Result<Vec<_>>>()?;
        let tree = match role {
            Role::Worker => {
                let tree = self.prepare_for_worker(&session, history.draft.as_ref())?;
                workspace.exhibit(&captures).map(|()| tree)?
            }
            _ => {
                let Snapshot { tree, .. } =
                    if is_discovery { self.run_context.repository.last_commit()? } else { self.run.snapshot().clone() };
                workspace.export(&tree, role, diff.as_deref(), &captures).map(|()| tree)?
            }
        };
        let checks_run_here = run_setup.placement.of(ProcessRole::Checks).name().is_native();
        let sections = if is_discovery { Vec::new() } else { workspace.briefing(role, &tree, checks_run_here)? };
        let brief = self.brief.clone().with_context(&sections);
        let brief = supervisor.secrets.redact(&brief.render(&String::from_utf8_lossy(&diff.unwrap_or_default())));
        write(&self.path(if role == Role::Evaluator { "evaluator-brief.md" } else { "brief.md" }), &brief)?;
        let exchange = workspace.beside(EXCHANGE);
        remove(&exchange)?;
        std::fs::create_dir_all(&exchange).cannot("create", &exchange)?;
        if self.cancel.is_cancelled() {
            return Ok(());
        }

        let mut logs = (1..).map(|number| turn_logs(role, number).map(|name| self.path(&name)));
        let [log, error_log] = logs.find(|[log, _]| !log.exists()).unwrap_or_default();
        let context = ExecContext { is_writable: launch.rights.may_edit, is_turn: true, ..session.holding(&tree) };
        (self.observe)(Observation::TurnStarted { seat: seat.clone(), tree: tree.clone() });
        // The task is also cancelled if its start could not be journalled, and so could not be charged.
        if self.cancel.is_cancelled() {
            let mut turn = Turn::new(seat.clone(), Exit::Interrupted);
            (turn.usd, turn.tokens) = (Some(0.0), Some(0));
            (self.observe)(Observation::TurnEnded(Box::new(turn)));
            return Ok(());
        }
        let is_study_call = role == Role::Worker && self.run_context.home.is_trial();
        let played = run_setup.agents.agent(seat)?.play(&Assignment {
            launch,
            study_role: if is_study_call { self.part().and_then(role_in_study) } else { None },
            part,
            attempt: (history.attempts + u64::from(role == Role::Worker)).max(1),
            brief: &brief,
            concerns: self.brief.concerns(),
            workspace: workspace.cwd(),
            commands: workspace.agent_commands(),
            is_workers_own: &|file| self.has_written(&tree, file),
            context,
            take_checkout: &|| self.take_checkout(workspace),
            backend: session.backend,
            environment: workspace.environment(),
            cancel: self.cancel,
            observe: self.observe,
            supervisor,
            exchange,
            log,
            error_log,
        });
        let mut turn = played.or_else(|error| failed_turn(seat, error))?;
        if let Some(plan) = turn.plan().filter(|_| turn.problem.is_none() && !is_discovery) {
            turn.problem = self.unrunnable(&plan.outline);
        }
        (self.observe)(Observation::TurnEnded(Box::new(fit_to_keep(turn, &supervisor.secrets))));
        Ok(())
    }

    /// Makes a worker's workspace ready, with any earlier work in place, and returns its tree.
    fn prepare_for_worker(&self, session: &Session<'_>, draft: Option<&Draft>) -> Result<ObjectId> {
        let tree = match draft {
            None => self.run.base.tree.clone(),
            Some(draft) if draft.base == self.run.base => draft.work.tree.clone(),
            Some(draft) => {
                let RunContext { repository, key, .. } = self.run_context;
                let merged = repository.merge(&self.run.base, &draft.work)?.tree;
                // The workspace's index needs its objects until the turn is over.
                repository.keep(&format!("{key}/{}-given", self.run.id), &merged)?;
                merged
            }
        };
        // If an earlier attempt broke the setup, this attempt must still run to fix it.
        let _may_fail = session.prepare_for_worker(&self.run.base, &tree, &self.path(WORKER_SETUP_LOG))?;
        session.workspace.set_unsaved(true).map(|()| tree)
    }

    fn has_written(&self, tree: &ObjectId, file: &Utf8Path) -> bool {
        let changes = self.run_context.repository.changes(&self.progress.origin.start.tree, tree);
        changes.is_ok_and(|changes| changes.iter().any(|change| change.path == file.as_std_path()))
    }

    /// Puts the user's own work into a worker's workspace.
    fn take_checkout(&self, workspace: &Workspace<'_>) -> Result<Taken> {
        let origin = &self.progress.origin;
        let checkout = self
            .run_context
            .repository
            .snapshot_checkout(&hidden_files(&self.contract, origin), &self.run_context.supervisor.secrets)?;
        let new_secrets: Vec<_> =
            checkout.withheld.into_iter().filter(|path| !origin.withheld.contains(path)).collect();
        if !new_secrets.is_empty() {
            return Ok(Taken::Secrets(new_secrets));
        }
        workspace.restore(&checkout.snapshot.tree)?;
        Ok(if checkout.snapshot.tree == origin.start.tree { Taken::Nothing } else { Taken::Work })
    }

    /// What is under review, as a patch: one Part's work or, for the whole goal, all of it.
    fn change(&self) -> Result<Vec<u8>> {
        let is_whole = self.run.subject == Subject::Goal || self.progress.parts.len() == 1;
        let before = if is_whole { &self.progress.origin.start } else { &self.run.base };
        let patch = self.run_context.repository.diff(&before.tree, &self.run.snapshot().tree, READABLE_PATCH);
        Ok(self.run_context.supervisor.secrets.redact_bytes(&patch.bytes()?))
    }

    /// Why a plan's commands could never pass, found without running any of them.
    fn unrunnable(&self, plan: &Outline) -> Option<String> {
        let RunContext { repository, environment, run_setup, .. } = self.run_context;
        let cwd = repository.top.join(&self.progress.origin.folder);
        let has_all_tools = run_setup.placement.of(ProcessRole::Checks).name().is_native()
            && plan.setup.is_empty()
            && self.contract.execution.iter().all(|execution| execution.setup.is_empty());
        let commands = plan.setup.iter().chain(&plan.verify).chain(plan.parts.iter().flat_map(|part| &part.verify));
        let vetted = commands
            .map(|command| preflight::vet(command, command, environment, has_all_tools.then_some(cwd.as_path())));
        let faults: Vec<_> = vetted.filter_map(Result::err).map(|error| error.to_string()).collect();
        (!faults.is_empty()).then(|| faults.join("; "))
    }
}

/// A backend's fault ends the turn, and not the run.
fn failed_turn(seat: &Seat, error: Error) -> Result<Turn> {
    let Some((exit, provider_error)) = error.as_provider_error() else { return Err(error) };
    let mut turn = Turn::new(seat.clone(), exit);
    (turn.provider_error, turn.problem) = (Some(provider_error), Some(error.to_string()));
    if exit == Exit::Unavailable {
        (turn.usd, turn.tokens) = (Some(0.0), Some(0));
    }
    Ok(turn)
}
