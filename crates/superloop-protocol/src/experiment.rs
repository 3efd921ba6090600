//! A worker's instructions, the comparison of two versions of them, and a human's word on it.

use crate::macros::{apply, choice, object, text};
use crate::{ApiVersion, Digest, PassOrFail, Timestamp};

text!(
    /// Names one experiment of a loop.
    ExperimentId, "pattern": "^[A-Za-z0-9._-]+$", "minLength": 3, "maxLength": 128
);

/// One version of the instructions that a loop may improve.
#[apply(object)]
pub struct Strategy {
    pub api_version: ApiVersion,
    #[serde(rename = "loop")]
    pub loop_name: String,
    #[schemars(range(min = 1))]
    pub version: u64,
    #[schemars(length(min = 10))]
    pub instructions: String,
    pub hypothesis: Option<String>,
    #[serialize_always]
    #[schemars(range(min = 1))]
    pub parent_version: Option<u64>,
    #[serialize_always]
    pub created_at: Option<Timestamp>,
}

/// The active strategy and a candidate, scored on the same cases.
#[apply(object)]
pub struct Experiment {
    pub api_version: ApiVersion,
    #[serde(rename = "loop")]
    #[schemars(length(min = 1))]
    pub loop_name: String,
    pub experiment_id: ExperimentId,
    #[schemars(length(min = 2))]
    pub metric: String,
    pub benchmark: Benchmark,
    pub baseline: BaselineArm,
    pub candidate: CandidateArm,
    pub evaluator: Attestation,
    #[schemars(length(min = 1))]
    pub evidence: Vec<CommandEvidence>,
    pub recommendation: Recommendation,
}

#[apply(object)]
pub struct Benchmark {
    #[schemars(length(min = 1))]
    pub manifest: String,
    pub sha256: Digest,
    #[schemars(length(min = 1), inner(length(min = 1)))]
    pub case_ids: Vec<String>,
}

#[apply(object)]
pub struct BaselineArm {
    #[schemars(range(min = 1))]
    pub version: u64,
    pub strategy_sha256: Digest,
    pub score: f64,
    #[schemars(range(min = 1))]
    pub samples: usize,
    #[schemars(length(min = 1))]
    pub results: Vec<CaseResult>,
}

#[apply(object)]
pub struct CandidateArm {
    pub strategy: Strategy,
    pub strategy_sha256: Digest,
    pub score: f64,
    #[schemars(range(min = 1))]
    pub samples: usize,
    #[schemars(length(min = 1))]
    pub results: Vec<CaseResult>,
}

#[apply(object)]
pub struct CaseResult {
    #[schemars(length(min = 1))]
    pub case_id: String,
    pub score: f64,
    pub verdict: PassOrFail,
    #[schemars(length(min = 1))]
    pub artifact: String,
    pub sha256: Digest,
    pub evaluation: CaseEvaluation,
}

#[apply(object)]
pub struct CaseEvaluation {
    #[schemars(length(min = 1))]
    pub identity: String,
    #[schemars(length(min = 1))]
    pub context_id: String,
    #[schemars(length(min = 20))]
    pub evaluated_at: Timestamp,
    pub arm: Arm,
    pub strategy_sha256: Digest,
    #[schemars(length(min = 1))]
    pub evidence: Vec<CommandEvidence>,
}

#[apply(choice)]
#[non_exhaustive]
pub enum Arm {
    Baseline,
    Candidate,
}

#[apply(object)]
pub struct CommandEvidence {
    #[schemars(length(min = 1))]
    pub command: String,
    pub exit_code: i64,
    #[schemars(length(min = 1))]
    pub summary: String,
}

/// The evaluator's claim to have seen exactly this benchmark and evidence.
#[apply(object)]
pub struct Attestation {
    #[schemars(length(min = 1))]
    pub identity: String,
    #[schemars(length(min = 1))]
    pub context_id: String,
    #[schemars(length(min = 20))]
    pub evaluated_at: Timestamp,
    pub benchmark_sha256: Digest,
    pub evidence_sha256: Digest,
}

#[apply(choice)]
#[non_exhaustive]
pub enum Recommendation {
    Promote,
    Reject,
    NeedsHuman,
}

/// A human's consent to promote the candidate of a pending experiment.
#[apply(object)]
pub struct Approval {
    pub api_version: ApiVersion,
    #[serde(rename = "loop")]
    #[schemars(length(min = 1))]
    pub loop_name: String,
    #[schemars(length(min = 3))]
    pub experiment_id: String,
    pub experiment_sha256: Digest,
    #[schemars(range(min = 1))]
    pub baseline_version: u64,
    #[schemars(pattern(r"\S"))]
    pub approver: String,
    #[schemars(length(min = 20))]
    pub approved_at: Timestamp,
    #[schemars(length(min = 3), pattern(r"\S"))]
    pub reason: String,
}

/// A human's refusal of a pending experiment.
#[apply(object)]
pub struct Rejection {
    pub api_version: ApiVersion,
    #[serde(rename = "loop")]
    #[schemars(length(min = 1))]
    pub loop_name: String,
    pub experiment_id: ExperimentId,
    pub experiment_sha256: Digest,
    pub decision: Rejected,
    #[schemars(pattern(r"\S"))]
    pub actor: String,
    #[schemars(length(min = 20))]
    pub decided_at: Timestamp,
    #[schemars(length(min = 3), pattern(r"\S"))]
    pub reason: String,
}

#[apply(choice)]
#[non_exhaustive]
pub enum Rejected {
    Reject,
}
