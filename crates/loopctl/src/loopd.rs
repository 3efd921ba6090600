//! The `loopd` program: runs a project's loops when they are due.

mod startup;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use camino::Utf8PathBuf;
use clap::{Args, Parser, value_parser};
use superloop_protocol::{Persistence, to_value};
use superloop_runner::{Daemon, Environment, Tick, TickStatus};

/// Runs a project's loops when they are due
#[derive(Parser)]
#[command(name = "loopd", version, args_override_self = true, disable_help_subcommand = true, max_term_width = 100)]
enum Cli {
    /// Look at each loop, run those that are due, and print a line of JSON for each
    Start(Start),
}

#[derive(Args)]
struct Start {
    /// Look once, then exit: with 1 if any loop had an error
    #[arg(long)]
    once: bool,
    /// The directory that holds the loops
    #[arg(long, value_name = "DIR", default_value = Persistence::LOOPS)]
    root: Utf8PathBuf,
    /// Only this loop; with --once, whatever its cadence
    #[arg(long = "loop", value_name = "NAME")]
    only: Option<String>,
    /// How often to look
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = value_parser!(u64).range(1..=3600))]
    poll_seconds: u64,
    /// Run the commands, agents and checks that contracts name; without it, only dry runs happen
    #[arg(long)]
    allow_command: bool,
    /// How many loops may run at a time
    #[arg(long, value_name = "N", default_value_t = Daemon::DEFAULT_JOBS as u8, value_parser = value_parser!(u8).range(1..))]
    jobs: u8,
}

fn main() -> ExitCode {
    match startup::parse() {
        Ok(Cli::Start(args)) => start(args).unwrap_or_else(|error| {
            let _ = writeln!(io::stderr(), "error: {}", superloop_core::printable(&error.to_string()));
            ExitCode::FAILURE
        }),
        Err(code) => code,
    }
}

fn start(args: Start) -> Result<ExitCode, Box<dyn Error>> {
    let daemon = Daemon::new(".".into(), &Environment::from_iter(std::env::vars_os()))
        .root(&args.root)
        .allow_commands(args.allow_command)
        .jobs(args.jobs.into())
        .cancel_on(startup::watch_signals()?.into());
    let daemon = args.only.iter().fold(daemon, Daemon::only);
    // Losing its reader must not end a run.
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
