//! The `loopd` program: runs a project's loops when they are due.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use camino::Utf8PathBuf;
use clap::{Args, CommandFactory, Parser, value_parser};
use superloop_protocol::{BackendName, Digest, Persistence, to_value};
use superloop_runner::internal::RemoteExecutor;
use superloop_runner::{Daemon, Environment, Tick, TickStatus};

use crate::startup;

/// Runs a project's loops when they are due
#[derive(Parser)]
#[command(name = "loopd", version, args_override_self = true, max_term_width = 100)]
enum Cli {
    /// Poll the loops, run those that are due, and print a line of JSON for each
    Start(Start),
    /// Run agents and checks for coordinators whose backend is `service`
    Executor {
        /// Where to listen
        #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7433")]
        listen: String,
        /// The key id of a coordinator to accept; a refused coordinator prints its id (repeatable)
        #[arg(long, value_name = "KEY", value_parser = key)]
        allow: Vec<Digest>,
    },
}

#[derive(Args)]
struct Start {
    /// Poll once and exit, with 1 if any loop had an error
    #[arg(long)]
    once: bool,
    /// The directory that holds the loops
    #[arg(long, value_name = "DIR", default_value = Persistence::LOOPS)]
    root: Utf8PathBuf,
    /// Only this loop; with --once, whatever its cadence
    #[arg(long = "loop", value_name = "NAME")]
    only: Option<String>,
    /// The seconds between polls
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = value_parser!(u64).range(1..=3600))]
    poll_seconds: u64,
    /// Run the commands, agents and checks that contracts name; without it, only dry runs happen
    #[arg(long)]
    allow_command: bool,
    /// Run a plain loop's strategy experiment when it is due, with the agents of your settings
    #[arg(long, requires = "allow_command")]
    allow_experiments: bool,
    /// How many loops may run at a time
    #[arg(long, value_name = "N", default_value_t = Daemon::DEFAULT_JOBS as u8, value_parser = value_parser!(u8).range(1..))]
    jobs: u8,
}

fn key(id: &str) -> Result<Digest, &'static str> {
    let is_id = id.len() == 64 && id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    is_id.then(|| Digest::new(id)).ok_or("give the key's whole id, of 64 hexadecimal digits")
}

pub(crate) fn main() -> ExitCode {
    let environment = startup::environment();
    let result = match startup::parse(Cli::command()) {
        Ok(Cli::Start(args)) => start(args, &environment),
        Ok(Cli::Executor { listen, allow }) => execute(&listen, allow, &environment),
        Err(code) => Ok(code),
    };
    result.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {}", superloop_core::internal::printable(&error.to_string()));
        ExitCode::FAILURE
    })
}

fn execute(address: &str, coordinators: Vec<Digest>, environment: &Environment) -> Result<ExitCode, Box<dyn Error>> {
    let (executor, cancel) =
        (RemoteExecutor::bind(address, coordinators, environment)?, startup::watch_signals()?.into());
    let log = |line: &str| drop(writeln!(io::stderr(), "{line}"));
    if executor.backend() == BackendName::Local {
        log("warning: there is no sandbox, so tasks have this account's rights, and can read the executor's key");
    }
    let bound = executor.address()?;
    let address = if bound.ip().is_unspecified() { format!("HOST:{}", bound.port()) } else { bound.to_string() };
    log("Coordinators need these settings:");
    writeln!(io::stdout(), r#"remote: {{service: {{address: "{address}", key: "{}"}}}}"#, executor.key())?;
    executor.serve(&cancel, log);
    Ok(ExitCode::SUCCESS)
}

fn start(args: Start, environment: &Environment) -> Result<ExitCode, Box<dyn Error>> {
    let daemon = Daemon::new(".", environment)
        .root(&args.root)
        .allow_commands(args.allow_command)
        .allow_experiments(args.allow_experiments)
        .jobs(args.jobs.into())
        .cancel_on(startup::watch_signals()?.into());
    let daemon = args.only.iter().fold(daemon, Daemon::only);
    // A closed stdout must not end a run.
    let print = |tick: &Tick| drop(writeln!(io::stdout(), "{}", to_value(tick)));
    if !args.once {
        daemon.serve(Duration::from_secs(args.poll_seconds), |tick| print(&tick))?;
        return Ok(ExitCode::SUCCESS);
    }
    let ticks = daemon.once()?;
    ticks.iter().for_each(print);
    if let (Some(name), []) = (&args.only, &ticks[..]) {
        let _ = writeln!(io::stderr(), "There is no loop {name:?} in {}.", args.root);
    }
    Ok(if ticks.iter().any(|tick| tick.status == TickStatus::Error) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
