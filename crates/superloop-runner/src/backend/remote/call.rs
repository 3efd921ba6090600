//! Calls `ssh`, `kubectl` or a container program, with a deadline.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use super::{Tried, Trouble};
use crate::Cancel;

/// For a call that moves no files.
pub(super) const BRIEFLY: Duration = Duration::from_secs(60);

/// A program under way. If it is dropped, it is killed.
pub(super) struct Call {
    program: String,
    child: Child,
    stdout: File,
    stderr: File,
}

pub(super) struct Answer {
    pub(super) code: Option<i32>,
    pub(super) stdout: File,
    /// The end of its error output.
    pub(super) complaint: String,
}

impl Call {
    pub(super) fn start(mut command: Command, stdin: impl Into<Stdio>) -> Tried<Self> {
        let program = command.get_program().display().to_string();
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        // In a group of its own, Ctrl-C cannot stop it halfway through bringing the work back.
        command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).process_group(0);
        let child = command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Trouble::Lasting(format!("`{program}` is not installed")),
            _ => Trouble::Lasting(format!("cannot run `{program}`: {error}")),
        })?;
        Ok(Self { program, child, stdout, stderr })
    }

    /// Closes its input, and waits for it.
    pub(super) fn finish(mut self, patience: Duration, cancel: &Cancel) -> Tried<Answer> {
        drop(self.child.stdin.take());
        let started = Instant::now();
        let status = loop {
            match self.child.try_wait()? {
                Some(status) => break status,
                None if cancel.is_cancelled() => return Err(Trouble::Cancelled),
                None if started.elapsed() > patience => {
                    let complaint = self.complaint()?;
                    let said = if complaint.is_empty() { complaint } else { format!(": {complaint}") };
                    return Err(Trouble::Passing(format!("`{}` had no answer in {patience:.0?}{said}", self.program)));
                }
                None => std::thread::sleep(
                    (started.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(50)),
                ),
            }
        };
        self.stdout.rewind()?;
        let mut complaint = self.complaint()?;
        if complaint.is_empty() {
            complaint = format!("`{}` ended with {status}", self.program);
        }
        Ok(Answer { code: status.code(), stdout: self.stdout.try_clone()?, complaint })
    }

    fn complaint(&mut self) -> io::Result<String> {
        let mut bytes = Vec::new();
        self.stderr.rewind().and_then(|()| (&self.stderr).take(1 << 20).read_to_end(&mut bytes))?;
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        Ok(lines[lines.len().saturating_sub(2)..].join(" "))
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = (kill_process_group(Pid::from_child(&self.child), Signal::KILL), self.child.wait());
        }
    }
}

impl Answer {
    pub(super) fn output(self) -> Tried<File> {
        if self.code == Some(0) { Ok(self.stdout) } else { Err(Trouble::Passing(self.complaint)) }
    }

    pub(super) fn text(self) -> Tried<String> {
        let mut bytes = Vec::new();
        self.output()?.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// What a command prints, if it succeeds in time.
pub(super) fn ask(command: Command, patience: Duration) -> Tried<String> {
    Call::start(command, Stdio::null())?.finish(patience, &Cancel::default())?.text()
}
