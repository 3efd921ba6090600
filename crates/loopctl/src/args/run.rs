use std::time::Duration;

use camino::Utf8PathBuf;
use clap::Args;
use superloop_protocol::History;

use super::{AgentFlags, Agents, Target, duration, name, prose, text, usd};

#[derive(Args)]
pub(crate) struct RunArgs {
    /// What to achieve; it may also come on stdin
    #[arg(group = "start")]
    pub(crate) goal: Option<String>,
    /// Take the goal, and any Parts, from a Markdown checklist, a prd.json, prose, or an outline in YAML or JSON
    #[arg(long, value_name = "TASKS", group = "start")]
    pub(crate) file: Option<Utf8PathBuf>,
    /// Resolve this GitHub issue, which the pull request then closes
    #[arg(long, value_name = "NUMBER|URL", value_parser = text)]
    pub(crate) issue: Option<String>,
    /// Build on this proven loop's work, with its checks and settings
    #[arg(long, value_name = "NAME", value_parser = text)]
    pub(crate) after: Option<String>,
    /// Resume a loop, with fresh attempts [default: the latest]
    #[arg(long, value_name = "NAME", group = "start", conflicts_with_all = CONTRACT_FLAGS)]
    pub(crate) resume: Option<Option<String>>,
    /// Resume the loop in this directory
    #[arg(long = "loop", value_name = "DIR", group = "start", conflicts_with_all = CONTRACT_FLAGS)]
    pub(crate) loop_dir: Option<String>,
    /// The loop's name, and its branch's [default: from the goal]
    #[arg(long, value_parser = name)]
    pub(crate) name: Option<String>,

    /// A check: a shell command that must exit with 0 (repeatable)
    #[arg(long, alias = "verify-command", value_name = "CMD", value_parser = text, help_heading = "Proof")]
    pub(crate) verify: Vec<String>,
    /// A check whose command and output no agent sees (repeatable)
    #[arg(long, value_name = "CMD", value_parser = text, help_heading = "Proof")]
    pub(crate) verify_hidden: Vec<String>,
    /// Files that only hidden checks see (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = text, help_heading = "Proof")]
    pub(crate) hide: Vec<String>,
    /// Files that no worker may add, change or remove (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = text, help_heading = "Proof")]
    pub(crate) protect: Vec<String>,
    /// Tests or protected files that workers may change (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = text, help_heading = "Proof")]
    pub(crate) allow_edit: Vec<String>,
    /// Names of tests that fail at the start and may keep failing (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = text, help_heading = "Proof")]
    pub(crate) known_failure: Vec<String>,
    /// A shell command that prepares each workspace (repeatable)
    #[arg(long, value_name = "CMD", value_parser = text, help_heading = "Proof")]
    pub(crate) setup: Vec<String>,
    /// Ignored files to copy into each workspace, besides node_modules, virtual environments and .env (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = text, help_heading = "Proof")]
    pub(crate) copy: Vec<String>,
    /// bugfix, feature, refactor, investigate, docs, or a flow of the project [default: the planner's choice]
    #[arg(long, value_name = "NAME", value_parser = text, help_heading = "Proof")]
    pub(crate) flow: Option<String>,
    /// A skill of the project that the work must follow (repeatable) [default: those that match]
    #[arg(long, value_name = "NAME", value_parser = text, help_heading = "Proof")]
    pub(crate) skill: Vec<String>,
    /// Match no skills
    #[arg(long, conflicts_with = "skill", help_heading = "Proof")]
    pub(crate) no_skills: bool,

    #[command(flatten)]
    pub(crate) agents: Agents,
    #[command(flatten)]
    pub(crate) approval: Approval,
    #[command(flatten)]
    pub(crate) limits: Limits,

    /// Print JSON
    #[arg(long, help_heading = "Output")]
    pub(crate) json: bool,
    /// Write the report as JSON to this file
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub(crate) report: Option<Utf8PathBuf>,

    #[command(flatten)]
    pub(crate) compat: CompatFlags,
}

#[derive(Args)]
pub(crate) struct RebaseArgs {
    #[command(flatten)]
    pub(crate) target: Target,
    /// The branch or commit to replay it on [default: the branch that the loop started from]
    #[arg(long, value_name = "REV", value_parser = text)]
    pub(crate) onto: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) agents: AgentFlags,
    #[command(flatten)]
    pub(crate) limits: Limits,
}

#[derive(Args)]
#[command(next_help_heading = "Decisions")]
pub(crate) struct Approval {
    /// Approve the plan without seeing it
    #[arg(long, short)]
    pub(crate) yes: bool,
    /// With --resume: approve the plan that has this digest
    #[arg(long, value_name = "DIGEST", group = "decision")]
    pub(crate) approve: Option<String>,
    /// With --resume: answer the plan's questions, or ask for changes
    #[arg(long, value_name = "TEXT", group = "decision", allow_hyphen_values = true, value_parser = prose)]
    pub(crate) revise: Option<String>,
    /// With --resume: reject the plan
    #[arg(long, group = "decision")]
    pub(crate) reject: bool,
    /// With --resume: accept the concerns about this tree, or overrule its veto
    #[arg(long, value_name = "TREE", group = "decision")]
    pub(crate) accept_risk: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct Limits {
    /// Attempts for each Part in this invocation [default: 3]
    #[arg(long, visible_alias = "max-attempts", value_name = "N", value_parser = count, allow_negative_numbers = true)]
    pub(crate) max_iterations: Option<u64>,
    /// Start no agent once the loop has cost this many dollars
    #[arg(long, value_name = "X", value_parser = usd, allow_negative_numbers = true)]
    pub(crate) max_usd: Option<f64>,
    /// Start no agent once the loop has used this many tokens
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true)]
    pub(crate) max_tokens: Option<u64>,
    /// Stop once the loop has run this long, such as 90s, 45m or 2h30m
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(crate) max_time: Option<Duration>,
    /// End an agent's turn after this long [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(crate) agent_timeout: Option<Duration>,
    /// End an agent that is silent for this long [default: 10m; none for a command]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(crate) idle_timeout: Option<Duration>,
    /// Fail a check that takes longer than this [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(crate) check_timeout: Option<Duration>,
    /// The check timeout in milliseconds
    #[arg(long, conflicts_with = "check_timeout", value_name = "N", value_parser = millis, allow_negative_numbers = true)]
    pub(crate) verification_timeout_ms: Option<Duration>,
}

/// CriticLoop's flags, which docs/commands.md lists.
#[derive(Args)]
pub(crate) struct CompatFlags {
    #[arg(long, value_name = "REPORT", group = "start", conflicts_with_all = CONTRACT_FLAGS, hide = true)]
    pub(crate) resume_from: Option<Utf8PathBuf>,
    #[arg(long, value_name = "POLICY", hide = true)]
    pub(crate) history_policy: Option<History>,
    #[arg(long, value_name = "JSON", value_parser = object, hide = true)]
    pub(crate) context: Option<serde_json::Value>,
    #[arg(long, value_name = "N", value_parser = millis, allow_negative_numbers = true, hide = true)]
    pub(crate) timeout_ms: Option<Duration>,
    #[arg(long, value_name = "N", value_parser = millis, allow_negative_numbers = true, hide = true)]
    pub(crate) brain_timeout_ms: Option<Duration>,
    #[arg(long, value_name = "N", value_parser = millis, allow_negative_numbers = true, hide = true)]
    pub(crate) executor_timeout_ms: Option<Duration>,
    #[arg(long, value_name = "N", value_parser = millis, allow_negative_numbers = true, hide = true)]
    pub(crate) evaluator_timeout_ms: Option<Duration>,
}

/// What these say goes into the contract, which a resume cannot change.
const CONTRACT_FLAGS: [&str; 11] =
    ["name", "after", "issue", "verify", "verify_hidden", "hide", "protect", "offline", "flow", "skill", "no_skills"];

fn count(value: &str) -> Result<u64, &'static str> {
    value
        .parse::<u32>()
        .ok()
        .filter(|count| *count > 0)
        .map(u64::from)
        .ok_or("give a whole number from 1 to 4294967295")
}

fn millis(value: &str) -> Result<Duration, &'static str> {
    count(value).map(Duration::from_millis)
}

fn object(value: &str) -> Result<serde_json::Value, &'static str> {
    let object = serde_json::from_str(value).ok().filter(serde_json::Value::is_object);
    object.ok_or(r#"give a JSON object, such as '{"style": "terse"}'"#)
}
