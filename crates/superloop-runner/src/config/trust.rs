//! Where the user's consent to a project's commands is recorded.

use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;
use serde_json::json;
use superloop_protocol::Digest;

use crate::error::{ErrorKind, Result};
use crate::sys::environment::Environment;

/// Returns the marker file whose existence means that the file at `path` is trusted with this content.
pub(crate) fn mark(path: &Utf8Path, saying: &impl Serialize, environment: &Environment) -> Result<Utf8PathBuf> {
    let state = environment
        .state_dir()?
        .ok_or_else(|| ErrorKind::Usage("cannot locate the trust records: HOME is not set".into()))?;
    Ok(state.join("trusted").join(Digest::of_value(&json!([path, saying])).as_str()))
}
