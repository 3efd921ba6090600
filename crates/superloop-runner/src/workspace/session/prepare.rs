//! Makes a workspace ready for a tree: its files, its repository, its dependencies and the user's setup.

use camino::Utf8Path;
use superloop_core::internal::{Checkout, Preparation, Step, headline, preparation};
use superloop_protocol::{BackendName, Exit, ObjectId, Observation, Snapshot};

use super::{BROKEN_STEP, Session, last_words};
use crate::backend::{ExecContext, Network, View};
use crate::error::Result;
use crate::git::repository::GitTrees;
use crate::sys::process::Supervision;
use crate::workspace::directory::Needs;

/// The tree that a worker has left.
const LEFT: &str = "left";
/// The occasion on which the setup last succeeded.
const SET_UP: &str = "setup";
/// Whether the setup has left files that a sweep removes.
const SETUP_HAS_OUTPUT: &str = "setup-has-output";
/// Whether the dependencies have been changed from the checkout's.
const INSTALLED: &str = "installed";

/// A setup command that failed. Its output is in the log.
pub(crate) type BrokenSetup = Option<(String, Exit)>;

impl Session<'_> {
    /// Prepares the workspace for a worker that continues from `tree`.
    pub(crate) fn prepare_for_worker(&self, base: &Snapshot, tree: &ObjectId, log: &Utf8Path) -> Result<BrokenSetup> {
        if !self.workspace.recalls(LEFT, &self.stamp(tree)) {
            self.workspace.restore(tree)?;
        }
        self.workspace.remember(LEFT, "")?;
        let plan = self.plan(&base.tree)?;
        self.supply(tree, &plan)?;
        self.workspace.check_out(base, tree, self.invocation)?;
        self.set_up(tree, &plan, "once", log)
    }

    /// Prepares the workspace for a check of the change from `start` to `tree`, which has the code of the tree `code`.
    pub(crate) fn prepare_for_check(
        &self,
        start: &Snapshot,
        tree: &ObjectId,
        code: &ObjectId,
        log: &Utf8Path,
    ) -> Result<BrokenSetup> {
        let workspace = &self.workspace;
        workspace.restore_for_checks(tree)?;
        let plan = self.plan(tree)?;
        // The checks of one run on one tree may build on each other.
        let run = format!("{} {} {code}", self.invocation, log.parent().unwrap_or(log));
        let files = format!("{run} {tree}");
        let is_other_tree = !workspace.recalls("tree", &files);
        if is_other_tree {
            workspace.sweep()?;
            let is_other_run = !workspace.recalls("run", &run);
            if is_other_run {
                workspace.reset_home()?;
            }
            let is_reverted = plan.installs.is_empty() && workspace.recalls(INSTALLED, "yes");
            if is_reverted {
                workspace.reset_dependencies()?;
                workspace.remember(INSTALLED, "")?;
            }
            if is_other_run || !plan.builds.is_empty() || workspace.recalls(SETUP_HAS_OUTPUT, "yes") {
                workspace.remember(SET_UP, "")?;
            }
            workspace.remember(BROKEN_STEP, "")?;
        }
        self.supply(tree, &plan)?;
        if is_other_tree {
            workspace.stage(start, tree, self.invocation)?;
            workspace.remember("run", run)?;
            workspace.remember("tree", files)?;
        }
        self.set_up(tree, &plan, code.as_str(), log)
    }

    /// Notes that a worker has left exactly this tree, which the next one is likely to go on from.
    pub(crate) fn leave(&self, tree: &ObjectId) -> Result<()> {
        self.workspace.remember(LEFT, self.stamp(tree))
    }

    /// Ties a tree to this invocation, since the files may have changed between two invocations.
    fn stamp(&self, tree: &ObjectId) -> String {
        format!("{} {tree}", self.invocation)
    }

    fn plan(&self, tree: &ObjectId) -> Result<Preparation> {
        let (workspace, backend) = (&self.workspace, self.backend.name());
        let (repository, origin, survey) = (workspace.repository, workspace.origin, workspace.survey()?);
        let checkout = Checkout {
            tree: &survey.tree,
            start: &origin.start.tree,
            folder: &origin.folder,
            ignored: &survey.ignored,
            read: &|path| std::fs::read_to_string(repository.top.join(path)).ok(),
            checks: &self.checks,
            has_hidden_files: self.context.hides_checkout,
            is_mounted: self.context.view.is_mounted(),
            may_install_globally: backend.confines()
                || backend == BackendName::Landlock
                || (self.context.view == View::Relocated && workspace.outside_venv().is_some()),
        };
        let mut plan = preparation(&GitTrees { repository, start: &origin.start.tree }, &checkout, tree)?;
        // The user's own setup knows better how to install.
        if !self.setup.is_empty() {
            plan.installs.clear();
        }
        Ok(plan)
    }

    fn supply(&self, tree: &ObjectId, plan: &Preparation) -> Result<()> {
        let installs = plan.installs.iter().map(|step| step.command.as_str());
        let setup: Vec<_> = self.setup.iter().map(String::as_str).chain(installs).collect();
        let needs = Needs { copy: &self.copy, reused: &plan.reused, setup: &setup, invocation: self.invocation };
        self.workspace.supply(tree, &needs)
    }

    /// Runs the setup commands and the plan's steps, unless they last succeeded on this `occasion`.
    fn set_up(&self, tree: &ObjectId, plan: &Preparation, occasion: &str, log: &Utf8Path) -> Result<BrokenSetup> {
        // What was set up elsewhere goes when the invocation ends, and a resume may add commands.
        let invocation = if self.context.view == View::Remote { self.invocation } else { "" };
        let occasion = format!("{invocation} {occasion} {:?} {:?} {:?}", self.context.view, self.setup, plan.installs);
        let has_work = !(self.setup.is_empty() && plan.installs.is_empty() && plan.builds.is_empty());
        if !has_work || self.workspace.recalls(SET_UP, &occasion) {
            return Ok(None);
        }
        self.workspace.remember(SET_UP, "")?;
        if !plan.installs.is_empty() {
            self.workspace.remember(INSTALLED, "yes")?;
        }
        let failure = self.workspace.prepare(tree, || {
            let context = ExecContext { is_writable: true, is_agent: false, ..self.holding(tree) };
            for command in self.setup {
                (self.observe)(Observation::Activity { text: format!("Setup: {}", headline(command, 200)) });
                let online = ExecContext { network: Network::Needed, ..context.clone() };
                let exit = self.shell(command, &online, Supervision::new(log, self.max_wait, self.cancel))?;
                if exit != Exit::SUCCESS {
                    return Ok(Some((command.clone(), exit)));
                }
            }
            let steps = plan.installs.iter().chain(&plan.builds);
            steps.map(|step| self.take_step(step, tree, &context, log)).find_map(Result::transpose).transpose()
        })?;
        if failure.is_none() {
            self.workspace.remember(SETUP_HAS_OUTPUT, if self.workspace.has_leftovers()? { "yes" } else { "" })?;
            self.workspace.remember(SET_UP, occasion)?;
        }
        Ok(failure)
    }

    fn take_step(&self, step: &Step, tree: &ObjectId, context: &ExecContext, log: &Utf8Path) -> Result<BrokenSetup> {
        let Step { dir, command, purpose, is_required } = step;
        let told = self.workspace.recollection("told").unwrap_or_default();
        if !told.lines().any(|line| line == purpose) {
            (self.observe)(Observation::Notice { text: headline(&format!("{purpose}: {command}"), 400) });
            self.workspace.remember("told", format!("{told}{purpose}\n"))?;
        }
        // The work chooses what this runs, so it must not be a way around `--offline`.
        let network = if context.network == Network::Denied { Network::Denied } else { Network::Needed };
        let mut process = self.command(self.workspace.environment(), command);
        process.current_dir(self.workspace.top.join(dir));
        let supervision = Supervision::new(log, self.max_wait, self.cancel);
        let exit = self.run(process, &ExecContext { network, ..context.clone() }, supervision)?;
        if exit == Exit::SUCCESS {
            return Ok(None);
        }
        // Neither a missing package manager nor the starting files can be blamed on the work.
        let is_fault = *is_required && exit != Exit::Code(127) && *tree != self.workspace.origin.start.tree;
        if is_fault || exit == Exit::Interrupted {
            return Ok(Some((command.clone(), exit)));
        }
        (self.observe)(Observation::Notice {
            text: headline(&format!("`{command}` {exit}; going on without it"), 400),
        });
        self.workspace.remember(BROKEN_STEP, format!("Before the check, `{command}` {exit}:\n{}", last_words(log)?))?;
        Ok(None)
    }
}
