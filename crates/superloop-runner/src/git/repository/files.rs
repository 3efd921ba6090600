//! Turns a directory into a tree and back, through an index of our own. Any `.git` in the directory
//! plays no part.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use superloop_protocol::ObjectId;

use crate::error::Result;
use crate::git::command::{Git, join_paths};
use crate::sys::disk::remove;

/// Never part of the work when untracked, even where no ignore file says so.
pub(crate) const CACHE_NAMES: [&str; 3] = [".superloop", "__pycache__", "node_modules"];
/// A directory that holds one of these is a build cache or a virtual environment.
const CACHE_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

pub(crate) struct Files {
    pub(crate) git: Git,
    /// Untracked paths that are neither snapshotted nor cleaned away.
    pub(crate) aside: Vec<PathBuf>,
    /// Whether the files of an untracked repository inside count as ours.
    pub(crate) absorbs_repositories: bool,
}

impl Files {
    pub(crate) fn snapshot(&self) -> Result<ObjectId> {
        self.git.call(["add", "--update"]).run()?;
        let new = join_paths(&self.untracked()?);
        if !new.is_empty() {
            self.git.call(["update-index", "--add", "--replace", "-z", "--stdin"]).input(&new)?.run()?;
        }
        self.git.call(["write-tree"]).id()
    }

    /// Makes the files equal to `tree`. Unchanged and ignored ones are not touched, which keeps
    /// build caches warm.
    pub(crate) fn restore(&self, tree: &ObjectId) -> Result<()> {
        self.git.call(["read-tree", "--reset", "-u", tree.as_str()]).run()?;
        for path in self.untracked()? {
            remove(self.git.cwd().join(&path))?;
            let mut parents = path.ancestors().skip(1).filter(|parent| *parent != Path::new(""));
            let _first_not_empty = parents.try_for_each(|parent| std::fs::remove_dir(self.git.cwd().join(parent)));
        }
        Ok(())
    }

    /// Checks out again those of these files that are tracked, as `core.autocrlf` would.
    pub(crate) fn convert_to_crlf(&self, paths: &[PathBuf]) -> Result<()> {
        let tracked: std::collections::HashSet<_> = self.git.call(["ls-files", "-z"]).paths()?.into_iter().collect();
        let paths: Vec<_> = paths.iter().filter(|path| tracked.contains(*path)).cloned().collect();
        paths.iter().try_for_each(|path| remove(self.git.cwd().join(path)))?;
        let checkout = ["-c", "core.autocrlf=true", "checkout-index", "--index", "-z", "--stdin"];
        self.git.call(checkout).input(&join_paths(&paths))?.run()
    }

    /// The files that a snapshot would add.
    pub(crate) fn untracked(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        self.list(&self.git, Path::new(""), &mut files)?;
        let mut is_in_cache = cache_test(self.git.cwd());
        let aside: std::collections::HashSet<_> = self.aside.iter().map(PathBuf::as_path).collect();
        files.retain(|file| !file.ancestors().any(|path| aside.contains(path)) && !is_in_cache(file));
        Ok(files)
    }

    fn list(&self, git: &Git, prefix: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
        let excluded = CACHE_NAMES.into_iter().flat_map(|name| ["--exclude", name]);
        for path in
            git.call(["ls-files", "-z", "--others", "--exclude-standard"].into_iter().chain(excluded)).paths()?
        {
            // Git lists a repository as one directory.
            if !path.as_os_str().as_bytes().ends_with(b"/") {
                files.push(prefix.join(path));
            } else if self.absorbs_repositories {
                let inner = git.cwd().join(&path);
                self.list(&git.on(&inner, "/nonexistent/index"), &prefix.join(path), files)?;
            }
        }
        Ok(())
    }
}

/// Tells whether a file under `top` lies in a build cache or a virtual environment.
pub(super) fn cache_test(top: &Path) -> impl FnMut(&Path) -> bool {
    let mut known = HashMap::new();
    move |file| {
        file.ancestors().skip(1).filter(|dir| *dir != Path::new("")).any(|dir| {
            let is_marked = || CACHE_MARKERS.iter().any(|marker| top.join(dir).join(marker).exists());
            *known.entry(dir.to_owned()).or_insert_with(is_marked)
        })
    }
}
