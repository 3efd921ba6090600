//! `receipt.json`: an in-toto statement of what was proven, in a DSSE envelope.

use serde::{Deserialize, Serialize};

use crate::macros::{apply, choice, object};
use crate::{BackendName, CheckResult, Concern, Digest, Name, ObjectId, Origin, Role, Safeguards};

/// The DSSE envelope. Other tools may add fields to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SignedReceipt {
    pub payload_type: String,
    /// The statement, in base64.
    pub payload: String,
    pub signatures: Vec<ReceiptSignature>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ReceiptSignature {
    #[serde(default)]
    pub keyid: String,
    /// Ed25519, in base64.
    pub sig: String,
}

#[apply(object)]
#[doc(hidden)]
pub struct Statement {
    #[serde(rename = "_type")]
    pub kind: StatementKind,
    pub subject: [ProvenCommit; 1],
    pub predicate_type: PredicateKind,
    pub predicate: Proof,
}

#[apply(choice)]
#[non_exhaustive]
#[doc(hidden)]
pub enum StatementKind {
    #[serde(rename = "https://in-toto.io/Statement/v1")]
    V1,
}

#[apply(choice)]
#[non_exhaustive]
#[doc(hidden)]
pub enum PredicateKind {
    #[serde(rename = "urn:superloop:receipt:v1")]
    V1,
}

#[apply(object)]
#[doc(hidden)]
pub struct ProvenCommit {
    pub name: String,
    pub digest: GitDigests,
}

#[apply(object)]
#[doc(hidden)]
pub struct GitDigests {
    pub git_commit: ObjectId,
    pub git_tree: ObjectId,
}

#[apply(object)]
#[doc(hidden)]
pub struct Proof {
    /// Absent from the receipt of a change that was verified without a loop, as its generation, contract and chain are.
    #[serde(rename = "loop")]
    pub name: Option<Name>,
    pub generation: Option<String>,
    pub goal: String,
    pub contract_sha256: Option<Digest>,
    pub origin: Origin,
    pub chain: Option<Chain>,
    /// Whether the checks pass, but no check fails without the change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_holds: bool,
    /// Whether it is about a working tree. Its commit then exists nowhere, and only its tree counts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_uncommitted: bool,
    /// With `copy`, what is needed to repeat the checks.
    pub setup: Vec<String>,
    pub copy: Vec<String>,
    /// The id of the recurring loop's item that it is about.
    pub item: Option<String>,
    /// The contract's, without what is hidden.
    pub safeguards: Safeguards,
    pub hides_files: bool,
    /// Those of the Goal Gate.
    pub checks: Vec<CheckResult>,
    pub agents: Vec<Participant>,
    /// Each with who accepted it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub concerns: Vec<Concern>,
    pub established: Vec<String>,
    pub not_checked: Vec<String>,
    /// The signer's, as PEM. Only a key that you hold yourself says who that is.
    pub public_key: String,
}

/// The event log up to the Goal Gate.
#[apply(object)]
#[doc(hidden)]
pub struct Chain {
    pub events: u64,
    /// The digest of the last of those lines, which holds that of the one before it.
    pub head: Digest,
}

#[apply(object)]
#[doc(hidden)]
pub struct Participant {
    pub role: Role,
    pub agent: String,
    pub model: Option<String>,
    pub backend: BackendName,
}
