//! Calls the `git` program.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::io::{BufReader, PipeReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use superloop_protocol::ObjectId;

use crate::error::{Context, ErrorKind, Result};
use crate::sys::disk::input_of;
use crate::sys::environment::Environment;
use crate::sys::parallel::in_parallel;
use crate::sys::platform::is_nearly_full;

/// The user's configuration applies, except where it would run a hook, leave files in their
/// repository, hide part of a tree or lose a commit in a power cut.
const OVERRIDES: [&str; 12] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "core.fsync=committed,reference",
    "core.fsyncMethod=batch",
    "submodule.recurse=false",
    "user.useConfigOnly=true",
    "gc.auto=0",
];

/// The first version with `merge-tree --write-tree`.
const OLDEST: [u32; 2] = [2, 38];

/// Where git runs, and on which repository, files and index.
#[derive(Clone)]
pub(crate) struct Git {
    /// The full path of git, which lets the standard library start it without a fork.
    program: PathBuf,
    environment: Environment,
    cwd: PathBuf,
    lock: Option<Arc<File>>,
    /// Settings besides the [`OVERRIDES`].
    settings: Vec<&'static str>,
}

impl Git {
    /// Git as the user would run it in `cwd`.
    pub(crate) fn at(cwd: impl Into<PathBuf>, environment: &Environment) -> Self {
        let program = environment.find_program("git").unwrap_or("git".into());
        Self {
            program,
            environment: environment.clone().with("LC_ALL", "C"),
            cwd: cwd.into(),
            lock: None,
            settings: Vec::new(),
        }
    }

    pub(crate) fn with(&self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        Self { environment: self.environment.clone().with(variable, value.as_ref()), ..self.clone() }
    }

    pub(crate) fn configured(mut self, setting: &'static str) -> Self {
        self.settings.push(setting);
        self
    }

    /// Returns git's version, and fails if it is too old.
    pub(crate) fn supported_version(&self) -> Result<String> {
        let version = self.call(["version"]).line()?;
        let numbers: Vec<u32> = version.split([' ', '.']).filter_map(|word| word.parse().ok()).collect();
        if numbers[..] >= OLDEST[..] { Ok(version) } else { Err(ErrorKind::OldGit { version, oldest: OLDEST }.into()) }
    }

    /// The same repository, on other files and with an index of our own.
    pub(crate) fn on(&self, files: impl AsRef<Path>, index: impl AsRef<Path>) -> Self {
        let git = self.with("GIT_WORK_TREE", files.as_ref()).with("GIT_INDEX_FILE", index.as_ref());
        Self { cwd: files.as_ref().into(), ..git }
    }

    /// Git outlives a killed engine by a moment. Holding this lock makes the next engine wait.
    pub(crate) fn holding(self, lock: Arc<File>) -> Self {
        Self { lock: Some(lock), ..self }
    }

    pub(crate) fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// Git with none of our overrides, so that the user's hooks apply.
    pub(crate) fn with_hooks(&self) -> Command {
        let mut command = self.environment.command(&self.program);
        command.current_dir(&self.cwd).stdin(Stdio::null());
        command
    }

    pub(crate) fn call<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Call {
        let mut command = self.environment.command(&self.program);
        command.args(OVERRIDES.iter().chain(&self.settings).flat_map(|setting| ["-c", setting])).args(arguments);
        let stdin = self.lock.as_ref().and_then(|lock| lock.try_clone().ok());
        // In a group of its own, Ctrl-C cannot stop it halfway through saving the work.
        command.current_dir(&self.cwd).process_group(0).stdin(stdin.map_or_else(Stdio::null, Stdio::from));
        Call(command)
    }
}

pub(crate) struct Call(Command);

impl Call {
    pub(crate) fn input(mut self, bytes: &[u8]) -> Result<Self> {
        self.0.stdin(input_of(bytes)?);
        Ok(self)
    }

    /// Keeps git in our own process group, where it can ask for a passphrase at the terminal.
    pub(crate) fn in_foreground(mut self) -> Self {
        self.0.process_group(rustix::process::getpgrp().as_raw_nonzero().get());
        self
    }

    /// Sends stdout to a file, for output of any size.
    pub(crate) fn output_to(mut self, file: &File) -> Result<()> {
        self.0.stdout(file.try_clone().cannot("share", "a file with git")?);
        self.run()
    }

    /// Reads stdout as it comes, for output of any size.
    pub(crate) fn read<T: Send>(
        mut self,
        read: impl FnOnce(BufReader<PipeReader>) -> io::Result<T> + Send,
    ) -> Result<T> {
        let (reader, writer) = io::pipe().cannot("create", "a pipe")?;
        self.0.stdout(writer);
        let (read, ran) = in_parallel(|| read(BufReader::new(reader)), || self.run());
        ran.and(read.cannot("read", "git's output"))
    }

    pub(crate) fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub(crate) fn bytes(self) -> Result<Vec<u8>> {
        self.exiting_with(&[0]).map(|output| output.stdout)
    }

    pub(crate) fn line(self) -> Result<String> {
        self.bytes().map(|bytes| line_of(&bytes))
    }

    pub(crate) fn id(self) -> Result<ObjectId> {
        self.line().map(ObjectId::new)
    }

    /// Output that was asked for with `-z`.
    pub(crate) fn paths(self) -> Result<Vec<PathBuf>> {
        self.bytes().map(|bytes| split_paths(&bytes))
    }

    /// Returns the line that git prints, or `None` if git fails.
    pub(crate) fn answer(self) -> Result<Option<String>> {
        self.exiting_with(&[0, 1, 128]).map(|output| output.status.success().then(|| line_of(&output.stdout)))
    }

    pub(crate) fn exiting_with(mut self, codes: &[i32]) -> Result<Output> {
        let _span =
            tracing::trace_span!("git", arguments = ?Vec::from_iter(self.0.get_args().skip(2 * OVERRIDES.len())))
                .entered();
        let output = self.0.output().cannot("run", "`git`, which must be installed")?;
        if output.status.code().is_some_and(|code| codes.contains(&code)) {
            return Ok(output);
        }
        let command = self.0.get_args().step_by(2).find(|word| *word != "-c").unwrap_or_default().display().to_string();
        // Git often leaves the cause out.
        let ours = self.0.get_envs().filter(|(name, _)| *name == "GIT_DIR").filter_map(|(_, dir)| dir.map(Path::new));
        let full = self.0.get_current_dir().into_iter().chain(ours).find(|dir| is_nearly_full(dir));
        let cause = full.map(|dir| format!("; almost no space is left at {}", dir.display())).unwrap_or_default();
        Err(ErrorKind::Git { command, message: line_of(&output.stderr) + &cause }.into())
    }
}

pub(super) fn line_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned()
}

pub(crate) fn split_paths(bytes: &[u8]) -> Vec<PathBuf> {
    bytes.split(|&byte| byte == 0).filter(|path| !path.is_empty()).map(|path| OsStr::from_bytes(path).into()).collect()
}

pub(crate) fn join_paths(paths: &[PathBuf]) -> Vec<u8> {
    paths.iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect()
}

/// Quotes text for git's configuration files and path lists.
pub(crate) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
