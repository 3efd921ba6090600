//! Where an agent program keeps its hooks, and how it spells them.

use std::time::Duration;

pub(crate) struct HookConfig {
    /// The file, in the first of the program's directories.
    pub(crate) file: &'static str,
    /// The event of a prompt from the user.
    pub(crate) prompt_event: &'static str,
    /// The event of the agent ending its turn.
    pub(crate) stop_event: &'static str,
    /// What a `timeout` of 1 means.
    pub(crate) time_unit: Duration,
    /// Whether an event lists groups of hooks, as Claude Code's do. Otherwise it lists hooks, in a file with a version.
    pub(crate) has_groups: bool,
    /// What the user must still do, or know, once the hooks are in the file.
    pub(crate) note: Option<&'static str>,
}

impl HookConfig {
    /// Claude Code's format, which other programs follow.
    pub(super) const fn in_file(file: &'static str) -> Self {
        Self {
            file,
            prompt_event: "UserPromptSubmit",
            stop_event: "Stop",
            time_unit: Duration::from_secs(1),
            has_groups: true,
            note: None,
        }
    }
}
