//! What a confined process may read and write. Bubblewrap and Landlock each enforce it in their own way.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_protocol::Settings;

use super::context::{ExecContext, Network};
use crate::config::home_paths;
use crate::error::Result;
use crate::programs::of_all_programs;
use crate::sys::disk::normalise;
use crate::sys::environment::Environment;

/// Where databases put their sockets, which are as open as their ports on loopback.
const DATABASE_DIRS: [&str; 4] = ["/run/postgresql", "/run/mysqld", "/run/redis", "/run/valkey"];
const DATABASE_SOCKETS_IN_TMP: [&str; 4] = [".s.PGSQL.", "mysql", "redis", "mongodb-"];

/// The user's settings for every confined process.
pub(super) struct AccessPolicy {
    pub(super) environment: Environment,
    writable: Vec<Utf8PathBuf>,
    writable_by_checks: Vec<Utf8PathBuf>,
    credentials: Vec<Utf8PathBuf>,
    /// The variables that the user has named as agents' keys.
    keys: Vec<String>,
    /// The signing key, and every workspace.
    ours: Vec<Utf8PathBuf>,
}

/// What one process gets besides its workspace. All else is read-only. Every path exists, and has no link in it.
pub(super) struct Access {
    pub(super) environment: Environment,
    pub(super) writable: Vec<Utf8PathBuf>,
    /// Directories in which it may write, though nothing that it writes may reach the user.
    pub(super) layered: Vec<Utf8PathBuf>,
    /// Files in those directories that it may really change, since a renewed login replaces the old one.
    pub(super) logins: Vec<Utf8PathBuf>,
    pub(super) hidden: Vec<Utf8PathBuf>,
    /// Hidden paths that the settings open. An agent may not change them, since `~/.aws/config` can name commands.
    pub(super) reopened: Vec<Utf8PathBuf>,
    pub(super) sockets: Vec<Utf8PathBuf>,
}

impl AccessPolicy {
    pub(super) fn new(settings: &Settings, environment: &Environment) -> Result<Self> {
        let ours = [environment.scratch_dir()?, settings.workspaces.as_deref().unwrap_or_default().into()];
        let opened = |paths: &[String]| {
            let paths: Vec<_> = paths.iter().map(|path| normalise(path.as_str().into())).collect();
            paths.iter().filter(|path| !path.exists()).for_each(|dir| drop(made(dir)));
            paths
        };
        Ok(Self {
            environment: environment.clone(),
            writable: opened(&settings.writable),
            writable_by_checks: opened(&settings.writable_by_checks),
            credentials: home_paths::credentials(environment),
            keys: settings.keys.clone(),
            ours: ours.iter().filter_map(|dir| made(dir)).collect(),
        })
    }

    pub(super) fn access(&self, command: &Command, context: &ExecContext) -> Access {
        let variables = command.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let is_withheld = |name: &&str| !(context.is_agent && self.keys.iter().any(|key| key == name));
        let withheld = home_paths::credential_variables().filter(is_withheld);
        let mut agents = Vec::new();
        if context.is_agent {
            agents = home_paths::agents_in(&command_line(command), &self.writable, &self.environment);
        }
        let agent_dirs = home_paths::agent_dirs(|program| agents.contains(&program), &self.environment);
        let agent_dirs: Vec<_> = agent_dirs.iter().filter_map(|dir| made(dir)).collect();
        let login_names = of_all_programs(|program| program.logins);
        let logins = agent_dirs.iter().flat_map(|dir| login_names.iter().map(|name| dir.join(name)));

        let ordinary = self.writable.iter().filter(|path| !self.is_credential(path) && !self.is_agents(path));
        let (mut writable, layered): (Vec<_>, Vec<_>) =
            ordinary.partition(|path| context.is_agent || !home_paths::is_dot_directory(path, &self.environment));
        if !context.is_agent {
            writable.extend(&self.writable_by_checks);
        }
        let opened = if context.is_agent { &self.writable } else { &self.writable_by_checks };
        let is_hidden = |path: &&Utf8PathBuf| self.is_credential(path) || (!context.is_agent && self.is_agents(path));

        Access {
            environment: withheld.fold(Environment::from_iter(variables), Environment::without),
            writable: real(writable),
            logins: real(logins),
            layered: real(layered.into_iter().chain(&agent_dirs)),
            hidden: self.hidden(context, &agents),
            reopened: real(opened.iter().filter(is_hidden)),
            sockets: if context.network == Network::Denied { Vec::new() } else { database_sockets() },
        }
    }

    fn is_credential(&self, path: &Utf8Path) -> bool {
        self.credentials.iter().any(|credential| path.starts_with(credential))
    }

    fn is_agents(&self, path: &Utf8Path) -> bool {
        home_paths::agent_dirs(|_| true, &self.environment).iter().any(|dir| path.starts_with(dir))
    }

    fn hidden(&self, context: &ExecContext, agents: &[&str]) -> Vec<Utf8PathBuf> {
        let mut others = home_paths::of_other_agents(agents, &self.environment);
        // Some agents keep checkouts in their directory.
        for dir in others.extract_if(.., |dir| context.checkout.starts_with(dir)).collect::<Vec<_>>() {
            let entries = dir.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path());
            others.extend(entries.filter(|entry| !context.checkout.starts_with(entry)));
        }
        if context.hides_checkout {
            others.extend(context.siblings.iter().cloned());
        }
        let mut paths = real(self.credentials.iter().chain(&self.ours).chain(&context.private).chain(&others));
        paths.sort();
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
        paths
    }
}

pub(super) fn command_line(command: &Command) -> String {
    let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
    words.join(OsStr::new(" ")).display().to_string()
}

/// Creates a directory if needed, and returns its real path.
pub(super) fn made(dir: &Utf8Path) -> Option<Utf8PathBuf> {
    fs::create_dir_all(dir).and_then(|()| dir.canonicalize_utf8()).ok()
}

/// The real paths of those that exist.
pub(super) fn real(paths: impl IntoIterator<Item = impl AsRef<Utf8Path>>) -> Vec<Utf8PathBuf> {
    paths.into_iter().filter_map(|path| path.as_ref().canonicalize_utf8().ok()).collect()
}

fn database_sockets() -> Vec<Utf8PathBuf> {
    let entries = Utf8Path::new("/tmp").read_dir_utf8().into_iter().flatten().flatten();
    let named = entries.filter(|entry| DATABASE_SOCKETS_IN_TMP.iter().any(|name| entry.file_name().starts_with(name)));
    let sockets = named.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_socket()));
    real(sockets.map(|entry| entry.into_path()).chain(DATABASE_DIRS.map(Utf8PathBuf::from)))
}
