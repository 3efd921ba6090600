//! The two files under `locks/` that every implementation of the protocol honours.

use serde_json::Value;

use crate::macros::{apply, choice, object};
use crate::{Digest, Timestamp};

/// A daemon's claim on a plain loop while it runs it.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Lease {
    #[schemars(length(min = 1))]
    pub token: String,
    #[schemars(length(min = 1))]
    pub run_id: String,
    #[schemars(length(min = 1))]
    pub generation: String,
    pub contract_sha256: Digest,
    #[schemars(range(min = 1))]
    pub pid: u32,
    #[schemars(length(min = 1))]
    pub hostname: String,
    pub started_at: Timestamp,
    pub heartbeat_at: Timestamp,
    pub expires_at: Timestamp,
}

/// A change to several files of a plain loop. Once this is stored, the change will happen.
#[apply(object)]
pub struct Transaction {
    pub api_version: TransactionVersion,
    #[serde(rename = "loop")]
    pub loop_name: String,
    pub operation: Operation,
    pub created_at: Timestamp,
    pub before_state_sha256: Digest,
    pub before_state: Value,
    pub writes: Vec<FileWrite>,
}

#[apply(choice)]
pub enum TransactionVersion {
    #[serde(rename = "superloop/transaction-v1")]
    V1,
}

#[apply(choice)]
pub enum Operation {
    RecordRun,
    RecordDryRun,
    ExperimentPendingReview,
    ExperimentRejected,
    ExperimentAbandoned,
    ExperimentPromoted,
    RollbackStrategy,
}

#[apply(object)]
pub struct FileWrite {
    pub path: String,
    pub immutable: bool,
    /// The name of the schema that `data` fits.
    pub schema: String,
    pub sha256: Digest,
    pub data: Value,
}
