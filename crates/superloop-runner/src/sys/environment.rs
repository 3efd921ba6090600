use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Command;

use camino::Utf8PathBuf;

use super::disk::{check_format, write_new};
use super::platform::user_id;
use crate::error::{ErrorKind, Result};

/// Variables that would point git at the user's repository from inside a workspace. Git sets them
/// for hooks.
const GIT_LOCATION: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
];

/// The environment variables that settings are read from, and that agents and checks inherit.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<OsString, OsString>);

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(variables: I) -> Self {
        let all = Self(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect());
        GIT_LOCATION.into_iter().fold(all, Self::without)
    }
}

/// Shows no values, since some are keys.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl Environment {
    /// The variable that names whoever acts, for the record. Without it, that is the user.
    #[doc(hidden)]
    pub const ACTOR: &str = "SUPERLOOP_ACTOR";

    /// Returns the environment with this variable set.
    pub fn with(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    /// Returns the environment with this variable removed.
    pub fn without(mut self, name: &str) -> Self {
        self.0.remove(OsStr::new(name));
        self
    }

    /// Returns a variable's value. An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
    }

    /// Tells agents and checks which item of a recurring loop they are about.
    pub(crate) fn for_item(self, id: Option<&String>) -> Self {
        id.into_iter().fold(self, |environment, id| environment.with("SUPERLOOP_ITEM", id))
    }

    /// Returns the actor to record when the caller names none.
    pub(crate) fn actor(&self) -> String {
        let user = || self.get("USER").map_or("user".into(), |name| format!("user {name}"));
        self.get(Self::ACTOR).map_or_else(user, str::to_owned)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().filter_map(|name| name.to_str())
    }

    /// A command that inherits these variables and no others.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.0);
        command
    }

    pub(crate) fn shell(&self, script: &str) -> Command {
        let mut command = self.command("/bin/sh");
        command.args(["-c", script, "sh"]);
        command
    }

    /// Looks on PATH, but not in its relative entries, which a repository could fill.
    pub(crate) fn find_program(&self, name: &str) -> Option<PathBuf> {
        let directories = std::env::split_paths(self.0.get(OsStr::new("PATH"))?).filter(|dir| dir.is_absolute());
        let is_executable = |meta: std::fs::Metadata| meta.is_file() && meta.permissions().mode() & 0o111 != 0;
        directories.map(|dir| dir.join(name)).find(|path| path.metadata().is_ok_and(is_executable))
    }

    pub(crate) fn config_dir(&self) -> Option<Utf8PathBuf> {
        self.xdg_dir("XDG_CONFIG_HOME", ".config")
    }

    pub(crate) fn state_dir(&self) -> Result<Option<Utf8PathBuf>> {
        self.xdg_dir("XDG_STATE_HOME", ".local/state").map(versioned).transpose()
    }

    /// A directory of SuperLoop's own. Without a home directory it is a temporary one.
    #[doc(hidden)]
    pub fn scratch_dir(&self) -> Result<Utf8PathBuf> {
        self.state_dir()?.map_or_else(|| self.temporary_dir(), Ok)
    }

    pub(crate) fn temporary_dir(&self) -> Result<Utf8PathBuf> {
        Self::private_dir_in(self.get("TMPDIR").unwrap_or("/tmp"))
    }

    /// Returns our directory in a shared one. Its name is predictable, so it is used only if it is private to this user.
    pub(crate) fn private_dir_in(shared: &str) -> Result<Utf8PathBuf> {
        let user = user_id();
        let dir = Utf8PathBuf::from(shared).join(format!("superloop-{user}"));
        let _may_exist = std::fs::DirBuilder::new().mode(0o700).create(&dir);
        let is_private = dir.symlink_metadata().is_ok_and(|meta| meta.uid() == user && meta.mode() & 0o022 == 0);
        if is_private {
            versioned(dir)
        } else {
            Err(ErrorKind::Usage(format!("{dir} is not private to you; set XDG_STATE_HOME to a private directory"))
                .into())
        }
    }

    fn xdg_dir(&self, variable: &str, under_home: &str) -> Option<Utf8PathBuf> {
        let absolute = |name| self.get(name).map(Utf8PathBuf::from).filter(|path| path.is_absolute());
        Some(absolute(variable).or_else(|| Some(absolute("HOME")?.join(under_home)))?.join("superloop"))
    }
}

/// Checks the format version, which applies to everything in the directory.
fn versioned(dir: Utf8PathBuf) -> Result<Utf8PathBuf> {
    let file = dir.join("format.json");
    match std::fs::read(&file) {
        Ok(stored) => check_format(&dir, &serde_json::from_slice(&stored).unwrap_or_default())?,
        // If the version cannot be written, nothing else can be written here either.
        Err(_) => {
            drop(write_new(&file, serde_json::json!({ "format": superloop_protocol::FORMAT }).to_string().as_bytes()))
        }
    }
    Ok(dir)
}
