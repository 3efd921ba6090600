//! Tests that ran at the start, and are now missing or skipped.
//!
//! An edit to the tests or their configuration may have a reason. Code that keeps its own tests from running has none.

use superloop_protocol::{CheckResult, ConcernKind, TestEdit, TestItem};

use super::finding::{Finding, Severity};
use super::severity::{lost_in, refusal};
use crate::base::text::{counted, listed};
use crate::gate::check::{describe_check, files_at_fault, name_of};
use crate::gate::failing_tests::has_failed_in;
use crate::gate::state::GateState;
use crate::gate::test_names::{has_name, is_name_of};

/// `earlier` has the findings about changed tests, which need not be repeated.
pub(super) fn find(gate: &GateState<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for run in gate.on_work().filter(|run| !gate.is_failure(run)) {
        let Some((count, names, _)) = lost_in(run) else { continue };
        let start = gate.failed_start(run);
        let is_of_goal = |name: &&String| start.is_some_and(|start| has_failed_in(start, name));
        let of_goal: Vec<_> = names.iter().filter(is_of_goal).cloned().collect();
        let severity = if !of_goal.is_empty() {
            refusal(run, of_goal)
        } else if !is_due_to_edits(gate, run, count, names) {
            let why = if run.hidden { "a hidden check failed".into() } else { describe_check(run) };
            Severity::Refused { why, tests: names.to_vec() }
        } else if is_described(gate, earlier, count, names) {
            continue;
        } else if run.hidden {
            Severity::Human
        } else {
            Severity::Evaluator
        };
        let which = if names.is_empty() { String::new() } else { format!(": {}", listed(names)) };
        let message = format!("{} no longer runs {}{which}", name_of(run), counted(count, "test"));
        let mut finding = Finding::new(ConcernKind::RemovedTest, severity, message).in_files(files_at_fault(run));
        finding.concern.before = (!names.is_empty()).then(|| names.join("\n"));
        findings.push(if names.len() as u64 == count {
            finding.bound_to(names.join("\n"))
        } else {
            finding.bound_to(gate.work)
        });
    }
    findings
}

/// Whether the tests come back with the old tests or the old configuration, or were removed from their files.
fn is_due_to_edits(gate: &GateState<'_>, run: &CheckResult, count: u64, names: &[String]) -> bool {
    let variants = gate.inspection.iter().flat_map(|it| &it.variants).filter(|it| !it.kind.is_control());
    let brings_them_back = variants.into_iter().any(|variant| {
        let result = gate.results_by_command.like(run).find(|it| it.variant.as_ref() == Some(variant));
        // A run that is still to come may, and one that is never made cannot.
        result.map_or_else(|| gate.will_run(run, variant), |result| lost_in(result).is_none_or(|lost| lost.0 < count))
    });
    let removed: Vec<_> = gate.test_changes().filter(|change| change.edit == TestEdit::Removed).collect();
    // One piece of documentation may have several examples, which only their number tells apart.
    let has_doctests = gate.test_changes().any(|change| change.item == TestItem::Doctest);
    let is_removed = |name: &String| removed.iter().any(|change| is_name_of(name, change));
    let are_removed =
        if names.is_empty() { has_doctests || count <= removed.len() as u64 } else { names.iter().all(is_removed) };
    brings_them_back || are_removed
}

fn is_described(gate: &GateState<'_>, earlier: &[Finding], count: u64, names: &[String]) -> bool {
    let tests: Vec<_> = earlier.iter().flat_map(|finding| &finding.tests).collect();
    let skipped = |check: &CheckResult| check.tests.as_ref().map_or(0, |counts| counts.skipped);
    let has_more_skips = gate.results.iter().any(|other| {
        other.variant.is_some()
            && !other.is_control()
            && other.tests.is_some()
            && gate.work_result(other).is_some_and(|work| skipped(work) > skipped(other))
    });
    let is_named = |name: &String| tests.iter().any(|test| has_name(name, test));
    !has_more_skips && if names.is_empty() { count <= tests.len() as u64 } else { names.iter().all(is_named) }
}
