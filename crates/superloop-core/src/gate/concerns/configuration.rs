//! Changes to what decides a check: its configuration, its hooks and its scripts.
//!
//! They lose nothing if the checks pass under both versions, with the same tests.

use superloop_protocol::{CheckKind, CheckResult, ConcernKind, VariantKind, Violation};

use super::finding::{Finding, Severity};
use super::severity::{lost_in, severity_of};
use crate::gate::check::{describe_check, name_of};
use crate::gate::manifests::MAKEFILES;
use crate::gate::paths::name_of as file_name;
use crate::gate::state::GateState;

pub(super) fn find(gate: &GateState<'_>) -> Vec<Finding> {
    let changes: Vec<_> = gate.violations().filter(|violation| violation.decides_check).collect();
    let runs = gate.results.iter().filter(|run| run.is_on(VariantKind::OldConfiguration));
    let differences = runs.filter_map(|run| difference(gate, run, &changes));
    let Some((severity, observed)) = differences.max_by_key(|(severity, _)| severity.rank()) else { return Vec::new() };

    let of_change = |change: &&Violation| {
        let message = format!("{change}: {observed}");
        let severity = match &severity {
            Severity::Refused { tests, .. } => Severity::Refused { why: message.clone(), tests: tests.clone() },
            other => other.clone(),
        };
        let mut finding = Finding::new(ConcernKind::Configuration, severity, message).in_files([change.path.clone()]);
        finding.content = format!("{change} {:?}", change.lines.as_ref().map(|lines| &lines.sha256));
        finding.concern.place = Some(change.path.clone());
        if let Some(lines) = &change.lines {
            finding.concern.before = Some(lines.before.clone()).filter(|text| !text.is_empty());
            finding.concern.after = Some(lines.after.clone()).filter(|text| !text.is_empty());
        }
        finding
    };
    changes.iter().map(of_change).collect()
}

/// How a run with the old configuration differs from the one with the new, unless they are known to be alike.
fn difference(gate: &GateState<'_>, run: &CheckResult, changes: &[&Violation]) -> Option<(Severity, String)> {
    let work = gate.work_result(run)?;
    let has_own_defect = run.defects.len() > usize::from(lost_in(run).is_some());
    if gate.fails_beyond_work(run) || has_own_defect {
        let observed = if run.hidden { "a hidden check fails without that".into() } else { describe_check(run) };
        return Some((severity_of(gate, run), observed));
    }
    let only_lints = gate.inspection?.check_kinds.get(&run.command).is_some_and(|kind| *kind <= CheckKind::Types);
    let observed = match (&work.tests, &run.tests) {
        (Some(new), Some(old)) if new.passed >= old.passed => return None,
        (Some(new), Some(old)) => {
            format!("{} now passes {} tests, and {} without that", name_of(run), new.passed, old.passed)
        }
        _ if only_lints && !changes.iter().any(|change| holds_commands(change)) => return None,
        _ => format!("{} names no tests, so nothing shows that it still checks as much", name_of(run)),
    };
    Some((Severity::Evaluator, observed))
}

/// Whether the file could replace a check's commands with others.
fn holds_commands(change: &Violation) -> bool {
    let name = file_name(&change.path);
    change.rule == "script" || name == "package.json" || MAKEFILES.contains(&name)
}
