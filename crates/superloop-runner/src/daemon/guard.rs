//! Undoes what an executor does to a loop's own records.

use std::fs::{self, File};
use std::io;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::Store;
use superloop_protocol::Digest;
use tempfile::TempDir;

use crate::disk::{create_dir, remove, replace};
use crate::error::{Context, Result};
use crate::store::FileStore;

pub(super) struct Guard {
    store: FileStore,
    /// Each file's copy is named by its position in `files`.
    copies: TempDir,
    files: Vec<Guarded>,
}

struct Guarded {
    path: String,
    /// What a changed version's name starts with.
    label: &'static str,
    sha256: Digest,
    /// Where it really was.
    real: Utf8PathBuf,
}

impl Guard {
    /// Copies those of the labelled files that exist.
    pub(super) fn new(store: FileStore, files: impl Iterator<Item = (String, &'static str)>) -> Result<Self> {
        let mut guard =
            Self { store, copies: TempDir::new().cannot("create", "a temporary directory")?, files: Vec::new() };
        for (path, label) in files {
            let Ok(facts) = guard.store.inspect(&path) else { continue };
            fs::copy(&facts.identity, guard.copy(guard.files.len())).cannot("copy", &path)?;
            guard.files.push(Guarded { path, label, sha256: facts.sha256, real: facts.identity.into() });
        }
        Ok(guard)
    }

    /// Puts back each file that was changed, moves what stood there to `evidence`, and returns their paths.
    pub(super) fn restore(&self, evidence: &Utf8Path) -> Result<Vec<String>> {
        let mut restored = Vec::new();
        for (i, Guarded { path, label, sha256, real }) in self.files.iter().enumerate() {
            if self.store.inspect(path).is_ok_and(|facts| facts.sha256 == *sha256) {
                continue;
            }
            set_aside(real, label, evidence)?;
            replace(real, |mut file| io::copy(&mut File::open(self.copy(i))?, &mut file).map(drop))
                .cannot("restore", real)?;
            restored.push(path.clone());
        }
        Ok(restored)
    }

    fn copy(&self, position: usize) -> std::path::PathBuf {
        self.copies.path().join(position.to_string())
    }
}

/// Moves whatever is at `path` into `evidence`. If nothing is, an empty file there says so.
pub(super) fn set_aside(path: &Utf8Path, label: &str, evidence: &Utf8Path) -> Result<()> {
    let kept = evidence.join(format!("{label}-tamper-{}.txt", uuid::Uuid::new_v4()));
    let moved = create_dir(evidence).and_then(|()| fs::rename(path, &kept)).or_else(|_| fs::write(&kept, ""));
    moved.cannot("write", &kept).and_then(|()| remove(path))
}
