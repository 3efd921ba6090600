//! The protocol's commands on a loop.

use std::io::{self, Write};
use std::process::ExitCode;

use camino::Utf8Path;
use superloop_core::Attribution;
use superloop_core::internal::{headline, printable};
use superloop_protocol::{
    DailySpend, Event, EventKind, ExperimentEntry, ExperimentOutcome, Format, GoalResolution, LedgerEntry,
    PartResolution, Settings, Source,
};
use superloop_runner::internal::{
    Existing, Filing, Migration, SshSigner, Study, diagnose, read_source, save_new, smoke_test,
};
use superloop_runner::{Cancel, Environment, Finding, Loop, Request};

use crate::args::{Create, ExperimentCommand, Named, OnExperiment, Operation, Reopen, Resolve, Rollback, Root};
use crate::commands::study;
use crate::failure::Failure;
use crate::render;
use crate::render::listing;
use crate::startup::{INTERRUPTED, watch_signals};

const TEMPLATE: &str = include_str!("../../skills/superloop/assets/loop.yaml");

pub(crate) fn dispatch(operation: Operation, environment: &Environment) -> Result<ExitCode, Failure> {
    let here = Utf8Path::new(".");
    let find = |named: Named| Loop::find(here, Some(&named.target), environment);
    let all = |Root { root }| root.map_or_else(|| Loop::all(here, environment), |root| Loop::under(&root, environment));
    let open = |on: OnExperiment| Ok::<_, Failure>((find(on.target)?, read_source(&on.experiment)?));
    let text = match operation {
        Operation::Status { root, json } => listing::status(&all(root)?, json),
        Operation::Runs { target, json } => listing::runs(&find(target)?.runs()?, json),
        Operation::Doctor { root, smoke, places, json } => {
            return doctor(&all(root)?, smoke.then(|| places.settings()), json, environment);
        }
        Operation::Next(target) => {
            let next_view = find(target)?.loop_status()?.next_view;
            write!(io::stdout(), "{}", render::json(&next_view))?;
            return Ok(ExitCode::from(if next_view.ok { 0 } else { 2 }));
        }
        Operation::Init { name, from, out, force } => {
            let template = from.map_or_else(|| Ok(Source::new("the template", TEMPLATE)), |path| read_source(&path))?;
            let existing = if force { Existing::Erase } else { Existing::Refuse };
            format!("Initialized {}\n", Loop::init(&name, &template, &out, existing, here, environment)?.directory())
        }
        Operation::Record { target, run } => {
            let home = find(target)?;
            recorded(&home, &home.record(&read_source(&run)?)?)
        }
        Operation::Pause { target, reason } => {
            let home = Loop::find(here, target.name.as_deref(), environment)?;
            let reason = reason.filter(|reason| !reason.is_empty()).unwrap_or("by the user".into());
            let later = if home.send(&Request::Pause { reason: reason.clone() })? {
                ""
            } else {
                "It is being run, so this takes effect when the run under way ends.\n"
            };
            format!("Paused {}: {reason}\n{later}", home.name())
        }
        Operation::Close(target) => {
            let home = find(target)?;
            home.close().map(|()| {
                format!("Closed {}. Its work is kept, and `loopctl run --resume {0}` opens it again\n", home.name())
            })?
        }
        Operation::Resume(target) => {
            let home = find(target)?;
            home.resume().map(|()| format!("Resumed {}\n", home.name()))?
        }
        Operation::Part(Reopen::Reopen { target, id, by }) => {
            let home = find(target)?;
            format!("Reopened {} Part {id}\n{}", home.name(), resolution(&home.reopen_part(&id, by.into())?))
        }
        Operation::Item(Reopen::Reopen { target, id, by }) => {
            let home = find(target)?;
            home.reopen_item(&id, by.into()).map(|()| format!("Reopened {} item {id}\n", home.name()))?
        }
        Operation::Goal(Resolve::Resolve { target, by }) => {
            let home = find(target)?;
            format!("Resolved {} Goal evaluation\n{}", home.name(), resolution(&home.resolve_goal(by.into())?))
        }
        Operation::Evolve { on, approval } => {
            let (home, experiment) = open(on)?;
            approval.iter().try_for_each(|path| SshSigner::new(here, environment)?.check(path))?;
            let approval = approval.map(|path| read_source(&path)).transpose()?;
            evolved(&home, &home.evolve(&experiment, approval.as_ref())?)
        }
        Operation::Approval(Create::Create { on, approver, reason, out }) => {
            let (home, experiment) = open(on)?;
            let ssh_signer = SshSigner::new(here, environment)?;
            save_new(&out, &home.approval(&experiment, &Attribution { actor: approver, reason })?, Format::Json)?;
            ssh_signer.seal(&out)?;
            format!("Wrote approval: {out}\n")
        }
        Operation::Experiment(ExperimentCommand::Run { target, cases, study: args }) => {
            let home = find(target)?;
            return study::run(|| Study::of_strategy(&home, cases.as_deref()), &args, environment);
        }
        Operation::Experiment(ExperimentCommand::Reject { on, by }) => {
            let (home, experiment) = open(on)?;
            let Filing { file, layout, .. } = home.reject(&experiment, by.into())?;
            format!("Rejected the pending experiment: {file}\nUpdated {}\n", home.path(&layout.state))
        }
        Operation::Strategy(Rollback::Rollback { target, to, by }) => {
            let Filing { outcome: version, file, .. } = find(target)?.roll_back(to, by.into())?;
            format!("Restored strategy v{to} as v{version}: {file}\n")
        }
        Operation::Migrate { target, retire_expired_lease } => migrated(find(target)?.migrate(retire_expired_lease)?),
    };
    write!(io::stdout(), "{}", printable(&text))?;
    Ok(ExitCode::SUCCESS)
}

/// With `smoke`, the settings that flags give.
fn doctor(
    loops: &[Loop],
    smoke: Option<Settings>,
    as_json: bool,
    environment: &Environment,
) -> Result<ExitCode, Failure> {
    let (here, mut findings) = (Utf8Path::new("."), Vec::new());
    let mut tell = |finding: Finding| {
        let _ = (!as_json).then(|| write!(io::stdout(), "{}", listing::finding(&finding)));
        findings.push(finding);
    };
    diagnose(here, loops, environment).into_iter().for_each(&mut tell);
    if let Some(given) = smoke {
        let cancel = Cancel::from(watch_signals().map_err(|error| Failure::io("handle signals", &error))?);
        smoke_test(given, here, environment, &cancel, tell)?;
        if cancel.is_cancelled() {
            return Ok(ExitCode::from(INTERRUPTED));
        }
    }
    let _ = as_json.then(|| write!(io::stdout(), "{}", render::json(&findings)));
    Ok(ExitCode::from(u8::from(findings.iter().any(|finding| finding.is_fault))))
}

fn recorded(home: &Loop, Filing { file, state, layout, .. }: &Filing<LedgerEntry>) -> String {
    let DailySpend { runs_today, runtime_minutes_today: minutes, estimated_usd_today: usd, .. } = state.budgets;
    let attention = state.items.iter().filter(|item| item.status.waits_for_human()).map(|item| {
        format!("ATTENTION {} is {}; note it in {}\n", headline(&item.id, 200), item.status, home.path(&layout.inbox))
    });
    format!(
        "Recorded {file}\nUpdated {}\nToday: {runs_today} runs, {minutes} minutes, ${:.2}\n{}",
        home.path(&layout.state),
        usd.unwrap_or(0.0),
        attention.collect::<String>()
    )
}

fn resolution(event: &Event) -> String {
    match &event.kind {
        EventKind::PartReopened(PartResolution { id, evidence_run_id: run, .. })
        | EventKind::GoalResolved(GoalResolution { id, evidence_run_id: run, .. }) => {
            format!("Resolution {id} answers the run {run}\n")
        }
        EventKind::Granted(_) => "It has fresh attempts; `loopctl run --resume` or `loopd` continues it\n".into(),
        _ => String::new(),
    }
}

fn evolved(home: &Loop, Filing { outcome: entry, file, layout, contract, .. }: &Filing<ExperimentEntry>) -> String {
    let ExperimentEntry { outcome, improvement, candidate_version: version, .. } = entry;
    let least = contract.evolving().map_or(0.0, |evolution| evolution.metric.minimum_improvement);
    let advice = match outcome {
        ExperimentOutcome::Promoted => format!("Promoted strategy v{version}: {}", home.path(&layout.strategy)),
        ExperimentOutcome::PendingReview => render::HUMAN_DECIDES.into(),
        ExperimentOutcome::Rejected if (least - 1e-9..least).contains(improvement) => {
            format!(
                "WARN It misses the threshold of {least} only by rounding, for which the protocol makes no allowance"
            )
        }
        _ => "The active strategy stays as it is".into(),
    };
    format!("Experiment {outcome}: {file}\nMeasured improvement: {improvement}\n{advice}\n")
}

fn migrated(Filing { outcome, file, state, contract, .. }: Filing<Migration>) -> String {
    format!(
        "{}: {file}\nGeneration: {}\nContract SHA-256: {}\nStrategy archives anchored: {}\n",
        if outcome == Migration::Done { "Migrated" } else { "Already current" },
        state.generation.unwrap_or_default(),
        contract.digest(),
        state.evolution.and_then(|evolution| evolution.strategy_archives).map_or(0, |anchors| anchors.len()),
    )
}
