//! Carries out a [`Verify`], and signs its result.

use std::path::Path;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::{
    CHANGE_FILE, Globs, RECEIPT, SHORT_DIGEST, Verification, abbreviates, invalid_name_glob,
};
use superloop_core::{Clock, Gate, GateVerdict, VerifyReport};
use superloop_protocol::{ProcessRole, Role, Settings, to_value};

use super::change::Change;
use super::review::review;
use super::{Subject, Verify, VerifyEvent};
use crate::agent::AgentSet;
use crate::backend::{ExecContext, Placement};
use crate::config::settings;
use crate::config::user_secrets::user_secrets;
use crate::error::{Context, ErrorKind, Result};
use crate::git::command::Git;
use crate::git::repository::{READABLE_PATCH, Repository};
use crate::signing::receipt::Key;
use crate::sys::disk::{create_dir, remove_expired, utf8, write};
use crate::sys::environment::Environment;
use crate::sys::file_store::{FileStore, SystemClock};
use crate::verify::standalone::{Scratch, Standalone, supervisor};
use crate::workspace::directory::CHECK;
use crate::workspace::session::output_in;
use crate::workspace::session_spec::SessionSpec;

/// Someone waits for the end of an agent's turn, so mutants get less time there unless the settings say otherwise.
const EXPERIMENT_SECONDS_IN_A_TURN: u64 = 15;

impl<'a> Verify<'a> {
    /// Judges the change in the repository that holds `cwd`, blocking until there is a verdict.
    ///
    /// A change that fails gives a report too. It is an error if there is no change, no base or no check.
    pub fn execute(mut self, cwd: impl AsRef<Path>, environment: &Environment) -> Result<VerifyReport> {
        let _span = tracing::info_span!("verify", subject = ?self.subject).entered();
        self.validate()?;
        let cwd = utf8(cwd.as_ref())?;
        let cwd = cwd.canonicalize_utf8().cannot("find", cwd)?;
        Git::at(&cwd, environment).supported_version()?;
        let mut repository =
            Repository::enclosing(&cwd, environment)?.ok_or_else(|| ErrorKind::NoRepository(cwd.clone()))?;
        if let Subject::Since { objects, .. } = &self.subject {
            repository = repository.with_scratch_objects(objects)?;
        }
        let folder = cwd.strip_prefix(&repository.top).map_or("", Utf8Path::as_str);
        let own_settings = settings::of_user(self.settings.clone(), &repository.top, environment)?;
        let scratch = Scratch::new(&own_settings, "verify")?;
        let repository = repository.with_scratch_objects(&scratch.0.join("objects"))?;

        let mut change = self.find_change(&repository, folder, &user_secrets(environment, &own_settings))?;
        let (mut settings, source) = self.configure(&repository, &mut change.origin, &cwd, environment)?;
        // The sandbox hides the directory of all workspaces, which must be the one that holds ours.
        settings.workspaces = own_settings.workspaces;
        let Change { origin, work, is_uncommitted, with_secrets } = &change;
        self.policy.folder.clone_from(&origin.folder);
        self.policy.safeguards.impact.add(&settings.impact);
        self.policy.safeguards.experiment_seconds = match self.subject {
            Subject::Since { .. } => settings.experiment_seconds.or(Some(EXPERIMENT_SECONDS_IN_A_TURN)),
            _ => settings.experiment_seconds,
        };
        self.policy.goal = self.goal.clone().unwrap_or_default();
        self.policy.is_reviewed = self.evaluator.is_some() || self.settings.evaluator.is_some();
        let (placement, agents) = self.place(&mut settings, &cwd, environment)?;

        (self.listener)(VerifyEvent::Started {
            base: origin.start.commit.clone(),
            checks: self.policy.checks.clone(),
            source,
            backend: placement.of(ProcessRole::Checks).name(),
        });
        placement.caveats().into_iter().map(VerifyEvent::Warned).for_each(&self.listener);
        let mut gate = Gate::new(self.policy.clone(), origin.start.tree.clone(), work.tree.clone());
        gate = gate.rules(self.rules.iter().cloned());
        let is_accepted = self.accepts(&change);

        let supervisor = supervisor(&repository, origin, &self.copy, &settings, environment)?;
        supervisor.secrets.add(repository.local_secrets([&origin.start.tree; 2], with_secrets, &Globs::default())?);
        let spec = SessionSpec {
            repository: &repository,
            origin,
            environment,
            context: ExecContext::around(&repository, &origin.folder)?,
            safeguards: &self.policy.safeguards,
            checks: self.policy.checks.clone(),
            setup: &self.setup,
            copy: &self.copy,
            placement: &placement,
            supervisor: &supervisor,
            cancel: &self.cancel,
            max_wait: self.timeout,
            invocation: "verify",
            observe: &|observation| (self.listener)(VerifyEvent::Observed(observation)),
        };
        if matches!(self.subject, Subject::WorkingTree | Subject::Since { .. }) {
            let session = spec.open(scratch.0.join(CHECK), CHECK, ProcessRole::Checks);
            if let Some(path) = session.workspace.dirty_submodules(&work.tree)?.first() {
                return Err(ErrorKind::DirtySubmodule(path.to_string()).into());
            }
        }
        let logs = FileStore::at(&new_log_dir(environment)?)?;
        let standalone =
            Standalone { spec, start: &origin.start, work, scratch: &scratch, logs: &logs, timeout: self.timeout };
        let verdict = standalone.drive(&mut gate)?.ok_or(ErrorKind::Interrupted)?;
        // An evaluator makes no check pass, so there is no need to pay one for a change that has failed.
        let is_review_due = self.policy.is_reviewed && verdict != GateVerdict::NotProven;
        let review = is_review_due.then(|| review(&standalone, &gate, self.goal.as_deref(), &agents)).transpose()?;

        let verification = Verification {
            gate: &gate,
            origin,
            work,
            outside: &change.outside(&repository)?,
            is_uncommitted: *is_uncommitted,
            goal: self.goal.as_deref(),
            review,
            accepted_by: is_accepted.then(|| environment.actor()),
        };
        let read = |log: &str| output_in(&logs.root.join(log)).unwrap_or_default();
        let mut report = verification.report(logs.root.to_string(), read);
        if !matches!(self.subject, Subject::Since { .. }) {
            let patch = repository.diff(&origin.start.tree, &work.tree, READABLE_PATCH).bytes()?;
            write(&logs.root.join(CHANGE_FILE), supervisor.secrets.redact_bytes(&patch))?;
        }
        // Concerns quote the user's files, which may hold a secret.
        for concern in &mut report.concerns {
            for text in concern.before.iter_mut().chain(&mut concern.after).chain([&mut concern.message]) {
                *text = supervisor.secrets.redact(text);
            }
        }
        if report.outcome == GateVerdict::Proven || !self.requires_proof {
            report.receipt = self.sign(&verification, &report, environment)?;
        }
        Ok(report)
    }

    fn validate(&self) -> Result<()> {
        let safeguards = &self.policy.safeguards;
        let globs = [&safeguards.protect, &safeguards.allow_edit, &safeguards.hide, &self.copy];
        Globs::new(globs.into_iter().flatten(), "").map_err(ErrorKind::Usage)?;
        if let Some(problem) = invalid_name_glob(&safeguards.known_failures) {
            return Err(ErrorKind::Usage(problem).into());
        }
        if self.policy.checks.iter().chain(&safeguards.verify_hidden).any(|check| check.trim().is_empty()) {
            return Err(ErrorKind::Usage("a check must not be blank".into()).into());
        }
        if self.accepted_tree.as_ref().is_some_and(|tree| tree.len() < SHORT_DIGEST) {
            let message = format!("give at least {SHORT_DIGEST} digits of the tree whose concerns you accept");
            return Err(ErrorKind::Usage(message).into());
        }
        Ok(())
    }

    fn accepts(&self, Change { work, .. }: &Change) -> bool {
        let Some(tree) = &self.accepted_tree else { return false };
        let is_this_tree = abbreviates(tree, work.tree.as_str());
        if !is_this_tree {
            let warning =
                format!("Nothing is accepted: the change is now the tree {:.SHORT_DIGEST$}, not {tree}", work.tree);
            (self.listener)(VerifyEvent::Warned(warning));
        }
        is_this_tree
    }

    /// Where the checks and any evaluator run, and who that evaluator is.
    fn place(
        &mut self,
        settings: &mut Settings,
        cwd: &Utf8Path,
        environment: &Environment,
    ) -> Result<(Placement, AgentSet<'a>)> {
        let roles = Vec::from_iter(self.policy.is_reviewed.then_some(Role::Evaluator));
        let process_roles = roles.iter().copied().map(ProcessRole::from).chain([ProcessRole::Checks]);
        let placement = match &self.backend {
            Some(backend) => Placement::custom(backend.clone(), &self.policy.safeguards)?,
            None => Placement::choose(process_roles, settings, &self.policy.safeguards, environment)?,
        };
        // Only one evaluator is asked, with no fallback.
        settings.team = None;
        settings.fallback.clear();
        let own = Vec::from_iter(self.evaluator.take().map(|agent| (Role::Evaluator, agent)));
        let backend_of = |role: Role| placement.of(role.into()).name();
        let agents = AgentSet::assemble(&roles, own, settings, &backend_of, Some(cwd), environment)?.placed(&placement);
        Ok((placement, agents))
    }

    /// Returns the receipt's path, if the verdict earns one.
    fn sign(
        &self,
        verification: &Verification<'_>,
        report: &VerifyReport,
        environment: &Environment,
    ) -> Result<Option<String>> {
        let key = Key::load(environment)?;
        let Some(statement) = verification.statement(report, &self.setup, &self.copy, key.public()) else {
            return Ok(None);
        };
        let path = Utf8Path::new(&report.logs).join(RECEIPT);
        write(&path, format!("{:#}\n", to_value(&key.sign(&statement))))?;
        Ok(Some(path.into_string()))
    }
}

fn new_log_dir(environment: &Environment) -> Result<Utf8PathBuf> {
    let root = environment.scratch_dir()?.join("verifications");
    remove_expired(&root);
    let dir = root.join(format!("{}-{:.8}", SystemClock.now().day(), uuid::Uuid::new_v4().simple().to_string()));
    create_dir(&dir).cannot("create", &dir)?;
    Ok(dir)
}
