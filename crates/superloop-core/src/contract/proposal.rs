//! Turns a proposal and a human's decision into a contract that refers to both by digest.

mod rules;

use std::ops::Deref;

use serde_json::json;
use superloop_protocol::{
    ActorType, ApiVersion, Approved, Candidate, DecisionProvenance, Digest, Document, Invalid, LoopProposal, Problem,
    ProposalDecision, ProposalDecisionKind, ProposalMetadata, ProposalProvenance, Provenance, Readiness,
    ReadinessStatus, Ruling, Source, Timestamp, to_value,
};

use super::attribution::{Attribution, SKEW};
use super::document::Contract;
use crate::base::refusal::{Ground, Refusal, ensure, refusal, require};
use crate::base::text::{distinct, same_role, slug, trim};

/// A proposal that obeys every rule of the protocol.
#[derive(Clone, Debug)]
pub struct Proposal(Document<LoopProposal>);

impl Proposal {
    /// Fails with every rule that the document breaks.
    pub fn new(document: Document<LoopProposal>) -> Result<Self, Vec<Problem>> {
        let problems = rules::check(&document);
        if problems.is_empty() { Ok(Self(document)) } else { Err(problems) }
    }

    /// Parses and validates a proposal. Fails with every problem and its place in the source.
    pub fn parse(source: &Source) -> Result<Self, Invalid> {
        Self::new(source.parse()?).map_err(|problems| source.reject(problems))
    }

    /// What a reviewer should know.
    pub fn warnings(&self) -> Vec<Problem> {
        rules::warnings(self)
    }

    /// Fails unless this is the next revision of `parent`. A first revision has none, and a later
    /// one needs its own.
    pub fn follows(&self, parent: Option<&Self>) -> Result<(), Refusal> {
        let ProposalMetadata { id, revision, parent_proposal_sha256: named } = &self.metadata;
        let Some(parent) = parent else {
            ensure!(*revision == 1, Malformed, "revision {revision} needs its parent; give it with --parent FILE");
            return Ok(());
        };
        let (mut problems, next, digest) = (Vec::new(), parent.metadata.revision + 1, parent.digest());
        require!(
            problems,
            *id == parent.metadata.id,
            "/metadata/id",
            "`{id}` is not the parent's, `{}`",
            parent.metadata.id
        );
        require!(
            problems,
            *revision == next,
            "/metadata/revision",
            "{revision} does not follow the parent; that is {next}"
        );
        require!(
            problems,
            named.as_ref() == Some(digest),
            "/metadata/parentProposalSha256",
            "is not the parent's, {digest}"
        );
        let is_later = parent.created_at.millis() <= self.created_at.millis();
        require!(problems, is_later, "/createdAt", "is before the parent's, {}", parent.created_at);
        Ground::Malformed.unless_none(problems)
    }

    /// A copy to edit, as the next revision.
    pub fn revise(&self, now: &Timestamp) -> Result<Self, Refusal> {
        self.exists_by(now)?;
        let mut value = self.value().clone();
        value["metadata"]["revision"] = json!(self.metadata.revision + 1);
        value["metadata"]["parentProposalSha256"] = json!(self.digest());
        value["createdAt"] = json!(now);
        Document::from_value(value)
            .and_then(Self::new)
            .map_err(|problems| Refusal { ground: Ground::Malformed, problems })
    }

    /// A decision on exactly this revision. Only a request for changes has `changes`.
    pub fn decide(
        &self,
        parent: Option<&Self>,
        ruling: Ruling,
        by: &Attribution,
        changes: &[String],
        now: &Timestamp,
    ) -> Result<Document<ProposalDecision>, Refusal> {
        self.follows(parent)?;
        self.exists_by(now)?;
        let actor = trim(&by.actor);
        self.outsider(actor)?;
        ensure!(
            !self.judges_goal(actor),
            Malformed,
            "`{actor}` is this loop's Goal evaluator; someone else must decide"
        );
        if ruling == Ruling::Approve {
            self.ready()?;
        }
        Ok(Document::new(&ProposalDecision {
            api_version: ApiVersion::V2,
            kind: ProposalDecisionKind::LoopProposalDecision,
            proposal_id: self.metadata.id.clone(),
            proposal_revision: self.metadata.revision,
            proposal_sha256: self.digest().clone(),
            decision: ruling,
            actor_type: ActorType::Human,
            actor: actor.to_owned(),
            decided_at: now.clone(),
            reason: trim(&by.reason).to_owned(),
            requested_changes: distinct(changes.iter().map(|change| trim(change).to_owned())),
        })?)
    }

    /// The approved contract. Its provenance shows that it is consistent with this proposal and
    /// decision, not who wrote either.
    pub fn compile(
        &self,
        parent: Option<&Self>,
        decision: &Document<ProposalDecision>,
        now: &Timestamp,
    ) -> Result<Contract, Refusal> {
        let ProposalDecision { proposal_id, proposal_revision, proposal_sha256, actor, decided_at, reason, .. } =
            &**decision;
        self.follows(parent)?;
        self.ready()?;
        self.outsider(actor)?;
        ensure!(
            decision.decision == Ruling::Approve,
            OutOfTurn,
            "the decision is `{}`, not `approve`",
            decision.decision
        );
        let is_ours = (proposal_id, *proposal_revision, proposal_sha256)
            == (&self.metadata.id, self.metadata.revision, self.digest());
        ensure!(
            is_ours,
            Evidence,
            "the decision is not on this proposal as it now reads, {}; decide again",
            self.digest()
        );
        let in_time = (self.created_at.millis()..=now.millis() + SKEW).contains(&decided_at.millis());
        ensure!(in_time, Evidence, "the decision is dated {decided_at}, not between the proposal's creation and now");

        let (goal, mut contract) = (&self.value()["goal"], self.value()["candidate"]["loop"].clone());
        let provenance = Provenance {
            proposal: ProposalProvenance {
                id: proposal_id.clone(),
                revision: *proposal_revision,
                sha256: proposal_sha256.clone(),
                goal_contract_sha256: Digest::of_value(goal),
                candidate_loop_sha256: Digest::of_value(&contract),
            },
            decision: DecisionProvenance {
                outcome: Approved::Approve,
                sha256: decision.digest().clone(),
                actor_type: decision.actor_type,
                actor: actor.clone(),
                decided_at: decided_at.clone(),
                reason: reason.clone(),
            },
        };
        contract["metadata"]["provenance"] = to_value(&provenance);
        contract["goalContract"] = goal.clone();
        Ok(Document::from_value(contract)
            .and_then(Contract::new)
            .map_err(|problems| Invalid::new("the contract", problems))?)
    }

    /// Whether `actor` is the candidate's Goal evaluator. Other implementations let them approve.
    pub fn judges_goal(&self, actor: &str) -> bool {
        let plan = self.candidate.as_ref().and_then(|candidate| candidate.contract.work_plan.as_ref());
        plan.is_some_and(|plan| is_alike(&plan.completion.evaluator, actor))
    }

    fn outsider(&self, actor: &str) -> Result<(), Refusal> {
        let Some(Candidate { contract, .. }) = &self.candidate else { return Ok(()) };
        let roles = [&contract.handoff.worker, &contract.verification.evaluator];
        let has_role = roles
            .into_iter()
            .chain(contract.evolution.iter().map(|e| &e.evaluator.name))
            .any(|role| is_alike(role, actor));
        ensure!(!has_role, Malformed, "`{actor}` is a worker or evaluator of this loop; someone else must decide");
        Ok(())
    }

    fn ready(&self) -> Result<(), Refusal> {
        let Readiness { status, blockers, .. } = &self.readiness;
        match status {
            ReadinessStatus::ReadyForReview => Ok(()),
            ReadinessStatus::NeedsInput => {
                Err(refusal!(OutOfTurn, "the proposal needs input first: {}", blockers.join(", ")))
            }
            ReadinessStatus::NotApplicable => Err(refusal!(OutOfTurn, "the proposal advises against a loop")),
        }
    }

    fn exists_by(&self, now: &Timestamp) -> Result<(), Refusal> {
        ensure!(
            self.created_at.millis() <= now.millis(),
            OutOfTurn,
            "the proposal is dated {}, after now",
            self.created_at
        );
        Ok(())
    }
}

impl Deref for Proposal {
    type Target = Document<LoopProposal>;

    fn deref(&self) -> &Document<LoopProposal> {
        &self.0
    }
}

/// Compares two names. Non-Latin names all have an empty slug, which does not make them alike.
fn is_alike(a: &str, b: &str) -> bool {
    if slug(a).is_empty() { same_role(a, b) } else { slug(a) == slug(b) }
}
