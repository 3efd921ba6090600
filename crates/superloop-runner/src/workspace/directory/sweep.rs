//! Removes what earlier checks have built or left, so that nothing of one tree can stand in for another.

use std::fs;
use std::path::{Path, PathBuf};

use superloop_core::internal::IgnoredKind;

use super::Workspace;
use super::supply::{Supplies, kind_of};
use crate::backend::{DISPOSABLE, LAYERS};
use crate::error::{Context, Result};
use crate::sys::disk::remove;

impl Workspace<'_> {
    /// Removes all that the tree lacks, except dependencies, the output of tools that track their sources exactly, and
    /// the `current` output.
    pub(crate) fn sweep(&self, current: &[String]) -> Result<()> {
        self.leftovers(current)?.iter().try_for_each(|path| remove(self.top.as_std_path().join(path)))?;
        fs::create_dir_all(self.cwd()).cannot("create", self.cwd())
    }

    pub(crate) fn has_leftovers(&self, current: &[String]) -> Result<bool> {
        let reused = self.load::<Supplies>().reused;
        Ok(self.leftovers(current)?.iter().any(|path| !reused.iter().any(|reused| reused.starts_with(path))))
    }

    /// Throws away what processes have written to the home directory, other than to its download caches.
    pub(crate) fn reset_home(&self) -> Result<()> {
        remove(self.beside(DISPOSABLE))
    }

    /// Undoes every install, so that the checkout's dependencies are supplied again.
    pub(crate) fn reset_dependencies(&self) -> Result<()> {
        let installed = self.outside_tree()?.into_iter();
        for path in installed.filter(|path| kind_of(self.top.as_ref(), path) == IgnoredKind::Dependencies) {
            remove(self.top.as_std_path().join(path))?;
        }
        remove(self.beside(LAYERS))?;
        self.forget_supplies()
    }

    fn outside_tree(&self) -> Result<Vec<PathBuf>> {
        let listed =
            self.despite_permissions(|| self.files()?.git.call(["ls-files", "-z", "--others", "--directory"]).paths())?;
        Ok(listed.iter().map(|path| path.components().collect()).collect())
    }

    /// What a sweep would remove.
    pub(crate) fn leftovers(&self, current: &[String]) -> Result<Vec<PathBuf>> {
        let (mut kept, reused) = (self.aside(), self.load::<Supplies>().reused);
        kept.retain(|path| !reused.contains(path));
        kept.extend(current.iter().map(PathBuf::from));
        let mut leftovers = Vec::new();
        for path in self.outside_tree()? {
            self.find_leftovers(&path, &kept, &mut leftovers);
        }
        Ok(leftovers)
    }

    /// Adds the largest parts of `path` that can go, and returns whether anything of it stays.
    fn find_leftovers(&self, path: &Path, kept: &[PathBuf], leftovers: &mut Vec<PathBuf>) -> bool {
        if kept.iter().any(|kept| kept == path) {
            return true;
        }
        let top = self.top.as_std_path();
        let is_dir = |path: &Path| top.join(path).symlink_metadata().is_ok_and(|meta| meta.is_dir());
        let entries = |dir: &Path| {
            let listing = is_dir(dir).then(|| top.join(dir).read_dir().ok()).flatten().into_iter().flatten().flatten();
            Vec::from_iter(listing.map(|entry| dir.join(entry.file_name())))
        };
        let earlier = leftovers.len();
        let stays = match is_dir(path).then(|| kind_of(top, path)) {
            Some(IgnoredKind::Dependencies) => true,
            Some(IgnoredKind::TrackedOutput) => {
                // Programs such as `target/debug/app` outlive their sources, and are quickly linked again.
                leftovers.extend(entries(path).iter().flat_map(|dir| entries(dir)).filter(|path| !is_dir(path)));
                true
            }
            _ => entries(path).iter().filter(|entry| self.find_leftovers(entry, kept, leftovers)).count() > 0,
        };
        if !stays {
            leftovers.truncate(earlier);
            leftovers.push(path.to_owned());
        }
        stays
    }
}
