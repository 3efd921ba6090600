//! GitHub Copilot CLI.
//!
//! It is not driven over ACP, where it runs a repository's hooks untrusted and passes a server's error off as an answer.

use std::process::Command;

use serde::Deserialize;
use serde_json::Value;
use superloop_core::internal::HUMAN_ONLY;
use superloop_protocol::{Exit, Metering, ProviderError, Role};

use super::turn_state::{TurnState, provider_error_of};
use super::vendor::{CommandTrust, Driver, ToolInput, TurnSetup, Vendor};
use super::{AgentProgram, Interface};
use crate::error::Result;
use crate::sys::home::{BaseDir, CONFIG};

pub(super) const COPILOT: AgentProgram = AgentProgram {
    name: "copilot",
    interface: Some(Interface::Events(Driver::of::<Copilot>())),
    dirs: &[(BaseDir::new("COPILOT_HOME", ".copilot"), ""), (CONFIG, "github-copilot")],
    settings: &["config.json", "settings.json", "mcp-config.json", "copilot-instructions.md", "agents", "skills"],
    keys: &["COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN"],
    variable_prefixes: &["COPILOT_"],
    commands: &[
        ".github/hooks",
        ".github/extensions",
        ".github/copilot",
        ".github/mcp.json",
        ".github/lsp.json",
        ".claude/settings.json",
        ".claude/settings.local.json",
        ".mcp.json",
    ],
    instructions: &["agents.md", "copilot-instructions.md"],
    ..AgentProgram::DEFAULT
};

#[derive(Default)]
pub(crate) struct Copilot;

impl Vendor for Copilot {
    const TITLE: &str = "Copilot CLI";
    const LOGIN: &str = "Run `copilot login`, or fix COPILOT_GITHUB_TOKEN";
    const COST: Metering = Metering::Never;
    const TOKENS: Metering = Metering::Never;
    type Event = Event;

    fn configure(command: &mut Command, turn: &TurnSetup<'_>) -> Result<()> {
        // That variable would also trust the repository.
        command.env_remove("COPILOT_ALLOW_ALL");
        command.args(["--output-format=json", "--allow-all-tools", "--no-ask-user", "--no-auto-update"]);
        if turn.role == Role::Evaluator {
            command.args(["--available-tools=view,grep,glob", "--no-custom-instructions", "--disable-builtin-mcps"]);
            return Ok(());
        }
        let flags = [
            ("--trust-folder", turn.commands == CommandTrust::Trusted),
            ("--allow-all-urls", turn.has_users_tools()),
            ("--allow-all-paths", turn.is_confined),
            ("--deny-tool=write", !turn.rights.may_edit),
            ("--deny-tool=shell", !turn.rights.may_run),
        ];
        command.args(flags.into_iter().filter(|(_, applies)| *applies).map(|(flag, _)| flag));
        command.args(HUMAN_ONLY.map(|human_only| format!("--deny-tool=shell({human_only}:*)")));
        Ok(())
    }

    fn hear(&mut self, Event { kind, data }: Event, state: &mut TurnState) {
        match kind {
            Kind::Message if !data.content.is_empty() => state.says(data.content),
            Kind::ToolStarted => {
                state.starts_call(data.tool_call_id, data.tool_name, ToolInput::object(data.arguments))
            }
            Kind::ToolEnded => {
                let is_denied = data.error.is_some_and(|error| error.code == "denied");
                state.ends_call(&data.tool_call_id, is_denied);
            }
            Kind::Error => {
                state.may_go_on = true;
                state.fails(data.message, data.status_code.and_then(provider_error_of));
            }
            Kind::Result => {
                state.may_go_on = false;
                state.is_over = true;
            }
            _ => {}
        }
    }

    fn conclude(_: Exit, state: &mut TurnState) {
        if !state.has_answered && state.complaints.iter().any(|line| line.starts_with("To authenticate")) {
            state.fails("it found no login".into(), Some(ProviderError::Login));
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Event {
    #[serde(rename = "type")]
    kind: Kind,
    #[serde(default)]
    data: Data,
}

#[derive(Deserialize)]
enum Kind {
    #[serde(rename = "assistant.message")]
    Message,
    #[serde(rename = "tool.execution_start")]
    ToolStarted,
    #[serde(rename = "tool.execution_complete")]
    ToolEnded,
    #[serde(rename = "session.error")]
    Error,
    #[serde(rename = "result")]
    Result,
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Data {
    content: String,
    tool_call_id: String,
    tool_name: String,
    arguments: Value,
    error: Option<ToolError>,
    message: String,
    status_code: Option<u16>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolError {
    code: String,
}
