//! The backends that run on this machine: in the sandbox, under Landlock, or with the user's own permissions.

use std::process::Command;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_protocol::{BackendName, Exit, Settings};

use super::access::AccessPolicy;
use super::context::{ExecContext, View};
use super::relay::Relay;
use super::sandbox::Sandbox;
use super::{Backend, ProcessRunner, landlock};
use crate::error::{ErrorKind, Result};
use crate::sys::environment::Environment;
use crate::sys::landlock::can_protect_files;
use crate::sys::process::{Restricted, Supervision, Supervisor};

/// Each `Option<String>` says why there is no sandbox, unless the user chose this backend.
pub(super) enum Native {
    Sandbox(Box<Sandbox>),
    Landlock(Box<AccessPolicy>, Option<String>),
    Local(Option<String>),
    Custom(Arc<dyn Backend>),
}

impl Native {
    pub(super) const LOCAL: Self = Self::Local(None);

    /// Chooses the named backend. The default is the strongest that works here.
    pub(super) fn choose(
        name: Option<&BackendName>,
        is_demanded: bool,
        settings: &Settings,
        environment: &Environment,
    ) -> Result<Self> {
        let policy = || AccessPolicy::new(settings, environment);
        match name {
            Some(BackendName::Local) => return Ok(Self::LOCAL),
            Some(BackendName::Landlock) if can_protect_files() => return Ok(Self::Landlock(policy()?.into(), None)),
            Some(BackendName::Landlock) => {
                let reason = "it needs Linux 6.2 or later, with Landlock enabled".into();
                return Err(ErrorKind::Backend { name: BackendName::Landlock, reason }.into());
            }
            _ => {}
        }
        match Sandbox::probe(policy()?, settings.workspaces.as_deref().unwrap_or_default().into()) {
            Ok(sandbox) => Ok(Self::Sandbox(Box::new(sandbox))),
            Err(reason) if is_demanded || name.is_some() => Err(ErrorKind::NoSandbox(reason).into()),
            Err(reason) if can_protect_files() => Ok(Self::Landlock(policy()?.into(), Some(reason))),
            Err(reason) => Ok(Self::Local(Some(reason))),
        }
    }

    /// The command that runs `command` in this context. Any relay must be kept until it has ended.
    pub(super) fn place(&self, command: Command, context: &ExecContext) -> Result<(Restricted, Option<Relay>)> {
        let (mut placed, relay) = match self {
            Self::Sandbox(sandbox) => {
                sandbox.place(&command, context).map(|(command, relay)| (command.into(), relay))?
            }
            Self::Landlock(policy, _) => (landlock::place(policy, &command, context)?, None),
            Self::Local(_) => (command.into(), None),
            // Landlock would also keep the embedder's program from gaining privileges.
            Self::Custom(backend) => return Ok((backend.wrap(command, context)?.into(), None)),
        };
        if !context.has_own_loopback {
            placed.restriction.closed_ports.clone_from(&context.closed_ports);
        }
        Ok((placed, relay))
    }
}

impl ProcessRunner for Native {
    fn name(&self) -> BackendName {
        match self {
            Self::Sandbox(_) => BackendName::Sandbox,
            Self::Landlock(..) => BackendName::Landlock,
            Self::Local(_) | Self::Custom(_) => BackendName::Local,
        }
    }

    fn run(
        &self,
        command: Command,
        context: &ExecContext,
        supervisor: &Supervisor,
        supervision: Supervision<'_>,
    ) -> Result<Exit> {
        let (placed, _relay) = self.place(command, context)?;
        supervisor.run(placed, supervision)
    }

    fn view(&self, checkout: &Utf8Path) -> View {
        if let Self::Sandbox(sandbox) = self { sandbox.view(checkout) } else { View::Relocated }
    }

    fn translate(&self, context: &ExecContext, path: &Utf8Path) -> Utf8PathBuf {
        context.as_seen(path)
    }

    fn lacks_sandbox(&self) -> bool {
        matches!(self, Self::Local(Some(_)))
    }

    fn caveat(&self) -> Option<String> {
        match self {
            Self::Sandbox(sandbox) => sandbox.caveat(),
            Self::Landlock(_, reason) => {
                Some(format!("Landlock stands in for the full sandbox, as {}", reason.as_ref()?))
            }
            Self::Local(reason) => Some(format!("Agents and checks run with your rights, as {}", reason.as_ref()?)),
            Self::Custom(_) => None,
        }
    }
}
