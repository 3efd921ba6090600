//! What only intent can settle. Each file here finds one kind of it among the gate's observations.
//!
//! What failed at the start is the user's statement of the goal, so no evaluator can waive it. What passed at the start
//! describes the old behaviour, which a goal may well change.

mod changed_tests;
mod configuration;
mod finding;
mod grouping;
mod impact;
mod lost_tests;
mod severity;
mod silenced;
mod still_failing;
mod weaker_tests;

use superloop_protocol::{ConcernKind, Suspect, TestChange, Violation};

pub(crate) use self::finding::{Finding, Severity};
use super::inspection::is_fatal;
use super::state::GateState;
use super::variants::is_rewritten;

impl<'a> GateState<'a> {
    /// Every concern, and every change that would be one if the worker disputed it.
    pub(crate) fn findings(&self) -> Vec<Finding> {
        let is_rule = |violation: &&Violation| !is_fatal(violation, self.has_worker) && !violation.decides_check;
        let rules = self.violations().filter(is_rule).map(|violation| {
            Finding::new(ConcernKind::Rule, Severity::Human, violation.to_string()).in_files([violation.path.clone()])
        });
        let mut findings: Vec<_> = rules.collect();
        findings.extend(configuration::find(self));
        findings.extend(changed_tests::find(self));
        findings.extend(weaker_tests::find(self));
        findings.extend(lost_tests::find(self, &findings));
        findings.extend(still_failing::find(self));
        findings.extend(silenced::find(self));
        findings.extend(self.inspection.iter().flat_map(|inspection| &inspection.suspects).map(of_suspect));
        findings.extend(impact::find(self));

        let mut findings: Vec<_> = findings.into_iter().map(|finding| finding.settled(self)).collect();
        // Several checks may show the same change, and the strictest of them counts.
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity.rank()));
        let mut seen = std::collections::HashSet::new();
        findings.retain(|finding| seen.insert(finding.content.clone()));
        findings
    }

    /// The rewritten tests that still pass in their old form, and that have dropped no assertion outright.
    pub(crate) fn rewritten_tests(&self) -> Vec<&'a TestChange> {
        let mut changes = changed_tests::still_passing(self);
        changes.retain(|change| is_rewritten(change) && !weaker_tests::has_dropped_assertion(change));
        changes
    }
}

fn of_suspect(Suspect { kind, message, file, line, code }: &Suspect) -> Finding {
    let mut finding = Finding::new(*kind, Severity::Evaluator, message.clone()).in_files([file.clone()]).bound_to(code);
    finding.concern.place = Some(format!("{file}:{line}"));
    finding.concern.after = Some(code.clone());
    finding
}
