//! A copy of the project, outside the user's checkout, for an agent or for checks.

mod copy_ignored;
mod effects;
mod export;
mod hidden_files;
mod reroot;
mod scratch_repo;
mod submodules;

use std::fs;
use std::path::PathBuf;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::{Globs, is_secret_file, is_test};
use superloop_protocol::{ObjectId, Origin};

pub(crate) use self::copy_ignored::Needs;
use self::effects::changed_at;
use self::reroot::Reroot;
use crate::backend::{EXCHANGE, ExecContext};
use crate::error::{Context, Result};
use crate::git::command::{Git, join_paths, split_paths};
use crate::git::repository::{Files, Repository};
use crate::sys::disk::{remove, unlock, write};
use crate::sys::environment::Environment;

pub(crate) const WORK: &str = "work";
pub(crate) const CHECK: &str = "check";
pub(crate) const HIDDEN: &str = "hidden";
pub(crate) const PROBE: &str = "probe";
pub(crate) const READ: &str = "read";

/// The home of one of a loop's `workspaces`. Runs that are open together have different lanes.
pub(crate) fn in_lane(workspaces: &Utf8Path, lane: u64, purpose: &str) -> Utf8PathBuf {
    workspaces.join(if lane == 0 { purpose.to_owned() } else { format!("{purpose}-{lane}") })
}

/// Lists what was copied from the checkout. It is written last, so a workspace without it is half made.
const CARRIED: &str = "carried";
/// Lists the files that setup wrote and that no ignore rule covers.
const PREPARED: &str = "prepared";

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Add,
    Modify,
    Delete,
}

pub(crate) struct Workspace<'a> {
    repository: &'a Repository,
    origin: &'a Origin,
    environment: &'a Environment,
    /// The files of every tree that are never here.
    hidden: Globs,
    /// Holds the files and, beside them, what we know about them.
    home: Utf8PathBuf,
    top: Utf8PathBuf,
}

impl<'a> Workspace<'a> {
    pub(crate) fn new(
        home: Utf8PathBuf,
        repository: &'a Repository,
        origin: &'a Origin,
        hidden: Globs,
        environment: &'a Environment,
    ) -> Self {
        // Some tools name a project after its directory, which the user may rename meanwhile.
        let name = fs::read_to_string(home.join("name")).ok().filter(|name| !name.is_empty());
        let top = home.join("files").join(name.as_deref().or(repository.top.file_name()).unwrap_or("project"));
        Self { repository, origin, environment, hidden, home, top }
    }

    /// Where commands run.
    pub(crate) fn cwd(&self) -> Utf8PathBuf {
        self.top.join(&self.origin.folder).components().collect()
    }

    /// A path for the engine's own use, outside the files.
    pub(crate) fn beside(&self, name: &str) -> Utf8PathBuf {
        self.home.join(name)
    }

    /// This workspace as a backend sees it.
    pub(crate) fn context(&self, around: ExecContext) -> ExecContext {
        let lent = [(EXCHANGE, true), (copy_ignored::VENV, true), ("python", false)];
        ExecContext {
            top: self.top.clone(),
            home: self.home.clone(),
            lent: lent.map(|(name, is_writable)| (self.beside(name), is_writable)).into(),
            hides_checkout: !self.hidden.is_empty(),
            ..around
        }
    }

    /// Makes the files equal to `tree`, touching only those that differ.
    pub(crate) fn restore(&self, tree: &ObjectId) -> Result<()> {
        let tree = &self.without_hidden(tree)?;
        self.change_to(tree, self.changes(tree)?)
    }

    /// Like `restore`, but starts from scratch if stale build output could stand in for a file that `tree` lacks. Build
    /// tools notice an edit, but seldom a deletion. Leftovers of a test can only add tests.
    pub(crate) fn restore_for_checks(&self, tree: &ObjectId) -> Result<()> {
        let outdates = |(change, path): &(Change, PathBuf)| match change {
            Change::Delete => !is_test(&path.strip_prefix(&self.origin.folder).unwrap_or(path).to_string_lossy()),
            _ => path.ends_with(".gitattributes"),
        };
        let tree = &self.without_hidden(tree)?;
        let changes = self.changes(tree)?;
        if changes.iter().any(outdates) {
            remove(&self.home)?;
        }
        self.change_to(tree, changes)
    }

    fn change_to(&self, tree: &ObjectId, changes: Vec<(Change, PathBuf)>) -> Result<()> {
        if !self.exists() {
            remove(&self.home)?;
            fs::create_dir_all(&self.top).cannot("create", &self.top)?;
            self.remember("name", self.top.file_name().unwrap_or_default())?;
        }
        // Python would mistake a same-sized edit within one second for no edit.
        for (change, path) in changes {
            if change == Change::Modify && path.extension().is_some_and(|end| end == "py") {
                remove(self.top.as_std_path().join(path).with_file_name("__pycache__"))?;
            }
        }
        self.despite_permissions(|| self.files()?.restore(tree))?;
        self.restore_submodules(tree)?;
        fs::create_dir_all(self.cwd()).cannot("create", self.cwd())
    }

    /// Copies in the ignored files that the project needs. This happens once for each `invocation`, since the user may
    /// have fixed them in between, and again whenever one is missing.
    pub(crate) fn supply(&self, needs: &Needs<'_>, invocation: &str) -> Result<()> {
        let is_there = |path: &PathBuf| self.top.as_std_path().join(path).symlink_metadata().is_ok();
        if self.exists() && self.recalls("supplied", invocation) && self.list(CARRIED).iter().all(is_there) {
            return Ok(());
        }
        reroot::install_hook(&self.beside("python"))?;
        let carried = copy_ignored::carry(self, needs)?;
        self.forget_repository()?;
        self.remember("supplied", invocation)?;
        write(&self.beside(CARRIED), join_paths(&carried))
    }

    /// The tree of the files, or `None` if they are gone.
    pub(crate) fn snapshot(&self) -> Result<Option<ObjectId>> {
        let prepared_at = changed_at(self.beside(PREPARED).as_ref());
        let is_unedited = |path: &PathBuf| changed_at(&self.top.as_std_path().join(path)) <= prepared_at;
        let aside = || self.list(PREPARED).into_iter().filter(is_unedited).chain(self.list(CARRIED)).collect();
        let snapshot = || Files { aside: aside(), ..self.files()? }.snapshot();
        self.exists().then(|| self.with_hidden(&self.despite_permissions(snapshot)?)).transpose()
    }

    /// The files with secrets that were copied here, and have been changed since.
    pub(crate) fn edited_secret_files(&self) -> Vec<String> {
        let copied_at = changed_at(self.beside(CARRIED).as_ref());
        let carried = self.list(CARRIED).into_iter().map(|path| path.display().to_string());
        let secret = carried.filter(|path| self.origin.withheld.contains(path) || is_secret_file(path));
        secret
            .filter(|path| self.top.join(path).is_file() && changed_at(self.top.join(path).as_ref()) > copied_at)
            .collect()
    }

    /// The checkout's ignored files that are not here.
    pub(crate) fn left_out(&self) -> Result<Vec<String>> {
        let absent =
            copy_ignored::outside_tree(self)?.into_iter().filter(|path| !self.top.as_std_path().join(path).exists());
        Ok(absent.map(|path| path.display().to_string()).collect())
    }

    /// Whether `remember` was last given this value.
    pub(crate) fn recalls(&self, key: &str, value: &str) -> bool {
        self.recollection(key).is_some_and(|stored| stored == value)
    }

    fn recollection(&self, key: &str) -> Option<String> {
        fs::read_to_string(self.beside(key)).ok().filter(|stored| !stored.is_empty())
    }

    pub(crate) fn remember(&self, key: &str, value: &str) -> Result<()> {
        // Cutting a file short makes some filesystems flush it.
        remove(self.beside(key))?;
        fs::write(self.beside(key), value).cannot("write", self.beside(key))
    }

    /// Lets `setup` add to the files of `tree`. What it adds stays across restores, and out of
    /// snapshots until someone edits it.
    pub(crate) fn prepare<T>(&self, tree: &ObjectId, setup: impl FnOnce() -> Result<T>) -> Result<T> {
        remove(self.beside(PREPARED))?;
        self.restore(tree)?;
        let outcome = setup()?;
        write(&self.beside(PREPARED), join_paths(&self.files()?.untracked()?))?;
        self.restore(tree).map(|()| outcome)
    }

    /// The user's environment, with what led into their checkout leading here instead.
    pub(crate) fn environment(&self) -> Environment {
        let environment = self.reroot().environment(self.environment, &self.beside("python"));
        environment
            .with("SUPERLOOP_CHECKOUT", &self.repository.top)
            .with("SUPERLOOP_WORKSPACE", &self.top)
            .with("PWD", self.cwd())
    }

    /// A command with any path into the user's checkout leading here instead.
    pub(crate) fn localise(&self, command: &str) -> String {
        self.reroot().command(command)
    }

    fn reroot(&self) -> Reroot {
        let mut reroot = Reroot::default();
        reroot.add(&self.repository.top, &self.top, self.environment);
        if let Some(venv) = copy_ignored::outside_venv(self).filter(|_| self.beside(copy_ignored::VENV).exists()) {
            reroot.add(venv, &self.beside(copy_ignored::VENV), self.environment);
        }
        reroot
    }

    fn exists(&self) -> bool {
        self.beside(CARRIED).exists() && self.top.symlink_metadata().is_ok_and(|meta| meta.is_dir())
    }

    /// What making the files equal to `tree` would do to them, if there are any.
    fn changes(&self, tree: &ObjectId) -> Result<Vec<(Change, PathBuf)>> {
        if !self.exists() {
            return Ok(Vec::new());
        }
        let fields =
            self.files()?.git.call(["diff-index", "--cached", "-R", "-z", "--name-status", tree.as_str()]).paths()?;
        let change = |[letter, path]: &[PathBuf; 2]| match letter.to_str() {
            Some("A") => (Change::Add, path.clone()),
            Some("D") => (Change::Delete, path.clone()),
            _ => (Change::Modify, path.clone()),
        };
        Ok(fields.as_chunks().0.iter().map(change).collect())
    }

    /// Tools leave read-only and unreadable files behind, Go's module cache for one.
    fn despite_permissions<T>(&self, act: impl Fn() -> Result<T>) -> Result<T> {
        act().or_else(|_| {
            unlock(self.top.as_ref());
            act()
        })
    }

    fn list(&self, name: &str) -> Vec<PathBuf> {
        split_paths(&fs::read(self.beside(name)).unwrap_or_default())
    }

    /// The untracked paths that are no part of the work.
    fn aside(&self) -> Vec<PathBuf> {
        [self.list(PREPARED), self.list(CARRIED)].concat()
    }

    fn files(&self) -> Result<Files> {
        self.files_at(&self.repository.git, &self.top, "index", self.aside())
    }

    fn files_at(&self, git: &Git, top: &Utf8Path, index: &str, aside: Vec<PathBuf>) -> Result<Files> {
        // Only the loop's owner gets here, so a lock is one that a crash left.
        remove(self.beside(&format!("{index}.lock")))?;
        Ok(Files { git: git.on(top, self.beside(index)), aside, absorbs_repositories: true })
    }
}
