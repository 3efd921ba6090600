//! Claude Code.

use std::collections::BTreeMap;
use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};
use superloop_core::Rights;
use superloop_core::internal::{HUMAN_ONLY_REASON, human_only_pattern};
use superloop_protocol::{Metering, ProviderError, Timestamp};

use super::hooks::HookConfig;
use super::turn_state::{TurnState, Usage, provider_error_of};
use super::vendor::{Driver, ToolInput, TurnSetup, Vendor};
use super::{AgentProgram, reply};
use crate::error::Result;
use crate::sys::home::BaseDir;

pub(super) const CLAUDE: AgentProgram = AgentProgram {
    name: "claude",
    aliases: &["claude-code"],
    driver: Some(Driver::of::<Claude>()),
    hooks: Some(HookConfig::in_file("settings.json")),
    dirs: &[(BaseDir::new("CLAUDE_CONFIG_DIR", ".claude"), "")],
    home_files: &[".claude.json", ".claude.json.backup"],
    logins: &[".credentials.json"],
    settings: &[
        "settings.json",
        "CLAUDE.md",
        ".claude.json",
        "agents",
        "commands",
        "hooks",
        "local",
        "plugins",
        "rules",
        "skills",
    ],
    keys: &[
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_FOUNDRY_API_KEY",
        "AWS_BEARER_TOKEN_BEDROCK",
        "CLAUDE_CODE_OAUTH_TOKEN",
    ],
    variable_prefixes: &["ANTHROPIC_", "CLAUDE_CODE_"],
    plugins: &[".claude"],
    instructions: &["claude.md", "claude.local.md"],
};

/// Its sandbox reaches only the hosts that are listed. The user's own settings can add more.
const REGISTRIES: [&str; 9] = [
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "pypi.org",
    "files.pythonhosted.org",
    "*.crates.io",
    "proxy.golang.org",
    "sum.golang.org",
    "repo.maven.apache.org",
    "rubygems.org",
];

#[derive(Default)]
pub(crate) struct Claude {
    /// Each block of a message repeats that message's usage.
    last_message: Option<String>,
    last_error: Option<ApiError>,
}

impl Vendor for Claude {
    const TITLE: &str = "Claude Code";
    const LOGIN: &str = "Run `claude auth login`, or fix ANTHROPIC_API_KEY";
    const COST: Metering = Metering::Always;
    // On Linux it needs bubblewrap, as ours does.
    const HAS_SANDBOX: bool = cfg!(target_os = "macos");
    type Event = Event;

    fn configure(command: &mut Command, turn: &TurnSetup<'_>) -> Result<()> {
        let Rights { may_edit, may_run, .. } = turn.rights;
        let tools = [("Read,Grep,Glob", true), (",Edit,Write", may_edit), (",Bash", may_run)];
        let tools =
            &tools.into_iter().filter_map(|(tools, is_permitted)| is_permitted.then_some(tools)).collect::<String>();
        command
            .args(["-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"])
            // Hooks and MCP servers in the repository would run commands that nobody approved. The
            // user's own settings may hold their login.
            .args(["--setting-sources", "user", "--strict-mcp-config"])
            .args(["--permission-mode", "dontAsk", "--tools", tools, "--allowedTools", tools])
            .args(turn.max_usd.map(|usd| format!("--max-budget-usd={usd}")))
            // Otherwise `@path` in quoted output would pull that file into the prompt.
            .env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
        if turn.is_worker() {
            let hook = format!(
                "if grep -v -e --dry-run | grep -Eq \"$SUPERLOOP_HUMAN_ONLY\"; then echo '{HUMAN_ONLY_REASON}' >&2; exit 2; fi"
            );
            let hooks =
                json!({ "PreToolUse": [{ "matcher": "Bash", "hooks": [{ "type": "command", "command": hook }] }] });
            let mut settings = json!({ "hooks": hooks, "disableAllHooks": false });
            if turn.needs_own_sandbox {
                let network = json!({ "allowedDomains": REGISTRIES, "allowLocalBinding": true });
                settings["sandbox"] = json!({ "enabled": true, "allowUnsandboxedCommands": false, "network": network });
            }
            command.arg(format!("--settings={settings}"));
            command.env("SUPERLOOP_HUMAN_ONLY", human_only_pattern());
        } else {
            command.arg("--safe-mode").arg(format!("--json-schema={}", reply::schema_for_model(turn.role)));
        }
        Ok(())
    }

    fn hear(&mut self, event: Event, state: &mut TurnState) {
        match event {
            // This is the program's own error, formatted as an assistant message.
            Event::Assistant { error: Some(error), .. } => self.last_error = Some(error),
            Event::Assistant { message: Message { id, model, content, usage }, .. } => {
                (state.has_answered, self.last_error) = (true, None);
                state.model.name = model.or(state.model.name.take());
                if let Some(usage) = usage.filter(|_| id != self.last_message) {
                    state.uses(usage.into());
                }
                self.last_message = id;
                for block in content {
                    match block {
                        Block::Text { text } => state.says(text),
                        Block::ToolUse { name, input } => state.does(&name, ToolInput::object(input)),
                        Block::Other => {}
                    }
                }
            }
            // It would try a refused key for three minutes. One retry may follow a renewed token.
            Event::System { attempt: Some(2..), error: Some(ApiError::AuthenticationFailed) } => {
                (state.provider_error, state.problem) =
                    (Some(ProviderError::Login), Some("its login was refused".into()));
            }
            Event::System { attempt: Some(attempt), .. } => {
                state.activity.push(format!("The model call failed; retry {attempt}"));
            }
            Event::RateLimit { rate_limit_info: Limit { status, resets_at } } if status == "rejected" => {
                state.resets_at = resets_at.map(|seconds| Timestamp::from_millis(i64::from(seconds) * 1000));
            }
            Event::Result(conclusion) => self.close(*conclusion, state),
            _ => {}
        }
    }
}

impl Claude {
    fn close(&self, conclusion: Conclusion, state: &mut TurnState) {
        let Conclusion { is_error, result, terminal_reason, api_error_status, errors, .. } = conclusion;
        // Unlike the total, these leave out any earlier part of the conversation.
        let by_model = conclusion.model_usage_since_last_result;
        state.usd = by_model.map(|models| models.values().fold(0.0, |sum, spend| sum + spend.usd));
        state.usd = state.usd.or(conclusion.total_cost_usd);
        state.usage = conclusion.usage.map(Usage::from).or(state.usage);
        if !is_error {
            (state.is_over, state.has_answered, state.provider_error, state.problem) = (true, true, None, None);
            state.message = conclusion.structured_output.map(|json| json.to_string()).or(result).unwrap_or_default();
            return;
        }
        let provider_error = match (self.last_error, api_error_status) {
            (Some(ApiError::AuthenticationFailed), _) => Some(ProviderError::Login),
            (Some(ApiError::BillingError), _) => Some(ProviderError::Credit),
            (_, Some(status)) => provider_error_of(status),
            (Some(ApiError::RateLimit), None) => Some(ProviderError::Limit),
            (Some(ApiError::ServerError | ApiError::Unknown), None) => Some(ProviderError::Outage),
            _ => None,
        };
        state.fails(errors.into_iter().chain(result).chain(terminal_reason).next().unwrap_or_default(), provider_error);
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Event {
    Assistant {
        message: Message,
        error: Option<ApiError>,
    },
    /// Only a retry has these fields.
    System {
        attempt: Option<u64>,
        error: Option<ApiError>,
    },
    #[serde(rename = "rate_limit_event")]
    RateLimit {
        rate_limit_info: Limit,
    },
    Result(Box<Conclusion>),
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ApiError {
    AuthenticationFailed,
    BillingError,
    RateLimit,
    ServerError,
    Unknown,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(crate) struct Message {
    id: Option<String>,
    model: Option<String>,
    content: Vec<Block>,
    usage: Option<Tokens>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text {
        text: String,
    },
    ToolUse {
        name: String,
        input: Value,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Limit {
    status: String,
    resets_at: Option<u32>,
}

#[derive(Deserialize)]
pub(crate) struct Conclusion {
    is_error: bool,
    result: Option<String>,
    structured_output: Option<Value>,
    terminal_reason: Option<String>,
    api_error_status: Option<u16>,
    #[serde(default)]
    errors: Vec<String>,
    total_cost_usd: Option<f64>,
    model_usage_since_last_result: Option<BTreeMap<String, ModelSpend>>,
    usage: Option<Tokens>,
}

#[derive(Deserialize)]
struct ModelSpend {
    #[serde(rename = "costUSD")]
    usd: f64,
}

#[derive(Deserialize)]
struct Tokens {
    input_tokens: Option<u32>,
    output_tokens: Option<u32>,
    cache_read_input_tokens: Option<u32>,
    cache_creation_input_tokens: Option<u32>,
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        let count = |tokens: Option<u32>| tokens.map_or(0, u64::from);
        let cached = count(tokens.cache_read_input_tokens);
        let input = count(tokens.input_tokens) + count(tokens.cache_creation_input_tokens) + cached;
        Self { input, cached, output: count(tokens.output_tokens) }
    }
}
