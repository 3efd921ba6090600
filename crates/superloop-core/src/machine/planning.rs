//! How a provisional contract comes to be an approved one: the planner's turns, then a human's decision.

mod join;
pub(crate) mod propose;

use superloop_protocol::{
    Decided, Document, EventKind, InvalidPlan, Planning, Progress, ProposalDecision, Proposed, Ruling, RunProgress,
    Stop, StopCause, Timestamp,
};

use crate::base::refusal::{Refusal, ensure, refusal};
use crate::base::text::{abbreviates, headline, trim};
use crate::contract::attribution::Attribution;
use crate::contract::document::Contract;
use crate::contract::proposal::Proposal;

/// The planner's turns for one revision: its first, and two repairs.
pub(crate) const PLANNER_TURNS: u64 = 3;

/// A human's decision on the pending plan.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Approves the revision whose digest starts with this.
    Approve(String),
    /// Asks for a new revision with this change, or with these answers.
    Revise(String),
    /// Rejects the plan.
    Reject,
}

pub(crate) enum Stage {
    Drafting,
    ApprovedInAdvance,
}

/// The revision that waits for a decision.
pub(crate) fn pending(planning: &Planning) -> Option<&Proposed> {
    planning.proposal.as_ref().filter(|_| planning.decision.is_none())
}

pub(crate) fn stage(planning: &Planning) -> Result<Stage, Stop> {
    let stop = |cause, reason| Err(Stop { cause, reason });
    match (pending(planning), &planning.decision) {
        (Some(Proposed { plan, .. }), _) if planning.approver.is_some() && !plan.is_unsafe() => {
            Ok(Stage::ApprovedInAdvance)
        }
        (Some(Proposed { plan, .. }), _) if plan.is_unsafe() => stop(
            StopCause::NeedsApproval,
            "the planner calls the job unsafe, so its plan must be read and approved".into(),
        ),
        (Some(_), _) => stop(StopCause::NeedsApproval, "the plan waits for approval".into()),
        (_, Some(Decided { ruling: Ruling::Reject, .. })) => stop(StopCause::Rejected, "the plan was rejected".into()),
        _ if planning.turns_left == 0 => {
            let problems = planning.invalid.as_ref().map(|invalid| invalid.problems.join("; ")).unwrap_or_default();
            let reason =
                format!("the planner gave no valid plan in {PLANNER_TURNS} turns: {}", headline(&problems, 600));
            stop(StopCause::OutOfAttempts, reason)
        }
        _ => Ok(Stage::Drafting),
    }
}

/// A decision, with its file and any contract that it approves.
pub(crate) struct Ruled {
    pub(crate) decided: Decided,
    pub(crate) document: Document<ProposalDecision>,
    pub(crate) contract: Option<Contract>,
}

/// Decides on the `pending` revision, which is `proposal`. Without a `decision`, it was approved in advance.
pub(crate) fn decide(
    pending: &Proposed,
    (proposal, parent): (&Proposal, Option<&Proposal>),
    decision: Option<&Decision>,
    actor: &str,
    now: &Timestamp,
) -> Result<Ruled, Refusal> {
    let (ruling, reason, changes) = match decision {
        None => (Ruling::Approve, "Approved in advance, unseen", Vec::new()),
        Some(Decision::Approve(digest)) => {
            let is_this = abbreviates(digest, pending.sha256.as_str());
            ensure!(
                is_this,
                Evidence,
                "`{}` is not the digest of the plan that waits; read it with `loopctl show {}`",
                headline(digest, 64),
                proposal.metadata.id
            );
            (Ruling::Approve, "Approved by its digest", Vec::new())
        }
        Some(Decision::Revise(change)) => {
            ensure!(trim(change).chars().count() >= 3, Malformed, "say what to change, in at least 3 characters");
            (Ruling::RequestChanges, "Changes were requested", vec![change.clone()])
        }
        Some(Decision::Reject) => (Ruling::Reject, "Rejected", Vec::new()),
    };
    let by = Attribution { actor: actor.to_owned(), reason: reason.into() };
    let document = proposal.decide(parent, ruling, &by, &changes, now)?;
    let contract = (ruling == Ruling::Approve).then(|| proposal.compile(parent, &document, now)).transpose()?;
    let decided = Decided {
        ruling,
        actor: by.actor,
        unseen: decision.is_none(),
        changes,
        artifact: format!("proposals/{}-decision.json", pending.revision),
        sha256: document.digest().clone(),
        contract_sha256: contract.as_ref().map(|contract| contract.digest().clone()),
    };
    Ok(Ruled { decided, document, contract })
}

pub(crate) fn awaited(progress: &Progress) -> Result<&Proposed, Refusal> {
    progress.planning.as_ref().and_then(pending).ok_or_else(|| refusal!(OutOfTurn, "no plan waits for a decision"))
}

pub(crate) fn proposal_file(revision: u64) -> String {
    format!("proposals/{revision}.json")
}

pub(crate) fn fold(planning: &mut Planning, open: &[RunProgress], event: &EventKind) {
    match event {
        EventKind::Planned { proposal: Some(proposed), .. } => {
            (planning.proposal, planning.decision, planning.invalid) = (Some((**proposed).clone()), None, None);
        }
        EventKind::Planned { run, problems, .. } if !problems.is_empty() => {
            let turn = open.iter().find(|open| open.id == *run).and_then(|run| run.work.clone());
            planning.invalid = turn.map(|turn| InvalidPlan { turn, problems: problems.clone() });
        }
        EventKind::Decided(decided) => {
            planning.requests.extend_from_slice(&decided.changes);
            (planning.decision, planning.approver, planning.turns_left) = (Some(decided.clone()), None, PLANNER_TURNS);
        }
        EventKind::Granted(grant) => {
            planning.turns_left = PLANNER_TURNS;
            planning.approver = grant.approves_plan.then(|| grant.actor.clone()).or(planning.approver.take());
        }
        // Advance approval covers only the approver's own words. Another person's guidance could choose the commands.
        EventKind::Guided { actor, .. } => drop(planning.approver.take_if(|approver| approver != actor)),
        _ => {}
    }
}
