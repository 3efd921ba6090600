use crate::macros::{apply, choice, object, present};
use crate::{ApiVersion, Artifact, Digest, Timestamp, Verdict};

/// The verdict on one Part or item, with its evidence.
#[apply(object)]
pub struct Evaluation {
    pub api_version: ApiVersion,
    #[serde(rename = "loop")]
    #[schemars(length(min = 1))]
    pub loop_name: String,
    #[schemars(length(min = 1))]
    pub item_id: String,
    pub part_definition_sha256: Option<Digest>,
    pub evaluator: Evaluator,
    pub verdict: Verdict,
    #[schemars(length(min = 1))]
    pub evidence: Vec<EvidenceEntry>,
    #[schemars(inner(length(min = 1)))]
    pub reasons: Vec<String>,
    #[schemars(length(min = 1))]
    pub criteria: Option<Vec<CriterionVerdict>>,
    pub artifacts: Option<Vec<Artifact>>,
    pub next_action: Option<ItemAction>,
}

/// The verdict on a finite loop's Goal, with its evidence.
#[apply(object)]
pub struct GoalEvaluation {
    pub api_version: ApiVersion,
    #[serde(rename = "loop")]
    #[schemars(length(min = 1))]
    pub loop_name: String,
    /// The digest of the contract, Parts and artifacts that were evaluated.
    pub basis_sha256: Digest,
    pub evaluator: Evaluator,
    pub verdict: Verdict,
    #[schemars(length(min = 1))]
    pub criteria: Vec<GoalCriterionVerdict>,
    #[schemars(length(min = 1))]
    pub evidence: Vec<EvidenceEntry>,
    #[schemars(inner(length(min = 1)))]
    pub reasons: Vec<String>,
    #[schemars(inner(length(min = 1)), extend("uniqueItems" = true))]
    pub affected_parts: Vec<String>,
    pub next_action: GoalAction,
}

#[apply(object)]
pub struct Evaluator {
    #[schemars(length(min = 1))]
    pub identity: String,
    #[schemars(length(min = 1))]
    pub context_id: String,
    #[schemars(length(min = 20))]
    pub evaluated_at: Timestamp,
}

#[apply(object)]
pub struct EvidenceEntry {
    #[serde(rename = "type")]
    #[schemars(length(min = 1))]
    pub kind: String,
    #[schemars(length(min = 1))]
    pub summary: String,
    #[schemars(length(min = 1))]
    pub path: Option<String>,
    pub sha256: Option<Digest>,
    #[schemars(length(min = 1))]
    pub command: Option<String>,
    #[serde(default, deserialize_with = "present")]
    #[schemars(extend("nullable" = true))]
    pub exit_code: Option<Option<i64>>,
}

#[apply(object)]
pub struct CriterionVerdict {
    #[schemars(length(min = 1))]
    pub id: String,
    pub verdict: PassOrFail,
    #[schemars(length(min = 1))]
    pub summary: String,
}

#[apply(object)]
pub struct GoalCriterionVerdict {
    #[schemars(length(min = 3))]
    pub statement: String,
    pub verdict: PassOrFail,
    #[schemars(length(min = 1))]
    pub summary: String,
}

#[apply(choice)]
#[non_exhaustive]
pub enum PassOrFail {
    Pass,
    Fail,
}

#[apply(choice)]
#[non_exhaustive]
pub enum ItemAction {
    Accept,
    Retry,
    MoveToInbox,
    AskHuman,
}

#[apply(choice)]
#[non_exhaustive]
pub enum GoalAction {
    Complete,
    Retry,
    ResumeParts,
    AskHuman,
}
