use std::fs::{File, Metadata};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fs, io};

use super::Bundle;

/// Build tools go by files' times, but tar keeps whole seconds and the clock there may be ahead. So a file that was
/// changed here is dated after the end of the trip before that.
pub(super) struct Times {
    file: PathBuf,
    /// Is new whenever the workspace is, so that the caches there start afresh with it.
    pub(super) epoch: String,
    /// When each trip came back by the clock here, in nanoseconds, and ended by the clock there, in seconds.
    returns: Vec<(i128, i64)>,
}

impl Times {
    pub(super) fn of(bundle: &Bundle) -> io::Result<Self> {
        let file = bundle.home.join("trips").into_std_path_buf();
        if !file.exists() {
            fs::write(&file, format!("{}\n", uuid::Uuid::new_v4().simple()))?;
        }
        let text = fs::read_to_string(&file)?;
        let pair =
            |line: &str| line.split_once(' ').and_then(|(here, there)| Some((here.parse().ok()?, there.parse().ok()?)));
        Ok(Self {
            file,
            epoch: text.lines().next().unwrap_or_default().into(),
            returns: text.lines().filter_map(pair).collect(),
        })
    }

    pub(super) fn there(&self, meta: &Metadata) -> i64 {
        let before = self.returns.partition_point(|(here, _)| *here < changed_at(meta));
        self.returns[..before].last().map_or(0, |(_, there)| there.saturating_add(1)).max(meta.mtime())
    }

    pub(super) fn note_return(&mut self, there: i64) -> io::Result<()> {
        let there = self.returns.last().map_or(there, |(_, earlier)| there.max(earlier.saturating_add(1)));
        // Only a file tells the time by the clock that dates files.
        let mut file = File::options().append(true).open(&self.file)?;
        file.write_all(b"\n")?;
        write!(file, "{} {there}", changed_at(&file.metadata()?))
    }
}

fn changed_at(meta: &Metadata) -> i128 {
    i128::from(meta.ctime()) * 1_000_000_000 + i128::from(meta.ctime_nsec())
}
