//! The first screen of help, and completions for a shell.

use std::io::{self, Write};

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use crate::args::Cli;
use crate::failure::Failure;
use crate::render::BOLD;

/// The commands that get their own line on the first screen of help.
const FIRST: [&str; 9] = ["run", "verify", "hook", "status", "show", "diff", "logs", "apply", "deliver"];
const GROUPS: [(&str, &[&str]); 6] = [
    ("Steer", &["guide", "pause", "resume", "cancel", "amend", "rebase", "part", "item", "goal"]),
    ("Serve", &["serve", "mcp", "token"]),
    ("Maintain", &["audit", "report", "doctor", "close", "clean", "trust", "lesson", "completions"]),
    ("Improve", &["skill", "experiment", "evolve", "approval", "strategy"]),
    ("Plain loops", &["init", "next", "record", "runs", "migrate"]),
    ("Documents", &["proposal", "validate", "check", "schema", "render"]),
];

/// There are too many commands for clap's list to fit a screen.
pub(crate) fn command() -> Command {
    let cli = Cli::command();
    let first = FIRST
        .iter()
        .filter_map(|name| Some(format!("  {BOLD}{name:12}{BOLD:#} {}\n", cli.find_subcommand(name)?.get_about()?)));
    let groups = GROUPS.iter().filter(|(_, names)| cli.find_subcommand(names[0]).is_some());
    let groups = groups.map(|(title, names)| format!("  {:12} {}\n", format!("{title}:"), names.join(", ")));
    let (first, groups): (String, String) = (first.collect(), groups.collect());
    let usage = "loopctl run GOAL --verify CMD\n       loopctl verify [REV]\n       loopctl COMMAND [--cwd DIR] [--sign-with KEY]";
    let last = "`loopctl help COMMAND` shows details, and --version prints the version.";
    let template = format!("{{about}}\n\n{{usage-heading}} {usage}\n\n{first}\n{groups}\n{last}");
    cli.help_template(template)
}

pub(crate) fn completions(shell: Shell) -> Result<(), Failure> {
    // Given a closed pipe, the generator would panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "loopctl", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

#[test]
fn every_command_is_listed() {
    let help = command().render_help().to_string();
    for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        assert!(help.split([' ', ',', '\n']).any(|word| word == command.get_name()), "{}", command.get_name());
    }
}
