//! How an agent program is started, and what its events mean.

use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use serde::de::DeserializeOwned;
use superloop_core::Rights;
use superloop_protocol::{Exit, Metering, Role};

use super::turn_state::TurnState;
use crate::error::{Context, ErrorKind, Result};

/// How one vendor's program is started, and what its events mean. Each turn is a new conversation.
pub(crate) trait Vendor: Default + Send + Sync {
    const TITLE: &str;
    /// The hint on how to fix a failed login.
    const LOGIN: &str;
    const COST: Metering;
    const TOKENS: Metering = Metering::Always;
    /// Whether it has a sandbox that works on this system where ours does not.
    const HAS_SANDBOX: bool = false;
    type Event: DeserializeOwned;

    fn configure(command: &mut Command, turn: &TurnSetup<'_>) -> Result<()>;

    fn hear(&mut self, event: Self::Event, state: &mut TurnState);

    /// Keeps the program from reading anything into the prompt.
    fn escape(prompt: String, _: Role) -> String {
        prompt
    }

    /// Adds what can be learned only from how the program exited.
    fn conclude(_: Exit, _: &mut TurnState) {}

    fn read(&mut self, line: &[u8], state: &mut TurnState) {
        match serde_json::from_slice(line) {
            Ok(event) => {
                state.complaints.clear();
                self.hear(event, state);
            }
            Err(_) => state.complains(line),
        }
    }
}

/// Takes each line that a program prints.
type Reader = Box<dyn FnMut(&[u8], &mut TurnState)>;

/// A [`Vendor`] as a value, so that all of them fit in one list.
pub(crate) struct Driver {
    pub(crate) title: &'static str,
    pub(crate) login: &'static str,
    pub(crate) cost: Metering,
    pub(crate) tokens: Metering,
    pub(crate) has_sandbox: bool,
    pub(crate) configure: fn(&mut Command, &TurnSetup<'_>) -> Result<()>,
    pub(crate) escape: fn(String, Role) -> String,
    pub(crate) reader: fn() -> Reader,
    pub(crate) conclude: fn(Exit, &mut TurnState),
}

impl Driver {
    pub(crate) const fn of<V: Vendor + 'static>() -> Self {
        Self {
            title: V::TITLE,
            login: V::LOGIN,
            cost: V::COST,
            tokens: V::TOKENS,
            has_sandbox: V::HAS_SANDBOX,
            configure: V::configure,
            escape: V::escape,
            reader: || {
                let mut vendor = V::default();
                Box::new(move |line, state| vendor.read(line, state))
            },
            conclude: V::conclude,
        }
    }
}

/// What a program's command line depends on.
pub(crate) struct TurnSetup<'a> {
    pub(crate) role: Role,
    pub(crate) rights: Rights,
    pub(crate) max_usd: Option<f64>,
    /// Whether our backend confines it already.
    pub(crate) is_confined: bool,
    /// Whether it is to turn on its own sandbox, as this machine has none of ours.
    pub(crate) needs_own_sandbox: bool,
    /// A directory outside the workspace that the program can read.
    pub(crate) exchange: &'a Utf8Path,
    /// The top of the workspace and the working directory, as the program sees them.
    pub(crate) top: Utf8PathBuf,
    pub(crate) cwd: Utf8PathBuf,
    pub(crate) commands: CommandTrust,
}

/// Whether the hooks and MCP servers that a repository has for one program may run.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum CommandTrust {
    /// It has none.
    Absent,
    Trusted,
    /// The user has not trusted these files, whose paths start at the top of the project.
    Untrusted {
        files: Vec<Utf8PathBuf>,
        /// The first of them that is not a worker's own writing.
        inherited: Option<Utf8PathBuf>,
    },
}

impl CommandTrust {
    /// Stops a program that cannot be told to leave them out. What a worker has written has only that worker's rights.
    pub(crate) fn require(&self, agent: &str) -> Result<()> {
        match self {
            Self::Untrusted { inherited: Some(file), .. } => {
                Err(ErrorKind::UntrustedCommands { agent: agent.into(), file: file.clone() }.into())
            }
            _ => Ok(()),
        }
    }
}

impl TurnSetup<'_> {
    pub(crate) fn is_worker(&self) -> bool {
        self.role == Role::Worker
    }

    /// Whether it gets the user's skills, MCP servers and web tools, which could stand in for a right that it lacks.
    pub(crate) fn has_users_tools(&self) -> bool {
        self.role == Role::Planner || (self.rights.may_edit && self.rights.may_run)
    }

    /// Writes a file for the program to read, and returns its path.
    pub(crate) fn write(&self, name: &str, text: &str) -> Result<Utf8PathBuf> {
        let path = self.exchange.join(name);
        std::fs::write(&path, text).cannot("write", &path)?;
        Ok(path)
    }
}

/// What a tool acts on, under the names that agents give it.
#[derive(Default, serde::Deserialize)]
pub(crate) struct ToolInput {
    #[serde(alias = "filePath", alias = "path")]
    file_path: Option<String>,
    command: Option<String>,
    pattern: Option<String>,
    url: Option<String>,
}

impl ToolInput {
    /// A model can put anything in a call, and its event must still be understood.
    pub(crate) fn object(input: serde_json::Value) -> Option<String> {
        let Self { file_path, command, pattern, url } = serde_json::from_value(input).unwrap_or_default();
        command.or(pattern).or(file_path).or(url)
    }
}
