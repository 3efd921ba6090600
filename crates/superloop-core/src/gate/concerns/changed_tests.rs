//! Tests that no longer pass in their old form.
//!
//! A goal may well change behaviour, and so what a test expects. Only a reader of the goal can tell whether it does.

use superloop_protocol::{
    Acceptance, CheckResult, ConcernKind, Exit, Rename, TestChange, TestEdit, TestItem, VariantKind,
};

use super::finding::{Finding, Severity};
use super::grouping::{by_cause, finding, removal, subject};
use super::severity::{lost_in, new_failures, refusal, severity_of};
use crate::base::text::{counted, listed};
use crate::gate::check::{describe_check, fails_gate, files_at_fault};
use crate::gate::failing_tests::names_all_failures;
use crate::gate::state::GateState;
use crate::gate::syntax::words;
use crate::gate::test_names::is_name_of;

pub(super) fn find(gate: &GateState<'_>) -> Vec<Finding> {
    let renames = gate.inspection.iter().flat_map(|inspection| &inspection.renames);
    let mut findings: Vec<_> = renames.filter(|rename| !rename.files.is_empty()).map(of_rename).collect();
    for run in failing_runs(gate) {
        if run.hidden {
            findings.push(of_hidden_check(gate, run));
        } else {
            findings.extend(of_run(gate, run));
        }
    }

    let changes = gate.inspection.iter().flat_map(|inspection| &inspection.test_changes);
    let allowed: Vec<_> = changes.filter(|change| change.is_allowed && change.edit != TestEdit::Renamed).collect();
    for group in by_cause(&allowed) {
        let mut finding = of_group(&group, Severity::Evaluator, format!("it edited {}", subject(&group)));
        finding.concern.accepted = Some(Acceptance::new("the setting `allowEdit`", None));
        findings.push(finding);
    }
    findings
}

/// The changed tests that no failure of the old ones is blamed on.
pub(super) fn still_passing<'a>(gate: &GateState<'a>) -> Vec<&'a TestChange> {
    let blamed: Vec<_> = failing_runs(gate).filter(|run| !run.hidden).flat_map(|run| blamed(gate, run)).collect();
    gate.test_changes().filter(|change| !blamed.iter().any(|other| std::ptr::eq(*other, *change))).collect()
}

/// The runs of the old tests that fail, or do not build, where the work passes.
fn failing_runs<'a>(gate: &GateState<'a>) -> impl Iterator<Item = &'a CheckResult> {
    gate.results.iter().filter(|run| {
        let has_old_tests = run.variant.as_ref().is_some_and(|variant| variant.kind.has_old_tests());
        let is_unbuilt = run.is_on(VariantKind::NoNewTests) && run.tests.is_none() && run.exit != Exit::SUCCESS;
        // Tests that the work loses too are a finding of their own.
        let loses_alike = || lost_in(run).is_some() && gate.work_result(run).and_then(lost_in).is_some();
        let is_faulty = || gate.fails_beyond_work(run) || run.defects.len() > usize::from(loses_alike());
        has_old_tests && ((fails_gate(run) && is_faulty()) || (is_unbuilt && !blamed(gate, run).is_empty()))
    })
}

/// The changes that may explain a run's failure. Where it names its failures, they are fewer.
fn blamed<'a>(gate: &GateState<'a>, run: &CheckResult) -> Vec<&'a TestChange> {
    let is_inline = |change: &TestChange| {
        gate.variants(VariantKind::NoNewTests).any(|it| it.files.contains(&change.file))
            && change.item != TestItem::Doctest
    };
    let in_run = |change: &&TestChange| is_inline(change) == run.is_on(VariantKind::NoNewTests);
    let changes: Vec<_> = gate.test_changes().filter(in_run).collect();
    let failures = new_failures(gate, run);
    if failures.is_empty() || !names_all_failures(run) {
        return changes;
    }
    let is_named = |change: &TestChange| failures.iter().any(|name| is_name_of(name, change));
    let is_in_broken_file = |change: &TestChange| failures.iter().any(|name| change.file.ends_with(name.as_str()));
    let is_explained = failures.iter().all(|name| changes.iter().any(|change| explains(change, name)));
    let is_blamed = |change: &&TestChange| match change.item {
        TestItem::Snapshot => change.edit == TestEdit::Edited,
        TestItem::Support => !is_explained,
        _ => is_named(change) || is_in_broken_file(change),
    };
    changes.iter().copied().filter(is_blamed).collect()
}

/// Whether a change to a test or a snapshot accounts for the failure of that name.
fn explains(change: &TestChange, failure: &str) -> bool {
    match change.item {
        TestItem::Support => false,
        // Runners join and number the names of snapshots in their own ways.
        TestItem::Snapshot => words(&change.name).all(|word| failure.contains(word) || word.parse::<u32>().is_ok()),
        _ => is_name_of(failure, change) || change.file.ends_with(failure),
    }
}

fn of_run(gate: &GateState<'_>, run: &CheckResult) -> Vec<Finding> {
    let severity = severity_of(gate, run);
    let mut changes = blamed(gate, run);
    // The imports and helpers of a file follow its tests.
    let files: Vec<_> = changes.iter().filter(|it| it.item == TestItem::Test).map(|it| &it.file).collect();
    changes.retain(|it| {
        it.item != TestItem::Support || it.loss.is_some() || !it.after.is_empty() || !files.contains(&&it.file)
    });
    let mut unexplained = new_failures(gate, run);
    unexplained.retain(|name| {
        !changes.iter().any(|it| it.item == TestItem::Support || it.name.is_empty() || explains(it, name))
    });
    // The old tests come with the old configuration, which has a finding of its own.
    let is_configuration = matches!(severity, Severity::Evaluator)
        && gate.results.iter().any(|other| other.is_on(VariantKind::OldConfiguration) && gate.fails_beyond_work(other));
    let mut findings = Vec::new();
    if (changes.is_empty() || !unexplained.is_empty()) && !is_configuration {
        let names = if unexplained.is_empty() { String::new() } else { format!(": {}", listed(&unexplained)) };
        let finding = Finding::new(ConcernKind::ChangedTest, severity.clone(), describe_check(run) + &names);
        findings.push(finding.in_files(files_at_fault(run)).bound_to(gate.work));
    }

    // Only the goal's own tests are refused, where each of them is known.
    let severity_for = |group: &[&TestChange]| {
        let Severity::Refused { why, tests } = &severity else { return severity.clone() };
        let own: Vec<_> = tests.iter().filter(|name| group.iter().any(|it| is_name_of(name, it))).cloned().collect();
        let is_known = names_all_failures(run)
            && !tests.is_empty()
            && group.iter().all(|it| it.item == TestItem::Test && !it.name.is_empty());
        let are_others_named = tests.iter().all(|name| changes.iter().any(|change| explains(change, name)));
        match own.is_empty() {
            false => Severity::Refused { why: why.clone(), tests: own },
            true if is_known && are_others_named => Severity::Evaluator,
            true => severity.clone(),
        }
    };
    let is_observed = run.tests.as_ref().is_some_and(|counts| counts.errors == 0);
    let of_cause = |group: Vec<&TestChange>| {
        let message = if is_observed && group[0].item != TestItem::Support {
            format!("it changed what is expected by {}", subject(&group))
        } else {
            format!("it edited {}, and the old tests fail without that", subject(&group))
        };
        of_group(&group, severity_for(&group), message)
    };
    findings.extend(by_cause(&changes).into_iter().map(of_cause));
    findings
}

/// `if_edited` is the message, unless the tests were removed.
fn of_group(group: &[&TestChange], severity: Severity, if_edited: String) -> Finding {
    match group[0].edit {
        TestEdit::Removed => finding(ConcernKind::RemovedTest, severity, removal(group), group),
        _ => finding(ConcernKind::ChangedTest, severity, if_edited, group),
    }
}

/// A hidden check may run the open tests too, but it names no test, so nothing can show that they are the only cause.
fn of_hidden_check(gate: &GateState<'_>, run: &CheckResult) -> Finding {
    let has_open_cause = failing_runs(gate).any(|other| !other.hidden && other.variant == run.variant);
    let is_strict = gate.failed_start(run).is_some() && !has_open_cause;
    let severity = if is_strict { refusal(run, Vec::new()) } else { Severity::Human };
    let files = files_at_fault(run);
    let message = format!("a hidden check fails without the changes to {}", listed(&files));
    Finding::new(ConcernKind::ChangedTest, severity, message).in_files(files).bound_to(gate.work)
}

fn of_rename(Rename { from, to, files }: &Rename) -> Finding {
    let message =
        format!("it renamed `{from}` to `{to}`, and {} had to follow", counted(files.len() as u64, "test file"));
    let mut finding = Finding::new(ConcernKind::Rename, Severity::Evaluator, message).in_files(files.iter().cloned());
    finding.content = format!("{from} to {to}");
    finding.concern.place = files.first().cloned();
    finding.concern.before = Some(from.clone());
    finding.concern.after = Some(to.clone());
    finding
}
