//! A process, and all that it starts.
//!
//! It runs in the process group of a watchdog shell, which waits on a pipe from the engine. When
//! that pipe closes, because the command is over or because the engine was killed, the watchdog
//! kills everything that the command started.

use std::fs::File;
use std::io;
use std::io::Read;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use superloop_protocol::Exit;

use super::Supervised;
use crate::sys::landlock::Restriction;

/// Closing stderr says that the traps are set. Processes that left the group are found by the
/// variable `$1` in their environment, where there is a `/proc`.
const WATCHDOG: &str = r#"
trap '' HUP INT TERM TSTP TTIN TTOU
exec 2>/dev/null
read -r _
for _ in 1 2 3 4 5 6 7 8 9 10; do
    found=$(command -p grep -lsF "$1=" /proc/[0-9]*/environ)
    [ -n "$found" ] || break
    for file in $found; do file=${file#/proc/}; kill -KILL "${file%/environ}"; done
done
kill -KILL 0
"#;

/// A command, and the limits under which it is to start.
pub(crate) struct Restricted {
    pub(crate) command: Command,
    pub(crate) restriction: Restriction,
}

impl From<Command> for Restricted {
    fn from(command: Command) -> Self {
        Self { command, restriction: Restriction::default() }
    }
}

pub(crate) struct Group {
    leader: Watchdog,
    child: Reaped,
}

/// Leaves no zombie, however it is dropped.
struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

impl Group {
    /// The watchdog holds `lock` until it has done its work.
    pub(crate) fn start(command: impl Into<Restricted>, lock: &File) -> io::Result<Self> {
        let Restricted { mut command, restriction } = command.into();
        let marker = new_marker();
        let leader = Watchdog::start(&marker, lock)?;
        let child = restriction.spawn(command.env(marker, "1").process_group(leader.group().as_raw_pid()))?;
        Ok(Self { leader, child: Reaped(child) })
    }
}

impl Supervised for Group {
    type End = Exit;

    fn has_ended(&mut self) -> io::Result<bool> {
        Ok(self.child.0.try_wait()?.is_some())
    }

    fn ask_to_stop(&mut self) {
        let _ = kill_process_group(self.leader.group(), Signal::TERM);
    }

    fn end(mut self) -> io::Result<Exit> {
        drop(self.leader);
        let _ = self.child.0.kill();
        let status = self.child.0.wait()?;
        Ok(status.code().map_or_else(|| Exit::Signal(status.signal().unwrap_or(0)), Exit::Code))
    }
}

/// The name of a variable by which all the descendants of one process are known.
pub(crate) fn new_marker() -> String {
    format!("SUPERLOOP_PROCESS_{}", uuid::Uuid::new_v4().simple())
}

struct Watchdog(Child);

impl Watchdog {
    fn start(marker: &str, lock: &File) -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHDOG, "superloop-watchdog", marker]).env_clear().current_dir("/").process_group(0);
        let mut watchdog =
            Self(command.stdin(Stdio::piped()).stdout(lock.try_clone()?).stderr(Stdio::piped()).spawn()?);
        if let Some(mut until_ready) = watchdog.0.stderr.take() {
            until_ready.read_to_end(&mut Vec::new())?;
        }
        Ok(watchdog)
    }

    fn group(&self) -> Pid {
        Pid::from_child(&self.0)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // A command can stop its whole group. Waiting closes the pipe.
        let _ = kill_process_group(self.group(), Signal::CONT);
        let _ = self.0.wait();
    }
}
