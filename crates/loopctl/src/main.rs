//! The `loopctl` program: parses flags, calls the runner, renders what comes back.

mod adapters;
mod approval;
mod args;
mod deliver;
mod documents;
mod failure;
mod lessons;
mod listing;
mod operations;
mod progress;
mod render;
mod results;
mod run;
mod serve;
mod skill;
mod startup;
mod study;

use std::process::ExitCode;

use camino::Utf8Path;
use superloop_runner::{Environment, Notary};

use crate::args::{Cli, Command};
use crate::failure::Failure;

fn main() -> ExitCode {
    let Cli { command, cwd, sign_with } = match startup::parse() {
        Ok(cli) => cli,
        Err(code) => return code,
    };
    let (environment, wants_json) = (Environment::from_iter(std::env::vars_os()), command.wants_json());
    let key = sign_with.and_then(|key| camino::absolute_utf8(key).ok());
    let environment = key.into_iter().fold(environment, |environment, key| environment.with(Notary::KEY, key));
    let result = match command {
        Command::Run(args) => run::run(*args, &cwd, &environment),
        Command::Amend(args) => results::amend(args, &cwd, &environment),
        Command::Audit(args) => results::audit(args, &cwd, &environment),
        Command::Deliver(args) => deliver::deliver(&args, &cwd, &environment),
        Command::Result(command) => results::dispatch(command, &cwd, &environment).map(|()| ExitCode::SUCCESS),
        Command::Server(command) => serve::dispatch(command, &cwd, &environment).map(|()| ExitCode::SUCCESS),
        Command::Lesson(command) => lessons::dispatch(command, &cwd).map(|()| ExitCode::SUCCESS),
        Command::Operation(operation) => enter(&cwd).and_then(|()| operations::dispatch(operation, &environment)),
        Command::Document(command) => enter(&cwd).and_then(|()| documents::dispatch(command, &environment)),
    };
    result.unwrap_or_else(|failure| failure.report(wants_json))
}

/// The protocol's commands take every path from the project folder.
fn enter(cwd: &Utf8Path) -> Result<(), Failure> {
    std::env::set_current_dir(cwd).map_err(|error| Failure::io(&format!("enter {cwd}"), &error))
}
