//! The bubblewrap sandbox: a read-only view of the user's machine, with the workspace in the checkout's place.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::headline;

use super::access::{Access, AccessPolicy, command_line, made, real};
use super::context::{DISPOSABLE, ExecContext, LAYERS, Network, REAL_CHECKOUT, View};
use super::linked_home::LinkedHome;
use super::mounts::{Layers, Mounts};
use super::relay::Relay;
use crate::config::home_paths;
use crate::error::{Context, Result};
use crate::sys::disk::{remove, replace_path};
use crate::sys::environment::Environment;
use crate::sys::listeners::listeners;

/// In a session of its own, it cannot type into the user's terminal. `/run` and `/tmp` hold the
/// sockets of programs that would act for it.
const BASE: &str = "--unshare-all --die-with-parent --new-session --cap-drop ALL \
    --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --tmpfs /run --dir /run/tmp";
const HELPER: &str = "/run/superloop/loopctl";
const RELAY_SOCKET: &str = "/run/superloop/relay";

/// What bubblewrap says when AppArmor keeps it from using a user namespace, as on Ubuntu from 24.04 on.
const BLOCKED_BY_APPARMOR: [&str; 2] = ["setting up uid map: Permission denied", "Failed RTM_NEWADDR"];
const APPARMOR_REMEDY: &str = "On Ubuntu, allow it with: \
    echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' \
    | sudo tee /etc/apparmor.d/bwrap && sudo systemctl reload apparmor";

pub(super) struct Sandbox {
    program: PathBuf,
    policy: AccessPolicy,
    caches: Vec<Utf8PathBuf>,
    layers: Layers,
    /// The home directory, if it can have a layer. It cannot if something is mounted in it.
    layered_home: Option<Utf8PathBuf>,
}

impl Sandbox {
    /// Finds the best way in which the sandbox works here. The error says why it is unavailable.
    pub(super) fn probe(policy: AccessPolicy, workspaces: &Utf8Path) -> std::result::Result<Self, String> {
        let environment = &policy.environment;
        let program = environment.find_program("bwrap").ok_or("bubblewrap (`bwrap`) is not installed")?;
        let caches = home_paths::caches(environment).iter().filter_map(|dir| made(dir)).collect();
        let home = real(environment.get("HOME")).pop().filter(|home| home != "/");
        let mut sandbox = Self { program, policy, caches, layers: Layers::None, layered_home: None };
        let scratch = workspaces.join(format!("probe-{}", uuid::Uuid::new_v4().simple()));
        let mut complaint = String::new();
        for (layers, layered_home) in [
            (Layers::Bubblewrap, home.clone()),
            (Layers::Nested, home),
            (Layers::Bubblewrap, None),
            (Layers::Nested, None),
            (Layers::None, None),
        ] {
            (sandbox.layers, sandbox.layered_home) = (layers, layered_home);
            let tried = sandbox.try_at(&scratch);
            let _ = remove(&scratch);
            match tried {
                Ok(()) => return Ok(sandbox),
                Err(why) => complaint = why,
            }
        }
        let reason = format!("bubblewrap does not work here: {}", headline(&complaint, 200));
        let is_blocked = BLOCKED_BY_APPARMOR.iter().any(|words| complaint.contains(words));
        Err(if is_blocked { format!("{reason}. {APPARMOR_REMEDY}") } else { reason })
    }

    fn try_at(&self, home: &Utf8Path) -> std::result::Result<(), String> {
        let [top, lower] = ["files", "lower"].map(|name| made(&home.join(name)).ok_or(format!("cannot create {home}")));
        let layers = Vec::from_iter(lower.ok().filter(|_| self.layers != Layers::None));
        let context = ExecContext { top: top?, home: home.to_owned(), layers, ..ExecContext::default() };
        let placed = self.place(&self.policy.environment.shell(":"), &context).map_err(|error| error.to_string());
        let output = placed?.0.output().map_err(|error| error.to_string())?;
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
    }

    /// A workspace cannot take the place of a checkout that holds the home directory, with the user's tools.
    pub(super) fn view(&self, checkout: &Utf8Path) -> View {
        if real(self.policy.environment.get("HOME")).iter().any(|home| home.starts_with(checkout)) {
            return View::Relocated;
        }
        View::Mounted { has_layers: self.layers != Layers::None }
    }

    /// Any relay must be kept until the command has ended.
    pub(super) fn place(&self, command: &Command, context: &ExecContext) -> Result<(Command, Option<Relay>)> {
        let access = self.policy.access(command, context);
        let mut mounts = Mounts::new(self.layers, &context.home);
        mounts.add(BASE.split(' '));
        if context.network != Network::Denied && !context.has_own_loopback {
            mounts.add(["--share-net"]);
        }
        let resolver = real(["/etc/resolv.conf"]).into_iter().filter(|path| path.starts_with("/run"));
        resolver.chain(access.sockets.clone()).for_each(|path| mounts.show(&path, false));
        mentioned_in_tmp(&command_line(command), &access.environment).iter().for_each(|path| mounts.lend(path));

        let (mut environment, own_dirs) = self.open_home(&mut mounts, &access, context)?;
        let mut covered = conceal(&mut mounts, &access, context)?;
        for path in &access.reopened {
            if context.is_agent && path.is_dir() && self.layers != Layers::None {
                mounts.layer(path, LAYERS)?;
            } else {
                mounts.show(path, !context.is_agent);
            }
            covered.retain(|dir| !dir.starts_with(path));
        }
        own_dirs.iter().for_each(|dir| mounts.show(dir, true));
        open_workspace(&mut mounts, &access, context)?;
        covered.iter().for_each(|dir| mounts.add(["--remount-ro", dir.as_str()]));

        let mut words: Vec<OsString> =
            [command.get_program()].into_iter().chain(command.get_args()).map(Into::into).collect();
        if context.is_agent {
            for word in &mut words {
                *word = word.to_str().map_or(word.clone(), |text| in_real_checkout(text, context).into());
            }
        }
        let relay = self.relay(&mut mounts, &mut words, context)?;
        for name in ["PATH", "SUPERLOOP_LOOPCTL"] {
            if let Some(value) = environment.get(name).map(|value| reachable(value, context)) {
                environment = environment.with(name, value);
            }
        }
        if environment.get("TMPDIR").is_some() {
            environment = environment.with("TMPDIR", "/run/tmp");
        }
        let cwd = command.get_current_dir().and_then(Utf8Path::from_path).unwrap_or(&context.top);
        mounts.add(["--chdir", context.as_seen(cwd).as_str(), "--"]);
        mounts.add(words);
        Ok((mounts.into_command(&self.program, &environment), relay))
    }

    /// Makes the home directory writable, though not for real. Returns the environment, and any stand-in's directories.
    fn open_home(
        &self,
        mounts: &mut Mounts<'_>,
        access: &Access,
        context: &ExecContext,
    ) -> Result<(Environment, Vec<Utf8PathBuf>)> {
        let mut opened = (access.environment.clone(), Vec::new());
        if let Some(home) = &self.layered_home {
            mounts.layer(home, DISPOSABLE)?;
            self.caches.iter().try_for_each(|cache| mounts.layer(cache, LAYERS))?;
        } else {
            let LinkedHome { environment, dirs } = LinkedHome::of(access, context)?;
            opened = (environment, dirs);
        }
        access.writable.iter().for_each(|path| mounts.show(path, true));
        // An opened directory may hold an agent's own, whose hooks and settings would run outside the sandbox.
        for dir in &access.layered {
            if self.layered_home.is_some() { mounts.layer(dir, DISPOSABLE)? } else { mounts.show(dir, false) }
        }
        access.logins.iter().for_each(|path| mounts.show(path, true));
        Ok(opened)
    }

    /// Has `loopctl` forward the ports that stay open. A program that embeds the library has no such helper.
    fn relay(
        &self,
        mounts: &mut Mounts<'_>,
        words: &mut Vec<OsString>,
        context: &ExecContext,
    ) -> Result<Option<Relay>> {
        let helper = self.policy.environment.get("SUPERLOOP_LOOPCTL").filter(|path| Path::new(path).is_file());
        let Some(helper) = helper.filter(|_| context.has_own_loopback && context.network != Network::Denied) else {
            return Ok(None);
        };
        let open = listeners().into_iter().filter(|listener| !context.closed_ports.contains(&listener.address.port()));
        let addresses: Vec<_> = open.flat_map(|listener| listener.on_loopback()).collect();
        let prefix = [HELPER, "forward", RELAY_SOCKET].map(str::to_owned).into_iter();
        let prefix = prefix.chain(addresses.iter().map(ToString::to_string)).chain(["--".to_owned()]);
        words.splice(..0, prefix.map(OsString::from));
        let relay = Relay::start(addresses).cannot("forward", "the loopback ports")?;
        mounts.add(["--ro-bind", helper, HELPER, "--ro-bind"]);
        mounts.add([relay.socket(), RELAY_SOCKET.into()]);
        Ok(Some(relay))
    }

    pub(super) fn caveat(&self) -> Option<String> {
        let caveat =
            "The sandbox cannot use overlays for your home directory here, so its existing files are read-only";
        self.layered_home.is_none().then(|| caveat.into())
    }
}

/// Hides the paths that the process must not see, and returns the directories that were covered.
fn conceal(mounts: &mut Mounts<'_>, access: &Access, context: &ExecContext) -> Result<Vec<Utf8PathBuf>> {
    let empty = context.home.join("empty");
    fs::write(&empty, "").cannot("write", &empty)?;
    let is_replaced = context.view.is_mounted() || context.hides_checkout;
    if context.shows_real_checkout() {
        mounts.bind(&context.checkout, REAL_CHECKOUT.into(), false);
    }
    let mut covered = Vec::new();
    for path in &access.hidden {
        let place = match path.strip_prefix(&context.checkout) {
            Ok(rest) if context.shows_real_checkout() => Utf8Path::new(REAL_CHECKOUT).join(rest),
            Ok(_) if is_replaced => continue,
            _ => path.clone(),
        };
        if path.is_dir() {
            mounts.add(["--tmpfs", place.as_str()]);
            covered.push(place);
        } else {
            mounts.bind(&empty, &place, false);
        }
    }
    Ok(covered)
}

fn open_workspace(mounts: &mut Mounts<'_>, access: &Access, context: &ExecContext) -> Result<()> {
    if context.view.is_mounted() {
        mounts.bind(&context.top, &context.checkout, context.is_writable);
        let is_left_out = |path: &&Utf8PathBuf| context.left_out.iter().any(|ignored| path.starts_with(ignored));
        access.writable.iter().filter(is_left_out).for_each(|path| mounts.show(path, true));
    } else {
        mounts.show(&context.top, context.is_writable);
        if context.hides_checkout {
            mounts.bind(&context.top, &context.checkout, false);
        }
    }
    context.layers.iter().try_for_each(|dir| mounts.layer(dir, LAYERS))?;
    context.lent.iter().for_each(|(path, is_writable)| mounts.show(path, *is_writable));
    Ok(())
}

/// Makes the paths of ignored files that the workspace lacks, such as an agent's script, lead to the real ones.
fn in_real_checkout(text: &str, context: &ExecContext) -> String {
    let left_out = context.left_out.iter().filter(|path| context.shows_real_checkout() && text.contains(path.as_str()));
    left_out.fold(text.to_owned(), |text, path| {
        let moved = Utf8Path::new(REAL_CHECKOUT).join(path.strip_prefix(&context.checkout).unwrap_or(path));
        replace_path(&text, path.as_str(), moved.as_str())
    })
}

/// A list of paths as the sandbox can reach them. Version managers put links to their tools under `/run`.
fn reachable(paths: &str, context: &ExecContext) -> String {
    let entry = |path: &str| match in_real_checkout(path, context) {
        _ if path.starts_with("/run/") => real([path]).pop().map_or(path.to_owned(), String::from),
        // What the workspace builds comes before a tool that was installed in the checkout.
        moved if moved != path && Path::new(path).is_dir() => format!("{path}:{moved}"),
        moved => moved,
    };
    paths.split(':').map(entry).collect::<Vec<_>>().join(":")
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
