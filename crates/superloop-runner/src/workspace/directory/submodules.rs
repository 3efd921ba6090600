//! Submodules are there to be read. A branch can hold only their commits, not edits to them.

use camino::{Utf8Path, Utf8PathBuf};
use superloop_protocol::{Digest, ObjectId};

use super::Workspace;
use crate::error::Result;
use crate::git::command::Git;
use crate::git::repository::Files;

struct Submodule {
    path: Utf8PathBuf,
    commit: ObjectId,
    /// Git on the user's checkout of it.
    git: Git,
}

impl Workspace<'_> {
    pub(super) fn restore_submodules(&self, tree: &ObjectId) -> Result<()> {
        self.submodules(tree)?.iter().try_for_each(|submodule| self.files_of(submodule)?.restore(&submodule.commit))
    }

    /// Each submodule of `tree` that was edited here, with the edits as a patch.
    pub(crate) fn submodule_edits(&self, tree: &ObjectId) -> Result<Vec<(Utf8PathBuf, Vec<u8>)>> {
        let mut edits = Vec::new();
        for submodule in self.submodules(tree)?.into_iter().filter(|submodule| self.top.join(&submodule.path).is_dir())
        {
            let diff = ["diff-index", "--patch", "--binary", "--ignore-submodules", submodule.commit.as_str()];
            let patch = self.files_of(&submodule)?.git.call(diff).bytes()?;
            edits.extend((!patch.is_empty()).then_some((submodule.path, patch)));
        }
        Ok(edits)
    }

    /// The submodules in which the user has uncommitted changes, which are not here.
    pub(crate) fn dirty_submodules(&self, tree: &ObjectId) -> Result<Vec<Utf8PathBuf>> {
        let status =
            |git: &Git| git.call(["--no-optional-locks", "status", "--porcelain", "--untracked-files=no"]).line();
        let dirty =
            self.submodules(tree)?.into_iter().filter(|submodule| status(&submodule.git).is_ok_and(|s| !s.is_empty()));
        Ok(dirty.map(|submodule| submodule.path).collect())
    }

    fn files_of(&self, Submodule { path, git, .. }: &Submodule) -> Result<Files> {
        let index = format!("index-{:.12}", Digest::of_bytes(path.as_str().as_bytes()));
        self.files_at(git, &self.top.join(path), &index, Vec::new())
    }

    fn submodules(&self, tree: &ObjectId) -> Result<Vec<Submodule>> {
        let has_any = self.repository.tree(tree)?.has_submodules;
        if has_any { self.submodules_under("".into(), &self.repository.git, tree) } else { Ok(Vec::new()) }
    }

    /// Those whose commit the user's checkout has, outer ones first.
    fn submodules_under(&self, prefix: &Utf8Path, git: &Git, tree: &ObjectId) -> Result<Vec<Submodule>> {
        let mut submodules = Vec::new();
        for entry in git.call(["ls-tree", "-r", "-d", "-z", "--full-tree", tree.as_str()]).paths()? {
            let link = entry.to_str().and_then(|entry| entry.strip_prefix("160000 commit ")?.split_once('\t'));
            let Some((commit, path)) = link else { continue };
            let (commit, path) = (ObjectId::new(commit), prefix.join(path));
            let original = self.repository.top.join(&path);
            let git = Git::at(&original, self.environment).with("GIT_DIR", original.join(".git"));
            if original.is_dir() && git.call(["cat-file", "-e", commit.as_str()]).answer()?.is_some() {
                let inner = self.submodules_under(&path, &git, &commit)?;
                submodules.push(Submodule { path, commit, git });
                submodules.extend(inner);
            }
        }
        Ok(submodules)
    }
}
