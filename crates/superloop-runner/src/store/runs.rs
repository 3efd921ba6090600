//! Lists a loop's run logs as they lie on disk, valid or not.

use camino::Utf8PathBuf;
use serde::Serialize;
use serde_json::{Value, json};
use superloop_core::Store;
use superloop_protocol::{Role, Source, Timestamp};

use super::Loop;
use crate::error::Result;

/// A file in a loop's `runs` directory. Its fields are whatever the file has.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunFile {
    /// The file's `runId` field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<Value>,
    /// The file's `status` field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Value>,
    /// The file's `finishedAt` field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Value>,
    /// The path of the file.
    pub file: Utf8PathBuf,
}

impl Loop {
    /// Lists the run logs: those without a time first, then the rest from newest to oldest.
    #[doc(hidden)]
    pub fn runs(&self) -> Result<Vec<RunFile>> {
        let runs = if self.is_managed()? {
            self.journal().map(|_| "runs".to_owned())?
        } else {
            self.with_plain(|journal| Ok(journal.layout().runs.clone()))?
        };
        let store = self.store()?;
        let describe = |name: String| {
            let is_folder = self.dir.join(&runs).join(&name).is_dir();
            let path = format!("{runs}/{name}{}", if is_folder { "/run-log.json" } else { "" });
            if name.starts_with('.') || !path.ends_with(".json") || !self.dir.join(&path).exists() {
                return None;
            }
            let log = store.read(&path).ok().and_then(|bytes| Source::from_bytes(&path, &bytes).ok()?.value().ok());
            let log = log.unwrap_or_else(|| json!({ "runId": name, "status": "invalid", "finishedAt": null }));
            let [run_id, status, finished_at] = ["runId", "status", "finishedAt"].map(|key| log.get(key).cloned());
            Some(RunFile { run_id, status, finished_at, file: self.path(&path) })
        };
        let mut files: Vec<_> = store.list(&runs).unwrap_or_default().into_iter().filter_map(describe).collect();
        files.sort_by_cached_key(|run| {
            let finished = run.finished_at.as_ref().and_then(|at| at.as_str()?.parse::<Timestamp>().ok());
            std::cmp::Reverse((finished.map_or(i64::MAX, |at| at.millis()), run.run_id.as_ref().map(Value::to_string)))
        });
        Ok(files)
    }
}

pub(crate) const WORKER_SETUP_LOG: &str = "worker-setup.log";

/// The names of the output and the error output of a run's `number`th turn in this role.
pub(crate) fn turn_logs(role: Role, number: usize) -> [String; 2] {
    let stem = if number == 1 { role.to_string() } else { format!("{role}-{number}") };
    [format!("{stem}.log"), format!("{stem}-stderr.log")]
}

/// The file names for discovery's stdout and stderr.
pub(crate) const DISCOVERY_LOGS: [&str; 2] = ["discovery.log", "discovery-stderr.log"];
