//! The Part Gate and the Goal Gate: what a run needs before it can be judged, and where it falls short.

mod verdict;

use superloop_protocol::*;

pub(crate) use self::verdict::{Judgement, judge};
use crate::contract::{Contract, Demands};
use crate::review::{is_reviewed, opinion};
use crate::text::headline;

/// The type of evidence that a check gives.
pub(crate) const CHECK_EVIDENCE: &str = "check";

/// The name of a run's log in its directory.
pub(crate) const RUN_LOG: &str = "run-log.json";

/// The name of a project's settings file.
pub const SETTINGS_FILE: &str = "superloop.yaml";

pub(crate) const PROTECTED: [&str; 2] = [SETTINGS_FILE, ".superloop"];

/// Whether an attempt that changes this path, relative to the top of the tree, must fail.
pub fn is_protected(path: &str) -> bool {
    path.split('/').any(|name| PROTECTED.contains(&name))
}

/// Where one of a run's files is kept, relative to the loop directory.
pub fn run_file(run: &RunId, name: &str) -> String {
    format!("runs/{run}/{name}")
}

pub(crate) enum Need<'a> {
    Turn(Role),
    Capture(&'a Id),
    Check(&'a String),
}

/// What a run still needs before it can be judged.
pub(crate) fn next_need<'a>(contract: &'a Contract, run: &'a RunProgress) -> Option<Need<'a>> {
    match (&run.subject, &run.work, &run.capture) {
        (Subject::Plan, work, _) => return work.is_none().then_some(Need::Turn(Role::Planner)),
        (Subject::Part(_), None, _) => return Some(Need::Turn(Role::Worker)),
        (Subject::Part(id), _, None) => return Some(Need::Capture(id)),
        (_, Some(work), Some(capture)) if work.is_cut_short() || is_blocked(work) || !capture.protected.is_empty() => {
            return None;
        }
        _ => {}
    }
    let is_unchecked = |command: &&String| run.checks.iter().all(|done| done.command != **command);
    commands_of(contract, &run.subject).into_iter().find(is_unchecked).map(Need::Check).or_else(|| {
        // An evaluator can only veto, so there is no need to pay one for work that has failed.
        let is_due = is_reviewed(contract, &run.subject) && shortfalls(contract, run).is_empty();
        (is_due && opinion(contract, run).is_err()).then_some(Need::Turn(Role::Evaluator))
    })
}

pub(crate) fn commands_of<'a>(contract: &'a Contract, subject: &Subject) -> Vec<&'a String> {
    match part_of(contract, subject) {
        Some(part) => Demands::of_part(contract, part).commands.iter().collect(),
        None => contract.checks(),
    }
}

pub(crate) fn part_of<'a>(contract: &'a Contract, subject: &Subject) -> Option<&'a Part> {
    let Subject::Part(id) = subject else { return None };
    contract.part(id.as_str())
}

fn is_blocked(turn: &Turn) -> bool {
    turn.work().is_some_and(|reply| reply.status == Some(WorkerStatus::Blocked))
}

/// Every observed reason why a run cannot pass.
pub(crate) fn shortfalls(contract: &Contract, run: &RunProgress) -> Vec<String> {
    let failed = run.checks.iter().filter(|check| !check.passed());
    let mut reasons: Vec<_> = failed.map(account_of).collect();
    if let (Some(part), Some(capture)) = (part_of(contract, &run.subject), &run.capture) {
        let changed = capture.protected.iter();
        reasons.extend(changed.map(|path| format!("it changed `{}`, which is protected", headline(path, 200))));
        let undeliverable =
            |path| format!("it edited the submodule `{path}`, which no branch can deliver; that was undone");
        reasons.extend(capture.submodules.iter().map(|path| undeliverable(headline(path, 200))));
        let is_missing = |expected: &&ExpectedArtifact| capture.artifacts.iter().all(|a| a.id != expected.id.as_str());
        let missing = part.expected_artifacts.iter().filter(is_missing);
        reasons.extend(missing.map(|expected| format!("an artifact is missing ({})", expected.description)));
    }
    if let Some(review) = opinion(contract, run).ok().filter(|review| review.opinion != Opinion::Pass) {
        let verb = if review.opinion == Opinion::Fail { "vetoed it" } else { "asks for a human" };
        reasons.push(format!("the evaluator {verb}: {}", headline(&review.critique(), 600)));
    }
    reasons
}

pub(crate) fn account_of(check: &CheckResult) -> String {
    format!("`{}` {}", headline(&check.command, 200), check.exit)
}
