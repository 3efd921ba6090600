//! The one error type of this crate.

mod hints;

use std::fmt::Display;
use std::io;

use camino::Utf8PathBuf;
use superloop_core::JournalError;
use superloop_core::internal::named;
use superloop_protocol::{BackendName, Exit, Invalid, Lease, ObjectId, ProviderError};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why the engine could not do what was asked. An unproven goal is not an error.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<ErrorKind>);

#[derive(Debug, thiserror::Error)]
pub(crate) enum ErrorKind {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error("cannot {action}: {source}")]
    Io { action: String, source: io::Error },
    #[error("`git {command}` failed: {message}")]
    Git { command: String, message: String },
    #[error("{0} {1}")]
    FromTheFuture(Utf8PathBuf, superloop_protocol::FromTheFuture),
    #[error("no agent was found on PATH")]
    NoAgent,
    #[error("the agent program `{0}` is not installed, and the flags or settings name it")]
    MissingAgent(String),
    #[error("the built-in agent has no endpoint: {0}")]
    Endpoint(String),
    #[error("`{program}` is not installed{place}, so the check `{command}` could never pass")]
    MissingProgram { program: String, place: String, command: String },
    #[error("the check `{command}` is not valid in `sh`: {complaint}")]
    Syntax { command: String, complaint: String },
    #[error("the check `{command}` cannot pass here, whatever the work is: {cause}")]
    Environment { command: String, cause: String, remedy: String },
    #[error("the server on port {0} runs from your checkout, and nothing here can keep it from answering for the work")]
    ForeignServer(u16),
    #[error("{version} is too old; SuperLoop needs git {}.{} or later", .oldest[0], .oldest[1])]
    OldGit { version: String, oldest: [u32; 2] },
    #[error("the setup command `{command}` {exit}:\n{output}")]
    Setup { command: String, exit: Exit, output: String },
    #[error("{0}")]
    Provider(String),
    #[error("the discovery command {0}")]
    Discovery(String),
    #[error("`{0}` is a recurring loop; each of its items has its own loop and branch")]
    Recurring(String),
    #[error("{0} chooses a command, a directory, a backend or a price, and you have not trusted it")]
    Untrusted(Utf8PathBuf),
    #[error("the skill {0} matches the work and has a test command, and you have not trusted it")]
    UntrustedSkill(Utf8PathBuf),
    #[error("{agent} would load {file}, which can run commands; read it in your checkout, and run `loopctl trust`")]
    UntrustedCommands { agent: String, file: Utf8PathBuf },
    #[error("{0}")]
    UnreadableSkill(Invalid),
    #[error("{} is in no git repository, and has no {} and no skill with a command", .0, superloop_core::internal::SETTINGS_FILE)]
    NoSettings(Utf8PathBuf),
    #[error("there is no loop {0}")]
    NoLoop(String),
    #[error("the {0} {1} is tracked by git, so its commands may be someone else's")]
    Tracked(&'static str, Utf8PathBuf),
    #[error("a loop called `{0}` exists")]
    NameTaken(String),
    #[error("the branch `{0}` is in the way of this loop's branch")]
    BranchTaken(String),
    #[error("the branch `{0}` has moved since the rebase began")]
    BranchEdited(String),
    #[error("the rebased work is proven, but its branch is checked out in {checkout} and cannot be moved: {reason}")]
    BranchInUse { checkout: String, reason: String },
    #[error("you have not trusted the checks of {0}")]
    UntrustedProject(Utf8PathBuf),
    #[error("`{check}` is not among the checks that you have trusted, which are: {}", named(.trusted))]
    UntrustedCheck { check: String, trusted: Vec<String> },
    #[error("git has no remote `{0}`")]
    NoRemote(String),
    #[error("{0} is not a GitHub repository")]
    NotOnGitHub(String),
    #[error("{0}")]
    GitHub(String),
    #[error("the loop `{0}` is being run by another process")]
    Busy(String),
    #[error("the study in {0} is being run by another process")]
    StudyBusy(Utf8PathBuf),
    #[error("the study cannot continue: {0}")]
    StudyStuck(String),
    #[error("the loop is leased to {}", holder(.lease))]
    Leased { path: Utf8PathBuf, lease: Option<Box<Lease>> },
    #[error("{invalid}")]
    MalformedLease { path: Utf8PathBuf, invalid: Invalid },
    #[error("`{0}` is a plain loop, whose own executor does its work")]
    Plain(String),
    #[error("{0} is not empty")]
    Occupied(Utf8PathBuf),
    #[error("the loop `{0}` is not proven")]
    NotProven(String),
    #[error("the work conflicts with your own changes to {}; nothing was changed", named(.0))]
    Conflict(Vec<String>),
    #[error("the work builds on changes that your checkout lacks, and they conflict with {}; nothing was changed", named(.files))]
    BaseConflict { start: ObjectId, files: Vec<String> },
    #[error("an earlier `apply` was cut short and is now undone, except for files that changed since; their earlier versions are in {kept}: {}", named(.files))]
    NotRestored { files: Vec<String>, kept: Utf8PathBuf },
    /// Holds the git command that is in progress, if any.
    #[error("the checkout has {}", .0.map_or("unresolved conflicts".into(), |command| format!("an unfinished {command}")))]
    Unfinished(Option<&'static str>),
    #[error("{0} is not in a git repository, so there is no change to compare")]
    NoRepository(Utf8PathBuf),
    #[error("the repository has no commit to compare the change with")]
    NoCommit,
    #[error("the submodule `{0}` has uncommitted changes, which cannot be verified from here")]
    DirtySubmodule(String),
    #[error("unknown revision `{0}`")]
    UnknownRevision(String),
    #[error("there is no default branch to compare the change with")]
    NoDefaultBranch,
    #[error("the change has no commit in common with `{base}`{}", if *.is_shallow { " in this shallow clone" } else { "" })]
    NoMergeBase { base: String, is_shallow: bool },
    #[error("there is nothing to verify: {subject} has the same files as its base, {base:.12}")]
    EmptyChange { subject: String, base: ObjectId },
    #[error("no check was given, and the base of the change has no test command that SuperLoop recognises")]
    NoChecks,
    #[error("interrupted before there was a verdict")]
    Interrupted,
    #[error("workspaces would be inside the project, in {0}")]
    WorkspacesInside(Utf8PathBuf),
    #[error("a sandbox is required, but {0}")]
    NoSandbox(String),
    #[error("the backend {name} cannot be used: {reason}")]
    Backend { name: BackendName, reason: String },
    #[error("backend {name} failed while the agent was running: {reason}")]
    Lost { name: BackendName, reason: String },
    #[error("a worker's files are still at {name}, and cannot be fetched: {reason}")]
    Stranded { name: BackendName, reason: String },
    #[error("{refusal}")]
    Ungranted { command: String, refusal: superloop_core::Refusal },
    #[error("cannot deliver: {0}")]
    Delivery(String),
    #[error("{0}")]
    Unsigned(String),
    #[error("{0} was changed after it was recorded; restore it, or start a new loop")]
    ChangedLog(Utf8PathBuf),
    #[error("{0}")]
    Usage(String),
}

fn holder(lease: &Option<Box<Lease>>) -> String {
    lease.as_deref().map_or_else(
        || "a daemon that is running it".into(),
        |Lease { pid, hostname, run_id, expires_at, .. }| {
            format!("process {pid} on {hostname}, for the run {run_id}, until {expires_at}")
        },
    )
}

impl Error {
    /// A stable word for the kind of error. The message is free to change.
    pub fn code(&self) -> &'static str {
        match *self.0 {
            ErrorKind::Invalid(_)
            | ErrorKind::UnreadableSkill(_)
            | ErrorKind::Usage(_)
            | ErrorKind::Syntax { .. }
            | ErrorKind::NoChecks
            | ErrorKind::DirtySubmodule(_)
            | ErrorKind::WorkspacesInside(_) => "invalid",
            ErrorKind::Journal(JournalError::Refused(_)) | ErrorKind::Unsigned(_) => "refused",
            ErrorKind::Journal(JournalError::Store { .. }) | ErrorKind::Io { .. } => "io",
            ErrorKind::Journal(JournalError::NotManaged | JournalError::NotPlain)
            | ErrorKind::Plain(_)
            | ErrorKind::Recurring(_) => "wrong-kind",
            ErrorKind::Journal(JournalError::FromTheFuture(_)) | ErrorKind::FromTheFuture(..) => "later-format",
            ErrorKind::Journal(_) | ErrorKind::MalformedLease { .. } | ErrorKind::ChangedLog(_) => "unreadable-loop",
            ErrorKind::Git { .. } | ErrorKind::OldGit { .. } => "git",
            ErrorKind::Environment { .. } | ErrorKind::ForeignServer(_) => "environment",
            ErrorKind::NoSandbox(_) => "no-sandbox",
            ErrorKind::Backend { .. } | ErrorKind::Lost { .. } | ErrorKind::Stranded { .. } => "backend",
            ErrorKind::Ungranted { .. } => "needs-grant",
            ErrorKind::Delivery(_) | ErrorKind::NoRemote(_) | ErrorKind::NotOnGitHub(_) | ErrorKind::GitHub(_) => {
                "delivery"
            }
            ErrorKind::NoAgent | ErrorKind::MissingAgent(_) | ErrorKind::Endpoint(_) => "no-agent",
            ErrorKind::MissingProgram { .. } => "missing-program",
            ErrorKind::Provider(_) => "provider",
            ErrorKind::Setup { .. } => "setup-failed",
            ErrorKind::Discovery(_) => "discovery-failed",
            ErrorKind::Untrusted(_)
            | ErrorKind::UntrustedProject(_)
            | ErrorKind::UntrustedCheck { .. }
            | ErrorKind::UntrustedSkill(_)
            | ErrorKind::UntrustedCommands { .. }
            | ErrorKind::Tracked(..) => "untrusted",
            ErrorKind::NoSettings(_)
            | ErrorKind::NoLoop(_)
            | ErrorKind::NoRepository(_)
            | ErrorKind::UnknownRevision(_) => "not-found",
            ErrorKind::NoCommit | ErrorKind::NoDefaultBranch | ErrorKind::NoMergeBase { .. } => "no-base",
            ErrorKind::Interrupted => "interrupted",
            ErrorKind::EmptyChange { .. } => "empty-change",
            ErrorKind::NameTaken(_) | ErrorKind::BranchTaken(_) | ErrorKind::Occupied(_) => "name-taken",
            ErrorKind::Busy(_) | ErrorKind::StudyBusy(_) | ErrorKind::Leased { .. } => "busy",
            ErrorKind::StudyStuck(_) => "call-failed",
            ErrorKind::NotProven(_) => "not-proven",
            ErrorKind::Conflict(_)
            | ErrorKind::BranchEdited(_)
            | ErrorKind::BranchInUse { .. }
            | ErrorKind::BaseConflict { .. }
            | ErrorKind::NotRestored { .. }
            | ErrorKind::Unfinished(_) => "conflict",
        }
    }

    pub(crate) fn map_journal(self, map: impl FnOnce(JournalError) -> Self) -> Self {
        match *self.0 {
            ErrorKind::Journal(error) => map(error),
            other => other.into(),
        }
    }

    /// Gives a refusal's problems their places in the document that was refused.
    pub(crate) fn placed_in(self, source: &superloop_protocol::Source) -> Self {
        self.map_journal(|error| match error {
            JournalError::Refused(refusal) if refusal.problems().iter().all(|problem| !problem.pointer.is_empty()) => {
                source.reject(refusal.problems().to_vec()).into()
            }
            other => other.into(),
        })
    }

    pub(crate) fn is_stranded(&self) -> bool {
        matches!(*self.0, ErrorKind::Stranded { .. })
    }

    /// How an agent's turn ended, if this is its backend's fault.
    pub(crate) fn as_provider_error(&self) -> Option<(Exit, ProviderError)> {
        match *self.0 {
            ErrorKind::Backend { .. } | ErrorKind::UntrustedCommands { .. } => {
                Some((Exit::Unavailable, ProviderError::Broken))
            }
            ErrorKind::Lost { .. } => Some((Exit::Lost, ProviderError::Backend)),
            _ => None,
        }
    }

    /// Whether the loop's own commands are at fault, so that resuming it could not help.
    pub(crate) fn is_preflight(&self) -> bool {
        matches!(
            *self.0,
            ErrorKind::MissingProgram { .. }
                | ErrorKind::Syntax { .. }
                | ErrorKind::Setup { .. }
                | ErrorKind::Environment { .. }
                | ErrorKind::Discovery(_)
                | ErrorKind::Provider(_)
        )
    }
}

impl From<ErrorKind> for Error {
    fn from(fault: ErrorKind) -> Self {
        Self(Box::new(fault))
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        ErrorKind::from(invalid).into()
    }
}

/// Lets a custom [`Agent`](crate::Agent) use `?` on I/O errors.
impl From<io::Error> for Error {
    fn from(source: io::Error) -> Self {
        // One of our own may have passed through core, which knows only `io::Error`.
        source.downcast().unwrap_or_else(|source| ErrorKind::Io { action: "continue".into(), source }.into())
    }
}

impl From<JournalError> for Error {
    fn from(error: JournalError) -> Self {
        ErrorKind::from(error).into()
    }
}

pub(crate) trait Context<T> {
    /// Says what failed, as in "cannot `verb` `object`".
    fn cannot(self, verb: &str, object: impl Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for std::result::Result<T, E> {
    fn cannot(self, verb: &str, object: impl Display) -> Result<T> {
        self.map_err(|source| ErrorKind::Io { action: format!("{verb} {object}"), source: source.into() }.into())
    }
}

impl From<superloop_core::Refusal> for Error {
    fn from(refusal: superloop_core::Refusal) -> Self {
        JournalError::from(refusal).into()
    }
}
