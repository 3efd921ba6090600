//! Runs one check in a workspace, and hands what it did to the gate.

use std::time::{Duration, Instant};

use camino::Utf8Path;
use superloop_core::internal::{RecipePlan, describe_variant, headline, recipe_in};
use superloop_core::{Check, CheckEffects, Gate, Store};
use superloop_protocol::{Artifact, CheckResult, Digest, Exit, ObjectId, Observation, Safeguards, Snapshot};

use crate::error::{Context, ErrorKind, Result};
use crate::git::repository::GitTrees;
use crate::sys::disk::write;
use crate::sys::file_store::FileStore;
use crate::workspace::directory::{CHECK, HIDDEN};
use crate::workspace::session::{CheckSetting, RecipeResult, Session, last_words, output_in};
use crate::workspace::{obstacle, preflight};

/// The purpose of the workspace in which a check runs.
pub(crate) fn purpose_of(check: &Check) -> &'static str {
    if check.is_hidden { HIDDEN } else { CHECK }
}

pub(crate) struct CheckRunner<'a> {
    pub(crate) session: Session<'a>,
    pub(crate) trees: GitTrees<'a>,
    /// The commit from which the change starts.
    pub(crate) start: &'a Snapshot,
    pub(crate) safeguards: &'a Safeguards,
    /// Holds the logs, and what recipes capture.
    pub(crate) store: &'a FileStore,
    pub(crate) timeout: Duration,
    /// Whether a check that could never pass is an error, rather than a failure.
    pub(crate) is_preflight: bool,
    /// For the very first check: every check that is to come.
    pub(crate) upcoming: Option<Vec<&'a String>>,
}

impl CheckRunner<'_> {
    /// Runs a check with its output in the store's file `log`. `None` if it was interrupted.
    pub(crate) fn run(&self, gate: &mut Gate, check: &Check, log: &str) -> Result<Option<CheckResult>> {
        let _span = tracing::info_span!("check", name = check.name, tree = %check.files()).entered();
        let session = &self.session;
        let log_path = self.store.root.join(log);
        let experiment = check.variant.as_ref().map(|variant| describe_variant(variant, check.repeat));
        (session.observe)(Observation::CheckStarted { command: check.name.clone(), experiment });

        let has_other_code = check.variant.as_ref().is_some_and(|variant| variant.kind.is_control());
        let code = if has_other_code { check.files() } else { &check.tree };
        let setting = CheckSetting { start: self.start, tree: check.files(), code, script: &check.script };
        let broken_setup = session.prepare_for_check(&setting, &log_path)?;
        let is_cold = session.workspace.is_first_run_of(&check.script)?;
        let started = Instant::now();
        let (exit, mut effects, recipe) = match broken_setup {
            Some((_, Exit::Interrupted)) => return Ok(None),
            // In an empty project, what the setup needs may still have to be written.
            Some((command, exit))
                if self.is_preflight && !self.trees.repository.tree(&check.tree)?.listing.is_empty() =>
            {
                return Err(ErrorKind::Setup { command, exit, output: last_words(&log_path)? }.into());
            }
            Some(_) => {
                let mut effects = CheckEffects::default();
                effects.output = output_in(&log_path)?;
                (Exit::SetupFailed, effects, RecipeResult::default())
            }
            None => {
                if self.is_preflight {
                    preflight::before(check, session)?;
                }
                self.require_providers(check.files(), &log_path)?;
                let timeout = check.time_limit.map_or(self.timeout, |limit| limit.min(self.timeout));
                session.check(&check.script, self.safeguards, check.files(), &log_path, timeout)?
            }
        };
        if exit == Exit::Interrupted {
            return Ok(None);
        }
        let duration = started.elapsed();
        self.advise(check, exit, &effects.output)?;

        let mut result = check.result(exit, log.to_owned(), self.digest_of(log)?);
        result.backend = session.backend.name();
        result.cold = is_cold;
        result.duration_ms = duration.as_millis().try_into().unwrap_or(u64::MAX);
        result.target = recipe.target;
        result.defects = recipe.defects;
        for (file, bytes) in recipe.captures {
            result.artifacts.push(self.keep_capture(log, &file, bytes)?);
        }
        match gate.baseline_of(check) {
            Some(start) => effects.baseline_output = self.output_of(start)?,
            None => effects.created = session.workspace.created()?,
        }
        Ok(Some(gate.record(check, result, &effects, &self.trees)?))
    }

    /// Fails, before any check has run, unless each recipe has its provider.
    fn require_providers(&self, tree: &ObjectId, log: &Utf8Path) -> Result<()> {
        for name in self.upcoming.iter().flatten().filter_map(|check| recipe_in(check)) {
            let recipe = RecipePlan::of(self.safeguards, &name).map_err(ErrorKind::Provider)?;
            if let Err(why) = self.session.bind(&recipe, tree, log)?
                && !self.session.cancel.is_cancelled()
            {
                return Err(ErrorKind::Provider(why).into());
            }
        }
        Ok(())
    }

    fn advise(&self, check: &Check, exit: Exit, output: &str) -> Result<()> {
        let mut notices = Vec::new();
        if matches!(exit, Exit::Code(1..)) {
            if self.is_preflight {
                preflight::after(check, output, &self.session, self.start, self.timeout)?;
            } else if check.variant.is_none() && !check.is_hidden {
                // The work may be to blame by now, so the run goes on.
                let obstacle = obstacle::in_output(check, output, &self.session)?;
                notices.extend(
                    obstacle.map(|it| format!("The check may have failed because {}; {}", it.cause, it.remedy)),
                );
            }
        }
        if self.upcoming.is_some() {
            let servers = self.session.foreign_ports().into_iter();
            notices.extend(
                servers
                    .map(|port| format!("Checks do not use the server on port {port}, which runs from your checkout")),
            );
            let left_out = |path| format!("Your uncommitted changes in the submodule `{path}` are left out");
            notices.extend(self.session.workspace.dirty_submodules(&check.tree)?.into_iter().map(left_out));
        }
        for text in notices {
            (self.session.observe)(Observation::Notice { text: headline(&text, 400) });
        }
        Ok(())
    }

    /// Stores a file that a recipe captured, beside the check's log.
    fn keep_capture(&self, log: &str, file: &str, bytes: Vec<u8>) -> Result<Artifact> {
        let reference = format!("{}-{file}", log.trim_end_matches(".log"));
        write(&self.store.root.join(&reference), bytes)?;
        let id = Utf8Path::new(&reference).file_name().unwrap_or(file).to_owned();
        Ok(Artifact { id, sha256: self.digest_of(&reference)?, reference })
    }

    fn digest_of(&self, file: &str) -> Result<Digest> {
        Ok(self.store.inspect(file).cannot("read", file)?.sha256)
    }

    fn output_of(&self, CheckResult { log, log_sha256, .. }: &CheckResult) -> Result<String> {
        let output = self.store.read(log).cannot("read", log)?;
        if Digest::of_bytes(&output) != *log_sha256 {
            return Err(ErrorKind::ChangedLog(self.store.root.join(log)).into());
        }
        Ok(String::from_utf8_lossy(&output).into_owned())
    }
}
