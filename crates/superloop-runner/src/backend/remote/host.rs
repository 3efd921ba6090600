//! A trip to anywhere that gives us a shell: the files go in by `tar`, one channel runs the command, and another
//! waits to collect. That one kills the command when its input closes, as it does if the engine is killed.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use superloop_protocol::{BackendName, Exit};

use super::call::{Answer, Call};
use super::errand::{ROOT, exit_in};
use super::parcel::{Parcel, Returned};
use super::{Lodging, Transport, Tried, Trip, Trouble, owner_of, place_of};
use crate::Cancel;
use crate::process::{Group, Streams, Supervision, Supervisor};

/// The longest that files may take, each way.
const TRANSFER: Duration = Duration::from_secs(30 * 60);
const ARRIVE: &str = r#"mkdir -p "$1" && cd "$1" && rm -rf next && mkdir -m 700 next && cd next && tar -xopf - && exec sh ./trip.sh arrive"#;
/// Lies in a workspace's home for as long as its files are away.
const AWAY: &str = "away";

pub(super) trait Host: Send + Sync {
    const LODGING: Lodging;

    fn directory(&self, place: &str) -> Utf8PathBuf;

    /// Makes a berth for one command, and returns what `shell` is to call it.
    fn open(&self, request: &Request<'_>) -> Tried<String>;

    /// Runs `words` there, with our streams as its own.
    fn shell(&self, berth: &str, words: &[&str]) -> Command;

    /// What became of a berth that failed us, if more can be told than the channel did.
    fn explain(&self, _berth: &str) -> Option<Fate> {
        None
    }

    fn close(&self, berth: &str);

    /// Removes all whose name starts with `owner`.
    fn tidy(&self, owner: &str) -> Tried<()>;
}

pub(super) struct Request<'a> {
    pub(super) owner: String,
    /// The workspace's name, which starts with its owner's.
    pub(super) place: String,
    /// The berth's, which starts with the workspace's and is never used again.
    pub(super) name: String,
    pub(super) has_network: bool,
    pub(super) is_agent: bool,
    pub(super) timeout: Duration,
    pub(super) cancel: &'a Cancel,
    pub(super) tell: &'a dyn Fn(&str),
}

impl<'a> Request<'a> {
    /// For the workspace at `home`, and no more than a look at its files.
    pub(super) fn at(home: &Utf8Path, cancel: &'a Cancel) -> Self {
        let (owner, place) = (owner_of(home.parent().unwrap_or(home)), place_of(home));
        let name = format!("{place}-{:.6}", uuid::Uuid::new_v4().simple().to_string());
        Self { owner, place, name, has_network: false, is_agent: false, timeout: TRANSFER, cancel, tell: &|_| {} }
    }
}

pub(super) enum Fate {
    OutOfMemory,
    Gone(String),
}

#[derive(Serialize, Deserialize)]
struct Away {
    backend: BackendName,
    /// Once a worker has started there.
    work: Option<(String, Parcel)>,
}

impl Away {
    fn note(&self, home: &Utf8Path) -> io::Result<()> {
        fs::write(home.join(AWAY), serde_json::to_vec(self)?)
    }

    fn all(workspaces: &Utf8Path) -> Vec<(Utf8PathBuf, Self)> {
        let homes = workspaces.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path());
        let read = |home: &Utf8Path| serde_json::from_slice(&fs::read(home.join(AWAY)).ok()?).ok();
        homes.filter_map(|home| read(&home).map(|away| (home, away))).collect()
    }
}

/// The backends at which a killed engine left something of these workspaces.
pub(in crate::backend) fn left_at(workspaces: &Utf8Path) -> Vec<BackendName> {
    let mut names: Vec<_> = Away::all(workspaces).into_iter().map(|(_, away)| away.backend).collect();
    names.sort_by_key(BackendName::to_string);
    names.dedup();
    names
}

impl<H: Host> Transport for H {
    fn lodging(&self) -> Lodging {
        H::LODGING
    }

    fn directory(&self, place: &str) -> Utf8PathBuf {
        Host::directory(self, place)
    }

    fn carry(&self, trip: &Trip<'_>, supervisor: &Supervisor, supervision: &mut Supervision<'_>) -> Tried<Exit> {
        let (home, observe) = (&trip.site.home, supervision.observe);
        Away { backend: trip.backend.clone(), work: None }.note(home)?;
        let berth = self.open(&Request {
            has_network: trip.has_network,
            is_agent: trip.site.is_agent,
            timeout: supervision.timeout,
            tell: &|text| super::tell(observe, text),
            ..Request::at(home, supervision.cancel)
        })?;
        let visit = Visit { host: self, berth: &berth, directory: Host::directory(self, &place_of(home)) };
        let outcome = match visit.run(trip, supervisor, supervision) {
            Err(trouble @ (Trouble::Passing(_) | Trouble::Lost(_))) => match (self.explain(&berth), trouble) {
                (Some(Fate::OutOfMemory), Trouble::Lost(_)) => Ok(Exit::OutOfMemory),
                (Some(Fate::OutOfMemory), _) => {
                    Err(Trouble::Lasting("it ran out of memory; raise `remote.memoryMb`".into()))
                }
                (Some(Fate::Gone(reason)), Trouble::Lost(_)) => Err(Trouble::Lost(reason)),
                (Some(Fate::Gone(reason)), _) => Err(Trouble::Passing(reason)),
                (None, trouble) => Err(trouble),
            },
            outcome => outcome,
        };
        self.close(&berth);
        fs::remove_file(home.join(AWAY))?;
        outcome
    }

    fn reclaim(&self, workspaces: &Utf8Path, name: &BackendName) -> Tried<()> {
        let mut adopted = Ok(());
        for (home, away) in Away::all(workspaces).into_iter().filter(|(_, away)| away.backend == *name) {
            if let Some((berth, parcel)) = away.work {
                adopted = adopted.and(adopt(self, berth, &home, &parcel));
            }
            fs::remove_file(home.join(AWAY))?;
        }
        self.tidy(&owner_of(workspaces)).and(adopted)
    }
}

/// Brings home what a worker had written when its engine was killed.
fn adopt<H: Host>(host: &H, mut berth: String, home: &Utf8Path, parcel: &Parcel) -> Tried<()> {
    let cancel = Cancel::default();
    // Its files have outlasted it, even if the machine was restarted.
    if H::LODGING.is_standing {
        host.close(&berth);
        berth = host.open(&Request::at(home, &cancel))?;
    }
    let visit = Visit { host, berth: &berth, directory: host.directory(&place_of(home)) };
    let answer = Call::start(visit.step(&["collect"]), Stdio::null())?.finish(TRANSFER, &cancel)?;
    Ok(collected(answer, parcel)?.accept()?)
}

struct Visit<'a, H> {
    host: &'a H,
    berth: &'a str,
    directory: Utf8PathBuf,
}

impl<H: Host> Visit<'_, H> {
    fn step(&self, arguments: &[&str]) -> Command {
        let script = self.directory.join(ROOT).join("trip.sh");
        self.host.shell(self.berth, &[&["sh", script.as_str()], arguments].concat())
    }

    fn send(&self, archive: File, cancel: &Cancel) -> Tried<()> {
        let arrive = self.host.shell(self.berth, &["sh", "-c", ARRIVE, "sh", self.directory.as_str()]);
        match Call::start(arrive, archive)?.finish(TRANSFER, cancel)? {
            Answer { code: Some(127), complaint, .. } => {
                Err(Trouble::Lasting(format!("it needs `sh`, `tar`, `mkdir`, `mv` and `rm` there: {complaint}")))
            }
            answer => answer.output().map(drop),
        }
    }

    fn run(&self, trip: &Trip<'_>, supervisor: &Supervisor, supervision: &mut Supervision<'_>) -> Tried<Exit> {
        let Trip { site, parcel, .. } = trip;
        self.send(parcel.pack(&trip.errand.script(supervision.error_log.is_some()), H::LODGING)?, supervision.cancel)?;
        if site.is_agent && site.is_writable {
            Away { backend: trip.backend.clone(), work: Some((self.berth.into(), parcel.clone())) }.note(&site.home)?;
        }
        let collector = Call::start(self.step(&["collect", "live"]), Stdio::piped())?;
        let launch = |streams: Streams| Group::start(streams.attach(self.step(&["launch"])), &supervisor.lock);
        let (cut_short, ended) = supervisor.supervise(supervision, launch)?;
        let returned = collector.finish(TRANSFER, &Cancel::default()).and_then(|answer| collected(answer, parcel));
        let returned = returned.map_err(|trouble| Trouble::Lost(trouble.reason().into()))?;
        let exit = cut_short.map_or_else(|| exit_in(&returned.status, ended), Ok);
        // Anything else is repeated from where it began.
        if exit.is_ok() || site.is_agent {
            returned.accept()?;
        }
        exit
    }
}

fn collected(answer: Answer, parcel: &Parcel) -> Tried<Returned<'_>> {
    let mut output = BufReader::new(answer.output()?);
    (&mut output).split(b'\n').map_while(Result::ok).find(|line| line == parcel.marker.as_bytes());
    Ok(parcel.open(output)?)
}

/// As the first process of a container: it reaps orphans, and ends when told to.
pub(super) const IDLE: &str = "trap exit TERM; sleep 2147483647 & wait";
