//! The backends that run on this machine: in the sandbox, or with the user's own permissions.

use std::process::Command;
use std::sync::Arc;

use superloop_protocol::{BackendName, Exit, Settings};

use super::context::ExecContext;
use super::sandbox::Sandbox;
use super::{Backend, ProcessRunner};
use crate::error::{ErrorKind, Result};
use crate::sys::environment::Environment;
use crate::sys::process::{Supervision, Supervisor};

pub(super) enum Native {
    Sandbox(Box<Sandbox>),
    /// No sandbox is used. This holds the reason, unless the user chose it.
    Local(Option<String>),
    Custom(Arc<dyn Backend>),
}

impl Native {
    pub(super) const LOCAL: Self = Self::Local(None);

    /// Chooses the named backend. The default is the sandbox, or local if no sandbox is available and none is required.
    pub(super) fn choose(
        name: Option<&BackendName>,
        is_demanded: bool,
        settings: &Settings,
        environment: &Environment,
    ) -> Result<Self> {
        if name == Some(&BackendName::Local) {
            return Ok(Self::LOCAL);
        }
        match Sandbox::probe(settings, settings.workspaces.as_deref().unwrap_or_default().into(), environment) {
            Ok(sandbox) => Ok(Self::Sandbox(Box::new(sandbox))),
            Err(reason) if is_demanded || name.is_some() => Err(ErrorKind::NoSandbox(reason).into()),
            Err(reason) => Ok(Self::Local(Some(reason))),
        }
    }

    /// The command that runs `command` in this context.
    pub(super) fn place(&self, command: Command, context: &ExecContext) -> Result<Command> {
        match self {
            Self::Sandbox(sandbox) => sandbox.place(command, context),
            Self::Local(_) => Ok(command),
            Self::Custom(backend) => backend.wrap(command, context),
        }
    }
}

impl ProcessRunner for Native {
    fn name(&self) -> BackendName {
        match self {
            Self::Sandbox(_) => BackendName::Sandbox,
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
        supervisor.run(self.place(command, context)?, supervision)
    }

    fn caveat(&self) -> Option<String> {
        match self {
            Self::Sandbox(sandbox) => sandbox.caveat(),
            Self::Custom(_) => None,
            Self::Local(reason) => Some(format!("Agents and checks run with your rights, as {}", reason.as_ref()?)),
        }
    }
}
