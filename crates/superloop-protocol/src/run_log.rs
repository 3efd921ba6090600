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

impl RunLog {
    /// The log of a run that found and judged nothing, and cost nothing.
    pub fn empty(
        loop_name: &str,
        run_id: RunId,
        status: RunStatus,
        started_at: Timestamp,
        finished_at: Timestamp,
    ) -> Self {
        Self {
            api_version: ApiVersion::V2,
            loop_name: loop_name.to_owned(),
            run_id,
            started_at,
            finished_at: Some(finished_at),
            status,
            discovered: Vec::new(),
            results: Vec::new(),
            goal_evaluation: None,
            budget: RunBudget { runtime_minutes: 0.0, items_attempted: 0, estimated_usd: 0.0 },
            metrics: None,
            failure: None,
            strategy: None,
        }
    }

    /// The evaluation files that back its verdicts.
    pub fn evaluations(&self) -> impl Iterator<Item = &EvaluationRef> {
        let of_results = self.results.iter().map(|result| &result.evaluator);
        of_results.chain(self.goal_evaluation.iter().map(|goal| &goal.evaluator))
    }

    /// The artifacts of its passes.
    pub fn artifacts(&self) -> impl Iterator<Item = &Artifact> {
        let passes = self.results.iter().filter(|result| result.verdict == Verdict::Pass);
        passes.flat_map(|result| result.artifacts.iter().flatten())
    }
}

#[apply(choice)]
#[non_exhaustive]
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
#[non_exhaustive]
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
