//! What differs between two trees, file by file.

use std::collections::HashMap;
use std::path::PathBuf;

use superloop_core::TreeEntry;
use superloop_protocol::{ObjectId, Snapshot};

use super::Repository;
use crate::error::Result;

pub(crate) struct Change {
    pub(crate) path: PathBuf,
    pub(crate) before: Option<TreeEntry>,
    pub(crate) after: Option<TreeEntry>,
}

impl Change {
    /// Returns the path for display.
    pub(crate) fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &TreeEntry> {
        self.before.iter().chain(&self.after)
    }

    pub(crate) fn is_submodule(&self) -> bool {
        self.entries().any(TreeEntry::is_submodule)
    }

    /// Its text before and after, out of those that [`Repository::texts`] has read.
    pub(crate) fn texts<'a>(&self, texts: &'a HashMap<ObjectId, String>) -> [&'a str; 2] {
        [&self.before, &self.after]
            .map(|entry| entry.as_ref().and_then(|entry| texts.get(&entry.id)).map_or("", String::as_str))
    }
}

impl Repository {
    pub(crate) fn changes(&self, from: &ObjectId, to: &ObjectId) -> Result<Vec<Change>> {
        if from == to {
            return Ok(Vec::new());
        }
        let fields = self.diff(from, to, &["-z", "--raw", "--no-abbrev", "--ignore-submodules=none"]).paths()?;
        let change = |[header, path]: &[PathBuf; 2]| {
            let header: Vec<_> = header.to_str()?.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old, new, _status] = header[..] else { return None };
            let entry = |mode, id| {
                let mode = u32::from_str_radix(mode, 8).ok().filter(|mode| *mode != 0)?;
                Some(TreeEntry { mode, id: ObjectId::new(id) })
            };
            Some(Change { path: path.clone(), before: entry(old_mode, old), after: entry(new_mode, new) })
        };
        Ok(fields.as_chunks().0.iter().filter_map(change).collect())
    }

    /// The old and the new path of each file that moved.
    pub(super) fn renames(&self, from: &ObjectId, to: &ObjectId) -> Result<Vec<(PathBuf, PathBuf)>> {
        let fields = self.diff(from, to, &["-z", "--name-status", "--find-renames", "--diff-filter=R"]).paths()?;
        Ok(fields.as_chunks().0.iter().map(|[_status, old, new]| (old.clone(), new.clone())).collect())
    }

    /// A repository has no commit at first, and a first commit has no parent.
    pub(super) fn tree_or_empty(&self, snapshot: Option<&Snapshot>) -> Result<ObjectId> {
        match snapshot {
            Some(snapshot) => Ok(snapshot.tree.clone()),
            None => self.git.call(["mktree"]).input(b"")?.id(),
        }
    }
}
