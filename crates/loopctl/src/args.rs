mod agents;
mod documents;
mod hook;
mod lessons;
mod operations;
mod run;
#[cfg(feature = "server")]
mod serve;
mod study;
mod verify;

use std::time::Duration;

use camino::Utf8PathBuf;
use clap::{Args, Parser, Subcommand};
use superloop_core::Attribution;

pub(crate) use self::agents::{AgentFlags, Agents, BackendFlags};
pub(crate) use self::documents::{Adapter, DocumentCommand, Platform, ProposalCommand, Scope, SkillCommand};
pub(crate) use self::hook::HookCommand;
pub(crate) use self::lessons::LessonCommand;
pub(crate) use self::operations::{
    Create, ExperimentCommand, Named, OnExperiment, Operation, Reopen, Resolve, Rollback, Root,
};
pub(crate) use self::run::{Approval, Limits, RebaseArgs, RunArgs};
#[cfg(feature = "server")]
pub(crate) use self::serve::{ServeArgs, Served, ServerCommand, TokenCommand};
use self::study::STUDY_EXITS;
pub(crate) use self::study::StudyArgs;
pub(crate) use self::verify::VerifyArgs;

/// Runs a coding agent until a goal is proven, and hands over a branch and proof
#[derive(Parser)]
#[command(version, args_override_self = true, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// The project folder
    #[arg(long, global = true, value_name = "DIR", default_value = ".", hide_default_value = true)]
    pub(crate) cwd: Utf8PathBuf,
    /// Sign your decisions with the SSH key in this file
    #[arg(long, global = true, value_name = "KEY")]
    pub(crate) sign_with: Option<Utf8PathBuf>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Drive an agent until the checks pass, and hand over a branch
    #[command(after_help = "Exit codes: 0 proven, 1 error, 2 not proven, 3 needs a human, 130 interrupted")]
    Run(Box<RunArgs>),
    /// Judge a branch or your own uncommitted work, with no agent
    #[command(after_help = "Exit codes: 0 proven or holds, 1 error, 2 not proven, 3 needs a human, 130 interrupted")]
    Verify(Box<VerifyArgs>),
    /// Keep your own agent from ending its turn while the checks fail
    #[command(subcommand)]
    Hook(HookCommand),
    /// Rebase a proven branch onto its current base, and prove it again
    #[command(after_help = "Exit codes: 0 proven, 1 error, 2 not proven, 3 needs a human, 130 interrupted")]
    Rebase(Box<RebaseArgs>),
    /// Revise a loop's goal, checks or Parts, keeping the passes that still hold
    Amend(AmendArgs),
    /// Check a receipt, and the loop behind it
    #[command(after_help = "Exit codes: 0 all holds, 1 error, 2 something differs")]
    Audit(AuditArgs),
    /// Push a proven branch, and open a draft pull request on GitHub
    #[command(after_help = "Exit codes: 0 done, 1 error, 2 CI failed or did not end, 3 needs a grant")]
    Deliver(DeliverArgs),
    #[command(flatten)]
    Result(ResultCommand),
    #[cfg(feature = "server")]
    #[command(flatten)]
    Server(ServerCommand),
    /// Read and edit what the project has learnt from failures
    #[command(subcommand)]
    Lesson(LessonCommand),
    /// Print a script that completes commands and flags in this shell
    Completions { shell: clap_complete::Shell },
    /// Answer a request on stdin as one of the bundled providers; the engine runs this
    #[command(hide = true)]
    Provider {
        #[arg(value_parser = ["webdriver"])]
        name: String,
    },
    /// Hand loopback ports to the engine, and then run a command; the sandbox runs this
    #[command(hide = true)]
    Forward {
        socket: Utf8PathBuf,
        addresses: Vec<std::net::SocketAddr>,
        #[arg(last = true, required = true)]
        command: Vec<std::ffi::OsString>,
    },
    #[command(flatten)]
    Operation(Operation),
    #[command(flatten)]
    Document(DocumentCommand),
}

#[derive(Subcommand)]
pub(crate) enum ResultCommand {
    /// Show a loop's result and its evidence
    Show {
        #[command(flatten)]
        target: Target,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Print the Parts as a Mermaid diagram
        #[arg(long, conflicts_with = "json")]
        mermaid: bool,
    },
    /// Report whether a loop's work is ready to merge, and why
    Report {
        #[command(flatten)]
        target: Target,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Print it as Markdown, for a pull request
        #[arg(long, conflicts_with = "json")]
        markdown: bool,
        /// Print it as one HTML file, with the dashboard's view of the loop
        #[cfg(feature = "server")]
        #[arg(long, conflicts_with_all = ["json", "markdown"])]
        html: bool,
    },
    /// Remove the workspaces of stopped loops, and the refs of proven and deleted ones
    Clean {
        /// The loop's name or directory [default: all]
        name: Option<String>,
    },
    /// Print a loop's work as a patch
    Diff(Target),
    /// Print the output of a loop's agents and checks
    Logs(Target),
    /// Bring a loop's work into the working tree
    Apply {
        #[command(flatten)]
        target: Target,
        /// Apply the work even if it is not proven
        #[arg(long)]
        unproven: bool,
    },
    /// Add advice to a loop's later briefs
    Guide {
        /// The loop's name or directory
        name: String,
        /// The advice
        text: String,
    },
    /// Stop a running loop now, keeping its work
    Cancel(Target),
    /// Trust this project's checks, and the commands now in its superloop.yaml, skills and agent settings
    Trust,
}

impl Command {
    pub(crate) fn wants_json(&self) -> bool {
        match self {
            Self::Run(args) => args.json,
            Self::Verify(args) => args.json,
            Self::Rebase(args) => args.json,
            Self::Result(ResultCommand::Show { json, .. } | ResultCommand::Report { json, .. })
            | Self::Operation(
                Operation::Status { json, .. } | Operation::Runs { json, .. } | Operation::Doctor { json, .. },
            )
            | Self::Lesson(LessonCommand::List { json } | LessonCommand::Search { json, .. })
            | Self::Document(DocumentCommand::Skill(SkillCommand::Validate { json, .. }))
            | Self::Deliver(DeliverArgs { json, .. })
            | Self::Audit(AuditArgs { json, .. }) => *json,
            Self::Operation(Operation::Experiment(ExperimentCommand::Run { study, .. }))
            | Self::Document(DocumentCommand::Skill(SkillCommand::Evolve { study, .. })) => study.json,
            #[cfg(feature = "server")]
            Self::Server(ServerCommand::Token(TokenCommand::List { json })) => *json,
            _ => false,
        }
    }
}

#[derive(Args)]
pub(crate) struct Target {
    /// The loop's name or directory [default: the latest]
    pub(crate) name: Option<String>,
}

#[derive(Args)]
pub(crate) struct AmendArgs {
    #[command(flatten)]
    pub(crate) target: Target,
    /// The whole revised outline; without it, the current one is printed
    #[arg(long, value_name = "OUTLINE")]
    pub(crate) file: Option<Utf8PathBuf>,
    /// Approve the revision that has this digest
    #[arg(long, value_name = "DIGEST", requires = "file")]
    pub(crate) approve: Option<String>,
}

#[derive(Args)]
pub(crate) struct AuditArgs {
    /// The loop's name or directory, or a receipt's file [default: the latest loop]
    #[arg(value_name = "NAME|RECEIPT")]
    pub(crate) target: Option<String>,
    /// The public key that must have signed it
    #[arg(long, value_name = "FILE")]
    pub(crate) key: Option<Utf8PathBuf>,
    /// Run its setup and checks again, on its commit
    #[arg(long)]
    pub(crate) rerun: bool,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct DeliverArgs {
    #[command(flatten)]
    pub(crate) target: Target,
    /// The git remote to push to
    #[arg(long, value_name = "NAME", default_value = "origin")]
    pub(crate) remote: String,
    /// The pull request's base branch [default: the repository's default branch]
    #[arg(long, value_name = "BRANCH")]
    pub(crate) base: Option<String>,
    /// Wait up to this long for CI on the proven commit, such as 30m
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(crate) wait: Option<Duration>,
    /// Deliver nothing now, but allow one delivery without a terminal within this time
    #[arg(long, value_name = "DURATION", value_parser = duration, conflicts_with_all = ["base", "wait"])]
    pub(crate) grant: Option<Duration>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

/// Who acts, and why.
#[derive(Args)]
pub(crate) struct By {
    /// Who decides: neither a worker nor an evaluator of the loop
    #[arg(long, value_name = "NAME")]
    actor: String,
    /// The reason, which is recorded
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = prose)]
    reason: String,
}

impl From<By> for Attribution {
    fn from(By { actor, reason }: By) -> Self {
        Self { actor, reason }
    }
}

fn name(value: &str) -> Result<String, &'static str> {
    let is_valid = (3..=64).contains(&value.len())
        && value.trim_matches('-') == value
        && value.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    is_valid.then(|| value.to_owned()).ok_or("use 3 to 64 lowercase letters, digits and inner hyphens")
}

fn text(value: &str) -> Result<String, &'static str> {
    if value.trim().is_empty() { Err("it must not be blank") } else { Ok(value.to_owned()) }
}

/// Prose may start with one hyphen. With two, its value was forgotten and this is the next flag.
fn prose(value: &str) -> Result<String, &'static str> {
    if value.starts_with("--") { Err("it needs text, and this is a flag") } else { Ok(value.to_owned()) }
}

fn duration(value: &str) -> Result<Duration, &'static str> {
    let span = value.parse::<jiff::Span>().and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    let duration = span.ok().and_then(|duration| Duration::try_from(duration).ok());
    duration
        .filter(|duration| duration.as_millis() > 0)
        .ok_or("give a time above 0 with its unit, such as 90s, 45m or 2h30m")
}

fn usd(value: &str) -> Result<f64, &'static str> {
    value.parse().ok().filter(|usd: &f64| usd.is_finite() && *usd > 0.0).ok_or("give dollars above 0, such as 2.50")
}
