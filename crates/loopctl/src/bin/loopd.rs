//! Starts the `loopctl` beside it under the name `loopd`, so that the program is linked and installed only once.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let error = match std::env::current_exe() {
        Ok(own) => Command::new(own.with_file_name("loopctl")).arg0("loopd").args(std::env::args_os().skip(1)).exec(),
        Err(error) => error,
    };
    let _ = writeln!(
        io::stderr(),
        "error: cannot start `loopctl`, which must be in the same directory as `loopd`: {error}"
    );
    ExitCode::FAILURE
}
