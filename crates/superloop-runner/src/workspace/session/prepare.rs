//! Makes a workspace ready for a tree: its files, its repository, its dependencies and the user's setup.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use superloop_core::internal::{Checkout, Preparation, Step, compares_commits, preparation};
use superloop_protocol::{BackendName, Digest, ObjectId, Snapshot};

use super::Session;
use super::steps::{BrokenSetup, StepEnd};
use crate::backend::View;
use crate::error::Result;
use crate::git::repository::GitTrees;
use crate::sys::process::Supervision;
use crate::workspace::directory::{Needs, Record};

/// What a workspace has been made ready for, so that nothing is done twice.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Readiness {
    invocation: String,
    view: View,
    /// The tree that a worker has left, while nothing has touched it.
    left: Option<ObjectId>,
    /// The directory of the run whose checks are here, and the code that they try.
    run: Option<(Utf8PathBuf, ObjectId)>,
    /// The tree that those checks run on, and whether git shows it as committed.
    tree: Option<(ObjectId, bool)>,
    /// The setup commands and installs that have succeeded here, and whose results are still here.
    set_up: Vec<String>,
    /// Whether those have left files that a sweep removes.
    has_setup_output: bool,
    /// Whether the dependencies have been changed from the checkout's.
    has_installs: bool,
    /// The builds that have run here, by their inputs, each with the paths that it left.
    built: BTreeMap<Digest, Vec<String>>,
    /// The output of the steps that failed without stopping the check.
    pub(super) excused: Vec<String>,
}

impl Record for Readiness {
    const FILE: &str = "readiness.json";
}

impl Readiness {
    fn outputs(&self) -> Vec<String> {
        self.built.values().flatten().cloned().collect()
    }
}

/// What a check is to see.
pub(crate) struct CheckSetting<'a> {
    /// The commit from which the change starts.
    pub(crate) start: &'a Snapshot,
    pub(crate) tree: &'a ObjectId,
    /// A tree with the same code. Only the tests may differ.
    pub(crate) code: &'a ObjectId,
    pub(crate) script: &'a str,
}

impl Session<'_> {
    /// Prepares the workspace for a worker that continues from `tree`.
    pub(crate) fn prepare_for_worker(&self, base: &Snapshot, tree: &ObjectId, log: &Utf8Path) -> Result<BrokenSetup> {
        let mut readiness = self.take_readiness()?;
        if readiness.left.take().as_ref() != Some(tree) {
            self.workspace.restore(tree)?;
        }
        let plan = self.plan(&base.tree)?;
        self.supply(tree, &plan)?;
        self.workspace.check_out(base, tree, self.invocation)?;
        if readiness.tree.replace((tree.clone(), false)).is_none() {
            self.remove_caches(tree, &plan, log)?;
        }
        let broken = self.set_up(tree, &plan, &mut readiness, log)?;
        self.workspace.store(&readiness).map(|()| broken)
    }

    /// Prepares the workspace for a check. The checks of one run on one tree may build on each other.
    pub(crate) fn prepare_for_check(&self, setting: &CheckSetting<'_>, log: &Utf8Path) -> Result<BrokenSetup> {
        let CheckSetting { start, tree, code, script } = *setting;
        self.workspace.restore_for_checks(tree)?;
        let mut readiness = self.take_readiness()?;
        let plan = self.plan(tree)?;

        let run = Some((log.with_file_name(""), code.clone()));
        if readiness.run != run {
            self.workspace.reset_home()?;
            readiness.run = run;
            readiness.tree = None;
            readiness.set_up.clear();
        }
        let is_committed = compares_commits(script);
        let earlier = readiness.tree.replace((tree.clone(), is_committed));
        let is_other_tree = earlier.as_ref().is_none_or(|(earlier, _)| earlier != tree);
        if is_other_tree {
            self.sweep(&plan, &mut readiness)?;
        }
        self.supply(tree, &plan)?;
        if earlier != readiness.tree {
            self.workspace.stage(start, tree, is_committed, self.invocation)?;
        }
        if is_other_tree {
            self.remove_caches(tree, &plan, log)?;
        }
        let broken = self.set_up(tree, &plan, &mut readiness, log)?;
        self.workspace.store(&readiness).map(|()| broken)
    }

    /// Notes that a worker has left exactly this tree, which the next one is likely to go on from.
    pub(crate) fn leave(&self, tree: &ObjectId) -> Result<()> {
        let mut readiness: Readiness = self.workspace.load();
        if readiness.invocation != self.invocation {
            return Ok(());
        }
        readiness.left = Some(tree.clone());
        self.workspace.store(&readiness)
    }

    /// Until the record is stored again, it says only what a crash could not make untrue.
    fn take_readiness(&self) -> Result<Readiness> {
        let mut readiness: Readiness = self.workspace.load();
        if self.context.home.exists() {
            self.workspace.store(&Readiness { has_installs: true, ..Readiness::default() })?;
        }
        if readiness.invocation != self.invocation {
            // The files may have changed in between, and what was set up on another machine is gone.
            (readiness.left, readiness.run) = (None, None);
            if readiness.view != self.context.view || readiness.view == View::Remote {
                readiness.set_up.clear();
                readiness.built.clear();
            }
        }
        readiness.invocation = self.invocation.to_owned();
        readiness.view = self.context.view;
        Ok(readiness)
    }

    fn plan(&self, tree: &ObjectId) -> Result<Preparation> {
        let (workspace, backend) = (&self.workspace, self.backend.name());
        let (repository, origin, survey) = (workspace.repository, workspace.origin, workspace.survey()?);
        let link_target = |path: &str| {
            let link = Some(repository.top.join(path)).filter(|link| link.is_symlink())?;
            Some(link.canonicalize_utf8().ok()?.strip_prefix(&repository.top).ok()?.to_string())
        };
        let checkout = Checkout {
            tree: &survey.tree,
            start: &origin.start.tree,
            folder: &origin.folder,
            ignored: &survey.ignored,
            read: &|path| std::fs::read_to_string(repository.top.join(path)).ok(),
            link_target: &link_target,
            checks: &self.checks,
            is_for_worker: self.context.is_agent,
            has_hidden_files: self.context.hides_checkout,
            is_mounted: self.context.view.is_mounted(),
            may_install_globally: backend.confines()
                || backend == BackendName::Landlock
                || (self.context.view == View::Relocated && workspace.outside_venv().is_some()),
        };
        let mut plan = preparation(&GitTrees { repository, start: &origin.start.tree }, &checkout, tree)?;
        // The user's own setup knows better.
        if !self.setup.is_empty() {
            plan.installs.clear();
        }
        if self.setup.iter().any(|command| command.contains("build")) {
            plan.builds.clear();
        }
        Ok(plan)
    }

    /// Removes what was made for another tree, and forgets that it was made.
    fn sweep(&self, plan: &Preparation, readiness: &mut Readiness) -> Result<()> {
        let is_current = |inputs: &Digest| plan.builds.iter().any(|it| it.inputs == *inputs && !it.outputs.is_empty());
        readiness.built.retain(|inputs, _| is_current(inputs));
        readiness.excused.clear();
        self.workspace.sweep(&readiness.outputs())?;
        if readiness.has_setup_output {
            readiness.set_up.clear();
        }
        if readiness.has_installs && plan.installs.is_empty() {
            self.workspace.reset_dependencies()?;
            readiness.has_installs = false;
            readiness.set_up.clear();
        }
        Ok(())
    }

    fn supply(&self, tree: &ObjectId, plan: &Preparation) -> Result<()> {
        let setup = self.setup_commands(plan);
        let needs = Needs {
            copy: &self.copy,
            reused: &plan.reused,
            setup: &setup,
            checks: &self.checks,
            invocation: self.invocation,
        };
        self.workspace.supply(tree, &needs)
    }

    /// Only a process that sees a layer can remove something from it.
    fn remove_caches(&self, tree: &ObjectId, plan: &Preparation, log: &Utf8Path) -> Result<()> {
        if plan.caches.is_empty() {
            return Ok(());
        }
        let mut command = self.workspace.environment().shell(r#"command -p rm -rf -- "$@""#);
        command.args(&plan.caches).current_dir(&self.workspace.top);
        self.run(command, &self.preparing(tree), Supervision::new(log, self.max_wait, self.cancel)).map(drop)
    }

    fn setup_commands(&self, plan: &Preparation) -> Vec<String> {
        let installs = plan.installs.iter().map(|step| format!("{}: {}", step.dir, step.command));
        self.setup.iter().cloned().chain(installs).collect()
    }

    /// Runs the setup commands, the installs and the builds whose results are not here.
    fn set_up(
        &self,
        tree: &ObjectId,
        plan: &Preparation,
        readiness: &mut Readiness,
        log: &Utf8Path,
    ) -> Result<BrokenSetup> {
        let commands = self.setup_commands(plan);
        if !commands.is_empty() && readiness.set_up != commands {
            readiness.set_up.clear();
            readiness.has_installs |= !plan.installs.is_empty();
            let broken = self.workspace.prepare(tree, || match self.run_setup(tree, log)? {
                None => self.install(tree, plan, readiness, log),
                broken => Ok(broken),
            })?;
            if broken.is_some() {
                return Ok(broken);
            }
            readiness.has_setup_output = self.workspace.has_leftovers(&readiness.outputs())?;
            readiness.set_up = commands;
        }
        for build in &plan.builds {
            let is_here = |path: &String| self.workspace.top.join(path).symlink_metadata().is_ok();
            if readiness.built.get(&build.inputs).is_some_and(|paths| paths.iter().all(is_here)) {
                continue;
            }
            readiness.built.remove(&build.inputs);
            let earlier = self.workspace.leftovers(&readiness.outputs())?;
            let broken = self.run_steps(&build.steps, tree, readiness, log)?;
            self.workspace.restore(tree)?;
            if broken.is_some() {
                return Ok(broken);
            }
            let left =
                self.workspace.leftovers(&readiness.outputs())?.into_iter().filter(|path| !earlier.contains(path));
            let mut paths: Vec<_> = left.map(|path| path.display().to_string()).collect();
            paths.extend(build.outputs.iter().filter(|path| is_here(path)).cloned());
            readiness.built.insert(build.inputs.clone(), paths);
        }
        Ok(None)
    }

    /// An install that fails may have emptied what it was to fill, so the others start again from the checkout's
    /// dependencies.
    fn install(
        &self,
        tree: &ObjectId,
        plan: &Preparation,
        readiness: &mut Readiness,
        log: &Utf8Path,
    ) -> Result<BrokenSetup> {
        let mut steps: Vec<_> = plan.installs.iter().collect();
        let mut next = 0;
        while let Some(step) = steps.get(next) {
            match self.run_step(step, tree, log)? {
                StepEnd::Done => next += 1,
                StepEnd::Broken(exit) => return Ok(Some((step.command.clone(), exit))),
                StepEnd::Excused(output) => {
                    readiness.excused.push(output);
                    self.workspace.reset_dependencies()?;
                    self.supply(tree, plan)?;
                    steps.remove(next);
                    next = 0;
                }
            }
        }
        Ok(None)
    }

    fn run_steps(
        &self,
        steps: &[Step],
        tree: &ObjectId,
        readiness: &mut Readiness,
        log: &Utf8Path,
    ) -> Result<BrokenSetup> {
        for step in steps {
            match self.run_step(step, tree, log)? {
                StepEnd::Done => {}
                StepEnd::Excused(output) => readiness.excused.push(output),
                StepEnd::Broken(exit) => return Ok(Some((step.command.clone(), exit))),
            }
        }
        Ok(None)
    }
}
