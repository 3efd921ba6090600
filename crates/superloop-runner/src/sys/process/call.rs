//! Calls a program that talks to another machine, such as `ssh`, `kubectl` or `gh`, and may never answer.

use std::fs::File;
use std::io;
use std::io::{ErrorKind, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::sys::cancel::Cancel;

/// A program under way. If it is dropped, it is killed.
pub(crate) struct Call {
    program: String,
    child: Child,
    stdin: Option<File>,
    stdout: File,
    stderr: File,
}

pub(crate) struct Answer {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: File,
    /// The end of its error output.
    pub(crate) complaint: String,
}

impl Call {
    /// Without a file, its input stays open until it is finished.
    pub(crate) fn start(mut command: Command, stdin: Option<File>) -> io::Result<Self> {
        let program = command.get_program().display().to_string();
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        command.stdin(stdin.as_ref().map(File::try_clone).transpose()?.map_or_else(Stdio::piped, Stdio::from));
        // In a group of its own, Ctrl-C cannot stop it halfway through bringing the work back.
        command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).process_group(0);
        let child = command.spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound => io::Error::other(format!("`{program}` is not installed")),
            _ => io::Error::other(format!("cannot run `{program}`: {error}")),
        })?;
        Ok(Self { program, child, stdin, stdout, stderr })
    }

    /// Closes the program's input, and waits for it. Fails with `TimedOut` once it has neither read nor written for
    /// `max_wait`, and with `Interrupted` if it is cancelled.
    pub(crate) fn finish(mut self, max_wait: Duration, cancel: &Cancel) -> io::Result<Answer> {
        drop(self.child.stdin.take());
        let (mut since, mut moved) = (Instant::now(), 0);
        let status = loop {
            let positions = self.stdin.iter().chain([&self.stdout]).map(|mut file| file.stream_position());
            let now = positions.sum::<io::Result<u64>>()?;
            if std::mem::replace(&mut moved, now) != now {
                since = Instant::now();
            }
            match self.child.try_wait()? {
                Some(status) => break status,
                None if cancel.is_cancelled() => return Err(ErrorKind::Interrupted.into()),
                None if since.elapsed() > max_wait => {
                    let words = format!("`{}` had no answer in {max_wait:.0?} {}", self.program, self.complaint()?);
                    return Err(io::Error::new(ErrorKind::TimedOut, words.trim_end()));
                }
                None => std::thread::sleep(
                    (since.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(50)),
                ),
            }
        };
        self.stdout.rewind()?;
        let complaint = Some(self.complaint()?).filter(|words| !words.is_empty());
        let complaint = complaint.unwrap_or_else(|| format!("`{}` ended with {status}", self.program));
        Ok(Answer { code: status.code(), stdout: self.stdout.try_clone()?, complaint })
    }

    fn complaint(&self) -> io::Result<String> {
        (&self.stderr).rewind()?;
        let text = text_of(&self.stderr)?;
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
    pub(crate) fn text(&self) -> io::Result<String> {
        text_of(&self.stdout)
    }
}

fn text_of(mut file: &File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map(|_| String::from_utf8_lossy(&bytes).into_owned())
}
