//! A workspace in use: made ready for a tree, with commands run in it through a backend.

mod ports;
mod prepare;
mod recipe;
mod steps;

use std::io::Write;
use std::process::Command;
use std::sync::RwLock;
use std::time::Duration;

use camino::Utf8Path;
use superloop_core::CheckEffects;
use superloop_core::internal::{printable, recipe_in};
use superloop_protocol::{Exit, ObjectId, Safeguards};

pub(crate) use self::prepare::CheckSetting;
use self::prepare::Readiness;
pub(crate) use self::recipe::RecipeResult;
use super::directory::Workspace;
use crate::backend::{ExecContext, ProcessRunner};
use crate::error::{Context, Result};
use crate::sys::cancel::Cancel;
use crate::sys::environment::Environment;
use crate::sys::process::{Observer, Supervision, Supervisor};

#[derive(Clone)]
pub(crate) struct Session<'a> {
    pub(crate) workspace: Workspace<'a>,
    pub(crate) context: ExecContext,
    pub(crate) backend: &'a dyn ProcessRunner,
    pub(crate) supervisor: &'a Supervisor,
    pub(crate) cancel: &'a Cancel,
    /// Held by every check that is running.
    pub(crate) ports: &'a RwLock<()>,
    /// Every check that may run here.
    pub(crate) checks: Vec<String>,
    pub(crate) setup: &'a [String],
    /// The deadline of each setup command.
    pub(crate) max_wait: Duration,
    pub(crate) copy: Vec<String>,
    /// Distinguishes this invocation of a loop from the others.
    pub(crate) invocation: &'a str,
    pub(crate) observe: Observer<'a>,
}

impl Session<'_> {
    /// The context for a process, once the workspace is ready for `tree`.
    pub(crate) fn holding(&self, tree: &ObjectId) -> ExecContext {
        let mut context = self.workspace.with_supplies(self.context.clone());
        context.purpose.tree = Some(tree.clone());
        context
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
        let (exit, mut effects) = self.workspace.watch(tree, || self.run_apart(script, tree, log, timeout))?;
        if exit != Exit::SUCCESS {
            self.workspace.load::<Readiness>().excused.iter().try_for_each(|output| self.add_to(log, output))?;
        }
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

    pub(crate) fn shell<'s>(
        &'s self,
        script: &str,
        context: &ExecContext,
        supervision: Supervision<'s>,
    ) -> Result<Exit> {
        self.run(self.command(self.workspace.environment(), script), context, supervision)
    }

    fn command(&self, environment: Environment, script: &str) -> Command {
        let environment = self.supervisor.secrets.withhold(environment);
        // pytest then names the tests that passed.
        let options = format!("{} -rpfE", environment.get("PYTEST_ADDOPTS").unwrap_or_default());
        // So does `go test`, and Go's other commands ignore this flag.
        let flags = format!("{} -test.v", go_flags(&environment));
        let environment = environment.with("PYTEST_ADDOPTS", options.trim()).with("GOFLAGS", flags.trim());
        // Otherwise nx prints nothing of a task that passes.
        let style = environment.get("NX_DEFAULT_OUTPUT_STYLE").unwrap_or("static").to_owned();
        let environment = environment.with("NX_DEFAULT_OUTPUT_STYLE", style);
        let mut command = environment.shell(&self.workspace.localise(script));
        command.current_dir(self.workspace.cwd());
        command
    }

    fn run<'s>(&'s self, command: Command, context: &ExecContext, supervision: Supervision<'s>) -> Result<Exit> {
        self.backend.run(command, context, self.supervisor, Supervision { observe: self.observe, ..supervision })
    }
}

/// The variable takes the place of what `go env -w` has saved, so it must repeat that.
fn go_flags(environment: &Environment) -> String {
    let config = environment
        .get("XDG_CONFIG_HOME")
        .map(String::from)
        .or(environment.get("HOME").map(|home| format!("{home}/.config")));
    let file = environment.get("GOENV").map(String::from).or(config.map(|config| format!("{config}/go/env")));
    let saved = file.and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
    let saved = saved.lines().find_map(|line| line.strip_prefix("GOFLAGS="));
    environment.get("GOFLAGS").or(saved).unwrap_or_default().to_owned()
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
