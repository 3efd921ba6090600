//! Reads a managed loop's events as they are written, at no cost to its engine.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::JournalError;
use superloop_core::internal::EVENTS;
use superloop_protocol::{Digest, Event};

use super::Loop;
use crate::error::{Context, ErrorKind, Result};

/// The bytes after which a batch is full.
const BATCH: usize = 256 * 1024;

/// A place in a loop's event log. Unlike [`Loop::events`], it verifies nothing. It keeps no file open.
#[derive(Debug)]
pub struct Follower {
    path: Utf8PathBuf,
    life: Digest,
    offset: u64,
    /// The lines that are still to be passed over.
    skip: u64,
}

impl Loop {
    /// Follows the log from the event after this sequence number. Fails for a plain loop, which has no events.
    pub fn follow(&self, after: u64) -> Result<Follower> {
        let path = self.dir.join(EVENTS);
        if !path.exists() {
            return Err(JournalError::NotManaged.into());
        }
        Ok(Follower { life: open(&path)?.1, path, offset: 0, skip: after })
    }
}

/// The log, and the digest of its first line.
fn open(path: &Utf8Path) -> Result<(BufReader<File>, Digest)> {
    let (mut lines, mut first) = (BufReader::new(File::open(path).cannot("read", path)?), Vec::new());
    lines.read_until(b'\n', &mut first).cannot("read", path)?;
    Ok((lines, Digest::of_bytes(&first)))
}

impl Follower {
    /// Returns a digest that distinguishes this loop from any other with the same name.
    #[doc(hidden)]
    pub fn life(&self) -> &Digest {
        &self.life
    }

    /// The next events, in order, or none if there are none yet. Fails once the loop has been removed.
    pub fn poll(&mut self) -> Result<Vec<Event>> {
        let ((mut lines, life), mut events, mut line, mut batch) = (open(&self.path)?, Vec::new(), Vec::new(), 0);
        if life != self.life {
            return Err(ErrorKind::Usage(format!("{} is now another loop's", self.path)).into());
        }
        lines.seek(SeekFrom::Start(self.offset)).cannot("read", &self.path)?;
        // A line that is not whole is still being written, or was torn and will be written over.
        while batch < BATCH
            && lines.read_until(b'\n', &mut line).cannot("read", &self.path).map(|_| line.ends_with(b"\n"))?
        {
            if self.skip > 0 {
                self.skip -= 1;
            } else {
                let Ok(event) = serde_json::from_slice(&line) else { break };
                events.push(event);
                batch += line.len();
            }
            self.offset += line.len() as u64;
            line.clear();
        }
        Ok(events)
    }
}
