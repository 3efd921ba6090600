//! The strategy ledger: which instructions are active, and how they came to be.

use crate::macros::{apply, choice, object};
use crate::{Digest, Timestamp};

/// The optional fields are absent only in state that has yet to be migrated.
#[apply(object)]
pub struct EvolutionState {
    #[schemars(range(min = 1))]
    pub current_strategy_version: u64,
    pub current_strategy_sha256: Option<Digest>,
    #[schemars(length(max = 1000))]
    pub strategy_archives: Option<Vec<crate::StrategyVersion>>,
    pub runs_since_promotion: u64,
    pub consecutive_failures: u64,
    pub runs_since_experiment: Option<u64>,
    pub consecutive_failures_since_experiment: Option<u64>,
    #[serialize_always]
    pub pending_experiment: Option<PendingExperiment>,
    pub observations: Vec<Score>,
    #[schemars(length(max = 1000))]
    pub history: Vec<ExperimentEntry>,
    #[schemars(length(max = 1000))]
    pub rollback_history: Vec<Rollback>,
}

#[apply(object)]
pub struct PendingExperiment {
    pub experiment_id: String,
    pub sha256: Digest,
    #[schemars(range(min = 1))]
    pub baseline_version: u64,
    #[schemars(range(min = 2))]
    pub candidate_version: u64,
    pub staged_at: Timestamp,
}

/// What one run scored.
#[apply(object)]
pub struct Score {
    pub run_id: String,
    pub metric: String,
    pub score: f64,
    #[schemars(range(min = 1))]
    pub strategy_version: Option<u64>,
    pub strategy_sha256: Option<Digest>,
}

#[apply(object)]
pub struct ExperimentEntry {
    pub experiment_id: String,
    pub sha256: Digest,
    pub outcome: ExperimentOutcome,
    #[schemars(range(min = 1))]
    pub baseline_version: u64,
    #[schemars(range(min = 2))]
    pub candidate_version: u64,
    pub improvement: f64,
    #[schemars(length(min = 1))]
    pub artifact: Option<String>,
    #[schemars(length(min = 3))]
    pub reason: Option<String>,
    pub approval: Option<ApprovalRef>,
    pub decision: Option<RejectionRef>,
}

#[apply(choice)]
#[non_exhaustive]
pub enum ExperimentOutcome {
    Promoted,
    Rejected,
    PendingReview,
    Invalidated,
    Abandoned,
}

#[apply(object)]
pub struct ApprovalRef {
    #[schemars(length(min = 1))]
    pub artifact: String,
    pub sha256: Digest,
    #[schemars(length(min = 1))]
    pub approver: String,
    #[schemars(length(min = 20))]
    pub approved_at: Timestamp,
}

#[apply(object)]
pub struct RejectionRef {
    #[schemars(length(min = 1))]
    pub artifact: String,
    pub sha256: Digest,
    #[schemars(length(min = 1))]
    pub actor: String,
    #[schemars(length(min = 20))]
    pub decided_at: Timestamp,
    #[schemars(length(min = 3))]
    pub reason: String,
}

#[apply(object)]
pub struct Rollback {
    #[schemars(range(min = 1))]
    pub from_version: u64,
    #[schemars(range(min = 1))]
    pub restored_from_version: u64,
    #[schemars(range(min = 2))]
    pub new_version: u64,
    #[schemars(length(min = 1))]
    pub actor: String,
    #[schemars(length(min = 3))]
    pub reason: String,
    pub at: Timestamp,
}
