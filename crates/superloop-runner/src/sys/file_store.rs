//! A loop directory as core's store, and the system's clock.

use std::fs::File;
use std::io::{BufReader, Write};
use std::os::unix::fs::FileExt;
use std::time::SystemTime;
use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::EVENTS;
use superloop_core::{Clock, Durability, FileFacts, Store};
use superloop_protocol::{Digest, Timestamp};

use super::disk::{confine, normalise, replace, sync_dir};
use crate::error::{Context, Result};

/// The size limit of any file but the event log. A check's log with its reports can be larger than a document.
const LARGEST_READ: u64 = 128 * 1024 * 1024;

pub(crate) type Journal = superloop_core::Journal<FileStore, SystemClock>;

pub(crate) type PlainJournal = superloop_core::internal::PlainJournal<FileStore, SystemClock>;

/// The time of day, as this machine has it.
#[derive(Clone, Copy, Debug)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        timestamp(SystemTime::now())
    }
}

pub(crate) fn timestamp(time: SystemTime) -> Timestamp {
    let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    Timestamp::from_millis(since_epoch.as_millis().try_into().unwrap_or(i64::MAX))
}

pub(crate) fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// A loop directory, which no path may lead out of.
#[derive(Clone)]
pub(crate) struct FileStore {
    /// Its real path.
    pub(crate) root: Utf8PathBuf,
    /// Its absolute path as the user spelt it, which absolute references may use too.
    spelt: Utf8PathBuf,
}

impl FileStore {
    pub(crate) fn at(dir: &Utf8Path) -> Result<Self> {
        let paths = dir.canonicalize_utf8().and_then(|root| Ok((root, camino::absolute_utf8(dir)?)));
        paths.map(|(root, spelt)| Self { root, spelt: normalise(&spelt) }).cannot("find", dir)
    }

    /// Where `path` really leads, whether or not something is there.
    fn locate(&self, path: &str) -> io::Result<Utf8PathBuf> {
        let written = normalise(&self.spelt.join(path));
        let path = written.strip_prefix(&self.spelt).map_or(written.clone(), |inside| self.root.join(inside));
        confine(&path, &self.root, "the loop directory")
    }

    /// The real path and the size of a regular file. A FIFO would hang its reader.
    fn resolve(&self, path: &str) -> io::Result<(Utf8PathBuf, u64)> {
        let real = self.locate(path)?;
        let metadata = real.metadata()?;
        if metadata.is_file() { Ok((real, metadata.len())) } else { Err(io::Error::other("it is not a regular file")) }
    }
}

impl Store for FileStore {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        match self.resolve(path)? {
            (_, size) if size > LARGEST_READ && path != EVENTS => {
                Err(io::Error::other(format!("it is larger than the limit of {} MiB", LARGEST_READ >> 20)))
            }
            (real, _) => fs::read(real),
        }
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        self.locate(path)?.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        let (real, _) = self.resolve(path)?;
        fs::remove_file(&real).and_then(|()| sync_dir(real.parent().unwrap_or(&self.root)))
    }

    fn inspect(&self, path: &str) -> io::Result<FileFacts> {
        let (real, size) = self.resolve(path)?;
        let sha256 =
            Digest::of_reader(BufReader::with_capacity(size.clamp(512, 128 * 1024) as usize, File::open(&real)?))?;
        Ok(FileFacts { identity: real.into_string(), sha256 })
    }

    fn write(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        replace(&self.locate(path)?, |mut file| file.write_all(bytes))
    }

    fn append(&self, path: &str, offset: u64, bytes: &[u8], durability: Durability) -> io::Result<()> {
        let file = File::options().write(true).open(self.resolve(path)?.0)?;
        file.set_len(offset)?;
        file.write_all_at(bytes, offset)?;
        if durability == Durability::Synced { file.sync_data() } else { Ok(()) }
    }
}
