//! The status that the remote host reports for a command, with one fact on each line.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use superloop_protocol::Exit;

use super::transport_error::{TransportError, Tried};

/// The last entry of an archive that comes back, so that one without it was cut short.
pub(super) const STATUS: &str = "status";
const LONGEST: u64 = 256 * 1024 * 1024;

#[derive(Default)]
pub(super) struct Status(pub(super) Vec<u8>);

impl Status {
    pub(super) fn read(path: &Path) -> io::Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)?.take(LONGEST).read_to_end(&mut bytes).map(|_| Self(bytes))
    }

    fn after(&self, word: &'static str) -> impl Iterator<Item = &[u8]> {
        self.0.split(|byte| *byte == b'\n').filter_map(move |line| line.strip_prefix(word.as_bytes()))
    }

    fn says(&self, word: &'static str) -> bool {
        self.after(word).any(<[u8]>::is_empty)
    }

    /// Returns how the command ended, if the status agrees with how the connection `ended`. The connection's exit code
    /// alone cannot distinguish a failed command from a failed connection.
    pub(super) fn exit(&self, ended: Exit) -> Tried<Exit> {
        if let Some(program) = self.after("missing ").map(String::from_utf8_lossy).next() {
            return Err(TransportError::Lasting(format!(
                "`{program}` is not installed there; put it there, or have --setup do so"
            )));
        }
        let code = self.after("exit ").find_map(|code| str::from_utf8(code).ok()?.parse().ok());
        match code.map(Exit::Code).filter(|exit| *exit == ended) {
            Some(Exit::SUCCESS) => Ok(Exit::SUCCESS),
            _ if self.says("out-of-memory") => Ok(Exit::OutOfMemory),
            Some(exit) => Ok(exit),
            // The command killed the script that would have reported its exit.
            _ if self.says("killed") => Ok(Exit::Signal(9)),
            _ => Err(TransportError::Lost(format!("the connection {ended} before the command was over"))),
        }
    }

    /// Returns the files that the command wrote to or moved, even if their content is unchanged. Returns `None` if the
    /// remote host cannot detect that.
    pub(super) fn touched(&self) -> Option<HashSet<&Path>> {
        let now: HashSet<_> = self.after("is ").collect();
        let changed = self.after("was ").filter(|stamp| !now.contains(stamp));
        let paths = changed.filter_map(|stamp| stamp.splitn(3, |byte| *byte == b'|').nth(2));
        (!self.says("unwatched")).then(|| paths.map(|path| Path::new(OsStr::from_bytes(path))).collect())
    }
}
