//! A marker file that exists while a workspace's files are on a remote host, so that a resume can find them.

use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use superloop_protocol::BackendName;

use super::bundle::Bundle;

const AWAY: &str = "away";

#[derive(Serialize, Deserialize)]
pub(super) struct PendingMarker {
    pub(super) backend: BackendName,
    /// This is set once a worker has started on the remote host.
    pub(super) work: Option<(String, Bundle)>,
}

impl PendingMarker {
    pub(super) fn note(&self, home: &Utf8Path) -> io::Result<()> {
        fs::write(home.join(AWAY), serde_json::to_vec(self)?)
    }

    pub(super) fn clear(home: &Utf8Path) -> io::Result<()> {
        fs::remove_file(home.join(AWAY))
    }

    pub(super) fn at(home: &Utf8Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(home.join(AWAY)).ok()?).ok()
    }

    pub(super) fn all(workspaces: &Utf8Path) -> Vec<(Utf8PathBuf, Self)> {
        let homes = workspaces.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path());
        homes.filter_map(|home| Self::at(&home).map(|away| (home, away))).collect()
    }
}

/// Returns a hint on how to abandon the files that a worker left on the remote host.
pub(super) fn way_out(home: &Utf8Path) -> String {
    format!("to continue without them, delete {}", home.join(AWAY))
}

/// Lists the backends on which a killed engine left data of these workspaces. Where that is a worker's files, a hint
/// says how to abandon them.
pub(in crate::backend) fn left_at(workspaces: &Utf8Path) -> Vec<(BackendName, Option<String>)> {
    let mut left: Vec<_> = PendingMarker::all(workspaces)
        .into_iter()
        .map(|(home, away)| (away.backend, away.work.map(|_| way_out(&home))))
        .collect();
    left.sort_by_key(|(name, work)| (name.to_string(), work.is_none()));
    left.dedup_by(|a, b| a.0 == b.0);
    left
}
