//! Works out what the user's files become when a loop's work is applied to them.

use superloop_core::internal::{Globs, is_secret_file};
use superloop_protocol::{Applied, ObjectId, Origin, Snapshot};

use super::update::Update;
use super::{Change, Merge, Repository};
use crate::error::{ErrorKind, Result};
use crate::transaction::{Rename, Transaction};

impl Repository {
    /// Brings `work` into the checkout, with all that it rests on, merged with the user's own changes. If it fails,
    /// nothing has changed.
    pub(crate) fn apply(&self, origin: &Origin, work: &Snapshot, hidden: &Globs) -> Result<Applied> {
        self.apply_by(origin, work, hidden, &|from, to| std::fs::rename(from, to))
    }

    pub(super) fn apply_by(
        &self,
        origin: &Origin,
        work: &Snapshot,
        hidden: &Globs,
        rename: Rename<'_>,
    ) -> Result<Applied> {
        let transaction = Transaction::begin(&self.top)?;
        let current = self.checkout_tree(Some(&origin.start), &Globs::default())?;
        let (merged, includes_base) = self.merge_into(&current, &origin.start, work)?;

        // A submodule's files are in a repository of its own.
        let (submodules, changes): (Vec<_>, Vec<_>) =
            self.changes(&current, &merged)?.into_iter().partition(Change::is_submodule);
        let is_left_out_of_trees = |change: &Change| {
            let path = change.name();
            change.before.is_none()
                && (hidden.matches(&path) || origin.withheld.contains(&path) || is_secret_file(&path))
        };
        let own = self.changes(&work.tree, &merged)?.into_iter().filter(|change| !is_left_out_of_trees(change));

        let mut applied = Applied::default();
        applied.includes_base = includes_base;
        applied.differing = own.chain(submodules).map(|change| change.name()).collect();
        for change in &changes {
            let list = match (&change.before, &change.after) {
                (None, _) => &mut applied.added,
                (_, None) => &mut applied.deleted,
                _ => &mut applied.changed,
            };
            list.push(change.name());
        }
        if !changes.is_empty() {
            Update::plan(self, transaction, [&current, &merged], &changes)?.commit(rename)?;
            // The shell that ran us may be in it.
            let _ = std::fs::create_dir_all(self.top.join(&origin.folder));
        }
        Ok(applied)
    }

    /// The tree `current` with the work in it, and whether that took more than the loop's own changes.
    fn merge_into(&self, current: &ObjectId, start: &Snapshot, work: &Snapshot) -> Result<(ObjectId, bool)> {
        let Some((fork, base)) = self.missing_base(current, start)? else {
            let merge = self.merge_trees(&start.tree, current, &work.tree)?;
            return if merge.conflicts.is_empty() {
                Ok((merge.tree, false))
            } else {
                Err(ErrorKind::Conflict(merge.conflict_names()).into())
            };
        };
        let with_base = self.merge_trees(&fork, current, &base)?;
        if with_base.conflicts.is_empty() {
            let merge = self.merge_trees(&start.tree, &with_base.tree, &work.tree)?;
            if merge.conflicts.is_empty() {
                let without_base = self.merge_trees(&start.tree, current, &work.tree)?;
                return Ok((merge.tree.clone(), merge.tree != without_base.tree));
            }
        }
        // The checkout may have the work already, and so differ from its base in the same lines.
        match self.merge_trees(&fork, current, &work.tree)? {
            Merge { tree, conflicts } if conflicts.is_empty() => Ok((tree.clone(), tree != *current)),
            merge => Err(ErrorKind::BaseConflict { start: start.commit.clone(), files: merge.conflict_names() }.into()),
        }
    }

    /// What the loop started from and the checkout may lack, as the trees before and after it.
    fn missing_base(&self, current: &ObjectId, start: &Snapshot) -> Result<Option<(ObjectId, ObjectId)>> {
        if !self.is_users() {
            return Ok(None);
        }
        let committed = self.committed_part_of(start)?;
        let committed_tree = self.tree_or_empty(committed.as_ref())?;
        let fork = match &committed {
            Some(committed) => self.git.call(["merge-base", "HEAD", committed.commit.as_str()]).answer()?,
            None => None,
        };
        let fork = fork.map(|commit| self.snapshot_of(&commit)).transpose()?.flatten();
        let fork = self.tree_or_empty(fork.as_ref())?;

        // If some of the uncommitted changes are still there, the user has gone on with them, and what differs is their
        // own doing. If none is, they were stashed or left in another checkout.
        let uncommitted = self.changes(&committed_tree, &start.tree)?;
        let present = self.changes(&committed_tree, current)?;
        let is_continued = uncommitted.iter().any(|old| present.iter().any(|new| new.path == old.path));
        let base = if is_continued { committed_tree } else { start.tree.clone() };
        Ok((fork != base).then_some((fork, base)))
    }

    fn merge_trees(&self, base: &ObjectId, ours: &ObjectId, theirs: &ObjectId) -> Result<Merge> {
        let base = self.commit(base.clone(), None, "The base of a merge\n")?;
        let ours = self.commit(ours.clone(), Some(&base), "The checkout\n")?;
        self.merge(&ours, &self.commit(theirs.clone(), Some(&base), "The work\n")?)
    }
}
