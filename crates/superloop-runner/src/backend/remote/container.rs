//! Docker or Podman: a container for each command, on a volume for each workspace. Nothing of ours is mounted, so
//! the engine may be on another machine.

use std::process::Command;
use std::time::Duration;

use camino::Utf8PathBuf;
use rustix::process::Resource;
use superloop_protocol::Remote;

use super::host::{Fate, Host, IDLE, Request};
use super::transport_error::{BRIEFLY, TransportError, Tried, ask};
use super::{HostTraits, MEMORY_MB, REACH};
use crate::sys::environment::Environment;
use crate::sys::platform::hard_limit;

/// Podman's usual runtime refuses machines that have both kinds of cgroups.
const PROGRAMS: [&[&str]; 3] = [&["docker"], &["podman"], &["podman", "--runtime", "runc"]];
const DIRECTORY: &str = "/superloop";
/// A volume is owned by root. With all capabilities dropped, root has no other privilege.
const CONFINEMENT: &str = "--read-only --cap-drop ALL --security-opt no-new-privileges --user 0:0 --pids-limit 4096 --tmpfs /tmp:exec,mode=1777";
const PULL: Duration = Duration::from_secs(20 * 60);

pub(super) struct Container {
    program: &'static [&'static str],
    image: String,
    settings: Remote,
    environment: Environment,
}

impl Container {
    /// Finds the first program that can start a container from this image.
    pub(super) fn reach(image: &str, settings: &Remote, environment: &Environment) -> Tried<Self> {
        let mut failures: Vec<(&str, String)> = Vec::new();
        for program in PROGRAMS.into_iter().filter(|program| environment.find_program(program[0]).is_some()) {
            let container =
                Self { program, image: image.into(), settings: settings.clone(), environment: environment.clone() };
            let has_failed = failures.iter().any(|(earlier, _)| *earlier == program[0]);
            match container.fetch_image().map(|()| container.try_out()) {
                Ok(Ok(())) => return Ok(container),
                _ if has_failed => {}
                Ok(Err(problem)) => failures.push((program[0], problem.reason().into())),
                Err(problem) => {
                    failures.push((program[0], problem.reason().into()));
                    // Another runtime would not help.
                    if program[0] == "podman" {
                        break;
                    }
                }
            }
        }
        let failures: Vec<_> = failures.iter().map(|(program, reason)| format!("{program}: {reason}")).collect();
        Err(TransportError::Lasting(if failures.is_empty() {
            "neither `docker` nor `podman` is installed".into()
        } else {
            failures.join("; ")
        }))
    }

    fn fetch_image(&self) -> Tried<()> {
        ask(self.command(&["version"]), REACH / 2)?;
        let pull = |_| ask(self.command(&["pull", "--quiet", &self.image]), PULL);
        ask(self.command(&["image", "inspect", "--format", "{{.Id}}", &self.image]), BRIEFLY).or_else(pull).map(drop)
    }

    fn try_out(&self) -> Tried<()> {
        let mut run = self.confined(&["run", "--rm"], false);
        run.args([&self.image, "-c", "echo works"]);
        // Its exit code cannot be relied on with `--rm`.
        let works = ask(run, BRIEFLY)?.contains("works");
        if works { Ok(()) } else { Err(TransportError::Lasting("the image has no working `sh`".into())) }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.environment.command(self.program[0]);
        command.args(&self.program[1..]).args(arguments);
        command
    }

    fn confined(&self, arguments: &[&str], has_network: bool) -> Command {
        let (mut command, memory) =
            (self.command(arguments), format!("{}m", self.settings.memory_mb.unwrap_or(MEMORY_MB)));
        command.args(CONFINEMENT.split(' ')).args([
            "--memory",
            &memory,
            "--memory-swap",
            &memory,
            "--entrypoint",
            "sh",
        ]);
        command
            .args(self.settings.cpus.map(|cpus| format!("--cpus={cpus}")))
            .args((!has_network).then_some("--network=none"));
        // Podman's default limits are higher than it is allowed to set inside another container.
        for (name, resource, most) in [("nofile", Resource::Nofile, 65_536), ("nproc", Resource::Nproc, 32_768)] {
            command.arg(format!("--ulimit={name}={}", hard_limit(resource).unwrap_or(most).min(most)));
        }
        command
    }

    fn remove_all(&self, listing: &[&str], removal: &[&str], owner: &str) -> Tried<()> {
        let found =
            ask(self.command(&[listing, &["--quiet", "--filter", &format!("name={owner}-")]].concat()), BRIEFLY)?;
        let found: Vec<_> = found.split_whitespace().collect();
        if found.is_empty() { Ok(()) } else { ask(self.command(&[removal, &found].concat()), BRIEFLY).map(drop) }
    }
}

impl Host for Container {
    const TRAITS: HostTraits = HostTraits { is_boxed: true, is_standing: true };

    fn directory(&self, _: &str) -> Utf8PathBuf {
        DIRECTORY.into()
    }

    fn open(&self, Request { name, place, has_network, .. }: &Request<'_>) -> Tried<String> {
        let mut run = self
            .confined(&["run", "--detach", "--name", name, "--volume", &format!("{place}:{DIRECTORY}")], *has_network);
        run.args([&self.image, "-c", IDLE]);
        // If it were cancelled, the container could appear after we have looked for it.
        ask(run, BRIEFLY).map(|_| name.clone()).inspect_err(|_| self.close(name))
    }

    fn shell(&self, berth: &str, words: &[&str]) -> Command {
        self.command(&[&["exec", "--interactive", berth], words].concat())
    }

    fn explain(&self, berth: &str) -> Option<Fate> {
        let state =
            ask(self.command(&["inspect", "--format", "{{.State.OOMKilled}} {{.State.Running}}", berth]), BRIEFLY);
        match state.as_deref().map(str::trim) {
            Ok("true true" | "true false") => Some(Fate::OutOfMemory),
            Ok("false false") => Some(Fate::Gone("its container was stopped".into())),
            Ok(_) => None,
            Err(problem) => Some(Fate::Gone(format!("its container is gone: {}", problem.reason()))),
        }
    }

    fn close(&self, berth: &str) {
        let _is_tidied_later = ask(self.command(&["rm", "--force", "--volumes", berth]), BRIEFLY);
    }

    fn tidy(&self, owner: &str) -> Tried<()> {
        self.remove_all(&["ps", "--all"], &["rm", "--force", "--volumes"], owner)?;
        self.remove_all(&["volume", "ls"], &["volume", "rm"], owner)
    }
}
