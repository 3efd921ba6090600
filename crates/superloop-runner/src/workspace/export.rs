//! A fresh, read-only copy of a tree, for an agent that only reads.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use superloop_core::{DIFF_FILE, steers};
use superloop_protocol::{ObjectId, Role};
use walkdir::WalkDir;

use super::Workspace;
use crate::disk::{remove, write};
use crate::error::{Context, Result};
use crate::git::join_paths;

impl Workspace<'_> {
    /// Leaves out whatever would steer an agent in this role, and adds the `diff`, if there is one.
    pub(crate) fn export(&self, tree: &ObjectId, role: Role, diff: Option<&[u8]>) -> Result<()> {
        remove(&self.home)?;
        fs::create_dir_all(self.cwd()).cannot("create", self.cwd())?;
        let git = self.files()?.git;
        git.call(["read-tree", self.veiled(tree)?.as_str()]).run()?;
        let steers = |path: &PathBuf| path.iter().any(|name| steers(&name.to_string_lossy(), role));
        let unwanted: Vec<_> = git.call(["ls-files", "-z"]).paths()?.into_iter().filter(steers).collect();
        git.call(["update-index", "--force-remove", "-z", "--stdin"]).input(&join_paths(&unwanted))?.run()?;
        // A link could lead to anything that the user can read, so each becomes a file that names its target.
        git.call(["-c", "core.symlinks=false", "checkout-index", "--all", "--force"]).run()?;
        if let Some(diff) = diff {
            write(&self.cwd().join(DIFF_FILE), diff)?;
        }
        WalkDir::new(&self.top).into_iter().flatten().try_for_each(|entry| lock(entry.path())).cannot("lock", &self.top)
    }
}

fn lock(path: &Path) -> std::io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(path.metadata()?.permissions().mode() & !0o222))
}
