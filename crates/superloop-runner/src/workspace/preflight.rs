//! Finds out, on the starting files, whether a check could ever pass.

use std::time::Duration;

use camino::Utf8Path;
use superloop_core::Check;
use superloop_core::internal::{headline, missing_tool, recipe_in, unfound_programs};
use superloop_protocol::{BackendName, Snapshot};

use super::obstacle::{self, Obstacle};
use super::session::Session;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::sys::environment::Environment;

pub(crate) fn before(check: &Check, Session { workspace, backend, setup, .. }: &Session<'_>) -> Result<()> {
    // What a confined setup has installed is out of our sight.
    let can_look = backend.name() == BackendName::Local || (backend.name().is_native() && setup.is_empty());
    let cwd = can_look.then(|| workspace.cwd());
    vet(&check.name, &workspace.localise(&check.script), &workspace.environment(), cwd.as_deref())
}

/// Parses `script`, which is how `check` will be run, and looks for its programs from any `cwd`.
pub(crate) fn vet(check: &str, script: &str, environment: &Environment, cwd: Option<&Utf8Path>) -> Result<()> {
    if recipe_in(script).is_some() {
        return Ok(());
    }
    let parsed = environment.command("/bin/sh").args(["-nc", script]).output().cannot("run", "/bin/sh")?;
    if !parsed.status.success() {
        let complaint = headline(&String::from_utf8_lossy(&parsed.stderr), 200);
        return Err(ErrorKind::Syntax { command: headline(check, 200), complaint }.into());
    }
    cwd.and_then(|cwd| missing_program(script, environment, cwd))
        .map_or(Ok(()), |program| Err(missing(program, check, BackendName::Local)))
}

/// Fails if a check has failed on the starting files because of where it ran.
pub(crate) fn after(
    check: &Check,
    output: &str,
    session: &Session<'_>,
    start: &Snapshot,
    timeout: Duration,
) -> Result<()> {
    let backend = session.backend.name();
    let is_only_here =
        |program: &&str| !backend.is_native() && session.workspace.environment().find_program(program).is_some();
    if let Some(tool) =
        missing_tool(&check.script, output).or(unfound_programs(output).find(is_only_here).map(str::to_owned))
    {
        return Err(missing(tool, &check.name, backend));
    }
    let mut found = obstacle::file_mode(output, session);
    if found.is_none() {
        found = obstacle::server(check, output, session)?;
    }
    if found.is_none() {
        found = obstacle::in_output(check, output, session)?;
    }
    // This comes last, as it costs a run of the check.
    if found.is_none() {
        found = obstacle::ignored_file(check, output, session, start, timeout)?;
    }
    found.map_or(Ok(()), |Obstacle { cause, remedy }| {
        Err(ErrorKind::Environment { command: headline(&check.name, 200), cause, remedy }.into())
    })
}

fn missing(program: String, check: &str, backend: BackendName) -> Error {
    let place = if backend.is_native() { String::new() } else { format!(" at {backend}") };
    ErrorKind::MissingProgram { program, place, command: headline(check, 200) }.into()
}

/// The first program that `script` needs and that a shell in this environment cannot find.
pub(crate) fn missing_program(script: &str, environment: &Environment, cwd: &Utf8Path) -> Option<String> {
    superloop_core::internal::required_programs(script).into_iter().find(|program| {
        let lookup = environment.shell(r#"command -v -- "$1""#).arg(program).current_dir(cwd).output();
        lookup.is_ok_and(|lookup| lookup.status.code().is_some_and(|code| code != 0))
    })
}
