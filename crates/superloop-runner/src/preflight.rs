//! Finds out, on the starting files, whether a check could ever pass.

use camino::Utf8Path;
use superloop_core::{Check, headline, missed_path, missing_tool};
use superloop_protocol::Exit;

use crate::Environment;
use crate::error::{Context, Error, Fault, Result};
use crate::workspace::Workspace;

pub(crate) fn before(check: &Check, workspace: &Workspace<'_>) -> Result<()> {
    vet(&check.name, &workspace.localise(&check.script), &workspace.environment(), Some(&workspace.cwd()))
}

/// Parses `script`, which is how `check` will be run, and looks for its programs from any `cwd`.
pub(crate) fn vet(check: &str, script: &str, environment: &Environment, cwd: Option<&Utf8Path>) -> Result<()> {
    let parsed = environment.command("/bin/sh").args(["-nc", script]).output().cannot("run", "/bin/sh")?;
    if !parsed.status.success() {
        let complaint = headline(&String::from_utf8_lossy(&parsed.stderr), 200);
        return Err(Fault::Syntax { command: headline(check, 200), complaint }.into());
    }
    cwd.and_then(|cwd| missing_program(script, environment, cwd)).map_or(Ok(()), |program| Err(missing(program, check)))
}

/// Returns what the user should know.
pub(crate) fn after(check: &Check, exit: Exit, output: &str, workspace: &Workspace<'_>) -> Result<Vec<String>> {
    if !matches!(exit, Exit::Code(1..)) {
        return Ok(Vec::new());
    }
    if let Some(tool) = missing_tool(&check.script, output) {
        return Err(missing(tool, &check.name));
    }
    let notice =
        |path| format!("The check may need `{path}`, which git ignores; if so, start again with --copy or --setup");
    Ok(missed_path(output, &workspace.left_out()?).into_iter().filter(|_| !check.is_hidden).map(notice).collect())
}

fn missing(program: String, check: &str) -> Error {
    Fault::MissingProgram { program, command: headline(check, 200) }.into()
}

/// The first program that `script` needs and that a shell in this environment cannot find.
pub(crate) fn missing_program(script: &str, environment: &Environment, cwd: &Utf8Path) -> Option<String> {
    superloop_core::required_programs(script).into_iter().find(|program| {
        let lookup = environment.shell(r#"command -v -- "$1""#).arg(program).current_dir(cwd).output();
        lookup.is_ok_and(|lookup| lookup.status.code().is_some_and(|code| code != 0))
    })
}
