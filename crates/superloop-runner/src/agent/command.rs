use std::time::{Duration, Instant};

use superloop_protocol::{Exit, Work};

use super::{Agent, Attempt};
use crate::error::Result;

/// How often a line of output is passed on as activity.
const SAMPLING: Duration = Duration::from_secs(1);

/// Any shell command as a worker.
pub(super) struct CommandAgent {
    pub(super) script: String,
    pub(super) model: Option<String>,
}

impl Agent for CommandAgent {
    fn name(&self) -> String {
        format!("`{}`", superloop_core::headline(&self.script, 60))
    }

    fn work(&self, attempt: &Attempt<'_>) -> Result<Work> {
        let mut command = attempt.environment.shell(&self.script);
        command.envs(self.model.iter().map(|model| ("SUPERLOOP_MODEL", model)));
        let (mut reported, mut last_line) = (None::<Instant>, Vec::new());
        let mut work = attempt.run(command, Duration::MAX, &mut |line| {
            if line.trim_ascii().is_empty() {
                return;
            }
            line.trim_ascii().clone_into(&mut last_line);
            if reported.is_none_or(|at| at.elapsed() >= SAMPLING) {
                attempt.report(&String::from_utf8_lossy(line));
                reported = Some(Instant::now());
            }
        })?;
        if matches!(work.exit, Exit::Code(1..)) && !last_line.is_empty() {
            work.trouble.get_or_insert_with(|| String::from_utf8_lossy(&last_line).into_owned());
        }
        Ok(work)
    }
}
