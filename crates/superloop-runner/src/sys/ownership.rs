//! The right to write to a loop. It rests on OS file locks, which die with their holders.

use std::fs::{File, TryLockError};
use std::sync::Arc;
use std::time::{Duration, Instant};

use camino::Utf8Path;

use super::disk::create_dir;
use super::process::Supervisor;
use crate::error::{Context, Result};

const OWNER: &str = "locks/owner.lock";
const PROCESSES: &str = "locks/processes.lock";
/// This is long enough to outlast a reader's probe, or the exit of an owner that was just killed.
const OWNER_WAIT: Duration = Duration::from_millis(500);
/// How long to wait for a killed owner's watchdogs and git commands. Anything that stays longer is no longer writing.
const PROCESSES_WAIT: Duration = Duration::from_secs(30);

pub(crate) struct Ownership {
    _lock: File,
    pub(crate) supervisor: Supervisor,
}

impl Ownership {
    /// Takes ownership of the loop. Returns `None` if another process owns it.
    pub(crate) fn take(dir: &Utf8Path) -> Result<Option<Self>> {
        create_dir(&dir.join("locks")).cannot("create", dir)?;
        let (owner, is_ours) = lock(&dir.join(OWNER), OWNER_WAIT)?;
        if !is_ours {
            return Ok(None);
        }
        let (processes, _) = lock(&dir.join(PROCESSES), PROCESSES_WAIT)?;
        Ok(Some(Self {
            _lock: owner,
            supervisor: Supervisor { lock: Arc::new(processes), secrets: Default::default() },
        }))
    }

    /// Like `take`, without waiting for an owner to die.
    pub(crate) fn take_if_free(dir: &Utf8Path) -> Result<Option<Self>> {
        if Self::is_taken(dir) { Ok(None) } else { Self::take(dir) }
    }

    pub(crate) fn is_taken(dir: &Utf8Path) -> bool {
        File::open(dir.join(OWNER)).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

/// Returns the open file, and whether it was locked within `max_wait`.
fn lock(path: &Utf8Path, max_wait: Duration) -> Result<(File, bool)> {
    let file = File::options().read(true).append(true).create(true).open(path).cannot("open", path)?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok((file, true)),
            Err(TryLockError::WouldBlock) if started.elapsed() >= max_wait => return Ok((file, false)),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            Err(TryLockError::Error(error)) => return Err(error).cannot("lock", path),
        }
    }
}
