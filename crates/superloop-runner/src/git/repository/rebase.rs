//! Replays a loop's commits on another one without touching any checkout, and moves its branch once they are proven.

use superloop_core::Edit;
use superloop_core::internal::{has_conflict_markers, without_trailer};
use superloop_protocol::{ObjectId, Origin, RebaseConflict, Snapshot};

use super::commits::Commit;
use super::{Merge, Repository};
use crate::error::{ErrorKind, Result};
use crate::git::command::Git;
use crate::sys::environment::Environment;

const REMOVED: &str = "(This side has removed or moved the file.)";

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
            let mut merge = self.merge_trees(&before, &replay.head.tree, &commit.tree)?;
            if !merge.conflicts.is_empty() {
                if !self.holds_uncommitted_files(&commit.id)? {
                    return self.squash(&commits[index..], before, tip, replay);
                }
                // What the user has committed since takes the place of their draft of it.
                let committed = self.tree(&replay.head.tree)?;
                let versions =
                    merge.conflicts.iter().map(|path| (path, committed.listing.get(&*path.to_string_lossy())));
                merge.tree = self.with_entries(&merge.tree, versions)?;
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
            let work = self.commit(self.with_markers(&merge, &replay.head, tip)?, Some(&replay.head), &message)?;
            replay.conflict = Some(RebaseConflict { work, files, message });
        }
        Ok(replay)
    }

    /// Git marks no conflict in a file that one side has removed, so that would pass for resolved.
    fn with_markers(&self, merge: &Merge, base: &Snapshot, tip: &Snapshot) -> Result<ObjectId> {
        let (merged, in_base, in_work) = (self.tree(&merge.tree)?, self.tree(&base.tree)?, self.tree(&tip.tree)?);
        let mut edits = Vec::new();
        for path in merge.conflict_names() {
            let Some(file) = merged.listing.get(&path) else { continue };
            let is_regular = !file.is_link() && !file.is_submodule();
            let bytes = if is_regular { self.blob(&file.id)? } else { Vec::new() };
            if has_conflict_markers(&String::from_utf8_lossy(&bytes)) {
                continue;
            }
            let text = String::from_utf8(bytes).ok().filter(|text| is_regular && !text.contains('\0'));
            let (ours, theirs) = match (text, in_base.listing.get(&path), in_work.listing.get(&path)) {
                (Some(text), Some(_), None) => (text, REMOVED.to_owned()),
                (Some(text), None, Some(_)) => (REMOVED.to_owned(), text),
                _ => {
                    let advice = "rebase the branch with git, and then run `loopctl rebase` again";
                    let message = format!("both sides have changed {path}, which no worker can merge; {advice}");
                    return Err(ErrorKind::Usage(message).into());
                }
            };
            let [ours, theirs] = [ours.trim_end(), theirs.trim_end()];
            let marked = format!("<<<<<<< {}\n{ours}\n=======\n{theirs}\n>>>>>>> {}\n", base.commit, tip.commit);
            edits.push((path, Edit::Write(marked)));
        }
        self.edited(&merge.tree, &edits, &[&merged])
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
        // The checkout would make git forget a merge that the user is in the middle of.
        Self::enclosing(checkout.as_ref(), environment)?.iter().try_for_each(Self::refuse_if_unfinished)?;
        let git = Git::at(&checkout, environment);
        git.call(["update-index", "-q", "--refresh"]).answer()?;
        // Unlike `reset --keep`, this keeps what the user has staged.
        let moved = git.call(["checkout", "--quiet", "--no-overwrite-ignore", "-B", branch, to.as_str(), "--"]).run();
        moved.map_err(|error| ErrorKind::BranchInUse { checkout, reason: error.to_string() }.into())
    }
}
