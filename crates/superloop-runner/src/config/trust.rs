//! Where the user's consent to a project's commands is recorded.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use serde_json::json;
use superloop_protocol::{Digest, to_value};

use crate::error::{Context, ErrorKind, Result};
use crate::git::repository::Repository;
use crate::sys::disk::{remove, write};
use crate::sys::environment::Environment;

/// Returns the marker file whose existence means that the file at `path` is trusted with this content.
pub(crate) fn mark(path: &Utf8Path, saying: &impl Serialize, environment: &Environment) -> Result<Utf8PathBuf> {
    let state = environment
        .state_dir()?
        .ok_or_else(|| ErrorKind::Usage("cannot locate the trust records: HOME is not set".into()))?;
    Ok(state.join("trusted").join(Digest::of_value(&json!([path, saying])).as_str()))
}

/// The consent that a repository's checks may run with nobody asked, as the stop hook and MCP's `verify` run them.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ProjectTrust {
    /// The checks that the user has chosen in the place of the project's own.
    pub(crate) checks: Vec<String>,
    /// Where those run, from the top of the repository.
    pub(crate) folder: String,
}

impl ProjectTrust {
    pub(crate) fn load(repository: &Repository, environment: &Environment) -> Result<Option<Self>> {
        let file = Self::file(repository, environment)?;
        if !file.exists() {
            return Ok(None);
        }
        serde_json::from_slice(&std::fs::read(&file).cannot("read", &file)?).cannot("read", &file)
    }

    pub(crate) fn save(&self, repository: &Repository, environment: &Environment) -> Result<()> {
        write(&Self::file(repository, environment)?, to_value(self).to_string())
    }

    pub(crate) fn revoke(repository: &Repository, environment: &Environment) -> Result<()> {
        remove(&Self::file(repository, environment)?)
    }

    /// It is filed under the directory that all worktrees of the repository share.
    fn file(repository: &Repository, environment: &Environment) -> Result<Utf8PathBuf> {
        mark(&repository.common, &"checks", environment)
    }
}
