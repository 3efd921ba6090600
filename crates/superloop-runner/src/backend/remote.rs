//! Backends on another machine or in a container. A workspace's files are sent there for each command, and fetched
//! afterwards.
//!
//! The local workspace stays authoritative, so everything else works as it does locally, and a lost remote command can
//! be retried.

mod archive;
mod bundle;
mod command_script;
mod container;
mod host;
mod kubernetes;
mod pending_marker;
mod service;
mod ssh;
mod status;
mod transport_error;

use std::fs::File;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::{headline, pause_after};
use superloop_protocol::{BackendName, Digest, Exit, Observation, Settings};

use self::bundle::Bundle;
use self::command_script::CommandScript;
use self::container::Container;
use self::kubernetes::Kubernetes;
pub(super) use self::pending_marker::left_at;
pub use self::service::RemoteExecutor;
use self::service::Service;
use self::ssh::Ssh;
use self::transport_error::{TransportError, Tried};
use super::ProcessRunner;
use super::context::{ExecContext, Network, View};
use crate::error::Result;
use crate::sys::disk::write;
use crate::sys::environment::Environment;
use crate::sys::process::{Observer, Supervision, Supervisor};

/// The longest wait for a backend's first answer.
const REACH: Duration = Duration::from_secs(12);
const MEMORY_MB: u64 = 4096;

/// How a backend sends a command to the remote host and fetches its result.
trait Transport: Send + Sync {
    fn host_traits(&self) -> HostTraits;

    /// Returns the remote directory of the workspace with this name.
    fn directory(&self, place: &str) -> Utf8PathBuf;

    fn execute(&self, exec: &RemoteExec<'_>, supervisor: &Supervisor, supervision: &mut Supervision<'_>)
    -> Tried<Exit>;

    fn reclaim(&self, workspaces: &Utf8Path, name: &BackendName) -> Tried<()>;
}

/// The properties of a remote host that affect how a command runs.
#[derive(Clone, Copy)]
struct HostTraits {
    /// Whether the command runs in its own container, which has no home directory.
    is_boxed: bool,
    /// Whether the remote directory lasts until the next command, so that caches need not be transferred.
    is_standing: bool,
}

/// One attempt to run a remote command.
struct RemoteExec<'a> {
    backend: &'a BackendName,
    context: &'a ExecContext,
    task: CommandScript,
    bundle: Bundle,
    has_network: bool,
}

impl RemoteExec<'_> {
    fn pack(
        &self,
        supervisor: &Supervisor,
        supervision: &Supervision<'_>,
        host_traits: HostTraits,
    ) -> std::io::Result<File> {
        let keys = if self.context.is_agent { supervisor.secrets.variables() } else { &[] };
        self.bundle.pack(&self.task.script(supervision.error_log.is_some()), keys, host_traits)
    }
}

/// Returns the name prefix of every remote resource created for these workspaces.
fn owner_of(workspaces: &Utf8Path) -> String {
    format!("superloop-{:.12}", Digest::of_bytes(workspaces.file_name().unwrap_or_default().as_bytes()))
}

/// Returns the remote name of the workspace at `home`.
fn place_of(home: &Utf8Path) -> String {
    format!("{}-{}", owner_of(home.parent().unwrap_or(home)), home.file_name().unwrap_or_default())
}

struct Remote {
    name: BackendName,
    transport: Box<dyn Transport>,
    settings: superloop_protocol::Remote,
    /// The user's environment.
    environment: Environment,
}

/// Connects to the backend. If it does not answer, the error names it.
pub(super) fn reach(
    name: &BackendName,
    settings: &Settings,
    environment: &Environment,
) -> Result<Arc<dyn ProcessRunner>> {
    fn boxed(transport: impl Transport + 'static) -> Box<dyn Transport> {
        Box::new(transport)
    }
    let settings = settings.remote.clone().unwrap_or_default();
    let transport = match name {
        BackendName::Container(image) => Container::reach(image, &settings, environment).map(boxed),
        BackendName::Ssh(destination) => Ssh::reach(destination, environment).map(boxed),
        BackendName::Kubernetes(image) => Kubernetes::reach(image, &settings, environment).map(boxed),
        BackendName::Service => Service::reach(settings.service.as_ref(), environment).map(boxed),
        _ => Err(TransportError::Lasting("nothing can be started there".into())),
    };
    let transport = transport.map_err(|problem| problem.into_error(name.clone()))?;
    Ok(Arc::new(Remote { name: name.clone(), transport, settings, environment: environment.clone() }))
}

impl Remote {
    fn exec<'a>(&'a self, command: &Command, context: &'a ExecContext, supervisor: &Supervisor) -> RemoteExec<'a> {
        let host_traits = self.transport.host_traits();
        let is_passed = |name: &str| {
            let is_for_agents =
                supervisor.secrets.variables().iter().any(|key| key == name) || command_script::configures_agent(name);
            self.settings.variables.iter().any(|passed| passed == name) || (context.is_agent && is_for_agents)
        };
        let root = self.translate(context, &context.home);
        let task = CommandScript::new(command, context, &root, host_traits, |name, value| {
            is_passed(name) || command_script::is_ours(name, value, &self.environment)
        });
        let has_network = match context.network {
            Network::Denied => false,
            Network::Unneeded => self.settings.online_checks.unwrap_or(false),
            Network::Needed => true,
        };
        RemoteExec { backend: &self.name, context, task, bundle: Bundle::of(context, root, host_traits), has_network }
    }
}

impl ProcessRunner for Remote {
    fn name(&self) -> BackendName {
        self.name.clone()
    }

    fn run(
        &self,
        command: Command,
        context: &ExecContext,
        supervisor: &Supervisor,
        mut supervision: Supervision<'_>,
    ) -> Result<Exit> {
        let mut faults = 0;
        loop {
            let problem =
                match self.transport.execute(&self.exec(&command, context, supervisor), supervisor, &mut supervision) {
                    Ok(exit) => return Ok(exit),
                    Err(TransportError::Cancelled) => break,
                    Err(problem @ TransportError::Stranded(_)) => return Err(problem.into_error(self.name())),
                    Err(_) if supervision.cancel.is_cancelled() => break,
                    // An agent may have spent money, so its next turn goes through the journal.
                    Err(problem @ TransportError::Lost(_)) if context.is_turn => {
                        return Err(problem.into_error(self.name()));
                    }
                    Err(problem @ TransportError::Lasting(_)) => return Err(problem.into_error(self.name())),
                    Err(problem) => problem,
                };
            faults += 1;
            let Some(pause) = pause_after(faults) else {
                return Err(TransportError::Lasting(format!("{} (tried {faults} times)", problem.reason()))
                    .into_error(self.name()));
            };
            tell(supervision.observe, &format!("Trying {} again in {pause:?}: {}", self.name, problem.reason()));
            if !supervision.cancel.sleep(pause) {
                break;
            }
        }
        // The command may never have started, but the caller will still read its log.
        if !supervision.log.exists() {
            write(supervision.log, "")?;
        }
        Ok(Exit::Interrupted)
    }

    fn view(&self, _: &Utf8Path) -> View {
        View::Remote
    }

    fn translate(&self, context: &ExecContext, path: &Utf8Path) -> Utf8PathBuf {
        let root = self.transport.directory(&place_of(&context.home)).join(command_script::ROOT);
        path.strip_prefix(&context.home).map_or(path.to_owned(), |rest| root.join(rest).components().collect())
    }

    fn has_offline_checks(&self) -> bool {
        self.name.confines() && self.settings.online_checks != Some(true)
    }

    fn caveat(&self) -> Option<String> {
        let caveat = || format!("What runs at {} has the rights of your account there", self.name);
        matches!(self.name, BackendName::Ssh(_)).then(caveat)
    }

    fn reclaim(&self, workspaces: &Utf8Path) -> Result<()> {
        self.transport.reclaim(workspaces, &self.name).map_err(|problem| problem.into_error(self.name()))
    }
}

fn tell(observe: Observer<'_>, text: &str) {
    observe(Observation::Notice { text: headline(text, 600) });
}
