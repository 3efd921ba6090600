//! Finds out, on the starting files, whether a check could ever pass.

use camino::Utf8Path;
use superloop_core::Check;
use superloop_core::internal::{headline, missed_path, missing_tool, recipe_in};
use superloop_protocol::{BackendName, Exit};

use super::session::Session;
use crate::error::{CONFINED, Context, Error, ErrorKind, Result};
use crate::sys::environment::Environment;

/// What resolvers and sockets say where there is no network, in lowercase.
const OFFLINE: [&str; 6] =
    ["resolve host", "name resolution", "network is unreachable", "eai_again", "bad address", "no such host"];

pub(crate) fn before(check: &Check, Session { workspace, backend, .. }: &Session<'_>) -> Result<()> {
    let cwd = backend.name().is_native().then(|| workspace.cwd());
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

/// Inspects a check's result on the starting files, and returns any warnings for the user.
pub(crate) fn after(check: &Check, exit: Exit, output: &str, session: &Session<'_>) -> Result<Vec<String>> {
    if !matches!(exit, Exit::Code(1..)) {
        return Ok(Vec::new());
    }
    let backend = session.backend.name();
    if let Some(tool) = missing_tool(&check.script, output) {
        return Err(missing(tool, &check.name, backend));
    }
    let notice =
        |path| format!("The check may need `{path}`, which git ignores; if so, start again with --copy or --setup");
    let missed = missed_path(output, &session.workspace.left_out()?).filter(|_| !check.is_hidden).map(notice);
    let confined = match backend {
        BackendName::Sandbox => output.to_lowercase().contains("read-only file system").then_some(CONFINED),
        _ => (backend.confines() && OFFLINE.iter().any(|words| output.to_lowercase().contains(words)))
            .then_some("Checks have no network there; fetch what they need with --setup, or set `remote.onlineChecks`"),
    };
    Ok(missed.into_iter().chain(confined.map(str::to_owned)).collect())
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
