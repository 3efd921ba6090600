//! Runs a project's loops when they are due, several at a time.

mod execute;
mod tick;

use std::collections::{HashSet, VecDeque};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use superloop_protocol::Persistence;

pub use self::tick::{Tick, TickStatus};
use crate::error::Result;
use crate::store::Loop;
use crate::sys::cancel::Cancel;
use crate::sys::environment::Environment;

/// How soon a cancellation is noticed.
const WAKE: Duration = Duration::from_millis(50);

/// What `loopd` is. Cancelling it ends the runs under way, and records them.
///
/// ```
/// # use superloop_runner::*;
/// # let scratch = tempfile::tempdir()?;
/// # let project = scratch.path().join("project");
/// # let environment = Environment::from_iter(std::env::vars_os()).with("XDG_STATE_HOME", scratch.path()).with("XDG_CONFIG_HOME", scratch.path());
/// # let greet = |it: &Assignment<'_>| Ok(std::fs::write(it.workspace().join("hello"), "").map(|()| WorkerReply::done("Done"))?);
/// # Run::goal("Greet").name("greet").verify("test -e hello").worker(greet).execute(&project, &environment)?;
/// # let project = project.to_str().unwrap();
/// let ticks = Daemon::new(project, &environment).allow_commands(true).once()?;
/// // The project's one loop is proven, so nothing is due.
/// assert_eq!(ticks[0].status, TickStatus::Skipped);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing happens until `once` or `serve` is called"]
pub struct Daemon {
    cwd: Utf8PathBuf,
    environment: Environment,
    root: Utf8PathBuf,
    only: Option<String>,
    may_run_commands: bool,
    may_experiment: bool,
    jobs: usize,
    cancel: Cancel,
}

impl Daemon {
    #[doc(hidden)]
    pub const DEFAULT_JOBS: usize = 4;

    /// Creates a daemon for the project in `cwd`, which is also the working directory for the loops' commands.
    pub fn new(cwd: impl Into<Utf8PathBuf>, environment: &Environment) -> Self {
        Self {
            cwd: cwd.into(),
            environment: environment.clone(),
            root: Persistence::LOOPS.into(),
            only: None,
            may_run_commands: false,
            may_experiment: false,
            jobs: Self::DEFAULT_JOBS,
            cancel: Cancel::default(),
        }
    }

    /// Sets the directory that holds the loops.
    pub fn root(self, root: impl Into<Utf8PathBuf>) -> Self {
        Self { root: root.into(), ..self }
    }

    /// Leaves every other loop alone. [`once`](Self::once) then runs this one whatever its cadence.
    pub fn only(self, name: impl Into<String>) -> Self {
        Self { only: Some(name.into()), ..self }
    }

    /// Allows running commands. Without this only dry runs happen, because a contract's command is untrusted code.
    pub fn allow_commands(self, may_run_commands: bool) -> Self {
        Self { may_run_commands, ..self }
    }

    /// Also allows the daemon to study the strategy of a plain loop whose experiment is due.
    pub fn allow_experiments(self, may_experiment: bool) -> Self {
        Self { may_experiment, ..self }
    }

    /// Sets how many loops may run at a time.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: jobs.max(1), ..self }
    }

    /// Stops the daemon and its runs when `cancel` fires.
    pub fn cancel_on(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    /// Checks each loop once and returns the results, sorted by name.
    pub fn once(self) -> Result<Vec<Tick>> {
        let mut ticks = Vec::new();
        self.schedule(None, |tick| ticks.push(tick))?;
        ticks.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(ticks)
    }

    /// Looks at each loop every `poll` until it is cancelled. A long run holds up no other loop. A completed
    /// loop is reported once.
    pub fn serve(self, poll: Duration, on_tick: impl FnMut(Tick)) -> Result<()> {
        self.schedule(Some(poll), on_tick)
    }

    fn schedule(&self, poll: Option<Duration>, mut on_tick: impl FnMut(Tick)) -> Result<()> {
        let is_named = poll.is_none() && self.only.is_some();
        let (mut waiting, mut running) = (VecDeque::from(self.loops()?), HashSet::new());
        let (mut listed, (sender, ticks)) = (Instant::now(), mpsc::channel());
        let mut completed = HashSet::new();
        thread::scope(|scope| {
            loop {
                if self.cancel.is_cancelled() {
                    waiting.clear();
                } else if waiting.is_empty() && poll.is_some_and(|poll| listed.elapsed() >= poll) {
                    // The root may be unreadable for a moment, and a daemon outlives that.
                    waiting.extend(self.loops().into_iter().flatten().filter(|home| !running.contains(&home.dir)));
                    listed = Instant::now();
                }
                while let Some(home) = waiting.pop_front_if(|_| running.len() < self.jobs) {
                    running.insert(home.dir.clone());
                    let sender = sender.clone();
                    scope.spawn(move || drop(sender.send((self.tick(&home, is_named), home.dir))));
                }
                if running.is_empty() && (poll.is_none() || self.cancel.is_cancelled()) {
                    return Ok(());
                }
                if let Ok((tick, dir)) = ticks.recv_timeout(WAKE) {
                    running.remove(&dir);
                    // A recurring loop's finished items would fill the log.
                    if tick.reason() != "completed" {
                        completed.remove(&dir);
                    } else if !completed.insert(dir) {
                        continue;
                    }
                    on_tick(tick);
                }
            }
        })
    }

    fn loops(&self) -> Result<Vec<Loop>> {
        let mut loops = Loop::under(&self.cwd.join(&self.root), &self.environment)?;
        loops.retain(|home| self.only.as_deref().is_none_or(|name| name == home.name()));
        Ok(loops)
    }
}
