//! Runs the mutants within the budget for experiments, and reads what the tests made of each.

use std::time::Duration;

use superloop_protocol::{CheckResult, Exit, Mutation, TreeVariant, VariantKind};

use super::check::Check;
use super::failing_tests::{failing, is_same_check};
use super::state::GateState;

/// Experiments may take this long, or twice as long as the checks if that is more.
const LEAST_BUDGET: Duration = Duration::from_secs(60);
/// A fault may make a loop endless, so a run that takes this much longer than on the work is ended.
const SLACK: Duration = Duration::from_secs(15);

/// What a run shows about a mutant. Of several runs, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fate {
    Survived,
    /// It did not build, or the check failed in no test.
    Unknown,
    Caught,
}

impl<'a> GateState<'a> {
    /// The runs on mutants so far, and the next one. The old tests meet only those that the new ones miss.
    pub(crate) fn on_mutants(&self, checks: &[Check]) -> Vec<Check> {
        let mut runs = Vec::new();
        let mut spent = Duration::ZERO;
        let suite: Duration = self.on_work().map(duration).sum();
        for (new, old) in self.variants(VariantKind::Mutant).zip(self.variants(VariantKind::OldTestsOnMutant)) {
            if !self.is_worth_running(new) {
                continue;
            }
            'mutant: for variant in [new, old] {
                for check in checks {
                    if spent >= LEAST_BUDGET.max(2 * suite) {
                        return runs;
                    }
                    let run = Check { time_limit: Some(2 * suite + SLACK), ..check.on(variant) };
                    let result = self.result_of(&run);
                    runs.push(run);
                    let Some(result) = result else { return runs };
                    spent += duration(result);
                    if self.fate(result) != Fate::Survived {
                        break 'mutant;
                    }
                }
            }
        }
        runs
    }

    /// The runs of the new tests, or of the old ones, on a mutant.
    pub(crate) fn runs_on(&self, mutation: &Mutation, kind: VariantKind) -> Vec<&'a CheckResult> {
        let is_it = |variant: &TreeVariant| variant.kind == kind && variant.mutation.as_ref() == Some(mutation);
        self.results.iter().filter(|check| check.variant.as_ref().is_some_and(is_it)).collect()
    }

    pub(crate) fn fate(&self, check: &CheckResult) -> Fate {
        // What fails without the fault says nothing about it.
        let is_unmutated = |other: &&CheckResult| match &other.variant {
            None => true,
            Some(variant) => variant.kind.has_old_tests() && check.is_on(VariantKind::OldTestsOnMutant),
        };
        let others: Vec<_> = self.results.iter().filter(|it| is_same_check(it, check)).filter(is_unmutated).collect();
        let has_report = self.work_result(check).is_some_and(|work| work.tests.is_some());
        let failed = |check: &CheckResult| check.tests.as_ref().map_or(0, |counts| counts.failed);
        let is_new = |name: &String| others.iter().all(|other| failing(other).all(|known| known != name));
        let usual_exit = others.iter().any(|other| other.exit == check.exit);
        match &check.tests {
            _ if others.iter().any(|other| other.has_failed() && failed(other) == 0) => Fate::Unknown,
            _ if check.exit == Exit::TimedOut => Fate::Caught,
            None if has_report || !matches!(check.exit, Exit::Code(_)) => Fate::Unknown,
            None if usual_exit => Fate::Survived,
            None => Fate::Caught,
            Some(counts) if counts.failures.iter().any(is_new) => Fate::Caught,
            Some(counts) if counts.failed > others.iter().map(|other| failed(other)).sum() => Fate::Caught,
            Some(counts) if counts.passed == 0 || counts.broken.iter().any(is_new) => Fate::Unknown,
            Some(counts) if usual_exit || check.exit == Exit::SUCCESS || counts.wants_more_tests => Fate::Survived,
            Some(_) => Fate::Unknown,
        }
    }

    /// Whether a rewritten test calls the mutant's function, and is not a concern already.
    fn is_worth_running(&self, variant: &TreeVariant) -> bool {
        let Some(Mutation { function, .. }) = &variant.mutation else { return false };
        self.rewritten_tests().iter().any(|change| change.calls.contains(function))
    }
}

fn duration(check: &CheckResult) -> Duration {
    Duration::from_millis(check.duration_ms)
}
