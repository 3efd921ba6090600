//! What the checks behind a proven goal have established, and what they have not.

use superloop_protocol::{
    BackendName, CheckResult, Event, Exit, Impact, Progress, RunProgress, Safeguards, VariantKind,
};

use super::{Assurance, CounterEvidence};
use crate::base::text::{counted, distinct, headline, listed};
use crate::contract::document::Contract;
use crate::gate::check::{fails_gate, name_of};
use crate::gate::counter_evidence::counter_evidence;
use crate::report::events::{backends, results};
use crate::verdict::risk::{coverage, impact_of};

pub(super) struct AssuranceBuilder<'a> {
    pub(super) contract: &'a Contract,
    pub(super) progress: &'a Progress,
    pub(super) events: &'a [Event],
    /// The run of the Goal Gate that passed.
    pub(super) gate: &'a RunProgress,
}

impl AssuranceBuilder<'_> {
    pub(super) fn add_to(&self, assurance: &mut Assurance) {
        if self.contract.has_checks() {
            self.counter_evidence(assurance);
            self.tests(assurance);
            self.flakiness(assurance);
            self.guard(assurance);
        } else if !self.is_diagnosis() {
            assurance.not_checked.push("whether the work runs: there was no check, only an evaluator's word".into());
        }
        if self.is_diagnosis() {
            assurance.established.push(
                "the symptom failed on the starting files, and passed once the blamed condition was changed".into(),
            );
        }
        self.impact(assurance);
        self.isolation(assurance);
        self.decisions(assurance);
    }

    fn is_diagnosis(&self) -> bool {
        self.progress.parts.values().flat_map(|part| &part.judged).any(|run| run.case.is_some())
    }

    fn on_snapshot(&self) -> impl Iterator<Item = &CheckResult> {
        self.gate.checks.iter().filter(|check| check.variant.is_none())
    }

    fn counter_evidence(&self, Assurance { counter_evidence: found, established, not_checked, .. }: &mut Assurance) {
        let is_changed = self.progress.head.tree != self.progress.origin.start.tree;
        for failure in counter_evidence(self.gate) {
            let check = failure.first;
            let known = |test: &String| found.iter().any(|earlier| earlier.tests.contains(test));
            let failures = failure.tests().into_iter();
            let tests: Vec<_> = failures.filter(|test| check.variant.is_none() || !known(test)).cloned().collect();
            // It would have failed without the new tests too.
            if tests.is_empty() && found.iter().any(|earlier| earlier.command == check.command) {
                continue;
            }
            let when = if check.variant.is_some() { "with the new tests on the old code" } else { "before the work" };
            let which = if tests.is_empty() { String::new() } else { format!(": {}", listed(&tests)) };
            established.push(format!("{} failed {when}, and passes now{which}", name_of(check)));
            found.push(CounterEvidence {
                command: check.command.clone(),
                with_new_tests: check.variant.is_some(),
                tests,
            });
        }
        if !is_changed {
            not_checked.push("whether the work did anything: it changed no file".into());
        } else if found.is_empty() && !self.is_diagnosis() {
            not_checked.push("whether the work did anything: no check fails reliably without it".into());
        }
    }

    fn tests(&self, Assurance { established, not_checked, .. }: &mut Assurance) {
        let at_start = |check: &CheckResult| {
            let start = self.progress.baseline.iter().flatten().find(|start| start.command == check.command);
            start
                .and_then(|start| start.tests.as_ref())
                .map_or(0, |test_counts| test_counts.passed + test_counts.failed)
        };
        for (check, test_counts) in self.on_snapshot().filter_map(|check| Some((check, check.tests.as_ref()?))) {
            let (name, runners) = (name_of(check), test_counts.runners.join(", "));
            let kept = match (at_start(check), test_counts.waived) {
                (0, _) => "none ran at the start".into(),
                (_, 0) => "none that ran at the start is missing".into(),
                (_, waived) => format!("{waived} that ran at the start went, under --allow-edit"),
            };
            established.push(format!("{name} ran tests ({runners}): {test_counts}; {kept}"));
            not_checked.extend(
                (test_counts.waived > 0)
                    .then(|| format!("{} that {name} no longer runs", counted(test_counts.waived, "test"))),
            );
        }
        for check in self.on_snapshot().filter(|check| !check.artifacts.is_empty()) {
            let (target, kept) =
                (check.target.as_deref().unwrap_or("its target"), counted(check.artifacts.len() as u64, "artifact"));
            established.push(format!(
                "{} met its assertions on {}, and left {kept}",
                name_of(check),
                headline(target, 80)
            ));
        }
        let unread: Vec<_> = self
            .on_snapshot()
            .filter(|check| check.tests.is_none() && check.artifacts.is_empty())
            .map(|check| check.command.clone())
            .collect();
        if !unread.is_empty() {
            not_checked.push(format!("which tests ran: only the exit code was seen of {}", listed(&unread)));
        }
        if self.contract.safeguards().verify_hidden.is_empty() && !self.contract.is_reviewed() {
            not_checked
                .push("whether the work only special-cases its checks: there was no hidden check or evaluator".into());
        }
    }

    fn flakiness(&self, Assurance { flaky, not_checked, .. }: &mut Assurance) {
        for check in self.on_snapshot() {
            let is_same = |earlier: &&CheckResult| {
                (&earlier.command, &earlier.tree, &earlier.backend) == (&check.command, &check.tree, &check.backend)
                    && earlier.variant.is_none()
            };
            let has_failed = results(self.events).filter(is_same).any(|earlier| earlier.exit != Exit::SUCCESS);
            let is_repeat = |other: &&CheckResult| {
                other.command == check.command
                    && other.variant.as_ref().is_some_and(|variant| variant.kind == VariantKind::Start)
            };
            let failed_at_start =
                self.gate.baseline.iter().any(|start| start.command == check.command && !start.passed());
            let has_recovered = failed_at_start && self.gate.checks.iter().filter(is_repeat).any(CheckResult::passed);
            if has_failed || has_recovered || check.tests.as_ref().is_some_and(|test_counts| test_counts.flaky > 0) {
                flaky.push(check.command.clone());
                not_checked
                    .push(format!("whether {} passes every time: it is flaky, and needed a rerun", name_of(check)));
            }
        }
    }

    fn guard(&self, Assurance { established, not_checked, .. }: &mut Assurance) {
        let Safeguards { hide, verify_hidden, .. } = self.contract.safeguards();
        let allowed = self.gate.inspection.as_ref().map_or(&[][..], |inspection| &inspection.allowed);
        match allowed {
            [] => established.push("the guard found no change to the checks' configuration or scripts".into()),
            _ => not_checked.push(format!("the changes to {}, which --allow-edit names", listed(allowed))),
        }
        for (check, variant) in self.gate.checks.iter().filter_map(|check| Some((check, check.variant.as_ref()?))) {
            match (variant.kind, listed(&variant.files)) {
                (VariantKind::OldTests, files) if check.passed() => {
                    established.push(format!("{} passes with the starting version of {files}", name_of(check)));
                }
                (VariantKind::NoNewTests, files) if check.tests.is_none() && !fails_gate(check) => {
                    not_checked.push(format!("the starting tests in {files}, which do not build with the new code"));
                }
                _ => {}
            }
        }
        if verify_hidden.is_empty() && !hide.is_empty() {
            not_checked.push("the hidden files, which only a hidden check would have run".into());
        }
    }

    fn impact(&self, Assurance { established, not_checked, .. }: &mut Assurance) {
        let Some(Impact { level, unread, .. }) = impact_of(self.gate) else { return };
        let places = |is_reached: bool| -> Vec<_> {
            let callers = coverage(self.gate).filter(|(_, is_covered)| is_covered.unwrap_or(false) == is_reached);
            callers.map(|(caller, _)| caller.place.clone()).collect()
        };
        let some = |names: &[String]| (!names.is_empty()).then(|| listed(names));
        established.extend(
            some(&places(true)).map(|at| format!("a check reaches the callers of changed definitions at {at}")),
        );
        established.extend(
            self.gate.is_risk_accepted.then(|| format!("a human accepted the risk that its {level} impact carries")),
        );
        not_checked.extend(some(&places(false)).map(|at| format!("the callers of changed definitions at {at}")));
        not_checked
            .extend(some(unread).map(|files| format!("who uses what changed in {files}, which no parser could read")));
    }

    fn isolation(&self, Assurance { established, not_checked, .. }: &mut Assurance) {
        let (backends, Safeguards { hide, verify_hidden, offline, .. }) =
            (backends(self.events), self.contract.safeguards());
        let has_hidden = !hide.is_empty() || !verify_hidden.is_empty();
        if backends.iter().all(|backend| backend.confines()) {
            let place = |backend: &&BackendName| match backend {
                BackendName::Sandbox => "the sandbox".into(),
                other => other.to_string(),
            };
            let places: Vec<_> = backends.iter().map(place).collect();
            established.push(format!("every agent and check ran in {}", places.join(" or ")));
        }
        if self.gate.checks.iter().any(|check| check.unwatched) {
            not_checked
                .push("whether a check changed files and put them back: its machine lacks `find` or `stat`".into());
        }
        not_checked.extend(backends.into_iter().filter_map(|backend| match backend {
            BackendName::Local => Some(format!(
                "whether agents left the loop's state{} and the signing key alone: there was no sandbox",
                if has_hidden { ", the hidden checks" } else { "" }
            )),
            BackendName::Ssh(_) | BackendName::Service => {
                Some(format!("whether {backend} kept agents and checks apart, and told the truth of them"))
            }
            BackendName::Outside => Some("what an outside agent did with the files that it was sent".into()),
            BackendName::Kubernetes(_) if !offline.is_empty() => {
                Some("whether the cluster enforces the NetworkPolicy that keeps some offline".into())
            }
            _ => None,
        }));
    }

    fn decisions(&self, Assurance { established, .. }: &mut Assurance) {
        let signers = distinct(self.events.iter().filter_map(|event| Some(event.signature.as_ref()?.signer.clone())));
        if !signers.is_empty() && !self.contract.safeguards().signers.is_empty() {
            established.push(format!("every human decision was signed, by {}", listed(&signers)));
        }
    }
}
