use std::cell::Cell;
use std::io;
use std::rc::Rc;

use superloop_core::{Durability, FileFacts, MemoryStore, Store};

/// A store that fails its n-th write, after half of it if that is an append.
#[derive(Clone, Default)]
pub(crate) struct Fragile {
    pub(crate) files: MemoryStore,
    pub(crate) writes_left: Rc<Cell<Option<u32>>>,
}

impl Fragile {
    fn survives(&self) -> io::Result<()> {
        let left = self.writes_left.replace(self.writes_left.get().and_then(|left| left.checked_sub(1)));
        if left == Some(0) { Err(io::Error::other("crash")) } else { Ok(()) }
    }
}

impl Store for Fragile {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.files.read(path)
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        self.files.list(path)
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.survives().and_then(|()| self.files.remove(path))
    }

    fn inspect(&self, path: &str) -> io::Result<FileFacts> {
        self.files.inspect(path)
    }

    fn write(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        self.survives().and_then(|()| self.files.write(path, bytes))
    }

    fn append(&self, path: &str, offset: u64, bytes: &[u8], durability: Durability) -> io::Result<()> {
        let survived = self.survives();
        let written = if survived.is_ok() { bytes } else { &bytes[..bytes.len() / 2] };
        self.files.append(path, offset, written, durability).and(survived)
    }
}
