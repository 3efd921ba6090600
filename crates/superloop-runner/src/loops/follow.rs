//! Reads a managed loop's events as they are written, at no cost to its engine.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use camino::Utf8PathBuf;
use superloop_core::{EVENTS, JournalError};
use superloop_protocol::Event;

use super::Loop;
use crate::error::{Context, Result};

/// The bytes after which a batch is full.
const BATCH: u64 = 256 * 1024;

/// A place in a loop's event log. Unlike [`Loop::events`], it verifies nothing.
#[derive(Debug)]
pub struct Follower {
    path: Utf8PathBuf,
    file: File,
    offset: u64,
    after: u64,
}

impl Loop {
    /// From the event after the one with this sequence number. Fails for a plain loop, which has no events.
    pub fn follow(&self, after: u64) -> Result<Follower> {
        let path = self.dir.join(EVENTS);
        if !path.exists() {
            return Err(JournalError::NotManaged.into());
        }
        Ok(Follower { file: File::open(&path).cannot("read", &path)?, path, offset: 0, after })
    }
}

impl Follower {
    /// The next events, in order, or none if there are none yet.
    pub fn poll(&mut self) -> Result<Vec<Event>> {
        let (mut events, mut line, mut start) = (Vec::new(), Vec::new(), self.offset);
        let mut lines = BufReader::new(&self.file);
        lines.seek(SeekFrom::Start(start)).cannot("read", &self.path)?;
        while self.offset - start < BATCH && lines.read_until(b'\n', &mut line).cannot("read", &self.path)? > 0 {
            // It is still being written, or was torn and will be written over.
            let Some(event) = serde_json::from_slice::<Event>(&line).ok().filter(|_| line.ends_with(b"\n")) else {
                break;
            };
            self.offset += std::mem::take(&mut line).len() as u64;
            if event.sequence > self.after { events.push(event) } else { start = self.offset }
        }
        Ok(events)
    }
}
