//! Runs faults that were put in on purpose within a time budget, and reads what the checks made of each.
//!
//! A fault first meets only the tests that mention its code. All that go unnoticed there then meet the whole suite
//! together, in one run. Only if that fails does each meet the tests that failed.

use std::time::Duration;

use superloop_protocol::{CheckResult, Exit, Reach, TreeVariant, VariantKind};

use super::check::Check;
use super::failing_tests::{failed_count, failing};
use super::state::GateState;

/// By default, experiments may take this long, or twice as long as the checks if that is more.
const LEAST_BUDGET: Duration = Duration::from_secs(60);
/// A fault may make a loop endless, so a run that takes this much longer than on the work is ended.
const SLACK: Duration = Duration::from_secs(15);

/// What a run shows about a fault. Of several runs, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fate {
    Survived,
    /// It did not build, or the check failed in no test.
    Unknown,
    /// Tests failed, but in no assertion. That shows that the code runs, and not that it is checked.
    Crashed,
    Caught,
}

impl Fate {
    pub(crate) fn is_noticed(self) -> bool {
        self >= Self::Crashed
    }
}

/// Checks to run in order and, once they have, any variants to make from what they showed.
#[derive(Default)]
pub(crate) struct Round<'a> {
    pub(crate) checks: Vec<Check>,
    pub(crate) follow_up: Option<FollowUp<'a>>,
}

impl From<Vec<Check>> for Round<'_> {
    fn from(checks: Vec<Check>) -> Self {
        Self { checks, follow_up: None }
    }
}

/// Variants that are worth making only after some results.
pub(crate) enum FollowUp<'a> {
    /// The mutants of the changed functions.
    Mutants,
    /// One variant with all these faults.
    Together(Vec<&'a TreeVariant>),
    /// Each of these faults again, with the tests that failed in this run.
    Widened(Vec<&'a TreeVariant>, &'a CheckResult),
}

/// Lists the runs of one experiment, up to the first that has no result yet.
pub(crate) struct Runs<'g, 'a> {
    gate: &'g GateState<'a>,
    checks: Vec<Check>,
    spent: Duration,
    pub(crate) round: Round<'a>,
}

impl<'g, 'a> Runs<'g, 'a> {
    pub(crate) fn new(gate: &'g GateState<'a>, checks: Vec<Check>) -> Self {
        Self { gate, checks, spent: Duration::ZERO, round: Round::default() }
    }

    /// Leaves out the checks without a report, if others have one. They may be linters, which refuse a fault unrun.
    pub(crate) fn prefer_reports(&mut self) {
        let gate = self.gate;
        let has_report = |check: &Check| gate.result_of(check).is_some_and(|result| result.tests.is_some());
        if self.checks.iter().any(has_report) {
            self.checks.retain(has_report);
        }
    }

    /// Whether a run has no result yet, so that nothing later is known.
    pub(crate) fn is_waiting(&self) -> bool {
        self.round.checks.last().is_some_and(|check| self.gate.result_of(check).is_none())
    }

    /// Whether the budget has room for another run, and then for so many runs of the whole suite.
    pub(crate) fn can_afford(&self, suites: u32) -> bool {
        let suite = self.gate.suite_time();
        let budget = self.gate.experiment_seconds.map_or(LEAST_BUDGET.max(2 * suite), Duration::from_secs);
        !self.checks.is_empty() && !self.is_waiting() && self.spent + suite * suites < budget
    }

    /// Adds the checks on a variant, up to the first that notices its fault.
    pub(crate) fn add(&mut self, variant: &TreeVariant) {
        for check in &self.checks {
            let run = Check { time_limit: Some(2 * self.gate.suite_time() + SLACK), ..check.on(variant) };
            let result = self.gate.result_of(&run);
            self.round.checks.push(run);
            let Some(result) = result else { return };
            self.spent += Duration::from_millis(result.duration_ms);
            if self.gate.fate(result).is_noticed() {
                return;
            }
        }
    }

    /// Adds the three steps for the faults of one kind.
    pub(crate) fn add_faults(&mut self, kind: VariantKind, is_wanted: impl Fn(&TreeVariant) -> bool) {
        let gate = self.gate;
        let mut open_bodies = 0;
        for fault in gate.faults(kind).filter(|fault| is_wanted(fault)) {
            // One run of the whole suite is kept back for those that go unnoticed. A small fault waits for more, since
            // what becomes of a whole body matters most.
            let is_small = fault.mutation.as_ref().is_some_and(|mutation| !mutation.skips_body);
            if fault.reach != Reach::NoTests && self.can_afford(if is_small { 1 + open_bodies } else { 1 }) {
                self.add(fault);
            }
            open_bodies += u32::from(!is_small && gate.needs_more_tests(fault));
        }
        let unnoticed: Vec<_> =
            gate.faults(kind).filter(|fault| is_wanted(fault) && gate.needs_more_tests(fault)).collect();
        if unnoticed.is_empty() || !self.can_afford(0) {
            return;
        }
        let Some(together) = gate.variants(kind).find(|variant| variant.reach == Reach::Together) else {
            self.round.follow_up = Some(FollowUp::Together(unnoticed));
            return;
        };
        self.add(together);
        let failure = gate.results_on(together).find(|result| gate.fate(result) != Fate::Survived);
        let Some(failure) = failure else { return };
        if unnoticed.iter().all(|fault| together.members == [fault.tree.clone()]) || !self.can_afford(0) {
            return;
        }
        let widened: Vec<_> = gate.variants(kind).filter(|variant| variant.reach == Reach::Widened).collect();
        if widened.is_empty() {
            self.round.follow_up = Some(FollowUp::Widened(unnoticed, failure));
        }
        for fault in widened {
            if is_wanted(fault) && self.can_afford(0) {
                self.add(fault);
            }
        }
    }
}

impl<'a> GateState<'a> {
    /// One variant for each fault of this kind.
    pub(crate) fn faults(&self, kind: VariantKind) -> impl Iterator<Item = &'a TreeVariant> + use<'a> {
        self.variants(kind).filter(|variant| variant.members.is_empty())
    }

    pub(crate) fn results_on<'v>(
        &self,
        variant: &'v TreeVariant,
    ) -> impl Iterator<Item = &'a CheckResult> + use<'a, 'v> {
        self.results.iter().filter(move |check| check.variant.as_ref() == Some(variant))
    }

    /// What the runs on one variant show. `None` if there were none.
    pub(crate) fn fate_on(&self, variant: &TreeVariant) -> Option<Fate> {
        self.results_on(variant).map(|check| self.fate(check)).max()
    }

    /// What all three steps show about a fault. `None` if the budget ended before they could.
    pub(crate) fn fate_of(&self, fault: &TreeVariant) -> Option<Fate> {
        if !self.needs_more_tests(fault) {
            return self.fate_on(fault);
        }
        let later = |reach| self.variants(fault.kind).find(|it| it.reach == reach && it.members.contains(&fault.tree));
        let together = later(Reach::Together).and_then(|it| Some((self.fate_on(it)?, it.members.len())));
        match together {
            Some((fate, members)) if fate == Fate::Survived || members == 1 => Some(fate),
            _ => self.fate_on(later(Reach::Widened)?),
        }
    }

    /// Whether only some of the tests have met a fault, and have missed it.
    pub(crate) fn needs_more_tests(&self, fault: &TreeVariant) -> bool {
        fault.reach == Reach::NoTests || (fault.reach == Reach::Narrowed && self.fate_on(fault) == Some(Fate::Survived))
    }

    pub(crate) fn fate(&self, check: &CheckResult) -> Fate {
        if check.is_on(VariantKind::BrokenCaller) {
            return self.fate_of_caller(check);
        }
        // What fails without the fault says nothing about it.
        let is_unmutated = |other: &&CheckResult| match &other.variant {
            None => true,
            Some(variant) => variant.kind.has_old_tests() && check.is_on(VariantKind::OldTestsOnMutant),
        };
        let others: Vec<_> = self.results_by_command.like(check).filter(is_unmutated).collect();
        let has_report = self.work_result(check).is_some_and(|work| work.tests.is_some());
        let is_new = |name: &String| others.iter().all(|other| failing(other).all(|known| known != name));
        let has_usual_exit = others.iter().any(|other| other.exit == check.exit);
        let noticed = if check.only_crashed { Fate::Crashed } else { Fate::Caught };
        match &check.tests {
            _ if others.iter().any(|other| other.has_failed() && failed_count(other) == 0) => Fate::Unknown,
            _ if check.exit == Exit::TimedOut => Fate::Crashed,
            None if has_report || !matches!(check.exit, Exit::Code(_)) => Fate::Unknown,
            None if has_usual_exit => Fate::Survived,
            None => noticed,
            Some(counts) if counts.failures.iter().any(is_new) => noticed,
            Some(counts) if counts.failed > others.iter().map(|other| failed_count(other)).sum() => noticed,
            Some(counts) if counts.errors > 0 && (counts.broken.is_empty() || counts.broken.iter().any(is_new)) => {
                Fate::Unknown
            }
            Some(counts) if has_usual_exit || check.exit == Exit::SUCCESS || counts.wants_more_tests => Fate::Survived,
            Some(_) => Fate::Unknown,
        }
    }

    /// Any failure shows that a check reaches a caller, unless it comes from the lack of the tests that were left out.
    fn fate_of_caller(&self, check: &CheckResult) -> Fate {
        let is_noticed = matches!(check.exit, Exit::Code(_)) && self.fails_beyond_work(check) && !check.lacks_tests();
        if is_noticed { Fate::Caught } else { Fate::Survived }
    }

    fn suite_time(&self) -> Duration {
        self.on_work().map(|check| Duration::from_millis(check.duration_ms)).sum()
    }
}
