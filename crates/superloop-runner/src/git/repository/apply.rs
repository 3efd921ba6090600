//! Works out what the user's files become when a loop's work is applied to them.

use superloop_core::internal::{Globs, is_secret_file};
use superloop_protocol::{Applied, ObjectId, Origin, Snapshot};

use super::changes::Change;
use super::update::Update;
use super::{Merge, Repository};
use crate::error::{ErrorKind, Result};
use crate::sys::transaction::{Rename, Transaction};

impl Repository {
    /// Merges `work`, and the commits that it builds on, with the user's own changes in the checkout. On failure,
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
        let alone = self.merge_trees(&start.tree, current, &work.tree)?;
        if let Some((fork, base)) = self.missing_commits(start)? {
            let with_base = self.merge_trees(&fork, current, &base.tree)?;
            let merge = self.merge_trees(&start.tree, &with_base.tree, &work.tree)?;
            if with_base.conflicts.is_empty() && merge.conflicts.is_empty() {
                return Ok((merge.tree.clone(), merge.tree != alone.tree));
            }
            // The checkout may have the work already, and so differ from its base in the same lines.
            let whole = self.merge_trees(&fork, current, &work.tree)?;
            if whole.conflicts.is_empty() {
                return Ok((whole.tree.clone(), whole.tree != *current));
            }
            if !self.was_rewritten(&base.commit)? {
                return Err(ErrorKind::BaseConflict { start: base.commit, files: whole.conflict_names() }.into());
            }
        }
        if alone.conflicts.is_empty() {
            Ok((alone.tree, false))
        } else {
            Err(ErrorKind::Conflict(alone.conflict_names()).into())
        }
    }

    /// If `HEAD` lacks commits that the loop started from: the tree where they fork off, and the last of them.
    /// Uncommitted changes are not among them, since the user may have dropped or stashed those on purpose.
    fn missing_commits(&self, start: &Snapshot) -> Result<Option<(ObjectId, Snapshot)>> {
        let base = if self.is_users() { self.committed_part_of(start)? } else { None };
        let Some(base) = base else { return Ok(None) };
        let fork = self.git.call(["merge-base", "HEAD", base.commit.as_str()]).answer()?;
        let fork = fork.map(|commit| self.snapshot_of(&commit)).transpose()?.flatten();
        let fork = self.tree_or_empty(fork.as_ref())?;
        Ok((fork != base.tree).then_some((fork, base)))
    }

    /// Whether the present branch was once at this commit, which the user has since amended or rebased.
    fn was_rewritten(&self, commit: &ObjectId) -> Result<bool> {
        let Some(branch) = self.current_branch()? else { return Ok(false) };
        let earlier = self.git.call(["rev-list", "--walk-reflogs", &branch]).answer()?.unwrap_or_default();
        Ok(earlier.contains(commit.as_str()))
    }

    pub(super) fn merge_trees(&self, base: &ObjectId, ours: &ObjectId, theirs: &ObjectId) -> Result<Merge> {
        let base = self.commit(base.clone(), None, "The base of a merge\n")?;
        let ours = self.commit(ours.clone(), Some(&base), "The checkout\n")?;
        self.merge(&ours, &self.commit(theirs.clone(), Some(&base), "The work\n")?)
    }
}
