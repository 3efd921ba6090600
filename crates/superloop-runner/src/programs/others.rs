//! Agent programs that need no driver of their own. All are kept apart from checks and other agents.

use super::hooks::HookConfig;
use super::{AgentProgram, Interface};
use crate::sys::home::{CONFIG, HOME};

pub(super) const AIDER: AgentProgram = AgentProgram {
    name: "aider",
    dirs: &[(HOME, ".aider")],
    home_files: &[".env", ".aider.conf.yml"],
    ..AgentProgram::DEFAULT
};

pub(super) const CURSOR: AgentProgram = AgentProgram {
    name: "cursor",
    aliases: &["cursor-agent"],
    interface: Some(Interface::Acp {
        title: "Cursor",
        executable: "cursor-agent",
        argument: "acp",
        login: "Run `cursor-agent login`, or fix CURSOR_API_KEY",
    }),
    hooks: Some(HookConfig {
        prompt_event: "beforeSubmitPrompt",
        stop_event: "stop",
        has_groups: false,
        note: Some("They follow Cursor's documentation, and have not been run with it."),
        ..HookConfig::in_file("hooks.json")
    }),
    dirs: &[(HOME, ".cursor"), (CONFIG, "cursor")],
    logins: &["auth.json"],
    settings: &["cli-config.json", "mcp.json", "rules", "skills"],
    keys: &["CURSOR_API_KEY", "CURSOR_AUTH_TOKEN"],
    variable_prefixes: &["CURSOR_"],
    commands: &[".cursor/hooks.json", ".cursor/mcp.json", ".claude/settings.json"],
    plugins: &[".cursor"],
    instructions: &[".cursorrules"],
    ..AgentProgram::DEFAULT
};

pub(super) const GOOSE: AgentProgram =
    AgentProgram { name: "goose", dirs: &[(CONFIG, "goose")], ..AgentProgram::DEFAULT };

pub(super) const QWEN: AgentProgram =
    AgentProgram { name: "qwen", dirs: &[(HOME, ".qwen")], instructions: &["qwen.md"], ..AgentProgram::DEFAULT };
