//! Looks over a project's tools, settings and loops.

mod smoke;

use camino::Utf8Path;
use superloop_core::Clock;
use superloop_core::internal::{LoopStatus, TRANSACTION};
use superloop_protocol::{BackendName, Executor, Lease, Role, Runtime, Seat, Settings};

pub use self::smoke::smoke_test;
use super::finding::Finding;
use crate::agent::{AgentSet, first_installed};
use crate::config::settings;
use crate::config::settings::named_for;
use crate::error::{Error, ErrorKind, Result};
use crate::git::command::Git;
use crate::git::repository::Repository;
use crate::store::{LEASE, Loop, SETTINGS};
use crate::sys::environment::Environment;
use crate::sys::file_store::SystemClock;
use crate::workspace::preflight::missing_program;

/// The Node implementation holds its lock directories for moments.
const STALE_LOCK: std::time::Duration = std::time::Duration::from_secs(5 * 60);

fn failure(subject: &str, error: &Error, otherwise: &str) -> Finding {
    Finding::fault(format!("{subject}: {error}; {}", error.hint().as_deref().unwrap_or(otherwise)))
}

/// Checks the tools and settings for `cwd`, and these loops. Like every command, it finishes what
/// a crash interrupted; it changes nothing else and runs none of the loops' commands.
pub fn diagnose(cwd: &Utf8Path, loops: &[Loop], environment: &Environment) -> Vec<Finding> {
    let mut findings = vec![git(cwd, environment)];
    // Plain loops need no git.
    findings[0].is_fault &= loops.is_empty() || loops.iter().any(|home| home.is_managed().unwrap_or(false));
    findings.push(match team(Settings::default(), &[Role::Worker, Role::Planner, Role::Evaluator], cwd, environment) {
        Ok(Some(seats)) => Finding::fine(format!(
            "settings: the worker of `loopctl run` is {}; only --smoke tells whether it works",
            seats[0].agent
        )),
        Ok(None) => Finding::fine("settings: no agent is installed, so `loopctl run` needs --agent-cmd CMD"),
        Err(error) => failure("settings", &error, "fix that setting"),
    });
    if loops.is_empty() {
        findings.push(Finding::fine("loops: there are none here"));
    }
    for home in loops {
        let named = |finding: Finding| Finding { text: format!("{}: {}", home.name(), finding.text), ..finding };
        findings.extend(examine(home, cwd).into_iter().map(named));
    }
    findings
}

fn git(cwd: &Utf8Path, environment: &Environment) -> Finding {
    let version = Git::at(cwd, environment).supported_version();
    version.map_or_else(|error| failure("git", &error, "install it"), Finding::fine)
}

fn settings_for(given: Settings, cwd: &Utf8Path, environment: &Environment) -> Result<Settings> {
    let cwd = cwd.canonicalize_utf8().unwrap_or(cwd.to_owned());
    let top = Repository::enclosing(&cwd, environment).ok().flatten().map_or(cwd.clone(), |repository| repository.top);
    settings::resolve(given, &cwd, &top, environment)
}

/// Reports which agents would fill these roles, if any is configured or installed.
fn team(given: Settings, roles: &[Role], cwd: &Utf8Path, environment: &Environment) -> Result<Option<Vec<Seat>>> {
    let mut settings = settings_for(given, cwd, environment)?;
    if !settings.worker().names_agent() && first_installed(environment).is_none() {
        return Ok(None);
    }
    let named = settings.clone();
    let backend_of = |role: Role| named_for(role.into(), &named).unwrap_or(BackendName::Local);
    Ok(Some(AgentSet::assemble(roles, Vec::new(), &mut settings, &backend_of, Some(cwd), environment)?.seats()))
}

fn examine(home: &Loop, cwd: &Utf8Path) -> Vec<Finding> {
    let contract = match home.contract() {
        Ok(contract) => contract,
        Err(error) => return vec![failure("contract", &error, "if it was edited after the loop began, undo that")],
    };
    let mut findings = vec![Finding::fine("the contract is valid")];
    findings.extend(contract.warnings().into_iter().map(|warning| Finding {
        is_fault: warning.pointer == "/schedule",
        text: format!("{}: {}", warning.pointer, warning.message),
    }));
    let was_interrupted = home.dir.join(TRANSACTION).exists()
        || home.backup().is_ok_and(|backup| backup.manifest().is_some() && !backup.is_taken());
    match home.loop_status() {
        Ok(loop_status) => {
            findings.extend(was_interrupted.then(|| Finding::fine("what a crash had interrupted is now on record")));
            let checked =
                if loop_status.contract.is_finite() { "its contract, history and evidence" } else { "its contract" };
            findings.push(Finding::fine(format!("the state agrees with {checked}")));
            findings.extend(readiness(home, &loop_status, cwd));
        }
        Err(error) => findings.push(failure("state", &error, "restore that file from a backup, or start a new loop")),
    }
    findings.extend(lease(home));
    let admin = home.dir.with_file_name(".superloop-admin-locks").join(format!("{}.lock", home.name()));
    let locks = [home.dir.join("locks/state-update.lock"), admin];
    for lock in locks.into_iter().flat_map(|lock| [lock.with_extension("lock.acquire"), lock]) {
        if lock
            .metadata()
            .and_then(|meta| meta.modified())
            .is_ok_and(|made| made.elapsed().is_ok_and(|age| age > STALE_LOCK))
        {
            findings.push(Finding::fault(format!("the Node implementation left the lock {lock}; delete it")));
        }
    }
    findings
}

/// Whether the loop could run, and when.
fn readiness(home: &Loop, loop_status: &LoopStatus, cwd: &Utf8Path) -> Vec<Finding> {
    let LoopStatus { contract, state, due, .. } = loop_status;
    if state.is_completed() {
        return vec![Finding::fine("it is completed")];
    }
    let mut findings: Vec<_> =
        loop_status.needs().iter().map(|need| Finding::fine(format!("waits for a human: {need}"))).collect();
    if state.is_paused() && findings.is_empty() {
        let resume = if loop_status.report.is_some() { "run --resume" } else { "resume" };
        findings.push(Finding::fine(format!("it is paused; `loopctl {resume} {}` resumes it", home.name())));
    }
    let is_ours_to_start = matches!(contract.schedule.runtime, Runtime::Cron | Runtime::Custom);
    findings.push(Finding::fine(format!("cadence: {}", due.reason)));
    findings.extend(match &contract.runner {
        None => is_ours_to_start
            .then(|| Finding::fault("it has a schedule but no `runner`; start a new loop whose contract has one")),
        Some(runner) if runner.executor == Executor::Command => {
            let (dir, script) = (cwd.join(&runner.working_directory), runner.command.as_deref().unwrap_or_default());
            let missing =
                |program| Finding::fault(format!("its command needs `{program}`, which is not installed; install it"));
            match dir.is_dir() {
                true => missing_program(script, &home.environment, &dir).map(missing),
                false => Some(Finding::fault(format!(
                    "its command runs in {dir}, which is missing; create it, or start `loopd` elsewhere"
                ))),
            }
        }
        Some(runner) if runner.executor == Executor::Agent => {
            let worker = settings::read(&home.dir.join(SETTINGS), &home.environment)
                .and_then(|earlier| team(earlier, &contract.roles(), home.project(), &home.environment));
            worker
                .and_then(|seats| Ok(seats.ok_or(ErrorKind::NoAgent)?))
                .err()
                .map(|error| failure("worker", &error, "fix that setting"))
        }
        Some(_) => None,
    });
    findings
}

fn lease(home: &Loop) -> Option<Finding> {
    let lease = match home.lease() {
        Ok(lease) => lease?,
        Err(error) => return Some(failure("lease", &error, "delete it")),
    };
    let Lease { pid, hostname, run_id, expires_at, .. } = &*lease;
    let (owner, path) = (format!("process {pid} on {hostname}"), home.path(LEASE));
    Some(match home.owner_lives(&lease) {
        Some(false) => Finding::fault(format!(
            "{owner} died during the run {run_id}; `loopd start --once` charges the run and retires the lease"
        )),
        _ if expires_at.millis() <= SystemClock.now().millis() => Finding::fault(format!(
            "the lease of {owner} expired at {expires_at}; if that process is gone, delete {path}"
        )),
        _ => Finding::fine(format!("{owner} is running it, as {run_id}")),
    })
}
