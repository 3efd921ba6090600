//! A copy of the project, outside the user's checkout, for an agent or for checks.

mod briefing;
mod copy;
mod effects;
mod export;
mod omitted;
mod record;
mod reroot;
mod scratch_repo;
mod submodules;
mod supply;
mod sweep;

use std::fs;
use std::path::PathBuf;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::{Globs, is_secret_file};
use superloop_protocol::{ObjectId, Origin};

use self::effects::changed_at;
pub(crate) use self::record::Record;
use self::reroot::Reroot;
pub(crate) use self::supply::Needs;
use crate::backend::{EXCHANGE, ExecContext, REAL_CHECKOUT, View};
use crate::config::agent_commands::AgentCommands;
use crate::error::{Context, Result};
use crate::git::command::{Git, join_paths, split_paths};
use crate::git::repository::{Files, Repository, Survey};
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

/// Whether a worker has had any of these `workspaces` since its files were last saved.
pub(crate) fn has_unsaved_work(workspaces: &Utf8Path) -> bool {
    workspaces.read_dir_utf8().into_iter().flatten().flatten().any(|home| home.path().join(UNSAVED).exists())
}

/// Lists what was supplied from the checkout. It is written last, so a workspace without it is half made.
/// It keeps its stored name, since such a workspace may hold interrupted work.
const SUPPLIED: &str = "carried";
/// Lists the files that are missing here because the user's sparse checkout lacks them.
const SPARSE: &str = "sparse";
/// Where an outside virtual environment is copied to.
const VENV: &str = "venv";
const UNSAVED: &str = "unsaved";
/// Lists the files that setup wrote and that no ignore rule covers.
const PREPARED: &str = "prepared";

/// A file that restoring a tree would write or remove.
struct Change {
    path: PathBuf,
    /// Whether it is here already, and stays.
    is_edit: bool,
}

#[derive(Clone)]
pub(crate) struct Workspace<'a> {
    pub(super) repository: &'a Repository,
    pub(super) origin: &'a Origin,
    environment: &'a Environment,
    /// The files of every tree that are never here.
    hidden: Globs,
    /// Holds the files and, beside them, what we know about them.
    home: Utf8PathBuf,
    pub(super) top: Utf8PathBuf,
    pub(super) view: View,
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
        Self { repository, origin, environment, hidden, home, top, view: View::default() }
    }

    /// Where commands run.
    pub(crate) fn cwd(&self) -> Utf8PathBuf {
        self.top.join(&self.origin.folder).components().collect()
    }

    pub(crate) fn agent_commands(&self) -> AgentCommands<'a> {
        let folder = Utf8Path::new(&self.origin.folder);
        AgentCommands { checkout: &self.repository.top, folder, environment: self.environment }
    }

    /// A path for the engine's own use, outside the files.
    pub(crate) fn beside(&self, name: &str) -> Utf8PathBuf {
        self.home.join(name)
    }

    /// This workspace as a backend sees it.
    pub(crate) fn context(&self, around: ExecContext) -> ExecContext {
        let lent = [(EXCHANGE, true), (VENV, true), ("python", false)];
        ExecContext {
            top: self.top.clone(),
            home: self.home.clone(),
            lent: lent.map(|(name, is_writable)| (self.beside(name), is_writable)).into(),
            view: self.view,
            hides_checkout: !self.hidden.is_empty(),
            ..around
        }
    }

    /// Adds to a context what the workspace has been supplied with so far.
    pub(super) fn with_supplies(&self, context: ExecContext) -> ExecContext {
        let left_out = self.left_out().into_iter().map(|path| self.repository.top.join(path)).collect();
        ExecContext { layers: self.layers(), left_out, ..context }
    }

    pub(super) fn survey(&self) -> Result<&'a Survey> {
        self.repository.survey(&self.origin.start.tree, &self.hidden)
    }

    /// Makes the files equal to `tree`, touching only those that differ.
    pub(crate) fn restore(&self, tree: &ObjectId) -> Result<()> {
        let present = self.present(tree)?;
        self.change_to(tree, &present, self.changes(&present)?)
    }

    /// Like `restore`, but starts from scratch if new attributes could change how the other files are checked out.
    pub(crate) fn restore_for_checks(&self, tree: &ObjectId) -> Result<()> {
        let present = self.present(tree)?;
        let changes = self.changes(&present)?;
        if changes.iter().any(|change| change.path.ends_with(".gitattributes")) {
            remove(&self.home)?;
        }
        self.change_to(tree, &present, changes)
    }

    fn change_to(&self, tree: &ObjectId, present: &ObjectId, changes: Vec<Change>) -> Result<()> {
        if !self.exists() {
            remove(&self.home)?;
            fs::create_dir_all(&self.top).cannot("create", &self.top)?;
            self.remember("name", self.top.file_name().unwrap_or_default())?;
        }
        // Python would mistake a same-sized edit within one second for no edit.
        for Change { path, is_edit } in changes {
            if is_edit && path.extension().is_some_and(|end| end == "py") {
                remove(self.top.as_std_path().join(path).with_file_name("__pycache__"))?;
            }
        }
        self.remember(SPARSE, join_paths(&self.sparse_in(tree)?))?;
        let started = changed_at(self.beside(SPARSE).as_ref());
        self.despite_permissions(|| self.files()?.restore(present))?;
        if let Some(crlf) = &self.survey()?.crlf {
            let is_new = |path: &&PathBuf| changed_at(&self.top.as_std_path().join(path)) >= started;
            self.files()?.convert_to_crlf(&Vec::from_iter(crlf.iter().filter(is_new).cloned()))?;
        }
        self.restore_submodules(present)?;
        fs::create_dir_all(self.cwd()).cannot("create", self.cwd())
    }

    /// Notes whether the files may hold work that is in no commit.
    pub(crate) fn set_unsaved(&self, is_unsaved: bool) -> Result<()> {
        if is_unsaved { self.remember(UNSAVED, "") } else { remove(self.beside(UNSAVED)) }
    }

    /// The tree of the files, or `None` if they are gone.
    pub(crate) fn snapshot(&self) -> Result<Option<ObjectId>> {
        let prepared_at = changed_at(self.beside(PREPARED).as_ref());
        let is_unedited = |path: &PathBuf| changed_at(&self.top.as_std_path().join(path)) <= prepared_at;
        let aside = || self.list(PREPARED).into_iter().filter(is_unedited).chain(self.list(SUPPLIED)).collect();
        let snapshot = || Files { aside: aside(), ..self.files()? }.snapshot();
        self.exists().then(|| self.completed(&self.despite_permissions(snapshot)?)).transpose()
    }

    /// The files with secrets that were copied here, and have been changed since.
    pub(crate) fn edited_secret_files(&self) -> Vec<String> {
        let copied_at = changed_at(self.beside(SUPPLIED).as_ref());
        let supplied = self.list(SUPPLIED).into_iter().map(|path| path.display().to_string());
        let secret = supplied.filter(|path| self.origin.withheld.contains(path) || is_secret_file(path));
        secret
            .filter(|path| self.top.join(path).is_file() && changed_at(self.top.join(path).as_ref()) > copied_at)
            .collect()
    }

    /// The checkout's ignored files that are not here.
    pub(crate) fn left_out(&self) -> Vec<String> {
        let supplied = self.list(SUPPLIED);
        let ignored = self.survey().into_iter().flat_map(|survey| &survey.ignored);
        ignored.filter(|path| !supplied.iter().any(|supplied| supplied.starts_with(path))).cloned().collect()
    }

    fn remember(&self, key: &str, value: impl AsRef<[u8]>) -> Result<()> {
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
        let hook = self.beside("python");
        let environment = self.reroot().environment(self.environment, (!self.view.is_mounted()).then_some(&hook));
        let (checkout, workspace) = match self.view {
            View::Mounted { .. } if self.hidden.is_empty() => (REAL_CHECKOUT.into(), &self.repository.top),
            View::Mounted { .. } => (self.repository.top.as_path(), &self.repository.top),
            _ => (self.repository.top.as_path(), &self.top),
        };
        let cwd: Utf8PathBuf = workspace.join(&self.origin.folder).components().collect();
        environment.with("SUPERLOOP_CHECKOUT", checkout).with("SUPERLOOP_WORKSPACE", workspace).with("PWD", cwd)
    }

    /// A command with any path into the user's checkout leading here instead.
    pub(crate) fn localise(&self, command: &str) -> String {
        self.reroot().text(command)
    }

    fn reroot(&self) -> Reroot {
        let mut reroot = Reroot::default();
        if !self.view.is_mounted() {
            reroot.add(&self.repository.top, &self.top, self.environment);
        }
        if let Some(venv) = self.outside_venv().filter(|_| self.beside(VENV).exists()) {
            reroot.add(&venv, &self.beside(VENV), self.environment);
        }
        reroot
    }

    fn exists(&self) -> bool {
        self.beside(SUPPLIED).exists() && self.top.symlink_metadata().is_ok_and(|meta| meta.is_dir())
    }

    /// What making the files equal to `tree` would do to them, if there are any.
    fn changes(&self, tree: &ObjectId) -> Result<Vec<Change>> {
        if !self.exists() {
            return Ok(Vec::new());
        }
        let fields =
            self.files()?.git.call(["diff-index", "--cached", "-R", "-z", "--name-status", tree.as_str()]).paths()?;
        let change = |[letter, path]: &[PathBuf; 2]| Change {
            path: path.clone(),
            is_edit: !matches!(letter.to_str(), Some("A" | "D")),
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
        [self.list(PREPARED), self.list(SUPPLIED)].concat()
    }

    fn files(&self) -> Result<Files> {
        self.files_at(&self.repository.git, &self.top, "index", self.aside())
    }

    fn files_at(&self, git: &Git, top: &Utf8Path, index: &str, aside: Vec<PathBuf>) -> Result<Files> {
        // Only the loop's owner gets here, so a lock is one that a crash left.
        remove(self.beside(&format!("{index}.lock")))?;
        // The user's settings may describe a disk without modes. `convert_to_crlf` gives files the checkout's endings.
        let mut git = git.on(top, self.beside(index)).configured("core.fileMode=true");
        if self.survey()?.crlf.is_some() {
            git = git.configured("core.autocrlf=input");
        }
        Ok(Files { git, aside, absorbs_repositories: true })
    }
}
