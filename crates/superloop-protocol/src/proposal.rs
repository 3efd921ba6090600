//! An idea put up for review, and a human's decision on it.

use crate::macros::{apply, choice, object};
use crate::time::PATTERN as TIME;
use crate::{ActorType, ApiVersion, Digest, GoalContract, Id, LoopSpec, Name, Risk, Timestamp};

/// A goal and the contract that would pursue it. It authorises nothing.
#[apply(object)]
pub struct LoopProposal {
    pub api_version: ApiVersion,
    pub kind: ProposalKind,
    pub metadata: ProposalMetadata,
    #[schemars(pattern(TIME))]
    pub created_at: Timestamp,
    #[schemars(length(min = 5))]
    pub source_idea: String,
    pub routing: Routing,
    pub readiness: Readiness,
    pub goal: GoalContract,
    #[schemars(length(max = 3))]
    pub questions: Vec<Question>,
    pub assumptions: Vec<Assumption>,
    pub prerequisites: Vec<Prerequisite>,
    pub risks: Vec<ProposalRisk>,
    #[serialize_always]
    pub alternative: Option<Alternative>,
    #[serialize_always]
    pub candidate: Option<Candidate>,
}

#[apply(choice)]
#[non_exhaustive]
pub enum ProposalKind {
    #[serde(rename = "LoopProposal")]
    LoopProposal,
}

#[apply(object)]
pub struct ProposalMetadata {
    pub id: Name,
    #[schemars(range(min = 1))]
    pub revision: u64,
    #[serialize_always]
    pub parent_proposal_sha256: Option<Digest>,
}

#[apply(object)]
pub struct Routing {
    pub classification: Classification,
    #[serialize_always]
    pub execution_shape: Option<ExecutionShape>,
    #[schemars(length(min = 10))]
    pub rationale: String,
    #[schemars(inner(length(min = 3)), extend("uniqueItems" = true))]
    pub signals: Vec<String>,
}

#[apply(choice)]
#[non_exhaustive]
pub enum Classification {
    OneShot,
    Deterministic,
    AgenticLoop,
    UnsafeLoop,
}

#[apply(choice)]
#[non_exhaustive]
pub enum ExecutionShape {
    FinitePlan,
    ContinuousStream,
}

#[apply(object)]
pub struct Readiness {
    pub status: ReadinessStatus,
    #[schemars(inner(pattern("^[a-z][a-z0-9-]{2,63}$")), extend("uniqueItems" = true))]
    pub blockers: Vec<String>,
    #[schemars(inner(length(min = 3)), extend("uniqueItems" = true))]
    pub warnings: Vec<String>,
}

#[apply(choice)]
pub enum ReadinessStatus {
    NeedsInput,
    ReadyForReview,
    NotApplicable,
}

#[apply(object)]
pub struct Question {
    #[schemars(pattern("^q-[a-z0-9][a-z0-9-]*$"))]
    pub id: String,
    #[schemars(length(min = 5))]
    pub question: String,
    #[schemars(length(min = 5))]
    pub why_it_matters: String,
    pub blocking: bool,
}

#[apply(object)]
pub struct Assumption {
    #[schemars(pattern("^assumption-[a-z0-9][a-z0-9-]*$"))]
    pub id: String,
    #[schemars(length(min = 5))]
    pub statement: String,
    pub status: AssumptionStatus,
    pub blocking: bool,
}

#[apply(choice)]
#[non_exhaustive]
pub enum AssumptionStatus {
    Unconfirmed,
    Confirmed,
    Rejected,
}

#[apply(object)]
#[non_exhaustive]
pub struct Prerequisite {
    #[schemars(pattern("^prereq-[a-z0-9][a-z0-9-]*$"))]
    pub id: String,
    pub kind: PrerequisiteKind,
    #[schemars(length(min = 5))]
    pub requirement: String,
    pub status: PrerequisiteStatus,
    pub blocking: bool,
}

#[apply(choice)]
#[non_exhaustive]
pub enum PrerequisiteKind {
    Access,
    Credential,
    Data,
    Tool,
    Policy,
    HumanOwner,
    Other,
}

#[apply(choice)]
#[non_exhaustive]
pub enum PrerequisiteStatus {
    Met,
    Missing,
    Unknown,
}

#[apply(object)]
pub struct ProposalRisk {
    #[schemars(pattern("^risk-[a-z0-9][a-z0-9-]*$"))]
    pub id: String,
    pub severity: Risk,
    #[schemars(length(min = 5))]
    pub description: String,
    #[schemars(length(min = 5))]
    pub mitigation: String,
    pub status: RiskStatus,
    pub blocking: bool,
}

#[apply(choice)]
#[non_exhaustive]
pub enum RiskStatus {
    Open,
    Mitigated,
    Accepted,
}

/// What to do instead of a loop.
#[apply(object)]
#[non_exhaustive]
pub struct Alternative {
    pub mode: AlternativeMode,
    #[schemars(length(min = 10))]
    pub recommendation: String,
    #[schemars(length(min = 1), inner(length(min = 3)))]
    pub verification: Vec<String>,
}

#[apply(choice)]
#[non_exhaustive]
pub enum AlternativeMode {
    DirectTask,
    DeterministicWorkflow,
    Redesign,
    Decline,
}

/// The proposed contract, with how it meets each criterion and gates each action.
#[apply(object)]
pub struct Candidate {
    #[serde(rename = "loop")]
    pub contract: LoopSpec,
    #[schemars(length(min = 1))]
    pub acceptance_trace: Vec<AcceptanceTrace>,
    #[schemars(length(min = 1))]
    pub action_trace: Vec<ActionTrace>,
}

#[apply(object)]
pub struct AcceptanceTrace {
    #[schemars(pattern("^ac-[a-z0-9][a-z0-9-]*$"))]
    pub acceptance_id: String,
    #[schemars(length(min = 3))]
    pub loop_criterion: String,
    #[schemars(length(min = 1), extend("uniqueItems" = true))]
    pub evidence: Vec<Id>,
}

#[apply(object)]
pub struct ActionTrace {
    pub kind: ActionKind,
    #[schemars(length(min = 1))]
    pub value: String,
    pub action_id: Id,
    pub gate: HumanGate,
}

#[apply(choice)]
#[non_exhaustive]
pub enum ActionKind {
    Permission,
    Output,
}

#[apply(choice)]
pub enum HumanGate {
    #[serde(rename = "autoAllowed")]
    AutoAllowed,
    #[serde(rename = "needsReview")]
    NeedsReview,
    #[serde(rename = "humanOnly")]
    HumanOnly,
}

/// A human's decision on one revision of a proposal, bound to it by digest.
#[apply(object)]
#[schemars(extend(
    "if" = { "properties": { "decision": { "const": "request-changes" } }, "required": ["decision"] },
    "then" = { "properties": { "requestedChanges": { "minItems": 1 } } },
    "else" = { "properties": { "requestedChanges": { "maxItems": 0 } } },
))]
pub struct ProposalDecision {
    pub api_version: ApiVersion,
    pub kind: ProposalDecisionKind,
    pub proposal_id: Name,
    #[schemars(range(min = 1))]
    pub proposal_revision: u64,
    pub proposal_sha256: Digest,
    pub decision: Ruling,
    pub actor_type: ActorType,
    #[schemars(pattern(r"\S"))]
    pub actor: String,
    #[schemars(pattern(TIME))]
    pub decided_at: Timestamp,
    #[schemars(length(min = 5), pattern(r"\S"))]
    pub reason: String,
    #[schemars(inner(length(min = 3), pattern(r"\S")), extend("uniqueItems" = true))]
    pub requested_changes: Vec<String>,
}

#[apply(choice)]
#[non_exhaustive]
pub enum ProposalDecisionKind {
    #[serde(rename = "LoopProposalDecision")]
    LoopProposalDecision,
}

#[apply(choice)]
pub enum Ruling {
    Approve,
    Reject,
    RequestChanges,
}
