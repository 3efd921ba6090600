//! The commands that read or steer what `loopctl run` began.

use std::io::{self, IsTerminal, Read, Write};
use std::process::ExitCode;

use camino::Utf8Path;
use superloop_core::internal::{SHORT_DIGEST, headline, printable};
use superloop_runner::internal::{Cleaned, Trusted, clean_lost, read_source, trust};
use superloop_runner::{Audit, Environment, Loop, Outcome, Request};

use crate::args::{AmendArgs, AuditArgs, ResultCommand, Target};
use crate::failure::Failure;
use crate::render;
use crate::render::BOLD;
use crate::startup::watch_signals;

pub(crate) fn dispatch(command: ResultCommand, cwd: &Utf8Path, environment: &Environment) -> Result<(), Failure> {
    let find = |target: Target| Loop::find(cwd, target.name.as_deref(), environment);
    let text = match command {
        ResultCommand::Show { target, json: true, .. } => render::json(&find(target)?.report()?),
        ResultCommand::Show { target, mermaid: true, .. } => render::mermaid(&find(target)?.report()?.parts),
        ResultCommand::Report { target, json: true, .. } => render::json(&find(target)?.readiness()?),
        ResultCommand::Report { target, markdown: true, .. } => {
            superloop_core::internal::markdown::readiness(&find(target)?.readiness()?)
        }
        #[cfg(feature = "server")]
        ResultCommand::Report { target, html: true, .. } => superloop_server::html_report(&find(target)?)?,
        ResultCommand::Report { target, .. } => render::readiness(&find(target)?.readiness()?),
        ResultCommand::Clean { name: None } => {
            or_nothing(clean(&Loop::all(cwd, environment)?)? + &clean_all_lost(cwd, environment)?)
        }
        ResultCommand::Clean { name } => or_nothing(clean(&[find(Target { name })?])?),
        ResultCommand::Show { target, .. } => {
            let found = find(target)?;
            let report = found.report()?;
            match report.waiting_plan() {
                Some(plan) => format!(
                    "{}\n{}",
                    render::plan(plan, found.estimate(report.parts.len())),
                    render::summary(&report, cwd)
                ),
                None => render::details(&report, found.directory(), cwd),
            }
        }
        ResultCommand::Diff(target) => return diff(&find(target)?),
        ResultCommand::Logs(target) => return logs(&find(target)?),
        ResultCommand::Apply { target, unproven: false } => render::applied(&find(target)?.apply()?, true),
        ResultCommand::Apply { target, unproven: true } => render::applied(&find(target)?.apply_unproven()?, false),
        ResultCommand::Guide { name, text } => {
            let found = find(Target { name: Some(name) })?;
            found.send(&Request::Guide { text })?;
            "Any later brief will include it.\n".into()
        }
        ResultCommand::Cancel(target) => cancel(&find(target)?)?,
        ResultCommand::Trust => {
            let Trusted { repository, files } = trust(cwd, environment)?;
            let files = files.iter().map(|(path, text)| format!("Trusted {path}, for as long as it says:\n{text}"));
            let checks =
                repository.map(|top| format!("The stop hook and MCP's `verify` may run the checks of {top}.\n"));
            printable(&String::from_iter(files.chain(checks)))
        }
    };
    Ok(write!(anstream::stdout(), "{text}")?)
}

pub(crate) fn amend(args: AmendArgs, cwd: &Utf8Path, environment: &Environment) -> Result<ExitCode, Failure> {
    let found = Loop::find(cwd, args.target.name.as_deref(), environment)?;
    let Some(file) = args.file else {
        return Ok(write!(io::stdout(), "{}", found.outline()?.to_yaml()).map(|()| ExitCode::SUCCESS)?);
    };
    let amendment = found.amend(&read_source(&file)?, args.approve.as_deref())?;
    let (next, code) = match args.approve {
        Some(_) => (format!("It is in force. Continue with `loopctl run --resume {}`.", found.name()), 0),
        None => (format!("To approve it, add --approve {:.SHORT_DIGEST$}", amendment.contract.digest()), 3),
    };
    writeln!(anstream::stdout(), "{}{next}", render::amendment(&amendment))?;
    Ok(ExitCode::from(code))
}

pub(crate) fn audit(args: AuditArgs, cwd: &Utf8Path, environment: &Environment) -> Result<ExitCode, Failure> {
    let audit = args.key.into_iter().fold(Audit::of(args.target.as_deref()), Audit::key);
    let audit = audit.cancel_on(watch_signals().map_err(|error| Failure::io("handle signals", &error))?.into());
    let report = if args.rerun { audit.rerun() } else { audit }.execute(cwd, environment)?;
    // Ignore write errors: the exit code still reports the result.
    let _ = write!(anstream::stdout(), "{}", if args.json { render::json(&report) } else { render::audit(&report) });
    Ok(ExitCode::from(if report.ok { 0 } else { 2 }))
}

fn clean(loops: &[Loop]) -> Result<String, Failure> {
    let mut lines = String::new();
    for found in loops {
        let name = found.name();
        lines += &match found.clean()? {
            Cleaned::Freed => format!("Freed the workspaces of {name}.\n"),
            Cleaned::FreedRefs => format!("Freed the attempts of {name}, whose proven work is on its branch.\n"),
            Cleaned::IsRunning => format!("Kept the workspaces of {name}, which is running.\n"),
            Cleaned::HoldsWork => {
                format!(
                    "Kept the workspaces of {name}, which hold work that only `loopctl run --resume {name}` saves.\n"
                )
            }
            _ => String::new(),
        };
    }
    Ok(lines)
}

fn clean_all_lost(cwd: &Utf8Path, environment: &Environment) -> Result<String, Failure> {
    let lost = clean_lost(cwd, environment)?;
    let freed = lost.freed.iter().map(|name| format!("Freed what {name} left behind.\n"));
    let kept =
        lost.kept.iter().map(|dir| format!("Kept {dir}, which holds unsaved work of a project that has gone.\n"));
    Ok(freed.chain(kept).collect())
}

fn or_nothing(lines: String) -> String {
    if lines.is_empty() { "There is nothing to free.\n".into() } else { lines }
}

fn diff(found: &Loop) -> Result<(), Failure> {
    let (mut patch, mut stdout) = (found.diff()?, io::stdout());
    if !stdout.is_terminal() {
        return Ok(io::copy(&mut patch, &mut stdout).map(drop)?);
    }
    let mut bytes = Vec::new();
    patch.read_to_end(&mut bytes)?;
    Ok(write!(stdout, "{}", printable(&String::from_utf8_lossy(&bytes)))?)
}

fn logs(found: &Loop) -> Result<(), Failure> {
    for log in found.logs()? {
        let bytes = std::fs::read(&log.path).map_err(|error| Failure::io(&format!("read {}", log.path), &error))?;
        let output = printable(&String::from_utf8_lossy(&bytes));
        writeln!(
            anstream::stdout(),
            "{BOLD}== {}: {}{BOLD:#}\n{}",
            log.run,
            headline(&log.title, 200),
            output.trim_end()
        )?;
    }
    Ok(())
}

fn cancel(found: &Loop) -> Result<String, Failure> {
    let outcome = found.report()?.outcome;
    // The next server would resume an interrupted loop.
    if matches!(outcome, Outcome::Running | Outcome::Interrupted) {
        found.send(&Request::Cancel)?;
    }
    let name = found.name();
    Ok(if outcome == Outcome::Running {
        format!("Asked {name} to stop.\n")
    } else {
        format!("{name} is not running.\n")
    })
}
