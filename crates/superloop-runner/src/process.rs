//! The one supervisor of agents, checks and setup commands.
//!
//! Each runs in the process group of a watchdog shell, which waits on a pipe from the engine. When
//! that pipe closes, because the command is over or because the engine was killed, the watchdog
//! kills everything that the command started.

mod log;
mod output;

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use camino::Utf8Path;
use rustix::process::{Pid, Signal, kill_process_group};
use superloop_protocol::Exit;

pub(crate) use self::log::CappedLog;
use self::output::Output;
use crate::Cancel;
use crate::error::{Context, Result};
use crate::secrets::Secrets;

/// From SIGTERM to SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// How long a process may stay once it has given its result.
const LINGER: Duration = Duration::from_secs(10);
/// How long output is still read once every process should be dead.
const DRAIN: Duration = Duration::from_secs(1);

/// Closing stderr says that the traps are set. Processes that left the group are found by the
/// variable `$1` in their environment, where there is a `/proc`.
const WATCHDOG: &str = r#"
trap '' HUP INT TERM TSTP TTIN TTOU
exec 2>/dev/null
read -r _
for _ in 1 2 3 4 5 6 7 8 9 10; do
    found=$(command -p grep -lsF "$1=" /proc/[0-9]*/environ)
    [ -n "$found" ] || break
    for file in $found; do file=${file#/proc/}; kill -KILL "${file%/environ}"; done
done
kill -KILL 0
"#;

#[derive(Clone)]
pub(crate) struct Supervisor {
    /// Watchdogs inherit this lock, so the next engine waits until they have done their work.
    pub(crate) lock: Arc<File>,
    /// Hidden from all output, before it is logged or watched.
    pub(crate) secrets: Secrets,
}

/// Without a log of its own, stderr counts as stdout.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Channel {
    Stdout,
    Stderr,
}

/// What is to become of a process, given what it has printed.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Flow {
    #[default]
    Continue,
    /// It has given its result, and should end by itself.
    Finish,
    Stop,
}

/// Hears each line of output.
pub(crate) type Watcher<'a> = &'a mut dyn FnMut(Channel, &[u8]) -> Flow;

pub(crate) struct Supervision<'a> {
    /// Receives stdout and, unless it has a log of its own, stderr.
    pub(crate) log: &'a Utf8Path,
    pub(crate) error_log: Option<&'a Utf8Path>,
    pub(crate) stdin: Stdio,
    pub(crate) timeout: Duration,
    /// The longest that the process may go without output.
    pub(crate) silence: Duration,
    pub(crate) cancel: &'a Cancel,
    pub(crate) watcher: Option<Watcher<'a>>,
}

impl<'a> Supervision<'a> {
    pub(crate) fn new(log: &'a Utf8Path, timeout: Duration, cancel: &'a Cancel) -> Self {
        Self { log, error_log: None, stdin: Stdio::null(), timeout, silence: Duration::MAX, cancel, watcher: None }
    }
}

impl Supervisor {
    /// On return, the command and all that it started are dead, and its log is durable.
    pub(crate) fn run(&self, command: Command, supervision: Supervision<'_>) -> Result<Exit> {
        let subject = format!("{} (with its output in {})", command.get_program().display(), supervision.log);
        self.supervise(command, supervision).cannot("run", subject)
    }

    fn supervise(&self, mut command: Command, supervision: Supervision<'_>) -> io::Result<Exit> {
        let Supervision { log, error_log, stdin, timeout, silence, cancel, watcher } = supervision;
        let mut output = Output::new(&self.secrets, watcher);
        let stdout = output.open(Channel::Stdout, log)?;
        let stderr = error_log.map_or_else(|| stdout.try_clone(), |log| output.open(Channel::Stderr, log))?;
        let marker = format!("SUPERLOOP_PROCESS_{}", uuid::Uuid::new_v4().simple());
        let watchdog = Watchdog::start(&marker, &self.lock)?;
        command.env(marker, "1").process_group(watchdog.group().as_raw_pid());
        let mut child = command.stdin(stdin).stdout(stdout).stderr(stderr).spawn()?;
        drop(command);

        let started = Instant::now();
        let (mut heard, mut finished) = (started, None);
        let mut stopping: Option<(Exit, Instant)> = None;
        while child.try_wait()?.is_none() && stopping.is_none_or(|(_, since)| since.elapsed() < GRACE) {
            if output.pump()? {
                heard = Instant::now();
            }
            let cause = match output.flow {
                Flow::Stop => Some(Exit::Stopped),
                Flow::Finish => {
                    let has_lingered = finished.get_or_insert_with(Instant::now).elapsed() > LINGER;
                    (has_lingered || cancel.is_cancelled()).then_some(Exit::Stopped)
                }
                _ if started.elapsed() > timeout => Some(Exit::TimedOut),
                _ if heard.elapsed() > silence => Some(Exit::Silent),
                _ => cancel.is_cancelled().then_some(Exit::Interrupted),
            };
            if let (None, Some(exit)) = (stopping, cause) {
                stopping = Some((exit, Instant::now()));
                let _ = kill_process_group(watchdog.group(), Signal::TERM);
            }
        }
        drop(watchdog);
        let _ = child.kill();
        let status = child.wait()?;
        let draining = Instant::now();
        while output.is_open() && output.pump()? && draining.elapsed() < DRAIN {}
        output.finish()?;

        let natural = status.code().map_or_else(|| Exit::Signal(status.signal().unwrap_or(0)), Exit::Code);
        Ok(stopping.map_or(natural, |(exit, _)| exit))
    }
}

struct Watchdog(Child);

impl Watchdog {
    fn start(marker: &str, lock: &File) -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHDOG, "superloop-watchdog", marker]).env_clear().current_dir("/").process_group(0);
        let mut watchdog =
            Self(command.stdin(Stdio::piped()).stdout(lock.try_clone()?).stderr(Stdio::piped()).spawn()?);
        if let Some(mut until_ready) = watchdog.0.stderr.take() {
            until_ready.read_to_end(&mut Vec::new())?;
        }
        Ok(watchdog)
    }

    fn group(&self) -> Pid {
        Pid::from_child(&self.0)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // A command can stop its whole group. Waiting closes the pipe.
        let _ = kill_process_group(self.group(), Signal::CONT);
        let _ = self.0.wait();
    }
}
