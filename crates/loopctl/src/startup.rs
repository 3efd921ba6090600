//! What both programs do first.

use std::io;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};
use superloop_runner::Environment;

pub(crate) const INTERRUPTED: u8 = 130;

/// The arguments or, once help or a usage error is printed, the exit code. Clap's own would be 2,
/// which here means "not proven" or "not now".
pub(crate) fn parse<T: clap::FromArgMatches>(command: clap::Command) -> Result<T, ExitCode> {
    let help = (std::env::args_os().len() < 2).then(|| "--help".into());
    let matches = command.try_get_matches_from(std::env::args_os().chain(help));
    matches.and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        let _ = error.print();
        if error.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    })
}

/// Returns the process environment, plus the location of the bundled provider for checks.
pub(crate) fn environment() -> Environment {
    let loopctl =
        std::env::current_exe().map(|program| ("SUPERLOOP_LOOPCTL".into(), program.with_file_name("loopctl").into()));
    loopctl.into_iter().chain(std::env::vars_os()).collect()
}

/// The first signal saves the work and stops; a second ends the process at once, which is safe too.
/// Returns whether the first has come.
pub(crate) fn watch_signals() -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, INTERRUPTED.into(), flag.clone())?;
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(flag)
}
