//! Reads a process's pipes without ever blocking on one.

use std::io;
use std::io::{PipeReader, PipeWriter, Read};
use std::time::Duration;

use camino::Utf8Path;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::log::{CappedLog, Lines};
use super::{Channel, Flow, Watcher};
use crate::sys::secrets::Secrets;

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

pub(super) struct Output<'a, 'w> {
    /// The streams that are still open.
    streams: Vec<Stream>,
    secrets: &'a Secrets,
    watcher: Option<Watcher<'w>>,
    /// The most that the watcher has asked for.
    pub(super) flow: Flow,
    nap: Duration,
}

struct Stream {
    channel: Channel,
    pipe: PipeReader,
    /// Bytes that are held back because they may be the start of a key.
    pending: Vec<u8>,
    log: CappedLog,
    lines: Lines,
}

impl<'a, 'w> Output<'a, 'w> {
    pub(super) fn new(secrets: &'a Secrets, watcher: Option<Watcher<'w>>) -> Self {
        Self { streams: Vec::new(), secrets, watcher, flow: Flow::Continue, nap: Duration::ZERO }
    }

    pub(super) fn open(&mut self, channel: Channel, log: &Utf8Path) -> io::Result<PipeWriter> {
        let (pipe, writer) = io::pipe()?;
        let (pending, lines) = Default::default();
        self.streams.push(Stream { channel, pipe, pending, log: CappedLog::create(log)?, lines });
        Ok(writer)
    }

    pub(super) fn is_open(&self) -> bool {
        !self.streams.is_empty()
    }

    /// Waits briefly for output, and says whether any came.
    pub(super) fn pump(&mut self) -> io::Result<bool> {
        if !self.is_open() {
            // A process that has closed its output is most likely about to end.
            self.nap = (self.nap * 2).clamp(Duration::from_micros(100), Duration::from_millis(20));
            std::thread::sleep(self.nap);
            return Ok(false);
        }
        let mut polled: Vec<_> = self.streams.iter().map(|stream| PollFd::new(&stream.pipe, PollFlags::IN)).collect();
        rustix::io::retry_on_intr(|| poll(&mut polled, Some(&TICK)))?;
        let ready: Vec<_> = (0..polled.len()).rev().filter(|&i| !polled[i].revents().is_empty()).collect();
        let (mut buffer, mut heard) = ([0; 64 * 1024], false);
        for i in ready {
            let stream = &mut self.streams[i];
            match stream.pipe.read(&mut buffer)? {
                0 => self.close(i)?,
                read => {
                    stream.pending.extend_from_slice(&buffer[..read]);
                    let bytes = self.secrets.release(&mut stream.pending);
                    stream.log.write(&bytes)?;
                    self.watch(i, &bytes);
                    heard = true;
                }
            }
        }
        Ok(heard)
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        (0..self.streams.len()).rev().try_for_each(|i| self.close(i))
    }

    fn watch(&mut self, i: usize, bytes: &[u8]) {
        let Stream { channel, lines, .. } = &mut self.streams[i];
        if let Some(watcher) = &mut self.watcher {
            lines.feed(bytes, |line| self.flow = self.flow.max(watcher(*channel, line)));
        }
    }

    fn close(&mut self, i: usize) -> io::Result<()> {
        let rest = self.secrets.redact_bytes(&self.streams[i].pending);
        self.watch(i, &[&rest[..], b"\n"].concat());
        let mut log = self.streams.remove(i).log;
        log.write(&rest)?;
        log.finish()
    }
}
