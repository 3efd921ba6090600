//! `loopctl verify`.

use std::io::{self, Write};
use std::process::ExitCode;

use camino::Utf8Path;
use superloop_core::internal::{fails_gate, salient, without_passes};
use superloop_protocol::SignedReceipt;
use superloop_runner::{Environment, GateVerdict, Verify, VerifyReport};

use super::run::conclude;
use super::{check_writable, write_file};
use crate::args::VerifyArgs;
use crate::failure::Failure;
use crate::progress::Display;
use crate::render;
use crate::startup::{INTERRUPTED, watch_signals};

/// The bytes of a failed check's output that fit on the final screen.
const OUTPUT_LIMIT: usize = 1500;

pub(crate) fn verify(args: &VerifyArgs, cwd: &Utf8Path, environment: &Environment) -> Result<ExitCode, Failure> {
    args.report.iter().try_for_each(|path| check_writable("--report", path))?;
    args.receipt.iter().try_for_each(|path| check_writable("--receipt", path))?;
    let cancel = watch_signals().map_err(|error| Failure::io("handle signals", &error))?.into();
    let display = Display::new();
    let verify = configure(args).cancel_on(cancel).on_event(move |event| display.show_verify(&event));
    let mut report = match verify.execute(cwd, environment) {
        Err(error) if error.code() == "interrupted" => {
            Failure::from(error).report(args.json);
            return Ok(ExitCode::from(INTERRUPTED));
        }
        result => result?,
    };

    if let Some(path) = &args.receipt {
        export_receipt(&mut report, path).map_err(|error| Failure::io(&format!("write {path}"), &error))?;
    }
    if let Some(path) = &args.report {
        write_file(path, render::json(&report))?;
    }
    let output = failing_output(&report);
    if args.markdown {
        // Ignore write errors: the exit code still reports the result.
        let _ = write!(io::stdout(), "{}", render::verification_markdown(&report, output.as_deref()));
    } else {
        conclude(&render::verification(&report, output.as_deref(), cwd), args.json.then_some(&report));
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
    let mut verify = args.revision.as_ref().map_or_else(Verify::working_tree, Verify::revision);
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

fn failing_output(report: &VerifyReport) -> Option<String> {
    if report.outcome != GateVerdict::NotProven {
        return None;
    }
    let failed = report.checks.iter().find(|check| !check.hidden && fails_gate(check) && check.has_failed())?;
    let log = std::fs::read(Utf8Path::new(&report.logs).join(&failed.log)).ok()?;
    Some(salient(without_passes(&String::from_utf8_lossy(&log)).trim(), OUTPUT_LIMIT))
}
