//! A note in a workspace's home for as long as its files are away, by which a resume finds them.

use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use superloop_protocol::BackendName;

use super::bundle::Bundle;

const AWAY: &str = "away";

#[derive(Serialize, Deserialize)]
pub(super) struct PendingMarker {
    pub(super) backend: BackendName,
    /// Once a worker has started there.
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

/// How a user gives up on the files that a worker left there.
pub(super) fn way_out(home: &Utf8Path) -> String {
    format!("to go on without them, delete {}", home.join(AWAY))
}

/// The backends at which a killed engine left something of these workspaces. If that is work, with how to give it up.
pub(in crate::backend) fn left_at(workspaces: &Utf8Path) -> Vec<(BackendName, Option<String>)> {
    let mut left: Vec<_> = PendingMarker::all(workspaces)
        .into_iter()
        .map(|(home, away)| (away.backend, away.work.map(|_| way_out(&home))))
        .collect();
    left.sort_by_key(|(name, work)| (name.to_string(), work.is_none()));
    left.dedup_by(|a, b| a.0 == b.0);
    left
}
