//! The repository inside a workspace, which looks as the user's would just before a commit.
//!
//! The engine never runs git in it after an agent or a check has. It is written by hand, since it is made anew for each turn and check.

use std::fs::{self, File};
use std::io;

use camino::Utf8Path;
use superloop_protocol::{ObjectId, Snapshot, Source};

use super::{SPARSE, Workspace};
use crate::error::{Context, Result};
use crate::git::command::{Git, join_paths, quoted};
use crate::git::repository::{CACHE_NAMES, History};
use crate::sys::disk::{copy_with_time, remove};

impl Workspace<'_> {
    /// Puts `HEAD` at the user's commit under `start`, and stages `tree`, whose files are here. If it `is_committed`,
    /// `HEAD` is instead a commit of it that no branch has.
    pub(crate) fn stage(&self, start: &Snapshot, tree: &ObjectId, is_committed: bool, invocation: &str) -> Result<()> {
        let mut history = self.link_history("checks", start, invocation)?;
        let mut head = history.head.clone();
        if is_committed {
            // No ref keeps a root commit from `git gc`, so it is made anew.
            if !self.hidden.is_empty() {
                head = self.root_commit(&start.tree)?;
            }
            history.refs.extend(history.branch.take().map(|branch| (branch, head.commit.clone())));
            head = self.repository.commit(self.without_hidden(tree)?, Some(&head), "The work\n")?;
        }
        self.renew_repository(&history, &head.commit, tree, tree)
    }

    /// Puts `HEAD` at a worker's `base`, so that no `git reset` or `git stash` takes away what it builds on. The files
    /// here are those of `tree`, and stay unstaged.
    pub(crate) fn check_out(&self, base: &Snapshot, tree: &ObjectId, invocation: &str) -> Result<()> {
        let history = self.link_history("workers", &self.origin.start, invocation)?;
        let head = if self.hidden.is_empty() { base.clone() } else { self.root_commit(&base.tree)? };
        self.renew_repository(&history, &head.commit, &base.tree, tree)
    }

    /// The message of the last commit that a worker made here. Git is not asked, since the worker could configure it.
    pub(crate) fn last_commit_message(&self) -> Option<String> {
        let file = self.top.join(".git/COMMIT_EDITMSG");
        // A link would have the engine read what the sandbox hides.
        let is_plain = !self.top.join(".git").is_symlink() && file.symlink_metadata().ok()?.is_file();
        if !is_plain {
            return None;
        }
        Some(String::from_utf8_lossy(&File::open(file).and_then(Source::bytes_of).ok()?).into_owned())
    }

    /// Any history could show hidden files.
    fn root_commit(&self, tree: &ObjectId) -> Result<Snapshot> {
        self.repository.commit(self.without_hidden(tree)?, None, "The starting files\n")
    }

    /// Starts a new `.git` with the objects of the history. They are packed once, and shared through hard links by the
    /// workspaces of one `side`, so that no worker can change those of the checks.
    fn link_history(&self, side: &str, start: &Snapshot, invocation: &str) -> Result<History> {
        let store =
            self.home.with_file_name(format!("history-{side}{}", if self.hidden.is_empty() { "" } else { "-cut" }));
        let lock = File::create(store.with_extension("lock")).and_then(|file| file.lock().map(|()| file));
        let _lock = lock.cannot("lock", &store)?;
        // The packs are not synced, so those of an earlier invocation may be damaged.
        let description = store.join(format!("{invocation}-{}.json", start.commit));
        let history = match fs::read(&description).ok().and_then(|json| serde_json::from_slice(&json).ok()) {
            Some(history) => history,
            None => {
                let history = match self.hidden.is_empty() {
                    true => self.repository.history(start)?,
                    false => History::of_root(self.root_commit(&start.tree)?),
                };
                remove(&store)?;
                let tips = history.refs.values().chain([&history.head.commit]);
                self.repository.pack(&String::from_iter(tips.map(|id| format!("{id}\n"))), &store, &[])?;
                let json = serde_json::to_vec(&history).cannot("write", &description)?;
                fs::write(&description, json).cannot("write", &description)?;
                history
            }
        };
        remove(self.top.join(".git"))?;
        let packs = self.top.join(".git/objects/pack");
        link_files(&store.join("pack"), &packs).cannot("write to", &packs)?;
        Ok(history)
    }

    fn renew_repository(&self, history: &History, head: &ObjectId, staged: &ObjectId, files: &ObjectId) -> Result<()> {
        let (dir, visible) = (self.top.join(".git"), self.without_hidden(staged)?);
        let Snapshot { commit, tree } = &history.head;
        if (head, &visible) != (commit, tree) {
            // Compressing a large new file for each turn and check would take seconds.
            let new = format!("{head}\n{visible}\n^{commit}\n^{tree}\n");
            self.repository.pack(&new, &dir.join("objects"), &["--compression=0"])?;
        }
        let config = config(head, self.repository.filters()?);
        self.lay_out(&dir, history, head, config).cannot("write to", &dir)?;

        let (git, mut sparse) = (Git::at(&self.top, self.environment), self.list(SPARSE));
        if staged != files || !sparse.is_empty() {
            git.call(["read-tree", "--reset", visible.as_str()]).run()?;
        }
        if !sparse.is_empty() {
            let listing = &self.repository.tree(&visible)?.listing;
            sparse.retain(|path| path.to_str().is_some_and(|path| listing.contains_key(path)));
            git.call(["update-index", "--skip-worktree", "-z", "--stdin"]).input(&join_paths(&sparse))?.run()?;
        }
        Ok(())
    }

    fn lay_out(&self, dir: &Utf8Path, history: &History, head: &ObjectId, config: String) -> io::Result<()> {
        let aside = self.aside().into_iter().map(|path| format!("/{}", path.display()));
        let excluded = Vec::from_iter(CACHE_NAMES.map(str::to_owned).into_iter().chain(aside)).join("\n");
        let mut files = vec![
            ("config", config),
            ("info/exclude", excluded),
            ("packed-refs", history.refs.iter().map(|(name, id)| format!("{id} {name}\n")).collect()),
        ];
        match &history.branch {
            Some(branch) => files.extend([("HEAD", format!("ref: {branch}\n")), (branch, format!("{head}\n"))]),
            None => files.push(("HEAD", format!("{head}\n"))),
        }
        if let Some(default) = history.refs.keys().find(|name| name.starts_with("refs/remotes/origin/")) {
            files.push(("refs/remotes/origin/HEAD", format!("ref: {default}\n")));
        }
        if !history.shallow.is_empty() {
            files.push(("shallow", history.shallow.clone()));
        }
        ["refs/heads", "refs/tags", "hooks"].iter().try_for_each(|name| fs::create_dir_all(dir.join(name)))?;
        for (name, text) in files {
            fs::create_dir_all(dir.join(name).with_file_name(""))?;
            fs::write(dir.join(name), text)?;
        }
        copy_with_time(self.beside("index").as_ref(), dir.join("index").as_ref())
    }
}

fn link_files(from: &Utf8Path, to: &Utf8Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for file in from.read_dir_utf8()?.flatten() {
        let link = to.join(file.file_name());
        fs::hard_link(file.path(), &link).or_else(|_| fs::copy(file.path(), &link).map(drop))?;
    }
    Ok(())
}

/// Without the `filters`, files that were filtered on checkout would all look modified.
fn config(commit: &ObjectId, filters: &[(String, String)]) -> String {
    let format = match commit.as_str().len() {
        64 => &[("core.repositoryformatversion", "1"), ("extensions.objectformat", "sha256")][..],
        _ => &[("core.repositoryformatversion", "0")],
    };
    let identity = [("user.name", "SuperLoop"), ("user.email", "superloop@localhost")];
    let entry = |(key, value): (&str, &str)| {
        let (section, name) = key.rsplit_once('.').unwrap_or_default();
        let section =
            section.split_once('.').map_or(section.to_owned(), |(kind, which)| format!("{kind} {}", quoted(which)));
        format!("[{section}]\n\t{name} = {}\n", quoted(value))
    };
    let filters = filters.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    format.iter().copied().chain(identity).chain(filters).map(entry).collect()
}
