use std::time::Duration;

use clap::Subcommand;

use super::{duration, text};

#[derive(Subcommand)]
pub(crate) enum HookCommand {
    /// Add the hooks to an agent program's user settings, and trust this project's checks
    Install {
        /// claude, codex, gemini or cursor [default: each that you have]
        agent: Option<String>,
        /// A check for this project (repeatable) [default: `verify` in superloop.yaml, or the usual test command]
        #[arg(long, value_name = "CMD", value_parser = text)]
        verify: Vec<String>,
    },
    /// Remove the hooks
    Uninstall {
        /// claude, codex, gemini or cursor [default: all]
        agent: Option<String>,
    },
    /// Record the files at the start of a turn; the agent program runs this
    Start,
    /// Judge what the conversation has changed; the agent program runs this
    Stop {
        /// A check that must exit with 0 (repeatable) [default: those that you have trusted]
        #[arg(long, value_name = "CMD", value_parser = text)]
        verify: Vec<String>,
        /// Give up after this long [default: 570s, or 45s for Gemini CLI and Cursor]
        #[arg(long, value_name = "DURATION", value_parser = duration)]
        max_time: Option<Duration>,
    },
}
