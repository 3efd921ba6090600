//! Reads the user's checkout and, when they ask, writes to it. Their index is only ever copied.

use superloop_core::internal::Globs;
use superloop_protocol::Snapshot;
use tempfile::TempDir;

use super::{Files, Repository};
use crate::disk::copy_with_time;
use crate::error::{Context, Fault, Result};

impl Repository {
    /// The checkout as it stands: `HEAD`, with one more commit if anything is uncommitted.
    /// Untracked files that are `hidden` stay out of it, and so out of the final branch.
    pub(crate) fn snapshot_checkout(&self, hidden: &Globs) -> Result<Snapshot> {
        let (mut files, _index) = self.checkout(None)?;
        if !hidden.is_empty() {
            files.aside =
                files.untracked()?.into_iter().filter(|path| hidden.matches(&path.to_string_lossy())).collect();
        }
        let head = self.snapshot_of("HEAD")?;
        self.commit(files.snapshot()?, head.as_ref(), "Keep the files that were uncommitted when the loop began\n")
    }

    /// Brings the changes from `start` to `work` into the checkout, merged with what the user has
    /// done since, and returns the paths that changed. On a conflict nothing does.
    pub(crate) fn apply(&self, start: &Snapshot, work: &Snapshot) -> Result<Vec<String>> {
        let (files, _index) = self.checkout(Some(start))?;
        let current = self.commit(files.snapshot()?, Some(start), "The checkout\n")?;
        let mut merge = self.merge(&current, work)?;
        let shown = |paths: Vec<std::path::PathBuf>| paths.iter().map(|path| path.display().to_string()).collect();
        // An ignored file is in no snapshot, so overwriting it could not be undone.
        let added = self.diff(&current.tree, &merge.tree, &["-z", "--name-only", "--diff-filter=A"]).paths()?;
        let is_file = |path: &_| self.top.as_std_path().join(path).symlink_metadata().is_ok_and(|meta| !meta.is_dir());
        merge.conflicts.extend(added.into_iter().filter(is_file));
        if !merge.conflicts.is_empty() {
            return Err(Fault::Conflict(shown(merge.conflicts)).into());
        }
        files.git.call(["read-tree", "-m", "-u", current.tree.as_str(), merge.tree.as_str()]).run()?;
        self.diff(&current.tree, &merge.tree, &["-z", "--name-only"]).paths().map(shown)
    }

    /// The user's files, with a scratch index that knows which are tracked: a copy of their own
    /// or, where they have none, that of `known`.
    fn checkout(&self, known: Option<&Snapshot>) -> Result<(Files, TempDir)> {
        let scratch = TempDir::new().cannot("create", "a temporary directory")?;
        let copy = scratch.path().join("index");
        let git = self.git.on(&self.top, &copy);
        if let Some(index) = self.index.as_ref().filter(|index| index.exists()) {
            copy_with_time(index.as_ref(), &copy).cannot("copy", index)?;
        } else if let Some(known) = known {
            git.call(["read-tree", known.tree.as_str()]).run()?;
        }
        Ok((Files { git, aside: Vec::new(), absorbs_repositories: !self.is_users() }, scratch))
    }
}
