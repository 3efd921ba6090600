//! Reads the user's checkout. Their index is only ever copied.

use camino::Utf8Path;
use superloop_core::internal::{Globs, gains_secret, is_secret_file, secrets_in_file};
use superloop_protocol::{ObjectId, Snapshot};
use tempfile::TempDir;

use super::Repository;
use super::changes::Change;
use super::files::Files;
use crate::error::{Context, ErrorKind, Result};
use crate::git::command::Git;
use crate::sys::disk::copy_with_time;
use crate::sys::secrets::Secrets;
use crate::sys::transaction::Transaction;

/// The subject of the commit that holds the user's uncommitted changes.
const UNCOMMITTED: &str = "Keep the files that were uncommitted when the loop began";

/// The state that git keeps while each of these commands is in progress.
const OPERATIONS: [(&str, &str); 5] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
];

/// What a loop can start from.
pub(crate) struct Start {
    pub(crate) snapshot: Snapshot,
    /// The files with an uncommitted secret. A new one is left out, and an edited one has a mask in its place.
    pub(crate) withheld: Vec<String>,
}

impl From<Snapshot> for Start {
    fn from(snapshot: Snapshot) -> Self {
        Self { snapshot, withheld: Vec::new() }
    }
}

impl Repository {
    /// The checkout as it stands: `HEAD`, with one more commit if anything is uncommitted. Secrets, and untracked files
    /// that are `hidden`, stay out of it, and so out of the final branch.
    pub(crate) fn snapshot_checkout(&self, hidden: &Globs, secrets: &Secrets) -> Result<Start> {
        let _none_is_half_done = Transaction::begin(&self.top)?;
        let tree = self.checkout_tree(None, hidden)?;
        let head = self.snapshot_of("HEAD")?;
        if let Some(head) = head.as_ref().filter(|head| head.tree == tree) {
            return Ok(head.clone().into());
        }
        self.refuse_if_unfinished()?;
        let committed = self.tree_or_empty(head.as_ref())?;
        let (withheld, found) = self.secret_changes(&committed, &tree, secrets)?;
        let mut entries = Vec::new();
        for change in &withheld {
            // The rest of an edited file may be needed to judge the work.
            let is_edit = change.before.is_some() && !is_secret_file(&change.name());
            let masked = change.after.as_ref().filter(|_| is_edit).map(|file| self.masked(file, &found)).transpose()?;
            entries.push((&change.path, masked.or(change.before.clone())));
        }
        let tree = self.with_entries(&tree, entries.iter().map(|(path, entry)| (*path, entry.as_ref())))?;
        let snapshot = self.commit(tree, head.as_ref(), &format!("{UNCOMMITTED}\n"))?;
        Ok(Start { snapshot, withheld: withheld.iter().map(Change::name).collect() })
    }

    /// The checkout for a verdict, which publishes nothing. Only files such as `.env` stay out of it, so that a source
    /// with a token is judged like any other. Also returns the paths of such sources.
    pub(crate) fn snapshot_to_judge(&self, hidden: &Globs, secrets: &Secrets) -> Result<(Start, Vec<String>)> {
        let Start { mut snapshot, withheld } = self.snapshot_checkout(hidden, secrets)?;
        let (withheld, sources): (Vec<_>, Vec<_>) = withheld.into_iter().partition(|path| is_secret_file(path));
        if !sources.is_empty() {
            let mut missing = self.changes(&snapshot.tree, &self.checkout_tree(None, hidden)?)?;
            missing.retain(|change| sources.contains(&change.name()));
            let tree = self.with_entries(&snapshot.tree, missing.iter().map(|it| (&it.path, it.after.as_ref())))?;
            snapshot = self.commit(tree, self.snapshot_of("HEAD")?.as_ref(), &format!("{UNCOMMITTED}\n"))?;
        }
        Ok((Start { snapshot, withheld }, sources))
    }

    /// What a commit made now would hold. Git names the `index` to its hooks, since `git commit -a` has its own.
    pub(crate) fn snapshot_staged(&self, index: Option<&Utf8Path>) -> Result<Snapshot> {
        let (git, _scratch) = self.with_scratch_index(index.or(self.index().as_deref()).filter(|it| it.exists()))?;
        let tree = git.call(["write-tree"]).id()?;
        self.commit(tree, self.snapshot_of("HEAD")?.as_ref(), &format!("{UNCOMMITTED}\n"))
    }

    pub(crate) fn has_uncommitted_files(&self) -> Result<bool> {
        Ok(!self.git.with("GIT_OPTIONAL_LOCKS", "0").call(["status", "--porcelain"]).bytes()?.is_empty())
    }

    /// Returns the user's last commit, which unattended work starts from.
    pub(crate) fn last_commit(&self) -> Result<Snapshot> {
        self.refuse_if_unfinished()?;
        let unborn = || {
            ErrorKind::Usage("unattended work starts from a commit, and there is none; commit your files first".into())
        };
        Ok(self.snapshot_of("HEAD")?.ok_or_else(unborn)?)
    }

    /// The changes from one tree to another that add a secret, and all the secrets that were looked for.
    fn secret_changes(&self, from: &ObjectId, to: &ObjectId, secrets: &Secrets) -> Result<(Vec<Change>, Secrets)> {
        let found = Secrets::default();
        let mut changes = self.changes(from, to)?;
        changes.retain(|change| change.after.is_some() && !change.is_submodule());
        let is_new_secret_file = |change: &Change| change.before.is_none() && is_secret_file(&change.name());
        // Nothing leaves a folder without git, and the work may be to take a key out of its code.
        if !self.is_users() {
            changes.retain(is_new_secret_file);
            return Ok((changes, found));
        }
        let named: Vec<_> = changes.iter().map(Change::name).filter(|path| is_secret_file(path)).collect();
        let known = [secrets.values(), self.local_secrets([from, to], &named, &Globs::default())?].concat();
        let texts = self.texts(changes.iter().flat_map(Change::entries))?;
        changes.retain(|change| {
            let [before, after] = change.texts(&texts);
            let is_secret = is_new_secret_file(change) || gains_secret(&change.name(), before, after, &known);
            if is_secret {
                found.add(secrets_in_file(&change.name(), after).into_iter().filter(|secret| !before.contains(secret)));
            }
            is_secret
        });
        found.add(known);
        Ok((changes, found))
    }

    /// All that is in the checkout, but for ignored files and untracked ones that are `hidden`. Where the user has no
    /// index, the files of `known` count as tracked.
    pub(super) fn checkout_tree(&self, known: Option<&Snapshot>, hidden: &Globs) -> Result<ObjectId> {
        let index = self.index();
        let (git, _scratch) = self.with_scratch_index(index.as_deref())?;
        if index.is_some() {
            // Adding a file that has conflict markers would pass for resolving it.
            if !git.call(["ls-files", "--unmerged"]).bytes()?.is_empty() {
                return Err(ErrorKind::Unfinished(self.operation()).into());
            }
        } else if let Some(known) = known {
            git.call(["read-tree", known.tree.as_str()]).run()?;
        }
        let mut files = Files { git, aside: Vec::new(), absorbs_repositories: !self.is_users() };
        if !hidden.is_empty() {
            files.aside =
                files.untracked()?.into_iter().filter(|path| hidden.matches(&path.to_string_lossy())).collect();
        }
        files.snapshot()
    }

    /// Git on the checkout, with a copy of `index` or else an empty one. That index lasts as long as the directory.
    pub(super) fn with_scratch_index(&self, index: Option<&Utf8Path>) -> Result<(Git, TempDir)> {
        let scratch = TempDir::new().cannot("create", "a temporary directory")?;
        let copy = scratch.path().join("index");
        if let Some(index) = index {
            copy_with_time(index.as_ref(), &copy).cannot("copy", index)?;
        }
        Ok((self.git.on(&self.top, &copy), scratch))
    }

    /// The git command that the user is in the middle of.
    fn operation(&self) -> Option<&'static str> {
        OPERATIONS
            .into_iter()
            .find(|(file, _)| self.is_users() && self.dir.join(file).exists())
            .map(|(_, command)| command)
    }

    pub(super) fn refuse_if_unfinished(&self) -> Result<()> {
        self.operation().map_or(Ok(()), |command| Err(ErrorKind::Unfinished(Some(command)).into()))
    }

    /// The user's own commit under a loop's start, unless they had none.
    pub(super) fn committed_part_of(&self, start: &Snapshot) -> Result<Option<Snapshot>> {
        if self.holds_uncommitted_files(&start.commit)? {
            return self.snapshot_of(&format!("{}^", start.commit));
        }
        Ok(Some(start.clone()))
    }

    pub(super) fn holds_uncommitted_files(&self, commit: &ObjectId) -> Result<bool> {
        Ok(!self.uncommitted_commits(&[&format!("{commit}^!")])?.is_empty())
    }

    /// Of these revisions, the commits that a loop has made out of uncommitted changes.
    fn uncommitted_commits(&self, revisions: &[&str]) -> Result<Vec<String>> {
        let search = ["rev-list", "--basic-regexp", &format!("--grep=^{UNCOMMITTED}$")];
        Ok(self.git.call([&search[..], revisions, &["--"]].concat()).line()?.lines().map(str::to_owned).collect())
    }

    /// The files that such commits change, and those among them that gain a secret.
    pub(crate) fn uncommitted_in(&self, revisions: &[&str]) -> Result<Uncommitted> {
        let mut found = Uncommitted::default();
        for commit in self.uncommitted_commits(revisions)? {
            let parent = self.tree_or_empty(self.snapshot_of(&format!("{commit}^"))?.as_ref())?;
            let commit = ObjectId::new(commit);
            found.files.extend(self.changes(&parent, &commit)?.iter().map(Change::name));
            found
                .secrets
                .extend(self.secret_changes(&parent, &commit, &Secrets::default())?.0.iter().map(Change::name));
        }
        Ok(found)
    }
}

/// The files of a branch that the user had never committed.
#[derive(Default)]
pub(crate) struct Uncommitted {
    pub(crate) files: Vec<String>,
    /// The files that gain a secret, which an earlier release also committed.
    pub(crate) secrets: Vec<String>,
}
