//! How an agent program is started, and what its events mean.

use std::process::Command;

use serde::de::DeserializeOwned;
use superloop_protocol::{Exit, Metering};

use super::turn_state::TurnState;
use crate::agent::Assignment;
use crate::error::Result;

/// How one vendor's program is started, and what its events mean. Each turn is a new conversation.
pub(crate) trait Vendor: Default + Send + Sync {
    const TITLE: &str;
    /// How to mend a bad login.
    const LOGIN: &str;
    const COST: Metering;
    type Event: DeserializeOwned;

    fn configure(command: &mut Command, assignment: &Assignment<'_>) -> Result<()>;

    fn hear(&mut self, event: Self::Event, account: &mut TurnState);

    /// Keeps the program from reading anything into the prompt.
    fn escape(prompt: String) -> String {
        prompt
    }

    /// Adds what only the way it ended can tell.
    fn conclude(_: Exit, _: &mut TurnState) {}

    fn read(&mut self, line: &[u8], account: &mut TurnState) {
        match serde_json::from_slice(line) {
            Ok(event) => {
                account.complaints.clear();
                self.hear(event, account);
            }
            Err(_) => account.complains(line),
        }
    }
}

/// What a tool acts on, under the names that agents give it.
#[derive(Default, serde::Deserialize)]
pub(crate) struct ToolInput {
    #[serde(alias = "filePath")]
    file_path: Option<String>,
    command: Option<String>,
    pattern: Option<String>,
}

impl ToolInput {
    /// A model can put anything in a call, and its event must still be understood.
    pub(crate) fn object(input: serde_json::Value) -> Option<String> {
        let Self { file_path, command, pattern } = serde_json::from_value(input).unwrap_or_default();
        file_path.or(command).or(pattern)
    }
}
