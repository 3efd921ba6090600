//! `loopctl deliver`.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use camino::Utf8Path;
use serde_json::json;
use superloop_core::internal::{CiStatus, headline, named, printable};
use superloop_protocol::PullRequest;
use superloop_runner::internal::{Ci, Delivery, SshSigner};
use superloop_runner::{Cancel, Environment, Loop};

use crate::approval::Terminal;
use crate::args::DeliverArgs;
use crate::failure::Failure;
use crate::render::{BAD, GOOD, WAITING};
use crate::startup::{INTERRUPTED, watch_signals};
use crate::{hints, render};

/// How long a confirmation at the terminal stays valid.
const AT_ONCE: Duration = Duration::from_secs(10 * 60);
const COMMITS_SHOWN: usize = 20;

pub(crate) fn deliver(args: &DeliverArgs, cwd: &Utf8Path, environment: &Environment) -> Result<ExitCode, Failure> {
    let home = Loop::find(cwd, args.target.name.as_deref(), environment)?;
    let delivery = home.delivery(&args.remote)?;
    let tell = |text: String| {
        drop(if args.json { writeln!(anstream::stderr(), "{text}") } else { writeln!(anstream::stdout(), "{text}") })
    };
    let finish = |result, code| {
        // Ignore write errors: the exit code still reports the result.
        let _ = args.json.then(|| write!(std::io::stdout(), "{}", render::json(&result)));
        Ok(ExitCode::from(code))
    };
    let (destination, repository) = (delivery.destination(), &delivery.destination().repository);
    if let files @ [_, ..] = &delivery.uncommitted()?[..] {
        tell(format!("{WAITING}warning:{WAITING:#} The branch includes your uncommitted changes to {}", named(files)));
    }
    let suggest = |hint| tell(render::commands(vec![hint], cwd).concat());
    if let Some(moved) = &home.report()?.base_moved {
        tell(render::base_moved(moved));
        suggest(hints::rebase(home.name()));
    }
    if let Some(valid_for) = args.grant {
        let question = printable(&format!("Let {} be pushed to {destination}, with no further question?", home.name()));
        if environment.get(SshSigner::KEY).is_none()
            && !Terminal::open().is_some_and(|mut terminal| terminal.confirms(&question))
        {
            Failure::invalid("a grant needs human approval: confirm it at a terminal, or sign it with --sign-with KEY")
                .report(args.json);
            return Ok(ExitCode::from(3));
        }
        let expires_at = delivery.grant(valid_for)?;
        tell(printable(&format!("Granted one delivery of {} to {destination}, until {expires_at}", home.name())));
        return finish(json!({ "repository": repository, "expiresAt": expires_at }), 0);
    }

    let description = delivery.description()?;
    let body = description.body();
    let send = || delivery.send(args.base.as_deref(), &description.title, &body);
    let (request, how) = match (send(), delivery.earlier()?) {
        (Err(error), Some(earlier)) if error.code() == "needs-grant" => {
            (earlier, "Nothing was pushed, as it is delivered already")
        }
        (Err(error), None) if error.code() == "needs-grant" => match is_confirmed(&delivery)? {
            true => (delivery.grant(AT_ONCE).and_then(|_| send())?, "Delivered"),
            false => {
                Failure::from(error).report(args.json);
                return Ok(ExitCode::from(3));
            }
        },
        (sent, _) => (sent?, "Delivered"),
    };
    let PullRequest { commit, url, .. } = &request;
    tell(printable(&format!("{how}: {url}")));
    let cancel = Cancel::from(watch_signals().map_err(|error| Failure::io("handle signals", &error))?);
    let ci = args.wait.map(|max_wait| delivery.await_ci(commit, max_wait, &cancel)).transpose()?;
    ci.iter().for_each(|ci| tell(format!("CI on {commit:.12} {}", verdict(ci))));
    if ci.as_ref().is_some_and(|ci| ci.status == CiStatus::Failed) {
        suggest((format!("run \"Fix the failure in CI\" --after {}", home.name()), "the worker gets the job's log"));
    }
    let code = match ci.as_ref().map(|ci| ci.status) {
        None | Some(CiStatus::Passed) => 0,
        _ if cancel.is_cancelled() => INTERRUPTED,
        _ => 2,
    };
    finish(json!({ "repository": repository, "commit": commit, "url": url, "ci": ci }), code)
}

fn is_confirmed(delivery: &Delivery<'_>) -> Result<bool, Failure> {
    let Some(mut terminal) = Terminal::open() else { return Ok(false) };
    let commits = delivery.commits()?;
    let (earlier, shown) = commits.split_at(commits.len().saturating_sub(COMMITS_SHOWN));
    let earlier = (!earlier.is_empty()).then(|| format!("({} earlier ones)", earlier.len()));
    let list: String = earlier.iter().chain(shown).map(|subject| format!("  {}\n", headline(subject, 100))).collect();
    let destination = printable(&delivery.destination().to_string());
    Ok(terminal.confirms(&format!("{list}Push these commits to {destination}, and open a draft pull request?")))
}

fn verdict(Ci { status, jobs, .. }: &Ci) -> String {
    let names: Vec<_> = jobs.iter().filter(|job| job.status == *status).map(|job| headline(&job.name, 80)).collect();
    match (status, names.join(", ")) {
        (CiStatus::Passed, names) => format!("{GOOD}passed{GOOD:#}: {names}"),
        (CiStatus::Failed, names) => format!("{BAD}failed{BAD:#}: {names}"),
        _ if jobs.is_empty() => format!("{WAITING}has not begun{WAITING:#}; some repositories run none on a draft"),
        (_, names) if names.is_empty() => {
            format!("{WAITING}has not passed{WAITING:#}: every job was skipped, as on some drafts")
        }
        (_, names) => format!("{WAITING}has not ended{WAITING:#}: {names}"),
    }
}
