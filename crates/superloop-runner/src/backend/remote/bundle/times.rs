use std::fs::{File, Metadata};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fs, io};

use super::Bundle;

/// Build tools rely on modification times, but tar keeps only whole seconds and the remote clock may be ahead. So a
/// file that changed locally is dated after the end of the preceding remote command.
pub(super) struct Times {
    file: PathBuf,
    /// Changes whenever the workspace is recreated, so that the remote caches are reset with it.
    pub(super) epoch: String,
    /// For each remote command, the local time of its return in nanoseconds, and the remote time of its end in seconds.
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
        // File times come from the filesystem's clock, which can be read only through a file.
        let mut file = File::options().append(true).open(&self.file)?;
        file.write_all(b"\n")?;
        write!(file, "{} {there}", changed_at(&file.metadata()?))
    }
}

fn changed_at(meta: &Metadata) -> i128 {
    i128::from(meta.ctime()) * 1_000_000_000 + i128::from(meta.ctime_nsec())
}
