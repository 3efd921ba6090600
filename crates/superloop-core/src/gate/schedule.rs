//! Which check the gate runs next, and on which tree.

use superloop_protocol::{CheckKind, CheckResult, TreeVariant, VariantKind};

use super::check::Check;
use super::counter_evidence::repeats;
use super::policy::Scope;
use super::script::{names_file, recipe_in, tries_code};
use super::state::GateState;

impl GateState<'_> {
    pub(crate) fn needs_inspection(&self) -> bool {
        self.scope != Scope::Baseline && self.inspection.is_none()
    }

    /// `None` once every check that can affect the verdict has run.
    pub(crate) fn next_check(&self) -> Option<Check> {
        if self.is_refused() {
            return None;
        }
        for (number, round) in self.rounds().into_iter().enumerate() {
            let Some(check) = round.iter().find(|check| self.result_of(check).is_none()) else { continue };
            let has_begun = round.iter().any(|check| self.result_of(check).is_some());
            // What is wrong with changed tests shows only once the old ones have run.
            let has_failed = if number == 1 {
                self.on_work().any(|check| self.is_failure(check))
            } else {
                !self.failures().is_empty()
            };
            return (number == 0 || has_begun || !has_failed).then(|| check.clone());
        }
        None
    }

    /// Whether the check that gave this result also runs on a variant.
    pub(crate) fn will_run(&self, result: &CheckResult, variant: &TreeVariant) -> bool {
        let all = Check::all(&self.checks, self.hidden_checks, self.work);
        all.iter().any(|check| check.is_answered_by(result) && self.can_tell(check, variant))
    }

    /// The checks in rounds. A failure ends the gate with its round, so a hidden check tells a worker nothing until all
    /// else has passed. Later rounds depend on the results of earlier ones.
    pub(crate) fn rounds(&self) -> Vec<Vec<Check>> {
        let runs_hidden = self.scope != Scope::Part { is_only_one: false };
        let all = Check::all(&self.checks, if runs_hidden { self.hidden_checks } else { &[] }, self.work);
        if self.scope == Scope::Baseline {
            return vec![all];
        }
        let (open, hidden) = all.split_at(self.checks.len());
        let with_old_tests = |checks| {
            let kinds = [VariantKind::OldConfiguration, VariantKind::OldTests, VariantKind::NoNewTests];
            kinds.map(|kind| self.on_variants(checks, kind)).concat()
        };
        let mut rounds = vec![open.to_vec(), with_old_tests(open), hidden.to_vec(), with_old_tests(hidden)];
        let runs_tests = |check: &&Check| {
            recipe_in(&check.script).is_none() && check.kind(self.inspection).is_none_or(|kind| kind > CheckKind::Types)
        };
        rounds.push(self.on_mutants(&Vec::from_iter(open.iter().filter(runs_tests).cloned())));
        if self.scope == Scope::Whole {
            let on_old_code = self.on_variants(if open.is_empty() { hidden } else { open }, VariantKind::OldCode);
            rounds.push(on_old_code.clone());
            rounds.extend(repeats(self, &all, &on_old_code));
            rounds.push(self.with_broken_callers(&all));
        }
        rounds
    }

    fn on_variants(&self, checks: &[Check], kind: VariantKind) -> Vec<Check> {
        let mut runs = Vec::new();
        for variant in self.variants(kind) {
            runs.extend(checks.iter().filter(|check| self.can_tell(check, variant)).map(|check| check.on(variant)));
        }
        runs
    }

    /// Whether running a check on a variant with other tests could show anything.
    fn can_tell(&self, check: &Check, variant: &TreeVariant) -> bool {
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

    /// For each caller, the checks up to the first one that fails when that caller is broken.
    fn with_broken_callers(&self, checks: &[Check]) -> Vec<Check> {
        let mut runs = Vec::new();
        for variant in self.variants(VariantKind::BrokenCaller) {
            for check in checks.iter().filter(|check| tries_code(&check.script, check.kind(self.inspection))) {
                let run = check.on(variant);
                let has_noticed = self.result_of(&run).is_some_and(|result| self.notices_broken_caller(result));
                runs.push(run);
                if has_noticed {
                    break;
                }
            }
        }
        runs
    }
}
