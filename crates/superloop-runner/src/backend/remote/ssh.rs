//! The user's own `ssh`, with one connection for all channels.

use std::process::Command;
use std::time::Duration;

use camino::Utf8PathBuf;

use super::command_script::line_of;
use super::host::{Host, Request};
use super::transport_error::{BRIEFLY, TransportError, Tried, ask};
use super::{HostTraits, REACH};
use crate::sys::environment::Environment;

/// These options override the user's configuration. They disable prompts, and keep the user's keys from agents.
const OPTIONS: [&str; 12] = [
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
    "RequestTTY=no",
    "ConnectTimeout=10",
    "ServerAliveInterval=15",
    "ControlMaster=auto",
    "ControlPersist=60",
    "LogLevel=ERROR",
];
const WHERE: &str = r#"printf "\n%s\n" "${XDG_CACHE_HOME:-$HOME/.cache}/superloop""#;
const TIDY: &str = r#"for exec in "$1"-*/now/trip.sh; do [ -f "$exec" ] && sh "$exec" sweep; done; rm -rf "$1"-* 2> /dev/null || { chmod -R u+rwx "$1"-*; rm -rf "$1"-*; }"#;

pub(super) struct Ssh {
    environment: Environment,
    destination: String,
    socket: Utf8PathBuf,
    /// The remote directory that holds the workspaces.
    root: Utf8PathBuf,
}

impl Ssh {
    pub(super) fn reach(destination: &str, environment: &Environment) -> Tried<Self> {
        let sockets = environment.temporary_dir()?;
        let socket = sockets.join(format!("ssh-{:.8}", uuid::Uuid::new_v4().simple().to_string()));
        let destination = format!("ssh://{destination}");
        let mut ssh = Self { environment: environment.clone(), destination, socket, root: Utf8PathBuf::new() };
        let answer = ask(ssh.shell("", &["sh", "-c", WHERE]), REACH)?;
        ssh.root = answer.lines().last().unwrap_or_default().into();
        if ssh.root.is_absolute() {
            Ok(ssh)
        } else {
            Err(TransportError::Lasting(format!("failed to start a shell; the host replied: {answer}")))
        }
    }

    fn ssh(&self) -> Command {
        let mut command = self.environment.command("ssh");
        command
            .args(OPTIONS.iter().flat_map(|option| ["-o", option]))
            .arg("-S")
            .arg(self.socket.as_str().replace('%', "%%"));
        command
    }
}

impl Host for Ssh {
    const TRAITS: HostTraits = HostTraits { is_boxed: false, is_standing: true };

    fn directory(&self, place: &str) -> Utf8PathBuf {
        self.root.join(place)
    }

    fn open(&self, _: &Request<'_>) -> Tried<String> {
        Ok(String::new())
    }

    fn shell(&self, _: &str, words: &[&str]) -> Command {
        let mut command = self.ssh();
        // The script then leads the session, and can signal all of it.
        command.args(["--", &self.destination, &format!("exec {}", line_of(words))]);
        command
    }

    fn close(&self, _: &str) {}

    fn tidy(&self, owner: &str) -> Tried<()> {
        ask(self.shell("", &["sh", "-c", TIDY, "sh", self.root.join(owner).as_str()]), BRIEFLY).map(drop)
    }
}

impl Drop for Ssh {
    fn drop(&mut self) {
        let mut command = self.ssh();
        command.args(["-O", "exit", "--", &self.destination]);
        let _may_be_closed = ask(command, Duration::from_secs(2));
    }
}
