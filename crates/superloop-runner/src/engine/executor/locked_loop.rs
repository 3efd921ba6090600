//! Hands a loop to the engine: one that a [`Run`](super::Run) has made or found, or that of an item.

use std::sync::Arc;
use std::thread;

use camino::Utf8Path;
use superloop_core::internal::named;
use superloop_core::{Report, Rule};
use superloop_protocol::{Document, Invocation, ProcessRole, Progress, Settings};

use super::RunContext;
use super::notify::notify;
use super::threads::ThreadExecutor;
use crate::agent::AgentSet;
use crate::backend::{ExecContext, Placement};
use crate::engine::event_loop::{Call, Engine, Listener, StartMode};
use crate::error::{Error, Result};
use crate::git::repository::{Repository, branch_of};
use crate::store::{Loop, SETTINGS, key_of};
use crate::sys::cancel::Cancel;
use crate::sys::disk::{remove, write};
use crate::sys::file_store::Journal;
use crate::sys::ownership::Ownership;
use crate::sys::process::Supervisor;
use crate::workspace::claim::Claim;

/// Who works, and where.
pub(crate) struct RunSetup<'a> {
    pub(crate) agents: AgentSet<'a>,
    pub(crate) placement: Placement,
    pub(crate) settings: Settings,
    /// The rules that an embedder adds to the gate.
    pub(crate) rules: Vec<Arc<dyn Rule>>,
    /// What the user should know of how they were found.
    pub(crate) warnings: Vec<String>,
}

impl RunSetup<'_> {
    pub(crate) fn save_settings(&self, loop_dir: &Utf8Path) -> Result<()> {
        write(&loop_dir.join(SETTINGS), Document::new(&self.settings)?.to_json())
    }

    fn invocation(&self) -> Invocation {
        let mut invocation = Invocation::new(self.agents.seats());
        (invocation.team, invocation.backend) =
            (self.agents.team.clone(), self.placement.of(ProcessRole::Checks).name());
        invocation.jobs = self.settings.jobs.unwrap_or(1);
        invocation
    }
}

/// A loop that this process may write to.
pub(crate) struct LockedLoop {
    pub(crate) home: Loop,
    pub(crate) journal: Journal,
    pub(crate) repository: Repository,
    ownership: Ownership,
    /// Whether it is to be removed if it could never have worked.
    pub(crate) is_disposable: bool,
}

impl LockedLoop {
    pub(crate) fn created((home, ownership): (Loop, Ownership)) -> Result<Self> {
        Self::open(home, ownership, true)
    }

    pub(crate) fn found(home: Loop) -> Result<Self> {
        home.own().and_then(|ownership| Self::open(home, ownership, false))
    }

    fn open(home: Loop, ownership: Ownership, is_disposable: bool) -> Result<Self> {
        let journal = home.signing_journal()?;
        let mut repository = home.repository(&journal)?;
        home.spare_from_clean(&repository)?;
        repository.git = repository.git.holding(ownership.supervisor.lock.clone());
        Ok(Self { home, journal, repository, ownership, is_disposable })
    }

    /// Runs the loop until it stops. A new one that could never have worked is removed again.
    pub(crate) fn run_until_stopped(
        &mut self,
        run_setup: &RunSetup<'_>,
        start_mode: StartMode,
        cancel: &Cancel,
        listener: Listener<'_>,
    ) -> Result<Report> {
        let Self { home, journal, repository, ownership, is_disposable } = self;
        let _span = tracing::info_span!("loop", name = home.name()).entered();
        let environment = &home.environment.clone().for_item(journal.contract().item().map(|item| &item.id));
        let mut around = ExecContext::around(repository, &journal.progress().origin.folder)?;
        around.private.push(home.dir.clone());
        // A skill's trials lie within its study, whose cases their agents must not read.
        around.private.extend(home.dir.ancestors().filter(|dir| dir.ends_with(".superloop")).map(Utf8Path::to_owned));
        let run_context = RunContext {
            home,
            store: home.store()?,
            repository: repository.clone(),
            environment,
            supervisor: Supervisor {
                secrets: home.secrets(journal, repository, &run_setup.settings)?,
                ..ownership.supervisor.clone()
            },
            run_setup,
            around,
            key: key_of(journal.state()),
            invocation: journal.progress().sequence.to_string(),
            workspaces: home.workspaces(journal.state())?,
        };
        let is_open = !journal.state().is_completed();
        let _claim = is_open.then(|| Claim::take(&run_context.workspaces, Some(&home.dir))).transpose()?;
        if matches!(start_mode, StartMode::Revive(_)) {
            restore_branch(repository, journal.progress())?;
        }
        // An item's loop shows no warnings, since its recurring loop has shown them.
        let warnings = run_setup
            .placement
            .caveats()
            .into_iter()
            .chain(run_setup.warnings.clone())
            .chain(about_start(repository, journal)?);
        let reclaim = || run_setup.placement.reclaim(&run_context.workspaces, &run_setup.settings, environment);
        let warnings = warnings.filter(|_| journal.contract().item().is_none()).chain(reclaim()?);
        let call = Call {
            start_mode,
            actor: environment.actor(),
            invocation: run_setup.invocation(),
            warnings: warnings.collect(),
        };
        let history = run_setup.settings.history.unwrap_or_default();
        let result = thread::scope(|scope| {
            Engine::new(journal, &mut ThreadExecutor::new(&run_context, cancel, scope), listener, history).run(call)
        });
        // Ignore remote cleanup errors; the next resume retries and reports them.
        if !result.as_ref().is_err_and(Error::is_stranded) {
            let _ = reclaim();
        }
        let Progress { spent, seats, rounds, .. } = journal.progress();
        let is_unused = spent.answered_turns == 0 && rounds.iter().all(|rounds| rounds.taken.is_empty());
        let is_hopeless = |error: &Error| seats.is_empty() || (error.is_preflight() && is_unused);
        if *is_disposable && result.as_ref().is_err_and(is_hopeless) {
            remove(&run_context.workspaces)?;
            return home.discard(journal).and(result);
        }
        let current = home.with_branch_tip(journal.report(false));
        let noted = current.and_then(|report| home.update_inbox(&journal.loop_status(report)));
        let mut result = result.and_then(|report| noted.and_then(|()| home.with_branches(report, journal.progress())));
        if let Some(script) = &run_setup.settings.notify
            && is_open
            && !home.is_trial()
            && let Err(error) = notify(script, &journal.report(false), home, &run_context.supervisor)
        {
            // The loop's result stands even if the user cannot be told.
            tracing::warn!("{error}");
            result.iter_mut().for_each(|report| report.notify_error = Some(error.to_string()));
        }
        result
    }
}

/// Tells the user, before the first run, which of their uncommitted files will be on the branch and which will not.
fn about_start(repository: &Repository, journal: &Journal) -> Result<Vec<String>> {
    let Progress { origin, runs, rounds, .. } = journal.progress();
    let mut warnings = Vec::new();
    if *runs > 0 || !repository.is_users() || rounds.is_some() {
        return Ok(warnings);
    }
    if let Some(earlier) = &origin.follows {
        if repository.has_uncommitted_files()? {
            warnings.push(format!("It starts from {}, without your uncommitted changes", branch_of(earlier)));
        }
        return Ok(warnings);
    }
    let uncommitted = repository.uncommitted_in(&[&format!("{}^!", origin.start.commit)])?.files;
    if !uncommitted.is_empty() {
        warnings.push(format!("Your uncommitted changes will be on the branch too: {}", named(&uncommitted)));
    }
    if !origin.withheld.is_empty() {
        let files = named(&origin.withheld);
        warnings.push(format!(
            "Secrets stay off the branch, so these files are left out of it if new, and masked if edited: {files}"
        ));
    }
    Ok(warnings)
}

fn restore_branch(repository: &Repository, Progress { handover, head, .. }: &Progress) -> Result<()> {
    match handover.as_ref().and_then(|handover| handover.branch.as_ref()) {
        Some(branch) if !repository.branches()?.contains(branch) => repository.create_branch(branch, &head.commit),
        _ => Ok(()),
    }
}
