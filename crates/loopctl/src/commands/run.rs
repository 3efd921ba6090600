//! `loopctl run` and `loopctl rebase`.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::atomic::Ordering;

use camino::Utf8Path;
use superloop_protocol::Source;
use superloop_runner::internal::read_source;
use superloop_runner::{Decision, Environment, Loop, Outcome, Report, Role, Run, StopCause};

use super::{check_writable, write_file};
use crate::args::{Approval, Limits, RebaseArgs, RunArgs};
use crate::failure::Failure;
use crate::progress::Display;
use crate::startup::{INTERRUPTED, watch_signals};
use crate::{approval, hints, render};

pub(crate) fn run(args: RunArgs, cwd: &Utf8Path, environment: &Environment) -> Result<ExitCode, Failure> {
    args.report.iter().try_for_each(|path| check_writable("--report", path))?;
    let resumed = resumed(&args)?;
    let run = configure(start(&args, resumed.as_ref(), cwd)?, &args);
    if resumed.is_none() && args.after.is_none() && !cwd.exists() {
        let _ = writeln!(anstream::stderr(), "There is no folder {cwd} yet, so it will be created.");
    }
    let report = drive(run, resumed.flatten().as_deref(), cwd, environment)?;
    conclude(&render::summary(&report, cwd), args.json.then_some(&report));
    if let Some(path) = &args.report {
        write_file(path, render::json(&report))?;
    }
    Ok(exit_code(&report))
}

pub(crate) fn rebase(args: &RebaseArgs, cwd: &Utf8Path, environment: &Environment) -> Result<ExitCode, Failure> {
    let target = args.target.name.as_deref();
    let run = Run::rebase(target, args.onto.as_deref()).settings(args.agents.settings());
    let report = drive(limit(run, &args.limits), target, cwd, environment)?;
    conclude(&render::summary(&report, cwd), args.json.then_some(&report));
    Ok(exit_code(&report))
}

/// Executes the run, and resumes it for as long as someone at the terminal answers what stops it.
fn drive(
    run: Run<'static>,
    target: Option<&str>,
    cwd: &Utf8Path,
    environment: &Environment,
) -> Result<Report, Failure> {
    let signalled = watch_signals().map_err(|error| Failure::io("handle signals", &error))?;
    let execute = |run: Run<'static>| -> Result<Report, Failure> {
        let mut display = Display::new();
        let run = run.cancel_on(signalled.clone().into());
        Ok(run.on_event(move |event, state| display.show(event, state)).execute(cwd, environment)?)
    };

    let mut report = execute(run)?;
    loop {
        let target = target.map_or(report.name.to_string(), str::to_owned);
        if let Some(plan) = report.waiting_plan() {
            let estimate = Loop::find(cwd, Some(&target), environment)?.estimate(report.parts.len());
            let _ = write!(anstream::stderr(), "\n{}", render::plan(plan, estimate));
        }
        // There is no work to save now, so one signal is enough.
        if signalled.swap(true, Ordering::Relaxed) {
            break;
        }
        let Some(next) = answered(&report, Run::resume(Some(&target))) else { break };
        signalled.store(false, Ordering::Relaxed);
        report = execute(next)?;
    }
    Ok(report)
}

fn exit_code(report: &Report) -> ExitCode {
    ExitCode::from(match report.outcome {
        Outcome::Proven | Outcome::Idle => 0,
        Outcome::NotProven => 2,
        Outcome::NeedsHuman => 3,
        Outcome::Interrupted => INTERRUPTED,
        _ => 1,
    })
}

/// Asks at the terminal about the plan or the concerns that wait. `None` if nothing waits, or nobody answers.
fn answered(report: &Report, resume: Run<'static>) -> Option<Run<'static>> {
    match report.waiting_plan() {
        Some(plan) => Some(resume.decide(approval::ask(plan)?)),
        None if report.cause == Some(StopCause::NeedsAcceptance) => {
            Some(approval::rule_on(&report.concerns)?.into_iter().fold(resume, Run::rule_on))
        }
        None => None,
    }
}

/// Prints the result. Write errors are ignored, because the exit code still reports it.
pub(crate) fn conclude(summary: &str, json: Option<&impl serde::Serialize>) {
    let _ = match json {
        Some(report) => write!(anstream::stderr(), "\n{summary}").and(write!(io::stdout(), "{}", render::json(report))),
        None => writeln!(anstream::stderr()).and(write!(anstream::stdout(), "{summary}")),
    };
}

/// Returns the loop to resume: the named one, or else the latest.
fn resumed(args: &RunArgs) -> Result<Option<Option<String>>, Failure> {
    let Some(path) = &args.compat.resume_from else {
        return Ok(args.resume.clone().or(args.loop_dir.clone().map(Some)));
    };
    if !path.is_file() {
        return Ok(Some(Some(path.to_string())));
    }
    let name = read_source(path)?.lax().value()?["loop"].as_str().map(str::to_owned);
    let wrong = || Failure::invalid(format!("{path} names no loop; give a file that --report wrote, or use --resume"));
    Ok(Some(Some(name.ok_or_else(wrong)?)))
}

fn start<'a>(args: &RunArgs, resumed: Option<&Option<String>>, cwd: &Utf8Path) -> Result<Run<'a>, Failure> {
    match (resumed, decision(&args.approval), &args.file) {
        (Some(target), decision, _) => {
            return Ok(decision.into_iter().fold(Run::resume(target.as_deref()), Run::decide));
        }
        (None, Some(_), _) => return Err(Failure::invalid("name the plan's loop with --resume NAME")),
        (None, None, Some(path)) => return Ok(Run::file(path, cwd)?),
        (None, None, None) => {}
    }
    let goal = match args.goal.as_deref() {
        None if args.issue.is_some() => return Ok(Run::goal("")),
        Some(goal) if Utf8Path::new(goal).is_file() || cwd.join(goal).is_file() => {
            let path = if Utf8Path::new(goal).is_file() { goal.into() } else { cwd.join(goal) };
            let path = hints::quote(path.as_str());
            return Err(Failure::invalid(format!(
                "the goal is only the name of a file; to do what it says, give --file {path}"
            )));
        }
        None if io::stdin().is_terminal() => String::new(),
        None | Some("-") => {
            let bytes =
                Source::bytes_of(io::stdin()).map_err(|error| Failure::io("read the goal from stdin", &error))?;
            Source::from_bytes("the goal on stdin", &bytes)?.text().to_owned()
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
    run = args.verify_hidden.iter().fold(run, Run::verify_hidden);
    run = args.hide.iter().fold(run, Run::hide);
    run = args.protect.iter().fold(run, Run::protect);
    run = args.allow_edit.iter().fold(run, Run::allow_edit);
    run = args.known_failure.iter().fold(run, Run::known_failure);
    run = args.setup.iter().fold(run, Run::setup);
    run = args.copy.iter().fold(run, Run::copy);
    run = args.flow.iter().fold(run, Run::flow);
    run = args.approval.accept_risk.iter().fold(run, Run::accept_risk);
    run = args.after.iter().fold(run, Run::after);
    run = args.issue.iter().fold(run, Run::issue);
    run = args.name.iter().fold(run, Run::name);
    run = args.compat.context.iter().fold(run, |run, context| run.guide(format!("Context: {context}")));
    if args.no_skills || !args.skill.is_empty() {
        run = run.skills(&args.skill);
    }
    if args.approval.yes {
        run = run.approve_unseen();
    }
    let mut settings = args.agents.settings();
    settings.history = args.compat.history_policy;
    args.agents.on(limit_as_critic_loop(limit(run, &args.limits), args)).settings(settings)
}

fn decision(Approval { approve, revise, reject, .. }: &Approval) -> Option<Decision> {
    let rejection = reject.then_some(Decision::Reject);
    approve.clone().map(Decision::Approve).or(revise.clone().map(Decision::Revise)).or(rejection)
}

fn limit<'a>(mut run: Run<'a>, limits: &Limits) -> Run<'a> {
    run = limits.max_iterations.into_iter().fold(run, Run::max_attempts);
    run = limits.max_usd.into_iter().fold(run, Run::max_usd);
    run = limits.max_tokens.into_iter().fold(run, Run::max_tokens);
    run = limits.max_time.into_iter().fold(run, Run::max_time);
    run = limits.idle_timeout.into_iter().fold(run, Run::idle_timeout);
    run = limits.check_timeout.or(limits.verification_timeout_ms).into_iter().fold(run, Run::check_timeout);
    if let Some(timeout) = limits.agent_timeout {
        run = [Role::Planner, Role::Worker, Role::Evaluator]
            .into_iter()
            .fold(run, |run, role| run.turn_timeout(role, timeout));
    }
    run
}

fn limit_as_critic_loop<'a>(mut run: Run<'a>, RunArgs { limits, compat, .. }: &RunArgs) -> Run<'a> {
    for (role, timeout) in [
        (Role::Planner, compat.brain_timeout_ms),
        (Role::Worker, compat.executor_timeout_ms),
        (Role::Evaluator, compat.evaluator_timeout_ms),
    ] {
        if let Some(timeout) = timeout.or(limits.agent_timeout).or(compat.timeout_ms) {
            run = run.turn_timeout(role, timeout);
        }
    }
    run
}
