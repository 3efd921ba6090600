//! Claude Code as a worker.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use superloop_protocol::{Exit, Work};

use super::{Agent, Attempt};
use crate::error::Result;

const TOOLS: &str = "Read,Grep,Glob,Edit,Write,Bash";
const SILENCE: Duration = Duration::from_secs(10 * 60);

pub(super) struct Claude {
    pub(super) program: PathBuf,
    pub(super) model: Option<String>,
}

impl Agent for Claude {
    fn name(&self) -> String {
        self.model.as_ref().map_or_else(|| "Claude Code".into(), |model| format!("Claude Code ({model})"))
    }

    fn work(&self, attempt: &Attempt<'_>) -> Result<Work> {
        let mut command = attempt.environment.command(&self.program);
        command
            .args(["-p", "--output-format", "stream-json", "--verbose"])
            // Hooks and MCP servers in the repository would run commands that nobody approved.
            .args(["--safe-mode", "--setting-sources", "", "--strict-mcp-config"])
            .args(["--permission-mode", "dontAsk", "--tools", TOOLS, "--allowedTools", TOOLS])
            .args(self.model.iter().map(|model| format!("--model={model}")))
            .args(attempt.usd_left.iter().map(|usd| format!("--max-budget-usd={usd}")))
            // Otherwise `@path` in quoted output would pull that file into the prompt.
            .env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
        let mut stream = Stream::default();
        let work = attempt.run(command, SILENCE, &mut |line| {
            for activity in stream.read(line) {
                attempt.report(&activity.replace(&format!("{}/", attempt.workspace), ""));
            }
        })?;
        Ok(stream.conclude(work))
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line {
    Assistant {
        message: Message,
    },
    System(Retry),
    Result(Conclusion),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Message {
    content: Vec<Block>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text {
        text: String,
    },
    ToolUse {
        name: String,
        input: ToolInput,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct ToolInput {
    file_path: Option<String>,
    command: Option<String>,
    pattern: Option<String>,
}

/// The one system event of interest; the others lack these fields.
#[derive(Deserialize)]
struct Retry {
    attempt: Option<u64>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Conclusion {
    is_error: bool,
    result: Option<String>,
    terminal_reason: Option<String>,
    total_cost_usd: Option<f64>,
    #[serde(default)]
    errors: Vec<String>,
}

#[derive(Default)]
struct Stream {
    has_answered: bool,
    conclusion: Option<Conclusion>,
    /// The last line that was no event, which is where a failure to start is explained.
    complaint: Option<String>,
}

impl Stream {
    /// Takes in one line, and returns what it says the agent is doing.
    fn read(&mut self, line: &[u8]) -> Vec<String> {
        match serde_json::from_slice(line) {
            Ok(Line::Assistant { message }) => {
                self.has_answered = true;
                return message.content.into_iter().filter_map(activity).collect();
            }
            Ok(Line::System(Retry { attempt: Some(attempt), error: Some(error) })) => {
                return vec![format!("The model call failed ({error}); retry {attempt}")];
            }
            Ok(Line::Result(conclusion)) => self.conclusion = Some(conclusion),
            Err(_) if !line.trim_ascii().is_empty() => {
                self.complaint = Some(String::from_utf8_lossy(line.trim_ascii()).into())
            }
            _ => {}
        }
        Vec::new()
    }

    fn conclude(self, mut work: Work) -> Work {
        let failed_by_itself = matches!(work.exit, Exit::Code(1..));
        let Some(Conclusion { is_error, result, terminal_reason, total_cost_usd, errors }) = self.conclusion else {
            if failed_by_itself && !self.has_answered {
                work.trouble = Some(self.complaint.unwrap_or_else(|| format!("it {}", work.exit)));
                work.exit = Exit::Unavailable;
            }
            work.reply.cost_usd = None;
            return work;
        };
        work.reply.cost_usd = total_cost_usd;
        if !is_error {
            work.reply.summary = work.reply.summary.or(result);
            return work;
        }
        if terminal_reason.as_deref() == Some("api_error") {
            work.exit = Exit::Unavailable;
        }
        work.trouble = result.into_iter().chain(errors).chain(terminal_reason).next();
        work
    }
}

fn activity(block: Block) -> Option<String> {
    match block {
        Block::Text { text } => Some(text),
        Block::ToolUse { name, input } => {
            Some(format!("{name} {}", input.file_path.or(input.command).or(input.pattern).unwrap_or_default()))
        }
        Block::Other => None,
    }
}

#[cfg(test)]
mod tests {
    use superloop_protocol::WorkerReply;

    use super::*;

    fn replay(recording: &str, exit: Exit) -> (Vec<String>, Work) {
        let path = format!("{}/tests/recordings/claude/{recording}.jsonl", env!("CARGO_MANIFEST_DIR"));
        let mut stream = Stream::default();
        let activity =
            std::fs::read_to_string(path).unwrap().lines().flat_map(|line| stream.read(line.as_bytes())).collect();
        (activity, stream.conclude(Work::new(exit, WorkerReply::default())))
    }

    #[test]
    fn a_finished_turn_gives_its_activity_summary_and_cost() {
        let (activity, work) = replay("worker", Exit::SUCCESS);
        assert_eq!(activity, ["Read /workspace/calc.py", "Edit /workspace/calc.py", "Bash touch made.txt", "Done."]);
        assert_eq!((work.reply.summary.as_deref(), work.reply.cost_usd), (Some("Done."), Some(0.01008)));
    }

    #[test]
    fn a_model_that_cannot_be_reached_stops_the_run() {
        let (activity, work) = replay("http-401", Exit::Code(1));
        assert_eq!(activity[0], "The model call failed (authentication_failed); retry 1");
        assert_eq!(work.exit, Exit::Unavailable);
        assert!(work.trouble.is_some_and(|trouble| trouble.contains("API")));
    }

    #[test]
    fn a_spent_budget_is_charged_and_the_work_still_checked() {
        let (_, work) = replay("budget", Exit::Code(1));
        assert_eq!((work.exit, work.reply.cost_usd), (Exit::Code(1), Some(0.00504)));
    }

    #[test]
    fn an_interrupted_turn_has_no_known_cost() {
        let (_, work) = replay("sigterm", Exit::Interrupted);
        assert_eq!((work.exit, work.reply.cost_usd), (Exit::Interrupted, None));
    }
}
