use camino::Utf8PathBuf;
use clap::{Args, Subcommand};
use superloop_protocol::Persistence;

use super::{By, STUDY_EXITS, StudyArgs, Target, name, prose};

#[derive(Subcommand)]
pub(crate) enum Operation {
    /// List the project's loops
    Status {
        #[command(flatten)]
        root: Root,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Diagnose the project's tools, settings and loops
    #[command(mut_arg("backend", |flag| flag.requires("smoke")))]
    Doctor {
        #[command(flatten)]
        root: Root,
        /// Also run a tiny real task with each configured agent and backend, which costs one turn per agent
        #[arg(long)]
        smoke: bool,
        #[command(flatten)]
        places: super::BackendFlags,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Stop a loop from starting new runs
    Pause {
        #[command(flatten)]
        target: Target,
        /// The reason, which is recorded
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = prose)]
        reason: Option<String>,
    },
    /// Close a stopped loop, so that it no longer waits for a human
    Close(Named),
    /// Lift a pause, for an executor or loopd; `run --resume` also runs the loop
    Resume(Named),
    /// Start a loop from a contract
    Init {
        /// The loop's name
        #[arg(value_parser = name)]
        name: String,
        /// A template, which is renamed, or an approved contract [default: a continuous dry run]
        #[arg(long, value_name = "FILE")]
        from: Option<Utf8PathBuf>,
        /// The directory that holds the loops
        #[arg(long, visible_alias = "root", value_name = "DIR", default_value = Persistence::LOOPS)]
        out: Utf8PathBuf,
        /// Erase a loop of that name, with its history
        #[arg(long)]
        force: bool,
    },
    /// Print, as JSON, what a run may do now; exit with 2 if none may start
    Next(Named),
    /// Record a finished run
    Record {
        #[command(flatten)]
        target: Named,
        /// The run log
        #[arg(long, value_name = "FILE")]
        run: Utf8PathBuf,
    },
    /// List a loop's run logs, newest first
    Runs {
        #[command(flatten)]
        target: Named,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Reopen a Part that waits for a human
    #[command(subcommand)]
    Part(Reopen),
    /// Reopen a stuck item of a continuous loop
    #[command(subcommand)]
    Item(Reopen),
    /// Answer a Goal evaluation that waits for a human
    #[command(subcommand)]
    Goal(Resolve),
    /// Record a strategy experiment, or promote the pending one
    Evolve {
        #[command(flatten)]
        on: OnExperiment,
        /// A human's approval of the pending experiment
        #[arg(long, value_name = "FILE")]
        approval: Option<Utf8PathBuf>,
    },
    /// Write an approval of the pending experiment
    #[command(subcommand)]
    Approval(Create),
    /// Run a strategy experiment, or reject the pending one
    #[command(subcommand)]
    Experiment(ExperimentCommand),
    /// Go back to an earlier strategy
    #[command(subcommand)]
    Strategy(Rollback),
    /// Bind a loop's old state to its contract and strategies
    Migrate {
        #[command(flatten)]
        target: Named,
        /// Give up on an expired lease from another host
        #[arg(long)]
        retire_expired_lease: bool,
    },
}

#[derive(Args)]
pub(crate) struct Root {
    /// The directory that holds the loops [default: the project's .superloop/loops]
    #[arg(long, value_name = "DIR")]
    pub(crate) root: Option<Utf8PathBuf>,
}

#[derive(Args)]
pub(crate) struct Named {
    /// The loop's name, directory or contract file
    #[arg(value_name = "NAME")]
    pub(crate) target: String,
}

#[derive(Args)]
pub(crate) struct OnExperiment {
    #[command(flatten)]
    pub(crate) target: Named,
    /// The experiment
    #[arg(long, value_name = "FILE")]
    pub(crate) experiment: Utf8PathBuf,
}

#[derive(Subcommand)]
pub(crate) enum Reopen {
    /// Reopen it, so that it can be worked on again
    Reopen {
        #[command(flatten)]
        target: Named,
        /// The id of the Part or item
        #[arg(long)]
        id: String,
        #[command(flatten)]
        by: By,
    },
}

#[derive(Subcommand)]
pub(crate) enum Resolve {
    /// Record the answer, and lift the pause
    Resolve {
        #[command(flatten)]
        target: Named,
        #[command(flatten)]
        by: By,
    },
}

#[derive(Subcommand)]
pub(crate) enum Create {
    /// Write an approval file for `loopctl evolve --approval`
    Create {
        #[command(flatten)]
        on: OnExperiment,
        /// Who approves: neither a worker nor an evaluator of the loop
        #[arg(long, visible_alias = "actor", value_name = "NAME")]
        approver: String,
        /// The reason, which is recorded
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = prose)]
        reason: String,
        /// The file to write, which must not exist
        #[arg(long, value_name = "FILE")]
        out: Utf8PathBuf,
    },
}

#[derive(Subcommand)]
pub(crate) enum ExperimentCommand {
    /// Propose new instructions, try them against the active ones, and record the result
    #[command(after_help = STUDY_EXITS)]
    Run {
        #[command(flatten)]
        target: Named,
        /// The cases [default: the loop's experiment-cases.yaml, or else made from its failures]
        #[arg(long, value_name = "FILE")]
        cases: Option<Utf8PathBuf>,
        #[command(flatten)]
        study: Box<StudyArgs>,
    },
    /// Reject the pending experiment, and keep the active strategy
    Reject {
        #[command(flatten)]
        on: OnExperiment,
        #[command(flatten)]
        by: By,
    },
}

#[derive(Subcommand)]
pub(crate) enum Rollback {
    /// Activate a copy of an earlier strategy, as a new version
    Rollback {
        #[command(flatten)]
        target: Named,
        /// The version to copy
        #[arg(long, value_name = "N")]
        to: u64,
        #[command(flatten)]
        by: By,
    },
}
