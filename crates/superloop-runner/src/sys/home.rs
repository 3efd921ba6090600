//! The directories under a user's home in which programs keep their files.

use camino::Utf8PathBuf;

use super::environment::Environment;

/// A directory under the home directory, unless a variable moves it.
#[derive(Clone, Copy)]
pub(crate) struct BaseDir {
    pub(crate) variable: &'static str,
    /// Relative to the home directory.
    pub(crate) usual: &'static str,
}

pub(crate) const HOME: BaseDir = BaseDir::new("HOME", "");
pub(crate) const CACHE: BaseDir = BaseDir::new("XDG_CACHE_HOME", ".cache");
pub(crate) const CONFIG: BaseDir = BaseDir::new("XDG_CONFIG_HOME", ".config");
pub(crate) const DATA: BaseDir = BaseDir::new("XDG_DATA_HOME", ".local/share");
pub(crate) const STATE: BaseDir = BaseDir::new("XDG_STATE_HOME", ".local/state");

impl BaseDir {
    pub(crate) const fn new(variable: &'static str, usual: &'static str) -> Self {
        Self { variable, usual }
    }

    /// The path of `rest` in this directory. `None` if there is no home directory.
    pub(crate) fn locate(self, rest: &str, environment: &Environment) -> Option<Utf8PathBuf> {
        let absolute = |name| environment.get(name).map(Utf8PathBuf::from).filter(|path| path.is_absolute());
        let base = absolute(self.variable).or_else(|| Some(absolute("HOME")?.join(self.usual)))?;
        Some(base.join(rest).components().collect())
    }
}
