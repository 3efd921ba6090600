//! Gemini CLI.

use std::process::Command;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use superloop_core::Rights;
use superloop_core::internal::{HUMAN_ONLY, HUMAN_ONLY_REASON};
use superloop_protocol::{Exit, Metering, ProviderError, Role};

use super::hooks::HookConfig;
use super::turn_state::{TurnState, Usage, provider_error_of};
use super::vendor::{CommandTrust, Driver, ToolInput, TurnSetup, Vendor};
use super::{AgentProgram, Interface};
use crate::error::Result;
use crate::sys::home::BaseDir;

pub(super) const GEMINI: AgentProgram = AgentProgram {
    name: "gemini",
    aliases: &["gemini-cli"],
    interface: Some(Interface::Events(Driver::of::<Gemini>())),
    hooks: Some(HookConfig {
        prompt_event: "BeforeAgent",
        stop_event: "AfterAgent",
        time_unit: Duration::from_millis(1),
        ..HookConfig::in_file("settings.json")
    }),
    dirs: &[(BaseDir::new("GEMINI_CLI_HOME", ""), ".gemini")],
    home_files: &[".env"],
    logins: &["oauth_creds.json"],
    settings: &[
        "settings.json",
        "GEMINI.md",
        ".env",
        "google_accounts.json",
        "commands",
        "extensions",
        "policies",
        "skills",
    ],
    keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    variable_prefixes: &["GEMINI_", "GOOGLE_GE"],
    commands: &[".gemini/settings.json"],
    plugins: &[".gemini"],
    instructions: &["gemini.md", ".geminiignore"],
};

/// Its plan mode approves its own plan and then edits, so only a policy keeps it to reading.
const READ_ONLY: &str = r#"
[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["read_file", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 950
"#;
const USERS_TOOLS: &str = r#"
[[rule]]
toolName = ["activate_skill", "web_fetch", "google_web_search", "mcp_*"]
decision = "allow"
priority = 950
"#;
/// It does not offer a tool that a policy denies outright.
const DENIALS: [&str; 2] = ["policy_violation", "tool_not_registered"];
const NOT_LOGGED_IN: i32 = 41;

#[derive(Default)]
pub(crate) struct Gemini;

impl Vendor for Gemini {
    const TITLE: &str = "Gemini CLI";
    const LOGIN: &str = "Run `gemini` and sign in, or fix GEMINI_API_KEY";
    const COST: Metering = Metering::Never;
    // On Linux it needs a container image.
    const HAS_SANDBOX: bool = cfg!(target_os = "macos");
    type Event = Event;

    fn configure(command: &mut Command, turn: &TurnSetup<'_>) -> Result<()> {
        command.args(["-o", "stream-json", "--skip-trust"]);
        // With this variable, the repository's hooks and MCP servers run.
        match turn.commands {
            CommandTrust::Trusted => command.env("GEMINI_CLI_TRUST_WORKSPACE", "true"),
            _ => command.env_remove("GEMINI_CLI_TRUST_WORKSPACE"),
        };
        let policy = match turn.role {
            Role::Worker => worker_policy(turn.rights),
            Role::Planner => format!("{READ_ONLY}{USERS_TOOLS}"),
            _ => READ_ONLY.into(),
        };
        command.arg("--admin-policy").arg(turn.write("policy.toml", &policy)?);
        if turn.needs_own_sandbox {
            command.arg("--sandbox").arg("--include-directories").arg(turn.exchange);
        }
        command.args(["--approval-mode", "yolo"].iter().filter(|_| turn.is_worker()));
        Ok(())
    }

    /// Escapes `@path`, which Gemini would replace with the content of that file.
    fn escape(prompt: String, _: Role) -> String {
        prompt.replace('@', r"\@")
    }

    fn hear(&mut self, event: Event, state: &mut TurnState) {
        match event {
            Event::Init { model } => state.model.name = Some(model),
            Event::Message { role: Speaker::Assistant, content } => state.goes_on(&content),
            Event::ToolUse { tool_id, tool_name, parameters } => {
                state.starts_call(tool_id, tool_name, ToolInput::object(parameters));
            }
            Event::ToolResult { tool_id, error } => {
                let is_denied = error.is_some_and(|error| DENIALS.contains(&error.kind.as_str()));
                state.ends_call(&tool_id, is_denied);
            }
            Event::Result { error, stats } => {
                // Only the total includes the model's thoughts.
                state.usage = stats.map(|Stats { total_tokens, input_tokens, cached }| Usage {
                    input: input_tokens,
                    cached,
                    output: total_tokens.saturating_sub(input_tokens),
                });
                state.is_over = true;
                state.problem = error.map(|error| error.message);
            }
            _ => {}
        }
    }

    fn conclude(exit: Exit, state: &mut TurnState) {
        let api_error = state.problem.as_deref().filter(|problem| problem.starts_with("[API Error"));
        state.provider_error = match (exit, api_error) {
            (Exit::Code(NOT_LOGGED_IN), _) => Some(ProviderError::Login),
            // The server refuses a bad key with the status 400.
            (_, Some(error)) if error.contains("API key not valid") => Some(ProviderError::Login),
            (_, Some(error)) if error.contains("fetch failed") => Some(ProviderError::Outage),
            // It exits with the HTTP status, modulo 256.
            (Exit::Code(code @ 144..=255), _) => provider_error_of(256 + code as u16),
            _ => None,
        };
    }
}

fn worker_policy(rights: Rights) -> String {
    let rules = [
        (
            format!(
                "toolName = 'run_shell_command'\ncommandPrefix = {HUMAN_ONLY:?}\ndenyMessage = '{HUMAN_ONLY_REASON}'"
            ),
            true,
        ),
        ("toolName = 'run_shell_command'".into(), !rights.may_run),
        ("toolName = ['write_file', 'replace']".into(), !rights.may_edit),
    ];
    let denial = |(rule, _)| format!("[[rule]]\n{rule}\ndecision = 'deny'\npriority = 900\n");
    rules.into_iter().filter(|(_, holds)| *holds).map(denial).collect()
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Event {
    Init {
        model: String,
    },
    Message {
        role: Speaker,
        content: String,
    },
    ToolUse {
        #[serde(default)]
        tool_id: String,
        tool_name: String,
        #[serde(default)]
        parameters: Value,
    },
    ToolResult {
        tool_id: String,
        error: Option<Failure>,
    },
    Result {
        error: Option<Failure>,
        stats: Option<Stats>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Speaker {
    Assistant,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(crate) struct Failure {
    #[serde(default, rename = "type")]
    kind: String,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Stats {
    total_tokens: u64,
    input_tokens: u64,
    cached: u64,
}
