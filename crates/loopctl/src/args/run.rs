use std::time::Duration;

use camino::Utf8PathBuf;
use clap::Args;
use superloop_protocol::AgentName;

use super::name;

#[derive(Args)]
pub(crate) struct RunArgs {
    /// What to achieve; it may also come on stdin
    #[arg(group = "start")]
    pub(crate) goal: Option<String>,
    /// Take the goal, and any Parts, from an outline in YAML or JSON
    #[arg(long, value_name = "OUTLINE", group = "start")]
    pub(crate) file: Option<Utf8PathBuf>,
    /// Go on with a loop [default: the latest], granting it fresh attempts
    #[arg(long, value_name = "NAME", group = "start", conflicts_with_all = CONTRACT_FLAGS)]
    pub(crate) resume: Option<Option<String>>,
    /// Go on with the loop in this directory
    #[arg(long = "loop", value_name = "DIR", group = "start", conflicts_with_all = CONTRACT_FLAGS)]
    pub(crate) loop_dir: Option<String>,
    /// The loop's name, and its branch's [default: from the goal]
    #[arg(long, value_parser = name)]
    pub(crate) name: Option<String>,

    /// A check: a shell command that must exit with 0 (repeatable)
    #[arg(long, value_name = "CMD", value_parser = text, help_heading = "Proof")]
    pub(crate) verify: Vec<String>,
    /// A shell command that prepares each workspace (repeatable)
    #[arg(long, value_name = "CMD", value_parser = text, help_heading = "Proof")]
    pub(crate) setup: Vec<String>,
    /// Ignored files to copy into each workspace, besides node_modules, virtual environments and .env (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = text, help_heading = "Proof")]
    pub(crate) copy: Vec<String>,

    /// The agent program: claude [default: the first installed]
    #[arg(long, value_name = "NAME", help_heading = "Worker")]
    pub(crate) agent: Option<AgentName>,
    /// A shell command as the worker; the brief is on its stdin
    #[arg(long, value_name = "CMD", value_parser = text, conflicts_with = "agent", help_heading = "Worker")]
    pub(crate) agent_cmd: Option<String>,
    /// The model that the agent uses
    #[arg(long, value_name = "NAME", value_parser = text, help_heading = "Worker")]
    pub(crate) model: Option<String>,

    /// Attempts for each Part in this invocation [default: 3]
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true, help_heading = "Limits")]
    pub(crate) max_iterations: Option<u64>,
    /// Start no worker once this much is spent, in all
    #[arg(long, value_name = "X", value_parser = usd, allow_negative_numbers = true, help_heading = "Limits")]
    pub(crate) max_usd: Option<f64>,
    /// Stop after this long, in all, such as 90s, 45m or 2h30m
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Limits")]
    pub(crate) max_time: Option<Duration>,
    /// A check that takes longer has failed [default: 30 minutes]
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true, help_heading = "Limits")]
    pub(crate) verification_timeout_ms: Option<u64>,

    /// Print the report as JSON on stdout
    #[arg(long, help_heading = "Output")]
    pub(crate) json: bool,
    /// Write the report as JSON to this file
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub(crate) report: Option<Utf8PathBuf>,

    // Every run already behaves as these three ask.
    #[arg(long = "yes", hide = true)]
    _yes: bool,
    #[arg(long = "no-plan", hide = true)]
    _no_plan: bool,
    #[arg(long = "no-evaluator", hide = true)]
    _no_evaluator: bool,
}

/// What these say goes into the contract, which a resume cannot change.
const CONTRACT_FLAGS: [&str; 4] = ["name", "verify", "setup", "copy"];

fn text(value: &str) -> Result<String, &'static str> {
    if value.trim().is_empty() { Err("it must not be blank") } else { Ok(value.to_owned()) }
}

fn count(value: &str) -> Result<u64, &'static str> {
    value
        .parse::<u32>()
        .ok()
        .filter(|count| *count > 0)
        .map(u64::from)
        .ok_or("give a whole number from 1 to 4294967295")
}

fn usd(value: &str) -> Result<f64, &'static str> {
    value.parse().ok().filter(|usd: &f64| usd.is_finite() && *usd > 0.0).ok_or("give dollars above 0, such as 2.50")
}

fn duration(value: &str) -> Result<Duration, &'static str> {
    let span = value.parse::<jiff::Span>().and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    let duration = span.ok().and_then(|duration| Duration::try_from(duration).ok());
    duration
        .filter(|duration| duration.as_millis() > 0)
        .ok_or("give a time above 0 with its unit, such as 90s, 45m or 2h30m")
}
