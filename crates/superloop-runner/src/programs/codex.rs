//! Codex.

use std::process::Command;

use serde::Deserialize;
use serde_json::json;
use superloop_protocol::{Metering, ProviderError};

use super::hooks::HookConfig;
use super::turn_state::{TurnState, Usage, provider_error_of};
use super::vendor::{CommandTrust, Driver, TurnSetup, Vendor};
use super::{AgentProgram, Interface, reply};
use crate::error::Result;
use crate::sys::home::BaseDir;

pub(super) const CODEX: AgentProgram = AgentProgram {
    name: "codex",
    interface: Some(Interface::Events(Driver::of::<Codex>())),
    hooks: Some(HookConfig {
        note: Some("Codex runs them only once you have trusted them: type /hooks in it."),
        ..HookConfig::in_file("hooks.json")
    }),
    dirs: &[(BaseDir::new("CODEX_HOME", ".codex"), "")],
    logins: &["auth.json"],
    settings: &["config.toml", "hooks.json", "AGENTS.md", "rules", "skills"],
    keys: &["CODEX_API_KEY", "OPENAI_API_KEY", "AZURE_OPENAI_API_KEY"],
    variable_prefixes: &["CODEX_", "OPENAI_"],
    commands: &[".codex/config.toml", ".codex/hooks.json"],
    plugins: &[".codex"],
    instructions: &["agents.md", "agents.override.md"],
    ..AgentProgram::DEFAULT
};

/// A failed turn has no status field, so these are looked for in its message, in this order.
const SIGNATURES: [(&str, ProviderError); 9] = [
    ("hit your usage limit", ProviderError::Limit),
    ("is at capacity", ProviderError::Limit),
    ("Quota exceeded", ProviderError::Credit),
    ("sign in again", ProviderError::Login),
    ("Missing environment variable", ProviderError::Login),
    ("experiencing high demand", ProviderError::Outage),
    ("stream disconnected", ProviderError::Outage),
    ("Connection failed", ProviderError::Outage),
    ("timed out", ProviderError::Outage),
];

#[derive(Default)]
pub(crate) struct Codex;

impl Vendor for Codex {
    const TITLE: &str = "Codex";
    const LOGIN: &str = "Run `codex login`, or fix its provider's key";
    const COST: Metering = Metering::Never;
    const HAS_SANDBOX: bool = true;
    type Event = Event;

    fn configure(command: &mut Command, turn: &TurnSetup<'_>) -> Result<()> {
        command
            .args(["exec", "--json", "--ephemeral", "--skip-git-repo-check", "--ignore-rules"])
            .args(["-c", r#"approval_policy="never""#]);
        if !turn.has_users_tools() {
            command.args(["--disable", "hooks", "--disable", "plugins", "--disable", "apps"]);
        }
        // It loads a project's configuration only where it trusts the path, and a workspace's path is new to it.
        if turn.commands == CommandTrust::Trusted {
            let trusted = [&turn.top, &turn.cwd].map(|dir| format!("{}={{trust_level=\"trusted\"}}", json!(dir)));
            let projects = if turn.top == turn.cwd { &trusted[..1] } else { &trusted[..] };
            command.arg("-c").arg(format!("projects={{{}}}", projects.join(",")));
        }
        let mode = match turn.rights.may_edit {
            // Its own sandbox runs no command inside ours.
            _ if turn.is_confined => "danger-full-access",
            true => "workspace-write",
            false => "read-only",
        };
        command.args(["-s", mode, "-c", "sandbox_workspace_write.network_access=true"]);
        if turn.is_worker() {
            command.args(["--disable", "shell_tool"].iter().filter(|_| !turn.rights.may_run));
        } else {
            let schema = reply::strict(&reply::schema_for_model(turn.role));
            command.arg("--output-schema").arg(turn.write("schema.json", &schema.to_string())?);
        }
        Ok(())
    }

    fn hear(&mut self, event: Event, state: &mut TurnState) {
        match event {
            Event::Started { item: Item::CommandExecution { command, .. } } => state.does("Run", Some(command)),
            Event::Completed { item: Item::CommandExecution { command, status } } if status == "declined" => {
                state.is_denied("Run", Some(command));
            }
            Event::Completed { item: Item::FileChange { changes } } => {
                changes.into_iter().for_each(|change| state.does("Edit", Some(change.path)));
            }
            Event::Completed { item: Item::AgentMessage { text } } => state.says(text),
            Event::Error(Failure { message }) => state.activity.push(message),
            Event::TurnCompleted { usage: Tokens { input_tokens, cached_input_tokens, output_tokens } } => {
                state.uses(Usage { input: input_tokens, cached: cached_input_tokens, output: output_tokens });
                (state.has_answered, state.is_over) = (true, true);
            }
            Event::TurnFailed { error: Failure { message } } => {
                let provider_error = classify(&message);
                state.fails(message, provider_error);
            }
            _ => {}
        }
    }
}

fn classify(message: &str) -> Option<ProviderError> {
    let status = ["unexpected status ", "last status: "].into_iter().find_map(|lead| message.split_once(lead));
    match status.and_then(|(_, rest)| rest.get(..3)?.parse().ok()) {
        Some(status) => provider_error_of(status),
        None => {
            SIGNATURES.into_iter().find(|(words, _)| message.contains(words)).map(|(_, provider_error)| provider_error)
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "type")]
pub(crate) enum Event {
    #[serde(rename = "item.started")]
    Started { item: Item },
    #[serde(rename = "item.completed")]
    Completed { item: Item },
    /// This is not fatal, since Codex also uses it to report retries.
    #[serde(rename = "error")]
    Error(Failure),
    #[serde(rename = "turn.completed")]
    TurnCompleted { usage: Tokens },
    #[serde(rename = "turn.failed")]
    TurnFailed { error: Failure },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Item {
    AgentMessage {
        text: String,
    },
    CommandExecution {
        command: String,
        #[serde(default)]
        status: String,
    },
    FileChange {
        changes: Vec<Change>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(crate) struct Change {
    path: String,
}

#[derive(Deserialize)]
pub(crate) struct Failure {
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Tokens {
    input_tokens: u64,
    cached_input_tokens: u64,
    output_tokens: u64,
}
