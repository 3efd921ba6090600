//! A loop's result, and how much it is worth.

use serde::Serialize;
use superloop_protocol::*;

use crate::Contract;
use crate::gate::account_of;
use crate::text::{counted, headline};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    #[serde(rename = "loop")]
    pub name: Name,
    pub goal: String,
    pub outcome: Outcome,
    /// Why the last invocation stopped, unless it was killed or still runs.
    pub cause: Option<StopCause>,
    pub reason: String,
    /// Worker attempts so far, over all invocations.
    pub iterations: u64,
    /// The proven commit.
    pub commit: Option<ObjectId>,
    pub branch: Option<String>,
    /// `None` if any attempt's cost is unknown.
    pub cost_usd: Option<f64>,
    pub elapsed_ms: u64,
    pub parts: Vec<PartReport>,
    pub assurance: Assurance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    Proven,
    NotProven,
    NeedsHuman,
    Interrupted,
    Error,
    Running,
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PartReport {
    pub id: Id,
    pub title: String,
    pub status: ItemStatus,
    pub attempts: u64,
    /// The gate's account of the last attempt that it judged.
    pub summary: Option<String>,
    /// The commit that holds work which has not passed.
    pub draft: Option<ObjectId>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Assurance {
    /// The latest result of each check, as the engine saw it.
    pub observed: Vec<CheckResult>,
    /// What workers said. None of it counted.
    pub claimed: Vec<String>,
    pub not_checked: Vec<String>,
}

pub(crate) fn report(contract: &Contract, state: &State, progress: &Progress, running: bool) -> Report {
    let (outcome, reason) = match &progress.stop {
        Some(stop) => (outcome_of(stop.cause), stop.reason.clone()),
        None if running => (Outcome::Running, "an engine is at work".into()),
        None => (Outcome::Interrupted, "the engine ended before it could stop the loop".into()),
    };
    let part = |(part, item): (&Part, &Item)| {
        let history = progress.parts.get(&part.id);
        PartReport {
            id: part.id.clone(),
            title: part.title.trim().to_owned(),
            status: item.status,
            attempts: history.map_or(0, |history| history.attempts),
            summary: item.summary.clone().filter(|_| item.status != ItemStatus::Open),
            draft: history.and_then(|history| history.draft.as_ref()).map(|draft| draft.work.commit.clone()),
        }
    };
    Report {
        name: contract.metadata.name.clone(),
        goal: contract.goal.objective.trim().to_owned(),
        outcome,
        cause: progress.stop.as_ref().map(|stop| stop.cause),
        reason,
        iterations: progress.parts.values().map(|part| part.attempts).sum(),
        commit: state.is_completed().then(|| progress.head.commit.clone()),
        branch: progress.delivery.as_ref().and_then(|delivery| delivery.branch.clone()),
        cost_usd: (progress.spent.unpriced_attempts == 0).then_some(progress.spent.usd),
        elapsed_ms: progress.spent.time_ms,
        parts: contract.parts().iter().zip(&state.items).map(part).collect(),
        assurance: assurance(contract, state, progress),
    }
}

fn outcome_of(cause: StopCause) -> Outcome {
    match cause {
        StopCause::Proven => Outcome::Proven,
        StopCause::Blocked | StopCause::Paused => Outcome::NeedsHuman,
        StopCause::Interrupted => Outcome::Interrupted,
        StopCause::Error => Outcome::Error,
        _ => Outcome::NotProven,
    }
}

fn assurance(contract: &Contract, state: &State, progress: &Progress) -> Assurance {
    let judged = || progress.parts.iter().filter_map(|(id, part)| Some((id, part.judged.as_ref()?)));
    let mut runs: Vec<_> = judged().map(|(_, run)| run).chain(&progress.goal).collect();
    runs.sort_by_key(|run| state.ledger().iter().position(|entry| entry.run_id == run.id.as_str()));
    let results: Vec<_> = progress.baseline.iter().flatten().chain(runs.iter().flat_map(|run| &run.checks)).collect();
    let latest = |command: &String| results.iter().rfind(|check| check.command == *command).copied().cloned();
    let claim = |(id, run): (&Id, &RunProgress)| {
        Some(format!("{id}: {}", headline(run.work.as_ref()?.reply.summary.as_ref()?, 500)))
    };
    Assurance {
        observed: contract.checks().into_iter().filter_map(latest).collect(),
        claimed: judged().filter_map(claim).collect(),
        not_checked: not_checked(contract, state, progress),
    }
}

fn not_checked(contract: &Contract, state: &State, progress: &Progress) -> Vec<String> {
    let criteria = contract.execution.iter().flat_map(|execution| {
        execution.criteria.iter().chain(execution.parts.values().flat_map(|part| &part.criteria))
    });
    let mut gaps: Vec<_> =
        criteria.map(|criterion| format!("the criterion \"{}\"", headline(criterion, 200))).collect();
    if let (Some(_), unpriced @ 1..) = (progress.limits.max_usd, progress.spent.unpriced_attempts) {
        gaps.push(format!("the money limit, as {} reported no cost", counted(unpriced, "attempt")));
    }
    if !state.is_completed() {
        return gaps;
    }
    if let Some(baseline) = progress.baseline.as_ref().filter(|checks| checks.iter().all(CheckResult::passed)) {
        let accounts: Vec<_> = baseline.iter().take(3).map(account_of).collect();
        gaps.push(format!("whether the work did anything: before it too, {}", accounts.join(" and ")));
    }
    gaps.push("whether the work weakened the tests that its checks run".into());
    gaps
}
