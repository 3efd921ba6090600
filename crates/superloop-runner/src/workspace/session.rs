//! A workspace in use: made ready for a tree, with commands run in it through a backend.

mod recipe;

use std::io::Write;
use std::time::Duration;

use camino::Utf8Path;
use superloop_core::CheckEffects;
use superloop_core::internal::{headline, printable, recipe_in};
use superloop_protocol::{Exit, ObjectId, Observation, Safeguards, Snapshot};

pub(crate) use self::recipe::RecipeResult;
use super::directory::{Needs, Workspace};
use crate::backend::{ExecContext, Network, ProcessRunner};
use crate::error::{Context, Result};
use crate::sys::cancel::Cancel;
use crate::sys::environment::Environment;
use crate::sys::parallel::in_parallel;
use crate::sys::process::{Observer, Supervision, Supervisor};

const LEFT: &str = "left";

pub(crate) struct Session<'a> {
    pub(crate) workspace: Workspace<'a>,
    pub(crate) context: ExecContext,
    pub(crate) backend: &'a dyn ProcessRunner,
    pub(crate) supervisor: &'a Supervisor,
    pub(crate) cancel: &'a Cancel,
    pub(crate) setup: &'a [String],
    /// The deadline of each setup command.
    pub(crate) max_wait: Duration,
    pub(crate) copy: Vec<String>,
    /// Distinguishes this invocation of a loop from the others.
    pub(crate) invocation: &'a str,
    pub(crate) observe: Observer<'a>,
}

/// A setup command that failed. Its output is in the log.
pub(crate) type BrokenSetup = Option<(String, Exit)>;

impl Session<'_> {
    /// Prepares the workspace for a worker that continues from `tree`.
    pub(crate) fn prepare_for_worker(&self, base: &Snapshot, tree: &ObjectId, log: &Utf8Path) -> Result<BrokenSetup> {
        if !self.workspace.recalls(LEFT, &self.stamp(tree)) {
            self.workspace.restore(tree)?;
        }
        self.workspace.remember(LEFT, "")?;
        self.supply()?;
        self.workspace.renew_repository(base, &base.tree, tree)?;
        self.set_up(tree, "once", log)
    }

    /// Prepares the workspace for a check on `tree`, which has the code of the tree `code`.
    pub(crate) fn prepare_for_check(
        &self,
        snapshot: &Snapshot,
        tree: &ObjectId,
        code: &ObjectId,
        log: &Utf8Path,
    ) -> Result<BrokenSetup> {
        let workspace = &self.workspace;
        workspace.restore_for_checks(tree)?;
        self.supply()?;
        // The checks of one run may build on each other.
        let run = format!("{} {code}", log.parent().unwrap_or(log));
        let head = format!("{} {tree}", snapshot.commit);
        let (swept, renewed) = in_parallel(
            || if workspace.recalls("run", &run) { Ok(false) } else { workspace.sweep() },
            || if workspace.recalls("head", &head) { Ok(()) } else { workspace.renew_repository(snapshot, tree, tree) },
        );
        if swept? {
            workspace.remember("setup", "")?;
        }
        workspace.remember("run", &run)?;
        renewed.and_then(|()| workspace.remember("head", &head))?;
        self.set_up(tree, code.as_str(), log)
    }

    /// Runs a check. Any JUnit reports that it writes join its log.
    pub(crate) fn check(
        &self,
        script: &str,
        safeguards: &Safeguards,
        tree: &ObjectId,
        log: &Utf8Path,
        timeout: Duration,
    ) -> Result<(Exit, CheckEffects, RecipeResult)> {
        if let Some(name) = recipe_in(script) {
            return self.perform(safeguards, &name, tree, log, timeout);
        }
        let (exit, mut effects) = self.workspace.watch(tree, || {
            self.shell(script, &self.context.holding(tree), Supervision::new(log, timeout, self.cancel))
        })?;
        if !effects.output.is_empty() {
            self.add_to(log, &effects.output)?;
        }
        effects.output = output_in(log)?;
        Ok((exit, effects, RecipeResult::default()))
    }

    fn add_to(&self, log: &Utf8Path, text: &str) -> Result<()> {
        let (text, file) = (self.supervisor.secrets.redact(text), std::fs::File::options().append(true).open(log));
        file.and_then(|mut file| writeln!(file, "{text}").and_then(|()| file.sync_data())).cannot("write", log)
    }

    /// Notes that a worker has left exactly this tree, which the next one is likely to go on from.
    pub(crate) fn leave(&self, tree: &ObjectId) -> Result<()> {
        self.workspace.remember(LEFT, &self.stamp(tree))
    }

    /// Ties a tree to this invocation, since the files may have changed between two invocations.
    fn stamp(&self, tree: &ObjectId) -> String {
        format!("{} {tree}", self.invocation)
    }

    fn supply(&self) -> Result<()> {
        let needs =
            Needs { copy: &self.copy, has_setup: !self.setup.is_empty(), is_native: self.backend.name().is_native() };
        self.workspace.supply(&needs, self.invocation)
    }

    /// Runs the setup commands, unless they last succeeded on this `occasion`.
    fn set_up(&self, tree: &ObjectId, occasion: &str, log: &Utf8Path) -> Result<BrokenSetup> {
        // What was set up elsewhere goes when the invocation ends.
        let occasion =
            &if self.backend.name().is_native() { occasion.into() } else { format!("{} {occasion}", self.invocation) };
        if self.setup.is_empty() || self.workspace.recalls("setup", occasion) {
            return Ok(None);
        }
        self.workspace.remember("setup", "")?;
        let context =
            ExecContext { is_writable: true, network: Network::Needed, is_agent: false, ..self.context.holding(tree) };
        let failure = self.workspace.prepare(tree, || {
            for command in self.setup {
                (self.observe)(Observation::Activity { text: format!("Setup: {}", headline(command, 200)) });
                let exit = self.shell(command, &context, Supervision::new(log, self.max_wait, self.cancel))?;
                if exit != Exit::SUCCESS {
                    return Ok(Some((command.clone(), exit)));
                }
            }
            Ok(None)
        })?;
        if failure.is_none() {
            self.workspace.remember("setup", occasion)?;
        }
        Ok(failure)
    }

    pub(crate) fn shell<'s>(
        &'s self,
        script: &str,
        context: &ExecContext,
        supervision: Supervision<'s>,
    ) -> Result<Exit> {
        self.shell_in(self.workspace.environment(), script, context, supervision)
    }

    fn shell_in<'s>(
        &'s self,
        environment: Environment,
        script: &str,
        context: &ExecContext,
        supervision: Supervision<'s>,
    ) -> Result<Exit> {
        let environment = self.supervisor.secrets.withhold(environment);
        // pytest then names the tests that passed.
        let options = format!("{} -rpfE", environment.get("PYTEST_ADDOPTS").unwrap_or_default());
        let mut command = environment.with("PYTEST_ADDOPTS", options.trim()).shell(&self.workspace.localise(script));
        command.current_dir(self.workspace.cwd());
        self.backend.run(command, context, self.supervisor, Supervision { observe: self.observe, ..supervision })
    }
}

pub(crate) fn output_in(log: &Utf8Path) -> Result<String> {
    Ok(printable(&String::from_utf8_lossy(&std::fs::read(log).cannot("read", log)?)))
}

/// The end of a log, for an error.
pub(crate) fn last_words(log: &Utf8Path) -> Result<String> {
    let output = output_in(log)?;
    let lines: Vec<_> = output.lines().collect();
    Ok(lines[lines.len().saturating_sub(20)..].join("\n"))
}
