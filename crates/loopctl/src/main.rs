//! The `loopctl` program: parses flags, calls the runner, renders what comes back.

mod approval;
mod args;
mod commands;
mod failure;
mod help;
mod hints;
mod progress;
mod render;
mod startup;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use camino::Utf8Path;
use superloop_protocol::{ProviderRequest, Source};
use superloop_runner::Environment;
use superloop_runner::internal::{SshSigner, forward_ports, provide_webdriver};

use crate::args::{Cli, Command};
use crate::commands::{deliver, documents, hook, lessons, loopd, operations, results, run, verify};
use crate::failure::Failure;

fn main() -> ExitCode {
    if std::env::args_os().next().is_some_and(|program| Path::new(&program).ends_with("loopd")) {
        return loopd::main();
    }
    let Cli { command, cwd, sign_with } = match startup::parse(help::command()) {
        Ok(cli) => cli,
        Err(code) => return code,
    };
    let (environment, wants_json) = (startup::environment(), command.wants_json());
    let key = sign_with.and_then(|key| camino::absolute_utf8(key).ok());
    let environment = key.into_iter().fold(environment, |environment, key| environment.with(SshSigner::KEY, key));
    let result = match command {
        Command::Run(args) => run::run(*args, &cwd, &environment),
        Command::Verify(args) => verify::verify(&args, &cwd, &environment),
        Command::Hook(command) => hook::dispatch(command, &cwd, &environment).map(|()| ExitCode::SUCCESS),
        Command::Rebase(args) => run::rebase(&args, &cwd, &environment),
        Command::Amend(args) => results::amend(args, &cwd, &environment),
        Command::Audit(args) => results::audit(args, &cwd, &environment),
        Command::Deliver(args) => deliver::deliver(&args, &cwd, &environment),
        Command::Result(command) => results::dispatch(command, &cwd, &environment).map(|()| ExitCode::SUCCESS),
        #[cfg(feature = "server")]
        Command::Server(command) => commands::serve::dispatch(command, &cwd, &environment).map(|()| ExitCode::SUCCESS),
        Command::Lesson(command) => lessons::dispatch(command, &cwd).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => help::completions(shell).map(|()| ExitCode::SUCCESS),
        Command::Provider { .. } => provide(&environment),
        Command::Forward { socket, addresses, command } => {
            forward_ports(&socket, &addresses, &command).map(|never| match never {}).map_err(Failure::from)
        }
        Command::Operation(operation) => enter(&cwd).and_then(|()| operations::dispatch(operation, &environment)),
        Command::Document(command) => enter(&cwd).and_then(|()| documents::dispatch(command, &environment)),
    };
    result.unwrap_or_else(|failure| failure.report(wants_json))
}

fn provide(environment: &Environment) -> Result<ExitCode, Failure> {
    let bytes = Source::bytes_of(io::stdin()).map_err(|error| Failure::io("read the request", &error))?;
    let request = Source::from_bytes("request.json", &bytes)?.parse::<ProviderRequest>()?;
    write!(io::stdout(), "{}", render::json(&provide_webdriver(&request, environment)?))?;
    Ok(ExitCode::SUCCESS)
}

/// The protocol's commands take every path from the project folder.
fn enter(cwd: &Utf8Path) -> Result<(), Failure> {
    std::env::set_current_dir(cwd).map_err(|error| Failure::io(&format!("enter {cwd}"), &error))
}
