//! The `loopctl` program: parses flags, calls the runner, renders what comes back.

mod args;
mod commands;
mod failure;
mod progress;
mod render;
mod run;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use superloop_runner::Environment;

use crate::args::{Cli, Command};

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return explain_usage(&error),
    };
    let environment = Environment::from_iter(std::env::vars_os());
    let wants_json = cli.command.wants_json();
    let result = match cli.command {
        Command::Run(args) => run::run(*args, &cli.cwd, &environment),
        Command::Other(command) => commands::dispatch(command, &cli.cwd, &environment).map(|()| ExitCode::SUCCESS),
    };
    result.unwrap_or_else(|failure| failure.report(wants_json))
}

/// Clap would exit with 2, which here means "not proven".
fn explain_usage(error: &clap::Error) -> ExitCode {
    if error.kind() == clap::error::ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        let _ = write!(anstream::stdout(), "{}", error.render().ansi());
        return ExitCode::SUCCESS;
    }
    let _ = error.print();
    if error.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
