//! Detects whether a Part is making progress, and hands a failing one to a stronger worker.

use serde_json::json;
use superloop_protocol::{CheckResult, Digest, FailedAttempt, Id, PartProgress, Progress, RunProgress, Seat};

use crate::base::text::{headline, keep_newest};
use crate::contract::document::{Contract, commands_of};
use crate::gate::check::fails_gate;
use crate::gate::failure_signature::failure_signature;
use crate::state::queries::MAX_IDLE_ATTEMPTS;
use crate::verdict::diagnosis::entries;
use crate::verdict::needs::failure_reasons;
use crate::verdict::review::opinion;

const MAX_REMEMBERED: usize = 100;

/// Records that `run` failed, and counts the failure against this Part.
pub(crate) fn record_failure(contract: &Contract, progress: &mut Progress, id: &Id, run: &RunProgress) {
    let (tree, reasons) = (run.snapshot().tree.clone(), failure_reasons(contract, run));
    let veto = opinion(contract, run).ok().map(|review| failure_signature(&review.critique()));
    let symptom = fingerprint(&run.checks, (reasons.len(), veto));
    let commands = commands_of(contract, &run.subject);
    let failed_at_start: Vec<_> = progress
        .baseline
        .iter()
        .flatten()
        .filter(|check| !check.passed() && commands.contains(&&check.command))
        .collect();
    let at_start = fingerprint(failed_at_start.iter().copied(), (failed_at_start.len(), None));

    let part = progress.parts.entry(id.clone()).or_default();
    let is_known_tree = run.given.as_ref() == Some(&tree)
        || tree == progress.origin.start.tree
        || part.failed_attempts.iter().any(|earlier| earlier.tree == tree);
    let is_known_failure = symptom == at_start || part.failed_attempts.iter().any(|earlier| earlier.symptom == symptom);
    // One end-to-end test fails in the same way until the last piece of the work is there.
    let new_code_lines = run.inspection.as_ref().map_or(0, |inspection| inspection.new_code_lines);
    let has_grown = new_code_lines > part.failed_attempts.iter().map(|it| it.new_code_lines).max().unwrap_or(0);
    let is_known = is_known_tree || (is_known_failure && !has_grown);
    let probes = |run: &RunProgress| run.case.as_ref().map_or(0, entries);
    part.idle = if is_known && probes(run) <= part.judged.as_ref().map_or(0, probes) { part.idle + 1 } else { 0 };

    let said = run.work.as_ref().and_then(|turn| turn.work()?.summary.as_deref());
    let (failure, claim) = (headline(&reasons.join("; "), 300), said.map(|said| headline(said, 200)));
    let log = run.checks.iter().find(|check| fails_gate(check) && !check.hidden).map(|check| check.log.clone());
    part.failed_attempts.push(FailedAttempt {
        attempt: part.attempts,
        tree,
        symptom,
        failure,
        claim,
        log,
        new_code_lines,
    });
    keep_newest(&mut part.failed_attempts, MAX_REMEMBERED);
    escalate(&progress.seats, part);
}

/// Hands the Part to the stronger worker, if there is one and escalation is due.
pub(crate) fn escalate(team: &[Seat], part: &mut PartProgress) {
    let is_due = |after: u64| part.failed_attempts.len() as u64 >= after || part.idle >= MAX_IDLE_ATTEMPTS;
    if !part.escalated && team.iter().filter_map(|seat| seat.after_failures).any(is_due) {
        (part.escalated, part.idle) = (true, 0);
    }
}

fn fingerprint<'a>(checks: impl IntoIterator<Item = &'a CheckResult>, besides: (usize, Option<Digest>)) -> Digest {
    let mut failed: Vec<_> = checks.into_iter().filter(|check| fails_gate(check)).collect();
    failed.sort_by_key(|check| &check.command);
    let failed: Vec<_> = failed.iter().map(|check| json!([check.command, check.exit, check.symptom])).collect();
    Digest::of_value(&json!([failed, besides]))
}
