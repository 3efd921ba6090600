//! Where a loop or a change starts.

use crate::macros::{apply, object};
use crate::{Name, ObjectId};

/// What a loop starts from: the checkout as it stood, an earlier loop's work, or the commit that it was rebased onto.
#[apply(object)]
#[non_exhaustive]
pub struct Origin {
    /// Uncommitted files included.
    pub start: Snapshot,
    /// The folder that commands run in, relative to the top of the tree; empty for the top.
    pub folder: String,
    /// Whether the project is a git repository. If not, the loop keeps a private one.
    pub in_repository: bool,
    /// The files with an uncommitted secret. `start` lacks them, or has a mask in its place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<String>,
    #[doc(hidden)]
    pub base: Option<Base>,
    /// The loop whose work `start` is.
    pub follows: Option<Name>,
}

impl Origin {
    pub fn new(start: Snapshot, folder: impl Into<String>, in_repository: bool) -> Self {
        Self { start, folder: folder.into(), in_repository, withheld: Vec::new(), base: None, follows: None }
    }
}

#[apply(object)]
pub struct Snapshot {
    pub commit: ObjectId,
    pub tree: ObjectId,
}

/// The user's commit that a loop's work, and any earlier loop's, builds on.
#[apply(object)]
#[doc(hidden)]
pub struct Base {
    /// The full name of its branch, unless `HEAD` was detached.
    pub branch: Option<String>,
    pub commit: ObjectId,
}
