//! The lease: how daemons of any implementation, on any host, keep out of each other's runs.

use std::fs;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use superloop_core::{Clock, Executed, Store};
use superloop_protocol::*;

use super::{Loop, Ownership};
use crate::daemon::DRAFT;
use crate::error::{Context, Fault, Result};
use crate::store::{PlainJournal, SystemClock};

pub(crate) const LEASE: &str = "locks/active-run.json";

pub(crate) enum Holder {
    Nobody,
    /// Without a lease if the running command has deleted it.
    Somebody(Option<Box<Lease>>),
}

pub(crate) fn hostname() -> String {
    Some(rustix::system::uname().nodename().to_string_lossy().into_owned())
        .filter(|name| !name.is_empty())
        .unwrap_or("localhost".into())
}

fn is_alive(pid: u32) -> bool {
    i32::try_from(pid).ok().and_then(Pid::from_raw).is_some_and(|pid| test_kill_process(pid) != Err(Errno::SRCH))
}

impl Loop {
    pub(crate) fn is_leased(&self) -> bool {
        self.dir.join(LEASE).symlink_metadata().is_ok() || Ownership::is_taken(&self.dir)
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
        parsed.map(Some).map_err(|invalid| Fault::MalformedLease { path, invalid }.into())
    }

    /// Whether a lease's owner lives; `None` if it is on another host.
    pub(crate) fn owner_lives(&self, lease: &Lease) -> Option<bool> {
        // Process ids are reused, above all in a container that restarts. A lock cannot be.
        let may_live = || !Ownership::vouched_for(&self.dir, &lease.token) && is_alive(lease.pid);
        (lease.hostname == hostname()).then(|| Ownership::is_taken(&self.dir) || may_live())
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
            Some(pid) if is_alive(pid) => format!("belongs to process {pid}, which lives; end it first"),
            None if !given_up => "is from another host; if its owner is gone, add --retire-expired-lease".into(),
            _ => return self.retire(&digest),
        };
        Err(Fault::Usage(format!("the lease {} {why}", self.path(LEASE))).into())
    }

    /// Who is running the loop. A dead owner's run is charged and its lease retired, at once.
    pub(crate) fn holder(&self, journal: &mut PlainJournal) -> Result<Holder> {
        let lease = match self.lease()? {
            None if Ownership::is_taken(&self.dir) => return Ok(Holder::Somebody(None)),
            None => return Ok(Holder::Nobody),
            Some(lease) if self.owner_lives(&lease) != Some(false) => {
                return Ok(Holder::Somebody(Some(Box::new(lease.into_inner()))));
            }
            Some(lease) => lease,
        };
        self.take_over(journal, &lease).map(|()| Holder::Nobody)
    }

    pub(crate) fn take_over(&self, journal: &mut PlainJournal, lease: &Document<Lease>) -> Result<()> {
        // Taking it waits until the dead owner's command is dead too.
        let _ownership = Ownership::take(&self.dir)?;
        self.charge(journal, lease)?;
        self.retire(lease.digest())?;
        self.drain(|command| Ok(journal.submit(command).map(drop)?))
    }

    fn retire(&self, digest: &Digest) -> Result<()> {
        let retired = format!("locks/retired-active-run-{digest}.json");
        fs::rename(self.dir.join(LEASE), self.dir.join(retired)).cannot("retire", self.path(LEASE))
    }

    /// Records the run of a lease as interrupted, if its command was started and it is not on record.
    fn charge(&self, journal: &mut PlainJournal, lease: &Lease) -> Result<()> {
        let (run, store) = (RunId::new(&lease.run_id), self.store()?);
        let file = |name: &str| format!("{}/{run}/{name}", journal.layout().runs);
        let runs_commands =
            journal.contract().runner.as_ref().is_some_and(|runner| runner.executor == Executor::Command);
        if !runs_commands || store.read(&file("plan.json")).is_err() || journal.state().run(&lease.run_id).is_some() {
            return Ok(());
        }
        let runtime = lease.heartbeat_at.since(&lease.started_at);
        let mut executed = Executed::new(run.clone(), lease.started_at.clone(), lease.heartbeat_at.clone(), runtime);
        (executed.exit, executed.draft) = (Some(Exit::Interrupted), store.read(&file(DRAFT)).ok());
        match journal.settle(&executed) {
            // A run that the rules have no room for must not keep the loop locked.
            Ok(_) | Err(superloop_core::JournalError::Refused(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}
