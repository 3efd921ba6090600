//! All that the sessions of one invocation have in common.

use std::time::Duration;

use camino::Utf8PathBuf;
use superloop_core::internal::Globs;
use superloop_protocol::{BackendName, Origin, ProcessRole, Safeguards, Seat};

use super::directory::{HIDDEN, Workspace};
use super::session::Session;
use crate::backend::{ExecContext, Network, Placement, View};
use crate::git::repository::Repository;
use crate::sys::cancel::Cancel;
use crate::sys::environment::Environment;
use crate::sys::process::{Observer, Supervisor};

pub(crate) struct SessionSpec<'a> {
    pub(crate) repository: &'a Repository,
    pub(crate) origin: &'a Origin,
    pub(crate) environment: &'a Environment,
    /// What a backend is told about every workspace.
    pub(crate) context: ExecContext,
    pub(crate) safeguards: &'a Safeguards,
    pub(crate) checks: Vec<String>,
    pub(crate) setup: &'a [String],
    pub(crate) copy: &'a [String],
    pub(crate) placement: &'a Placement,
    pub(crate) supervisor: &'a Supervisor,
    pub(crate) cancel: &'a Cancel,
    /// The deadline of each setup command.
    pub(crate) max_wait: Duration,
    pub(crate) invocation: &'a str,
    pub(crate) observe: Observer<'a>,
}

impl<'a> SessionSpec<'a> {
    /// The workspace in the directory `home`. Only one whose `purpose` is hidden checks has the hidden files.
    fn workspace(&self, home: Utf8PathBuf, purpose: &str) -> Workspace<'a> {
        let hide = if purpose == HIDDEN { &[][..] } else { &self.safeguards.hide };
        // Globs are validated before any workspace is made.
        let hidden = Globs::new(hide, &self.origin.folder).unwrap_or_default();
        Workspace::new(home, self.repository, self.origin, hidden, self.environment)
    }

    pub(crate) fn open(&self, home: Utf8PathBuf, purpose: &str, process_role: ProcessRole) -> Session<'a> {
        let backend = self.placement.of(process_role);
        self.open_with(backend.view(&self.repository.top), home, purpose, process_role)
    }

    /// Like `open`, but for an agent. One that runs inside the engine sees no mounts, whatever the backend of its role.
    pub(crate) fn open_for(&self, seat: &Seat, home: Utf8PathBuf, purpose: &str) -> Session<'a> {
        let view = match self.placement.of(seat.role.into()).view(&self.repository.top) {
            View::Mounted { .. } if seat.backend == BackendName::Local => View::Relocated,
            view => view,
        };
        self.open_with(view, home, purpose, seat.role.into())
    }

    fn open_with(&self, view: View, home: Utf8PathBuf, purpose: &str, process_role: ProcessRole) -> Session<'a> {
        let mut workspace = self.workspace(home, purpose);
        workspace.view = view;
        // Hidden files may be untracked, and must then be copied.
        let shown = if purpose == HIDDEN { &self.safeguards.hide[..] } else { &[] };
        Session {
            context: ExecContext {
                network: Network::of(process_role, self.safeguards),
                is_agent: process_role != ProcessRole::Checks,
                ..workspace.context(self.context.clone())
            },
            workspace,
            backend: self.placement.of(process_role),
            ports: &self.placement.ports,
            checks: [&self.checks[..], &self.safeguards.verify_hidden].concat(),
            supervisor: self.supervisor,
            cancel: self.cancel,
            setup: self.setup,
            max_wait: self.max_wait,
            copy: [self.copy, shown].concat(),
            invocation: self.invocation,
            observe: self.observe,
        }
    }
}
