//! `loopctl run`.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use camino::Utf8Path;
use superloop_runner::{Environment, Outcome, Run, Settings};

use crate::args::RunArgs;
use crate::failure::Failure;
use crate::progress::Display;
use crate::render;
use crate::startup::{INTERRUPTED, cancel_on_signals};

pub(crate) fn run(args: RunArgs, cwd: &Utf8Path, environment: &Environment) -> Result<ExitCode, Failure> {
    if let Some(path) = args.report.as_ref().filter(|path| path.is_dir() || !path.with_file_name(".").is_dir()) {
        return Err(Failure::invalid(format!("--report {path}: give a file in a directory that exists")));
    }
    let run = configure(start(&args)?, &args)
        .cancel_on(cancel_on_signals().map_err(|error| Failure::io("handle signals", &error))?);
    let mut display = Display::new();
    let result = run.on_event(|event, state| display.show(event, state)).execute(cwd, environment);
    drop(display);
    let report = result?;

    // The exit code is the result, even if no one is left to read about it.
    let summary = render::summary(&report, cwd);
    let _ = if args.json {
        write!(anstream::stderr(), "\n{summary}").and(write!(io::stdout(), "{}", render::json(&report)))
    } else {
        writeln!(anstream::stderr()).and(write!(anstream::stdout(), "{summary}"))
    };
    if let Some(path) = &args.report {
        std::fs::write(path, render::json(&report)).map_err(|error| Failure::io(&format!("write {path}"), &error))?;
    }
    Ok(ExitCode::from(match report.outcome {
        Outcome::Proven => 0,
        Outcome::NotProven => 2,
        Outcome::NeedsHuman => 3,
        Outcome::Interrupted => INTERRUPTED,
        _ => 1,
    }))
}

fn start<'a>(args: &RunArgs) -> Result<Run<'a>, Failure> {
    if let Some(path) = &args.file {
        return Ok(Run::outline_file(path)?);
    }
    if let Some(target) = args.resume.as_ref().map(Option::as_deref).or(args.loop_dir.as_deref().map(Some)) {
        return Ok(Run::resume(target));
    }
    let goal = match args.goal.as_deref() {
        None if io::stdin().is_terminal() => String::new(),
        None | Some("-") => {
            io::read_to_string(io::stdin()).map_err(|error| Failure::io("read the goal from stdin", &error))?
        }
        Some(goal) => goal.to_owned(),
    };
    match goal.trim_start_matches('\u{feff}').trim() {
        "" => Err(Failure::invalid("there is no goal; give one as an argument or on stdin, or use --file or --resume")),
        goal => Ok(Run::goal(goal)),
    }
}

fn configure<'a>(mut run: Run<'a>, args: &RunArgs) -> Run<'a> {
    run = args.verify.iter().fold(run, Run::verify);
    run = args.setup.iter().fold(run, Run::setup);
    run = args.copy.iter().fold(run, Run::copy);
    run = args.name.iter().fold(run, Run::name);
    run = args.max_iterations.into_iter().fold(run, Run::max_attempts);
    run = args.max_usd.into_iter().fold(run, Run::max_usd);
    run = args.max_time.into_iter().fold(run, Run::max_time);
    run = args.verification_timeout_ms.map(Duration::from_millis).into_iter().fold(run, Run::check_timeout);
    let mut settings = Settings::default();
    (settings.agent, settings.agent_cmd, settings.model) = (args.agent, args.agent_cmd.clone(), args.model.clone());
    run.settings(settings)
}
