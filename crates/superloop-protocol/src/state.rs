mod evolution;

pub use self::evolution::{
    ApprovalRef, EvolutionState, ExperimentEntry, ExperimentOutcome, PendingExperiment, RejectionRef, Rollback, Score,
};
use crate::macros::{apply, choice, object, present};
use crate::{ApiVersion, Artifact, Digest, Progress, RunStatus, Timestamp, Verdict};

/// `state.json`: where a loop stands.
#[apply(object)]
pub struct State {
    pub api_version: ApiVersion,
    #[serde(rename = "loop")]
    pub loop_name: String,
    /// A UUID that tells this loop from an earlier one of the same name.
    #[schemars(length(equal = 36))]
    pub generation: Option<String>,
    pub contract_sha256: Option<Digest>,
    #[serialize_always]
    pub last_run_at: Option<Timestamp>,
    pub paused: Option<bool>,
    #[serde(default, deserialize_with = "present")]
    #[schemars(extend("nullable" = true))]
    pub pause_reason: Option<Option<String>>,
    pub lifecycle: Option<Lifecycle>,
    pub items: Vec<Item>,
    #[schemars(length(max = 1000))]
    pub part_resolutions: Option<Vec<PartResolution>>,
    #[schemars(length(max = 100))]
    pub goal_resolutions: Option<Vec<GoalResolution>>,
    pub recorded_runs: Option<Vec<LedgerEntry>>,
    pub budgets: DailySpend,
    pub evolution: Option<EvolutionState>,
    /// Only in a managed loop.
    #[doc(hidden)]
    pub execution: Option<Progress>,
}

impl State {
    pub fn item(&self, id: &str) -> Option<&Item> {
        self.items.iter().find(|item| item.id == id)
    }

    pub fn ledger(&self) -> &[LedgerEntry] {
        self.recorded_runs.as_deref().unwrap_or_default()
    }

    pub fn run(&self, id: &str) -> Option<&LedgerEntry> {
        self.ledger().iter().rfind(|entry| entry.run_id == id)
    }

    /// When the last run finished, even if it was a dry one.
    pub fn last_finish(&self) -> Option<&Timestamp> {
        self.last_run_at.iter().chain(self.ledger().last().map(|entry| &entry.finished_at)).reduce(Timestamp::at_least)
    }

    pub fn is_paused(&self) -> bool {
        self.paused == Some(true)
    }

    pub fn is_completed(&self) -> bool {
        self.lifecycle.as_ref().is_some_and(|life| life.status == LifecycleStatus::Completed)
    }
}

#[apply(object)]
pub struct Lifecycle {
    pub status: LifecycleStatus,
    #[serialize_always]
    pub completed_at: Option<Timestamp>,
    pub goal_evaluation_attempts: u64,
    #[serialize_always]
    pub last_goal_evaluation: Option<LastGoalEvaluation>,
}

#[apply(choice)]
#[non_exhaustive]
pub enum LifecycleStatus {
    Active,
    Completed,
}

#[apply(object)]
pub struct LastGoalEvaluation {
    #[schemars(length(min = 1))]
    pub run_id: String,
    pub verdict: Verdict,
    #[schemars(length(min = 1))]
    pub artifact: String,
    pub sha256: Digest,
    pub basis_sha256: Digest,
    #[schemars(length(min = 20))]
    pub evaluated_at: Timestamp,
}

/// A Part of a finite loop, or a discovered item of a continuous one.
#[apply(object)]
pub struct Item {
    pub id: String,
    pub status: ItemStatus,
    pub retries: u64,
    pub source: Option<String>,
    pub summary: Option<String>,
    pub links: Option<Vec<String>>,
    pub artifacts: Option<Vec<Artifact>>,
    #[serde(default, deserialize_with = "present")]
    #[schemars(extend("nullable" = true))]
    pub last_result: Option<Option<LastResult>>,
}

#[apply(choice)]
#[non_exhaustive]
pub enum ItemStatus {
    Open,
    InProgress,
    Passed,
    Failed,
    Blocked,
    NeedsHuman,
}

impl From<Verdict> for ItemStatus {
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
pub struct LastResult {
    #[schemars(length(min = 1))]
    pub run_id: String,
    #[schemars(length(min = 1))]
    pub run_artifact: String,
    pub run_sha256: Digest,
    pub verdict: Verdict,
    pub part_definition_sha256: Digest,
    pub evaluator_sha256: Digest,
}

/// The verdicts that wait for a human.
#[apply(choice)]
#[non_exhaustive]
pub enum Waiting {
    Blocked,
    NeedsHuman,
}

impl Verdict {
    pub fn waiting(self) -> Option<Waiting> {
        match self {
            Self::Blocked => Some(Waiting::Blocked),
            Self::NeedsHuman => Some(Waiting::NeedsHuman),
            Self::Pass | Self::Fail => None,
        }
    }
}

impl ItemStatus {
    pub fn waits_for_human(self) -> bool {
        matches!(self, Self::Blocked | Self::NeedsHuman)
    }
}

/// A human's reopening of a Part.
#[apply(object)]
pub struct PartResolution {
    #[schemars(length(min = 1))]
    pub id: String,
    #[schemars(length(min = 1))]
    pub part_id: String,
    pub from_status: Waiting,
    #[schemars(length(min = 1))]
    pub actor: String,
    #[schemars(length(min = 3))]
    pub reason: String,
    #[schemars(length(min = 1))]
    pub evidence_run_id: String,
    #[schemars(length(min = 1))]
    pub evidence_run_artifact: String,
    pub evidence_run_sha256: Digest,
    #[schemars(length(min = 20))]
    pub resolved_at: Timestamp,
}

/// A human's answer to a Goal evaluation that asked for one.
#[apply(object)]
pub struct GoalResolution {
    #[schemars(length(min = 1))]
    pub id: String,
    pub from_verdict: Waiting,
    #[schemars(length(min = 1))]
    pub actor: String,
    #[schemars(length(min = 3))]
    pub reason: String,
    #[schemars(length(min = 1))]
    pub evidence_run_id: String,
    #[schemars(length(min = 1))]
    pub evidence_run_artifact: String,
    pub evidence_run_sha256: Digest,
    #[schemars(length(min = 20))]
    pub resolved_at: Timestamp,
}

/// A recorded run, bound to its log by digest.
#[apply(object)]
pub struct LedgerEntry {
    #[schemars(length(min = 1))]
    pub run_id: String,
    #[schemars(length(min = 1))]
    pub artifact: String,
    pub sha256: Digest,
    #[schemars(length(min = 20))]
    pub finished_at: Timestamp,
    #[schemars(extend("not" = { "const": "running" }))]
    pub status: RunStatus,
}

/// What was used on one UTC day.
#[apply(object)]
pub struct DailySpend {
    #[serde(default, deserialize_with = "present")]
    #[schemars(extend("nullable" = true, "pattern" = r"^\d{4}-\d{2}-\d{2}$"))]
    pub date: Option<Option<String>>,
    pub runs_today: u64,
    #[schemars(range(min = 0))]
    pub runtime_minutes_today: f64,
    #[schemars(range(min = 0))]
    pub estimated_usd_today: Option<f64>,
}
