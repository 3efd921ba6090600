//! Runs the real binary with a cleared environment, a scratch HOME and no agent on its PATH.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// The only programs that a test can reach, unless it lends more.
const TOOLS: &str = "git sh cat chmod cp env grep head ln ls mkdir mkfifo mv rm sed seq sleep touch tr wc yes";

pub(crate) struct TestEnv {
    _scratch: TempDir,
    /// Scripts know it as `$ROOT`, a place outside project and workspaces to leave notes in.
    pub(crate) root: PathBuf,
    pub(crate) project: PathBuf,
    pub(crate) variables: Vec<(String, String)>,
}

impl TestEnv {
    /// An empty folder, with a space and non-ASCII in its path.
    pub(crate) fn folder() -> Self {
        let scratch = TempDir::new().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let env = Self { _scratch: scratch, project: root.join("my prøject"), root, variables: Vec::new() };
        for dir in [&env.project, &env.root.join("home"), &env.root.join("bin")] {
            fs::create_dir(dir).unwrap();
        }
        env.lend(TOOLS);
        env
    }

    /// A repository with one commit, in which `answer` holds 41. Git has no identity.
    pub(crate) fn repository() -> Self {
        let env = Self::folder();
        env.sh("git init -q -b main && echo 41 > answer");
        env.commit();
        env
    }

    /// Puts some of the machine's programs on the PATH.
    pub(crate) fn lend(&self, programs: &str) {
        for program in programs.split(' ') {
            let found = installed(program).unwrap_or_else(|| panic!("these tests need `{program}` on PATH"));
            symlink(found, self.root.join("bin").join(program)).unwrap();
        }
    }

    /// The toolchain needs its own PATH, so each command must name its worker, that no agent be looked for.
    pub(crate) fn lend_cargo(&mut self) {
        let toolchain = Path::new(env!("CARGO")).parent().unwrap();
        self.set("PATH", format!("{}:{}", toolchain.display(), std::env::var("PATH").unwrap()));
    }

    pub(crate) fn install(&self, program: &str, script: &str) {
        let path = self.root.join("bin").join(program);
        fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<String>) {
        self.variables.push((name.into(), value.into()));
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.project).stdin(Stdio::null());
        command.env("HOME", self.root.join("home")).env("PATH", self.root.join("bin")).env("ROOT", &self.root);
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("LOOPCTL", env!("CARGO_BIN_EXE_loopctl"));
        command.env("SUPERLOOP_WORKSPACES", self.root.join("home/.local/state/superloop/workspaces"));
        // Otherwise the backend would depend on the kernel, and Landlock would keep scripts from leaving notes.
        if !self.root.join("bin/bwrap").exists() {
            command.env("SUPERLOOP_BACKEND", "local");
        }
        command.envs(self.variables.iter().cloned());
        command
    }

    /// Runs a script in the project, which must succeed, and returns its trimmed output.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        Ran::from(self.command("/bin/sh").args(["-ec", script]).output().unwrap()).exits(0).stdout.trim_end().to_owned()
    }

    pub(crate) fn commit(&self) {
        self.sh("git add -A && git -c user.name=Test -c user.email=test@example.com commit -qm work");
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// A file under `$ROOT`.
    #[track_caller]
    pub(crate) fn note(&self, name: &str) -> String {
        fs::read_to_string(self.root.join(name)).unwrap()
    }

    pub(crate) fn spawn(&self, args: &[&str]) -> Child {
        let mut command = self.command(env!("CARGO_BIN_EXE_loopctl"));
        command.args(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub(crate) fn loopctl(&self, args: &[&str]) -> Ran {
        self.spawn(args).into()
    }

    /// That a command line of either program parses. With `--help` last, nothing is carried out.
    #[track_caller]
    pub(crate) fn accepts(&self, words: &[&str]) {
        let program = if words[0] == "loopd" { env!("CARGO_BIN_EXE_loopd") } else { env!("CARGO_BIN_EXE_loopctl") };
        let parsed = self.command(program).args(&words[1..]).arg("--help").output().unwrap();
        assert!(parsed.status.success(), "{words:?}: {}", String::from_utf8_lossy(&parsed.stderr));
    }

    /// Runs the loop `job` with one check and a command agent.
    pub(crate) fn run(&self, check: &str, worker: &str, more: &[&str]) -> Ran {
        self.start(check, worker, more).into()
    }

    pub(crate) fn start(&self, check: &str, worker: &str, more: &[&str]) -> Child {
        let args = ["run", "Make the answer 42", "--name", "job", "--json", "--verify", check, "--agent-cmd", worker];
        self.spawn(&[&args, more].concat())
    }

    /// Waits until a script has written a whole line to this note.
    pub(crate) fn await_note(&self, name: &str) -> String {
        wait_until(name, || fs::read_to_string(self.root.join(name)).is_ok_and(|text| text.ends_with('\n')));
        self.note(name)
    }

    /// All that a run must leave as it found it.
    pub(crate) fn checkout(&self) -> String {
        self.sh("git --no-optional-locks status --porcelain=v2 --branch --show-stash -uall; git diff; git ls-files -s")
    }
}

pub(crate) const IS_42: &str = "grep -qx 42 answer";
pub(crate) const FIX: &str = "echo 42 > answer";

/// A command agent that keeps its briefs as `$ROOT/ROLE-N`, and gives these replies in turn, then the last for ever.
pub(crate) fn replying(env: &TestEnv, role: &str, replies: &[Value]) -> String {
    env.write(&format!("../{role}.replies"), replies.iter().map(|reply| format!("{reply}\n")).collect::<String>());
    let script = format!(
        "echo >> $ROOT/{role}.turns; n=$(($(wc -l < $ROOT/{role}.turns))); cat > $ROOT/{role}-$n
        head -n $n $ROOT/{role}.replies | sed -n '$p' > $SUPERLOOP_REPLY"
    );
    env.install(role, &script);
    role.to_owned()
}

/// An evaluator that passes the work, and gives this ruling on each concern.
pub(crate) fn ruling(accept: bool) -> String {
    format!(
        r#"rulings=$(sed -n 's/^ *"id": \(".*"\).*/{{"id": \1, "accept": {accept}, "reason": "It says 42"}},/p' "$SUPERLOOP_CONCERNS")
        echo "{{\"verdict\": \"pass\", \"rulings\": [${{rulings%,}}]}}" > "$SUPERLOOP_REPLY""#
    )
}

pub(crate) fn installed(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|dir| dir.join(program)).find(|path| path.is_file())
}

pub(crate) fn repository_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The deadline only keeps a broken build from hanging.
#[track_caller]
pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl From<Child> for Ran {
    fn from(child: Child) -> Self {
        child.wait_with_output().unwrap().into()
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Both streams, with what varies between runs masked.
    pub(crate) fn transcript(&self) -> String {
        let is_time =
            |word: &str| word.trim_matches(['(', ')', ',']).strip_suffix('s').is_some_and(|n| n.parse::<f64>().is_ok());
        let mask = |line: &str| {
            line.split(' ').map(|word| if is_time(word) { "[time]" } else { word }).collect::<Vec<_>>().join(" ")
        };
        self.stderr.lines().chain(self.stdout.lines()).map(|line| mask(line) + "\n").collect()
    }
}
