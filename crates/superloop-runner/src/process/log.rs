//! Takes in any amount of output in constant memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};

use camino::Utf8Path;

/// A log keeps this much of the start of the output, and as much of its end.
const KEPT: usize = 4 * 1024 * 1024;
/// Longer lines are logged, but not parsed.
const LONGEST_LINE: usize = 4 * 1024 * 1024;

pub(super) struct CappedLog {
    file: File,
    written: usize,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl CappedLog {
    pub(super) fn create(path: &Utf8Path) -> io::Result<Self> {
        crate::disk::replace(path, |_| Ok(()))?;
        Ok(Self { file: File::options().write(true).open(path)?, written: 0, tail: VecDeque::new(), dropped: 0 })
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (head, tail) = bytes.split_at(bytes.len().min(KEPT - self.written));
        self.file.write_all(head)?;
        self.written += head.len();
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(KEPT);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
        Ok(())
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        if self.dropped > 0 {
            write!(self.file, "\n[{} bytes left out]\n", self.dropped)?;
        }
        self.file.write_all(self.tail.make_contiguous())?;
        self.file.sync_data()
    }
}

pub(crate) type OnLine<'a> = &'a mut dyn FnMut(&[u8]);

pub(super) struct Lines<'a> {
    partial: Vec<u8>,
    on_line: OnLine<'a>,
}

impl<'a> Lines<'a> {
    pub(super) fn new(on_line: OnLine<'a>) -> Self {
        Self { partial: Vec::new(), on_line }
    }

    pub(super) fn feed(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.partial.len() <= LONGEST_LINE {
                self.partial.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                if self.partial.len() <= LONGEST_LINE {
                    (self.on_line)(&self.partial);
                }
                self.partial.clear();
            }
        }
    }
}
