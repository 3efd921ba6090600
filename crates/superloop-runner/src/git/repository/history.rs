//! The part of the user's history that a workspace may see.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use superloop_protocol::{ObjectId, Snapshot};

use super::Repository;
use crate::error::Result;

/// A commit, with the names of it and of its ancestors. No later commit can be reached from these.
#[derive(Serialize, Deserialize)]
pub(crate) struct History {
    pub(crate) head: Snapshot,
    /// The ref of the user's branch, unless their `HEAD` is detached.
    pub(crate) branch: Option<String>,
    /// The tags, and the default branch.
    pub(crate) refs: BTreeMap<String, ObjectId>,
    /// The commits whose parents a shallow clone lacks, one on each line.
    pub(crate) shallow: String,
}

impl History {
    pub(crate) fn of_root(head: Snapshot) -> Self {
        Self { head, branch: Some("refs/heads/main".into()), refs: BTreeMap::new(), shallow: String::new() }
    }
}

impl Repository {
    /// The history up to the user's own commit under `start`.
    pub(crate) fn history(&self, start: &Snapshot) -> Result<History> {
        let Some(head) = self.committed_part_of(start)? else { return Ok(History::of_root(start.clone())) };
        let merged = format!("--merged={}", head.commit);
        let tags = self.git.call(["for-each-ref", "--format=%(refname) %(objectname)", &merged, "refs/tags"]).line()?;
        let tags = tags.lines().filter_map(|line| line.split_once(' '));
        let mut refs: BTreeMap<_, _> = tags.map(|(name, id)| (name.to_owned(), ObjectId::new(id))).collect();
        for branch in self.default_branches()? {
            let Some(shared) = self.git.call(["merge-base", head.commit.as_str(), &branch]).answer()? else { continue };
            refs.insert(branch, ObjectId::new(shared));
        }
        Ok(History {
            head,
            branch: self.current_branch()?,
            refs,
            shallow: std::fs::read_to_string(self.common.join("shallow")).unwrap_or_default(),
        })
    }
}
