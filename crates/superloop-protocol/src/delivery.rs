//! Proven work leaving the machine.

use crate::macros::{apply, object};
use crate::{ObjectId, Timestamp};

/// Lets one loop's branch be pushed and a pull request be opened, once.
#[apply(object)]
#[non_exhaustive]
pub struct DeliveryGrant {
    /// The address that the branch may be pushed to, without any password.
    pub repository: String,
    pub expires_at: Timestamp,
}

impl DeliveryGrant {
    pub fn new(repository: String, expires_at: Timestamp) -> Self {
        Self { repository, expires_at }
    }
}

#[apply(object)]
#[non_exhaustive]
pub struct PullRequest {
    pub repository: String,
    pub commit: ObjectId,
    pub url: String,
}

impl PullRequest {
    pub fn new(repository: String, commit: ObjectId, url: String) -> Self {
        Self { repository, commit, url }
    }
}
