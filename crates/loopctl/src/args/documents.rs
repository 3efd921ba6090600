use camino::Utf8PathBuf;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Subcommand, ValueEnum};
use superloop_protocol::Schema;

use super::{By, STUDY_EXITS, StudyArgs, prose};

#[derive(Subcommand)]
pub(crate) enum DocumentCommand {
    /// Validate, revise, decide on or compile a proposal
    #[command(subcommand)]
    Proposal(ProposalCommand),
    /// Check contracts against every rule
    Validate {
        #[arg(value_name = "FILE", required = true)]
        files: Vec<Utf8PathBuf>,
    },
    /// Check documents of any kind
    Check {
        #[arg(value_parser = schema())]
        schema: Schema,
        #[arg(value_name = "FILE", required = true)]
        files: Vec<Utf8PathBuf>,
    },
    /// Print a JSON Schema
    Schema {
        #[arg(value_parser = schema(), default_value = "loop")]
        schema: Schema,
        /// Write it to this file instead
        #[arg(long, value_name = "FILE")]
        out: Option<Utf8PathBuf>,
    },
    /// Write a contract out as instructions for another tool
    Render {
        adapter: Adapter,
        /// The contract
        file: Utf8PathBuf,
        /// Where to write; files there are overwritten
        #[arg(long, value_name = "DIR", default_value = "rendered")]
        out: Utf8PathBuf,
    },
    /// Evolve or validate a skill, or install SuperLoop's own
    #[command(subcommand)]
    Skill(SkillCommand),
}

#[derive(Subcommand)]
pub(crate) enum ProposalCommand {
    /// Check proposals, and say how ready each is
    Validate {
        #[arg(value_name = "FILE", required = true)]
        files: Vec<Utf8PathBuf>,
        /// The previous revision, to check the link between them
        #[arg(long, value_name = "FILE", action = clap::ArgAction::Append)]
        parent: Vec<Utf8PathBuf>,
    },
    /// Copy a proposal as its next revision, to edit
    Revise {
        file: Utf8PathBuf,
        /// The file to write, which must not exist
        #[arg(long, value_name = "FILE")]
        out: Utf8PathBuf,
    },
    /// Write a human's decision on exactly this revision
    #[command(group = ArgGroup::new("ruling").required(true))]
    Decide {
        file: Utf8PathBuf,
        /// Approve the proposal, so that it can be compiled
        #[arg(long, group = "ruling")]
        approve: bool,
        /// Reject the proposal
        #[arg(long, group = "ruling")]
        reject: bool,
        /// Ask for another revision
        #[arg(long, group = "ruling", requires = "change")]
        request_changes: bool,
        /// What to change (repeatable)
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = prose, conflicts_with_all = ["approve", "reject"])]
        change: Vec<String>,
        #[command(flatten)]
        by: By,
        /// The previous revision, unless this is the first
        #[arg(long, value_name = "FILE")]
        parent: Option<Utf8PathBuf>,
        /// The file to write, which must not exist
        #[arg(long, value_name = "FILE")]
        out: Utf8PathBuf,
    },
    /// Turn an approved proposal into a contract
    Compile {
        file: Utf8PathBuf,
        /// The decision that approves it
        #[arg(long, value_name = "FILE")]
        decision: Utf8PathBuf,
        /// The previous revision, unless this is the first
        #[arg(long, value_name = "FILE")]
        parent: Option<Utf8PathBuf>,
        /// The file to write, which must not exist
        #[arg(long, value_name = "FILE")]
        out: Utf8PathBuf,
    },
}

#[derive(Subcommand)]
pub(crate) enum SkillCommand {
    /// Search for better instructions and test them, without changing the skill
    #[command(after_help = STUDY_EXITS)]
    Evolve {
        /// The skill's folder or SKILL.md
        skill: Utf8PathBuf,
        #[command(flatten)]
        study: Box<StudyArgs>,
    },
    /// Copy the Skill to where an agent finds it
    Install {
        platform: Platform,
        /// For this project, or for all of yours
        #[arg(long, default_value = "project")]
        scope: Scope,
        /// Install into DIR/PLATFORM instead
        #[arg(long, value_name = "DIR")]
        out: Option<Utf8PathBuf>,
        /// Overwrite an existing installation
        #[arg(long)]
        force: bool,
    },
    /// Check a Skill's folder [default: the bundled Skill]
    Validate {
        dir: Option<Utf8PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a folder that holds the bundled Skill
    Path,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Adapter {
    Codex,
    ClaudeCode,
    Chatgpt,
    Openclaw,
    GenericHarness,
    GithubActionsScaffold,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Platform {
    Codex,
    ClaudeCode,
    Both,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Scope {
    Project,
    User,
}

fn schema() -> impl TypedValueParser<Value = Schema> {
    let names = PossibleValuesParser::new(Schema::ALL.iter().map(|schema| schema.name));
    names.try_map(|name| Schema::ALL.iter().copied().find(|schema| schema.name == name).ok_or("no such schema"))
}
