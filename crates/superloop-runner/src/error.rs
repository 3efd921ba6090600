use std::fmt::Display;
use std::io;

use camino::Utf8PathBuf;
use superloop_core::JournalError;
use superloop_protocol::Invalid;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why the engine could not do what was asked. A goal that is not proven is no error.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Fault>);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error("cannot {action}: {source}")]
    Io { action: String, source: io::Error },
    #[error("`git {command}` failed: {message}")]
    Git { command: String, message: String },
    #[error("no agent was found on PATH")]
    NoAgent,
    #[error("the agent program `{0}` is not installed")]
    MissingAgent(String),
    #[error("`{program}` is not installed, so the check `{command}` could never pass")]
    MissingProgram { program: String, command: String },
    #[error("the check `{command}` is not valid in `sh`: {complaint}")]
    Syntax { command: String, complaint: String },
    #[error("the setup command `{command}` {exit}:\n{output}")]
    Setup { command: String, exit: superloop_protocol::Exit, output: String },
    #[error("{0} chooses a command or a directory, and you have not trusted it")]
    Untrusted(Utf8PathBuf),
    #[error("there is no {} in {} or above it in the project", superloop_core::SETTINGS_FILE, .0)]
    NoSettings(Utf8PathBuf),
    #[error("there is no loop {0}")]
    NoLoop(String),
    #[error("the loop {0} is tracked by git, so its commands may be someone else's")]
    TrackedLoop(Utf8PathBuf),
    #[error("a loop called `{0}` exists")]
    NameTaken(String),
    #[error("the branch `{0}` is in the way of this loop's branch")]
    BranchTaken(String),
    #[error("the loop `{0}` is being run by another process")]
    Busy(String),
    #[error("the loop `{0}` is not proven")]
    NotProven(String),
    #[error("the work conflicts with your own changes to {}; nothing was changed", .0.join(", "))]
    Conflict(Vec<String>),
    #[error("workspaces would lie inside the project, in {0}")]
    WorkspacesInside(Utf8PathBuf),
    #[error("{0}")]
    Usage(String),
}

impl Error {
    /// A stable word for the kind of error. The message is free to change.
    pub fn code(&self) -> &'static str {
        match *self.0 {
            Fault::Invalid(_) | Fault::Usage(_) | Fault::Syntax { .. } | Fault::WorkspacesInside(_) => "invalid",
            Fault::Journal(JournalError::Refused(_)) => "refused",
            Fault::Journal(JournalError::Store { .. }) | Fault::Io { .. } => "io",
            Fault::Journal(_) => "unreadable-loop",
            Fault::Git { .. } => "git",
            Fault::NoAgent | Fault::MissingAgent(_) => "no-agent",
            Fault::MissingProgram { .. } => "missing-program",
            Fault::Setup { .. } => "setup-failed",
            Fault::Untrusted(_) | Fault::TrackedLoop(_) => "untrusted",
            Fault::NoSettings(_) | Fault::NoLoop(_) => "not-found",
            Fault::NameTaken(_) | Fault::BranchTaken(_) => "name-taken",
            Fault::Busy(_) => "busy",
            Fault::NotProven(_) => "not-proven",
            Fault::Conflict(_) => "conflict",
        }
    }

    /// The way out, in terms of `loopctl`.
    pub fn hint(&self) -> Option<String> {
        Some(match &*self.0 {
            Fault::NoAgent | Fault::MissingAgent(_) => {
                "install Claude Code (`claude`), or name any installed command with --agent-cmd CMD".into()
            }
            Fault::MissingProgram { .. } => {
                "install it, or have --setup CMD do so; if the work is to create it, give its path, as in ./bin/tool"
                    .into()
            }
            Fault::Setup { .. } => "mend --setup; it runs in a copy of the project, before any agent".into(),
            Fault::Untrusted(_) => "read the file, then run `loopctl trust`".into(),
            Fault::NoLoop(_) => "`loopctl status` lists the loops here; --cwd DIR looks elsewhere".into(),
            Fault::TrackedLoop(_) => "if it is yours, untrack it with `git rm -r --cached`".into(),
            Fault::NameTaken(name) => format!("go on with `loopctl run --resume {name}`, or choose another --name"),
            Fault::BranchTaken(branch) => format!("rename it with `git branch -m {branch} NEW`, then try again"),
            Fault::Busy(name) => format!("wait for it, or stop it with `loopctl cancel {name}`"),
            Fault::NotProven(name) => {
                format!("go on with `loopctl run --resume {name}`, or take the work as it is with --unproven")
            }
            Fault::Conflict(_) => "undo or move those changes and try again; `loopctl diff` shows the work".into(),
            Fault::WorkspacesInside(_) => "set SUPERLOOP_WORKSPACES to a directory outside it".into(),
            _ => return None,
        })
    }

    /// Whether the loop's own commands are at fault, so that resuming it could not help.
    pub(crate) fn is_preflight(&self) -> bool {
        matches!(*self.0, Fault::MissingProgram { .. } | Fault::Syntax { .. } | Fault::Setup { .. })
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self(Box::new(fault))
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Fault::from(invalid).into()
    }
}

impl From<JournalError> for Error {
    fn from(error: JournalError) -> Self {
        Fault::from(error).into()
    }
}

pub(crate) trait Context<T> {
    /// Says what failed, as in "cannot `verb` `object`".
    fn cannot(self, verb: &str, object: impl Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for std::result::Result<T, E> {
    fn cannot(self, verb: &str, object: impl Display) -> Result<T> {
        self.map_err(|source| Fault::Io { action: format!("{verb} {object}"), source: source.into() }.into())
    }
}
