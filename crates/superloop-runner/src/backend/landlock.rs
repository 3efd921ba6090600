//! Confinement by Landlock, which needs no privileges and no program. It cannot mount, so it only grants paths.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use camino::Utf8PathBuf;

use super::access::{AccessPolicy, real};
use super::context::{DISPOSABLE, ExecContext};
use super::linked_home::LinkedHome;
use crate::error::{Context, Result};
use crate::sys::landlock::{FileGrants, Restriction};
use crate::sys::process::Restricted;

const DEVICES: [&str; 8] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"];
const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// The C library asks these for the names of users and hosts.
const NAME_SERVICES: [&str; 4] = ["/run/nscd", "/run/systemd/resolve", "/run/systemd/userdb", "/var/lib/sss/pipes"];

pub(super) fn place(policy: &AccessPolicy, command: &Command, context: &ExecContext) -> Result<Restricted> {
    let mut access = policy.access(command, context);
    if context.hides_checkout {
        access.hidden.push(context.checkout.clone());
    }
    let LinkedHome { mut environment, dirs: mut own } = LinkedHome::of(&access, context)?;

    // A shared temporary directory may hold the project or a tool, and nothing under a granted path can be protected.
    let tools = ["HOME", "PATH", "VIRTUAL_ENV"].into_iter().filter_map(|name| policy.environment.get(name));
    let mut protected = real(tools.flat_map(|paths| paths.split(':')).chain([context.checkout.as_str()]));
    protected.extend(access.hidden.iter().chain(&context.siblings).cloned());
    let mut shared = real(TEMPORARY);
    shared.retain(|dir| !protected.iter().any(|path| path.starts_with(dir)));
    let wanted = real([environment.get("TMPDIR").unwrap_or("/tmp")]);
    if !wanted.iter().any(|wanted| shared.iter().any(|dir| wanted.starts_with(dir))) {
        let temporary = context.home.join(DISPOSABLE).join("tmp");
        fs::create_dir_all(&temporary).cannot("create", &temporary)?;
        environment = environment.with("TMPDIR", &temporary);
        own.push(temporary);
    }

    let mut files = FileGrants::default();
    grant_all_but(Path::new("/"), &access.hidden, &mut files.readable);
    let closed = [&access.hidden[..], &context.siblings, std::slice::from_ref(&context.checkout)].concat();
    for path in &access.writable {
        let is_ignored = context.left_out.iter().any(|ignored| path.starts_with(ignored));
        grant_all_but(path.as_ref(), if is_ignored { &access.hidden } else { &closed }, &mut files.writable);
    }
    let reopened = access.reopened.iter().map(|path| (path.as_path(), !context.is_agent));
    for (path, is_writable) in context.directories().chain(reopened) {
        if is_writable { &mut files.writable } else { &mut files.readable }.push(path.into());
    }
    files.writable.extend([own, shared, access.logins, real(DEVICES)].into_iter().flatten().map(PathBuf::from));
    for path in [access.sockets, access.writable, real(NAME_SERVICES)].concat() {
        grant_all_but(path.as_ref(), &access.hidden, &mut files.sockets);
    }

    let mut placed = environment.command(command.get_program());
    placed.args(command.get_args()).current_dir(command.get_current_dir().unwrap_or(context.top.as_ref()));
    Ok(Restricted { command: placed, restriction: Restriction { files: Some(files), closed_ports: Vec::new() } })
}

/// Adds the largest parts of `path` that have nothing hidden in them.
fn grant_all_but(path: &Path, hidden: &[Utf8PathBuf], granted: &mut Vec<PathBuf>) {
    if hidden.iter().any(|hidden| path.starts_with(hidden)) {
        return;
    }
    if !hidden.iter().any(|hidden| hidden.starts_with(path)) {
        return granted.push(path.to_owned());
    }
    // Granting a link would grant what it leads to.
    for entry in path.read_dir().into_iter().flatten().flatten().filter(|entry| !entry.path().is_symlink()) {
        grant_all_but(&entry.path(), hidden, granted);
    }
}
