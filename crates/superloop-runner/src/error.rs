use std::fmt::Display;
use std::io;

use camino::Utf8PathBuf;
use superloop_core::JournalError;
use superloop_core::internal::named;
use superloop_protocol::{BackendName, Exit, Hindrance, Invalid, Lease, ObjectId};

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
    #[error("the setup command `{command}` {exit}:\n{output}")]
    Setup { command: String, exit: Exit, output: String },
    #[error("{0}")]
    Provider(String),
    #[error("the discovery command {0}")]
    Discovery(String),
    #[error("`{0}` recurs, and each of its items has a loop and a branch of its own")]
    Recurring(String),
    #[error("{0} chooses a command, a directory, a backend or a price, and you have not trusted it")]
    Untrusted(Utf8PathBuf),
    #[error("the skill {0} matches the work and has a test command, and you have not trusted it")]
    UntrustedSkill(Utf8PathBuf),
    #[error("{0}")]
    UnreadableSkill(Invalid),
    #[error("there is no {}, and no skill with a command, in {} or above it in the project", superloop_core::internal::SETTINGS_FILE, .0)]
    NoSettings(Utf8PathBuf),
    #[error("there is no loop {0}")]
    NoLoop(String),
    #[error("the {0} {1} is tracked by git, so its commands may be someone else's")]
    Tracked(&'static str, Utf8PathBuf),
    #[error("a loop called `{0}` exists")]
    NameTaken(String),
    #[error("the branch `{0}` is in the way of this loop's branch")]
    BranchTaken(String),
    #[error("the loop `{0}` is being run by another process")]
    Busy(String),
    #[error("the study in {0} is being run by another process")]
    StudyBusy(Utf8PathBuf),
    #[error("the study cannot go on: {0}")]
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
    /// With the git command, if one is under way.
    #[error("the checkout has {}", .0.map_or("unresolved conflicts".into(), |command| format!("an unfinished {command}")))]
    Unfinished(Option<&'static str>),
    #[error("workspaces would lie inside the project, in {0}")]
    WorkspacesInside(Utf8PathBuf),
    #[error("a sandbox is demanded, but {0}")]
    NoSandbox(String),
    #[error("the backend {name} cannot be used: {reason}")]
    Backend { name: BackendName, reason: String },
    /// It failed while an agent was at work.
    #[error("{name} lost it: {reason}")]
    Lost { name: BackendName, reason: String },
    #[error("a worker's files are still at {name}, and cannot be fetched: {reason}")]
    Stranded { name: BackendName, reason: String },
    #[error("{refusal}")]
    Ungranted { command: String, refusal: superloop_core::Refusal },
    #[error("cannot deliver: {0}")]
    Delivery(String),
    #[error("{0}")]
    Unsigned(String),
    #[error("{0} was changed after it was put on record; restore it, or start a new loop")]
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
            Fault::Invalid(_)
            | Fault::UnreadableSkill(_)
            | Fault::Usage(_)
            | Fault::Syntax { .. }
            | Fault::WorkspacesInside(_) => "invalid",
            Fault::Journal(JournalError::Refused(_)) | Fault::Unsigned(_) => "refused",
            Fault::Journal(JournalError::Store { .. }) | Fault::Io { .. } => "io",
            Fault::Journal(JournalError::NotManaged | JournalError::NotPlain)
            | Fault::Plain(_)
            | Fault::Recurring(_) => "wrong-kind",
            Fault::Journal(JournalError::FromTheFuture(_)) | Fault::FromTheFuture(..) => "later-format",
            Fault::Journal(_) | Fault::MalformedLease { .. } | Fault::ChangedLog(_) => "unreadable-loop",
            Fault::Git { .. } => "git",
            Fault::NoSandbox(_) => "no-sandbox",
            Fault::Backend { .. } | Fault::Lost { .. } | Fault::Stranded { .. } => "backend",
            Fault::Ungranted { .. } => "needs-grant",
            Fault::Delivery(_) => "delivery",
            Fault::NoAgent | Fault::MissingAgent(_) | Fault::Endpoint(_) => "no-agent",
            Fault::MissingProgram { .. } => "missing-program",
            Fault::Provider(_) => "provider",
            Fault::Setup { .. } => "setup-failed",
            Fault::Discovery(_) => "discovery-failed",
            Fault::Untrusted(_) | Fault::UntrustedSkill(_) | Fault::Tracked(..) => "untrusted",
            Fault::NoSettings(_) | Fault::NoLoop(_) => "not-found",
            Fault::NameTaken(_) | Fault::BranchTaken(_) | Fault::Occupied(_) => "name-taken",
            Fault::Busy(_) | Fault::StudyBusy(_) | Fault::Leased { .. } => "busy",
            Fault::StudyStuck(_) => "call-failed",
            Fault::NotProven(_) => "not-proven",
            Fault::Conflict(_) | Fault::BaseConflict { .. } | Fault::NotRestored { .. } | Fault::Unfinished(_) => {
                "conflict"
            }
        }
    }

    /// The way out, in terms of `loopctl`.
    pub fn hint(&self) -> Option<String> {
        Some(match &*self.0 {
            Fault::NoAgent | Fault::MissingAgent(_) => {
                "install `claude`, `codex`, `gemini` or `opencode`, set LLM_BASE_URL for the built-in agent, or give --agent-cmd CMD".into()
            }
            Fault::Endpoint(_) => {
                "set LLM_BASE_URL (the address before /chat/completions), LLM_MODEL, and LLM_AUTH_MODE to `none`, or to `bearer` with LLM_API_KEY".into()
            }
            Fault::MissingProgram { .. } => {
                "install it, or have --setup CMD do so; if the work is to create it, give its path, as in ./bin/tool"
                    .into()
            }
            Fault::Setup { output, .. } if output.contains("Read-only file system") => crate::backend::CONFINED.into(),
            Fault::Setup { .. } => "mend --setup; it runs in a copy of the project, before any agent".into(),
            Fault::Discovery(_) => "it runs in a copy of your last commit, and must exit with 0 even if it finds nothing".into(),
            Fault::Recurring(name) => format!("name one of those; `loopctl show {name}` lists them"),
            Fault::NoSandbox(_) => "install bubblewrap, allow user namespaces, and leave --backend unset".into(),
            Fault::Backend { .. } => "mend it or choose another --backend; `loopctl doctor --smoke` tries each".into(),
            Fault::Stranded { .. } => "once it is back, `loopctl run --resume` fetches them".into(),
            Fault::Ungranted { command, .. } => format!("a human can confirm it at a terminal, or run `{command} --grant 8h` there"),
            Fault::Untrusted(_) => "read the file, then run `loopctl trust`".into(),
            Fault::UntrustedSkill(_) => "read the file, then run `loopctl trust`; or choose with --skill NAME or --no-skills".into(),
            Fault::UnreadableSkill(_) => "fix the file, or choose skills with --skill NAME or --no-skills".into(),
            Fault::NoLoop(_) => "`loopctl status` lists the loops here; --cwd DIR looks elsewhere".into(),
            Fault::Tracked(..) => "if it is yours, untrack it with `git rm -r --cached`".into(),
            Fault::NameTaken(name) => format!("go on with `loopctl run --resume {name}`, or choose another --name"),
            Fault::BranchTaken(branch) => format!("rename it with `git branch -m {branch} NEW`, then try again"),
            Fault::Busy(name) => format!("wait for it, or stop it with `loopctl cancel {name}`"),
            Fault::StudyStuck(_) => "mend that, and run the same command; no finished call is paid for again".into(),
            Fault::Leased { path, .. } => format!("wait for the run to end; if that process is gone, delete {path}"),
            Fault::MalformedLease { path, .. } => {
                format!("make sure that no daemon is running this loop, then delete {path}")
            }
            Fault::Plain(name) => {
                format!("run it with `loopd start --once --loop {name}`, or by `loopctl next` and `record`")
            }
            Fault::Occupied(_) => "choose another name, or erase it and its history with --force".into(),
            Fault::Journal(JournalError::NotManaged) => {
                "`loopctl next`, `runs` and `status` tell of a plain loop".into()
            }
            Fault::Journal(JournalError::NotPlain) => "`loopctl run --resume` and `loopd` drive a managed loop".into(),
            Fault::Journal(JournalError::Store { source, .. }) if source.kind() == io::ErrorKind::NotFound => {
                "restore that file; for a contract that was never started, run `loopctl init NAME --from FILE`".into()
            }
            Fault::NotProven(name) => {
                format!("go on with `loopctl run --resume {name}`, or take the work as it is with --unproven")
            }
            Fault::Conflict(_) => "undo or move those changes and try again; `loopctl diff` shows the work".into(),
            Fault::BaseConflict { start, .. } => {
                format!("switch to the branch that the loop started on, or run `git merge {start:.12}`, and try again")
            }
            Fault::NotRestored { .. } => "compare them with your files, and run the same command again".into(),
            Fault::Unfinished(None) => "resolve the files that `git status` lists, `git add` them, and try again".into(),
            Fault::Unfinished(Some(command)) => {
                format!("finish it with `git {command} --continue` or drop it with `git {command} --abort`, and try again")
            }
            Fault::WorkspacesInside(_) => "set SUPERLOOP_WORKSPACES to a directory outside it".into(),
            _ => return None,
        })
    }

    pub(crate) fn map_journal(self, map: impl FnOnce(JournalError) -> Self) -> Self {
        match *self.0 {
            Fault::Journal(error) => map(error),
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
        matches!(*self.0, Fault::Stranded { .. })
    }

    /// How an agent's turn ended, if this is its backend's fault.
    pub(crate) fn as_hindrance(&self) -> Option<(Exit, Hindrance)> {
        match *self.0 {
            Fault::Backend { .. } => Some((Exit::Unavailable, Hindrance::Broken)),
            Fault::Lost { .. } => Some((Exit::Lost, Hindrance::Backend)),
            _ => None,
        }
    }

    /// Whether the loop's own commands are at fault, so that resuming it could not help.
    pub(crate) fn is_preflight(&self) -> bool {
        matches!(
            *self.0,
            Fault::MissingProgram { .. }
                | Fault::Syntax { .. }
                | Fault::Setup { .. }
                | Fault::Discovery(_)
                | Fault::Provider(_)
        )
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

/// So that an [`Agent`](crate::Agent) of your own can use `?`.
impl From<io::Error> for Error {
    fn from(source: io::Error) -> Self {
        Fault::Io { action: "go on".into(), source }.into()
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

impl From<superloop_core::Refusal> for Error {
    fn from(refusal: superloop_core::Refusal) -> Self {
        JournalError::from(refusal).into()
    }
}
