//! The user's consent to the commands in a project's files, by digest.

use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;
use serde_json::json;
use superloop_protocol::{Digest, Document};

use crate::disk::write;
use crate::error::{Context, ErrorKind, Result};
use crate::repository::Repository;
use crate::skills::SkillCatalog;
use crate::{Environment, settings};

/// Lets the project's `superloop.yaml` and skills, as they now read, choose commands. Returns each file, with
/// what it says.
pub fn trust(cwd: &Utf8Path, environment: &Environment) -> Result<Vec<(Utf8PathBuf, String)>> {
    let cwd = cwd.canonicalize_utf8().cannot("find", cwd)?;
    let top = Repository::enclosing(&cwd, environment)?.map_or_else(|| cwd.clone(), |repository| repository.top);
    let mut trusted = Vec::new();
    if let Some(path) = settings::project_file(&cwd, &top) {
        let settings = settings::read(&path, environment)?;
        write(&mark(&path, &settings, environment)?, format!("{path}\n"))?;
        trusted.push((path, Document::new(&settings)?.to_json()));
    }
    for (_, path, command) in SkillCatalog::of(&cwd, &top).commands() {
        write(&mark(path, command, environment)?, format!("{path}\n"))?;
        trusted.push((path.clone(), format!("test-command: {}\n", json!(command))));
    }
    if trusted.is_empty() { Err(ErrorKind::NoSettings(cwd).into()) } else { Ok(trusted) }
}

/// The file that exists if the one at `path` is trusted to say this.
pub(crate) fn mark(path: &Utf8Path, saying: &impl Serialize, environment: &Environment) -> Result<Utf8PathBuf> {
    let state = environment
        .state_dir()?
        .ok_or_else(|| ErrorKind::Usage("trust is kept under HOME, which is not set".into()))?;
    Ok(state.join("trusted").join(Digest::of_value(&json!([path, saying])).as_str()))
}
