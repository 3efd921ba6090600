//! Creates or takes up the loop that a [`Run`] describes, and hands it to the engine.

use std::path::Path;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::{Available, outline_of};
use superloop_core::{Contract, Report, Terms, expand};
use superloop_protocol::{AgentConfig, AgentName, Grant, Invalid, Name, Outline, ProcessRole, Role, Skills};

use super::Run;
use super::rebase::rebase;
use crate::agent::{AgentSet, team_of};
use crate::api::issue::add_issue;
use crate::backend::Placement;
use crate::config::flows::of;
use crate::config::settings;
use crate::config::skills::SkillCatalog;
use crate::engine::event_loop::StartMode;
use crate::engine::executor::locked_loop::{LockedLoop, RunSetup};
use crate::error::{Context, ErrorKind, Result};
use crate::git::command::Git;
use crate::git::repository::Repository;
use crate::store::create::create;
use crate::store::{Loop, Naming, Request, SETTINGS};
use crate::sys::disk::utf8;
use crate::sys::environment::Environment;
use crate::workspace::preflight;

impl<'a> Run<'a> {
    /// Runs the loop in the project folder `cwd`, blocking until it is proven or stops.
    ///
    /// A goal that is not proven gives a report too, and so does a plan that waits for approval.
    /// After an error, a loop in which an agent has run can be resumed.
    pub fn execute(mut self, cwd: impl AsRef<Path>, environment: &Environment) -> Result<Report> {
        let cwd = utf8(cwd.as_ref())?;
        Git::at("/", environment).supported_version()?;
        let mut start_mode = self.start_mode()?;
        let (run_setup, mut locked) = match self.resume.take() {
            Some(target) => {
                let mut locked = self.take_up(cwd, target.as_deref(), environment)?;
                let warnings = match &self.rebase {
                    Some(onto) => rebase(&mut locked, onto.as_deref())?,
                    None => Vec::new(),
                };
                (RunSetup { warnings, ..self.resume_setup(&locked)? }, locked)
            }
            None => self.create(cwd, environment)?,
        };
        if let StartMode::Revive(grant) = &mut start_mode {
            grant.attempts = self.attempts();
        }
        locked.is_disposable &= !self.is_kept;
        for text in self.guidance {
            locked.home.enqueue(&Request::Guide { text })?;
        }
        locked.run_until_stopped(&run_setup, start_mode, &self.cancel, self.listener)
    }

    /// The attempts to grant, unless that is the usual number. The checkout does not change between two attempts.
    fn attempts(&self) -> Option<u64> {
        let is_checkout = self.settings.agent == Some(AgentName::Checkout);
        self.grant.attempts.or(is_checkout.then_some(1))
    }

    fn start_mode(&mut self) -> Result<StartMode> {
        if self.guidance.iter().any(|text| text.trim().is_empty()) {
            return Err(ErrorKind::Usage("guidance must not be blank".into()).into());
        }
        if (self.grant.accepts_risk.is_some() || !self.grant.rulings.is_empty()) && !self.is_granted {
            return Err(ErrorKind::Usage("a new loop has no concern to accept; resume one".into()).into());
        }
        match (self.decision.take(), self.is_granted) {
            (Some(decision), true) => Ok(StartMode::Decide(decision, self.grant.clone())),
            (Some(_), false) => Err(ErrorKind::Usage("a new loop has no plan to decide on; resume one".into()).into()),
            (None, true) => Ok(StartMode::Revive(self.grant.clone())),
            (None, false) => {
                // The rest of a new loop's grant goes into its contract.
                let mut grant = Grant::default();
                grant.approves_plan = self.grant.approves_plan;
                Ok(StartMode::Start(grant))
            }
        }
    }

    fn create(&mut self, cwd: &Utf8Path, environment: &Environment) -> Result<(RunSetup<'a>, LockedLoop)> {
        // Validate everything possible before creating anything.
        let earlier = self.after.take().map(|target| Loop::find(cwd, Some(&target), environment)).transpose()?;
        let cwd = earlier.as_ref().map_or(cwd, Loop::project);
        let (existing, missing) = split_existing(cwd)?;
        let project: Utf8PathBuf = existing.join(missing).components().collect();
        let top = Repository::enclosing(&existing, environment)?.map_or(project.clone(), |repository| repository.top);
        if let Some(issue) = self.issue.take() {
            add_issue(&mut self.outline, &issue, &existing, environment)?;
        }
        let origin = earlier.as_ref().map(|earlier| self.follow(earlier)).transpose()?.flatten();
        if self.outline.safeguards.signers.is_empty() {
            self.outline.safeguards.signers =
                settings::signers(self.settings.allowed_signers.take(), &existing, environment)?;
        }
        if !self.are_settings_whole {
            self.settings = settings::resolve(self.settings.clone(), &project, &top, environment)?;
        }
        self.outline.safeguards.impact.add(&std::mem::take(&mut self.settings.impact));
        self.outline.safeguards.experiment_seconds =
            self.outline.safeguards.experiment_seconds.or(self.settings.experiment_seconds);
        let (mut terms, mut catalog) = (self.terms()?, SkillCatalog::of(&project, &top).serving(&self.outline)?);
        if terms.is_planned {
            catalog.withhold_untrusted(&self.outline, environment);
        }
        terms.skills = catalog.skills.clone();
        if self.outline.flow.is_some() || terms.is_planned {
            terms.flows = of(&project, &top)?;
        }
        let contract = self.contract(&terms, self.name.clone().unwrap_or(Name::new("unnamed")))?;
        catalog.vet(&contract, &self.outline, environment)?;
        let run_setup = RunSetup { warnings: catalog.warnings, ..self.assemble(&contract, &existing, environment)? };
        // Any other loop is removed again if its checks turn out to be hopeless.
        if self.is_kept && !self.is_held {
            let has_all_tools =
                self.outline.setup.is_empty() && run_setup.placement.of(ProcessRole::Checks).name().is_native();
            for check in &self.outline.verify {
                preflight::vet(check, check, environment, has_all_tools.then_some(&project))?;
            }
        }

        std::fs::create_dir_all(&project).cannot("create", &project)?;
        let naming = match (&self.name, &self.trial) {
            (Some(name), Some(start)) => Naming::Trial(name, start.as_ref()),
            (Some(name), None) => Naming::Exactly(name),
            (None, _) => Naming::After(&self.outline.goal),
        };
        let enclosing = Repository::enclosing(&project, environment)?;
        let (contract, save) = (|name| self.contract(&terms, name), |dir: &Utf8Path| run_setup.save_settings(dir));
        let locked = LockedLoop::created(create(&project, enclosing, naming, origin, contract, save, environment)?)?;
        Ok((run_setup, locked))
    }

    fn take_up(&self, cwd: &Utf8Path, target: Option<&str>, environment: &Environment) -> Result<LockedLoop> {
        let mut rest = self.outline.clone();
        let (setup, copy) = (std::mem::take(&mut rest.setup), std::mem::take(&mut rest.copy));
        if rest != Outline::default() || self.name.is_some() || self.after.is_some() || self.issue.is_some() {
            return Err(ErrorKind::Usage("a resume cannot change the contract; use `loopctl amend`".into()).into());
        }
        let home = Loop::find(cwd, target, environment)?;
        if !home.is_managed()? {
            return Err(ErrorKind::Plain(home.name().into()).into());
        }
        let mut locked = LockedLoop::found(home)?;
        let before = outline_of(locked.journal.contract());
        let mut after = before.clone();
        after.setup.extend(setup.into_iter().filter(|command| !before.setup.contains(command)));
        after.copy.extend(copy.into_iter().filter(|glob| !before.copy.contains(glob)));
        if after != before {
            // Whoever gives these has approved them, as they would have for a new loop.
            let digest = locked.journal.amendment(&after, &Skills::default())?.contract.digest().clone();
            locked.journal.amend(&after, &Skills::default(), digest.as_str(), &environment.actor())?;
        }
        Ok(locked)
    }

    fn resume_setup(&mut self, LockedLoop { home, journal, repository, .. }: &LockedLoop) -> Result<RunSetup<'a>> {
        let mut earlier = settings::read(&home.dir.join(SETTINGS), &home.environment)?;
        // Interrupted work may be waiting in the earlier workspaces.
        self.settings.workspaces = earlier.workspaces.clone().or(self.settings.workspaces.take());
        self.keep_other_roles(&mut earlier);
        // After a backend failure, the user fixes the backend's settings in the settings files.
        let (earlier_team, earlier_remote) = (earlier.team.clone(), earlier.remote.take());
        if !self.are_settings_whole {
            let given = settings::over(self.settings.clone(), earlier);
            self.settings = settings::resolve(given, home.project(), &repository.top, &home.environment)?;
        }
        self.settings.remote = self.settings.remote.take().or(earlier_remote);
        let is_new = self.settings.team.is_some() && self.settings.team != earlier_team;
        let brings_reviewers = is_new && team_of(&self.settings)?.playing(Role::Evaluator).next().is_some();
        self.role_options.is_reviewed = self.role_options.is_reviewed.or(brings_reviewers.then_some(true));
        self.role_options.suit(journal.contract()).map_err(ErrorKind::Usage)?;
        let run_setup = match journal.state().is_completed() {
            true => self.run_setup(AgentSet::default(), Placement::default()),
            false => self.assemble(journal.contract(), home.project(), &home.environment)?,
        };
        run_setup.save_settings(&home.dir).map(|()| run_setup)
    }

    fn assemble(&mut self, contract: &Contract, cwd: &Utf8Path, environment: &Environment) -> Result<RunSetup<'a>> {
        let process_roles = contract.roles().into_iter().map(ProcessRole::from).chain([ProcessRole::Checks]);
        let placement = match &self.backend {
            Some(backend) => Placement::custom(backend.clone(), contract.safeguards())?,
            None => Placement::choose(process_roles, &self.settings, contract.safeguards(), environment)?,
        };
        let backend_of = |role: Role| placement.of(role.into()).name();
        let has_all_tools = contract.execution.as_ref().is_none_or(|execution| execution.setup.is_empty());
        let own = std::mem::take(&mut self.own);
        let cwd = has_all_tools.then_some(cwd);
        let agents = AgentSet::assemble(&contract.roles(), own, &mut self.settings, &backend_of, cwd, environment)?;
        Ok(self.run_setup(agents.placed(&placement), placement))
    }

    fn run_setup(&self, agents: AgentSet<'a>, placement: Placement) -> RunSetup<'a> {
        RunSetup { agents, placement, settings: self.settings.clone(), rules: self.rules.clone(), warnings: Vec::new() }
    }

    /// A named agent plays the other roles too, where a command or a closure does not.
    fn terms(&self) -> Result<Terms> {
        let is_named = !self.settings.worker().only_works() && self.own.iter().all(|(role, _)| *role != Role::Worker);
        let team = team_of(&self.settings)?;
        let is_there = |role, agent_config: &Option<AgentConfig>| {
            is_named || team.playing(role).next().is_some() || agent_config.iter().any(AgentConfig::names_agent)
        };
        let available = Available {
            planner: is_there(Role::Planner, &self.settings.planner),
            evaluator: is_there(Role::Evaluator, &self.settings.evaluator),
        };
        let mut terms = Terms::new(Name::new("unnamed"));
        terms.attempts = self.attempts().unwrap_or(terms.attempts);
        terms.is_held = self.is_held;
        terms.limits = self.grant.limits.clone();
        self.role_options.settle(&self.outline, &available, &mut terms);
        Ok(terms)
    }

    fn contract(&self, terms: &Terms, name: Name) -> Result<Contract> {
        let mut terms = terms.clone();
        terms.name = name;
        expand(&self.outline, &terms).map_err(|problems| match &self.source {
            Some(source) => source.reject(problems).into(),
            None => Invalid::new("", problems).into(),
        })
    }
}

/// The real path of as much of `path` as exists, and the rest.
fn split_existing(path: &Utf8Path) -> Result<(Utf8PathBuf, Utf8PathBuf)> {
    let absolute = camino::absolute_utf8(path).cannot("find", path)?;
    let existing = absolute.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&absolute);
    if !existing.is_dir() {
        return Err(ErrorKind::Usage(format!("{existing} is not a directory")).into());
    }
    let rest = absolute.strip_prefix(existing).unwrap_or("".into()).to_owned();
    Ok((existing.canonicalize_utf8().cannot("find", existing)?, rest))
}
