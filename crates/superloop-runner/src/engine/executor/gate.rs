//! Carries out the steps of a run's gate.

use std::time::Duration;

use superloop_core::internal::{gate_of, takes_fixes};
use superloop_core::{Check, Gate, run_file};
use superloop_protocol::{Observation, ProcessRole, Subject};

use super::capture::stage;
use super::{RunContext, TaskContext};
use crate::error::Result;
use crate::git::repository::GitTrees;
use crate::verify::check_runner::{CheckRunner, purpose_of};

impl TaskContext<'_> {
    pub(super) fn inspect(&self) -> Result<()> {
        let RunContext { repository, key, .. } = self.run_context;
        let inspection = self.gate().inspect(&self.trees())?.clone();
        // Refs keep the variants from git's garbage collection until their checks have run.
        let kept = self.run.inspection.as_ref().map_or(0, |earlier| earlier.variants.len());
        let variants = inspection.variants.iter().enumerate().skip(kept);
        for (index, variant) in variants.filter(|(_, variant)| variant.tree != self.progress.origin.start.tree) {
            repository.keep(&format!("{key}/{}-{}-{index}", self.run.id, variant.kind), &variant.tree)?;
        }
        (self.observe)(Observation::Inspected(inspection));
        Ok(())
    }

    pub(super) fn check(&self, check: &Check, timeout: Duration) -> Result<()> {
        let purpose = purpose_of(check);
        let is_baseline = self.run.subject == Subject::Baseline;
        // An approved plan cannot be corrected, but its workers may bring what it lacks.
        let is_planned = self.progress.planning.as_ref().is_some_and(|planning| planning.proposal.is_some())
            || self.contract.execution.as_ref().is_some_and(|execution| execution.amends.is_some());
        let runner = CheckRunner {
            session: self.session(purpose, ProcessRole::Checks),
            trees: self.trees(),
            start: &self.progress.origin.start,
            safeguards: self.contract.safeguards(),
            store: &self.run_context.store,
            timeout,
            is_preflight: is_baseline && !is_planned,
            upcoming: (is_baseline && self.run.checks.is_empty()).then(|| self.contract.checks()),
        };
        let log =
            format!("{}{purpose}-{}.log", stage(self.run.merges, self.run.fixed_by.len()), self.run.checks.len() + 1);
        let Some(result) = runner.run(&mut self.gate(), check, &run_file(&self.run.id, &log))? else { return Ok(()) };
        let fixed = if takes_fixes(&self.run, &result) { self.fixed(check, &runner.session.workspace)? } else { None };
        (self.observe)(fixed.unwrap_or_else(|| Observation::CheckEnded(Box::new(result))));
        Ok(())
    }

    fn gate(&self) -> Gate {
        gate_of(&self.contract, &self.progress, &self.run).rules(self.run_context.run_setup.rules.iter().cloned())
    }

    fn trees(&self) -> GitTrees<'_> {
        GitTrees { repository: &self.run_context.repository, start: &self.progress.origin.start.tree }
    }
}
