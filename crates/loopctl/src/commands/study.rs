//! `loopctl skill evolve` and `loopctl experiment run`.

use std::io::Write;
use std::process::ExitCode;
use std::sync::atomic::Ordering;

use superloop_core::internal::printable;
use superloop_core::optimize::StudyOutcome;
use superloop_runner::Environment;
use superloop_runner::internal::{Study, StudyNote};

use crate::approval::Terminal;
use crate::args::StudyArgs;
use crate::failure::Failure;
use crate::render;
use crate::render::{DIM, WAITING};
use crate::startup::{INTERRUPTED, watch_signals};

pub(crate) fn run(
    new: impl Fn() -> Study<'static>,
    args: &StudyArgs,
    environment: &Environment,
) -> Result<ExitCode, Failure> {
    let signalled = watch_signals().map_err(|error| Failure::io("handle signals", &error))?;
    let execute = |approval: Option<&str>| {
        let mut study = new().settings(args.players.settings()).cancel_on(signalled.clone().into()).on_note(show);
        study = approval.into_iter().fold(study, Study::approve);
        study = args.max_usd.into_iter().fold(study, Study::max_usd);
        study = args.max_stage_usd.into_iter().fold(study, Study::max_stage_usd);
        if args.yes { study.approve_unseen() } else { study }.execute(".".into(), environment)
    };
    let mut report = execute(args.approve.as_deref())?;
    while let Some(question) = &report.question {
        let _ = write!(anstream::stderr(), "\n{}", render::question(question, &report.directory));
        // No call is under way now, so one signal is enough.
        let was_signalled = signalled.swap(true, Ordering::Relaxed);
        if was_signalled || !Terminal::open().is_some_and(|mut terminal| terminal.confirms("\nGo on?")) {
            break;
        }
        signalled.store(false, Ordering::Relaxed);
        report = execute(Some(question.sha256.as_str()))?;
    }
    crate::run::conclude(&render::study(&report), args.json.then_some(&report));
    Ok(ExitCode::from(match report.outcome {
        StudyOutcome::Champion | StudyOutcome::KeptOriginal => 0,
        StudyOutcome::OutOfMoney => 2,
        StudyOutcome::NeedsHuman => 3,
        StudyOutcome::Interrupted => INTERRUPTED,
        _ => 1,
    }))
}

fn show(note: StudyNote<'_>) {
    let line = match note {
        StudyNote::Called { stage, trial, so_far } => {
            format!("{stage}: {}  {DIM}{}{DIM:#}", render::bill(so_far), trial.file_name().unwrap_or_default())
        }
        StudyNote::Warned(text) => format!("{WAITING}warning:{WAITING:#} {}", printable(text)),
        _ => return,
    };
    let _ = writeln!(anstream::stderr(), "{line}");
}
