//! Workers: what they are given, and what is common to those that are programs.

mod claude;
mod command;

use std::io::Read;
use std::process::Command;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::headline;
use superloop_protocol::{AgentName, Exit, Id, Kind, Settings, Source, Work, WorkerReply};

use crate::disk::remove;
use crate::error::{Context, Fault, Result};
use crate::process::{Supervision, Supervisor};
use crate::{Cancel, Environment};

/// A longer reply is malformed.
const REPLY_LIMIT: u64 = 1024 * 1024;

/// Does the work of a Part. Nothing that it returns can make a check pass.
pub trait Agent: Send + Sync {
    /// How progress and the event log name it.
    fn name(&self) -> String;

    /// Changes the files in the attempt's workspace. An error stops the whole run, resumably.
    fn work(&self, attempt: &Attempt<'_>) -> Result<Work>;
}

/// One try at one Part.
pub struct Attempt<'a> {
    pub(crate) part: &'a Id,
    pub(crate) number: u64,
    pub(crate) brief: &'a str,
    pub(crate) workspace: Utf8PathBuf,
    pub(crate) environment: Environment,
    pub(crate) usd_left: Option<f64>,
    pub(crate) timeout: Duration,
    pub(crate) cancel: &'a Cancel,
    pub(crate) on_activity: &'a (dyn Fn(String) + Sync),
    pub(crate) supervisor: &'a Supervisor,
    /// For the files that a program and the engine exchange.
    pub(crate) exchange: Utf8PathBuf,
    pub(crate) log: Utf8PathBuf,
}

impl Attempt<'_> {
    pub fn part(&self) -> &str {
        self.part.as_str()
    }

    /// From 1, per Part, counting on across resumes.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The goal, the checks and how the last attempt failed, as Markdown.
    pub fn brief(&self) -> &str {
        self.brief
    }

    /// The directory to work in. It holds the work of earlier attempts.
    pub fn workspace(&self) -> &Utf8Path {
        &self.workspace
    }

    /// The engine cannot stop a worker in its own process, so a long one should ask this often.
    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    /// Tells whoever is watching what the worker is doing.
    pub fn report(&self, activity: &str) {
        let line = headline(activity, 200);
        if !line.is_empty() {
            (self.on_activity)(line);
        }
    }

    /// Runs an agent program in the workspace, with the brief on stdin, and reads its reply file.
    fn run(&self, mut command: Command, silence: Duration, on_line: &mut dyn FnMut(&[u8])) -> Result<Work> {
        let [brief, reply, schema] =
            ["brief.md", "reply.json", "reply.schema.json"].map(|name| self.exchange.join(name));
        remove(&self.exchange)?;
        let written = std::fs::create_dir_all(&self.exchange)
            .and_then(|()| std::fs::write(&brief, self.brief))
            .and_then(|()| std::fs::write(&schema, WorkerReply::SCHEMA));
        written.cannot("write to", &self.exchange)?;
        command.current_dir(&self.workspace).envs([
            ("SUPERLOOP_BRIEF", brief.as_str()),
            ("SUPERLOOP_REPLY", reply.as_str()),
            ("SUPERLOOP_REPLY_SCHEMA", schema.as_str()),
            ("SUPERLOOP_ROLE", "worker"),
            ("SUPERLOOP_PART", self.part()),
            ("SUPERLOOP_ATTEMPT", &self.number.to_string()),
        ]);
        let supervision = Supervision::new(&self.log, self.timeout, self.cancel);
        let supervision = Supervision { stdin: Some(&brief), silence, on_line: Some(on_line), ..supervision };
        let mut work = Work::new(self.supervisor.run(command, supervision)?, WorkerReply::default());
        match read_reply(&reply) {
            Ok(reply) => work.reply = reply,
            Err(error) => work.trouble = Some(format!("its reply was ignored: {error}")),
        }
        Ok(work)
    }
}

fn read_reply(path: &Utf8Path) -> Result<WorkerReply> {
    let mut bytes = Vec::new();
    if path.is_file() {
        std::fs::File::open(path)
            .and_then(|file| file.take(REPLY_LIMIT).read_to_end(&mut bytes))
            .cannot("read", path)?;
    }
    if bytes.trim_ascii().is_empty() {
        return Ok(WorkerReply::default());
    }
    Ok(Source::from_bytes("reply.json", &bytes)?.parse::<WorkerReply>()?.into_inner())
}

/// The agent that the settings name or, failing that, the first installed one, which they then name.
pub(crate) fn choose(settings: &mut Settings, environment: &Environment) -> Result<Box<dyn Agent>> {
    if let Some(script) = &settings.agent_cmd {
        return Ok(Box::new(command::CommandAgent { script: script.clone(), model: settings.model.clone() }));
    }
    let is_installed = |name: &AgentName| environment.find_program(&name.to_string()).is_some();
    let name = settings.agent.or_else(|| AgentName::ALL.iter().copied().find(is_installed)).ok_or(Fault::NoAgent)?;
    let program = environment.find_program(&name.to_string()).ok_or_else(|| Fault::MissingAgent(name.to_string()))?;
    settings.agent = Some(name);
    Ok(Box::new(claude::Claude { program, model: settings.model.clone() }))
}

pub(crate) type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A closure as a worker.
pub(crate) struct Closure<F>(pub(crate) F);

impl<F: Fn(&Attempt<'_>) -> std::result::Result<WorkerReply, Failure> + Send + Sync> Agent for Closure<F> {
    fn name(&self) -> String {
        "a closure".into()
    }

    fn work(&self, attempt: &Attempt<'_>) -> Result<Work> {
        let mut work = Work::new(Exit::SUCCESS, WorkerReply::default());
        match self.0(attempt) {
            Ok(reply) => work.reply = reply,
            Err(error) => (work.exit, work.trouble) = (Exit::Code(1), Some(error.to_string())),
        }
        if attempt.is_cancelled() {
            work.exit = Exit::Interrupted;
        }
        Ok(work)
    }
}
