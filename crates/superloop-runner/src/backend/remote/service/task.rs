//! What a coordinator and an executor sign.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use camino::{Utf8Component, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use superloop_protocol::{Digest, Exit, SignedReceipt, Timestamp};

use crate::backend::context::Purpose;
use crate::signing::receipt::Signed;

/// The longest allowed lifetime of a task. Coordinators use half of it, so clocks may differ by that much either way.
pub(super) const LIFETIME_MS: i64 = 10 * 60_000;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Task {
    pub(super) id: String,
    /// The id of the key of the one executor that may take it.
    pub(super) executor: Digest,
    /// The task must start by this time.
    pub(super) expires_at: Timestamp,
    #[serde(flatten)]
    pub(super) purpose: Purpose,
    /// The name of its workspace.
    pub(super) place: String,
    pub(super) command: Vec<String>,
    pub(super) is_agent: bool,
    pub(super) timeout_ms: u64,
    /// The digest of the archive that holds the task's files and the script that runs it.
    pub(super) input_sha256: Digest,
    /// The directories to send back.
    pub(super) returned: Vec<Utf8PathBuf>,
    pub(super) public_key: String,
}

impl Task {
    /// Returns the reason why this `executor` must refuse the task `now`, whoever signed it.
    pub(super) fn defect(&self, executor: &Digest, now: &Timestamp) -> Option<String> {
        let is_name =
            |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let is_inside = |path: &Utf8PathBuf| path.components().all(|name| matches!(name, Utf8Component::Normal(_)));
        let expires_at = &self.expires_at;
        match expires_at.millis() - now.millis() {
            _ if self.executor != *executor => Some("the task is for another executor".into()),
            ..=0 => Some(format!("the task expired at {expires_at}, and here it is {now}")),
            LIFETIME_MS.. => Some(format!("the task would last until {expires_at}, and here it is only {now}")),
            _ if is_name(&self.id) && is_name(&self.place) && self.returned.iter().all(is_inside) => None,
            _ => Some("the task names a path outside its workspace".into()),
        }
    }
}

impl Signed for Task {
    const TYPE: &str = "application/vnd.superloop.task.v1+json";
    const NAME: &str = "task";

    fn public_key(&self) -> &str {
        &self.public_key
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TaskReceipt {
    pub(super) task_sha256: Digest,
    pub(super) started_at: Timestamp,
    pub(super) ended_at: Timestamp,
    pub(super) exit: Exit,
    /// The digest of all the task's output, in the order in which it was sent.
    pub(super) output_sha256: Digest,
    /// The digest of the returned archive.
    pub(super) files_sha256: Digest,
    pub(super) public_key: String,
}

impl Signed for TaskReceipt {
    const TYPE: &str = "application/vnd.superloop.task-receipt.v1+json";
    const NAME: &str = "task receipt";

    fn public_key(&self) -> &str {
        &self.public_key
    }
}

/// Returns the digest of a whole task, as it was signed.
pub(super) fn digest(envelope: &SignedReceipt) -> Digest {
    Digest::of_bytes(&BASE64_STANDARD.decode(&envelope.payload).unwrap_or_default())
}
