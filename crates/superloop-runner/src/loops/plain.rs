//! Opens a plain loop for one process at a time.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

use super::{Holder, LEASE, Loop};
use crate::error::{Context, Fault, Result};
use crate::store::{PlainJournal, SystemClock};

impl Loop {
    /// Locks the directory itself, which leaves no file behind and works where none can be written.
    pub(crate) fn lock(&self) -> Result<File> {
        loop {
            let dir =
                File::open(&self.dir).and_then(|dir| dir.lock().map(|()| dir)).cannot("lock", self.directory())?;
            // `init --force` may have replaced it during the wait.
            if dir.metadata().map(|meta| meta.ino()).ok() == self.dir.metadata().map(|meta| meta.ino()).ok() {
                return Ok(dir);
            }
        }
    }

    pub(crate) fn with_plain<T>(&self, act: impl FnOnce(&mut PlainJournal) -> Result<T>) -> Result<T> {
        let _lock = self.lock()?;
        self.while_locked(|journal| {
            if !self.is_leased() {
                self.drain(|command| Ok(journal.submit(command).map(drop)?))?;
            }
            act(journal)
        })
    }

    /// The caller holds the lock.
    pub(crate) fn while_locked<T>(&self, act: impl FnOnce(&mut PlainJournal) -> Result<T>) -> Result<T> {
        let opened = PlainJournal::open(self.store()?, SystemClock, self.contract()?).map_err(Into::into);
        opened.and_then(|mut journal| act(&mut journal)).map_err(|error| error.map_journal(|error| self.placed(error)))
    }

    /// For a change, which no run may be under way for.
    pub(crate) fn with_unleased<T>(&self, act: impl FnOnce(&mut PlainJournal) -> Result<T>) -> Result<T> {
        self.with_plain(|journal| self.unleased(journal).and_then(|()| act(journal)))
    }

    pub(crate) fn unleased(&self, journal: &mut PlainJournal) -> Result<()> {
        match self.holder(journal)? {
            Holder::Nobody => Ok(()),
            Holder::Somebody(lease) => Err(Fault::Leased { path: self.path(LEASE), lease }.into()),
        }
    }
}
