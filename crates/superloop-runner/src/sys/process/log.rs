//! Takes in any amount of output in constant memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use camino::Utf8Path;
use superloop_core::internal::{REPORT_CUT, failures_in, report_lines};

use crate::sys::disk::{create_dir, sync_dir};

/// A log keeps this much of the start of the output, and as much of its end.
const KEPT: usize = 4 * 1024 * 1024;
/// A log also keeps this much of the failures reported in the omitted middle.
const RESCUED: usize = 64 * 1024;
/// And this much of the test report there, which is enough for a million tests or so.
const REPORTED: usize = 128 * 1024 * 1024;
/// A line is cut in two only if it is longer than this.
const WHOLE_LINE: usize = 2000;
/// Longer lines are logged, but not parsed.
const LONGEST_LINE: usize = 4 * 1024 * 1024;

pub(crate) struct CappedLog {
    file: File,
    written: usize,
    tail: VecDeque<u8>,
    dropped: u64,
    rescued: String,
    reported: usize,
}

impl CappedLog {
    pub(crate) fn create(path: &Utf8Path) -> io::Result<Self> {
        // Whatever was there may be a link, or a pipe.
        let (directory, _absent) = (path.parent().unwrap_or(path), std::fs::remove_file(path));
        let file =
            create_dir(directory).and_then(|()| File::options().write(true).create_new(true).mode(0o600).open(path))?;
        sync_dir(directory)?;
        let (written, tail, dropped, rescued, reported) = Default::default();
        Ok(Self { file, written, tail, dropped, rescued, reported })
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (head, tail) = bytes.split_at(bytes.len().min(KEPT - self.written));
        self.file.write_all(head)?;
        self.written += head.len();
        self.tail.extend(tail);
        // Output is dropped in large pieces, so that few failures are cut in two.
        if self.tail.len() > KEPT + KEPT / 4 {
            self.trim()?;
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.trim()?;
        if self.reported > REPORTED {
            write!(self.file, "\n{REPORT_CUT}")?;
        }
        if self.dropped > 0 {
            write!(self.file, "\n[{} bytes left out]\n", self.dropped)?;
        }
        if !self.rescued.is_empty() {
            write!(self.file, "[These were among them:]\n{}[The end of the output:]\n", self.rescued)?;
        }
        self.file.write_all(self.tail.make_contiguous())?;
        self.file.sync_data()
    }

    fn trim(&mut self) -> io::Result<()> {
        let excess = self.tail.len().saturating_sub(KEPT);
        if excess == 0 {
            return Ok(());
        }
        let tail = self.tail.make_contiguous();
        let line_end = |from: usize| {
            tail[from..].iter().take(WHOLE_LINE).position(|byte| *byte == b'\n').map_or(from, |at| from + at + 1)
        };
        let end = line_end(excess);
        // The start of the log may end in the middle of a line.
        let start = if self.dropped == 0 { line_end(0).min(end) } else { 0 };
        self.file.write_all(&tail[..start])?;
        // The first line of the report must not join a long one that is cut here.
        if self.dropped == 0 && !tail[..start].ends_with(b"\n") {
            self.file.write_all(b"\n")?;
        }

        let dropped = String::from_utf8_lossy(&tail[start..end]);
        if self.reported <= REPORTED {
            let report: String = report_lines(&dropped).collect();
            self.reported += report.len();
            self.file.write_all(report.as_bytes())?;
        }
        for failure in failures_in(&dropped) {
            if self.rescued.len() >= RESCUED {
                break;
            }
            // They are marked, so that no test counts twice.
            self.rescued.extend(failure.lines().flat_map(|line| ["| ", line, "\n"]));
        }
        self.tail.drain(..end);
        self.dropped += (end - start) as u64;
        Ok(())
    }
}

/// The line that has not ended yet.
#[derive(Default)]
pub(super) struct Lines(Vec<u8>);

impl Lines {
    /// Passes on each line that is not blank, trimmed.
    pub(super) fn feed(&mut self, bytes: &[u8], mut on_line: impl FnMut(&[u8])) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.0.len() <= LONGEST_LINE {
                self.0.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                if self.0.len() <= LONGEST_LINE && !self.0.trim_ascii().is_empty() {
                    on_line(self.0.trim_ascii());
                }
                self.0.clear();
            }
        }
    }
}
