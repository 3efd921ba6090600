//! A loop directory as core's store, and the system's clock.

use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::{Clock, Durability, FileFacts, Store};
use superloop_protocol::{Digest, Source, Timestamp};

use crate::error::{Context, Result};

pub(crate) type Journal = superloop_core::Journal<FileStore, SystemClock>;

pub(crate) struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Timestamp::from_millis(since_epoch.as_millis().try_into().unwrap_or(i64::MAX))
    }
}

/// Rooted at the canonical path of a loop directory.
#[derive(Clone)]
pub(crate) struct FileStore(pub(crate) Utf8PathBuf);

impl FileStore {
    /// The real path of a regular file inside the loop. A FIFO would hang its reader.
    fn resolve(&self, path: &str) -> io::Result<Utf8PathBuf> {
        let real = self.0.join(path).canonicalize_utf8()?;
        if !(real.starts_with(&self.0) && real.is_file()) {
            return Err(io::Error::other("it is not a regular file inside the loop directory"));
        }
        Ok(real)
    }
}

impl Store for FileStore {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        fs::read(self.resolve(path)?)
    }

    fn inspect(&self, path: &str) -> io::Result<FileFacts> {
        let real = self.resolve(path)?;
        let sha256 = Digest::of_reader(BufReader::new(File::open(&real)?))?;
        Ok(FileFacts { identity: real.into_string(), sha256 })
    }

    fn write(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        replace(&self.0.join(path), |mut file| file.write_all(bytes))
    }

    fn append(&self, path: &str, offset: u64, bytes: &[u8], durability: Durability) -> io::Result<()> {
        let file = File::options().write(true).open(self.resolve(path)?)?;
        file.set_len(offset)?;
        file.write_all_at(bytes, offset)?;
        if durability == Durability::Synced { file.sync_data() } else { Ok(()) }
    }
}

/// Replaces a file durably and in one step with what `fill` writes, making its directory if need be.
pub(crate) fn replace(path: &Utf8Path, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    create_dir(directory)?;
    let temporary = tempfile::NamedTempFile::new_in(directory)?;
    fill(temporary.as_file())?;
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    sync_dir(directory)
}

pub(crate) fn write(path: &Utf8Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    replace(path, |mut file| file.write_all(bytes.as_ref())).cannot("write", path)
}

pub(crate) fn read_source(path: &Utf8Path) -> Result<Source> {
    Ok(Source::from_bytes(path.as_str(), &fs::read(path).cannot("read", path)?)?)
}

/// Makes a directory and its parents, durably.
pub(crate) fn create_dir(directory: &Utf8Path) -> io::Result<()> {
    let Some(parent) = directory.parent().filter(|_| !directory.is_dir()) else { return Ok(()) };
    create_dir(parent)?;
    fs::create_dir_all(directory)?;
    sync_dir(parent)
}

pub(crate) fn sync_dir(directory: &Utf8Path) -> io::Result<()> {
    File::open(directory)?.sync_all()
}

/// Removes whatever is at `path`, if anything is, without following links.
pub(crate) fn remove(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    let removed = match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            unlock(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.cannot("remove", path.display())
}

/// Gives the owner back the right to read and change all that is under `path`, as far as it can.
pub(crate) fn unlock(path: &Path) {
    let Some(metadata) = path.symlink_metadata().ok().filter(|metadata| !metadata.is_symlink()) else { return };
    let rights = if metadata.is_dir() { 0o700 } else { 0o600 };
    let _ = fs::set_permissions(path, fs::Permissions::from_mode(metadata.permissions().mode() | rights));
    path.read_dir().into_iter().flatten().flatten().for_each(|entry| unlock(&entry.path()));
}
