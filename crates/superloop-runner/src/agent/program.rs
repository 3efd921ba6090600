//! What is common to agents that are programs, and to those that print their turn as JSON events.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use camino::Utf8PathBuf;
use superloop_protocol::{BackendName, Exit, Id, Observation, Role, Seat, Turn};

use super::{Agent, Assignment};
use crate::backend::ExecContext;
use crate::error::{Context, Result};
use crate::programs::reply;
use crate::programs::turn_state::{Model, TurnState};
use crate::programs::vendor::{CommandTrust, Driver, TurnSetup};
use crate::sys::process::{Channel, Supervision};

const SILENCE: Duration = Duration::from_secs(10 * 60);

pub(super) struct Program {
    pub(super) path: PathBuf,
    pub(super) model: Model,
    pub(super) driver: &'static Driver,
    /// The paths of a project's files that make it run commands.
    pub(super) commands: &'static [&'static str],
}

impl Agent for Program {
    fn seat(&self, role: Role) -> Seat {
        let mut seat = self.model.seat(role, self.driver.title, self.driver.cost, self.driver.tokens);
        seat.has_own_sandbox = self.driver.has_sandbox;
        seat
    }

    fn play(&self, assignment: &Assignment<'_>) -> Result<Turn> {
        let Driver { title, configure, escape, reader, conclude, login, .. } = self.driver;
        let setup = assignment.setup(self.commands);
        let mut command = assignment.environment.command(&self.path);
        configure(&mut command, &setup)?;
        if let (CommandTrust::Untrusted { inherited: Some(file), .. }, 1) = (&setup.commands, assignment.attempt) {
            let text = format!("{title} works without {file}, which can run commands; `loopctl trust` lets it load");
            (assignment.observe)(Observation::Notice { text });
        }
        command.args(self.model.name.iter().map(|model| format!("--model={model}")));
        let prompt = escape(reply::prompt(assignment.brief, assignment.role()), assignment.role());
        let stdin = assignment.input(&setup.write("prompt.md", &prompt)?)?;

        let mut state = TurnState::new(&self.model);
        let exit = assignment.follow(command, stdin, &mut state, reader())?;
        conclude(exit, &mut state);
        Ok(state.settle(assignment.turn(exit), login))
    }
}

impl Assignment<'_> {
    pub(super) fn setup(&self, commands: &[&str]) -> TurnSetup<'_> {
        TurnSetup {
            role: self.role(),
            rights: self.launch.rights,
            max_usd: self.launch.reserve.usd,
            is_confined: self.backend.name().confines() || self.backend.name() == BackendName::Landlock,
            needs_own_sandbox: self.launch.seat.has_own_sandbox,
            exchange: &self.exchange,
            top: self.backend.translate(&self.context, &self.context.top),
            cwd: self.cwd(),
            commands: self.trust_in(commands),
        }
    }

    /// An evaluator's program loads none of them.
    pub(super) fn trust_in(&self, commands: &[&str]) -> CommandTrust {
        match self.role() {
            Role::Evaluator => CommandTrust::Absent,
            _ => self.commands.trust_in(&self.context.top, commands, self.is_workers_own),
        }
    }

    pub(super) fn input(&self, path: &Utf8PathBuf) -> Result<File> {
        File::open(path).cannot("read", path)
    }

    /// The longest that a model may keep the engine waiting.
    pub(super) fn max_wait(&self) -> Duration {
        self.launch.idle_timeout.unwrap_or(SILENCE)
    }

    pub(super) fn run<'s>(&'s self, command: Command, supervision: Supervision<'s>) -> Result<Exit> {
        self.run_at(&self.context, command, supervision)
    }

    pub(super) fn run_at<'s>(
        &'s self,
        context: &ExecContext,
        mut command: Command,
        supervision: Supervision<'s>,
    ) -> Result<Exit> {
        command.current_dir(&self.workspace).envs([
            ("SUPERLOOP_ROLE", self.study_role.unwrap_or(self.role()).to_string().as_str()),
            ("SUPERLOOP_TEAM_ROLE", self.launch.seat.post.as_ref().map_or("", Id::as_str)),
            ("SUPERLOOP_PART", self.part().unwrap_or_default()),
            ("SUPERLOOP_ATTEMPT", &self.attempt.to_string()),
        ]);
        self.backend.run(command, context, self.supervisor, Supervision { observe: self.observe, ..supervision })
    }

    /// Runs a program and updates the turn state from the events that `read` finds on its stdout.
    pub(super) fn follow(
        &self,
        command: Command,
        stdin: File,
        state: &mut TurnState,
        mut read: impl FnMut(&[u8], &mut TurnState),
    ) -> Result<Exit> {
        let mut watcher = |channel, line: &[u8]| {
            match channel {
                Channel::Stdout => read(line, state),
                // Skip `kubectl`'s own message, which would hide the program's last line.
                Channel::Stderr if line.starts_with(b"command terminated with exit code") => {}
                Channel::Stderr => state.complains(line),
            }
            state.activity.drain(..).for_each(|activity| self.report(&activity));
            state.flow(self.launch)
        };
        let supervision = Supervision {
            stdin: Some(stdin),
            error_log: Some(&self.error_log),
            silence: self.max_wait(),
            watcher: Some(&mut watcher),
            ..Supervision::new(&self.log, self.launch.timeout, self.cancel)
        };
        self.run(command, supervision)
    }
}
