//! The repository inside a workspace. It is there for tools that expect one, holds a single commit,
//! and is never read by the engine. It is written by hand, since it is made anew for each turn and check.

use std::fs;

use camino::Utf8Path;
use superloop_protocol::{ObjectId, Snapshot};

use super::Workspace;
use crate::error::{Context, Result};
use crate::git::command::{Git, quoted};
use crate::git::repository::CACHE_NAMES;
use crate::sys::disk::{copy_with_time, remove};

/// Holds the pack of the first tree that was here, so that a later one costs only what differs.
const FIRST: &str = "first-objects";

impl Workspace<'_> {
    /// Replaces whatever repository the workspace had with one whose `HEAD` is the snapshot's commit
    /// or, if `tree` or what may be seen of it differs from the snapshot's, a commit of that. The files
    /// are those of the tree `restored`.
    pub(crate) fn renew_repository(&self, snapshot: &Snapshot, tree: &ObjectId, restored: &ObjectId) -> Result<()> {
        let (is_changed, dir) = (restored != tree, self.top.join(".git"));
        let visible = self.without_hidden(tree)?;
        let commit = match visible == snapshot.tree {
            true => snapshot.commit.clone(),
            false => self.repository.commit(visible.clone(), None, "The starting files\n")?.commit,
        };
        let first = match self.recollection("first") {
            Some(first) => self.without_hidden(&ObjectId::new(first))?,
            None => {
                remove(self.beside(FIRST))?;
                self.repository.pack(&format!("{visible}\n"), &self.beside(FIRST))?;
                self.remember("first", tree.as_str()).map(|()| visible)?
            }
        };
        remove(&dir)?;
        self.repository.pack(&format!("--shallow {commit}\n{commit}\n^{first}\n"), &dir.join("objects"))?;
        let config = config(&commit, self.repository.filters()?);
        self.lay_out(&dir, &commit, config).cannot("write to", &dir)?;
        // Were earlier work staged, `git reset --hard` would delete its new files.
        if is_changed {
            Git::at(&self.top, self.environment).call(["read-tree", "--reset", "HEAD"]).run()
        } else {
            Ok(())
        }
    }

    /// Its objects are not synced, and the user's repository may since have pruned the first tree.
    pub(super) fn forget_repository(&self) -> Result<()> {
        self.remember("first", "").and_then(|()| self.remember("head", ""))
    }

    fn lay_out(&self, dir: &Utf8Path, commit: &ObjectId, config: String) -> std::io::Result<()> {
        for pack in self.beside(FIRST).join("pack").read_dir_utf8()?.flatten() {
            let link = dir.join("objects/pack").join(pack.file_name());
            fs::hard_link(pack.path(), &link).or_else(|_| fs::copy(pack.path(), &link).map(drop))?;
        }
        let aside = self.aside().into_iter().map(|path| format!("/{}", path.display()));
        let excluded = Vec::from_iter(CACHE_NAMES.map(str::to_owned).into_iter().chain(aside)).join("\n");
        ["refs/heads", "info"].iter().try_for_each(|name| fs::create_dir_all(dir.join(name)))?;
        for (name, text) in [
            ("HEAD", "ref: refs/heads/main\n".into()),
            ("config", config),
            ("refs/heads/main", format!("{commit}\n")),
            ("shallow", format!("{commit}\n")),
            ("info/exclude", excluded),
        ] {
            fs::write(dir.join(name), text)?;
        }
        copy_with_time(self.beside("index").as_ref(), dir.join("index").as_ref())
    }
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
