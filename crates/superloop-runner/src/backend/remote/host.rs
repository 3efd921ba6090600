//! Runs a remote command on any host that offers a shell. The files are sent with `tar`, one channel runs the command,
//! and another waits to collect the result. The second kills the command when its input closes, which also happens if
//! the engine is killed.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::pause_after;
use superloop_protocol::{BackendName, Exit};

use super::bundle::{Bundle, Returned};
use super::command_script::ROOT;
use super::pending_marker::{PendingMarker, way_out};
use super::transport_error::{BRIEFLY, TransportError, Tried, succeeded};
use super::{HostTraits, RemoteExec, Transport, owner_of, place_of, tell};
use crate::sys::cancel::Cancel;
use crate::sys::process::{Answer, Call, Group, Streams, Supervision, Supervisor};

const ARRIVE: &str = r#"mkdir -p "$1" && cd "$1" && rm -rf next && mkdir -m 700 next && cd next && tar -xopf - && exec sh ./trip.sh arrive"#;

pub(super) trait Host: Send + Sync {
    const TRAITS: HostTraits;

    fn directory(&self, place: &str) -> Utf8PathBuf;

    /// Creates a place to run one command, such as a container or a pod, and returns the name to pass to `shell`.
    fn open(&self, request: &Request<'_>) -> Tried<String>;

    /// Builds a command that runs `words` on the host, connected to our standard streams.
    fn shell(&self, berth: &str, words: &[&str]) -> Command;

    /// Explains why a container or pod failed, if the host knows more than the channel reported.
    fn explain(&self, _berth: &str) -> Option<Fate> {
        None
    }

    fn close(&self, berth: &str);

    /// Removes every resource whose name starts with `owner`.
    fn tidy(&self, owner: &str) -> Tried<()>;
}

pub(super) struct Request<'a> {
    pub(super) owner: String,
    /// The workspace's name, which starts with its owner's.
    pub(super) place: String,
    /// The unique name of the place where the command runs. It starts with the workspace's name.
    pub(super) name: String,
    pub(super) has_network: bool,
    pub(super) is_agent: bool,
    pub(super) timeout: Duration,
    pub(super) cancel: &'a Cancel,
    pub(super) tell: &'a dyn Fn(&str),
}

impl<'a> Request<'a> {
    /// Builds a request that only reads the files of the workspace at `home`.
    pub(super) fn at(home: &Utf8Path, cancel: &'a Cancel) -> Self {
        let (owner, place) = (owner_of(home.parent().unwrap_or(home)), place_of(home));
        let name = format!("{place}-{:.6}", uuid::Uuid::new_v4().simple().to_string());
        Self { owner, place, name, has_network: false, is_agent: false, timeout: BRIEFLY, cancel, tell: &|_| {} }
    }
}

pub(super) enum Fate {
    OutOfMemory,
    Gone(String),
}

impl<H: Host> Transport for H {
    fn host_traits(&self) -> HostTraits {
        H::TRAITS
    }

    fn directory(&self, place: &str) -> Utf8PathBuf {
        Host::directory(self, place)
    }

    fn execute(
        &self,
        exec: &RemoteExec<'_>,
        supervisor: &Supervisor,
        supervision: &mut Supervision<'_>,
    ) -> Tried<Exit> {
        let (home, observe) = (&exec.context.home, supervision.observe);
        PendingMarker { backend: exec.backend.clone(), work: None }.note(home)?;
        let berth = self.open(&Request {
            has_network: exec.has_network,
            is_agent: exec.context.is_agent,
            timeout: supervision.timeout,
            tell: &|text| tell(observe, text),
            ..Request::at(home, supervision.cancel)
        })?;
        let visit = Visit { host: self, berth: &berth, home };
        let outcome = visit.run(exec, supervisor, supervision).or_else(|problem| visit.explain(problem));
        if let Some((_, bundle)) = PendingMarker::at(home).and_then(|away| away.work) {
            visit.salvage(&bundle, supervision)?;
        }
        self.close(&berth);
        PendingMarker::clear(home)?;
        outcome
    }

    fn reclaim(&self, workspaces: &Utf8Path, name: &BackendName) -> Tried<()> {
        let mut fetched = Ok(());
        for (home, away) in PendingMarker::all(workspaces).into_iter().filter(|(_, away)| away.backend == *name) {
            match away
                .work
                .map_or(Ok(()), |(berth, bundle)| Visit { host: self, berth: &berth, home: &home }.adopt(&bundle))
            {
                Err(stranded @ TransportError::Stranded(_)) => return Err(stranded),
                outcome => fetched = fetched.and(outcome),
            }
            PendingMarker::clear(&home)?;
        }
        self.tidy(&owner_of(workspaces)).and(fetched)
    }
}

struct Visit<'a, H> {
    host: &'a H,
    berth: &'a str,
    home: &'a Utf8Path,
}

impl<H: Host> Visit<'_, H> {
    fn directory(&self) -> Utf8PathBuf {
        self.host.directory(&place_of(self.home))
    }

    fn step(&self, arguments: &[&str]) -> Command {
        let script = self.directory().join(ROOT).join("trip.sh");
        self.host.shell(self.berth, &[&["sh", script.as_str()], arguments].concat())
    }

    /// Sends the archive, and returns the remote host's reply.
    fn send(&self, archive: File, cancel: &Cancel) -> Tried<String> {
        let arrive = self.host.shell(self.berth, &["sh", "-c", ARRIVE, "sh", self.directory().as_str()]);
        match Call::start(arrive, Some(archive))?.finish(2 * BRIEFLY, cancel)? {
            Answer { code: Some(127), complaint, .. } => {
                Err(TransportError::Lasting(format!("it needs `sh`, `tar`, `mkdir`, `mv` and `rm` there: {complaint}")))
            }
            answer => Ok(succeeded(answer)?.text()?),
        }
    }

    fn run(&self, exec: &RemoteExec<'_>, supervisor: &Supervisor, supervision: &mut Supervision<'_>) -> Tried<Exit> {
        let RemoteExec { context, bundle, backend, .. } = exec;
        let arrival = self.send(exec.pack(supervisor, supervision, H::TRAITS)?, supervision.cancel)?;
        supervisor.secrets.learn(arrival.lines().filter_map(|line| line.strip_prefix("key ")));
        let note = |work| PendingMarker { backend: (*backend).clone(), work }.note(self.home);
        note((context.is_turn && context.is_writable).then(|| (self.berth.into(), bundle.clone())))?;
        let collector = Call::start(self.step(&["collect", "live"]), None)?;
        let launch = |streams: Streams| Group::start(streams.attach(self.step(&["launch"])), &supervisor.lock);
        let (cut_short, ended) = supervisor.supervise(supervision, launch)?;
        let returned = collected(collector, bundle).map_err(|problem| TransportError::Lost(problem.reason().into()))?;
        let exit = returned.settle(context, cut_short, ended);
        note(None)?;
        exit
    }

    fn explain(&self, problem: TransportError) -> Tried<Exit> {
        let fate = matches!(problem, TransportError::Passing(_) | TransportError::Lost(_))
            .then(|| self.host.explain(self.berth));
        Err(match (fate.flatten(), problem) {
            (Some(Fate::OutOfMemory), TransportError::Lost(_)) => return Ok(Exit::OutOfMemory),
            (Some(Fate::OutOfMemory), _) => {
                TransportError::Lasting("it ran out of memory; raise `remote.memoryMb`".into())
            }
            (Some(Fate::Gone(reason)), TransportError::Lost(_)) => TransportError::Lost(reason),
            (Some(Fate::Gone(reason)), _) => TransportError::Passing(reason),
            (None, problem) => problem,
        })
    }

    /// Keeps trying to fetch the files that a worker had written when its channel failed.
    fn salvage(&self, bundle: &Bundle, supervision: &Supervision<'_>) -> Tried<()> {
        let mut pauses = (1..).map_while(pause_after);
        while let Err(stranded @ TransportError::Stranded(_)) = self.adopt(bundle) {
            let Some(pause) = pauses.next() else { return Err(stranded) };
            tell(
                supervision.observe,
                &format!("Trying again for the worker's files in {pause:?}: {}", stranded.reason()),
            );
            if !supervision.cancel.sleep(pause) {
                return Err(stranded);
            }
        }
        Ok(())
    }

    /// Kills a worker whose connection was lost, and fetches its files. On failure they count as stranded, unless they
    /// no longer exist.
    fn adopt(&self, bundle: &Bundle) -> Tried<()> {
        let fetch = |berth: &str| {
            let collector = Call::start(Visit { berth, ..*self }.step(&["collect"]), None)?;
            Ok(collected(collector, bundle)?.accept()?)
        };
        // The worker's files outlive it, even if the machine was restarted.
        let fetched = if H::TRAITS.is_standing {
            self.host.close(self.berth);
            self.host.open(&Request::at(self.home, &Cancel::default())).and_then(|berth| {
                let fetched = fetch(&berth);
                self.host.close(&berth);
                fetched
            })
        } else {
            fetch(self.berth)
        };
        fetched.map_err(|problem| match problem {
            TransportError::Passing(reason) if H::TRAITS.is_standing || self.host.explain(self.berth).is_none() => {
                TransportError::Stranded(format!("{reason}; {}", way_out(self.home)))
            }
            gone => gone,
        })
    }
}

fn collected(collector: Call, bundle: &Bundle) -> Tried<Returned<'_>> {
    let mut output = BufReader::new(succeeded(collector.finish(BRIEFLY, &Cancel::default())?)?.stdout);
    (&mut output).split(b'\n').map_while(Result::ok).find(|line| line == bundle.marker.as_bytes());
    bundle.open(output).map_err(|error| TransportError::Passing(error.to_string()))
}

/// The first process of a container. It reaps orphans, survives `pkill sleep`, and exits on SIGTERM.
pub(super) const IDLE: &str = "trap exit TERM; while command -v sleep; do sleep 2147483647 & wait; done";
