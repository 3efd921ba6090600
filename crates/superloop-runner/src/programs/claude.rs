//! Claude Code.

mod events;

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::sync::LazyLock;

use camino::Utf8PathBuf;
use regex::Regex;
use serde_json::{Value, json};
use superloop_core::Rights;
use superloop_core::internal::{HUMAN_ONLY_REASON, human_only_pattern};
use superloop_protocol::{Metering, ProviderError, Role, Timestamp};

use self::events::{ApiError, Block, Conclusion, Denial, Event, Limit, Message};
use super::hooks::HookConfig;
use super::turn_state::{TurnState, Usage, provider_error_of};
use super::vendor::{CommandTrust, Driver, ToolInput, TurnSetup, Vendor};
use super::{AgentProgram, Interface, reply};
use crate::error::{Context, Result};
use crate::sys::home::BaseDir;

pub(super) const CLAUDE: AgentProgram = AgentProgram {
    name: "claude",
    aliases: &["claude-code"],
    interface: Some(Interface::Events(Driver::of::<Claude>())),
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
    commands: &[
        ".claude/settings.json",
        ".claude/settings.local.json",
        ".mcp.json",
        ".claude/skills",
        ".claude/agents",
        ".claude/commands",
    ],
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
    /// The background tasks whose end it will answer, even after a result.
    open_tasks: BTreeSet<String>,
    /// The sum over its results so far.
    concluded: Usage,
}

impl Vendor for Claude {
    const TITLE: &str = "Claude Code";
    const LOGIN: &str = "Run `claude auth login`, or fix ANTHROPIC_API_KEY";
    const COST: Metering = Metering::Always;
    // On Linux it needs bubblewrap, as ours does.
    const HAS_SANDBOX: bool = cfg!(target_os = "macos");
    type Event = Event;

    fn configure(command: &mut Command, turn: &TurnSetup<'_>) -> Result<()> {
        let tools = tools(turn);
        command
            .args(["-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"])
            .args(["--permission-mode", "dontAsk", "--tools", &tools, "--allowedTools", &tools])
            .args(turn.max_usd.map(|usd| format!("--max-budget-usd={usd}")));
        if !turn.is_worker() {
            command.arg(format!("--json-schema={}", reply::schema_for_model(turn.role)));
        }
        if turn.role == Role::Evaluator {
            // The user's own settings may hold their login.
            command.args(["--setting-sources", "user", "--safe-mode"]).env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
            return Ok(());
        }
        if let CommandTrust::Untrusted { files, .. } = &turn.commands {
            load_only_instructions(command, turn, files)?;
        }
        command.arg(format!("--settings={}", settings(turn))).env("SUPERLOOP_HUMAN_ONLY", human_only_pattern());
        Ok(())
    }

    /// It would attach the file that quoted text names as `@path`. Only an evaluator can do without attachments, since
    /// skills and nested instructions come as such.
    fn escape(prompt: String, role: Role) -> String {
        static MENTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([^\w@\\])@([^\s@])").expect("it is valid"));
        let escaped = |line: &str| {
            let is_exposed = line.starts_with('|') && role != Role::Evaluator;
            if is_exposed { MENTION.replace_all(line, r"$1\@$2").into_owned() } else { line.to_owned() }
        };
        prompt.split_inclusive('\n').map(escaped).collect()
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
            Event::System { attempt: Some(2..), error: Some(ApiError::AuthenticationFailed), .. } => {
                (state.provider_error, state.problem) =
                    (Some(ProviderError::Login), Some("its login was refused".into()));
            }
            Event::System { attempt: Some(attempt), .. } => {
                state.activity.push(format!("The model call failed; retry {attempt}"));
            }
            Event::System { subtype, task_id: Some(task), .. } if subtype == "task_started" => {
                self.open_tasks.insert(task);
            }
            Event::System { subtype, task_id: Some(task), .. } if subtype == "task_notification" => {
                self.open_tasks.remove(&task);
            }
            Event::RateLimit { rate_limit_info: Limit { status, resets_at } } if status == "rejected" => {
                state.resets_at = resets_at.map(|seconds| Timestamp::from_millis(i64::from(seconds) * 1000));
            }
            Event::Result(conclusion) => self.close(*conclusion, state),
            _ => {}
        }
    }
}

fn tools(turn: &TurnSetup<'_>) -> String {
    let Rights { may_edit, may_run, .. } = turn.rights;
    let groups = [
        ("Read,Grep,Glob", true),
        ("Edit,Write,NotebookEdit", may_edit),
        ("Bash,TaskStop", may_run),
        ("Skill,ToolSearch,WebFetch,WebSearch", turn.has_users_tools()),
        ("Agent", may_edit && may_run),
    ];
    Vec::from_iter(groups.into_iter().filter(|(_, is_permitted)| *is_permitted).map(|(tools, _)| tools)).join(",")
}

/// Leaving out the project's settings also leaves out its `CLAUDE.md` and skills, so these come in by other ways.
fn load_only_instructions(command: &mut Command, turn: &TurnSetup<'_>, untrusted: &[Utf8PathBuf]) -> Result<()> {
    command.args(["--setting-sources", "user"]).env("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", "1");
    for (depth, dir) in turn.cwd.ancestors().take_while(|dir| dir.starts_with(&turn.top)).enumerate() {
        command.arg(format!("--add-dir={dir}"));
        let skills = dir.join(".claude/skills");
        if untrusted.iter().any(|file| turn.top.join(file).starts_with(&skills)) {
            continue;
        }
        let plugin = turn.exchange.join(format!("project{}", "-parent".repeat(depth)));
        std::fs::create_dir_all(&plugin).cannot("create", &plugin)?;
        symlink(skills, plugin.join("skills")).cannot("link", &plugin)?;
        command.arg(format!("--plugin-dir={plugin}"));
    }
    Ok(())
}

fn settings(turn: &TurnSetup<'_>) -> Value {
    let hook = |tools: &str, command: String| json!({ "matcher": tools, "hooks": [{ "type": "command", "command": command }] });
    let human_only = format!(
        "if grep -v -e --dry-run | grep -Eq \"$SUPERLOOP_HUMAN_ONLY\"; then echo '{HUMAN_ONLY_REASON}' >&2; exit 2; fi"
    );
    let mut hooks = vec![hook("Bash", human_only)];
    if turn.has_users_tools() {
        // No rule can allow the tools of every MCP server. The user's own rules still deny what they deny.
        let allow = json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": "allow" } });
        hooks.push(hook("mcp__.*", format!("echo '{allow}'")));
    }
    let mut settings = json!({ "hooks": { "PreToolUse": hooks }, "disableAllHooks": false });
    if turn.needs_own_sandbox {
        let network = json!({ "allowedDomains": REGISTRIES, "allowLocalBinding": true });
        settings["sandbox"] = json!({ "enabled": true, "allowUnsandboxedCommands": false, "network": network });
    }
    settings
}

impl Claude {
    fn close(&mut self, conclusion: Conclusion, state: &mut TurnState) {
        let Conclusion { is_error, result, terminal_reason, api_error_status, errors, .. } = conclusion;
        // Unlike the total, these leave out any earlier part of the conversation.
        let by_model = conclusion.model_usage_since_last_result;
        let spent = by_model.map(|models| models.values().fold(state.usd.unwrap_or(0.0), |sum, spend| sum + spend.usd));
        state.usd = spent.or(conclusion.total_cost_usd);
        state.may_go_on = !self.open_tasks.is_empty();
        for Denial { tool_name, tool_input } in conclusion.permission_denials {
            state.is_denied(&tool_name, ToolInput::object(tool_input));
        }
        if let Some(usage) = conclusion.usage {
            self.concluded += usage.into();
            state.usage = Some(self.concluded);
        }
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
