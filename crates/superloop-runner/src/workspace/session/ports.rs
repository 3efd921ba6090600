//! Keeps a check from the servers that run other code, and from the ports of other checks.

use std::sync::PoisonError;
use std::time::Duration;

use camino::Utf8Path;
use superloop_core::internal::{has_port_conflict, is_offline, names_number};
use superloop_protocol::{BackendName, Exit, ObjectId};

use super::{Session, output_in};
use crate::backend::{ExecContext, Network, View};
use crate::error::{ErrorKind, Result};
use crate::sys::landlock::can_close_ports;
use crate::sys::listeners::ports_served_from;
use crate::sys::process::Supervision;

impl Session<'_> {
    /// Runs a check's script. A failure that the ports can explain is replaced by a second run, with no other check going.
    pub(super) fn run_apart(&self, script: &str, tree: &ObjectId, log: &Utf8Path, timeout: Duration) -> Result<Exit> {
        let run = |context: &ExecContext| self.shell(script, context, Supervision::new(log, timeout, self.cancel));
        let shared = self.ports.read().unwrap_or_else(PoisonError::into_inner);
        let context = self.apart_from_servers(script, tree)?;
        let exit = run(&context)?;
        drop(shared);
        if !matches!(exit, Exit::Code(1..)) {
            return Ok(exit);
        }
        let output = output_in(log)?;
        let needs_network = context.has_own_loopback && is_offline(&output) && can_close_ports();
        if !needs_network && !has_port_conflict(&output) {
            return Ok(exit);
        }
        let _alone = self.ports.write().unwrap_or_else(PoisonError::into_inner);
        let mut context = self.apart_from_servers(script, tree)?;
        if needs_network {
            context.has_own_loopback = false;
        }
        run(&context)
    }

    /// The ports of the servers that run from a checkout of this project, or from another of these workspaces.
    pub(crate) fn foreign_ports(&self) -> Vec<u16> {
        let ExecContext { checkout, siblings, home, view, network, .. } = &self.context;
        if *view == View::Remote || *network == Network::Denied {
            return Vec::new();
        }
        ports_served_from(&[&siblings[..], &[checkout.clone(), home.with_file_name("")]].concat())
    }

    pub(super) fn apart_from_servers(&self, script: &str, tree: &ObjectId) -> Result<ExecContext> {
        let mut context = self.holding(tree);
        context.closed_ports = self.foreign_ports();
        for &port in &context.closed_ports {
            if self.may_use(port, script, tree)? {
                // The check may want to start its own server on that port.
                context.has_own_loopback = self.backend.name() == BackendName::Sandbox;
                if !context.has_own_loopback && !can_close_ports() {
                    return Err(ErrorKind::ForeignServer(port).into());
                }
            }
        }
        Ok(context)
    }

    /// Whether the command, its environment or the project's files name this port.
    pub(crate) fn may_use(&self, port: u16, script: &str, tree: &ObjectId) -> Result<bool> {
        let environment = self.workspace.environment();
        let dotenv =
            [".env", ".env.local", ".env.test"].map(|name| std::fs::read_to_string(self.workspace.cwd().join(name)));
        let variables = environment.names().filter_map(|name| environment.get(name));
        let mut texts = variables.chain(dotenv.iter().flatten().map(String::as_str)).chain([script]);
        Ok(texts.any(|text| names_number(text, port))
            || !self.workspace.repository.files_with(&[&port.to_string()], tree)?.is_empty())
    }
}
