//! One module for each group of commands. Each parses its input, calls the runner and prints the result.

pub(crate) mod adapters;
pub(crate) mod deliver;
pub(crate) mod documents;
pub(crate) mod hook;
pub(crate) mod lessons;
pub(crate) mod loopd;
pub(crate) mod operations;
pub(crate) mod results;
pub(crate) mod run;
#[cfg(feature = "server")]
pub(crate) mod serve;
pub(crate) mod skill;
pub(crate) mod study;
pub(crate) mod verify;

use camino::Utf8Path;

use crate::failure::Failure;

fn write_file(path: &Utf8Path, content: impl AsRef<[u8]>) -> Result<(), Failure> {
    let written = std::fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| std::fs::write(path, content));
    written.map_err(|error| Failure::io(&format!("write {path}"), &error))
}

/// Refuses a path that could not be written, before any time is spent on its content.
fn check_writable(flag: &str, path: &Utf8Path) -> Result<(), Failure> {
    if path.is_dir() || !path.with_file_name(".").is_dir() {
        return Err(Failure::invalid(format!("{flag} {path}: give a file in a directory that exists")));
    }
    Ok(())
}
