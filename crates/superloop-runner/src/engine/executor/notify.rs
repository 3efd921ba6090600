//! Runs the user's `notify` command.

use std::io::{self, Seek, Write};
use std::time::Duration;

use superloop_core::internal::headline;
use superloop_core::{Outcome, Report};
use superloop_protocol::{Exit, to_value};

use crate::error::{Context, Result};
use crate::store::Loop;
use crate::sys::cancel::Cancel;
use crate::sys::process::{Supervision, Supervisor};

const PATIENCE: Duration = Duration::from_secs(30);
const LOG: &str = "notify.log";

/// It is the user's own command, so it runs outside any sandbox.
pub(super) fn notify(script: &str, report: &Report, home: &Loop, supervisor: &Supervisor) -> Result<()> {
    // Whoever interrupts a loop knows of it, and the items of a recurring loop have told of themselves.
    let has_ended = matches!(report.outcome, Outcome::Proven | Outcome::NotProven | Outcome::NeedsHuman);
    if report.outcome != Outcome::Error && (!has_ended || report.items.is_some()) {
        return Ok(());
    }
    let json = to_value(report);
    let mut input = tempfile::tempfile().cannot("create", "a temporary file")?;
    writeln!(input, "{json}").and_then(|()| input.rewind()).cannot("write", "a temporary file")?;
    let mut command = home.environment.shell(script);
    command.current_dir(home.project()).envs([
        ("SUPERLOOP_LOOP", home.name()),
        ("SUPERLOOP_OUTCOME", json["outcome"].as_str().unwrap_or_default()),
        ("SUPERLOOP_REASON", &headline(&report.reason, 500)),
    ]);
    let (log, never) = (home.dir.join(LOG), Cancel::default());
    match supervisor.run(command, Supervision { stdin: Some(input), ..Supervision::new(&log, PATIENCE, &never) })? {
        Exit::SUCCESS => Ok(()),
        exit => Err(io::Error::other(format!("it {exit}; see {log}"))).cannot("run", "your `notify` command"),
    }
}
