use std::collections::BTreeMap;

use crate::macros::{apply, choice, object};
use crate::{ApiVersion, Digest, RunId, Timestamp};

/// What one run did, with references to its evidence.
#[apply(object)]
pub struct RunLog {
    pub api_version: ApiVersion,
    #[serde(rename = "loop")]
    #[schemars(length(min = 1))]
    pub loop_name: String,
    pub run_id: RunId,
    #[schemars(length(min = 20))]
    pub started_at: Timestamp,
    #[serialize_always]
    pub finished_at: Option<Timestamp>,
    pub status: RunStatus,
    pub discovered: Vec<Discovered>,
    pub results: Vec<ItemResult>,
    pub goal_evaluation: Option<GoalResult>,
    pub budget: RunBudget,
    pub metrics: Option<BTreeMap<String, f64>>,
    pub failure: Option<Failure>,
    pub strategy: Option<StrategyVersion>,
}

#[apply(choice)]
pub enum RunStatus {
    Running,
    Passed,
    Failed,
    Blocked,
    NeedsHuman,
    BudgetExceeded,
    NoWork,
    DryRun,
}

#[apply(choice)]
pub enum Verdict {
    Pass,
    Fail,
    Blocked,
    NeedsHuman,
}

impl From<Verdict> for RunStatus {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Passed,
            Verdict::Fail => Self::Failed,
            Verdict::Blocked => Self::Blocked,
            Verdict::NeedsHuman => Self::NeedsHuman,
        }
    }
}

#[apply(object)]
pub struct Discovered {
    #[schemars(length(min = 1))]
    pub id: String,
    #[schemars(length(min = 1))]
    pub summary: String,
    #[schemars(length(min = 1))]
    pub source: String,
}

#[apply(object)]
pub struct ItemResult {
    #[schemars(length(min = 1))]
    pub item_id: String,
    pub part_definition_sha256: Option<Digest>,
    pub verdict: Verdict,
    #[schemars(length(min = 1))]
    pub summary: String,
    pub evaluator: EvaluationRef,
    pub artifacts: Option<Vec<Artifact>>,
}

#[apply(object)]
pub struct GoalResult {
    pub verdict: Verdict,
    #[schemars(length(min = 1))]
    pub summary: String,
    pub basis_sha256: Digest,
    pub evaluator: EvaluationRef,
}

/// An evaluation file, bound by the digest of its bytes.
#[apply(object)]
pub struct EvaluationRef {
    #[schemars(length(min = 1))]
    pub artifact: String,
    pub sha256: Digest,
    #[schemars(length(min = 1))]
    pub context_id: String,
}

/// A file that a Part produced, bound by the digest of its bytes.
#[apply(object)]
#[derive(Eq, PartialOrd, Ord)]
pub struct Artifact {
    #[schemars(length(min = 1))]
    pub id: String,
    #[schemars(length(min = 1))]
    pub reference: String,
    pub sha256: Digest,
}

#[apply(object)]
pub struct RunBudget {
    #[schemars(range(min = 0))]
    pub runtime_minutes: f64,
    pub items_attempted: usize,
    #[schemars(range(min = 0))]
    pub estimated_usd: f64,
}

#[apply(object)]
pub struct Failure {
    #[serde(rename = "type")]
    #[schemars(length(min = 1))]
    pub kind: String,
    #[schemars(length(min = 1))]
    pub summary: String,
}

#[apply(object)]
pub struct StrategyVersion {
    #[schemars(range(min = 1))]
    pub version: u64,
    pub sha256: Digest,
}
