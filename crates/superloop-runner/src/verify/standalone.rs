//! Drives a gate to its verdict without a loop, in workspaces that are thrown away.

use std::sync::Arc;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::Globs;
use superloop_core::{Gate, GateStep, GateVerdict};
use superloop_protocol::{Observation, Origin, ProcessRole, Settings, Snapshot};

use super::check_runner::{CheckRunner, purpose_of};
use crate::config::user_secrets::user_secrets;
use crate::error::{Context, ErrorKind, Result};
use crate::git::repository::{GitTrees, Repository};
use crate::sys::disk::remove;
use crate::sys::environment::Environment;
use crate::sys::file_store::FileStore;
use crate::sys::process::Supervisor;
use crate::workspace::claim::Claim;
use crate::workspace::session_spec::SessionSpec;

/// A directory outside the project that is removed when this is dropped.
pub(crate) struct Scratch(pub(crate) Utf8PathBuf, #[expect(dead_code, reason = "it is only held")] Claim);

impl Scratch {
    pub(crate) fn new(settings: &Settings, purpose: &str) -> Result<Self> {
        let root = Utf8Path::new(settings.workspaces.as_deref().unwrap_or_default());
        let dir = root.join(format!("{purpose}-{}", uuid::Uuid::new_v4().simple()));
        Claim::take(&dir, None).map(|claim| Self(dir, claim))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove(&self.0);
    }
}

/// A supervisor that masks the user's secrets, and those in the files that are copied into workspaces.
pub(crate) fn supervisor(
    repository: &Repository,
    origin: &Origin,
    copy: &[String],
    settings: &Settings,
    environment: &Environment,
) -> Result<Supervisor> {
    let copied = Globs::new(copy, &origin.folder).map_err(ErrorKind::Usage)?;
    let secrets = user_secrets(environment, settings);
    secrets.add(repository.local_secrets([&origin.start.tree; 2], &origin.withheld, &copied)?);
    Ok(Supervisor { lock: Arc::new(tempfile::tempfile().cannot("create", "a temporary file")?), secrets })
}

pub(crate) struct Standalone<'a> {
    pub(crate) spec: SessionSpec<'a>,
    pub(crate) start: &'a Snapshot,
    pub(crate) work: &'a Snapshot,
    pub(crate) scratch: &'a Scratch,
    pub(crate) logs: &'a FileStore,
    pub(crate) timeout: Duration,
}

impl Standalone<'_> {
    /// `None` if it was cancelled.
    pub(crate) fn drive(&self, gate: &mut Gate) -> Result<Option<GateVerdict>> {
        let SessionSpec { repository, origin, safeguards, observe, cancel, .. } = self.spec;
        let trees = || GitTrees { repository, start: &origin.start.tree };
        let mut runs = 0;
        while !cancel.is_cancelled() {
            match gate.next() {
                GateStep::Done(verdict) => return Ok(Some(verdict)),
                GateStep::Inspect => {
                    let _span = tracing::info_span!("inspect").entered();
                    let is_first = gate.results().is_empty();
                    let inspection = gate.inspect(&trees())?;
                    if is_first {
                        observe(Observation::Inspected(inspection.clone()));
                    }
                }
                GateStep::Run(check) => {
                    runs += 1;
                    let is_baseline = check.tree != self.work.tree;
                    let purpose = purpose_of(&check);
                    let runner = CheckRunner {
                        session: self.spec.open(self.scratch.0.join(purpose), purpose, ProcessRole::Checks),
                        trees: trees(),
                        start: self.start,
                        safeguards,
                        store: self.logs,
                        timeout: self.timeout,
                        is_preflight: is_baseline,
                        upcoming: None,
                    };
                    let Some(result) = runner.run(gate, &check, &format!("{purpose}-{runs}.log"))? else { break };
                    observe(Observation::CheckEnded(Box::new(result)));
                }
            }
        }
        Ok(None)
    }
}

impl Drop for Standalone<'_> {
    fn drop(&mut self) {
        // Nothing on another machine is needed again, so errors in cleaning it up are ignored.
        for backend in self.spec.placement.distinct() {
            let _ = backend.reclaim(&self.scratch.0);
        }
    }
}
