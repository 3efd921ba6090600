//! What a run of a loop still needs before it can be judged, and why it fails.

use superloop_protocol::{
    Concern, ExpectedArtifact, Id, Name, Opinion, Role, RunId, RunProgress, Subject, Turn, WorkerStatus,
};

use super::diagnosis::{Case, ProbeRun};
use super::review::opinion;
use super::run_gate::gate_state;
use crate::base::text::{headline, listed};
use crate::contract::document::{Contract, is_reviewed, part_of};
use crate::gate::check::Check;
use crate::gate::machine::GateStep;

/// The name of a run's log in its directory.
pub(crate) const RUN_LOG: &str = "run-log.json";

/// Where one of a run's files is kept, relative to the loop directory.
pub fn run_file(run: &RunId, name: &str) -> String {
    format!("runs/{run}/{name}")
}

pub(crate) enum Need<'a> {
    Turn(Role),
    Capture(&'a Id),
    Inspect,
    Check(Check),
    Examine(ProbeRun),
    Discover(&'a String),
    Delegate(&'a Name),
}

/// What a run still needs before it can be judged.
pub(crate) fn next_need<'a>(contract: &'a Contract, run: &'a RunProgress) -> Option<Need<'a>> {
    match (&run.subject, &run.work, &run.capture) {
        (Subject::Plan, work, _) => {
            return (work.is_none() && contract.has_planner()).then_some(Need::Turn(Role::Planner));
        }
        (Subject::Items, ..) => {
            return Some(contract.recur()?.discover.as_ref().map_or(Need::Turn(Role::Planner), Need::Discover));
        }
        (Subject::Item(name), ..) => return Some(Need::Delegate(name)),
        (Subject::Part(_), None, _) => return Some(Need::Turn(Role::Worker)),
        (Subject::Part(id), _, None) => return Some(Need::Capture(id)),
        (_, Some(work), _) if work.is_cut_short() || is_blocked(work) => return None,
        (.., Some(capture)) if !capture.conflicts.is_empty() => return None,
        _ => {}
    }
    let gate = gate_state(contract, run);
    let step = gate.next_step();
    if step == Some(GateStep::Inspect) {
        return Some(Need::Inspect);
    }
    if gate.is_refused() {
        return None;
    }
    if let Some(probe_run) = Case::of(contract, run).and_then(|case| case.next()) {
        return Some(Need::Examine(probe_run));
    }
    if let Some(GateStep::Run(check)) = step {
        return Some(Need::Check(check));
    }
    // An evaluator can only veto, so there is no need to pay one for work that has failed.
    let is_due = is_reviewed(contract, &run.subject) && failure_reasons(contract, run).is_empty();
    (is_due && opinion(contract, run).is_err()).then_some(Need::Turn(Role::Evaluator))
}

pub(crate) fn is_blocked(turn: &Turn) -> bool {
    turn.work().is_some_and(|reply| reply.status == Some(WorkerStatus::Blocked))
}

/// Every observed reason why a run cannot pass, in words that a worker may read.
pub(crate) fn failure_reasons(contract: &Contract, run: &RunProgress) -> Vec<String> {
    let mut reasons = faults(contract, run);
    let gate = gate_state(contract, run);
    let uncovered = gate.uncovered_callers();
    if !uncovered.is_empty() {
        let open = gate.concerns().into_iter().filter(Concern::is_open);
        reasons.extend(open.map(|concern| concern.message).filter(|message| uncovered.contains(message)));
    }
    reasons
}

/// Returns the failure reasons that a human cannot override.
pub(crate) fn faults(contract: &Contract, run: &RunProgress) -> Vec<String> {
    let mut reasons = gate_state(contract, run).failures();
    if let (Some(part), Some(capture)) = (part_of(contract, &run.subject), &run.capture) {
        let conflicts = Some(&capture.conflicts).filter(|conflicts| !conflicts.is_empty());
        reasons.extend(conflicts.map(|files| format!("it conflicts with other Parts' work in {}", listed(files))));
        let undeliverable =
            |path| format!("it edited the submodule `{path}`, which no branch can deliver; that was undone");
        reasons.extend(capture.submodules.iter().map(|path| undeliverable(headline(path, 200))));
        let leaked = |path: &String| {
            format!("it put a secret from your environment in `{}`, where it is now masked", headline(path, 200))
        };
        reasons.extend(capture.redacted.iter().map(leaked));
        let is_missing = |expected: &&ExpectedArtifact| capture.artifacts.iter().all(|a| a.id != expected.id.as_str());
        let missing = part.expected_artifacts.iter().filter(is_missing);
        reasons.extend(missing.map(|expected| format!("an artifact is missing ({})", expected.description)));
    }
    reasons.extend(Case::of(contract, run).filter(|case| case.next().is_none()).iter().flat_map(Case::gaps));
    if let Some(review) = opinion(contract, run).ok().filter(|review| review.opinion != Opinion::Pass) {
        let verb = if review.opinion == Opinion::Fail { "vetoed it" } else { "asks for a human" };
        reasons.push(format!("the evaluator {verb}: {}", headline(&review.critique(), 600)));
    }
    reasons
}
