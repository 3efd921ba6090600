//! The agent programs that SuperLoop knows: how to drive each, and what to keep from everyone else.
//!
//! To add one, write a file beside these that fills in an [`AgentProgram`], and add it to [`PROGRAMS`].

pub(crate) mod claude;
pub(crate) mod codex;
pub(crate) mod copilot;
pub(crate) mod gemini;
pub(crate) mod hooks;
pub(crate) mod opencode;
mod others;
pub(crate) mod reply;
pub(crate) mod turn_state;
pub(crate) mod vendor;

use superloop_protocol::{AgentName, Role};

use self::hooks::HookConfig;
use self::vendor::Driver;
use crate::sys::home::BaseDir;

/// The known programs, in the order in which they are looked for.
pub(crate) const PROGRAMS: &[&AgentProgram] = &[
    &claude::CLAUDE,
    &codex::CODEX,
    &gemini::GEMINI,
    &opencode::OPENCODE,
    &copilot::COPILOT,
    &others::CURSOR,
    &others::AIDER,
    &others::GOOSE,
    &others::QWEN,
];

pub(crate) struct AgentProgram {
    /// Its name in settings.
    pub(crate) name: &'static str,
    pub(crate) aliases: &'static [&'static str],
    /// This is `None` for a program that cannot be named as an agent. Such a program is still isolated.
    pub(crate) interface: Option<Interface>,
    /// This is `None` for a program that no hook can keep from ending its turn.
    pub(crate) hooks: Option<HookConfig>,

    /// Where it keeps its settings, keys and sessions. The sandbox hides them from checks and other agents.
    pub(crate) dirs: &'static [(BaseDir, &'static str)],
    /// Files in the home directory itself in which it may find a key.
    pub(crate) home_files: &'static [&'static str],
    /// Files in `dirs` that hold its login. A renewed token replaces the old one, so these are written through.
    pub(crate) logins: &'static [&'static str],
    /// What it must see of `dirs` even where the sandbox has no overlays.
    pub(crate) settings: &'static [&'static str],
    /// Variables that hold its keys. They are withheld from checks, and masked in logs.
    pub(crate) keys: &'static [&'static str],
    /// The prefixes of the variables that configure it. These variables are forwarded to remote backends.
    pub(crate) variable_prefixes: &'static [&'static str],

    /// The paths in a project of the files and folders that make it run commands unasked. They need the user's trust.
    pub(crate) commands: &'static [&'static str],
    /// The names, in lowercase, of a project's files and folders that configure it. Evaluators do not get them.
    pub(crate) plugins: &'static [&'static str],
    /// The names, in lowercase, of a project's instruction files. Evaluators get the starting versions, in their brief.
    pub(crate) instructions: &'static [&'static str],
}

/// How a program is driven.
pub(crate) enum Interface {
    /// It prints its turn as JSON events.
    Events(Driver),
    /// It speaks the Agent Client Protocol.
    Acp { title: &'static str, executable: &'static str, argument: &'static str, login: &'static str },
}

impl AgentProgram {
    const DEFAULT: Self = Self {
        name: "",
        aliases: &[],
        interface: None,
        hooks: None,
        dirs: &[],
        home_files: &[],
        logins: &[],
        settings: &[],
        keys: &[],
        variable_prefixes: &[],
        commands: &[],
        plugins: &[],
        instructions: &[],
    };

    pub(crate) fn executable(&self) -> &'static str {
        match self.interface {
            Some(Interface::Acp { executable, .. }) => executable,
            _ => self.name,
        }
    }
}

/// Concatenates one list from every program.
pub(crate) fn of_all_programs(list: fn(&AgentProgram) -> &'static [&'static str]) -> Vec<&'static str> {
    let mut all: Vec<_> = PROGRAMS.iter().flat_map(|program| list(program)).copied().collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// The programs that can be named as an agent.
pub(crate) fn driven() -> impl Iterator<Item = (&'static AgentProgram, &'static Interface)> {
    PROGRAMS.iter().filter_map(|program| Some((*program, program.interface.as_ref()?)))
}

/// Returns the names of the supported agent programs, as in "claude, codex".
pub fn program_names() -> String {
    Vec::from_iter(driven().map(|(program, _)| program.name)).join(", ")
}

/// Fails with a message that lists every agent.
pub(crate) fn find_program(name: &str) -> Result<(&'static AgentProgram, &'static Interface), String> {
    driven().find(|(program, _)| program.name == name || program.aliases.contains(&name)).ok_or_else(|| {
        let others = "builtin, acp:CMD, checkout, a2a:URL, mcp:URL#TOOL, or a URL";
        format!("{name:?} is not an agent. Allowed: {}, {others}", program_names())
    })
}

/// Parses an agent's name, and refuses a program that is not known.
pub fn parse_agent(name: &str) -> Result<AgentName, String> {
    match name.parse() {
        Ok(AgentName::Program(_)) | Err(_) => Ok(AgentName::Program(find_program(name)?.0.name.into())),
        Ok(agent) => Ok(agent),
    }
}

/// The names, in lowercase, of the files and folders that are kept from an agent that only reads.
///
/// A planner keeps the project's instructions and skills, which are the user's. An evaluator's may have been written by
/// a worker.
pub(crate) fn steering_files(role: Role) -> Vec<&'static str> {
    let mut names = vec![".env", ".superloop"];
    if role == Role::Evaluator {
        names.extend([".agents", ".mcp.json"]);
        names.extend(of_all_programs(|program| program.plugins));
        names.extend(of_all_programs(|program| program.instructions));
    }
    names
}
