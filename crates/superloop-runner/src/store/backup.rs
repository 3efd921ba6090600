//! What a daemon keeps out of its command's reach during a run: the lock that shows it lives, and
//! copies of the loop's records. A command that merely cleans the checkout would remove both from
//! the loop directory, and they must outlast a crash of the daemon.

use std::fs::File;
use std::io::BufReader;
use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use superloop_core::Store;
use superloop_core::internal::TRANSACTION;
use superloop_protocol::{Digest, Lease};

use super::{CASES, Loop};
use crate::error::{Context, ErrorKind, Result};
use crate::sys::disk::{create_dir, remove, replace, write};
use crate::sys::file_store::PlainJournal;
use crate::sys::ownership::Ownership;

const MANIFEST: &str = "manifest.json";

pub(crate) struct Backup<'a> {
    home: &'a Loop,
    dir: Utf8PathBuf,
}

/// Exists from before a command starts until its run is recorded.
#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) lease: Lease,
    /// The run's directory, relative to the loop's.
    folder: String,
    /// The backed-up files, cleared once they are restored. Each copy is named by its digest.
    files: Vec<Guarded>,
}

#[derive(Serialize, Deserialize)]
struct Guarded {
    path: String,
    /// What a changed version's name starts with.
    label: String,
    /// Its digest and where it really was, or `None` if it must stay absent.
    original: Option<(Digest, Utf8PathBuf)>,
}

impl Loop {
    pub(crate) fn backup(&self) -> Result<Backup<'_>> {
        let key = Digest::of_bytes(self.dir.as_str().as_bytes());
        Ok(Backup { home: self, dir: self.environment.scratch_dir()?.join("leases").join(key.as_str()) })
    }
}

impl Backup<'_> {
    pub(crate) fn is_taken(&self) -> bool {
        Ownership::is_taken(&self.dir)
    }

    /// Waits until the command of a daemon that has died is dead too.
    pub(crate) fn take(&self) -> Result<Ownership> {
        Ownership::take(&self.dir)?.ok_or_else(|| ErrorKind::Busy(self.home.name().into()).into())
    }

    pub(crate) fn manifest(&self) -> Option<Manifest> {
        serde_json::from_slice(&fs::read(self.dir.join(MANIFEST)).ok()?).ok()
    }

    pub(crate) fn guard(&self, journal: &PlainJournal, lease: &Lease, folder: &str) -> Result<()> {
        let (store, mut files) = (self.home.store()?, Vec::new());
        let label = |path: &str| if path == journal.layout().state { "state" } else { "record" };
        let records = journal.protected().into_iter().map(|path| (label(&path), path));
        for (label, path) in records.chain([("loop-spec", self.home.contract.clone()), ("record", CASES.into())]) {
            let Ok(facts) = store.inspect(&path) else { continue };
            let copy = self.dir.join(facts.sha256.as_str());
            remove(&copy).and_then(|()| fs::copy(&facts.identity, &copy).cannot("copy", &path))?;
            files.push(Guarded { path, label: label.into(), original: Some((facts.sha256, facts.identity.into())) });
        }
        // If the command created either file, its run would not be charged.
        let absent = [TRANSACTION.to_owned(), journal.daemon_log(&lease.run_id)];
        // The command must not choose the cases that its strategy is judged on.
        let cases = self.home.dir.join(CASES).symlink_metadata().is_err().then(|| CASES.to_owned());
        files.extend(absent.into_iter().chain(cases).map(|path| Guarded {
            path,
            label: "record".into(),
            original: None,
        }));
        self.save(&Manifest { lease: lease.clone(), folder: folder.to_owned(), files })
    }

    /// Puts back each file that was changed, moves what stood there to the run's directory, and
    /// returns their paths.
    pub(crate) fn restore(&self) -> Result<Vec<String>> {
        let Some(manifest) = self.manifest() else { return Ok(Vec::new()) };
        let (store, folder, mut restored) = (self.home.store()?, self.home.dir.join(&manifest.folder), Vec::new());
        for Guarded { path, label, original } in &manifest.files {
            match original {
                None if self.home.dir.join(path).symlink_metadata().is_err() => continue,
                None => set_aside(&self.home.dir.join(path), label, &folder)?,
                Some((sha256, _)) if store.inspect(path).is_ok_and(|facts| facts.sha256 == *sha256) => continue,
                Some((sha256, real)) => {
                    let copy = || File::open(self.dir.join(sha256.as_str())).map(BufReader::new);
                    // Copies are not synced, so a power cut can tear one.
                    if copy().and_then(Digest::of_reader).is_ok_and(|found| found == *sha256) {
                        set_aside(real, label, &folder)?;
                        replace(real, |mut file| io::copy(&mut copy()?, &mut file).map(drop))
                            .cannot("restore", real)?;
                    }
                }
            }
            restored.push(path.clone());
        }
        // From here on, changes are the run's own record.
        self.save(&Manifest { files: Vec::new(), ..manifest }).map(|()| restored)
    }

    pub(crate) fn clear(&self) -> Result<()> {
        remove(self.dir.join(MANIFEST)).and_then(|()| remove(&self.dir))
    }

    fn save(&self, manifest: &Manifest) -> Result<()> {
        write(&self.dir.join(MANIFEST), serde_json::to_vec(manifest).cannot("write", MANIFEST)?)
    }
}

/// Moves whatever is at `path` into `folder`. If nothing is, an empty file there says so.
pub(crate) fn set_aside(path: &Utf8Path, label: &str, folder: &Utf8Path) -> Result<()> {
    let kept = folder.join(format!("{label}-tamper-{}.txt", uuid::Uuid::new_v4()));
    let moved = create_dir(folder).and_then(|()| fs::rename(path, &kept)).or_else(|_| fs::write(&kept, ""));
    moved.cannot("write", &kept).and_then(|()| remove(path))
}
