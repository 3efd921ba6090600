//! A simulated disk that fails after a set number of writes, and a simulated clock.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;

use fastrand::Rng;
use superloop_core::internal::EVENTS;
use superloop_core::{Clock, Durability, FileFacts, MemoryStore, Store};
use superloop_protocol::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mishap {
    /// The process dies, and what it has written stays.
    Kill,
    /// What was not synced may go too.
    PowerCut,
    /// So many writes fail, some after a part of them, and the process lives.
    Full(u32),
}

#[derive(Clone, Default)]
pub(super) struct Machine(Rc<Parts>);

#[derive(Default)]
pub(super) struct Parts {
    pub(super) dice: RefCell<Rng>,
    pub(super) millis: Cell<i64>,
    /// The number of writes that succeed before the fault, and the fault.
    pub(super) fuse: Cell<Option<(u32, Mishap)>>,
    pub(super) was_struck: Cell<bool>,
    pub(super) is_dead: Cell<bool>,
    /// Whether it only claims to sync, which no program can survive.
    pub(super) lies: Cell<bool>,
    files: MemoryStore,
    /// The bytes of the event log that would survive a power cut.
    synced: Cell<usize>,
    /// The offset of an event whose sync failed.
    unsynced_event: Cell<Option<u64>>,
}

impl std::ops::Deref for Machine {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Machine {
    pub(super) fn roll(&self, range: std::ops::Range<u64>) -> u64 {
        self.dice.borrow_mut().u64(range)
    }

    pub(super) fn one_in(&self, times: u64) -> bool {
        self.roll(0..times) == 0
    }

    /// Performs a write, or as much of it as happens before a fault. `act` is told whether it is the last.
    fn risk(&self, act: impl FnOnce(bool) -> io::Result<()>) -> io::Result<()> {
        let mishap = match self.fuse.take() {
            _ if self.is_dead.get() => return Err(io::Error::other("the process is dead")),
            Some((0, mishap)) => mishap,
            fuse => {
                self.fuse.set(fuse.map(|(left, mishap)| (left - 1, mishap)));
                return act(false);
            }
        };
        self.was_struck.set(true);
        act(true)?;
        match mishap {
            Mishap::Full(more) => self.fuse.set(more.checked_sub(1).map(|more| (0, Mishap::Full(more)))),
            Mishap::Kill => self.is_dead.set(true),
            Mishap::PowerCut => self.cut_power()?,
        }
        Err(io::Error::other(format!("{mishap:?}")))
    }

    /// Of the log's unsynced end, any amount is lost, and any stretch of the rest may read as zeros.
    fn cut_power(&self) -> io::Result<()> {
        self.is_dead.set(true);
        let mut log = self.files.read(EVENTS)?;
        let somewhere = |from: usize, to: usize| self.roll(from as u64..to as u64 + 1) as usize;
        if self.one_in(2) {
            log.truncate(somewhere(self.synced.get(), log.len()));
        }
        if self.one_in(3) {
            let start = somewhere(self.synced.get(), log.len());
            let end = somewhere(start, log.len());
            log[start..end].fill(0);
        }
        self.synced.set(log.len());
        self.unsynced_event.set(None);
        self.files.write(EVENTS, &log)
    }
}

impl Clock for Machine {
    fn now(&self) -> Timestamp {
        Timestamp::from_millis(self.millis.get())
    }
}

impl Store for Machine {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.files.read(path)
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        self.files.list(path)
    }

    fn inspect(&self, path: &str) -> io::Result<FileFacts> {
        self.files.inspect(path)
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.risk(|is_last| if is_last && self.one_in(2) { Ok(()) } else { self.files.remove(path) })
    }

    /// A fault can occur before the rename, or before the sync that follows it.
    fn write(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        self.risk(|is_last| if is_last && self.one_in(2) { Ok(()) } else { self.files.write(path, bytes) })
    }

    /// A fault can occur partway through the bytes, or before their sync.
    fn append(&self, path: &str, offset: u64, bytes: &[u8], durability: Durability) -> io::Result<()> {
        self.risk(|is_last| {
            if !bytes.is_empty() {
                let follows_it = self.unsynced_event.take().is_some_and(|earlier| earlier < offset);
                assert!(!follows_it, "an event follows one that was never synced");
            }
            if durability == Durability::Synced {
                self.unsynced_event.update(|earlier| is_last.then(|| earlier.unwrap_or(offset)));
            }
            let is_torn = is_last && !bytes.is_empty() && self.one_in(2);
            let written = if is_torn { self.roll(0..bytes.len() as u64) as usize } else { bytes.len() };
            let is_synced = !is_last && durability == Durability::Synced && !(self.lies.get() && offset > 0);
            self.synced
                .update(|synced| if is_synced { offset as usize + written } else { synced.min(offset as usize) });
            self.files.append(path, offset, &bytes[..written], durability)
        })
    }
}
