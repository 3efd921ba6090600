//! OpenCode.

use std::collections::BTreeMap;
use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};
use superloop_core::Rights;
use superloop_core::internal::HUMAN_ONLY;
use superloop_protocol::{Exit, Metering, ProviderError};

use super::AgentProgram;
use super::turn_state::{TurnState, Usage, provider_error_of};
use super::vendor::{Driver, ToolInput, TurnSetup, Vendor};
use crate::error::Result;
use crate::sys::home::{CONFIG, DATA, STATE};

pub(super) const OPENCODE: AgentProgram = AgentProgram {
    name: "opencode",
    driver: Some(Driver::of::<OpenCode>()),
    dirs: &[(DATA, "opencode"), (STATE, "opencode"), (CONFIG, "opencode")],
    logins: &["auth.json"],
    settings: &["opencode.json", "opencode.jsonc", "AGENTS.md", "node_modules", "package.json"],
    keys: &["OPENCODE_API_KEY", "OPENCODE_CONFIG_CONTENT"],
    variable_prefixes: &["OPENCODE_"],
    plugins: &[".opencode", "opencode.json", "opencode.jsonc"],
    instructions: &["agents.md"],
    ..AgentProgram::DEFAULT
};

/// Its plan agent runs commands, so only permissions keep it to reading.
const READ_ONLY: [(&str, &str); 4] = [
    ("OPENCODE_PERMISSION", r#"{"*":"deny","edit":"deny","bash":"deny","read":"allow","grep":"allow","glob":"allow"}"#),
    ("OPENCODE_DISABLE_PROJECT_CONFIG", "1"),
    ("OPENCODE_DISABLE_CLAUDE_CODE", "1"),
    ("OPENCODE_DISABLE_EXTERNAL_SKILLS", "1"),
];

#[derive(Default)]
pub(crate) struct OpenCode;

impl Vendor for OpenCode {
    const TITLE: &str = "OpenCode";
    const LOGIN: &str = "Run `opencode auth login`, or fix its provider's key";
    const COST: Metering = Metering::IfReported;
    type Event = Event;

    fn configure(command: &mut Command, turn: &TurnSetup<'_>) -> Result<()> {
        // Giving a title stops OpenCode from asking a model for one.
        command.args(["run", "--format", "json", "--title", "SuperLoop", "--print-logs", "--log-level", "ERROR"]);
        match turn.is_worker() {
            true => command.arg("--auto").env("OPENCODE_PERMISSION", denials(turn.rights).to_string()),
            false => command.envs(READ_ONLY),
        };
        Ok(())
    }

    fn hear(&mut self, event: Event, account: &mut TurnState) {
        match event {
            Event::Text { part } => account.says(part.text),
            Event::ToolUse { part } => account.does(&part.tool, ToolInput::object(part.state.input)),
            Event::StepFinish { part: Step { reason, cost, tokens: Tokens { input, output, reasoning, cache } } } => {
                let [input, output, reasoning, read, write] =
                    [input, output, reasoning, cache.read, cache.write].map(u64::from);
                account.uses(Usage { input: input + read + write, cached: read, output: output + reasoning });
                // It also reports zero for a model whose price it does not know.
                if cost > 0.0 {
                    *account.usd.get_or_insert(0.0) += cost;
                }
                (account.has_answered, account.is_over) = (true, reason == "stop");
            }
            Event::Error { error: Failure { name, data } } => {
                let problem = data.message.unwrap_or_else(|| name.clone());
                let provider_error = match (name.as_str(), data.status_code) {
                    (_, Some(429)) if data.response_body.contains("insufficient_quota") => Some(ProviderError::Credit),
                    (_, Some(status)) => provider_error_of(status),
                    ("ProviderAuthError", _) => Some(ProviderError::Login),
                    ("APIError", None) => Some(ProviderError::Outage),
                    _ => problem.contains("timed out").then_some(ProviderError::Outage),
                };
                account.retries_after(data.response_headers.get("retry-after").map(String::as_str));
                account.fails(problem, provider_error);
            }
            Event::Other => {}
        }
    }

    /// When told to retry in several hours, OpenCode logs the refusal and then waits silently.
    fn conclude(exit: Exit, account: &mut TurnState) {
        let refusal = account.complaints.last().filter(|line| line.contains(r#" message="stream error" "#));
        if let (Exit::Silent, Some((_, error))) = (exit, refusal.and_then(|line| line.split_once(" error.error="))) {
            account.fails(error.trim_matches('"').to_owned(), Some(ProviderError::Limit));
        }
    }
}

fn denials(rights: Rights) -> Value {
    let commands = HUMAN_ONLY.iter().map(|command| (format!("{command} *"), "deny")).collect();
    let mut denials = json!({ "bash": if rights.may_run { commands } else { json!("deny") } });
    if !rights.may_edit {
        denials["edit"] = "deny".into();
    }
    denials
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Event {
    Text {
        part: Text,
    },
    ToolUse {
        part: Tool,
    },
    StepFinish {
        part: Step,
    },
    Error {
        error: Failure,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(crate) struct Text {
    text: String,
}

#[derive(Deserialize)]
pub(crate) struct Tool {
    tool: String,
    state: ToolState,
}

#[derive(Deserialize)]
struct ToolState {
    #[serde(default)]
    input: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Step {
    reason: String,
    cost: f64,
    tokens: Tokens,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input: u32,
    output: u32,
    reasoning: u32,
    cache: Cache,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cache {
    read: u32,
    write: u32,
}

#[derive(Deserialize)]
pub(crate) struct Failure {
    name: String,
    #[serde(default)]
    data: Details,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Details {
    message: Option<String>,
    status_code: Option<u16>,
    response_headers: BTreeMap<String, String>,
    response_body: String,
}
