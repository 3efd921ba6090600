//! `loop.yaml`: the contract that a human approves by digest.

mod execution;
mod goal;
mod operation;
mod safety;
mod work_plan;

pub use self::execution::{Execution, Held, Limits, PartExecution, PlanRequest};
pub use self::goal::{Condition, Goal, GoalContract, GoalCriterion, Objective};
pub use self::operation::{
    Concurrency, Discovery, DiscoverySource, Executor, Handoff, Isolation, Permission, Persistence, Ranking, Runner,
    Runtime, Schedule, Stance, Verification, Worktree,
};
pub use self::safety::{Budgets, Escalation, FailurePolicy, HumanGates, Retries, Safety, UnsafeActionPolicy};
pub use self::work_plan::{Completion, Envelope, ExpectedArtifact, Part, PartCriterion, WorkPlan, WorkPlanMode};
use crate::macros::{apply, choice, object};
use crate::{ApiVersion, Digest, Name, Risk, Timestamp};

/// A loop's contract. It is *managed* if it has an `execution` block, and otherwise *plain*: pure
/// `superloop/v2`, with that protocol's narrower limits.
#[apply(object)]
#[schemars(extend("if" = { "required": ["execution"] }, "else" = { "properties": {
    "runner": { "properties": { "executor": { "enum": ["dry-run", "command"] } } },
    "workPlan": { "properties": { "completion": { "properties": { "maxAttempts": { "maximum": 20 } } } } },
    "safety": { "properties": {
        "budgets": { "properties": {
            "maxDailyRuns": { "maximum": 24 },
            "maxRuntimeMinutes": { "maximum": 360 }
        } },
        "retries": { "properties": { "maxRetriesPerItem": { "maximum": 10 } } }
    } }
} }))]
pub struct LoopSpec {
    pub api_version: ApiVersion,
    pub kind: LoopKind,
    pub metadata: Metadata,
    pub goal: Goal,
    pub goal_contract: Option<GoalContract>,
    pub work_plan: Option<WorkPlan>,
    pub execution: Option<Execution>,
    pub discovery: Discovery,
    pub handoff: Handoff,
    pub verification: Verification,
    pub persistence: Persistence,
    pub schedule: Schedule,
    pub runner: Option<Runner>,
    pub safety: Safety,
    pub evolution: Option<Evolution>,
    #[schemars(length(min = 1))]
    pub outputs: Vec<Output>,
}

impl LoopSpec {
    /// The `evolution` block, if it is enabled.
    pub fn evolving(&self) -> Option<&Evolution> {
        self.evolution.as_ref().filter(|evolution| evolution.enabled)
    }
}

#[apply(choice)]
#[non_exhaustive]
pub enum LoopKind {
    #[serde(rename = "Loop")]
    Loop,
}

#[apply(object)]
pub struct Metadata {
    pub name: Name,
    #[schemars(length(min = 1))]
    pub owner: String,
    pub description: Option<String>,
    pub risk: Option<Risk>,
    pub tags: Option<Vec<String>>,
    pub provenance: Option<Provenance>,
}

/// The proposal and approval that a contract was compiled from. It shows consistency, not identity.
#[apply(object)]
pub struct Provenance {
    pub proposal: ProposalProvenance,
    pub decision: DecisionProvenance,
}

#[apply(object)]
pub struct ProposalProvenance {
    pub id: Name,
    #[schemars(range(min = 1))]
    pub revision: u64,
    pub sha256: Digest,
    pub goal_contract_sha256: Digest,
    pub candidate_loop_sha256: Digest,
}

#[apply(object)]
pub struct DecisionProvenance {
    pub outcome: Approved,
    pub sha256: Digest,
    pub actor_type: ActorType,
    #[schemars(pattern(r"\S"))]
    pub actor: String,
    #[schemars(pattern(crate::time::PATTERN))]
    pub decided_at: Timestamp,
    #[schemars(length(min = 5), pattern(r"\S"))]
    pub reason: String,
}

#[apply(choice)]
#[non_exhaustive]
pub enum Approved {
    Approve,
}

#[apply(choice)]
#[non_exhaustive]
pub enum ActorType {
    Human,
}

#[apply(choice)]
pub enum Output {
    RunSummary,
    InboxUpdate,
    PullRequest,
    IssueComment,
    Patch,
    Report,
    Artifact,
}

/// How a loop may improve its worker's instructions.
#[apply(object)]
#[non_exhaustive]
pub struct Evolution {
    pub enabled: bool,
    pub target: EvolutionTarget,
    #[schemars(length(min = 10))]
    pub initial_strategy: String,
    pub trigger: EvolutionTrigger,
    pub metric: Metric,
    pub evaluator: StrategyEvaluator,
    pub promotion: Promotion,
}

#[apply(choice)]
#[non_exhaustive]
pub enum EvolutionTarget {
    TaskStrategy,
}

#[apply(object)]
pub struct EvolutionTrigger {
    #[schemars(range(min = 1, max = 100))]
    pub after_runs: u64,
    #[schemars(range(min = 1, max = 20))]
    pub consecutive_failures: u64,
}

#[apply(object)]
pub struct Metric {
    #[schemars(pattern("^[a-z][a-z0-9-]{1,62}$"))]
    pub name: String,
    pub direction: Direction,
    #[schemars(range(min = 1, max = 1000))]
    pub minimum_samples: usize,
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub minimum_improvement: f64,
}

#[apply(choice)]
pub enum Direction {
    Maximize,
    Minimize,
}

#[apply(object)]
#[non_exhaustive]
pub struct StrategyEvaluator {
    #[schemars(length(min = 3))]
    pub name: String,
    #[schemars(extend("const" = true))]
    pub independent: bool,
    #[schemars(length(min = 1), inner(length(min = 1)), extend("uniqueItems" = true))]
    pub commands: Vec<String>,
}

#[apply(object)]
#[non_exhaustive]
pub struct Promotion {
    pub mode: PromotionMode,
}

#[apply(choice)]
#[non_exhaustive]
pub enum PromotionMode {
    HumanReview,
    Automatic,
}
