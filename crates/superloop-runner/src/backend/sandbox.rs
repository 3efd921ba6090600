//! bubblewrap: the machine as the user has it, but read-only, and without what an agent must not see.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::headline;
use superloop_protocol::{Digest, Settings};

use super::{Network, Site, holdings};
use crate::Environment;
use crate::disk::{normalise, remove};
use crate::error::{Context, Result};

/// In a session of its own, it cannot type into the user's terminal. `/run` and `/tmp` hold the
/// sockets of programs that would act for it.
const BASE: &str = "--unshare-all --die-with-parent --new-session --cap-drop ALL \
    --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --tmpfs /run --dir /run/tmp";

pub(super) struct Sandbox {
    program: PathBuf,
    environment: Environment,
    caches: Vec<Utf8PathBuf>,
    /// Whether each workspace writes to a layer of its own over the caches.
    has_overlays: bool,
    writable: Vec<Utf8PathBuf>,
    credentials: Vec<Utf8PathBuf>,
    /// The variables that the user has named as agents' keys.
    keys: Vec<String>,
    /// The signing key, and every workspace.
    ours: Vec<Utf8PathBuf>,
}

impl Sandbox {
    /// Fails with why there is none.
    pub(super) fn probe(
        settings: &Settings,
        workspaces: &Utf8Path,
        environment: &Environment,
    ) -> std::result::Result<Self, String> {
        let program = environment.find_program("bwrap").ok_or("bubblewrap (`bwrap`) is not installed")?;
        let ours = [environment.scratch_dir().map_err(|error| error.to_string())?, workspaces.to_owned()];
        let writable: Vec<_> = settings.writable.iter().map(|path| normalise(path.as_str().into())).collect();
        writable.iter().filter(|path| !path.exists()).for_each(|dir| drop(made(dir)));
        let mut sandbox = Self {
            program,
            environment: environment.clone(),
            caches: holdings::caches(environment).iter().filter_map(|dir| made(dir)).collect(),
            has_overlays: true,
            writable,
            credentials: holdings::credentials(environment),
            keys: settings.keys.clone(),
            ours: ours.iter().filter_map(|dir| made(dir)).collect(),
        };
        let home = workspaces.join(format!("probe-{}", uuid::Uuid::new_v4().simple()));
        let tried = sandbox.try_at(&home).or_else(|_| {
            sandbox.has_overlays = false;
            sandbox.try_at(&home)
        });
        let _ = remove(&home);
        tried.map(|()| sandbox).map_err(|why| format!("bubblewrap does not work here: {}", headline(&why, 200)))
    }

    fn try_at(&self, home: &Utf8Path) -> std::result::Result<(), String> {
        let top = made(&home.join("files")).ok_or(format!("cannot create {home}"))?;
        let site = Site { top, home: home.to_owned(), ..Site::default() };
        let mut command = self.place(self.environment.shell(":"), &site).map_err(|error| error.to_string())?;
        let output = command.output().map_err(|error| error.to_string())?;
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
    }

    fn open_caches(&self, bwrap: &mut Mounts, site: &Site) -> Result<()> {
        for cache in &self.caches {
            if !self.has_overlays {
                bwrap.show(cache, true);
                continue;
            }
            let layer = site.home.join(format!("layers/{:.12}", Digest::of_bytes(cache.as_str().as_bytes())));
            let [upper, work] = ["upper", "work"].map(|name| layer.join(name));
            [&upper, &work].into_iter().try_for_each(fs::create_dir_all).cannot("create", &layer)?;
            bwrap.0.arg("--overlay-src").arg(cache).arg("--overlay").args([&upper, &work, cache]);
        }
        Ok(())
    }

    /// Returns the directories that were covered.
    fn conceal(&self, bwrap: &mut Mounts, site: &Site, agent_dirs: &[Utf8PathBuf]) -> Result<Vec<Utf8PathBuf>> {
        let empty = site.home.join("empty");
        fs::write(&empty, "").cannot("write", &empty)?;
        let open = if site.is_agent { [agent_dirs, &self.writable].concat() } else { Vec::new() };
        let logins = holdings::logins(&open, &self.environment);
        let paths = self.credentials.iter().chain(&self.ours).chain(&site.private).cloned().chain(logins);
        let mut paths: Vec<_> = paths.filter_map(|path| path.canonicalize_utf8().ok()).collect();
        if site.hides_checkout {
            for sibling in site.siblings.iter().filter(|sibling| sibling.is_dir()) {
                bwrap.0.arg("--tmpfs").arg(sibling);
            }
            bwrap.0.arg("--ro-bind").args([&site.top, &site.checkout]);
            paths.retain(|path| !path.starts_with(&site.checkout));
        }
        paths.sort();
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
        for path in &paths {
            if path.is_dir() { bwrap.0.arg("--tmpfs") } else { bwrap.0.arg("--ro-bind").arg(&empty) }.arg(path);
        }
        let is_credential =
            |path: &&Utf8PathBuf| self.credentials.iter().any(|credential| path.starts_with(credential));
        self.writable.iter().filter(is_credential).for_each(|path| bwrap.show(path, true));
        paths.retain(|path| !self.writable.contains(path));
        Ok(paths.into_iter().filter(|path| path.is_dir()).collect())
    }

    pub(super) fn place(&self, command: Command, site: &Site) -> Result<Command> {
        let variables = command.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let is_withheld = |name: &&str| !(site.is_agent && self.keys.iter().any(|key| key == name));
        let environment = holdings::credential_variables()
            .filter(is_withheld)
            .fold(Environment::from_iter(variables), Environment::without);
        let environment = outside_run(environment);
        let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
        let command_line = words.join(OsStr::new(" ")).display().to_string();

        let mut bwrap = Mounts(environment.command(&self.program));
        bwrap.0.args(BASE.split(' ')).args((site.network != Network::Denied).then_some("--share-net"));
        let resolver =
            Utf8Path::new("/etc/resolv.conf").canonicalize_utf8().ok().filter(|path| path.starts_with("/run"));
        resolver.iter().for_each(|path| bwrap.show(path, false));
        mentioned_in_tmp(&command_line, &environment).iter().for_each(|path| bwrap.lend(path, &site.home));
        self.open_caches(&mut bwrap, site)?;
        let agent_dirs = holdings::agent_dirs(if site.is_agent { &command_line } else { "" }, &self.environment);
        for dir in agent_dirs.iter().filter_map(|dir| made(dir)) {
            bwrap.show(&dir, true);
            holdings::AGENT_SETTINGS.split(' ').for_each(|name| bwrap.show(&dir.join(name), false));
        }
        self.writable.iter().for_each(|path| bwrap.show(path, true));
        let covered = self.conceal(&mut bwrap, site, &agent_dirs)?;
        bwrap.show(&site.top, site.is_writable);
        site.lent.iter().for_each(|(path, is_writable)| bwrap.show(path, *is_writable));
        for dir in covered {
            bwrap.0.arg("--remount-ro").arg(dir);
        }
        let cwd = command.get_current_dir().unwrap_or(site.top.as_ref());
        bwrap.0.arg("--chdir").arg(cwd).arg("--").args(words);
        Ok(bwrap.0)
    }

    pub(super) fn caveat(&self) -> Option<String> {
        let caveat = "Agents can write to your toolchains' download caches, which checks use too; \
            bubblewrap 0.11 with overlays would keep them apart";
        (!self.has_overlays).then(|| caveat.into())
    }
}

/// A command line of `bwrap`, in which a later mount covers an earlier one.
struct Mounts(Command);

impl Mounts {
    /// Shows an entry of `/tmp`. A file may be the command's own output from when the user ran it, so
    /// it is a copy in `scratch`.
    fn lend(&mut self, path: &Utf8Path, scratch: &Utf8Path) {
        let copy = scratch.join(format!("tmp-{:.12}", Digest::of_bytes(path.as_str().as_bytes())));
        if path.is_file() && remove(&copy).is_ok() && fs::copy(path, &copy).is_ok() {
            self.0.arg("--bind").args([&copy, path]);
            return;
        }
        self.show(path, false);
        if let Some(real) = path.canonicalize_utf8().ok().filter(|_| path.is_symlink()) {
            self.0.arg("--symlink").args([&real, path]);
        }
    }

    /// Does nothing if there is no such path.
    fn show(&mut self, path: &Utf8Path, is_writable: bool) {
        if let Ok(real) = path.canonicalize_utf8() {
            self.0.arg(if is_writable { "--bind" } else { "--ro-bind" }).args([&real, &real]);
        }
    }
}

/// The real path of a directory that exists or could be made.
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
