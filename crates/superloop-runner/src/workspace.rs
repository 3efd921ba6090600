//! A copy of the project, outside the user's checkout, for a worker or for checks.

mod carry;
mod disposable;
mod reroot;

use std::fs;
use std::path::PathBuf;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_protocol::{Digest, ObjectId, Origin};

pub(crate) use self::carry::copy_globs;
use self::reroot::Reroot;
use crate::Environment;
use crate::error::{Context, Result};
use crate::git::{Git, join_paths, split_paths};
use crate::repository::{Files, Repository};
use crate::store::{remove, write};

pub(crate) struct Workspace<'a> {
    repository: &'a Repository,
    origin: &'a Origin,
    environment: &'a Environment,
    /// Holds the files and, beside them, what we know about them.
    home: Utf8PathBuf,
    top: Utf8PathBuf,
}

impl<'a> Workspace<'a> {
    pub(crate) fn new(
        home: Utf8PathBuf,
        repository: &'a Repository,
        origin: &'a Origin,
        environment: &'a Environment,
    ) -> Self {
        // Some tools name a project after its directory.
        let top = home.join("files").join(repository.top.file_name().unwrap_or("project"));
        Self { repository, origin, environment, home, top }
    }

    /// Where commands run.
    pub(crate) fn cwd(&self) -> Utf8PathBuf {
        self.top.join(&self.origin.folder).components().collect()
    }

    /// A path for the engine's own use, outside the files.
    pub(crate) fn beside(&self, name: &str) -> Utf8PathBuf {
        self.home.join(name)
    }

    /// Makes the files equal to `tree`. The first time, it also copies in the ignored files that
    /// the project needs, and those that match `copy`.
    pub(crate) fn restore(&self, tree: &ObjectId, copy: &[String]) -> Result<()> {
        let is_new = !self.exists();
        if is_new {
            remove(&self.home)?;
            fs::create_dir_all(&self.top).cannot("create", &self.top)?;
        }
        self.files()?.restore(tree)?;
        self.restore_submodules(&self.repository.git, "".into(), tree)?;
        if is_new {
            self.reroot().install(&self.beside("python"))?;
            self.set_aside(carry::carry(self, &copy_globs(copy)?)?)?;
        }
        fs::create_dir_all(self.cwd()).cannot("create", self.cwd())
    }

    /// The tree of the files, or `None` if they are gone.
    pub(crate) fn snapshot(&self) -> Result<Option<ObjectId>> {
        self.exists().then(|| self.files()?.snapshot()).transpose()
    }

    /// The checkout's ignored files that are not here.
    pub(crate) fn left_out(&self) -> Result<Vec<String>> {
        let absent = carry::outside_tree(self)?.into_iter().filter(|path| !self.top.as_std_path().join(path).exists());
        Ok(absent.map(|path| path.display().to_string()).collect())
    }

    /// Whether `remember` was last given this value.
    pub(crate) fn recalls(&self, key: &str, value: &str) -> bool {
        fs::read_to_string(self.beside(key)).is_ok_and(|stored| stored == value)
    }

    pub(crate) fn remember(&self, key: &str, value: &str) -> Result<()> {
        fs::write(self.beside(key), value).cannot("write", self.beside(key))
    }

    /// Keeps the files that are untracked now out of snapshots, and in place across restores.
    pub(crate) fn set_untracked_aside(&self) -> Result<()> {
        self.set_aside(self.files()?.untracked()?)
    }

    /// The user's environment, with what led into their checkout leading here instead.
    pub(crate) fn environment(&self) -> Environment {
        self.reroot().environment(self.environment, &self.beside("python")).with("PWD", self.cwd())
    }

    /// A command with any path into the user's checkout leading here instead.
    pub(crate) fn localise(&self, command: &str) -> String {
        self.reroot().text(command)
    }

    fn reroot(&self) -> Reroot<'_> {
        Reroot { from: &self.repository.top, to: &self.top }
    }

    /// The list of paths set aside is written last, so a workspace without it is half made.
    fn exists(&self) -> bool {
        self.beside("aside").exists() && self.top.symlink_metadata().is_ok_and(|meta| meta.is_dir())
    }

    fn aside(&self) -> Vec<PathBuf> {
        split_paths(&fs::read(self.beside("aside")).unwrap_or_default())
    }

    fn set_aside(&self, paths: Vec<PathBuf>) -> Result<()> {
        write(&self.beside("aside"), join_paths(&[self.aside(), paths].concat()))
    }

    fn files(&self) -> Result<Files> {
        self.files_at(&self.repository.git, &self.top, "index", self.aside())
    }

    fn files_at(&self, git: &Git, top: &Utf8Path, index: &str, aside: Vec<PathBuf>) -> Result<Files> {
        // Only the loop's owner gets here, so a lock is one that a crash left.
        remove(self.beside(&format!("{index}.lock")))?;
        Ok(Files { git: git.on(top, self.beside(index)), aside, absorbs_repositories: true })
    }

    /// Fills each submodule with the commit that the tree names, if the user's checkout has it.
    fn restore_submodules(&self, git: &Git, prefix: &Utf8Path, tree: &ObjectId) -> Result<()> {
        for entry in git.call(["ls-tree", "-r", "-d", "-z", "--full-tree", tree.as_str()]).paths()? {
            let link = entry.to_str().and_then(|entry| entry.strip_prefix("160000 commit ")?.split_once('\t'));
            let Some((commit, path)) = link else { continue };
            let (commit, path) = (ObjectId::new(commit), prefix.join(path));
            let original = self.repository.top.join(&path);
            let git = Git::at(&original, self.environment).with("GIT_DIR", original.join(".git"));
            if original.is_dir() && git.call(["cat-file", "-e", commit.as_str()]).answer()?.is_some() {
                let index = format!("index-{:.12}", Digest::of_bytes(path.as_str().as_bytes()));
                self.files_at(&git, &self.top.join(&path), &index, Vec::new())?.restore(&commit)?;
                self.restore_submodules(&git, &path, &commit)?;
            }
        }
        Ok(())
    }
}
