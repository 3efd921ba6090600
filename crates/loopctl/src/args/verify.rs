use std::time::Duration;

use camino::Utf8PathBuf;
use clap::Args;
use superloop_protocol::{AgentName, ProcessRole, Settings};
use superloop_runner::internal::parse_agent;

use super::agents::{BackendFlags, agent_config};
use super::{duration, text};

#[derive(Args)]
pub(crate) struct VerifyArgs {
    /// The branch or commit to judge [default: the working tree as it stands]
    #[arg(value_name = "REV", value_parser = text)]
    pub(crate) revision: Option<String>,
    /// Judge what is staged, against HEAD, as a pre-commit hook needs
    #[arg(long, conflicts_with = "revision")]
    pub(crate) staged: bool,
    /// The change starts at its merge base with this [default: the default branch]
    #[arg(long, value_name = "REV", value_parser = text)]
    pub(crate) base: Option<String>,
    /// What the change is meant to do, for the receipt and an evaluator
    #[arg(long, value_name = "TEXT", value_parser = text)]
    pub(crate) goal: Option<String>,

    /// A check that must exit with 0 (repeatable) [default: `verify` in superloop.yaml, or the usual test command]
    #[arg(long, value_name = "CMD", value_parser = text, help_heading = "Proof")]
    pub(crate) verify: Vec<String>,
    /// A check whose command and output stay out of the report (repeatable)
    #[arg(long, value_name = "CMD", value_parser = text, help_heading = "Proof")]
    pub(crate) verify_hidden: Vec<String>,
    /// Files that only hidden checks see (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = text, help_heading = "Proof")]
    pub(crate) hide: Vec<String>,
    /// Files in which any change is a concern (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = text, help_heading = "Proof")]
    pub(crate) protect: Vec<String>,
    /// Tests or protected files whose change is no concern (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = text, help_heading = "Proof")]
    pub(crate) allow_edit: Vec<String>,
    /// Names of tests that fail on the base and may keep failing (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = text, help_heading = "Proof")]
    pub(crate) known_failure: Vec<String>,
    /// A shell command that prepares each workspace (repeatable)
    #[arg(long, value_name = "CMD", value_parser = text, help_heading = "Proof")]
    pub(crate) setup: Vec<String>,
    /// Ignored files to copy into each workspace, besides node_modules, virtual environments and .env (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = text, help_heading = "Proof")]
    pub(crate) copy: Vec<String>,
    /// Fail a check that takes longer than this [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Proof")]
    pub(crate) check_timeout: Option<Duration>,
    /// Exit with 3 if the checks pass but none fails without the change
    #[arg(long, help_heading = "Proof")]
    pub(crate) require_proof: bool,
    /// Accept the concerns about this tree
    #[arg(long, value_name = "TREE", help_heading = "Proof")]
    pub(crate) accept_risk: Option<String>,

    /// An agent that reviews the change and rules on its concerns [default: none]; also --evaluator-cmd, --evaluator-model
    #[arg(long, value_name = "NAME", value_parser = parse_agent, help_heading = "Agents")]
    evaluator: Option<AgentName>,
    #[arg(long, value_name = "CMD", value_parser = text, conflicts_with = "evaluator", hide = true)]
    evaluator_cmd: Option<String>,
    #[arg(long, value_name = "NAME", value_parser = text, hide = true)]
    evaluator_model: Option<String>,
    /// Run these without a network: evaluator, checks
    #[arg(long, value_name = "WHO", value_delimiter = ',', help_heading = "Agents")]
    pub(crate) offline: Vec<ProcessRole>,
    #[command(flatten, next_help_heading = "Agents")]
    backends: BackendFlags,

    /// Print JSON
    #[arg(long, help_heading = "Output")]
    pub(crate) json: bool,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json", help_heading = "Output")]
    pub(crate) markdown: bool,
    /// Print one HTML file, with the dashboard's view of the change
    #[cfg(feature = "server")]
    #[arg(long, conflicts_with_all = ["json", "markdown"], help_heading = "Output")]
    pub(crate) html: bool,
    /// Write the report as JSON to this file
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub(crate) report: Option<Utf8PathBuf>,
    /// Write the failures, concerns and unpinned functions to this file as SARIF
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub(crate) sarif: Option<Utf8PathBuf>,
    /// Write those findings to this file as GitHub Actions annotations
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub(crate) annotations: Option<Utf8PathBuf>,
    /// Write the signed receipt to this file, if the exit code is 0
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub(crate) receipt: Option<Utf8PathBuf>,
}

impl VerifyArgs {
    pub(crate) fn settings(&self) -> Settings {
        let mut settings = self.backends.settings();
        settings.evaluator = agent_config(&self.evaluator, &self.evaluator_cmd, &self.evaluator_model);
        settings
    }
}
