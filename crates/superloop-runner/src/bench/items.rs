//! Discovers a recurring loop's items, and runs the loop of each.

use std::time::Duration;

use camino::Utf8Path;
use superloop_core::internal::{contract_for, is_safe_path, new_items, words};
use superloop_protocol::*;

use super::{Bench, Job};
use crate::backend::{Network, Site};
use crate::engine::Opening;
use crate::error::{Fault, Result};
use crate::loops::{Naming, create};
use crate::process::Supervision;
use crate::run::Owned;
use crate::station::{Station, last_words, output_in};
use crate::workspace::CHECK;
use crate::{Error, Request};

/// Of its output and its error output.
pub(crate) const DISCOVERY_LOGS: [&str; 2] = ["discovery.log", "discovery-stderr.log"];
/// A log keeps less than this whole, and a cut could make an item of half a line.
const LONGEST_LIST: usize = 4 * 1024 * 1024;

impl Job<'_> {
    pub(super) fn discover(&self, script: &str, timeout: Duration) -> Result<()> {
        // The setup is an item's, and may need one.
        let mut station = Station { setup: &[], ..self.station(CHECK, Occupant::Checks) };
        // The list of items may be a file that the user does not track.
        let project = self.bench.home.project();
        let named = words(script).filter(|word| is_safe_path(word) && project.join(word).is_file());
        station.copy.extend(named.map(|file| format!("./{file}")));
        let (checkout, [log, errors]) =
            (self.bench.repository.last_commit()?, DISCOVERY_LOGS.map(|name| self.path(name)));
        station.clear(&checkout, &checkout.tree, &checkout.tree, &log)?;
        let supervision = Supervision { error_log: Some(&errors), ..Supervision::new(&log, timeout, self.cancel) };
        let exit = station.shell(
            script,
            &Site { network: Network::Needed, ..station.site.holding(&checkout.tree) },
            supervision,
        )?;
        let items = match (exit, output_in(&log)?) {
            (Exit::Interrupted, _) => return Ok(()),
            (Exit::SUCCESS, list) if list.len() > LONGEST_LIST => Err("printed more than 4 MiB".into()),
            (Exit::SUCCESS, list) => new_items(&self.contract, &self.progress, &list),
            (exit, _) => Err(format!("{exit}\n{}", last_words(&errors)?).trim_end().to_owned()),
        };
        (self.observe)(Observation::Discovered { items: items.map_err(Fault::Discovery)? });
        Ok(())
    }

    pub(super) fn delegate(&self, name: &Name) -> Result<()> {
        let failure = |error: &Error| Stop { cause: StopCause::Error, reason: error.to_string() };
        let mut owned = self.loop_of(name).inspect_err(|error| {
            let (stop, spent) = (failure(error), Spent::default());
            (self.observe)(Observation::ItemEnded(Ending {
                stop,
                branch: None,
                attempts: 0,
                spent,
                has_broken_worker: false,
            }));
        })?;
        let result =
            owned.conduct(self.bench.staff, Opening::Start(Grant::default()), self.cancel, Box::new(self.relay));
        let stop = result.as_ref().map_or_else(|error| Some(failure(error)), |_| owned.journal.progress().stop.clone());
        // An item that is interrupted with this loop is taken up again with it.
        if let Some(stop) = stop.filter(|stop| stop.cause != StopCause::Interrupted || !self.cancel.is_cancelled()) {
            (self.observe)(Observation::ItemEnded(owned.journal.ending(stop)));
        }
        result.map(drop)
    }

    fn loop_of(&self, name: &Name) -> Result<Owned> {
        let Bench { home, repository, staff, .. } = self.bench;
        if let Some(begun) = home.sibling(name) {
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
