//! Runs one check, and observes its result.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use camino::Utf8Path;
use superloop_core::internal::{CheckAnalyzer, CheckEffects, Past, RecipePlan, headline, recipe_in};
use superloop_core::{Check, Store};
use superloop_protocol::{Artifact, CheckResult, Digest, Exit, ObjectId, Observation, ProcessRole, Subject};

use super::TaskContext;
use super::capture::stage;
use crate::error::{Context, ErrorKind, Result};
use crate::sys::disk::write;
use crate::workspace::directory::{CHECK, HIDDEN};
use crate::workspace::preflight;
use crate::workspace::session::{RecipeResult, Session, last_words, output_in};

impl TaskContext<'_> {
    pub(super) fn check(&self, check: &Check, timeout: Duration) -> Result<()> {
        let name = format!(
            "{}{}-{}.log",
            stage(self.run.merges),
            if check.is_hidden { HIDDEN } else { CHECK },
            self.run.checks.len() + 1
        );
        let (log, session) =
            (self.path(&name), self.session(if check.is_hidden { HIDDEN } else { CHECK }, ProcessRole::Checks));
        // An approved plan cannot be mended, but its workers may bring what it lacks.
        let is_planned = self.progress.planning.as_ref().is_some_and(|planning| planning.proposal.is_some())
            || self.contract.execution.as_ref().is_some_and(|execution| execution.amends.is_some());
        let is_preflight = self.run.subject == Subject::Baseline && !is_planned;
        (self.observe)(Observation::CheckStarted { command: check.name.clone() });

        let has_other_code = check.variant.as_ref().is_some_and(|variant| variant.kind.is_control());
        let code = if has_other_code { check.files() } else { &check.tree };
        let broken_setup = session.prepare_for_check(self.run.snapshot(), check.files(), code, &log)?;
        let is_cold = session.workspace.is_first_run_of(&check.script)?;
        let started = Instant::now();
        let (exit, mut effects, recipe_result) = match broken_setup {
            Some((_, Exit::Interrupted)) => return Ok(()),
            // In an empty project, what the setup needs may be still to be written.
            Some((command, exit))
                if is_preflight && !self.run_context.repository.tree(&check.tree)?.listing.is_empty() =>
            {
                return Err(ErrorKind::Setup { command, exit, output: last_words(&log)? }.into());
            }
            Some(_) => {
                let mut effects = CheckEffects::default();
                effects.output = output_in(&log)?;
                (Exit::SetupFailed, effects, RecipeResult::default())
            }
            None => {
                if is_preflight {
                    preflight::before(check, &session)?;
                }
                if self.run.subject == Subject::Baseline && self.run.checks.is_empty() {
                    self.vet_recipes(&session, check.files(), &log)?;
                }
                session.check(&check.script, self.contract.safeguards(), check.files(), &log, timeout)?
            }
        };
        if exit == Exit::Interrupted {
            return Ok(());
        }
        if is_preflight {
            self.advise(check, exit, &effects.output, &session)?;
        }
        let (log, sha256) = self.bind(&name)?;
        let mut result = check.result(exit, log, sha256);
        result.backend = session.backend.name();
        result.cold = is_cold;
        result.duration_ms = started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        (result.target, result.defects) = (recipe_result.target, recipe_result.defects);
        for (file, bytes) in recipe_result.captures {
            let id = format!("{}-{file}", name.trim_end_matches(".log"));
            write(&self.path(&id), bytes)?;
            let (reference, sha256) = self.bind(&id)?;
            result.artifacts.push(Artifact { id, reference, sha256 });
        }
        let analyzer = CheckAnalyzer::new(check, &self.contract, &self.progress, &self.run);
        if analyzer.start.is_none() {
            effects.created = session.workspace.created()?;
        }
        let at_start = analyzer.start.map(|start| self.output_of(start)).transpose()?;
        let failure = RefCell::new(Ok(()));
        let read =
            || self.starting_tests(&analyzer).map_err(|error| *failure.borrow_mut() = Err(error)).unwrap_or_default();
        analyzer.examine(&mut result, &effects, &Past { output: &at_start.unwrap_or_default(), read: &read });
        failure.into_inner()?;
        (self.observe)(Observation::CheckEnded(Box::new(result)));
        Ok(())
    }

    /// Fails, before any check has run, unless each recipe has its provider.
    fn vet_recipes(&self, session: &Session<'_>, tree: &ObjectId, log: &Utf8Path) -> Result<()> {
        for name in self.contract.checks().into_iter().filter_map(|check| recipe_in(check)) {
            let recipe_plan = RecipePlan::of(self.contract.safeguards(), &name).map_err(ErrorKind::Provider)?;
            if let Some(why) = session.bind(&recipe_plan, tree, log)?.err().filter(|_| !self.cancel.is_cancelled()) {
                return Err(ErrorKind::Provider(why).into());
            }
        }
        Ok(())
    }

    fn advise(&self, check: &Check, exit: Exit, output: &str, session: &Session<'_>) -> Result<()> {
        let mut notices = preflight::after(check, exit, output, session)?;
        if self.run.checks.is_empty() {
            let left_out = |path| format!("Your uncommitted changes in the submodule `{path}` are left out");
            notices.extend(session.workspace.dirty_submodules(&check.tree)?.into_iter().map(left_out));
        }
        notices.iter().for_each(|text| (self.observe)(Observation::Notice { text: headline(text, 400) }));
        Ok(())
    }

    fn starting_tests(&self, analyzer: &CheckAnalyzer<'_>) -> Result<Vec<(String, String)>> {
        let start = self.run_context.repository.tree(&self.progress.origin.start.tree)?;
        let files: Vec<_> = start.listing.iter().filter(|(path, _)| analyzer.may_hold_tests(path)).collect();
        let texts = self.run_context.repository.texts(files.iter().map(|(_, entry)| *entry))?;
        Ok(files.into_iter().filter_map(|(path, entry)| Some((path.clone(), texts.get(&entry.id)?.clone()))).collect())
    }

    fn output_of(&self, CheckResult { log, log_sha256, .. }: &CheckResult) -> Result<String> {
        let output = self.run_context.store.read(log).cannot("read", log)?;
        if Digest::of_bytes(&output) != *log_sha256 {
            return Err(ErrorKind::ChangedLog(self.run_context.store.root.join(log)).into());
        }
        Ok(String::from_utf8_lossy(&output).into_owned())
    }
}
