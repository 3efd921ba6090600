//! Says whose workspaces a directory holds, so that those of a lost loop can be told from those in use.

use std::fs::{self, File};
use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};

use crate::error::{Context, Result};
use crate::sys::disk::create_dir;

const OWNER: &str = ".superloop-owner";

/// Marks a directory as in use until it is dropped.
pub(crate) struct Claim {
    _lock: File,
}

impl Claim {
    /// `owner` is the directory of the loop, if there is one.
    pub(crate) fn take(dir: &Utf8Path, owner: Option<&Utf8Path>) -> Result<Self> {
        let claimed = create_dir(dir).and_then(|()| {
            let mut file = tempfile::NamedTempFile::new_in(dir)?;
            file.write_all(owner.map_or("", Utf8Path::as_str).as_bytes())?;
            file.as_file().lock()?;
            Ok(file.persist(dir.join(OWNER))?)
        });
        Ok(Self { _lock: claimed.cannot("create", dir)? })
    }
}

/// The claimed directories under `root` that no process is using, each with the directory of its loop.
pub(crate) fn unused(root: &Utf8Path) -> Vec<(Utf8PathBuf, Option<Utf8PathBuf>)> {
    let dirs = root.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path());
    let with_owner = |dir: Utf8PathBuf| {
        File::open(dir.join(OWNER)).ok()?.try_lock().ok()?;
        let owner = fs::read_to_string(dir.join(OWNER)).ok()?;
        Some((dir, (!owner.is_empty()).then(|| owner.into())))
    };
    dirs.filter_map(with_owner).collect()
}
