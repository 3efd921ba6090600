//! What agent programs send to a hook, and what they take for an answer.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use serde_json::{Value, json};
use superloop_core::internal::HookAnswer;

use crate::error::{ErrorKind, Result};

/// One call of a hook, by Claude Code, Codex, Gemini CLI or Cursor.
#[derive(Default, Deserialize)]
pub struct HookEvent {
    hook_event_name: Option<String>,
    session_id: Option<String>,
    cwd: Option<Utf8PathBuf>,
    prompt: Option<String>,
    // Only Cursor sends the rest, even to a hook that it has from Claude Code's settings.
    conversation_id: Option<String>,
    workspace_roots: Option<Vec<Utf8PathBuf>>,
    status: Option<String>,
}

impl HookEvent {
    /// Reads a hook's input. Without any, as when someone tries the hook by hand, there is no session.
    pub fn parse(input: &str) -> Result<Self> {
        if input.trim().is_empty() {
            return Ok(Self::default());
        }
        let invalid = |error| ErrorKind::Usage(format!("a hook takes its agent's JSON object on stdin: {error}"));
        Ok(serde_json::from_str(input).map_err(invalid)?)
    }

    /// The answer, as the program that sent this event expects it on stdout.
    pub fn reply(&self, answer: &HookAnswer) -> Value {
        match answer {
            HookAnswer::Block(reason) if self.is_cursor() => json!({ "followup_message": reason }),
            _ if self.is_cursor() && self.prompt.is_some() => json!({ "continue": true }),
            _ if self.is_cursor() => json!({}),
            HookAnswer::Block(reason) => json!({ "decision": "block", "reason": reason }),
            HookAnswer::Tell(message) => json!({ "systemMessage": message }),
            HookAnswer::Silent => json!({}),
        }
    }

    /// Whether it comes from Cursor, whose answers have no place for a message to the user.
    pub fn is_cursor(&self) -> bool {
        self.conversation_id.is_some()
    }

    pub(super) fn session(&self) -> &str {
        self.conversation_id.as_deref().or(self.session_id.as_deref()).unwrap_or_default()
    }

    pub(super) fn folder(&self) -> Option<&Utf8Path> {
        self.workspace_roots.iter().flatten().chain(&self.cwd).next().map(Utf8PathBuf::as_path)
    }

    pub(super) fn prompt(&self) -> &str {
        self.prompt.as_deref().unwrap_or_default()
    }

    pub(super) fn was_aborted(&self) -> bool {
        self.is_cursor() && self.status.as_ref().is_some_and(|status| status != "completed")
    }

    /// Gemini CLI waits a minute unless told otherwise, and Cursor does not say how long.
    pub(super) fn usual_max_time(&self) -> Duration {
        let is_impatient = self.is_cursor() || self.hook_event_name.as_deref() == Some("AfterAgent");
        Duration::from_secs(if is_impatient { 45 } else { 570 })
    }
}
