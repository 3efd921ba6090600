//! The repository inside a workspace. It is there for tools that expect one, holds a single commit,
//! and is never read by the engine.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::Write as _;

use superloop_protocol::{ObjectId, Snapshot};

use super::Workspace;
use crate::disk::remove;
use crate::error::{Context, Result};
use crate::git::Git;
use crate::repository::CACHE_NAMES;

/// Nothing here has to outlast a power cut.
const UNSYNCED: &str = "core.fsync=none";
const IDENTITY: &[u8] = b"[user]\n\tname = SuperLoop\n\temail = superloop@localhost\n";

impl Workspace<'_> {
    /// Replaces whatever repository the workspace had with one whose `HEAD` is the snapshot's commit
    /// or, if `tree` or what may be seen of it differs from the snapshot's, a commit of that.
    pub(crate) fn renew_repository(&self, snapshot: &Snapshot, tree: &ObjectId) -> Result<()> {
        let commit = &match self.veiled(tree)? {
            tree if tree == snapshot.tree => snapshot.commit.clone(),
            tree => self.repository.commit(tree, None, "The starting files\n")?.commit,
        };
        let dir = self.top.join(".git");
        remove(&dir)?;
        let git = Git::at(&self.top, self.environment);
        let format = if commit.as_str().len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        git.call(["init", "--quiet", "--template=", "--initial-branch=main", format]).run()?;
        // Without these, files that were filtered on checkout would all look modified.
        for (key, value) in self.repository.filters()? {
            git.call(["config", "--", key, value]).run()?;
        }

        let pack = dir.join("objects/pack/pack-start.pack");
        let wanted = format!("--shallow {commit}\n{commit}\n");
        let packing = self.repository.git.call(["pack-objects", "--quiet", "--revs", "--stdout", "--window=0"]);
        packing.input(wanted.as_bytes())?.output_to(&File::create(&pack).cannot("create", &pack)?)?;
        git.call(["-c", UNSYNCED, "index-pack", pack.as_str()]).run()?;

        let mut excluded = CACHE_NAMES.join("\n");
        for path in self.aside() {
            let _ = write!(excluded, "\n/{}", path.display());
        }
        let described = fs::create_dir_all(dir.join("info"))
            .and_then(|()| fs::write(dir.join("info/exclude"), excluded))
            .and_then(|()| fs::write(dir.join("shallow"), format!("{commit}\n")))
            .and_then(|()| File::options().append(true).open(dir.join("config"))?.write_all(IDENTITY));
        described.cannot("write to", &dir)?;
        git.call(["-c", UNSYNCED, "reset", "--quiet", commit.as_str()]).run()
    }
}
