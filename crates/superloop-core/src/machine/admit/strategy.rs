//! The rules for changing the active strategy: by an experiment, a human's decision on one, or a rollback.

use superloop_protocol::{
    ApiVersion, Approval, ApprovalRef, Direction, Document, EventKind, Experiment, ExperimentEntry, ExperimentOutcome,
    PassOrFail, Recommendation, Rejected, Rejection, RejectionRef, Rollback, State, Strategy, Timestamp,
};

use super::experiment;
use crate::base::refusal::{Ground, Refusal, ensure, refusal};
use crate::contract::attribution::{Attribution, SKEW, independent};
use crate::contract::document::Contract;
use crate::machine::command::Filed;
use crate::machine::evidence::Evidence;
use crate::state::evolution::Evolving;

pub(super) fn judge(
    contract: &Contract,
    state: &State,
    Filed { document: experiment, artifact }: Filed<Experiment>,
    approval: Option<Filed<Approval>>,
    evidence: &Evidence,
    now: &Timestamp,
) -> Result<EventKind, Refusal> {
    let evolving = Evolving::of(contract, state)?;
    let latest = experiment::times(&experiment).fold(now, Timestamp::at_least);
    match &approval {
        Some(approval) => check_approval(contract, &evolving, &experiment, &approval.document, now)?,
        None => {
            let id = experiment.experiment_id.as_str();
            ensure!(evolving.entry(id).is_none(), OutOfTurn, "the experiment `{id}` is already on record");
            evolving.takes_experiment()?;
        }
    }
    let active = evidence.strategy(&evolving.active)?;
    let problems =
        [experiment::file_problems(&experiment, evidence), experiment::problems(&experiment, &evolving, &active, now)];
    Ground::Malformed.unless_none(problems.concat())?;

    let Experiment { baseline, candidate, .. } = &**experiment;
    let improvement = match evolving.rules.metric.direction {
        Direction::Maximize => candidate.score - baseline.score,
        Direction::Minimize => baseline.score - candidate.score,
    };
    let qualifies = improvement >= evolving.rules.metric.minimum_improvement
        && candidate.results.iter().all(|case| case.verdict == PassOrFail::Pass)
        && experiment.recommendation != Recommendation::Reject;
    ensure!(qualifies || approval.is_none(), Evidence, "the candidate does not qualify, so no approval can promote it");
    let outcome = match () {
        () if !qualifies => ExperimentOutcome::Rejected,
        () if approval.is_none() && evolving.needs_review(&experiment) => ExperimentOutcome::PendingReview,
        () => ExperimentOutcome::Promoted,
    };
    let entry = ExperimentEntry {
        experiment_id: experiment.experiment_id.to_string(),
        sha256: experiment.digest().clone(),
        outcome,
        baseline_version: baseline.version,
        candidate_version: candidate.strategy.version,
        improvement,
        artifact: Some(artifact),
        reason: None,
        approval: approval.map(reference_to),
        decision: None,
    };
    let dated = || Strategy {
        created_at: candidate.strategy.created_at.clone().or(Some(now.clone())),
        ..candidate.strategy.clone()
    };
    Ok(EventKind::ExperimentJudged {
        entry: Box::new(entry),
        staged_at: (outcome == ExperimentOutcome::PendingReview).then(|| latest.clone()),
        promoted: (outcome == ExperimentOutcome::Promoted).then(dated),
    })
}

pub(crate) fn reference_to(Filed { document, artifact }: Filed<Approval>) -> ApprovalRef {
    let (sha256, Approval { approver, approved_at, .. }) = (document.digest().clone(), document.into_inner());
    ApprovalRef { artifact, sha256, approver, approved_at }
}

pub(crate) fn approves(approval: &Approval, experiment: &Document<Experiment>) -> bool {
    approval.loop_name == experiment.loop_name
        && approval.experiment_id == experiment.experiment_id.as_str()
        && approval.experiment_sha256 == *experiment.digest()
        && approval.baseline_version == experiment.baseline.version
}

fn check_approval(
    contract: &Contract,
    evolving: &Evolving<'_>,
    experiment: &Document<Experiment>,
    approval: &Approval,
    now: &Timestamp,
) -> Result<(), Refusal> {
    let earliest = experiment::times(experiment).fold(&evolving.pending(experiment)?.staged_at, Timestamp::at_least);
    ensure!(approves(approval, experiment), Evidence, "the approval is for another loop, experiment or baseline");
    independent(&approval.approver, contract.strategy_roles())?;
    let in_time = (earliest.millis()..=now.millis() + SKEW).contains(&approval.approved_at.millis());
    ensure!(in_time, Evidence, "the approval is dated {}, not between {earliest} and now", approval.approved_at);
    Ok(())
}

/// A human's approval of the pending experiment. It changes nothing until it is submitted.
pub(crate) fn approval(
    contract: &Contract,
    state: &State,
    experiment: &Document<Experiment>,
    by: &Attribution,
    now: &Timestamp,
) -> Result<Document<Approval>, Refusal> {
    let pending = Evolving::of(contract, state)?.pending(experiment)?;
    let Attribution { actor: approver, reason } = by.apart_from(contract.strategy_roles())?;
    Ok(Document::new(&Approval {
        api_version: ApiVersion::V2,
        loop_name: experiment.loop_name.clone(),
        experiment_id: pending.experiment_id.clone(),
        experiment_sha256: pending.sha256.clone(),
        baseline_version: experiment.baseline.version,
        approver,
        approved_at: now.clone(),
        reason,
    })?)
}

pub(crate) fn rejection(experiment: &Document<Experiment>, by: Attribution, now: &Timestamp) -> Rejection {
    Rejection {
        api_version: ApiVersion::V2,
        loop_name: experiment.loop_name.clone(),
        experiment_id: experiment.experiment_id.clone(),
        experiment_sha256: experiment.digest().clone(),
        decision: Rejected::Reject,
        actor: by.actor,
        decided_at: now.clone(),
        reason: by.reason,
    }
}

pub(super) fn abandon(
    contract: &Contract,
    state: &State,
    experiment: &Document<Experiment>,
    artifact: String,
    by: &Attribution,
    now: &Timestamp,
) -> Result<EventKind, Refusal> {
    let evolving = Evolving::of(contract, state)?;
    let pending = evolving.pending(experiment)?;
    let is_staged = evolving
        .entry(&pending.experiment_id)
        .is_some_and(|entry| entry.outcome == ExperimentOutcome::PendingReview && entry.sha256 == pending.sha256)
        && (pending.baseline_version, pending.candidate_version)
            == (experiment.baseline.version, experiment.candidate.strategy.version);
    ensure!(is_staged, Evidence, "the state's record of the pending experiment contradicts itself");
    ensure!(pending.staged_at.millis() <= now.millis(), OutOfTurn, "it was staged at {}, after now", pending.staged_at);
    let rejection = Document::new(&rejection(experiment, by.apart_from(contract.strategy_roles())?, now))?;
    let (sha256, Rejection { actor, decided_at, reason, .. }) = (rejection.digest().clone(), rejection.into_inner());
    Ok(EventKind::ExperimentAbandoned(RejectionRef { artifact, sha256, actor, decided_at, reason }))
}

pub(super) fn roll_back(
    contract: &Contract,
    state: &State,
    to: u64,
    by: &Attribution,
    evidence: &Evidence,
    now: &Timestamp,
) -> Result<EventKind, Refusal> {
    let evolving = Evolving::of(contract, state)?;
    evolving.none_pending()?;
    let Attribution { actor, reason } = by.apart_from(contract.strategy_roles())?;
    let from = evolving.active.version;
    let anchor = evolving.state.strategy_archives.iter().flatten().find(|anchor| anchor.version == to && to != from);
    let anchor =
        anchor.ok_or_else(|| refusal!(Malformed, "v{to} is not an earlier strategy; the active one is v{from}"))?;
    let restored = Strategy {
        version: from + 1,
        // The protocol fixes this text, since it enters the digest.
        hypothesis: Some(format!("Rollback to the behavior of v{to}: {reason}")),
        parent_version: Some(from),
        created_at: Some(now.clone()),
        ..evidence.strategy(anchor)?.into_inner()
    };
    let entry = Rollback {
        from_version: from,
        restored_from_version: to,
        new_version: from + 1,
        actor,
        reason,
        at: now.clone(),
    };
    Ok(EventKind::RolledBack { entry, restored })
}
