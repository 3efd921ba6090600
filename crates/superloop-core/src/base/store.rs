//! The clock and the storage that a journal depends on.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use superloop_protocol::{Digest, Source, Timestamp, to_value};

use super::error::{JournalError, at};
use super::text::distinct;

/// A source of the current time.
pub trait Clock {
    /// Returns the current time.
    fn now(&self) -> Timestamp;
}

impl<F: Fn() -> Timestamp> Clock for F {
    fn now(&self) -> Timestamp {
        self()
    }
}

/// The files of one loop, by paths relative to its directory, with forward slashes.
pub trait Store {
    /// Fails with `NotFound` only if the file is absent and could be written.
    fn read(&self, path: &str) -> io::Result<Vec<u8>>;

    /// The names in a directory, which is the loop's own if `path` is empty.
    fn list(&self, path: &str) -> io::Result<Vec<String>>;

    /// Removes a file. The removal is durable on return.
    fn remove(&self, path: &str) -> io::Result<()>;

    /// Fails unless the path leads to a regular file inside the loop.
    fn inspect(&self, path: &str) -> io::Result<FileFacts>;

    /// Replaces the file in one step. It is durable on return.
    fn write(&self, path: &str, bytes: &[u8]) -> io::Result<()>;

    /// Cuts an existing file to `offset` bytes, then adds `bytes`.
    fn append(&self, path: &str, offset: u64, bytes: &[u8], durability: Durability) -> io::Result<()>;
}

/// What [`Store::inspect`] reports about a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileFacts {
    /// An identifier that is the same for all paths that lead to this file.
    pub identity: String,
    /// The digest of the file's content.
    pub sha256: Digest,
}

/// Whether [`Store::append`] must flush to disk before it returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// On return, the bytes would survive a power cut.
    Synced,
    /// They may be lost until the next synced append.
    Buffered,
}

/// A store without a disk. Its clones share their files.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore(Arc<Mutex<BTreeMap<String, Vec<u8>>>>);

impl MemoryStore {
    fn files(&self) -> MutexGuard<'_, BTreeMap<String, Vec<u8>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store for MemoryStore {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.files().get(path).cloned().ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let (files, prefix) = (self.files(), format!("{path}/"));
        let inside = files.keys().filter_map(|file| file.strip_prefix(prefix.trim_start_matches('/')));
        Ok(distinct(inside.filter_map(|rest| rest.split('/').next().map(str::to_owned))))
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.files().remove(path).map(drop).ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn inspect(&self, path: &str) -> io::Result<FileFacts> {
        Ok(FileFacts { identity: path.to_owned(), sha256: Digest::of_bytes(&self.read(path)?) })
    }

    fn write(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        self.files().insert(path.to_owned(), bytes.to_vec());
        Ok(())
    }

    fn append(&self, path: &str, offset: u64, bytes: &[u8], _: Durability) -> io::Result<()> {
        let mut files = self.files();
        let file = files.get_mut(path).ok_or(io::ErrorKind::NotFound)?;
        file.truncate(offset.try_into().unwrap_or(usize::MAX));
        file.extend_from_slice(bytes);
        Ok(())
    }
}

/// Formats a protocol value as it is stored in its file.
pub(crate) fn pretty(value: &impl serde::Serialize) -> String {
    as_written(&to_value(value))
}

/// A faster [`pretty`], for a value whose numbers need no conversion to the protocol's format.
pub(crate) fn as_written(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("protocol types have only text keys") + "\n"
}

/// Refuses to write what could not be read again.
pub(crate) fn write(store: &impl Store, path: &str, text: &str) -> Result<(), JournalError> {
    Source::fits(path, text)?;
    store.write(path, text.as_bytes()).map_err(at(path))
}

pub(crate) fn read(store: &impl Store, path: &str) -> Result<Source, JournalError> {
    Ok(Source::from_bytes(path, &store.read(path).map_err(at(path))?)?)
}

pub(crate) fn read_if_any(store: &impl Store, path: &str) -> Result<Option<Source>, JournalError> {
    match read(store, path) {
        Err(JournalError::Store { source, .. }) if source.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
