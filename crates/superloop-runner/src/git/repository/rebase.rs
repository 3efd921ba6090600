//! Replays a loop's commits on another one without touching any checkout, and moves its branch once they are proven.

use superloop_core::internal::without_trailer;
use superloop_protocol::{ObjectId, Origin, RebaseConflict, Snapshot};

use super::Repository;
use super::commits::Commit;
use crate::error::{ErrorKind, Result};
use crate::git::command::Git;
use crate::sys::environment::Environment;

pub(crate) struct Replay {
    /// What the loop's own work now builds on, which includes that of any earlier loop.
    pub(crate) start: Snapshot,
    pub(crate) head: Snapshot,
    pub(crate) conflict: Option<RebaseConflict>,
}

impl Repository {
    /// Replays the commits that `tip` has gained since the `origin`'s base. One whose change `onto` has is dropped.
    pub(crate) fn replay(&self, origin: &Origin, tip: &Snapshot, onto: &Snapshot) -> Result<Replay> {
        let base = match &origin.base {
            Some(base) => Some(base.commit.clone()),
            None => self.committed_part_of(&origin.start)?.map(|base| base.commit),
        };
        let commits = self.commits(&tip.commit, &Vec::from_iter(base.iter().chain([&onto.commit])))?;
        let has_merge = self.has_merge_since(base.as_ref(), tip, onto)?;
        let is_in_place = has_merge || commits.first().is_none_or(|first| first.parent.as_ref() == Some(&onto.commit));
        let mut replay = Replay { start: onto.clone(), head: onto.clone(), conflict: None };
        if is_in_place && self.is_ancestor(&onto.commit, &tip.commit)? {
            if !has_merge && commits.iter().any(|commit| commit.id == origin.start.commit) {
                replay.start = origin.start.clone();
            }
            return Ok(Replay { head: tip.clone(), ..replay });
        }
        // A merge may have changes of its own, which only the branch as a whole holds.
        if has_merge {
            return self.squash(&commits, self.merge_base(tip, &[onto.commit.to_string()])?.tree, tip, replay);
        }

        for (index, commit) in commits.iter().enumerate() {
            let parent = commit.parent.as_ref().map(|parent| self.revision(parent.as_str())).transpose()?;
            let before = self.tree_or_empty(parent.as_ref())?;
            let merge = self.merge_trees(&before, &replay.head.tree, &commit.tree)?;
            if !merge.conflicts.is_empty() {
                return self.squash(&commits[index..], before, tip, replay);
            }
            replay.head = self.pick(commit.clone(), merge.tree, &replay.head)?;
            if commit.id == origin.start.commit {
                replay.start = replay.head.clone();
            }
        }
        Ok(replay)
    }

    fn has_merge_since(&self, base: Option<&ObjectId>, tip: &Snapshot, onto: &Snapshot) -> Result<bool> {
        let merges = ["rev-list", "--merges", "--ignore-missing", tip.commit.as_str(), "--not", onto.commit.as_str()];
        Ok(!self.git.call(merges.into_iter().chain(base.map(ObjectId::as_str))).line()?.is_empty())
    }

    /// Adds all that has changed from the tree `before` to `tip` as one commit, so that a conflict is resolved once.
    fn squash(&self, commits: &[Commit], before: ObjectId, tip: &Snapshot, mut replay: Replay) -> Result<Replay> {
        let merge = self.merge_trees(&before, &replay.head.tree, &tip.tree)?;
        let message = Vec::from_iter(commits.iter().map(|commit| without_trailer(&commit.message))).join("\n\n") + "\n";
        if merge.conflicts.is_empty() {
            let mut whole = self.read_commit(&tip.commit)?;
            whole.message = message;
            replay.head = self.pick(whole, merge.tree, &replay.head)?;
        } else {
            let files = merge.conflict_names();
            let work = self.commit(merge.tree, Some(&replay.head), &message)?;
            replay.conflict = Some(RebaseConflict { work, files, message });
        }
        Ok(replay)
    }

    fn pick(&self, mut commit: Commit, tree: ObjectId, parent: &Snapshot) -> Result<Snapshot> {
        if tree == parent.tree {
            return Ok(parent.clone());
        }
        commit.tree = tree.clone();
        commit.parent = Some(parent.commit.clone());
        Ok(Snapshot { commit: self.write_as_user(&commit)?, tree })
    }

    /// Moves a branch that is still at `from`. Where it is checked out, the files follow, as they would in a rebase.
    pub(crate) fn move_branch(
        &self,
        branch: &str,
        from: &ObjectId,
        to: &ObjectId,
        environment: &Environment,
    ) -> Result<()> {
        let reference = format!("refs/heads/{branch}");
        match self.resolve(&reference)? {
            None => return self.create_branch(branch, to),
            Some(tip) if tip == *to => return Ok(()),
            Some(tip) if tip != *from => return Err(ErrorKind::BranchEdited(branch.to_owned()).into()),
            Some(_) => {}
        }
        let checkout = self.git.call(["for-each-ref", "--format=%(worktreepath)", &reference]).line()?;
        if checkout.is_empty() {
            let update = ["update-ref", "-m", "loopctl rebase", &reference, to.as_str(), from.as_str()];
            return self.git.call(update).run();
        }
        let git = Git::at(&checkout, environment);
        git.call(["update-index", "-q", "--refresh"]).answer()?;
        let moved = git.call(["reset", "--quiet", "--keep", to.as_str()]).run();
        moved.map_err(|error| ErrorKind::BranchInUse { checkout, reason: error.to_string() }.into())
    }
}
