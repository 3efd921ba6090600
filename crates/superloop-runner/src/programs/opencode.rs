//! OpenCode.

use std::collections::BTreeMap;
use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};
use superloop_core::Rights;
use superloop_core::internal::HUMAN_ONLY;
use superloop_protocol::{Exit, Metering, ProviderError, Role};

use super::turn_state::{TurnState, Usage, provider_error_of};
use super::vendor::{Driver, ToolInput, TurnSetup, Vendor};
use super::{AgentProgram, Interface};
use crate::error::Result;
use crate::sys::home::{CONFIG, DATA, STATE};

pub(super) const OPENCODE: AgentProgram = AgentProgram {
    name: "opencode",
    interface: Some(Interface::Events(Driver::of::<OpenCode>())),
    dirs: &[(DATA, "opencode"), (STATE, "opencode"), (CONFIG, "opencode")],
    logins: &["auth.json"],
    settings: &["opencode.json", "opencode.jsonc", "AGENTS.md", "node_modules", "package.json", "skills"],
    keys: &["OPENCODE_API_KEY", "OPENCODE_CONFIG_CONTENT"],
    variable_prefixes: &["OPENCODE_"],
    commands: &[
        "opencode.json",
        "opencode.jsonc",
        ".opencode/opencode.json",
        ".opencode/opencode.jsonc",
        ".opencode/plugin",
        ".opencode/plugins",
        ".opencode/tool",
        ".opencode/tools",
    ],
    plugins: &[".opencode", "opencode.json", "opencode.jsonc"],
    instructions: &["agents.md"],
    ..AgentProgram::DEFAULT
};

/// Its plan agent runs commands, so only permissions keep it to reading.
const PLANNER: &str = r#"{"edit":"deny","bash":"deny","task":"deny","external_directory":"deny"}"#;
const EVALUATOR: [(&str, &str); 4] = [
    ("OPENCODE_PERMISSION", r#"{"*":"deny","edit":"deny","bash":"deny","read":"allow","grep":"allow","glob":"allow"}"#),
    ("OPENCODE_DISABLE_PROJECT_CONFIG", "1"),
    ("OPENCODE_DISABLE_CLAUDE_CODE", "1"),
    ("OPENCODE_DISABLE_EXTERNAL_SKILLS", "1"),
];

/// A failed call has no code, so these are looked for in its error.
const DENIALS: [&str; 3] = ["rejected permission", "a rule which prevents", "call unavailable tool"];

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
        // No flag keeps it from running a repository's plugins.
        turn.commands.require(Self::TITLE)?;
        match turn.role {
            Role::Worker => command.arg("--auto").env("OPENCODE_PERMISSION", denials(turn.rights).to_string()),
            Role::Planner => command.arg("--auto").env("OPENCODE_PERMISSION", PLANNER),
            _ => command.envs(EVALUATOR),
        };
        Ok(())
    }

    fn hear(&mut self, event: Event, state: &mut TurnState) {
        // It has no last event. It goes on after `stop` or an error if it has compacted, or has tool results to send.
        state.may_go_on = true;
        match event {
            Event::StepStart if state.is_over => state.is_at_work(),
            Event::Text { part } => state.says(part.text),
            Event::ToolUse { part: Tool { tool, state: ToolState { input, error } } } => {
                let object = ToolInput::object(input);
                state.does(&tool, object.clone());
                if DENIALS.iter().any(|words| error.contains(words)) {
                    state.is_denied(&tool, object);
                }
            }
            Event::StepFinish { part: Step { reason, cost, tokens: Tokens { input, output, reasoning, cache } } } => {
                let [input, output, reasoning, read, write] =
                    [input, output, reasoning, cache.read, cache.write].map(u64::from);
                state.uses(Usage { input: input + read + write, cached: read, output: output + reasoning });
                // It also reports zero for a model whose price it does not know.
                if cost > 0.0 {
                    *state.usd.get_or_insert(0.0) += cost;
                }
                (state.has_answered, state.is_over) = (true, reason == "stop");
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
                state.retries_after(data.response_headers.get("retry-after").map(String::as_str));
                state.fails(problem, provider_error);
            }
            Event::StepStart | Event::Other => {}
        }
    }

    /// When told to retry in several hours, OpenCode logs the refusal and then waits silently.
    fn conclude(exit: Exit, state: &mut TurnState) {
        let refusal = state.complaints.last().filter(|line| line.contains(r#" message="stream error" "#));
        if let (Exit::Silent, Some((_, error))) = (exit, refusal.and_then(|line| line.split_once(" error.error="))) {
            state.fails(error.trim_matches('"').to_owned(), Some(ProviderError::Limit));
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
    StepStart,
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
    #[serde(default)]
    error: String,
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
