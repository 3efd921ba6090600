//! Keeps hidden files out of a workspace. Every tree on record is whole: they are taken out on the way
//! in, and put back on the way out.

use superloop_core::Edit;
use superloop_protocol::ObjectId;

use super::Workspace;
use crate::error::Result;

impl Workspace<'_> {
    /// No ref keeps this tree from `git gc`, so it is made anew for each use.
    pub(super) fn without_hidden(&self, id: &ObjectId) -> Result<ObjectId> {
        if self.hidden.is_empty() {
            return Ok(id.clone());
        }
        let tree = self.repository.tree(id)?;
        let hidden = tree.listing.keys().filter(|path| self.hidden.matches(path));
        self.repository.edited(id, &hidden.map(|path| (path.clone(), Edit::Remove)).collect::<Vec<_>>(), &[&tree])
    }

    /// Restores the hidden files. A file that the worker put in the place of one stays, so that the gate's rules reject
    /// it.
    pub(super) fn with_hidden(&self, id: &ObjectId) -> Result<ObjectId> {
        if self.hidden.is_empty() {
            return Ok(id.clone());
        }
        let (start, work) = (self.repository.tree(&self.origin.start.tree)?, self.repository.tree(id)?);
        let absent =
            start.listing.iter().filter(|(path, _)| self.hidden.matches(path) && !work.listing.contains_key(*path));
        let edits: Vec<_> = absent.map(|(path, entry)| (path.clone(), Edit::Restore(entry.clone()))).collect();
        self.repository.edited(id, &edits, &[&start])
    }
}
