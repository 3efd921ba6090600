//! Agent programs that SuperLoop does not drive by name, but keeps apart from checks and other agents.

use super::AgentProgram;
use super::hooks::HookConfig;
use crate::sys::home::{CONFIG, HOME};

pub(super) const AIDER: AgentProgram = AgentProgram {
    name: "aider",
    dirs: &[(HOME, ".aider")],
    home_files: &[".env", ".aider.conf.yml"],
    ..AgentProgram::DEFAULT
};

pub(super) const COPILOT: AgentProgram =
    AgentProgram { name: "copilot", dirs: &[(HOME, ".copilot"), (CONFIG, "github-copilot")], ..AgentProgram::DEFAULT };

pub(super) const CURSOR: AgentProgram = AgentProgram {
    name: "cursor",
    hooks: Some(HookConfig {
        prompt_event: "beforeSubmitPrompt",
        stop_event: "stop",
        has_groups: false,
        note: Some("They follow Cursor's documentation, and have not been run with it."),
        ..HookConfig::in_file("hooks.json")
    }),
    dirs: &[(HOME, ".cursor"), (CONFIG, "cursor")],
    instructions: &[".cursorrules"],
    ..AgentProgram::DEFAULT
};

pub(super) const GOOSE: AgentProgram =
    AgentProgram { name: "goose", dirs: &[(CONFIG, "goose")], ..AgentProgram::DEFAULT };

pub(super) const QWEN: AgentProgram =
    AgentProgram { name: "qwen", dirs: &[(HOME, ".qwen")], instructions: &["qwen.md"], ..AgentProgram::DEFAULT };
