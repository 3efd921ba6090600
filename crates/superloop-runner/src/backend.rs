//! Where a process runs. Every agent, check and setup is started through a backend, under the one supervisor.

mod access;
mod context;
mod landlock;
mod linked_home;
mod mounts;
mod native;
mod relay;
mod remote;
mod sandbox;

use std::process::Command;
use std::sync::{Arc, RwLock};

use camino::{Utf8Path, Utf8PathBuf};
use superloop_protocol::{BackendName, Exit, ProcessRole, Safeguards, Settings};

pub use self::context::ExecContext;
pub(crate) use self::context::{DISPOSABLE, EXCHANGE, LAYERS, Network, Purpose, REAL_CHECKOUT, UNWATCHED, View};
use self::native::Native;
pub use self::relay::forward_ports;
pub use self::remote::RemoteExecutor;
use self::remote::left_at;
use crate::config::settings::{PROCESS_ROLES, named_for};
use crate::error::{Error, ErrorKind, Result};
use crate::sys::environment::Environment;
use crate::sys::process::{Supervision, Supervisor};

/// A backend of your own, which decides how each command of an agent, a check or a setup is started.
///
/// The engine starts the command that you return, logs it, enforces its deadline and kills its process group. It cannot
/// tell how well you isolate it, so reports say that there was no sandbox, and a goal that demands one is refused.
///
/// ```
/// use std::process::Command;
/// use superloop_runner::{Backend, Error, ExecContext};
///
/// struct LowPriority;
///
/// impl Backend for LowPriority {
///     fn wrap(&self, command: Command, _: &ExecContext) -> Result<Command, Error> {
///         let mut nice = Command::new("nice");
///         nice.arg(command.get_program()).args(command.get_args());
///         nice.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
///         nice.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
///         Ok(nice)
///     }
/// }
/// ```
pub trait Backend: Send + Sync {
    /// The command that runs `command`. It must keep its arguments, directory, whole environment and standard streams,
    /// show the context's directories at their own paths, and end with the command's exit code.
    fn wrap(&self, command: Command, context: &ExecContext) -> Result<Command>;
}

/// Runs a process to its end, on this machine or another.
pub(crate) trait ProcessRunner: Send + Sync {
    fn name(&self) -> BackendName;

    /// On return, the command and all its descendants are dead, and the context's files are as the command left them.
    fn run(
        &self,
        command: Command,
        context: &ExecContext,
        supervisor: &Supervisor,
        supervision: Supervision<'_>,
    ) -> Result<Exit>;

    /// Where its processes find a workspace of this checkout.
    fn view(&self, checkout: &Utf8Path) -> View;

    /// Translates a local path to the path that a process in this context sees.
    fn translate(&self, context: &ExecContext, path: &Utf8Path) -> Utf8PathBuf;

    /// Whether it has the user's rights only because this machine offers nothing better.
    fn lacks_sandbox(&self) -> bool {
        false
    }

    /// Whether checks go without the network there, unless a setting gives it to them.
    fn has_offline_checks(&self) -> bool {
        false
    }

    /// Returns a warning about this backend to show before any agent starts.
    fn caveat(&self) -> Option<String>;

    /// Fetches the files that workers of these `workspaces` left on the backend, and removes everything else.
    fn reclaim(&self, _workspaces: &Utf8Path) -> Result<()> {
        Ok(())
    }
}

/// The backend of each role, and of the checks.
#[derive(Default)]
pub(crate) struct Placement {
    backends: Vec<(ProcessRole, Arc<dyn ProcessRunner>)>,
    /// Checks share this while they run. One that has found a port taken runs again, holding it alone.
    pub(crate) ports: RwLock<()>,
}

impl Placement {
    /// Fails unless each backend can be reached, and confines as much as the contract demands.
    pub(crate) fn choose(
        process_roles: impl IntoIterator<Item = ProcessRole>,
        settings: &Settings,
        safeguards: &Safeguards,
        environment: &Environment,
    ) -> Result<Self> {
        let (mut placement, mut reached) = (Self::default(), Vec::<(_, Arc<dyn ProcessRunner>)>::new());
        for process_role in process_roles {
            let name = named_for(process_role, settings);
            if let Some(name) = name.as_ref().filter(|name| safeguards.need_sandbox() && !name.confines()) {
                return Err(ErrorKind::NoSandbox(format!("the backend is set to `{name}`")).into());
            }
            let backend = match (reached.iter().find(|(earlier, _)| *earlier == name), &name) {
                (Some((_, backend)), _) => backend.clone(),
                (None, Some(name)) if !name.is_native() => remote::reach(name, settings, environment)?,
                (None, _) => Arc::new(Native::choose(name.as_ref(), safeguards.need_sandbox(), settings, environment)?),
            };
            reached.push((name, backend.clone()));
            placement.backends.push((process_role, backend));
        }
        Ok(placement)
    }

    /// Has an embedder's backend run everything, whatever the settings say.
    pub(crate) fn custom(backend: Arc<dyn Backend>, safeguards: &Safeguards) -> Result<Self> {
        if safeguards.need_sandbox() {
            return Err(ErrorKind::NoSandbox("a backend of your own is in use".into()).into());
        }
        let runner: Arc<dyn ProcessRunner> = Arc::new(Native::Custom(backend));
        Ok(Self {
            backends: PROCESS_ROLES.map(|process_role| (process_role, runner.clone())).into(),
            ..Self::default()
        })
    }

    /// Returns the backend for a role. A role without one runs locally.
    pub(crate) fn of(&self, process_role: ProcessRole) -> &dyn ProcessRunner {
        self.backends
            .iter()
            .find(|(placed, _)| *placed == process_role)
            .map_or(&Native::LOCAL, |(_, backend)| backend.as_ref())
    }

    pub(crate) fn distinct(&self) -> impl Iterator<Item = &dyn ProcessRunner> {
        let is_first =
            |i: usize| self.backends[..i].iter().all(|(_, earlier)| !Arc::ptr_eq(earlier, &self.backends[i].1));
        (0..self.backends.len()).filter(move |i| is_first(*i)).map(|i| self.backends[i].1.as_ref())
    }

    pub(crate) fn caveats(&self) -> Vec<String> {
        self.distinct().filter_map(ProcessRunner::caveat).collect()
    }

    /// Cleans up these backends, and any that a killed engine was using. Fails if a worker's files cannot be fetched,
    /// and returns any other failure as a warning.
    pub(crate) fn reclaim(
        &self,
        workspaces: &Utf8Path,
        settings: &Settings,
        environment: &Environment,
    ) -> Result<Vec<String>> {
        let mut earlier = left_at(workspaces);
        earlier.retain(|(name, _)| self.distinct().all(|backend| backend.name() != *name));
        let earlier =
            earlier.into_iter().map(|(name, stranded)| match (remote::reach(&name, settings, environment), stranded) {
                (Err(error), Some(note)) => {
                    Err(ErrorKind::Stranded { name, reason: format!("{error}; {note}") }.into())
                }
                (backend, _) => backend?.reclaim(workspaces),
            });
        let failures =
            earlier.chain(self.distinct().map(|backend| backend.reclaim(workspaces))).filter_map(Result::err);
        let warning = |error: Error| {
            if error.is_stranded() {
                Err(error)
            } else {
                Ok(format!("Failed to fetch and remove some files from an earlier run: {error}"))
            }
        };
        failures.map(warning).collect()
    }
}
