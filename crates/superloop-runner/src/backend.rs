//! Where a process runs. Every agent, check and setup is placed by a backend, then started by the supervisor.

mod holdings;
mod sandbox;

use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_protocol::{BackendName, Safeguards, Settings};

use self::sandbox::Sandbox;
use crate::Environment;
use crate::error::{Fault, Result};
use crate::repository::Repository;

pub(crate) const CONFINED: &str =
    "It could not write outside the workspace; open that path with the setting `writable`, or give --backend local";

pub(crate) trait Backend: Send + Sync {
    fn name(&self) -> BackendName;

    /// The command that runs `command` at `site`.
    fn place(&self, command: Command, site: &Site) -> Result<Command>;

    /// What the user should know of it before any agent starts.
    fn caveat(&self) -> Option<String>;
}

/// A workspace, and what a process may do there.
#[derive(Clone, Default)]
pub(crate) struct Site {
    /// The top of its files.
    pub(crate) top: Utf8PathBuf,
    /// Lasts as long as the workspace, and is the engine's but for what is lent.
    pub(crate) home: Utf8PathBuf,
    /// Directories beside the files that the process needs, and whether it may write to each.
    pub(crate) lent: Vec<(Utf8PathBuf, bool)>,
    pub(crate) checkout: Utf8PathBuf,
    /// The loop's state, and the repository's history.
    pub(crate) private: Vec<Utf8PathBuf>,
    /// The repository's other checkouts.
    pub(crate) siblings: Vec<Utf8PathBuf>,
    /// Whether the checkout has hidden files, or could have build output made from them.
    pub(crate) hides_checkout: bool,
    pub(crate) is_writable: bool,
    pub(crate) has_network: bool,
    /// Whether the process is an agent, which needs its login.
    pub(crate) is_agent: bool,
}

impl Site {
    /// What holds for every workspace of a project in this `folder` of a repository.
    pub(crate) fn around(repository: &Repository, folder: &str) -> Result<Self> {
        let (checkout, siblings) = (repository.top.clone(), repository.siblings()?);
        let states = siblings
            .iter()
            .chain([&checkout])
            .flat_map(|top| [top.join(".superloop"), top.join(folder).join(".superloop")]);
        let private = repository.directories()?.into_iter().chain(states).collect();
        Ok(Self { checkout, siblings, private, is_writable: true, has_network: true, ..Self::default() })
    }
}

/// With the user's own rights.
struct Local {
    /// Why, unless the user asked for it.
    reason: Option<String>,
}

impl Backend for Local {
    fn name(&self) -> BackendName {
        BackendName::Local
    }

    fn place(&self, command: Command, _: &Site) -> Result<Command> {
        Ok(command)
    }

    fn caveat(&self) -> Option<String> {
        self.reason.as_ref().map(|reason| format!("Agents and checks run with your rights, as {reason}"))
    }
}

pub(crate) fn local() -> Box<dyn Backend> {
    Box::new(Local { reason: None })
}

/// The sandbox, unless the settings choose otherwise or there is none and nothing demands one.
/// `workspaces` is the directory that holds those of every loop.
pub(crate) fn choose(
    settings: &Settings,
    safeguards: &Safeguards,
    workspaces: &Utf8Path,
    environment: &Environment,
) -> Result<Box<dyn Backend>> {
    let sandbox = match settings.backend {
        Some(BackendName::Local) if !safeguards.need_sandbox() => return Ok(local()),
        Some(BackendName::Local) => Err("the backend is set to `local`".into()),
        _ => Sandbox::probe(settings, workspaces, environment),
    };
    match sandbox {
        Ok(sandbox) => Ok(Box::new(sandbox)),
        Err(reason) if safeguards.need_sandbox() || settings.backend.is_some() => Err(Fault::NoSandbox(reason).into()),
        Err(reason) => Ok(Box::new(Local { reason: Some(reason) })),
    }
}

/// Whether the sandbox withholds this variable, unless the settings name it as an agent's key.
pub(crate) fn is_credential(variable: &str) -> bool {
    holdings::credential_variables().any(|name| name == variable)
}
