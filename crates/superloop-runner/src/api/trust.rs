//! The user's consent to the commands in a project's files, by digest.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;
use superloop_protocol::Document;

use crate::config::settings;
use crate::config::skills::SkillCatalog;
use crate::config::trust::mark;
use crate::error::{Context, ErrorKind, Result};
use crate::git::repository::Repository;
use crate::sys::disk::write;
use crate::sys::environment::Environment;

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
