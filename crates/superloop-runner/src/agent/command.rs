use std::io::Read;
use std::time::{Duration, Instant};

use superloop_core::internal::headline;
use superloop_protocol::{Digest, Exit, ProviderError, Role, Seat, Turn, to_value};

use super::{Agent, Assignment};
use crate::error::{Context, Result};
use crate::programs::reply;
use crate::programs::reply::{Author, REPLY_LIMIT};
use crate::sys::process::{Flow, Supervision};

/// How often a line of output is passed on as activity.
const SAMPLING: Duration = Duration::from_secs(1);
const HOW_TO_REPLY: &str = "
# How to reply

Write one JSON object to the file `$SUPERLOOP_REPLY`. Its schema is in the file `$SUPERLOOP_REPLY_SCHEMA`.
";

/// Any shell command as an agent.
pub(super) struct CommandAgent {
    pub(super) script: String,
    pub(super) model: Option<String>,
}

impl Agent for CommandAgent {
    fn seat(&self, role: Role) -> Seat {
        let model = self.model.as_ref().map(|model| format!(" ({model})")).unwrap_or_default();
        Seat::new(role, title_of(&self.script) + &model)
    }

    fn play(&self, assignment: &Assignment<'_>) -> Result<Turn> {
        let setup = assignment.setup(&[]);
        let brief = setup.write("brief.md", &format!("{}{HOW_TO_REPLY}", assignment.brief))?;
        let schema = setup.write("reply.schema.json", &format!("{:#}\n", reply::schema(assignment.role())))?;
        let concerns = assignment.supervisor.secrets.redact(&format!("{:#}\n", to_value(&assignment.concerns)));
        let concerns = setup.write("concerns.json", &concerns)?;
        let (reply, launch) = (assignment.exchange.join("reply.json"), assignment.launch);
        let mut command = assignment.environment.shell(&self.script);
        command
            .envs([("SUPERLOOP_BRIEF", &brief), ("SUPERLOOP_REPLY", &reply), ("SUPERLOOP_REPLY_SCHEMA", &schema)])
            .env("SUPERLOOP_CONCERNS", &concerns)
            .env_remove("SUPERLOOP_MODEL")
            .envs(self.model.iter().map(|model| ("SUPERLOOP_MODEL", model)))
            .envs(launch.reserve.usd.map(|usd| ("SUPERLOOP_USD_LEFT", usd.to_string())))
            .envs(launch.reserve.tokens.map(|tokens| ("SUPERLOOP_TOKENS_LEFT", tokens.to_string())));

        let (mut reported, mut last_line) = (None::<Instant>, Vec::new());
        let mut watcher = |_, line: &[u8]| {
            line.clone_into(&mut last_line);
            if reported.is_none_or(|at| at.elapsed() >= SAMPLING) {
                assignment.report(&String::from_utf8_lossy(line));
                reported = Some(Instant::now());
            }
            Flow::Continue
        };
        let supervision = Supervision {
            stdin: Some(assignment.input(&brief)?),
            silence: launch.idle_timeout.unwrap_or(Duration::MAX),
            watcher: Some(&mut watcher),
            ..Supervision::new(&assignment.log, launch.timeout, assignment.cancel)
        };
        let mut turn = assignment.turn(assignment.run(command, supervision)?);
        turn.model.clone_from(&self.model);

        let mut json = Vec::new();
        // A link would have the engine read what the sandbox hides.
        if reply.symlink_metadata().is_ok_and(|meta| meta.is_file()) {
            let read =
                std::fs::File::open(&reply).and_then(|file| file.take(REPLY_LIMIT as u64).read_to_end(&mut json));
            turn.problem = read.cannot("read", &reply).err().map(|error| error.to_string());
        }
        if !json.trim_ascii().is_empty() {
            reply::read(&mut turn, &assignment.supervisor.secrets.redact_bytes(&json), Author::Program);
        }
        if matches!(turn.exit, Exit::Code(1..)) && !last_line.is_empty() {
            turn.problem.get_or_insert_with(|| String::from_utf8_lossy(&last_line).into_owned());
        }
        if never_started(&self.script, turn.exit, &String::from_utf8_lossy(&last_line)) {
            turn.provider_error = Some(ProviderError::Broken);
        }
        Ok(turn)
    }
}

/// Whether the script is one command, whose program the shell could not find or run.
fn never_started(script: &str, exit: Exit, last_line: &str) -> bool {
    let is_blamed = |program| last_line.starts_with("sh: ") && last_line.contains(&format!(" {program}: "));
    matches!(exit, Exit::Code(126 | 127))
        && !script.trim().contains([';', '&', '|', '\n'])
        && script.split_whitespace().next().is_some_and(is_blamed)
}

/// Returns a short title that differs for different commands.
pub(super) fn title_of(script: &str) -> String {
    match headline(script, 60) {
        line if line.ends_with('…') => format!("`{line}` #{:.4}", Digest::of_bytes(script.as_bytes())),
        line => format!("`{line}`"),
    }
}
