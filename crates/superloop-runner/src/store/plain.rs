//! Opens a plain loop for one process at a time.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

use superloop_core::Store;

use super::Loop;
use super::lease::{Holder, LEASE};
use crate::error::{Context, ErrorKind, Result};
use crate::sys::file_store::{PlainJournal, SystemClock};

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

    /// First finishes what a crash or a run has left to do.
    pub(crate) fn with_plain<T>(&self, act: impl FnOnce(&mut PlainJournal) -> Result<T>) -> Result<T> {
        let _lock = self.lock()?;
        self.finish_abandoned_run()?;
        self.while_locked(|journal| self.catch_up(journal).and_then(|()| act(journal)))
    }

    /// The caller holds the lock.
    pub(crate) fn while_locked<T>(&self, act: impl FnOnce(&mut PlainJournal) -> Result<T>) -> Result<T> {
        let opened = PlainJournal::open(self.store()?, SystemClock, self.contract()?).map_err(Into::into);
        opened.and_then(|mut journal| act(&mut journal)).map_err(|error| error.map_journal(|error| self.placed(error)))
    }

    /// Carries out the requests that waited for a run, once none is under way.
    pub(crate) fn catch_up(&self, journal: &mut PlainJournal) -> Result<()> {
        if self.is_leased() { Ok(()) } else { self.drain(|command| Ok(journal.submit(command).map(drop)?)) }
    }

    /// Runs `act` to make a change, which requires that no run is in progress.
    pub(crate) fn with_unleased<T>(&self, act: impl FnOnce(&mut PlainJournal) -> Result<T>) -> Result<T> {
        self.with_plain(|journal| self.change(journal, act))
    }

    pub(crate) fn change<T>(
        &self,
        journal: &mut PlainJournal,
        act: impl FnOnce(&mut PlainJournal) -> Result<T>,
    ) -> Result<T> {
        if let Holder::Somebody(lease) = self.holder(journal, false)? {
            return Err(ErrorKind::Leased { path: self.path(LEASE), lease }.into());
        }
        let outcome = act(journal)?;
        // The protocol's commands leave the inbox alone, but a daemon's list in it must not go stale.
        let inbox = self.store()?.read(&journal.layout().inbox).unwrap_or_default();
        if String::from_utf8_lossy(&inbox).contains(superloop_core::internal::LoopStatus::INBOX_MARK) {
            let _the_change_stands = self.status_of(journal).and_then(|loop_status| self.update_inbox(&loop_status));
        }
        Ok(outcome)
    }
}
