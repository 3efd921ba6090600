//! Explains a check's failure by where it ran. Its output only raises a suspicion, which is then tried out.

use std::collections::HashSet;
use std::os::unix::fs::FileTypeExt;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use rustix::fs::{Access, access};
use superloop_core::Check;
use superloop_core::internal::{
    Complaint, got_further, has_port_conflict, is_offline, may_do_without, missed_path, names_number, paths_in,
};
use superloop_protocol::{BackendName, Exit, Snapshot};

use super::session::{CheckSetting, Session, output_in};
use crate::backend::Network;
use crate::config::home_paths::credentials;
use crate::error::Result;
use crate::sys::disk::input_of;
use crate::sys::process::Supervision;

const MOST_PATHS_TRIED: usize = 8;
const TRIAL_TIMEOUT: Duration = Duration::from_secs(30);
const CAN_SEE: &str = r#"test -e "$path""#;
const CAN_WRITE: &str = r#"if [ -d "$path" ]; then : > "$path/.superloop-$$" && command -p rm "$path/.superloop-$$"; else : <> "$path"; fi"#;

pub(crate) struct Obstacle {
    pub(crate) cause: String,
    /// The one setting that removes it.
    pub(crate) remedy: String,
}

/// An ignored file that the check says it misses, and with which it gets further.
pub(super) fn ignored_file(
    check: &Check,
    output: &str,
    session: &Session<'_>,
    start: &Snapshot,
    timeout: Duration,
) -> Result<Option<Obstacle>> {
    let mut absent = session.workspace.left_out();
    absent.retain(|path| !session.workspace.top.join(path).exists());
    let Some(path) = missed_path(output, &absent).cloned() else { return Ok(None) };
    let (mut trial, tree, log) = (session.clone(), check.files(), session.workspace.beside("trial.log"));
    trial.copy.push(format!("./{path}"));
    // The workspace must hold nothing of this when the next check runs, so the trial counts as a run of its own.
    if trial.prepare_for_check(&CheckSetting { start, tree, code: tree, script: &check.script }, &log)?.is_some() {
        return Ok(None);
    }
    let exit = trial.shell(&check.script, &trial.holding(tree), Supervision::new(&log, timeout, session.cancel))?;
    let is_cured = exit == Exit::SUCCESS || (matches!(exit, Exit::Code(_)) && got_further(output, &output_in(&log)?));
    Ok(is_cured.then(|| Obstacle {
        cause: format!("it needs `{path}`, which git ignores"),
        remedy: format!(
            "give --copy {}, or --setup CMD if it is built from the sources",
            shlex::try_quote(&path).unwrap_or_default()
        ),
    }))
}

/// A script that the user can run, but that git does not record as executable.
pub(super) fn file_mode(output: &str, session: &Session<'_>) -> Option<Obstacle> {
    let workspace = &session.workspace;
    let is_executable = |path: Utf8PathBuf| path.is_file() && access(path.as_str(), Access::EXEC_OK).is_ok();
    let mut denied = output.lines().filter_map(|line| line.strip_suffix(": Permission denied")?.rsplit(": ").next());
    let checkout = workspace.repository.top.join(&workspace.origin.folder);
    let script =
        denied.find(|path| is_executable(checkout.join(path)) && !is_executable(workspace.cwd().join(path)))?;
    Some(Obstacle {
        cause: format!("`{script}` is executable in your checkout, but not in git"),
        remedy: format!("run: git update-index --chmod=+x {}", shlex::try_quote(script).unwrap_or_default()),
    })
}

/// A server that runs from the checkout, and that the check wants to use or to replace.
pub(super) fn server(check: &Check, output: &str, session: &Session<'_>) -> Result<Option<Obstacle>> {
    let is_refused =
        ["refused", "failed to connect", "eacces", "errno 13"].iter().any(|it| output.to_lowercase().contains(it));
    for port in session.foreign_ports() {
        let is_blocked = (is_refused && (names_number(output, port) || names_number(&check.script, port)))
            || (has_port_conflict(output) && session.may_use(port, &check.script, check.files())?);
        if is_blocked {
            return Ok(Some(Obstacle {
                cause: format!("the server on port {port} runs from your checkout, and must not answer for the work"),
                remedy: "stop it and let the check start its own, or, if it does not run this project's code, start it from another folder".into(),
            }));
        }
    }
    Ok(None)
}

/// A path or a network that the user has, and that the check's backend keeps from it.
pub(crate) fn in_output(check: &Check, output: &str, session: &Session<'_>) -> Result<Option<Obstacle>> {
    match session.backend.name() {
        BackendName::Sandbox | BackendName::Landlock => closed_path(check, output, session),
        backend if session.backend.has_offline_checks() && session.context.network != Network::Denied => {
            Ok(is_offline(output).then(|| Obstacle {
                cause: format!("checks have no network at {backend}"),
                remedy: "fetch what it needs with --setup CMD, or set `remote.onlineChecks: true`".into(),
            }))
        }
        _ => Ok(None),
    }
}

fn closed_path(check: &Check, output: &str, session: &Session<'_>) -> Result<Option<Obstacle>> {
    let (context, mut seen) = (session.holding(check.files()), HashSet::new());
    let is_denied = output.to_lowercase().contains("permission denied") || output.contains("EACCES");
    let suspects = paths_in(output)
        .into_iter()
        .filter(|suspect| seen.insert(*suspect) && !may_do_without(&check.script, suspect.0));
    let suspects = suspects.filter_map(|(path, complaint)| trial_for(path.into(), complaint));
    let ours = [&context.checkout, &context.top];
    let suspects = suspects.filter(|(path, _)| !ours.iter().any(|dir| path.starts_with(dir)));
    for (path, trial) in suspects.take(MOST_PATHS_TRIED) {
        // The path comes from a file, since the sandbox would show an entry of `/tmp` that the command names.
        let stdin = Some(input_of(format!("{path}\n").as_bytes())?);
        let log = session.workspace.beside("trial.log");
        let supervision = Supervision { stdin, ..Supervision::new(&log, TRIAL_TIMEOUT, session.cancel) };
        let exit = session.shell(&format!("read -r path; {trial}"), &context, supervision)?;
        // Landlock shows a socket to which it refuses connections.
        let is_refused = is_socket(&path) && is_denied && session.backend.name() == BackendName::Landlock;
        if matches!(exit, Exit::Code(1..)) || is_refused {
            let verb = if trial == CAN_WRITE { "write to" } else { "reach" };
            return Ok(Some(Obstacle { cause: format!("it may not {verb} {path}"), remedy: opening(&path, session) }));
        }
    }
    Ok(None)
}

fn opening(path: &Utf8Path, session: &Session<'_>) -> String {
    let setting = format!("add `writableByChecks: [{path}]` to ~/.config/superloop/settings.yaml");
    if credentials(&session.workspace.environment()).iter().any(|credential| path.starts_with(credential)) {
        format!("it is hidden on purpose; only if the work's code may read and change it, {setting}")
    } else if session.backend.name() == BackendName::Landlock && session.context.checkout.starts_with(path) {
        "Landlock cannot open it without opening your checkout; install bubblewrap, or give --backend local".into()
    } else {
        format!("{setting}, or give --backend local")
    }
}

/// The path to try, and the script that tries it, if the user could do there what the check complains of.
fn trial_for(path: &Utf8Path, complaint: Option<Complaint>) -> Option<(Utf8PathBuf, &'static str)> {
    match complaint {
        _ if is_socket(path) => Some((path.to_owned(), CAN_SEE)),
        Some(Complaint::Missing) => path.exists().then(|| (path.to_owned(), CAN_SEE)),
        Some(Complaint::Denied) => {
            let existing = path.ancestors().find_map(|ancestor| ancestor.canonicalize_utf8().ok())?;
            // Tests like to name paths such as `/nonexistent` in the errors that they simulate.
            let is_real = existing != "/" && !["/proc", "/sys", "/dev"].iter().any(|dir| existing.starts_with(dir));
            (is_real && access(existing.as_str(), Access::WRITE_OK).is_ok()).then_some((existing, CAN_WRITE))
        }
        None => None,
    }
}

fn is_socket(path: &Utf8Path) -> bool {
    path.metadata().is_ok_and(|meta| meta.file_type().is_socket())
}
