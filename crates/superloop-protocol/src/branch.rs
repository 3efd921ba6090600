//! How a loop's commits are finished and moved.

use crate::macros::{apply, object};
use crate::{ObjectId, Origin, Snapshot};

/// The proven commits, once they are signed and their messages have been through the user's hook.
#[apply(object)]
#[doc(hidden)]
pub struct FinalCommits {
    /// The last of them. Its tree is the proven one.
    pub tip: ObjectId,
    /// What the user's own `git commit` would have done, and was not done.
    pub gaps: Vec<String>,
}

/// A loop's branch, replayed on another commit or as the user has edited it. It must be proven again.
#[apply(object)]
#[doc(hidden)]
pub struct Rebase {
    pub origin: Origin,
    /// The commits that were replayed without a conflict.
    pub head: Snapshot,
    /// The tip of the branch, which stays there until the work is proven.
    pub replaces: ObjectId,
    pub conflict: Option<RebaseConflict>,
    pub actor: String,
}

impl Rebase {
    pub fn onto(&self) -> &ObjectId {
        self.origin.base.as_ref().map_or(&self.origin.start.commit, |base| &base.commit)
    }
}

/// The commits from the first one that conflicts, merged as one.
#[apply(object)]
#[doc(hidden)]
pub struct RebaseConflict {
    pub work: Snapshot,
    /// The files that have conflict markers.
    pub files: Vec<String>,
    /// The messages of those commits.
    pub message: String,
}
