//! Reads a process's pipes without ever blocking on one.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::time::Duration;

use camino::Utf8Path;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::log::{CappedLog, Lines, OnLine};

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

/// The streams that are still open.
#[derive(Default)]
pub(super) struct Output<'a>(Vec<Stream<'a>>);

struct Stream<'a> {
    pipe: PipeReader,
    log: CappedLog,
    lines: Option<Lines<'a>>,
}

impl<'a> Output<'a> {
    pub(super) fn open(&mut self, log: &Utf8Path, on_line: Option<OnLine<'a>>) -> io::Result<PipeWriter> {
        let (pipe, writer) = io::pipe()?;
        self.0.push(Stream { pipe, log: CappedLog::create(log)?, lines: on_line.map(Lines::new) });
        Ok(writer)
    }

    /// Waits briefly for output, and says whether any came.
    pub(super) fn pump(&mut self) -> io::Result<bool> {
        if self.0.is_empty() {
            std::thread::sleep(Duration::from_millis(2));
            return Ok(false);
        }
        let mut polled: Vec<_> = self.0.iter().map(|stream| PollFd::new(&stream.pipe, PollFlags::IN)).collect();
        rustix::io::retry_on_intr(|| poll(&mut polled, Some(&TICK)))?;
        let ready: Vec<_> = (0..polled.len()).rev().filter(|&i| !polled[i].revents().is_empty()).collect();
        let (mut buffer, mut heard) = ([0; 64 * 1024], false);
        for i in ready {
            match self.0[i].pipe.read(&mut buffer)? {
                0 => self.0.remove(i).finish()?,
                read => {
                    self.0[i].log.write(&buffer[..read])?;
                    self.0[i].lines.iter_mut().for_each(|lines| lines.feed(&buffer[..read]));
                    heard = true;
                }
            }
        }
        Ok(heard)
    }

    pub(super) fn finish(self) -> io::Result<()> {
        self.0.into_iter().try_for_each(Stream::finish)
    }
}

impl Stream<'_> {
    fn finish(mut self) -> io::Result<()> {
        self.lines.iter_mut().for_each(|lines| lines.feed(b"\n"));
        self.log.finish()
    }
}
