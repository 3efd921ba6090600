//! The lease: how daemons of any implementation, on any host, keep out of each other's runs.

use std::fs;

use superloop_core::internal::Executed;
use superloop_core::{Clock, Store};
use superloop_protocol::{Digest, Document, Executor, Exit, Invalid, Lease, Problem, RunId, Source, Timestamp};

use super::Loop;
use crate::error::{Context, ErrorKind, Result};
use crate::sys::file_store::{PlainJournal, SystemClock};
use crate::sys::platform::{hostname, is_alive};

pub(crate) const LEASE: &str = "locks/active-run.json";

pub(crate) enum Holder {
    Nobody,
    /// Someone is running the loop. The lease is `None` if the running command deleted it.
    Somebody(Option<Box<Lease>>),
}

impl Loop {
    /// Whether a daemon has claimed this plain loop for a run.
    #[doc(hidden)]
    pub fn is_leased(&self) -> bool {
        self.dir.join(LEASE).symlink_metadata().is_ok() || self.is_being_run()
    }

    /// If no backup directory is possible, none of this user's daemons has run, and reading must still work.
    fn is_being_run(&self) -> bool {
        self.backup().is_ok_and(|backup| backup.is_taken())
    }

    pub(crate) fn lease(&self) -> Result<Option<Document<Lease>>> {
        self.read_lease(|source| {
            let lease = source.parse::<Lease>()?;
            let times = [&lease.started_at, &lease.heartbeat_at, &lease.expires_at].map(Timestamp::millis);
            let disorder = Problem::new("/heartbeatAt", "must lie from `startedAt` up to `expiresAt`");
            if (times[0]..times[2]).contains(&times[1]) { Ok(lease) } else { Err(source.reject(vec![disorder])) }
        })
    }

    fn read_lease<T>(&self, parse: impl FnOnce(Source) -> std::result::Result<T, Invalid>) -> Result<Option<T>> {
        let path = self.path(LEASE);
        let bytes = match self.store()?.read(LEASE) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            read => read.cannot("read", &path)?,
        };
        let parsed = Source::from_bytes(path.as_str(), &bytes).and_then(parse);
        parsed.map(Some).map_err(|invalid| ErrorKind::MalformedLease { path, invalid }.into())
    }

    /// Whether a lease's owner lives; `None` if it is on another host.
    pub(crate) fn owner_lives(&self, lease: &Lease) -> Option<bool> {
        (lease.hostname == hostname()).then(|| is_alive(lease.pid))
    }

    /// Retires any lease of the release before, which had fewer fields. It must have expired, and
    /// its owner be dead or, if that cannot be told, `given_up` on.
    pub(crate) fn retire_old_lease(&self, given_up: bool) -> Result<()> {
        #[derive(serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct OldLease {
            pid: Option<u32>,
            hostname: Option<String>,
            expires_at: Timestamp,
        }
        let parse = |source: Source| {
            let value = source.value()?;
            let lease = serde_json::from_value(value.clone())
                .map_err(|error| source.reject(vec![Problem::new("", error.to_string())]))?;
            Ok((lease, Digest::of_value(&value)))
        };
        let Some((OldLease { pid, hostname: host, expires_at }, digest)) = self.read_lease(parse)? else {
            return Ok(());
        };
        let why = match pid.filter(|_| host == Some(hostname())) {
            _ if expires_at.millis() > SystemClock.now().millis() => format!("lasts until {expires_at}; wait for that"),
            Some(pid) if is_alive(pid) => format!("belongs to process {pid}, which is still running; stop it first"),
            None if !given_up => "is from another host; if its owner is gone, add --retire-expired-lease".into(),
            _ => return self.retire(&digest),
        };
        Err(ErrorKind::Usage(format!("the lease {} {why}", self.path(LEASE))).into())
    }

    /// Who is running the loop. A lease whose owner is dead is retired at once and, for a daemon that
    /// `takes_expired` ones, so is any that has run out.
    pub(crate) fn holder(&self, journal: &mut PlainJournal, takes_expired: bool) -> Result<Holder> {
        let (lease, is_running) = (self.lease()?, self.is_being_run());
        let is_over = |lease: &Lease| {
            self.owner_lives(lease) == Some(false)
                || takes_expired && lease.expires_at.millis() <= SystemClock.now().millis()
        };
        match lease {
            None if !is_running => Ok(Holder::Nobody),
            Some(lease) if !is_running && is_over(&lease) => {
                if self.dir.join(journal.layout().run_folder(&lease.run_id)).is_dir() {
                    self.charge(journal, &lease, Vec::new())?;
                }
                self.retire(lease.digest()).and_then(|()| self.catch_up(journal)).map(|()| Holder::Nobody)
            }
            lease => Ok(Holder::Somebody(lease.map(|lease| Box::new(lease.into_inner())))),
        }
    }

    /// Finishes the run of a daemon that died. Its lock shows that it is dead, whereas a process id may have been
    /// reused. The caller holds the loop's lock.
    pub(crate) fn finish_abandoned_run(&self) -> Result<()> {
        let Ok(backup) = self.backup() else { return Ok(()) };
        let Some(manifest) = backup.manifest().filter(|_| !backup.is_taken()) else { return Ok(()) };
        let _ownership = backup.take()?;
        // Without the lease, others may have changed the loop since, and rightly.
        let held = self.lease().ok().flatten().filter(|lease| lease.token == manifest.lease.token);
        let tampered = if held.is_some() { backup.restore()? } else { Vec::new() };
        self.while_locked(|journal| self.charge(journal, held.as_deref().unwrap_or(&manifest.lease), tampered))?;
        held.map_or(Ok(()), |lease| self.retire(lease.digest())).and_then(|()| backup.clear())
    }

    fn retire(&self, digest: &Digest) -> Result<()> {
        let retired = format!("locks/retired-active-run-{digest}.json");
        fs::rename(self.dir.join(LEASE), self.dir.join(retired)).cannot("retire", self.path(LEASE))
    }

    /// Records the run of a lease as interrupted, unless it is on record or cost nothing.
    fn charge(&self, journal: &mut PlainJournal, lease: &Lease, tampered: Vec<String>) -> Result<()> {
        let Lease { run_id, generation, started_at, heartbeat_at, .. } = lease;
        let runs_commands =
            journal.contract().runner.as_ref().is_some_and(|runner| runner.executor == Executor::Command);
        if !runs_commands
            || journal.state().generation.as_ref() != Some(generation)
            || journal.state().run(run_id).is_some()
        {
            return Ok(());
        }
        let mut executed =
            Executed::new(RunId::new(run_id), started_at.clone(), heartbeat_at.clone(), heartbeat_at.since(started_at));
        executed.draft =
            self.store()?.read(&format!("{}/{}", journal.layout().run_folder(run_id), Executed::DRAFT)).ok();
        (executed.exit, executed.tampered) = (Some(Exit::Interrupted), tampered);
        match journal.settle(&executed) {
            // A run that the rules have no room for must not keep the loop locked.
            Ok(_) | Err(superloop_core::JournalError::Refused(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}
