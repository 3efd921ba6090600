//! A fresh, read-only copy of a tree, for an agent that only reads.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::{CAPTURES, DIFF_FILE};
use superloop_protocol::{ObjectId, Role};
use walkdir::WalkDir;

use super::Workspace;
use crate::error::{Context, Result};
use crate::git::command::join_paths;
use crate::programs::{of_all_programs, steering_files};
use crate::sys::disk::{confine, remove, write};

impl Workspace<'_> {
    /// Leaves out whatever would steer an agent in this role, and adds the `diff`, if there is one, and the `captures`.
    pub(crate) fn export(&self, tree: &ObjectId, role: Role, diff: Option<&[u8]>, captures: &Captures) -> Result<()> {
        remove(&self.home)?;
        fs::create_dir_all(self.cwd()).cannot("create", self.cwd())?;
        let git = self.files()?.git;
        git.call(["read-tree", self.present(tree)?.as_str()]).run()?;
        let steering = steering_files(role);
        let steers = |path: &PathBuf| path.iter().any(|name| steering.iter().any(|it| name.eq_ignore_ascii_case(it)));
        let unwanted: Vec<_> = git.call(["ls-files", "-z"]).paths()?.into_iter().filter(steers).collect();
        git.call(["update-index", "--force-remove", "-z", "--stdin"]).input(&join_paths(&unwanted))?.run()?;
        git.call(["checkout-index", "--all", "--force"]).run()?;
        cut_links_out_of(self.top.as_ref()).cannot("write", &self.top)?;
        if role == Role::Planner {
            let untrusted = self.agent_commands().untrusted(&self.top, &of_all_programs(|program| program.commands));
            untrusted.iter().try_for_each(|file| remove(self.top.join(file)))?;
        }
        if let Some(diff) = diff {
            write(&self.cwd().join(DIFF_FILE), diff)?;
        }
        self.exhibit(captures)?;
        WalkDir::new(&self.top).into_iter().flatten().try_for_each(|entry| lock(entry.path())).cannot("lock", &self.top)
    }

    /// Puts what recipes have captured where an agent can open it, and git ignores it.
    pub(crate) fn exhibit(&self, captures: &Captures) -> Result<()> {
        let top = self.top.canonicalize_utf8().cannot("find", &self.top)?;
        let wanted = top.join(self.cwd().strip_prefix(&self.top).unwrap_or("".into())).join(CAPTURES);
        // An earlier attempt may have left a link or a file in the way, and its worker then goes without.
        let is_clear = |dir: &Utf8PathBuf| *dir == wanted && !dir.ancestors().any(Utf8Path::is_file);
        let Some(dir) = confine(&wanted, &top, "the workspace").ok().filter(is_clear) else { return Ok(()) };
        remove(&dir)?;
        let ignore = captures.first().map(|_| (".gitignore", &b"*\n"[..]));
        let files = captures.iter().map(|(name, bytes)| (name.as_str(), &bytes[..]));
        ignore.into_iter().chain(files).try_for_each(|(name, bytes)| write(&dir.join(name), bytes))
    }
}

/// Each file's name and content.
type Captures = [(String, Vec<u8>)];

/// Such a link could lead to anything that the user can read, so it becomes a file that names its target.
fn cut_links_out_of(top: &Path) -> std::io::Result<()> {
    let top = top.canonicalize()?;
    for link in WalkDir::new(&top).into_iter().flatten().filter(|entry| entry.path_is_symlink()) {
        if !link.path().canonicalize().is_ok_and(|target| target.starts_with(&top)) {
            let target = link.path().read_link()?;
            fs::remove_file(link.path())?;
            fs::write(link.path(), target.as_os_str().as_encoded_bytes())?;
        }
    }
    Ok(())
}

fn lock(path: &Path) -> std::io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(path.metadata()?.permissions().mode() & !0o222))
}
