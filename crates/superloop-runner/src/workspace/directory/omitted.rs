//! Keeps out of a workspace the files that are hidden, and those that the user's sparse checkout lacks.
//!
//! Every tree on record is whole: they are taken out on the way in, and put back on the way out.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use superloop_core::Edit;
use superloop_protocol::ObjectId;

use super::{SPARSE, Workspace};
use crate::error::Result;

impl Workspace<'_> {
    /// The part of a tree that is here. No ref keeps it from `git gc`, so it is made anew for each use.
    pub(super) fn present(&self, id: &ObjectId) -> Result<ObjectId> {
        let sparse = self.sparse_in(id)?;
        let removals: Vec<_> = sparse.iter().map(|path| (path.display().to_string(), Edit::Remove)).collect();
        self.repository.edited(&self.without_hidden(id)?, &removals, &[])
    }

    pub(super) fn without_hidden(&self, id: &ObjectId) -> Result<ObjectId> {
        if self.hidden.is_empty() {
            return Ok(id.clone());
        }
        let tree = self.repository.tree(id)?;
        let hidden = tree.listing.keys().filter(|path| self.hidden.matches(path));
        self.repository.edited(id, &hidden.map(|path| (path.clone(), Edit::Remove)).collect::<Vec<_>>(), &[&tree])
    }

    /// The files of a tree that the sparse checkout lacks. One that the work has changed is always here to be checked.
    pub(super) fn sparse_in(&self, id: &ObjectId) -> Result<Vec<PathBuf>> {
        let sparse = &self.survey()?.sparse;
        if sparse.is_empty() {
            return Ok(Vec::new());
        }
        let (start, tree) = (self.repository.tree(&self.origin.start.tree)?, self.repository.tree(id)?);
        let is_unchanged =
            |path: &&String| tree.listing.get(*path).is_some_and(|it| start.listing.get(*path) == Some(it));
        Ok(sparse.iter().filter(is_unchanged).map(PathBuf::from).collect())
    }

    /// Puts the omitted files back. A file that the worker put in the place of one stays, for the gate to judge.
    pub(super) fn completed(&self, id: &ObjectId) -> Result<ObjectId> {
        let sparse: HashSet<_> = self.list(SPARSE).into_iter().collect();
        if self.hidden.is_empty() && sparse.is_empty() {
            return Ok(id.clone());
        }
        let (start, work) = (self.repository.tree(&self.origin.start.tree)?, self.repository.tree(id)?);
        let is_omitted = |path: &str| self.hidden.matches(path) || sparse.contains(Path::new(path));
        let absent = start.listing.iter().filter(|(path, _)| is_omitted(path) && !work.listing.contains_key(*path));
        let edits: Vec<_> = absent.map(|(path, entry)| (path.clone(), Edit::Restore(entry.clone()))).collect();
        self.repository.edited(id, &edits, &[&start])
    }
}
