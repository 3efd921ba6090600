//! The user's consent to the commands in a project's files, by digest.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;
use superloop_core::internal::excerpt;
use superloop_protocol::Document;

use crate::config::agent_commands::AgentCommands;
use crate::config::settings;
use crate::config::skills::SkillCatalog;
use crate::config::trust::{ProjectTrust, mark};
use crate::error::{Context, ErrorKind, Result};
use crate::git::repository::Repository;
use crate::programs::of_all_programs;
use crate::sys::disk::write;
use crate::sys::environment::Environment;

/// What the user has just trusted.
pub struct Trusted {
    /// The repository whose checks may now run with nobody asked.
    pub repository: Option<Utf8PathBuf>,
    /// Each file, with what it says.
    pub files: Vec<(Utf8PathBuf, String)>,
}

/// Lets the project's checks run unasked, and lets its `superloop.yaml`, skills and agents' settings choose commands, as
/// they now read.
pub fn trust(cwd: &Utf8Path, environment: &Environment) -> Result<Trusted> {
    let cwd = cwd.canonicalize_utf8().cannot("find", cwd)?;
    let repository = Repository::enclosing(&cwd, environment)?;
    let top = repository.as_ref().map_or(&cwd, |repository| &repository.top);
    let mut files = Vec::new();
    if let Some(path) = settings::project_file(&cwd, top) {
        let settings = settings::read(&path, environment)?;
        write(&mark(&path, &settings, environment)?, format!("{path}\n"))?;
        files.push((path, Document::new(&settings)?.to_json()));
    }
    for (_, path, command) in SkillCatalog::of(&cwd, top).commands() {
        write(&mark(path, command, environment)?, format!("{path}\n"))?;
        files.push((path.clone(), format!("test-command: {}\n", json!(command))));
    }
    let commands = AgentCommands { checkout: top, folder: cwd.strip_prefix(top).unwrap_or("".into()), environment };
    for file in commands.find(top, &of_all_programs(|program| program.commands)) {
        let path = top.join(&file);
        write(&commands.mark(top, &file)?, format!("{path}\n"))?;
        let content = std::fs::read(&path).cannot("read", &path)?;
        files.push((path, format!("{}\n", excerpt(String::from_utf8_lossy(&content).trim(), 2000))));
    }
    match &repository {
        Some(repository) => {
            ProjectTrust::load(repository, environment)?.unwrap_or_default().save(repository, environment)?;
        }
        None if files.is_empty() => return Err(ErrorKind::NoSettings(cwd).into()),
        None => {}
    }
    Ok(Trusted { repository: repository.map(|repository| repository.top), files })
}
