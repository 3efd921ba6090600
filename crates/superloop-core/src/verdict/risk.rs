//! What the impact review demands of the Goal Gate, and when that falls to a human.

use superloop_protocol::{Caller, CheckResult, Exit, Id, Impact, ImpactLevel, Progress, RunProgress, VariantKind};

use super::needs::faults;
use crate::base::text::headline;
use crate::contract::document::{Contract, is_reviewed};
use crate::gate::counter_evidence::has_failed;

pub(crate) fn impact_of(run: &RunProgress) -> Option<&Impact> {
    run.inspection.as_ref()?.impact.as_ref()
}

/// Whether a check has noticed that a caller was broken.
pub(crate) fn notices(check: &CheckResult) -> bool {
    matches!(check.exit, Exit::Code(_)) && has_failed(check)
}

/// Each caller, and whether a check reaches it, if any was tried. Their blends are in the same order.
pub(crate) fn coverage(run: &RunProgress) -> impl Iterator<Item = (&Caller, Option<bool>)> {
    let mut variants =
        run.inspection.iter().flat_map(|seen| &seen.variants).filter(|it| it.kind == VariantKind::BrokenCaller);
    let is_noticed =
        |variant| run.checks.iter().filter(|check| check.variant.as_ref() == Some(variant)).map(notices).max();
    impact_of(run)
        .into_iter()
        .flat_map(|impact| &impact.callers)
        .map(move |it| (it, variants.next().and_then(is_noticed)))
}

fn uncovered(run: &RunProgress) -> Vec<&Caller> {
    coverage(run).filter(|(_, is_covered)| *is_covered == Some(false)).map(|(caller, _)| caller).collect()
}

pub(crate) fn describe_caller(Caller { place, within, uses }: &Caller) -> String {
    let who = within.as_ref().map(|name| format!("`{}` at ", headline(name, 80))).unwrap_or_default();
    format!("{who}`{}`, which uses `{}`", headline(place, 200), headline(uses, 80))
}

/// The callers that a worker must still bring under a check.
pub(super) fn gaps(run: &RunProgress) -> Vec<String> {
    let gap = |caller| format!("no check reaches {}, whose definition changed", describe_caller(caller));
    uncovered(run).into_iter().filter(|_| !run.is_risk_accepted).map(gap).collect()
}

/// The risks that the last Goal Gate found, unless a human has accepted them since.
pub(crate) fn open_risks(contract: &Contract, Progress { goal, accepted_risk, .. }: &Progress) -> Vec<String> {
    let last = goal.iter().filter(|run| accepted_risk.as_ref() != Some(&run.snapshot().tree));
    last.flat_map(|run| risks(contract, run)).collect()
}

/// All that holds back a run which has no other fault, until a human accepts it.
pub(crate) fn risks(contract: &Contract, run: &RunProgress) -> Vec<String> {
    let Some(impact) = impact_of(run).filter(|_| !run.is_risk_accepted && faults(contract, run).is_empty()) else {
        return Vec::new();
    };
    let demand = match impact.level {
        ImpactLevel::Critical => Some("a human's acceptance"),
        ImpactLevel::Wide if !is_reviewed(contract, &run.subject) => Some("an evaluator or a human's acceptance"),
        _ => None,
    };
    let (level, why) = (impact.level, impact.reasons.join(", and "));
    gaps(run)
        .into_iter()
        .chain(demand.map(|demand| format!("the impact is {level}, as {why}, which takes {demand}")))
        .collect()
}

/// Workers are sent back for an uncovered caller only while they have attempts, and gain by them.
pub(super) fn is_for_a_human(contract: &Contract, progress: &Progress, run: &RunProgress) -> bool {
    let count = uncovered(run).len();
    let has_attempts = |id: &&Id| progress.parts.get(*id).is_some_and(|part| part.attempts_left > 0);
    let is_stuck = progress.goal.as_ref().is_some_and(|last| (1..=count).contains(&uncovered(last).len()));
    let is_for_workers =
        count > 0 && !is_stuck && progress.goal_attempts_left > 1 && contract.dag().leaves().iter().all(has_attempts);
    !is_for_workers && !risks(contract, run).is_empty()
}
