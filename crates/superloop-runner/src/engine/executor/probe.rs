//! Runs one command of a diagnosis, and observes its reading.

use std::time::Duration;

use superloop_core::internal::ProbeRun;
use superloop_protocol::{Exit, Observation, ProcessRole};

use super::TaskContext;
use crate::error::Result;
use crate::sys::disk::{remove, write};
use crate::sys::process::Supervision;
use crate::workspace::directory::PROBE;
use crate::workspace::session::{CheckSetting, output_in};

impl TaskContext<'_> {
    pub(super) fn examine(&self, probe_run: &ProbeRun, timeout: Duration) -> Result<()> {
        let ProbeRun { change, script, is_on_work, .. } = probe_run;
        let earlier = self.run.case.iter().flat_map(|case| &case.readings).filter(|it| it.run == self.run.id).count();
        let name = format!("probe-{}.log", earlier + 1);
        // A workspace of its own, since one probe's changes to ignored files would pass for the next one's.
        let session = self.session(&format!("{PROBE}-{}-{earlier}", self.run.id), ProcessRole::Checks);
        let (log, home) = (self.path(&name), &session.context.home);
        remove(home)?;
        let snapshot = if *is_on_work { self.run.snapshot() } else { &self.progress.origin.start };
        let tree = &snapshot.tree;
        let (repository, origin) = (&self.run_context.repository, &self.progress.origin);
        let (start, work) = (repository.tree(&origin.start.tree)?, repository.tree(&self.run.snapshot().tree)?);
        let refusal = probe_run.refusal(&start.listing, &work.listing, &origin.folder);
        write(&log, refusal.as_deref().unwrap_or_default())?;
        let prepare = |change: &String| {
            session.shell(change, &session.holding(tree), Supervision::new(&log, timeout, self.cancel))
        };
        let is_ready = refusal.is_none()
            && session
                .prepare_for_check(&CheckSetting { start: &origin.start, tree, code: tree, script }, &log)?
                .is_none()
            && change.as_ref().map(prepare).transpose()?.is_none_or(|exit| exit == Exit::SUCCESS);
        let (exit, has_defects) = match is_ready {
            true => session
                .check(script, self.contract.safeguards(), tree, &log, timeout)
                .map(|(exit, _, it)| (exit, !it.defects.is_empty()))?,
            false => (Exit::SetupFailed, false),
        };
        if !self.cancel.is_cancelled() {
            let reading =
                probe_run.reading((&self.run.id, tree), exit, has_defects, &output_in(&log)?, self.bind(&name)?);
            (self.observe)(Observation::Examined(Box::new(reading)));
        }
        remove(home)
    }
}
