//! Runs one check, and observes its result.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use camino::Utf8Path;
use superloop_core::internal::{Aftermath, Examiner, Past, Routine, headline, recipe_in};
use superloop_core::{Check, Store};
use superloop_protocol::*;

use super::Job;
use super::capture::stage;
use crate::disk::write;
use crate::error::{Context, Fault, Result};
use crate::preflight;
use crate::station::{Performance, Station, last_words, output_in};
use crate::workspace::{CHECK, HIDDEN};

impl Job<'_> {
    pub(super) fn check(&self, check: &Check, timeout: Duration) -> Result<()> {
        let name = format!(
            "{}{}-{}.log",
            stage(self.run.merges),
            if check.is_hidden { HIDDEN } else { CHECK },
            self.run.checks.len() + 1
        );
        let (log, station) =
            (self.path(&name), self.station(if check.is_hidden { HIDDEN } else { CHECK }, Occupant::Checks));
        // An approved plan cannot be mended, but its workers may bring what it lacks.
        let is_planned = self.progress.planning.as_ref().is_some_and(|planning| planning.proposal.is_some())
            || self.contract.execution.as_ref().is_some_and(|execution| execution.amends.is_some());
        let is_preflight = self.run.subject == Subject::Baseline && !is_planned;
        (self.observe)(Observation::CheckStarted { command: check.name.clone() });

        let has_other_code = check.blend.as_ref().is_some_and(|blend| blend.kind.is_control());
        let code = if has_other_code { check.files() } else { &check.tree };
        let broken_setup = station.clear(self.run.snapshot(), check.files(), code, &log)?;
        let is_cold = station.workspace.is_first_run_of(&check.script)?;
        let started = Instant::now();
        let (exit, mut aftermath, performance) = match broken_setup {
            Some((_, Exit::Interrupted)) => return Ok(()),
            // In an empty project, what the setup needs may be still to be written.
            Some((command, exit)) if is_preflight && !self.bench.repository.tree(&check.tree)?.listing.is_empty() => {
                return Err(Fault::Setup { command, exit, output: last_words(&log)? }.into());
            }
            Some(_) => {
                let mut aftermath = Aftermath::default();
                aftermath.output = output_in(&log)?;
                (Exit::SetupFailed, aftermath, Performance::default())
            }
            None => {
                if is_preflight {
                    preflight::before(check, &station)?;
                }
                if self.run.subject == Subject::Baseline && self.run.checks.is_empty() {
                    self.vet_recipes(&station, check.files(), &log)?;
                }
                station.check(&check.script, self.contract.safeguards(), check.files(), &log, timeout)?
            }
        };
        if exit == Exit::Interrupted {
            return Ok(());
        }
        if is_preflight {
            self.advise(check, exit, &aftermath.output, &station)?;
        }
        let (log, sha256) = self.bind(&name)?;
        let mut result = check.result(exit, log, sha256);
        result.backend = station.backend.name();
        result.cold = is_cold;
        result.duration_ms = started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        (result.target, result.flaws) = (performance.target, performance.flaws);
        for (file, bytes) in performance.captures {
            let id = format!("{}-{file}", name.trim_end_matches(".log"));
            write(&self.path(&id), bytes)?;
            let (reference, sha256) = self.bind(&id)?;
            result.artifacts.push(Artifact { id, reference, sha256 });
        }
        let examiner = Examiner::new(check, &self.contract, &self.progress, &self.run);
        if examiner.start.is_none() {
            aftermath.created = station.workspace.created()?;
        }
        let at_start = examiner.start.map(|start| self.output_of(start)).transpose()?;
        let failure = RefCell::new(Ok(()));
        let read =
            || self.starting_tests(&examiner).map_err(|error| *failure.borrow_mut() = Err(error)).unwrap_or_default();
        examiner.examine(&mut result, &aftermath, &Past { output: &at_start.unwrap_or_default(), read: &read });
        failure.into_inner()?;
        (self.observe)(Observation::CheckEnded(Box::new(result)));
        Ok(())
    }

    /// Fails, before any check has run, unless each recipe has its provider.
    fn vet_recipes(&self, station: &Station<'_>, tree: &ObjectId, log: &Utf8Path) -> Result<()> {
        for name in self.contract.checks().into_iter().filter_map(|check| recipe_in(check)) {
            let routine = Routine::of(self.contract.safeguards(), &name).map_err(Fault::Provider)?;
            if let Some(why) = station.bind(&routine, tree, log)?.err().filter(|_| !self.cancel.is_cancelled()) {
                return Err(Fault::Provider(why).into());
            }
        }
        Ok(())
    }

    fn advise(&self, check: &Check, exit: Exit, output: &str, station: &Station<'_>) -> Result<()> {
        let mut notices = preflight::after(check, exit, output, station)?;
        if self.run.checks.is_empty() {
            let left_out = |path| format!("Your uncommitted changes in the submodule `{path}` are left out");
            notices.extend(station.workspace.dirty_submodules(&check.tree)?.into_iter().map(left_out));
        }
        notices.iter().for_each(|text| (self.observe)(Observation::Notice { text: headline(text, 400) }));
        Ok(())
    }

    fn starting_tests(&self, examiner: &Examiner<'_>) -> Result<Vec<(String, String)>> {
        let start = self.bench.repository.tree(&self.progress.origin.start.tree)?;
        let files: Vec<_> = start.listing.iter().filter(|(path, _)| examiner.may_hold_tests(path)).collect();
        let texts = self.bench.repository.texts(files.iter().map(|(_, entry)| *entry))?;
        Ok(files.into_iter().filter_map(|(path, entry)| Some((path.clone(), texts.get(&entry.id)?.clone()))).collect())
    }

    fn output_of(&self, CheckResult { log, log_sha256, .. }: &CheckResult) -> Result<String> {
        let output = self.bench.store.read(log).cannot("read", log)?;
        if Digest::of_bytes(&output) != *log_sha256 {
            return Err(Fault::ChangedLog(self.bench.store.root.join(log)).into());
        }
        Ok(String::from_utf8_lossy(&output).into_owned())
    }
}
