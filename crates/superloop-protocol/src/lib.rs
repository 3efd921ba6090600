//! The documents of the `superloop/v2` protocol as types, with strict parsing, digests and schemas.
//!
//! ```
//! use superloop_protocol::{Outline, Source};
//!
//! let source = Source::new("goal.yaml", "goal: Parse quoted fields\nverfy: [cargo test]\n");
//! let invalid = source.parse::<Outline>().unwrap_err();
//! assert!(invalid.to_string().starts_with("goal.yaml:2:1: /verfy: unknown key; did you mean `verify`?"));
//! ```
#![allow(missing_docs, reason = "a doc comment here becomes part of a schema, which models are sent")]

mod agent;
mod backend;
mod bounds;
mod branch;
mod case;
mod check;
mod code_change;
mod concern;
mod contract;
mod delivery;
mod digest;
mod document;
mod evaluation;
mod event;
mod exit;
mod experiment;
mod explain;
mod flow;
mod impact;
mod lesson;
mod locate;
mod locks;
mod macros;
mod names;
mod origin;
mod outline;
mod planning;
mod problem;
mod progress;
mod proposal;
mod provider;
mod receipt;
mod recurring;
mod reply;
mod risk;
mod role;
mod run_log;
mod safeguards;
mod schema;
mod settings;
mod skill;
mod spent;
mod state;
mod stop;
mod strict;
mod study;
mod subject;
mod team;
mod test_change;
mod time;
mod turn;
mod version;

pub use agent::{AgentConfig, AgentName, UnknownAgent};
pub use backend::{BackendName, Backends, Cluster, Remote, ServiceAddress, UnknownBackend};
#[doc(hidden)]
pub use branch::{FinalCommits, Rebase, RebaseConflict};
#[doc(hidden)]
pub use case::{CaseFile, Cause, Conjectures, CounterProbe, Exam, Hypothesis, Prediction, Probe, Reading, Withdrawal};
pub use check::{
    CheckDefect, CheckKind, CheckResult, Inspection, Reach, TestCounts, TreeVariant, VariantKind, Violation,
};
pub use code_change::{ChangedFunction, ChangedLines, Mutation, Silencer, SilencerKind, Suspect};
pub use concern::{Acceptance, Concern, ConcernKind, ConcernRuling, Dispute, Positions};
pub use contract::{
    ActorType, Approved, Budgets, Completion, Concurrency, Condition, DecisionProvenance, Direction, Discovery,
    DiscoverySource, Envelope, Escalation, Evolution, EvolutionTarget, EvolutionTrigger, Execution, Executor,
    ExpectedArtifact, FailurePolicy, Goal, GoalContract, GoalCriterion, Handoff, Held, HumanGates, Isolation, Limits,
    LoopKind, LoopSpec, Metadata, Metric, Objective, Output, Part, PartCriterion, PartExecution, Permission,
    Persistence, PlanRequest, Promotion, PromotionMode, ProposalProvenance, Provenance, Ranking, Retries, Runner,
    Runtime, Safety, Schedule, Stance, StrategyEvaluator, UnsafeActionPolicy, Verification, WorkPlan, WorkPlanMode,
    Worktree,
};
pub use delivery::{DeliveryGrant, Destination, PullRequest};
pub use digest::Digest;
pub use document::{Document, Format, Source};
pub use evaluation::{
    CriterionVerdict, Evaluation, Evaluator, EvidenceEntry, GoalAction, GoalCriterionVerdict, GoalEvaluation,
    ItemAction, PassOrFail,
};
pub use event::{Event, EventKind, GoalFindings, Grant, Invocation, Observation, Recorded, SshSignature};
pub use exit::Exit;
pub use experiment::{
    Approval, Arm, Attestation, BaselineArm, Benchmark, CandidateArm, CaseEvaluation, CaseResult, CommandEvidence,
    Experiment, ExperimentId, Recommendation, Rejected, Rejection, Strategy,
};
pub use flow::{Autonomy, Flow, FlowEvidence, Flows};
pub use impact::{Caller, ChangedDefinition, Impact, ImpactLevel, ImpactRules};
pub use lesson::{Lesson, Lessons};
#[doc(hidden)]
pub use locks::{FileWrite, Lease, Operation, Transaction, TransactionVersion};
pub use names::{ApiVersion, Id, Name, ObjectId, RunId};
#[doc(hidden)]
pub use origin::Base;
pub use origin::{Origin, Snapshot};
pub use outline::{Background, Outline, OutlinePart};
#[doc(hidden)]
pub use planning::{Decided, InvalidPlan, Planning, Proposed};
pub use problem::{Invalid, Problem};
pub use progress::{Applied, Capture, Draft, FailedAttempt, Handover, PartProgress, Progress, RunProgress, Veto};
pub use proposal::{
    AcceptanceTrace, ActionKind, ActionTrace, Alternative, AlternativeMode, Assumption, AssumptionStatus, Candidate,
    Classification, ExecutionShape, HumanGate, LoopProposal, Prerequisite, PrerequisiteKind, PrerequisiteStatus,
    ProposalDecision, ProposalDecisionKind, ProposalKind, ProposalMetadata, ProposalRisk, Question, Readiness,
    ReadinessStatus, RiskStatus, Routing, Ruling,
};
pub use provider::{
    Capability, CheckRecipe, Provider, ProviderReply, ProviderRequest, RecipeStep, SideEffect, StepResult,
};
pub use receipt::{
    Chain, GitDigests, Participant, PredicateKind, Proof, ProvenCommit, ReceiptSignature, SignedReceipt, Statement,
    StatementKind,
};
pub use recurring::{Ending, Recur, Round, Rounds, Taken, WorkItem};
pub use reply::{Advice, AdviceKind, EvaluatorReply, Opinion, PlannerReply, Spend, WorkerReply, WorkerStatus};
pub use risk::Risk;
pub use role::{ProcessRole, Role};
pub use run_log::{
    Artifact, Discovered, EvaluationRef, Failure, GoalResult, ItemResult, RunBudget, RunLog, RunStatus,
    StrategyVersion, Verdict,
};
pub use safeguards::Safeguards;
pub use schema::{Kind, Schema, generate_schemas};
pub use settings::{History, Price, Settings};
pub use skill::{Skill, Skills};
pub use spent::{Reserve, Spent};
pub use state::{
    ApprovalRef, DailySpend, EvolutionState, ExperimentEntry, ExperimentOutcome, GoalResolution, Item, ItemStatus,
    LastGoalEvaluation, LastResult, LedgerEntry, Lifecycle, LifecycleStatus, PartResolution, PendingExperiment,
    RejectionRef, Rollback, Score, State, Waiting,
};
pub use stop::{Stop, StopCause};
pub use strict::to_value;
#[doc(hidden)]
pub use study::{
    Bill, Confirmation, Contrast, Marks, Selection, SkillCase, SkillCases, StrategyCase, StrategyCases, StudyRecord,
    TaskCard, Unsealing,
};
pub use subject::Subject;
pub use team::{Ability, Size, Team, TeamRole};
pub use test_change::{AssertionLoss, Rename, TestChange, TestEdit, TestItem};
pub use time::{InvalidTimestamp, Timestamp};
pub use turn::{Backoff, Metering, ProviderError, Reply, Seat, Turn, Wait};
pub use version::{FORMAT, FromTheFuture};
