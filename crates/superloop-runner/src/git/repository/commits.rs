//! Reads commits, and writes them again with another tree, parent or message.

use superloop_protocol::{ObjectId, Snapshot};

use super::Repository;
use crate::error::Result;

#[derive(Clone)]
pub(crate) struct Commit {
    pub(crate) id: ObjectId,
    pub(crate) tree: ObjectId,
    /// The first parent.
    pub(crate) parent: Option<ObjectId>,
    pub(crate) message: String,
    /// As git stores it: `NAME <EMAIL> TIME ZONE`.
    author: String,
    pub(super) is_signed: bool,
}

impl Repository {
    /// The commits that `tip` has and none of the `excluded` has, oldest first and without merges.
    pub(crate) fn commits(&self, tip: &ObjectId, excluded: &[&ObjectId]) -> Result<Vec<Commit>> {
        let list = ["rev-list", "--reverse", "--topo-order", "--no-merges", "--ignore-missing", tip.as_str(), "--not"];
        let ids = self.git.call(list.into_iter().chain(excluded.iter().map(|id| id.as_str()))).line()?;
        ids.lines().map(|id| self.read_commit(&ObjectId::new(id))).collect()
    }

    pub(super) fn read_commit(&self, id: &ObjectId) -> Result<Commit> {
        let text = self.git.call(["cat-file", "commit", id.as_str()]).line()?;
        let (headers, message) = text.split_once("\n\n").unwrap_or((&text, ""));
        let header = |name: &str| headers.lines().find_map(|line| line.strip_prefix(name));
        Ok(Commit {
            id: id.clone(),
            tree: ObjectId::new(header("tree ").unwrap_or_default()),
            parent: header("parent ").map(ObjectId::new),
            message: format!("{message}\n"),
            author: header("author ").unwrap_or_default().to_owned(),
            is_signed: header("gpgsig").is_some(),
        })
    }

    /// Whether the user signs every commit.
    pub(super) fn signs_commits(&self) -> Result<bool> {
        Ok(self.git.call(["config", "--type=bool", "commit.gpgSign"]).answer()?.is_some_and(|value| value == "true"))
    }

    /// Writes a commit with this tree, parent, message and author.
    pub(super) fn write_commit(&self, commit: &Commit, is_signed: bool) -> Result<ObjectId> {
        let (name, rest) = commit.author.split_once(" <").unwrap_or_default();
        let (email, date) = rest.split_once("> ").unwrap_or_default();
        let git = self.with_identity()?.with("GIT_AUTHOR_NAME", name).with("GIT_AUTHOR_EMAIL", email);
        let mut arguments = vec!["commit-tree", commit.tree.as_str()];
        arguments.extend(commit.parent.iter().flat_map(|parent| ["-p", parent.as_str()]));
        arguments.extend(is_signed.then_some("--gpg-sign"));
        let create = git.with("GIT_AUTHOR_DATE", format!("@{date}")).call(arguments);
        create.in_foreground().input(commit.message.as_bytes())?.id()
    }

    /// Signs the commit if the user signs theirs. A key that cannot be used is reported when the work is handed over.
    pub(super) fn write_as_user(&self, commit: &Commit) -> Result<ObjectId> {
        self.write_commit(commit, self.signs_commits()?).or_else(|_| self.write_commit(commit, false))
    }

    /// A commit of ours, signed as the user's own would be.
    pub(crate) fn signed(&self, start: Snapshot) -> Result<Snapshot> {
        if !self.signs_commits()? {
            return Ok(start);
        }
        Ok(Snapshot { commit: self.write_as_user(&self.read_commit(&start.commit)?)?, ..start })
    }
}
