//! `loopctl hook`.

use std::io::{self, IsTerminal, Write};

use camino::Utf8Path;
use superloop_core::internal::{HookAnswer, MAX_BLOCKS, headline, printable};
use superloop_runner::Environment;
use superloop_runner::internal::{HookChange, HookEvent, Installation, StopOptions, install_hooks, uninstall_hooks};

use crate::args::HookCommand;
use crate::failure::Failure;
use crate::render::WAITING;
use crate::startup::watch_signals;

pub(crate) fn dispatch(command: HookCommand, cwd: &Utf8Path, environment: &Environment) -> Result<(), Failure> {
    match command {
        HookCommand::Install { agent, verify } => {
            let loopctl = environment.get("SUPERLOOP_LOOPCTL").unwrap_or("loopctl");
            let installation = install_hooks(agent.as_deref(), &verify, loopctl.into(), cwd, environment)?;
            write!(anstream::stdout(), "{}", installed(&installation))?;
        }
        HookCommand::Uninstall { agent } => {
            let changes = uninstall_hooks(agent.as_deref(), cwd, environment)?;
            for HookChange { agent, file, .. } in &changes {
                writeln!(io::stdout(), "Removed the hooks of {agent} from {}", printable(file.as_str()))?;
            }
            if changes.is_empty() {
                writeln!(io::stdout(), "No hook of SuperLoop's was installed.")?;
            }
        }
        HookCommand::Start => {
            let event = read_event()?;
            // The stop hook meets the same fault and reports it, and a prompt must never be held up.
            let _ = event.begin_turn(cwd, environment);
            writeln!(io::stdout(), "{}", event.reply(&HookAnswer::Silent))?;
        }
        HookCommand::Stop { verify, max_time } => {
            let event = read_event()?;
            let cancel = watch_signals().map_err(|error| Failure::io("handle signals", &error))?.into();
            let answer = event.end_turn(&StopOptions { checks: verify, max_time, cancel }, cwd, environment);
            if let HookAnswer::Tell(message) = &answer
                && event.is_cursor()
            {
                writeln!(io::stderr(), "{message}")?;
            }
            writeln!(io::stdout(), "{}", event.reply(&answer))?;
        }
    }
    Ok(())
}

fn read_event() -> Result<HookEvent, Failure> {
    if io::stdin().is_terminal() {
        return Ok(HookEvent::default());
    }
    let input = io::read_to_string(io::stdin()).map_err(|error| Failure::io("read the hook's input", &error))?;
    Ok(HookEvent::parse(&input)?)
}

fn installed(Installation { changes, checks }: &Installation) -> String {
    let mut lines = Vec::new();
    for HookChange { agent, file, note } in changes {
        lines.push(format!("Installed the hooks of {agent} in {}", printable(file.as_str())));
        lines.extend(note.map(|note| format!("  {note}")));
    }
    match checks {
        Ok(checks) => {
            lines.push(format!(
                "In this project, a turn is sent back up to {MAX_BLOCKS} times while one of these fails:"
            ));
            lines.extend(checks.iter().map(|check| format!("  {}", headline(check, 200))));
        }
        Err(error) => {
            let hint = match error.code() {
                "invalid" => Some("name one with `loopctl hook install --verify CMD`".into()),
                "untrusted" => error.hint(),
                _ => None,
            };
            let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
            lines.push(format!(
                "{WAITING}No check runs here yet{WAITING:#}: {}{hint}",
                headline(&error.to_string(), 600)
            ));
        }
    }
    lines.push("In any other project, `loopctl trust` turns them on. `loopctl hook uninstall` removes them.".into());
    lines.join("\n") + "\n"
}
