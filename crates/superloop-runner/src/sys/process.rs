//! The one supervisor of agents, checks and setup commands.

mod call;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod group;
mod log;
mod output;

use std::fs::File;
use std::io;
use std::io::PipeWriter;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use camino::Utf8Path;
use superloop_protocol::{Exit, Observation};

pub(crate) use self::call::{Answer, Call};
pub(crate) use self::group::{Group, Restricted, new_marker};
pub(crate) use self::log::CappedLog;
use self::output::Output;
use super::cancel::Cancel;
use super::secrets::Secrets;
use crate::error::{Context, Result};

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// How long a process may stay once it has given its result.
const LINGER: Duration = Duration::from_secs(10);
/// How long output is still read once every process should be dead.
const DRAIN: Duration = Duration::from_secs(1);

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

/// Receives each line of output.
pub(crate) type Watcher<'a> = &'a mut dyn FnMut(Channel, &[u8]) -> Flow;

pub(crate) type Observer<'a> = &'a (dyn Fn(Observation) + Sync);

pub(crate) struct Supervision<'a> {
    /// Receives stdout and, unless it has a log of its own, stderr.
    pub(crate) log: &'a Utf8Path,
    pub(crate) error_log: Option<&'a Utf8Path>,
    pub(crate) stdin: Option<File>,
    pub(crate) timeout: Duration,
    /// The longest that the process may go without output.
    pub(crate) silence: Duration,
    pub(crate) cancel: &'a Cancel,
    pub(crate) watcher: Option<Watcher<'a>>,
    /// Receives notices about the backend for the user.
    pub(crate) observe: Observer<'a>,
}

impl<'a> Supervision<'a> {
    pub(crate) fn new(log: &'a Utf8Path, timeout: Duration, cancel: &'a Cancel) -> Self {
        Self {
            log,
            error_log: None,
            stdin: None,
            timeout,
            silence: Duration::MAX,
            cancel,
            watcher: None,
            observe: &|_| {},
        }
    }
}

/// A process here, or the connection to one elsewhere.
pub(crate) trait Supervised {
    type End;

    fn has_ended(&mut self) -> io::Result<bool>;

    fn ask_to_stop(&mut self);

    /// Kills whatever is left of it.
    fn end(self) -> io::Result<Self::End>;
}

pub(crate) struct Streams {
    pub(crate) stdin: Option<File>,
    pub(crate) stdout: PipeWriter,
    /// This is set only if stderr has its own log.
    pub(crate) stderr: Option<PipeWriter>,
}

impl Streams {
    pub(crate) fn attach(self, mut command: Command) -> Command {
        let stdin = self.stdin.map_or_else(Stdio::null, Stdio::from);
        command.stdin(stdin).stdout(self.stdout).stderr(self.stderr.map_or_else(Stdio::null, Stdio::from));
        command
    }
}

impl Supervisor {
    /// On return, the command and all that it started are dead, and its log is durable.
    pub(crate) fn run(&self, command: impl Into<Restricted>, mut supervision: Supervision<'_>) -> Result<Exit> {
        let Restricted { command, restriction } = command.into();
        let subject = format!("{} (with its output in {})", command.get_program().display(), supervision.log);
        let start = |mut streams: Streams| {
            streams.stderr = Some(streams.stderr.take().map_or_else(|| streams.stdout.try_clone(), Ok)?);
            Group::start(Restricted { command: streams.attach(command), restriction }, &self.lock)
        };
        let (cut_short, natural) = self.supervise(&mut supervision, start).cannot("run", subject)?;
        Ok(cut_short.unwrap_or(natural))
    }

    /// Returns why it was cut short, if it was, and how it ended. It uses up the input and the watcher.
    pub(crate) fn supervise<T: Supervised>(
        &self,
        supervision: &mut Supervision<'_>,
        start: impl FnOnce(Streams) -> io::Result<T>,
    ) -> io::Result<(Option<Exit>, T::End)> {
        let Supervision { log, error_log, timeout, silence, cancel, .. } = *supervision;
        let mut output = Output::new(&self.secrets, supervision.watcher.take());
        let stdout = output.open(Channel::Stdout, log)?;
        let stderr = error_log.map(|log| output.open(Channel::Stderr, log)).transpose()?;
        let mut process = start(Streams { stdin: supervision.stdin.take(), stdout, stderr })?;

        let started = Instant::now();
        let (mut heard, mut finished) = (started, None);
        let mut stopping: Option<(Exit, Instant)> = None;
        while !process.has_ended()? && stopping.is_none_or(|(_, since)| since.elapsed() < GRACE) {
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
                process.ask_to_stop();
            }
        }
        let end = process.end()?;
        let draining = Instant::now();
        while output.is_open() && output.pump()? && draining.elapsed() < DRAIN {}
        output.finish()?;
        Ok((stopping.map(|(exit, _)| exit), end))
    }
}
