//! Discovers a recurring loop's items, and runs the loop of each.

use std::time::Duration;

use camino::Utf8Path;
use superloop_core::internal::{contract_for, is_safe_path, new_items, words};
use superloop_protocol::{Ending, Exit, Grant, Name, Observation, ProcessRole, Spent, Stop, StopCause};

use super::locked_loop::LockedLoop;
use super::{RunContext, TaskContext};
use crate::backend::{ExecContext, Network};
use crate::engine::event_loop::StartMode;
use crate::error::{Error, ErrorKind, Result};
use crate::store::create::create;
use crate::store::runs::DISCOVERY_LOGS;
use crate::store::{Naming, Request};
use crate::sys::process::Supervision;
use crate::workspace::directory::CHECK;
use crate::workspace::session::{CheckSetting, Session, last_words, output_in};

/// The size limit for the list. It must stay within what a log keeps, because truncation could turn half a line into an
/// item.
const LONGEST_LIST: usize = 4 * 1024 * 1024;

impl TaskContext<'_> {
    pub(super) fn discover(&self, script: &str, timeout: Duration) -> Result<()> {
        // Skip the setup, which belongs to an item and may need one.
        let mut session = Session { setup: &[], ..self.session(CHECK, ProcessRole::Checks) };
        // The list of items may be a file that the user does not track.
        let project = self.run_context.home.project();
        let named = words(script).filter(|word| is_safe_path(word) && project.join(word).is_file());
        session.copy.extend(named.map(|file| format!("./{file}")));
        let (checkout, [log, errors]) =
            (self.run_context.repository.last_commit()?, DISCOVERY_LOGS.map(|name| self.path(name)));
        let tree = &checkout.tree;
        session.prepare_for_check(&CheckSetting { start: &checkout, tree, code: tree, script: "" }, &log)?;
        let supervision = Supervision { error_log: Some(&errors), ..Supervision::new(&log, timeout, self.cancel) };
        let exit = session.shell(
            script,
            &ExecContext { network: Network::Needed, ..session.holding(&checkout.tree) },
            supervision,
        )?;
        let items = match (exit, output_in(&log)?) {
            (Exit::Interrupted, _) => return Ok(()),
            (Exit::SUCCESS, list) if list.len() > LONGEST_LIST => Err("printed more than 4 MiB".into()),
            (Exit::SUCCESS, list) => new_items(&self.contract, &self.progress, &list),
            (exit, _) => Err(format!("{exit}\n{}", last_words(&errors)?).trim_end().to_owned()),
        };
        (self.observe)(Observation::Discovered { items: items.map_err(ErrorKind::Discovery)? });
        Ok(())
    }

    pub(super) fn delegate(&self, name: &Name) -> Result<()> {
        let failure = |error: &Error| Stop { cause: StopCause::Error, reason: error.to_string() };
        let mut locked = self.loop_of(name).inspect_err(|error| {
            let (stop, spent) = (failure(error), Spent::default());
            (self.observe)(Observation::ItemEnded(Ending {
                stop,
                branch: None,
                attempts: 0,
                spent,
                has_broken_worker: false,
            }));
        })?;
        let result = locked.run_until_stopped(
            self.run_context.run_setup,
            StartMode::Start(Grant::default()),
            self.cancel,
            Box::new(self.relay),
        );
        if let Some(text) = result.as_ref().ok().and_then(|report| report.notify_error.clone()) {
            (self.observe)(Observation::Notice { text });
        }
        let stop =
            result.as_ref().map_or_else(|error| Some(failure(error)), |_| locked.journal.progress().stop.clone());
        // An item that is interrupted with this loop is taken up again with it.
        if let Some(stop) = stop.filter(|stop| stop.cause != StopCause::Interrupted || !self.cancel.is_cancelled()) {
            (self.observe)(Observation::ItemEnded(locked.journal.ending(stop)));
        }
        result.map(drop)
    }

    fn loop_of(&self, name: &Name) -> Result<LockedLoop> {
        let RunContext { home, repository, run_setup, .. } = self.run_context;
        if let Some(begun) = home.sibling(name) {
            return LockedLoop::found(begun);
        }
        let contract = |name| Ok(contract_for(&self.contract, &self.progress, &name)?);
        let (naming, save) = (Naming::Exactly(name), |dir: &Utf8Path| run_setup.save_settings(dir));
        let locked = LockedLoop::created(create(
            home.project(),
            Some(repository.clone()),
            naming,
            None,
            contract,
            save,
            &home.environment,
        )?)?;
        self.progress
            .guidance
            .iter()
            .try_for_each(|text| locked.home.enqueue(&Request::Guide { text: text.clone() }))?;
        Ok(locked)
    }
}
