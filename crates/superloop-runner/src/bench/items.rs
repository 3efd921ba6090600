//! Discovers a recurring loop's items, and runs the loop of each.

use std::time::Duration;

use camino::Utf8Path;
use superloop_core::{CONTRACT, contract_for, new_items};
use superloop_protocol::*;

use super::{Bench, Job};
use crate::backend::Site;
use crate::engine::Opening;
use crate::error::{Fault, Result};
use crate::loops::{Naming, create};
use crate::process::Supervision;
use crate::run::Owned;
use crate::station::{Station, last_words, output_in};
use crate::workspace::CHECK;
use crate::{Loop, Request};

/// Of its output and its error output.
pub(crate) const DISCOVERY_LOGS: [&str; 2] = ["discovery.log", "discovery-stderr.log"];
/// A log keeps less than this whole, and a cut could make an item of half a line.
const LONGEST_LIST: usize = 4 * 1024 * 1024;

impl Job<'_> {
    pub(super) fn checkout(&self) -> Result<Snapshot> {
        self.bench.repository.snapshot_checkout(self.guard().hidden())
    }

    pub(super) fn discover(&self, script: &str, timeout: Duration) -> Result<()> {
        // The setup is an item's, and may need one.
        let station = Station { setup: &[], ..self.station(CHECK, Occupant::Checks) };
        let (checkout, [log, errors]) = (self.checkout()?, DISCOVERY_LOGS.map(|name| self.path(name)));
        station.clear(&checkout, &checkout.tree, &checkout.tree, &log)?;
        let supervision = Supervision { error_log: Some(&errors), ..Supervision::new(&log, timeout, self.cancel) };
        let exit = station.shell(script, &Site { has_network: true, ..station.site.clone() }, supervision)?;
        let fault = match (exit, output_in(&log)?) {
            (Exit::Interrupted, _) => return Ok(()),
            (Exit::SUCCESS, list) if list.len() > LONGEST_LIST => "printed more than 4 MiB".into(),
            (Exit::SUCCESS, list) => {
                (self.observe)(Observation::Discovered { items: new_items(&self.contract, &self.progress, &list) });
                return Ok(());
            }
            (exit, _) => format!("{exit}\n{}", last_words(&errors)?).trim_end().to_owned(),
        };
        Err(Fault::Discovery(fault).into())
    }

    pub(super) fn delegate(&self, name: &Name) -> Result<()> {
        let (mut spent, mut attempts) = Default::default();
        let result = self.loop_of(name).and_then(|mut owned| {
            let result =
                owned.conduct(self.bench.staff, Opening::Start(Grant::default()), self.cancel, Box::new(self.relay));
            (spent, attempts) = (owned.journal.progress().spent.clone(), owned.journal.report(false).iterations);
            result
        });
        let (cause, reason, branch) = match &result {
            Ok(report) if report.cause == Some(StopCause::Interrupted) && self.cancel.is_cancelled() => return Ok(()),
            Ok(report) => (report.cause.unwrap_or(StopCause::Error), report.reason.clone(), report.branch.clone()),
            Err(error) => (StopCause::Error, error.to_string(), None),
        };
        (self.observe)(Observation::ItemEnded(Ending { stop: Stop { cause, reason }, branch, attempts, spent }));
        result.map(drop)
    }

    fn loop_of(&self, name: &Name) -> Result<Owned> {
        let Bench { home, repository, staff, .. } = self.bench;
        if let Some(begun) = Loop::at(&home.dir.with_file_name(name.as_str()).join(CONTRACT), &home.environment) {
            return Owned::found(begun);
        }
        let contract = |name| Ok(contract_for(&self.contract, &self.progress, &name)?);
        let (naming, save) = (Naming::Exactly(name), |dir: &Utf8Path| staff.save_settings(dir));
        let owned = Owned::created(create(
            home.project(),
            Some(repository.clone()),
            naming,
            contract,
            save,
            &home.environment,
        )?)?;
        self.progress
            .guidance
            .iter()
            .try_for_each(|text| owned.home.enqueue(&Request::Guide { text: text.clone() }))?;
        Ok(owned)
    }
}
