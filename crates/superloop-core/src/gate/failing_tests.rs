//! Compares the tests that fail in one run with those that fail in another, so that a partly red suite can be judged.

use superloop_protocol::{CheckDefect, CheckResult, Exit};

use super::state::GateState;
use super::test_names::{is_about, is_known_failure};

/// The tests that a run names as failed, and the files and fixtures that it names as broken.
pub fn failing(check: &CheckResult) -> impl Iterator<Item = &String> {
    check.tests.iter().flat_map(|counts| counts.failures.iter().chain(&counts.broken))
}

/// How many tests a run reports as failed.
pub(crate) fn failed_count(check: &CheckResult) -> u64 {
    check.tests.as_ref().map_or(0, |counts| counts.failed)
}

/// Whether tests ran, and the report names each failure.
pub(crate) fn names_all_failures(check: &CheckResult) -> bool {
    check.tests.as_ref().is_some_and(|counts| {
        counts.passed + counts.failed > 0 && failing(check).count() as u64 == counts.failed + counts.errors
    })
}

/// Whether a test failed in this run, or is in a file that did not load.
pub(crate) fn has_failed_in(check: &CheckResult, test: &str) -> bool {
    failing(check).any(|name| test.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with("::")))
}

/// Whether a run fails only in tests that failed in the `earlier` one too.
pub fn fails_only_as(check: &CheckResult, earlier: &CheckResult) -> bool {
    let is_sound = check.defects.iter().all(|defect| matches!(defect, CheckDefect::LostTests { .. }));
    let is_alike = matches!(check.exit, Exit::Code(1..)) && check.exit == earlier.exit && is_sound;
    // Several tests may have one name.
    let count = |run: &CheckResult, name: &String| failing(run).filter(|other| *other == name).count();
    let is_old = |name: &String| count(check, name) <= count(earlier, name);
    is_alike && names_all_failures(check) && failing(check).next().is_some() && failing(check).all(is_old)
}

/// Whether a run fails in no test that is known to have passed at the `start`, where the check failed too.
pub(crate) fn fails_no_worse(check: &CheckResult, start: &CheckResult) -> bool {
    let is_start_known = names_all_failures(start)
        && failing(start).next().is_some()
        && start.tests.as_ref().is_some_and(|counts| !counts.stopped_early);
    let fails_old_tests_only = names_all_failures(check) && failing(check).all(|test| has_failed_in(start, test));
    start.has_failed() && matches!(check.exit, Exit::Code(1..)) && (!is_start_known || fails_old_tests_only)
}

pub(crate) fn is_same_check(a: &CheckResult, b: &CheckResult) -> bool {
    (&a.command, a.hidden) == (&b.command, b.hidden)
}

impl<'a> GateState<'a> {
    /// The same check's result on the starting tree, if it failed there for any reason but a lack of tests.
    pub(crate) fn failed_start(&self, check: &CheckResult) -> Option<&'a CheckResult> {
        let lacks_tests = |start: &CheckResult| start.tests.as_ref().is_some_and(|counts| counts.wants_more_tests);
        self.baseline_by_command.like(check).find(|start| start.has_failed() && !lacks_tests(start))
    }

    /// The same check's result on the work itself.
    pub(crate) fn work_result(&self, check: &CheckResult) -> Option<&'a CheckResult> {
        self.results_by_command.like(check).find(|other| other.variant.is_none())
    }

    /// Whether a check fails only in tests that failed at the start.
    pub(crate) fn is_partly_red(&self, check: &CheckResult) -> bool {
        self.failed_start(check).is_some_and(|start| fails_only_as(check, start))
    }

    /// Whether a run on a variant fails in any way that the work does not.
    pub(crate) fn fails_beyond_work(&self, check: &CheckResult) -> bool {
        check.has_failed() && !self.work_result(check).is_some_and(|work| fails_only_as(check, work))
    }

    /// Whether more tests pass than did at the start, where some failed.
    pub(crate) fn has_gained(&self, check: &CheckResult) -> bool {
        let passed = |check: &CheckResult| check.tests.as_ref().map_or(0, |counts| counts.passed);
        self.failed_start(check).is_some_and(|start| passed(check) > passed(start))
    }

    /// The failing tests that `knownFailures` does not excuse.
    pub(crate) fn unexcused(&self, check: &CheckResult) -> Vec<String> {
        failing(check).filter(|name| !is_known_failure(name, &self.known_failures)).cloned().collect()
    }

    /// Whether a check fails as it did at the start, and other Parts have yet to make it pass.
    pub(crate) fn is_unfinished(&self, check: &CheckResult) -> bool {
        self.unfinished_checks.contains(&check.command)
            && self.baseline_by_command.like(check).any(|start| fails_no_worse(check, start))
    }

    /// Whether the tests that still fail are no reason to send the work back: each is known or disputed, or the work
    /// has gained something and a further attempt has not.
    pub(crate) fn may_stay_red(&self, check: &CheckResult) -> bool {
        if self.is_unfinished(check) {
            return true;
        }
        let counts = |check: &CheckResult| check.tests.as_ref().map(|counts| (counts.passed, counts.failed));
        let is_disputed =
            |name: String| self.positions.disputes.iter().any(|it| is_about(it, std::slice::from_ref(&name)));
        let has_stalled =
            self.earlier.iter().any(|other| is_same_check(other, check) && counts(other) == counts(check));
        self.is_partly_red(check)
            && (self.unexcused(check).into_iter().all(is_disputed)
                || (self.has_gained(check) && (has_stalled || !self.has_worker)))
    }
}
