//! Which check the gate runs next, and on which tree.

use superloop_protocol::{CheckKind, CheckResult, TreeVariant, VariantKind};

use super::check::Check;
use super::check_kind::without_steps;
use super::counter_evidence::repeats;
use super::experiments::{Fate, FollowUp, Round, Runs};
use super::machine::GateStep;
use super::policy::Scope;
use super::script::{names_file, recipe_in, tries_code};
use super::state::GateState;

impl<'a> GateState<'a> {
    /// An inspection or a check. `None` once all that can affect the verdict has been done.
    pub(crate) fn next_step(&self) -> Option<GateStep> {
        if self.scope != Scope::Baseline && self.inspection.is_none() {
            return Some(GateStep::Inspect);
        }
        let round = self.current_round()?;
        if round.follow_up.is_some() {
            return Some(GateStep::Inspect);
        }
        round.checks.into_iter().find(|check| self.result_of(check).is_none()).map(GateStep::Run)
    }

    /// The variants to make before any further check can run.
    pub(crate) fn follow_up(&self) -> Option<FollowUp<'a>> {
        self.current_round()?.follow_up
    }

    /// The first round with something left to do, unless the gate has failed before it.
    fn current_round(&self) -> Option<Round<'a>> {
        if self.is_refused() {
            return None;
        }
        let has_run = |check: &Check| self.result_of(check).is_some();
        let is_open = |(_, round): &(usize, Round<'_>)| round.follow_up.is_some() || !round.checks.iter().all(has_run);
        let (number, round) = self.rounds().into_iter().enumerate().find(is_open)?;
        let has_failed = match number {
            0 => false,
            // What is wrong with changed tests shows only once the old ones have run.
            1 => self.on_work().any(|check| self.is_failure(check)),
            _ => !round.checks.iter().any(has_run) && !self.failures().is_empty(),
        };
        (!has_failed).then_some(round)
    }

    /// Whether the check that gave this result also runs on a variant.
    pub(crate) fn will_run(&self, result: &CheckResult, variant: &TreeVariant) -> bool {
        let all = Check::all(&self.checks, self.hidden_checks, self.work);
        all.iter().any(|check| check.is_answered_by(result) && self.can_tell(check, variant))
    }

    /// The checks in rounds. A failure ends the gate with its round, so a hidden check tells a worker nothing until all
    /// else has passed. Later rounds depend on the results of earlier ones.
    pub(crate) fn rounds(&self) -> Vec<Round<'a>> {
        let runs_hidden = self.scope != Scope::Part { is_only_one: false };
        let all = Check::all(&self.checks, if runs_hidden { self.hidden_checks } else { &[] }, self.work);
        if self.scope == Scope::Baseline {
            return vec![all.into()];
        }
        let (open, hidden) = all.split_at(self.checks.len());
        let with_old_tests = |checks| {
            let kinds = [VariantKind::OldConfiguration, VariantKind::OldTests, VariantKind::NoNewTests];
            kinds.map(|kind| self.on_variants(checks, kind)).concat()
        };
        let first =
            [open.to_vec(), with_old_tests(open), hidden.to_vec(), with_old_tests(hidden), self.unsilenced(&all)];
        let mut rounds = Vec::from(first.map(Round::from));
        let runs_tests = |check: &&Check| {
            recipe_in(&check.script).is_none() && check.kind(self.inspection).is_none_or(|kind| kind > CheckKind::Types)
        };
        rounds.push(self.on_mutants(open.iter().filter(runs_tests).cloned().collect()));
        if self.scope == Scope::Whole {
            let on_old_code = self.on_variants(if open.is_empty() { hidden } else { open }, VariantKind::OldCode);
            rounds.push(on_old_code.clone().into());
            rounds.extend(repeats(self, &all, &on_old_code).into_iter().map(Round::from));
            let trying = all.iter().filter(|check| tries_code(&check.script, check.kind(self.inspection)));
            let mut runs = Runs::new(self, trying.cloned().collect());
            runs.add_faults(VariantKind::BrokenCaller, |_| true);
            rounds.push(runs.round);
        }
        rounds
    }

    /// The checks that failed at the start, on the variants that show how they have come to pass.
    fn unsilenced(&self, checks: &[Check]) -> Vec<Check> {
        let has_failed = |check: &&Check| {
            recipe_in(&check.script).is_none()
                && self.result_of(check).is_some()
                && self.baseline_by_command.of(check).any(CheckResult::has_failed)
        };
        let kinds = [VariantKind::OldSource, VariantKind::NoFileSuppressions, VariantKind::NoSuppressions];
        let variants = kinds.into_iter().flat_map(|kind| self.variants(kind));
        variants.flat_map(|variant| checks.iter().filter(has_failed).map(|check| check.on(variant))).collect()
    }

    /// Rewritten tests come first, since they can hold the work back. The old ones meet only what the new ones miss.
    fn on_mutants(&self, checks: Vec<Check>) -> Round<'a> {
        let mut runs = Runs::new(self, checks);
        let mut pairs = self.variants(VariantKind::Mutant).zip(self.variants(VariantKind::OldTestsOnMutant)).peekable();
        let rewritten = if pairs.peek().is_some() { self.rewritten_tests() } else { Vec::new() };
        for (new, old) in pairs {
            let is_called =
                new.mutation.iter().any(|it| rewritten.iter().any(|test| test.calls.contains(&it.function)));
            if is_called && runs.can_afford(0) {
                runs.add(new);
                if !runs.is_waiting() && self.fate_on(new) == Some(Fate::Survived) {
                    runs.add(old);
                }
            }
        }
        self.add_pinning(&mut runs);
        runs.round
    }

    fn on_variants(&self, checks: &[Check], kind: VariantKind) -> Vec<Check> {
        let mut runs = Vec::new();
        for variant in self.variants(kind) {
            runs.extend(checks.iter().filter(|check| self.can_tell(check, variant)).map(|check| check.on(variant)));
        }
        // The old tests may rightly fail a step that only judges how files are written.
        if matches!(kind, VariantKind::OldTests | VariantKind::NoNewTests) {
            for run in &mut runs {
                if let Some(places) = self.inspection.and_then(|inspection| inspection.lint_steps.get(&run.name)) {
                    run.script = without_steps(&run.script, places);
                }
            }
        }
        runs
    }

    /// Whether running a check on a variant with other tests could show anything.
    fn can_tell(&self, check: &Check, variant: &TreeVariant) -> bool {
        // It would fail there too, for want of the other Parts.
        if self.result_of(check).is_some_and(|result| self.is_unfinished(result) && !self.is_partly_red(result)) {
            return false;
        }
        if variant.kind == VariantKind::OldConfiguration {
            return true;
        }
        let has_report = self.result_of(check).is_some_and(|result| result.tests.is_some());
        // The old tests may rightly fail a check that only judges how files are written.
        let only_lints = check.kind(self.inspection).is_some_and(|kind| kind <= CheckKind::Types);
        let is_about_tests = has_report || (variant.kind != VariantKind::NoNewTests && !only_lints);
        let lacks_its_file = variant.lacks.iter().any(|file| names_file(&check.script, file));
        is_about_tests && !lacks_its_file && recipe_in(&check.script).is_none()
    }
}
