//! Proven work leaving the machine.

use crate::macros::{apply, object};
use crate::{ObjectId, Timestamp};

#[apply(object)]
#[doc(hidden)]
pub struct Destination {
    /// `HOST/OWNER/NAME`, where the pull request is opened.
    pub repository: String,
    /// Where git really pushes to, without any password.
    pub address: String,
}

impl std::fmt::Display for Destination {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} (at {})", self.repository, self.address)
    }
}

/// Lets one loop's branch be pushed and a pull request be opened, once.
#[apply(object)]
#[non_exhaustive]
#[doc(hidden)]
pub struct DeliveryGrant {
    pub destination: Destination,
    pub expires_at: Timestamp,
}

impl DeliveryGrant {
    pub fn new(destination: Destination, expires_at: Timestamp) -> Self {
        Self { destination, expires_at }
    }
}

#[apply(object)]
#[non_exhaustive]
pub struct PullRequest {
    pub destination: Destination,
    pub commit: ObjectId,
    /// The tree of that commit.
    pub tree: Option<ObjectId>,
    /// The branch that it was pushed to, which for a follow-up may be an earlier loop's.
    pub branch: Option<String>,
    pub url: String,
}

impl PullRequest {
    pub fn new(destination: Destination, commit: ObjectId, url: String) -> Self {
        Self { destination, commit, tree: None, branch: None, url }
    }
}
