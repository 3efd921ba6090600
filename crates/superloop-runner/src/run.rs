//! The builder through which every frontend starts or resumes a loop.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::{Contract, Report, Terms, expand};
use superloop_protocol::{Document, Event, Grant, Invalid, Name, Outline, Settings, Source, State, WorkerReply};

use crate::agent::{self, Closure, Failure};
use crate::bench::Bench;
use crate::disk::{read_source, remove, write};
use crate::engine::{Engine, Listener};
use crate::error::{Context, Fault, Result};
use crate::loops::{self, Naming, Ownership, SETTINGS, key_of};
use crate::preflight::missing_program;
use crate::repository::Repository;
use crate::store::Journal;
use crate::workspace::copy_globs;
use crate::{Agent, Attempt, Cancel, Environment, Error, Loop, settings};

/// One invocation of a loop. The [crate's front page](crate) has an example.
#[must_use = "nothing happens until `execute` is called"]
pub struct Run<'a> {
    /// The loop to resume: by name or directory, or the latest.
    resume: Option<Option<String>>,
    /// Whether a human resumes it, which grants attempts and answers what stopped it.
    is_granted: bool,
    outline: Outline,
    /// The text that the outline came from, to say where a problem is.
    source: Option<Source>,
    name: Option<Name>,
    grant: Grant,
    settings: Settings,
    agent: Option<Box<dyn Agent + 'a>>,
    listener: Listener<'a>,
    cancel: Cancel,
}

impl<'a> Run<'a> {
    pub fn goal(goal: impl Into<String>) -> Self {
        Self::outline(Outline::new(goal))
    }

    pub fn outline(outline: Outline) -> Self {
        Self {
            resume: None,
            is_granted: false,
            outline,
            source: None,
            name: None,
            grant: Grant::default(),
            settings: Settings::default(),
            agent: None,
            listener: Box::new(|_, _| {}),
            cancel: Cancel::default(),
        }
    }

    /// Reads an outline from YAML or JSON. Fails with the place of each mistake.
    pub fn outline_file(path: &Utf8Path) -> Result<Self> {
        let source = read_source(path)?;
        let outline = source.parse::<Outline>()?.into_inner();
        Ok(Self { source: Some(source), ..Self::outline(outline) })
    }

    /// Goes on with the loop of this name or directory or, given neither, the latest. It keeps its
    /// settings unless others are given, and is granted fresh attempts and any new limits.
    pub fn resume(target: Option<&str>) -> Self {
        Self { resume: Some(target.map(str::to_owned)), is_granted: true, ..Self::outline(Outline::default()) }
    }

    /// Goes on with a loop within the limits that it has.
    pub(crate) fn carry_on(home: &Loop) -> Self {
        Self { is_granted: false, ..Self::resume(Some(home.dir.as_str())) }
    }

    /// Adds a check: a shell command that must exit with 0.
    pub fn verify(mut self, command: impl Into<String>) -> Self {
        self.outline.verify.push(command.into());
        self
    }

    /// Adds a shell command that prepares a workspace.
    pub fn setup(mut self, command: impl Into<String>) -> Self {
        self.outline.setup.push(command.into());
        self
    }

    /// Copies the ignored files that match a glob into each workspace.
    pub fn copy(mut self, glob: impl Into<String>) -> Self {
        self.outline.copy.push(glob.into());
        self
    }

    /// Without it, the loop is named after its goal.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(Name::new(name));
        self
    }

    /// Attempts for each Part in this invocation; 3 unless given.
    pub fn max_attempts(mut self, attempts: u64) -> Self {
        self.grant.attempts = Some(attempts);
        self
    }

    /// No worker starts once this much has been reported, over all invocations.
    pub fn max_usd(mut self, usd: f64) -> Self {
        self.grant.limits.max_usd = Some(usd);
        self
    }

    /// The loop stops once it has run this long, over all invocations.
    pub fn max_time(mut self, time: Duration) -> Self {
        self.grant.limits.max_time_ms = Some(millis(time));
        self
    }

    /// A check that takes longer has failed; 30 minutes unless given.
    pub fn check_timeout(mut self, timeout: Duration) -> Self {
        self.grant.limits.check_timeout_ms = Some(millis(timeout));
        self
    }

    /// These come before the environment and the settings files.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Uses a closure as the worker. If it fails, what it wrote is checked all the same.
    pub fn worker(
        self,
        work: impl Fn(&Attempt<'_>) -> std::result::Result<WorkerReply, Failure> + Send + Sync + 'a,
    ) -> Self {
        self.agent(Closure(work))
    }

    /// Uses this agent, whatever the settings say.
    pub fn agent(self, agent: impl Agent + 'a) -> Self {
        Self { agent: Some(Box::new(agent)), ..self }
    }

    /// Hears each event once it is journalled, with the state after it.
    pub fn on_event(self, listener: impl FnMut(&Event, &State) + 'a) -> Self {
        Self { listener: Box::new(listener), ..self }
    }

    pub fn cancel_on(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    /// Runs the loop in the project folder `cwd`, blocking until it is proven or stops.
    ///
    /// A goal that is not proven gives a report too. After an error, a loop in which a worker has
    /// run can be resumed.
    pub fn execute(mut self, cwd: &Utf8Path, environment: &Environment) -> Result<Report> {
        let (is_new, grant) = (self.resume.is_none(), self.is_granted.then(|| self.grant.clone()));
        let (home, ownership) = match self.resume.take() {
            Some(target) => self.take_up(cwd, target.as_deref(), environment)?,
            None => self.create(cwd, environment)?,
        };
        let mut journal = home.journal()?;
        let mut repository = home.repository(&journal)?;
        if !is_new {
            self.recall_settings(&home, &journal, &repository)?;
        }
        repository.git = repository.git.holding(ownership.supervisor.lock.clone());
        let bench = Bench {
            contract: journal.contract().clone(),
            execution: journal.contract().execution.clone().unwrap_or_default(),
            store: home.store()?,
            repository,
            environment,
            supervisor: ownership.supervisor.clone(),
            key: key_of(journal.state()),
            invocation: journal.progress().sequence.to_string(),
            workspaces: home.workspaces(journal.state())?,
            agent: self.agent,
        };
        let mut engine =
            Engine { home: &home, bench: &bench, journal: &mut journal, cancel: &self.cancel, listener: self.listener };
        let result = engine.run(grant.map(with_default_attempts));
        drop(engine);
        if is_new && result.as_ref().is_err_and(Error::is_preflight) {
            remove(&bench.workspaces)?;
            home.discard(&journal)?;
        } else if result.is_ok() {
            home.update_inbox(&journal.standing(false))?;
        }
        result
    }

    fn create(&mut self, cwd: &Utf8Path, environment: &Environment) -> Result<(Loop, Ownership)> {
        // Whatever can be refused is refused before anything is made.
        self.contract(self.name.clone().unwrap_or(Name::new("unnamed")))?;
        copy_globs(&self.outline.copy)?;
        let (existing, missing) = split_existing(cwd)?;
        let project: Utf8PathBuf = existing.join(missing).components().collect();
        let top = Repository::enclosing(&existing, environment)?.map_or(project.clone(), |repository| repository.top);
        self.settings = settings::resolve(self.settings.clone(), &project, &top, environment)?;
        self.choose_agent(&existing, self.outline.setup.is_empty(), environment)?;

        std::fs::create_dir_all(&project).cannot("create", &project)?;
        let naming = self.name.as_ref().map_or(Naming::After(&self.outline.goal), Naming::Exactly);
        let enclosing = Repository::enclosing(&project, environment)?;
        loops::create(
            &project,
            enclosing,
            naming,
            |name| self.contract(name),
            |dir| self.save_settings(dir),
            environment,
        )
    }

    fn take_up(&self, cwd: &Utf8Path, target: Option<&str>, environment: &Environment) -> Result<(Loop, Ownership)> {
        if self.outline != Outline::default() || self.name.is_some() {
            return Err(
                Fault::Usage("a loop's contract never changes; for other checks, start a new loop".into()).into()
            );
        }
        let home = Loop::find(cwd, target, environment)?;
        if !home.is_managed()? {
            return Err(Fault::Plain(home.name().into()).into());
        }
        let ownership = Ownership::take(&home.dir)?.ok_or_else(|| Fault::Busy(home.name().into()))?;
        Ok((home, ownership))
    }

    fn recall_settings(&mut self, home: &Loop, journal: &Journal, repository: &Repository) -> Result<()> {
        let earlier = settings::read(&home.dir.join(SETTINGS))?;
        // Interrupted work may be waiting in the earlier workspaces.
        self.settings.workspaces = earlier.workspaces.clone().or(self.settings.workspaces.take());
        let given = settings::over(self.settings.clone(), earlier);
        self.settings = settings::resolve(given, home.project(), &repository.top, &home.environment)?;
        if !journal.state().is_completed() {
            let is_final = journal.contract().execution.as_ref().is_none_or(|execution| execution.setup.is_empty());
            self.choose_agent(home.project(), is_final, &home.environment)?;
        }
        self.save_settings(&home.dir)
    }

    /// A command's program is looked for only if the tools are `is_final`: no setup can add to them.
    fn choose_agent(&mut self, cwd: &Utf8Path, is_final: bool, environment: &Environment) -> Result<()> {
        if self.agent.is_some() {
            return Ok(());
        }
        self.agent = Some(agent::choose(&mut self.settings, environment)?);
        let script = self.settings.agent_cmd.as_ref().filter(|_| is_final);
        script
            .and_then(|script| missing_program(script, environment, cwd))
            .map_or(Ok(()), |program| Err(Fault::MissingAgent(program).into()))
    }

    fn save_settings(&self, loop_dir: &Utf8Path) -> Result<()> {
        write(&loop_dir.join(SETTINGS), Document::new(&self.settings)?.to_json())
    }

    fn contract(&self, name: Name) -> Result<Contract> {
        let mut terms = Terms::new(name);
        terms.attempts = self.grant.attempts.unwrap_or(terms.attempts);
        terms.limits = self.grant.limits.clone();
        expand(&self.outline, &terms).map_err(|problems| match &self.source {
            Some(source) => source.reject(problems).into(),
            None => Invalid::new("", problems).into(),
        })
    }
}

fn with_default_attempts(mut grant: Grant) -> Grant {
    grant.attempts.get_or_insert(Terms::DEFAULT_ATTEMPTS);
    grant
}

fn millis(duration: Duration) -> u64 {
    // The protocol's numbers are doubles.
    duration.as_millis().min(1 << 53) as u64
}

/// The real path of as much of `path` as exists, and the rest.
fn split_existing(path: &Utf8Path) -> Result<(Utf8PathBuf, Utf8PathBuf)> {
    let absolute = camino::absolute_utf8(path).cannot("find", path)?;
    let existing = absolute.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&absolute);
    if !existing.is_dir() {
        return Err(Fault::Usage(format!("{existing} is not a directory")).into());
    }
    let rest = absolute.strip_prefix(existing).unwrap_or("".into()).to_owned();
    Ok((existing.canonicalize_utf8().cannot("find", existing)?, rest))
}
