//! `loopctl verify`.

use std::io::{self, Write};
use std::process::ExitCode;

use camino::Utf8Path;
use superloop_protocol::SignedReceipt;
use superloop_runner::{Environment, GateVerdict, Verify, VerifyReport};

use super::run::conclude;
use super::{check_writable, write_file};
use crate::args::VerifyArgs;
use crate::failure::Failure;
use crate::progress::Display;
use crate::render;
use crate::startup::{INTERRUPTED, watch_signals};

pub(crate) fn verify(args: &VerifyArgs, cwd: &Utf8Path, environment: &Environment) -> Result<ExitCode, Failure> {
    let files = [
        ("--report", &args.report),
        ("--receipt", &args.receipt),
        ("--sarif", &args.sarif),
        ("--annotations", &args.annotations),
    ];
    for (flag, path) in files {
        path.iter().try_for_each(|path| check_writable(flag, path))?;
    }
    // A check that runs the project's pre-commit hooks would otherwise start itself again for ever.
    if args.staged && environment.get("SUPERLOOP_WORKSPACE").is_some() {
        let _ = writeln!(io::stderr(), "Skipped, as SuperLoop is judging these files already.");
        return Ok(ExitCode::SUCCESS);
    }
    let cancel = watch_signals().map_err(|error| Failure::io("handle signals", &error))?.into();
    let display = Display::new();
    let verify = configure(args).cancel_on(cancel).on_event(move |event| display.show_verify(&event));
    let mut report = match verify.execute(cwd, environment) {
        Err(error) if error.code() == "interrupted" => {
            Failure::from(error).report(args.json);
            return Ok(ExitCode::from(INTERRUPTED));
        }
        // Neither a reworded commit nor a first one has anything to be compared with.
        Err(error) if args.staged && args.base.is_none() && matches!(error.code(), "empty-change" | "no-base") => {
            let _ = writeln!(io::stderr(), "Skipped, as {error}.");
            return Ok(ExitCode::SUCCESS);
        }
        result => result?,
    };

    if let Some(path) = &args.receipt {
        export_receipt(&mut report, path).map_err(|error| Failure::io(&format!("write {path}"), &error))?;
    }
    if let Some(path) = &args.report {
        write_file(path, render::json(&report))?;
    }
    if let Some(path) = &args.sarif {
        write_file(path, render::sarif(&report))?;
    }
    if let Some(path) = &args.annotations {
        write_file(path, render::workflow_commands(&report))?;
    }
    match document(args, &report)? {
        // Ignore write errors: the exit code still reports the result.
        Some(document) => drop(write!(io::stdout(), "{document}")),
        None => conclude(&render::verification(&report, cwd), args.json.then_some(&report)),
    }
    Ok(ExitCode::from(match report.outcome {
        GateVerdict::Holds if args.require_proof => {
            let _ = writeln!(io::stderr(), "--require-proof needs a test that fails without the change.");
            3
        }
        GateVerdict::Proven | GateVerdict::Holds => 0,
        GateVerdict::NotProven => 2,
        GateVerdict::NeedsHuman => 3,
    }))
}

fn document(args: &VerifyArgs, report: &VerifyReport) -> Result<Option<String>, Failure> {
    #[cfg(feature = "server")]
    if args.html {
        return Ok(Some(superloop_server::html_verification(report)?));
    }
    Ok(args.markdown.then(|| render::verification_markdown(report)))
}

fn export_receipt(report: &mut VerifyReport, path: &Utf8Path) -> io::Result<()> {
    match &mut report.receipt {
        Some(receipt) => {
            std::fs::copy(&receipt, path)?;
            *receipt = camino::absolute_utf8(path)?.into_string();
        }
        // An earlier run's receipt must not pass for this one's.
        None if is_receipt(path) => std::fs::remove_file(path)?,
        None => {}
    }
    Ok(())
}

fn is_receipt(path: &Utf8Path) -> bool {
    std::fs::read(path).is_ok_and(|bytes| serde_json::from_slice::<SignedReceipt>(&bytes).is_ok())
}

fn configure(args: &VerifyArgs) -> Verify<'static> {
    let mut verify = match &args.revision {
        Some(revision) => Verify::revision(revision),
        None if args.staged => Verify::staged(std::env::var("GIT_INDEX_FILE").ok().map(Into::into)),
        None => Verify::working_tree(),
    };
    verify = args.base.iter().fold(verify, Verify::base);
    verify = args.goal.iter().fold(verify, Verify::goal);
    verify = args.verify.iter().fold(verify, Verify::check);
    verify = args.verify_hidden.iter().fold(verify, Verify::hidden_check);
    verify = args.hide.iter().fold(verify, Verify::hide);
    verify = args.protect.iter().fold(verify, Verify::protect);
    verify = args.allow_edit.iter().fold(verify, Verify::allow_edit);
    verify = args.known_failure.iter().fold(verify, Verify::known_failure);
    verify = args.setup.iter().fold(verify, Verify::setup);
    verify = args.copy.iter().fold(verify, Verify::copy);
    verify = args.offline.iter().copied().fold(verify, Verify::offline);
    verify = args.check_timeout.into_iter().fold(verify, Verify::check_timeout);
    verify = args.accept_risk.iter().fold(verify, Verify::accept_risk);
    if args.require_proof {
        verify = verify.require_proof();
    }
    verify.settings(args.settings())
}
