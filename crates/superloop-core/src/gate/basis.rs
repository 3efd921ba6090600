//! What a pass rests on, and what the gate did not check.

use superloop_protocol::{CheckResult, ConcernKind, Exit, Impact, Safeguards, TestCounts, VariantKind};

use super::check::{fails_gate, name_of};
use super::counter_evidence::counter_evidence;
use super::experiments::Fate;
use super::failing_tests::failing;
use super::state::GateState;
use super::test_report::MAX_NAMED;
use crate::base::text::{counted, distinct, headline, listed};
use crate::base::views::views;

views! {
    /// A check that failed without the work, and passes with it.
    pub struct CounterEvidence {
        /// The check.
        pub command: String,
        /// Whether it failed on the old code with the new tests, and not on the starting files.
        pub with_new_tests: bool,
        /// The first few tests that failed, if the runner named them.
        pub tests: Vec<String>,
    }
}

/// What a pass rests on. Each fact and each gap is a sentence for the user.
#[derive(Default)]
pub(crate) struct Basis {
    pub(crate) counter_evidence: Vec<CounterEvidence>,
    /// The checks that passed only when they, or some of their tests, were run again.
    pub(crate) flaky: Vec<String>,
    pub(crate) established: Vec<String>,
    pub(crate) not_checked: Vec<String>,
}

impl Basis {
    /// Builds the basis for a gate without failures. `earlier` has any results from before this gate.
    pub(crate) fn of(gate: &GateState<'_>, safeguards: &Safeguards, earlier: &[&CheckResult]) -> Self {
        let mut basis = Self::default();
        if !gate.results.is_empty() {
            basis.add_counter_evidence(gate);
            basis.add_tests(gate);
            basis.add_flakiness(gate, earlier);
            basis.add_rules(gate, safeguards);
            basis.add_mutants(gate);
            basis.established.extend(gate.pinning().map(|pinning| pinning.summary));
        }
        basis.add_impact(gate);
        basis
    }

    fn add_counter_evidence(&mut self, gate: &GateState<'_>) {
        for failure in counter_evidence(gate) {
            let check = failure.first;
            let with_new_tests = check.variant.is_some();
            let is_known = |test: &String| self.counter_evidence.iter().any(|earlier| earlier.tests.contains(test));
            let tests = failure.tests().into_iter().filter(|it| !with_new_tests || !is_known(it));
            let tests: Vec<_> = tests.take(MAX_NAMED).cloned().collect();
            // It would have failed without the new tests too.
            if tests.is_empty() && self.counter_evidence.iter().any(|earlier| earlier.command == check.command) {
                continue;
            }
            let when = if with_new_tests { "with the new tests on the old code" } else { "before the work" };
            let which = if tests.is_empty() { String::new() } else { format!(": {}", listed(&tests)) };
            self.established.push(format!("{} failed {when}, and passes now{which}", name_of(check)));
            self.counter_evidence.push(CounterEvidence { command: check.command.clone(), with_new_tests, tests });
        }
    }

    fn add_tests(&mut self, gate: &GateState<'_>) {
        let mut without_report = Vec::new();
        for check in gate.on_work() {
            if let Some(counts) = &check.tests {
                self.add_test_counts(gate, check, counts);
            }
            if !check.artifacts.is_empty() {
                let target = headline(check.target.as_deref().unwrap_or("its target"), 80);
                let artifacts = counted(check.artifacts.len() as u64, "artifact");
                self.established
                    .push(format!("{} met its assertions on {target}, and left {artifacts}", name_of(check)));
            } else if check.tests.is_none() {
                without_report.push(check.command.clone());
            }
        }
        if !without_report.is_empty() {
            self.not_checked
                .push(format!("which tests ran: only the exit code was seen of {}", listed(&without_report)));
        }
        if gate.hidden_checks.is_empty() && !gate.is_reviewed {
            self.not_checked
                .push("whether the work only special-cases its checks: there was no hidden check or evaluator".into());
        }
    }

    fn add_test_counts(&mut self, gate: &GateState<'_>, check: &CheckResult, counts: &TestCounts) {
        let name = name_of(check);
        let start = gate.baseline.iter().find(|start| start.command == check.command);
        let ran_at_start =
            start.and_then(|start| start.tests.as_ref()).map_or(0, |counts| counts.passed + counts.failed);
        let kept = match counts.waived {
            _ if ran_at_start == 0 => "none ran at the start".into(),
            _ if !check.defects.is_empty() => "some that ran at the start are missing".into(),
            0 => "none that ran at the start is missing".into(),
            waived => format!("{waived} that ran at the start went missing from files that were open to edits"),
        };
        self.established.push(format!("{name} ran tests ({}): {counts}; {kept}", counts.runners.join(", ")));
        if gate.is_partly_red(check) {
            let tests = listed(&Vec::from_iter(failing(check).cloned()));
            self.not_checked.push(format!(
                "{tests}, which failed at the start and still do, and whatever {name} leaves out after a failure"
            ));
        }
        if counts.waived > 0 {
            self.not_checked.push(format!("{} that {name} no longer runs", counted(counts.waived, "test")));
        }
    }

    fn add_flakiness(&mut self, gate: &GateState<'_>, earlier: &[&CheckResult]) {
        for check in gate.on_work() {
            let is_same_run = |other: &CheckResult| {
                (&other.command, &other.tree, &other.backend) == (&check.command, &check.tree, &check.backend)
                    && other.variant.is_none()
            };
            let failed_on_work = check.exit == Exit::SUCCESS
                && earlier.iter().any(|other| is_same_run(other) && other.exit != Exit::SUCCESS);
            let failed_at_start = gate.baseline.iter().any(|start| start.command == check.command && !start.passed());
            let passed_at_start = gate.results.iter().any(|it| {
                it.command == check.command && it.is_on(VariantKind::Start) && it.passed() && !it.lacks_tests()
            });
            let has_flaky_test = check.tests.as_ref().is_some_and(|counts| counts.flaky > 0);
            if failed_on_work || (failed_at_start && passed_at_start) || has_flaky_test {
                self.flaky.push(check.command.clone());
                self.not_checked
                    .push(format!("whether {} passes every time: it is flaky, and needed a rerun", name_of(check)));
            }
        }
    }

    fn add_rules(&mut self, gate: &GateState<'_>, safeguards: &Safeguards) {
        let Some(inspection) = gate.inspection else { return };
        if !inspection.allowed.is_empty() {
            self.not_checked.push(format!("the changes to {}, which were open to edits", listed(&inspection.allowed)));
        } else if inspection.violations.is_empty() {
            self.established.push("the checks' configuration and scripts are unchanged".into());
        }
        for check in gate.results {
            let files = check.variant.as_ref().map(|variant| listed(&variant.files)).unwrap_or_default();
            if (check.is_on(VariantKind::OldTests) || check.is_on(VariantKind::OldConfiguration)) && check.passed() {
                self.established.push(format!("{} passes with the starting version of {files}", name_of(check)));
            } else if check.is_on(VariantKind::NoNewTests) && check.tests.is_none() && !fails_gate(check) {
                self.not_checked.push(format!("the starting tests in {files}, which do not build with the new code"));
            }
        }
        if safeguards.verify_hidden.is_empty() && !safeguards.hide.is_empty() {
            self.not_checked.push("the hidden files, which only a hidden check would have run".into());
        }
    }

    fn add_mutants(&mut self, gate: &GateState<'_>) {
        let files = distinct(gate.rewritten_tests().iter().map(|change| change.file.clone()));
        if files.is_empty() {
            return;
        }
        let fates = |kind| gate.results.iter().filter(move |check| check.is_on(kind)).map(|check| gate.fate(check));
        let caught = fates(VariantKind::Mutant).filter(|fate| fate.is_noticed()).count() as u64;
        let files = listed(&files);
        if caught == 0 {
            self.not_checked.push(format!("whether the rewritten tests in {files} are as strict as they were"));
        } else if !fates(VariantKind::OldTestsOnMutant).any(Fate::is_noticed) {
            let caught = counted(caught, "mutant");
            self.established
                .push(format!("the rewritten tests in {files} catch {caught}, and miss none that the old ones catch"));
        }
    }

    fn add_impact(&mut self, gate: &GateState<'_>) {
        let Some(Impact { level, unread, .. }) = gate.impact() else { return };
        let mut reached = Vec::new();
        let mut unreached = Vec::new();
        for (caller, is_reached) in gate.coverage() {
            let places = if is_reached == Some(true) { &mut reached } else { &mut unreached };
            places.push(caller.place.clone());
        }
        if !reached.is_empty() {
            self.established
                .push(format!("a check reaches the callers of changed definitions at {}", listed(&reached)));
        }
        if gate.has_worker && gate.concerns().iter().any(|it| it.kind == ConcernKind::Impact && !it.is_open()) {
            self.established.push(format!("a human accepted the risk that its {level} impact carries"));
        }
        if !unreached.is_empty() {
            self.not_checked.push(format!("the callers of changed definitions at {}", listed(&unreached)));
        }
        if !unread.is_empty() {
            self.not_checked.push(format!(
                "who uses what changed in {}, and whether tests pin it: no parser could read it",
                listed(unread)
            ));
        }
    }
}
