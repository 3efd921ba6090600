//! The bubblewrap sandbox: a read-only view of the user's machine, without the files that an agent must not see.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::headline;
use superloop_protocol::Settings;

use super::context::{ExecContext, Network};
use super::mounts::{Layers, Mounts};
use crate::config::home_paths;
use crate::error::{Context, Result};
use crate::programs::of_all_programs;
use crate::sys::disk::{normalise, remove};
use crate::sys::environment::Environment;

/// In a session of its own, it cannot type into the user's terminal. `/run` and `/tmp` hold the
/// sockets of programs that would act for it.
const BASE: &str = "--unshare-all --die-with-parent --new-session --cap-drop ALL \
    --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --tmpfs /run --dir /run/tmp";

pub(super) struct Sandbox {
    program: PathBuf,
    environment: Environment,
    caches: Vec<Utf8PathBuf>,
    layers: Layers,
    writable: Vec<Utf8PathBuf>,
    writable_by_checks: Vec<Utf8PathBuf>,
    credentials: Vec<Utf8PathBuf>,
    /// The variables that the user has named as agents' keys.
    keys: Vec<String>,
    /// The signing key, and every workspace.
    ours: Vec<Utf8PathBuf>,
}

impl Sandbox {
    /// Checks that the sandbox works. The error says why it is unavailable.
    pub(super) fn probe(
        settings: &Settings,
        workspaces: &Utf8Path,
        environment: &Environment,
    ) -> std::result::Result<Self, String> {
        let program = environment.find_program("bwrap").ok_or("bubblewrap (`bwrap`) is not installed")?;
        let ours = [environment.scratch_dir().map_err(|error| error.to_string())?, workspaces.to_owned()];
        let opened = |paths: &[String]| {
            let paths: Vec<_> = paths.iter().map(|path| normalise(path.as_str().into())).collect();
            paths.iter().filter(|path| !path.exists()).for_each(|dir| drop(made(dir)));
            paths
        };
        let mut sandbox = Self {
            program,
            environment: environment.clone(),
            caches: home_paths::caches(environment).iter().filter_map(|dir| made(dir)).collect(),
            layers: Layers::Bubblewrap,
            writable: opened(&settings.writable),
            writable_by_checks: opened(&settings.writable_by_checks),
            credentials: home_paths::credentials(environment),
            keys: settings.keys.clone(),
            ours: ours.iter().filter_map(|dir| made(dir)).collect(),
        };
        let home = workspaces.join(format!("probe-{}", uuid::Uuid::new_v4().simple()));
        let mut tried = sandbox.try_at(&home);
        for layers in [Layers::Unshare, Layers::Empty] {
            if tried.is_err() {
                sandbox.layers = layers;
                tried = sandbox.try_at(&home);
            }
        }
        let _ = remove(&home);
        tried.map(|()| sandbox).map_err(|why| format!("bubblewrap does not work here: {}", headline(&why, 200)))
    }

    fn try_at(&self, home: &Utf8Path) -> std::result::Result<(), String> {
        let top = made(&home.join("files")).ok_or(format!("cannot create {home}"))?;
        let context = ExecContext { top, home: home.to_owned(), ..ExecContext::default() };
        let mut command = self.place(self.environment.shell(":"), &context).map_err(|error| error.to_string())?;
        let output = command.output().map_err(|error| error.to_string())?;
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
    }

    pub(super) fn place(&self, command: Command, context: &ExecContext) -> Result<Command> {
        let variables = command.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let is_withheld = |name: &&str| !(context.is_agent && self.keys.iter().any(|key| key == name));
        let environment = home_paths::credential_variables()
            .filter(is_withheld)
            .fold(Environment::from_iter(variables), Environment::without);
        let environment = outside_run(environment);
        let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
        let command_line = words.join(OsStr::new(" ")).display().to_string();
        let mut agents = Vec::new();
        if context.is_agent {
            agents = home_paths::agents_in(&command_line, &self.writable, &self.environment);
        }

        let mut mounts = Mounts::new(self.layers, &context.home);
        mounts.add(BASE.split(' ').chain((context.network != Network::Denied).then_some("--share-net")));
        let resolver =
            Utf8Path::new("/etc/resolv.conf").canonicalize_utf8().ok().filter(|path| path.starts_with("/run"));
        resolver.iter().for_each(|path| mounts.show(path, false));
        mentioned_in_tmp(&command_line, &environment).iter().for_each(|path| mounts.lend(path));
        self.caches.iter().try_for_each(|cache| mounts.layer(cache))?;
        self.open_writable(&mut mounts, context)?;
        self.open_agent_dirs(&mut mounts, &agents)?;
        let mut covered = self.conceal(&mut mounts, context, &agents)?;
        let reopened = self.open_credentials(&mut mounts, context)?;
        covered.retain(|dir| !reopened.iter().any(|path| dir.starts_with(path)));
        mounts.show(&context.top, context.is_writable);
        context.lent.iter().for_each(|(path, is_writable)| mounts.show(path, *is_writable));
        covered.iter().for_each(|dir| mounts.add(["--remount-ro", dir.as_str()]));
        let cwd = command.get_current_dir().unwrap_or(context.top.as_ref());
        mounts.add([OsStr::new("--chdir"), cwd.as_os_str(), OsStr::new("--")].into_iter().chain(words));
        Ok(mounts.into_command(&self.program, &environment))
    }

    fn is_credential(&self, path: &Utf8Path) -> bool {
        self.credentials.iter().any(|credential| path.starts_with(credential))
    }

    fn is_agents(&self, path: &Utf8Path) -> bool {
        home_paths::agent_dirs(|_| true, &self.environment).iter().any(|dir| path.starts_with(dir))
    }

    /// Opens the user's paths that hold no credentials. A check's writes to a dot directory go to a layer.
    fn open_writable(&self, mounts: &mut Mounts<'_>, context: &ExecContext) -> Result<()> {
        for path in self.writable.iter().filter(|path| !self.is_credential(path) && !self.is_agents(path)) {
            if context.is_agent || !home_paths::is_dot_directory(path, &self.environment) {
                mounts.show(path, true);
            } else if !self.caches.contains(path) {
                mounts.layer(path)?;
            }
        }
        if !context.is_agent {
            self.writable_by_checks.iter().for_each(|path| mounts.show(path, true));
        }
        Ok(())
    }

    /// Only a renewed login reaches the user's own directory. A hook or setting left there would run outside the sandbox.
    fn open_agent_dirs(&self, mounts: &mut Mounts<'_>, agents: &[&str]) -> Result<()> {
        let dirs = home_paths::agent_dirs(|program| agents.contains(&program), &self.environment);
        for dir in dirs.iter().filter_map(|dir| made(dir)) {
            mounts.layer(&dir)?;
            let settings =
                of_all_programs(|program| program.settings).into_iter().filter(|_| self.layers == Layers::Empty);
            let entries = settings
                .map(|name| (name, false))
                .chain(of_all_programs(|program| program.logins).into_iter().map(|name| (name, true)));
            for (name, is_writable) in entries {
                if let Ok(real) = dir.join(name).canonicalize_utf8() {
                    let target = if self.layers == Layers::Empty { dir.join(name) } else { real.clone() };
                    mounts.bind(&real, &target, is_writable);
                }
            }
        }
        Ok(())
    }

    /// Hides the paths that the process must not see, and returns the directories that were covered.
    fn conceal(&self, mounts: &mut Mounts<'_>, context: &ExecContext, agents: &[&str]) -> Result<Vec<Utf8PathBuf>> {
        let empty = context.home.join("empty");
        fs::write(&empty, "").cannot("write", &empty)?;
        let mut others = home_paths::of_other_agents(agents, &self.environment);
        // Some agents keep checkouts in their directory.
        for dir in others.extract_if(.., |dir| context.checkout.starts_with(dir)).collect::<Vec<_>>() {
            let entries = dir.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path());
            others.extend(entries.filter(|entry| !context.checkout.starts_with(entry)));
        }
        let paths = self.credentials.iter().chain(&self.ours).chain(&context.private).chain(&others);
        let mut paths: Vec<_> = paths.filter_map(|path| path.canonicalize_utf8().ok()).collect();
        if context.hides_checkout {
            for sibling in context.siblings.iter().filter(|sibling| sibling.is_dir()) {
                mounts.add(["--tmpfs", sibling.as_str()]);
            }
            mounts.bind(&context.top, &context.checkout, false);
            paths.retain(|path| !path.starts_with(&context.checkout));
        }
        paths.sort();
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
        for path in &paths {
            if path.is_dir() { mounts.add(["--tmpfs", path.as_str()]) } else { mounts.bind(&empty, path, false) }
        }
        Ok(paths.into_iter().filter(|path| path.is_dir()).collect())
    }

    /// Shows the credentials that were opened to this process, and returns their real paths. An agent cannot change
    /// them, since files such as `~/.aws/config` and `~/.ssh/config` can name commands.
    fn open_credentials(&self, mounts: &mut Mounts<'_>, context: &ExecContext) -> Result<Vec<Utf8PathBuf>> {
        let paths = if context.is_agent { &self.writable } else { &self.writable_by_checks };
        let is_concealed =
            |path: &&Utf8PathBuf| self.is_credential(path) || (!context.is_agent && self.is_agents(path));
        let paths: Vec<_> =
            paths.iter().filter(is_concealed).filter_map(|path| path.canonicalize_utf8().ok()).collect();
        for path in &paths {
            if context.is_agent && path.is_dir() && self.layers != Layers::Empty {
                mounts.layer(path)?;
            } else {
                mounts.show(path, !context.is_agent);
            }
        }
        Ok(paths)
    }

    pub(super) fn caveat(&self) -> Option<String> {
        let caveat = "The sandbox has no overlays here, so agents and checks start with empty download caches";
        (self.layers == Layers::Empty).then(|| caveat.into())
    }
}

/// Creates a directory if needed, and returns its real path.
fn made(dir: &Utf8Path) -> Option<Utf8PathBuf> {
    fs::create_dir_all(dir).and_then(|()| dir.canonicalize_utf8()).ok()
}

/// Version managers put links to their tools under `/run`.
fn outside_run(mut environment: Environment) -> Environment {
    let real = |dir: &str| {
        Utf8Path::new(dir)
            .canonicalize_utf8()
            .ok()
            .filter(|_| dir.starts_with("/run/"))
            .map_or(dir.to_owned(), String::from)
    };
    if let Some(path) = environment.get("PATH").map(|path| path.split(':').map(real).collect::<Vec<_>>().join(":")) {
        environment = environment.with("PATH", path);
    }
    if environment.get("TMPDIR").is_some() { environment.with("TMPDIR", "/run/tmp") } else { environment }
}

/// The entries of `/tmp` that a command or its environment names, such as a script or a tool's directory.
fn mentioned_in_tmp(command_line: &str, environment: &Environment) -> Vec<Utf8PathBuf> {
    let texts: Vec<_> = environment
        .names()
        .filter_map(|name| environment.get(name))
        .chain([command_line])
        .filter(|text| text.contains("/tmp/"))
        .collect();
    let is_mentioned = |path: &Utf8PathBuf| {
        let ends_name = |rest: &str| !rest.starts_with(|c: char| c.is_alphanumeric() || "._-".contains(c));
        texts.iter().any(|text| text.split(path.as_str()).skip(1).any(ends_name))
    };
    let entries = Utf8Path::new("/tmp").read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path());
    entries.filter(|path| is_mentioned(path) && (path.is_dir() || path.is_file())).collect()
}
