//! Counter-evidence: that the checks fail without the work, and not by accident.
//!
//! One failure may be a flake, a cold cache or a service that was down. So the gate runs the checks on the old
//! code again after they have passed on the work, and a failure counts only if it comes back.

use std::collections::HashSet;
use std::mem::discriminant;

use superloop_protocol::{CheckResult, Exit, VariantKind};

use super::check::{Check, only_loses_tests};
use super::failing_tests::{failing, has_failed_in};
use super::state::GateState;

/// A failure on the old code, of a check that passes on the work.
pub(crate) struct Failure<'a> {
    /// The first failure, on the starting files or on the old code with the new tests.
    pub(crate) first: &'a CheckResult,
    pass: &'a CheckResult,
    /// The later runs of the same check on the same tree.
    repeats: Vec<&'a CheckResult>,
}

impl Failure<'_> {
    /// The named tests that failed every time.
    pub(crate) fn tests(&self) -> Vec<&String> {
        let fails_again = |name: &&String| self.repeats.iter().all(|repeat| may_have_failed(repeat, name));
        let is_fixed = |name: &&String| !has_failed_in(self.pass, name);
        self.first
            .tests
            .iter()
            .flat_map(|test_counts| &test_counts.failures)
            .filter(fails_again)
            .filter(is_fixed)
            .collect()
    }

    fn is_refuted(&self) -> bool {
        let fails_alike =
            |repeat: &&CheckResult| repeat.has_failed() && discriminant(&repeat.exit) == discriminant(&self.first.exit);
        let has_names = self.first.tests.as_ref().is_some_and(|test_counts| !test_counts.failures.is_empty());
        !self.repeats.iter().all(fails_alike) || (has_names && self.tests().is_empty())
    }

    /// Whether it came back with caches at least as warm as those of the pass.
    fn is_confirmed(&self) -> bool {
        let is_fair = |repeat: &&CheckResult| !repeat.cold || self.pass.cold;
        // The second repeat has whatever the first one left.
        !self.is_refuted() && (self.repeats.len() > 1 || self.repeats.iter().any(is_fair))
    }
}

/// Whether the test may have failed. A result names only its first few failures.
fn may_have_failed(check: &CheckResult, name: &String) -> bool {
    check.tests.as_ref().is_some_and(|test_counts| {
        test_counts.failures.contains(name) || test_counts.failed > test_counts.failures.len() as u64
    })
}

/// The failures that no repeat has refuted, for the checks that pass on the work.
pub(crate) fn counter_evidence<'a>(gate: &GateState<'a>) -> Vec<Failure<'a>> {
    // A runner may fail for want of tests. A worker's goal may be to write them; any other change must do more.
    let is_telling = |start: &&CheckResult| gate.has_worker || !found_no_tests(start);
    let on_start = gate.baseline.iter().filter(|start| start.tree != *gate.work).filter(is_telling);
    let on_old_code = gate.results.iter().filter(|check| check.is_on(VariantKind::OldCode) && check.repeat == 0);
    // New tests that notice no fault in the code fail on the old code only for want of a name.
    let pin_nothing = gate.new_tests_pin_nothing();
    let failures = on_start.chain(on_old_code.filter(|_| !pin_nothing)).filter_map(|first| failure(gate, first));
    failures.filter(|failure| !failure.is_refuted()).collect()
}

fn found_no_tests(check: &CheckResult) -> bool {
    check.tests.as_ref().is_some_and(|counts| counts.passed + counts.failed + counts.errors == 0)
}

fn failure<'a>(gate: &GateState<'a>, first: &'a CheckResult) -> Option<Failure<'a>> {
    let same_check = gate.results_by_command.like(first).filter(|other| other.backend == first.backend);
    let pass = same_check
        .clone()
        .find(|other| other.variant.is_none() && (only_loses_tests(other) || gate.may_stay_red(other)))?;
    let fails_as_work = !gate.fails_beyond_work(first) || (failing(first).next().is_none() && gate.is_partly_red(pass));
    let is_fixed = !fails_as_work && (first.exit != Exit::SUCCESS || !pass.has_failed());
    let is_repeat = |other: &&CheckResult| match first.variant {
        None => other.is_on(VariantKind::Start) && !other.lacks_tests(),
        Some(_) => other.is_on(VariantKind::OldCode) && other.repeat > 0,
    };
    let repeats = same_check.filter(is_repeat).collect();
    (is_fixed && !is_caused_by_variant(first, pass)).then_some(Failure { first, pass, repeats })
}

/// Whether the way in which the engine put the tree together can explain the failure.
fn is_caused_by_variant(failed: &CheckResult, pass: &CheckResult) -> bool {
    let Some(variant) = &failed.variant else { return false };
    let no_test_failed =
        pass.tests.is_some() && failed.tests.as_ref().is_none_or(|test_counts| test_counts.failed == 0);
    failed.exit == Exit::SetupFailed || failed.lacks_tests() || (variant.should_build && no_test_failed)
}

/// The rounds that try each failure again: on the starting tree and, unless that settles it, on the old code.
pub(crate) fn repeats(gate: &GateState<'_>, checks: &[Check], on_old_code: &[Check]) -> Vec<Vec<Check>> {
    // A failure may depend on the tests that a narrowed start leaves out, so a pass there refutes nothing.
    let start = gate.variants(VariantKind::Start).find(|start| !gate.results_on(start).any(CheckResult::lacks_tests));
    let on_start: Vec<_> = start.iter().flat_map(|start| checks.iter().map(|check| check.on(start))).collect();
    let (from_start, from_old_code): (Vec<_>, Vec<_>) =
        counter_evidence(gate).into_iter().partition(|failure| failure.first.variant.is_none());

    let mut rounds = vec![round(&on_start, &from_start, 0, 0), round(&on_start, &from_start, 1, 1)];
    if from_start.is_empty() {
        rounds.extend([round(on_old_code, &from_old_code, 0, 1), round(on_old_code, &from_old_code, 1, 2)]);
    }
    rounds
}

/// The checks up to the last whose failure is in doubt after so many `repeats`. A check may build on those before it.
fn round(checks: &[Check], failures: &[Failure<'_>], repeats: usize, number: u8) -> Vec<Check> {
    let in_doubt = failures.iter().filter(|failure| failure.repeats.len() == repeats && !failure.is_confirmed());
    let due: HashSet<_> = in_doubt.map(|failure| (&failure.first.command, failure.first.hidden)).collect();
    let end = checks.iter().rposition(|check| due.contains(&(&check.name, check.is_hidden))).map_or(0, |last| last + 1);
    checks[..end].iter().map(|check| Check { repeat: number, ..check.clone() }).collect()
}
