//! What the impact review demands of the Goal Gate, and when that falls to a human.

use superloop_protocol::*;

use super::{faults, has_failed};
use crate::Contract;
use crate::review::is_reviewed;
use crate::text::headline;

pub(crate) fn impact_of(run: &RunProgress) -> Option<&Impact> {
    run.inspection.as_ref()?.impact.as_ref()
}

/// Whether a check has noticed that a caller was broken.
pub(crate) fn notices(check: &CheckResult) -> bool {
    matches!(check.exit, Exit::Code(_)) && has_failed(check)
}

/// Whether a check reaches this caller, if any was tried.
pub(crate) fn is_covered(run: &RunProgress, caller: &Caller) -> Option<bool> {
    let is_about = |blend: &Blend| blend.kind == BlendKind::BrokenCaller && blend.files.contains(&caller.place);
    run.checks.iter().filter(|check| check.blend.as_ref().is_some_and(is_about)).map(notices).max()
}

fn uncovered(run: &RunProgress) -> Vec<&Caller> {
    let callers = impact_of(run).into_iter().flat_map(|impact| &impact.callers);
    callers.filter(|caller| is_covered(run, caller) == Some(false)).collect()
}

pub(crate) fn account_of_caller(Caller { place, within, uses }: &Caller) -> String {
    let who = within.as_ref().map(|name| format!("`{}` at ", headline(name, 80))).unwrap_or_default();
    format!("{who}`{}`, which uses `{}`", headline(place, 200), headline(uses, 80))
}

/// The callers that a worker must still bring under a check.
pub(super) fn gaps(run: &RunProgress) -> Vec<String> {
    let gap = |caller| format!("no check reaches {}, whose definition changed", account_of_caller(caller));
    uncovered(run).into_iter().filter(|_| !run.is_risk_accepted).map(gap).collect()
}

pub(crate) fn has_callers_to_cover(Progress { goal, accepted_risk, .. }: &Progress) -> bool {
    goal.as_ref().is_some_and(|run| accepted_risk.as_ref() != Some(&run.snapshot().tree) && !uncovered(run).is_empty())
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
