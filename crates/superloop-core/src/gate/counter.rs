//! Counter-evidence: that the checks could fail, and did without the work.

use superloop_protocol::*;

use crate::Contract;

pub(crate) const INCONCLUSIVE: &str = "nothing could tell whether the goal is met: every check already passed at the \
    start, no new test fails on the old code, and there is no evaluator";

/// A pipe can lose an exit code, but not a report; and a provider exits well whatever it has seen.
pub(crate) fn has_failed(check: &CheckResult) -> bool {
    let is_unmet = check.flaws.iter().any(|flaw| matches!(flaw, Flaw::UnmetStep { .. }));
    check.exit != Exit::SUCCESS || is_unmet || check.tests.as_ref().is_some_and(|tally| tally.failed + tally.errors > 0)
}

/// The failures on the starting files, and on the old code with the new tests, of checks that pass in `run`.
pub(crate) fn counter_evidence<'a>(progress: &'a Progress, run: &'a RunProgress) -> Vec<&'a CheckResult> {
    let passes_now = |earlier: &CheckResult| {
        let is_same = |now: &&CheckResult| {
            now.blend.is_none()
                && (&now.command, now.hidden, &now.backend) == (&earlier.command, earlier.hidden, &earlier.backend)
        };
        let is_mended = |now: &CheckResult| earlier.exit != Exit::SUCCESS || !has_failed(now);
        run.checks.iter().find(is_same).is_some_and(|now| now.passed() && is_mended(now))
    };
    let is_on_old_code = |check: &&CheckResult| {
        check.blend.as_ref().is_some_and(|blend| blend.kind == BlendKind::OldCode) && check.exit != Exit::SetupFailed
    };
    let earlier = progress.baseline.iter().flatten().chain(run.checks.iter().filter(is_on_old_code));
    earlier.filter(|check| has_failed(check) && passes_now(check)).collect()
}

/// Whether a run of the Goal Gate found nothing wrong, and yet proves nothing.
pub(crate) fn is_inconclusive(contract: &Contract, progress: &Progress, run: &RunProgress) -> bool {
    run.subject == Subject::Goal
        && !contract.is_reviewed()
        && super::faults(contract, run).is_empty()
        && counter_evidence(progress, run).is_empty()
}
