//! Tests that pass in both forms, and catch less in the new one.
//!
//! Nothing fails today, but the next fault in that code would go unnoticed.

use superloop_protocol::{
    AssertionLoss, CheckResult, ConcernKind, Mutation, TestChange, TestEdit, TestItem, VariantKind,
};

use super::changed_tests::still_passing;
use super::finding::{Finding, Severity};
use super::grouping::{by_cause, finding, removal, subject};
use crate::gate::failing_tests::failing;
use crate::gate::state::GateState;
use crate::gate::test_names::{has_name, is_name_of};

pub(super) fn find(gate: &GateState<'_>) -> Vec<Finding> {
    let changes = still_passing(gate);
    // A snapshot goes when its test is removed or rewritten.
    let has_test_changed = gate.inspection.iter().flat_map(|it| &it.test_changes).any(|it| it.item == TestItem::Test);
    let is_dropped =
        |it: &&TestChange| has_dropped_assertion(it) && (it.item != TestItem::Snapshot || !has_test_changed);
    let dropped: Vec<_> = changes.into_iter().filter(is_dropped).collect();
    let mut findings = Vec::new();
    for group in by_cause(&dropped) {
        findings.push(match group[0].edit {
            TestEdit::Removed => of(gate, ConcernKind::RemovedTest, removal(&group), &group),
            _ => {
                let message = format!("it dropped or loosened an assertion in {}", subject(&group));
                of(gate, ConcernKind::WeakerTest, message, &group)
            }
        });
    }

    let mut rewritten = gate.rewritten_tests();
    for mutation in mutations(gate).filter(|mutation| only_old_tests_catch(gate, mutation)) {
        let group = missing(gate, mutation, &rewritten);
        rewritten.retain(|change| !group.contains(change));
        if !group.is_empty() {
            let Mutation { function, place, change, .. } = mutation;
            let message = format!(
                "it weakened {}: only the old tests notice `{function}` with {change} at `{place}`",
                subject(&group)
            );
            findings.push(of(gate, ConcernKind::WeakerTest, message, &group));
        }
    }

    // Only the whole change has mutants, which could clear these.
    rewritten.retain(|change| gate.scope.is_whole_change() && change.loss.is_some() && !catches_a_mutant(gate, change));
    for group in by_cause(&rewritten) {
        let message =
            format!("it replaced an assertion in {}, and no experiment shows that it is as strict", subject(&group));
        let mut finding = of(gate, ConcernKind::WeakerTest, message, &group);
        if finding.severity.rank() > Severity::Human.rank() {
            finding.severity = Severity::Human;
        }
        findings.push(finding);
    }
    findings
}

pub(super) fn has_dropped_assertion(change: &TestChange) -> bool {
    change.loss == Some(AssertionLoss::Dropped)
}

fn mutations<'a>(gate: &GateState<'a>) -> impl Iterator<Item = &'a Mutation> + use<'a> {
    gate.variants(VariantKind::Mutant).filter_map(|variant| variant.mutation.as_ref())
}

fn runs_on<'a>(gate: &GateState<'a>, mutation: &Mutation, kind: VariantKind) -> Vec<&'a CheckResult> {
    let variants = gate.variants(kind).filter(|variant| variant.mutation.as_ref() == Some(mutation));
    variants.flat_map(|variant| gate.results_on(variant)).collect()
}

/// The old tests run on a mutant only once it has survived the new ones.
fn only_old_tests_catch(gate: &GateState<'_>, mutation: &Mutation) -> bool {
    runs_on(gate, mutation, VariantKind::OldTestsOnMutant).iter().any(|run| gate.fate(run).is_noticed())
}

/// The tests that caught a mutant in their old form or, if they are not named, those that call its function.
fn missing<'a>(gate: &GateState<'_>, mutation: &Mutation, changes: &[&'a TestChange]) -> Vec<&'a TestChange> {
    let runs = runs_on(gate, mutation, VariantKind::OldTestsOnMutant);
    let has_caught =
        |change: &TestChange| runs.iter().flat_map(|run| failing(run)).any(|name| is_name_of(name, change));
    let is_named = gate.test_changes().any(has_caught);
    let is_missing = |it: &&TestChange| if is_named { has_caught(it) } else { it.calls.contains(&mutation.function) };
    changes.iter().copied().filter(is_missing).collect()
}

/// Whether the new form of a test has been seen to notice a fault.
fn catches_a_mutant(gate: &GateState<'_>, change: &TestChange) -> bool {
    let called = mutations(gate).filter(|mutation| change.calls.contains(&mutation.function));
    let runs = called.flat_map(|mutation| runs_on(gate, mutation, VariantKind::Mutant));
    let name = change.successor.as_deref().unwrap_or_default();
    runs.filter(|run| gate.fate(run).is_noticed())
        .any(|run| name.is_empty() || failing(run).next().is_none() || failing(run).any(|it| has_name(it, name)))
}

/// A test that failed at the start is the goal's own, and must stay as strict as it was.
fn of(gate: &GateState<'_>, kind: ConcernKind, message: String, group: &[&TestChange]) -> Finding {
    let is_changed = |name: &&String| group.iter().any(|it| it.item != TestItem::Support && is_name_of(name, it));
    let tests: Vec<_> = gate.baseline.iter().flat_map(failing).filter(is_changed).cloned().collect();
    let severity = if tests.is_empty() {
        Severity::Evaluator
    } else {
        Severity::Refused { why: format!("{message}; what failed at the start must stay, or be disputed"), tests }
    };
    finding(kind, severity, message, group)
}
