//! Agents: what each is given, whatever its role, and what it gives back.

mod acp;
mod builtin;
mod checkout;
mod closure;
mod command;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod program;
#[cfg(test)]
mod recordings;
mod remote;
mod team;

use std::sync::mpsc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::Launch;
use superloop_core::internal::headline;
use superloop_protocol::{Concern, Exit, Id, Observation, Reply, Role, Seat, Turn, to_value};

pub(crate) use self::checkout::Taken;
pub(crate) use self::closure::{Closure, Failure};
pub(crate) use self::team::{AgentSet, Own, first_installed, team_of};
use crate::backend::{ExecContext, ProcessRunner};
use crate::config::agent_commands::AgentCommands;
use crate::error::Result;
use crate::sys::cancel::Cancel;
use crate::sys::environment::Environment;
use crate::sys::process::{Observer, Supervisor};
use crate::sys::secrets::Secrets;

/// Plays planner, worker or evaluator. Nothing that it returns can make a check pass.
///
/// ```
/// # use superloop_runner::*;
/// # let scratch = tempfile::tempdir()?;
/// # let project = scratch.path().join("project");
/// # let environment = Environment::from_iter(std::env::vars_os()).with("XDG_STATE_HOME", scratch.path()).with("XDG_CONFIG_HOME", scratch.path());
/// struct Greeter;
///
/// impl Agent for Greeter {
///     fn seat(&self, role: Role) -> Seat {
///         Seat::new(role, "the greeter")
///     }
///
///     fn play(&self, assignment: &Assignment<'_>) -> Result<Turn, Error> {
///         std::fs::write(assignment.workspace().join("hello"), assignment.brief())?;
///         Ok(assignment.turn(Exit::SUCCESS))
///     }
/// }
///
/// let run = Run::goal("Greet").verify("test -e hello").agent(Role::Worker, Greeter);
/// assert_eq!(run.execute(&project, &environment)?.outcome, Outcome::Proven);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Agent: Send + Sync {
    /// Describes the agent in this role: its name in progress output and the event log, and whether it reports its
    /// cost.
    fn seat(&self, role: Role) -> Seat;

    /// Takes one turn, and describes it starting from [`Assignment::turn`]. An error stops the
    /// whole run, resumably.
    fn play(&self, assignment: &Assignment<'_>) -> Result<Turn>;
}

/// What an agent has for one turn.
pub struct Assignment<'a> {
    pub(crate) launch: &'a Launch,
    /// The role that a study has chosen it for. Each call of a study is a worker's turn.
    pub(crate) study_role: Option<Role>,
    pub(crate) part: Option<&'a Id>,
    pub(crate) attempt: u64,
    pub(crate) brief: &'a str,
    pub(crate) concerns: &'a [Concern],
    pub(crate) workspace: Utf8PathBuf,
    pub(crate) commands: AgentCommands<'a>,
    /// Whether earlier attempts have written this file, whose path starts at the top of the project.
    pub(crate) is_workers_own: &'a (dyn Fn(&Utf8Path) -> bool + Sync),
    pub(crate) context: ExecContext,
    /// Makes the workspace equal to the user's checkout, unless that has gained a secret.
    pub(crate) take_checkout: &'a (dyn Fn() -> Result<Taken> + Sync),
    pub(crate) backend: &'a dyn ProcessRunner,
    pub(crate) environment: Environment,
    pub(crate) cancel: &'a Cancel,
    pub(crate) observe: Observer<'a>,
    pub(crate) supervisor: &'a Supervisor,
    /// An empty directory, for the files that a program and the engine exchange.
    pub(crate) exchange: Utf8PathBuf,
    pub(crate) log: Utf8PathBuf,
    pub(crate) error_log: Utf8PathBuf,
}

impl Assignment<'_> {
    /// Returns the role that the agent has in this turn.
    pub fn role(&self) -> Role {
        self.launch.seat.role
    }

    /// Returns the Part's id, or `None` for a planner and at the Goal Gate.
    pub fn part(&self) -> Option<&str> {
        self.part.map(Id::as_str)
    }

    /// The number of the Part's attempt: from 1, counting on across resumes.
    pub fn attempt(&self) -> u64 {
        self.attempt
    }

    /// Returns the agent's full instructions, as Markdown.
    pub fn brief(&self) -> &str {
        self.brief
    }

    /// Returns the concerns that an evaluator is asked to rule on. The brief describes them too.
    pub fn concerns(&self) -> &[Concern] {
        self.concerns
    }

    /// Returns the working directory. A worker's contains the work of earlier attempts; other roles get a read-only
    /// copy.
    pub fn workspace(&self) -> &Utf8Path {
        &self.workspace
    }

    /// Returns whether the turn was cancelled. The engine cannot stop an in-process agent, so a long turn should poll
    /// this.
    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    /// Tells whoever is watching what the agent is doing.
    pub fn report(&self, activity: &str) {
        let activity = self.supervisor.secrets.redact(activity).replace(&format!("{}/", self.cwd()), "");
        let line = headline(&activity, 200);
        if !line.is_empty() {
            (self.observe)(Observation::Activity { text: line });
        }
    }

    /// Creates a turn with this exit status and no reply or cost yet.
    pub fn turn(&self, exit: Exit) -> Turn {
        Turn::new(self.launch.seat.clone(), exit)
    }

    /// Runs a request on its own thread and waits for it. The thread cannot be interrupted, so it is abandoned on
    /// cancellation or once `overdue` returns a reason.
    fn await_request<T: Send + 'static>(
        &self,
        request: impl FnOnce() -> T + Send + 'static,
        overdue: impl Fn() -> Option<Exit>,
    ) -> std::result::Result<T, Exit> {
        let (sender, answer) = mpsc::channel();
        std::thread::spawn(move || sender.send(request()));
        loop {
            match answer.recv_timeout(Duration::from_millis(20)) {
                Ok(answer) => return Ok(answer),
                Err(RecvTimeoutError::Timeout) if self.is_cancelled() => return Err(Exit::Interrupted),
                Err(RecvTimeoutError::Timeout) => overdue().map_or(Ok(()), Err)?,
                Err(RecvTimeoutError::Disconnected) => return Err(Exit::Code(1)),
            }
        }
    }

    /// The workspace, as the agent's own process calls it.
    fn cwd(&self) -> Utf8PathBuf {
        self.backend.translate(&self.context, &self.workspace)
    }

    pub(crate) fn is_worker(&self) -> bool {
        self.role() == Role::Worker
    }
}

/// The maximum number of characters of agent text to journal.
const SAYING_LIMIT: usize = 4000;

/// Masks a turn's secrets and truncates its text, so that it can be stored or shown.
pub(crate) fn fit_to_keep(turn: Turn, secrets: &Secrets) -> Turn {
    let redacted = secrets.redact(&to_value(&turn).to_string());
    let mut kept = serde_json::from_str(&redacted).unwrap_or(Turn::new(turn.seat.clone(), turn.exit));
    let reply = if let Some(Reply::Worker(reply)) = &mut kept.reply { Some(reply) } else { None };
    let sayings = reply.into_iter().flat_map(|reply| [&mut reply.summary, &mut reply.notes, &mut reply.cause]);
    for saying in sayings.chain([&mut kept.problem]).flatten() {
        *saying = saying.chars().take(SAYING_LIMIT).collect();
    }
    kept.seat = turn.seat;
    kept
}
