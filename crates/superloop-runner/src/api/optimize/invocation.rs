//! The state of one invocation of any study: its folder, its agents and the user's approvals.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::Clock;
use superloop_core::internal::{abbreviates, headline};
use superloop_core::optimize::{ConfirmationRequest, StudyReport};
use superloop_protocol::Confirmation;

use super::agents::StudyAgents;
use super::billing::Billing;
use super::folder::Folder;
use super::{Halt, Study, StudyResult};
use crate::config::settings;
use crate::error::{ErrorKind, Result};
use crate::git::repository::Repository;
use crate::sys::environment::Environment;
use crate::sys::file_store::SystemClock;

pub(super) struct Invocation<'a> {
    pub(super) study: &'a Study<'a>,
    pub(super) environment: &'a Environment,
    pub(super) folder: Folder,
    pub(super) study_agents: StudyAgents,
    pub(super) billing: Billing,
    /// The warnings already emitted.
    pub(super) warnings: Mutex<HashSet<String>>,
    is_approval_known: AtomicBool,
}

impl<'a> Invocation<'a> {
    /// Opens the study in `dir`, runs `conduct` and reports its result.
    pub(super) fn run(
        study: &'a Study<'a>,
        dir: Utf8PathBuf,
        project: &Utf8Path,
        environment: &'a Environment,
        run_until_stopped: impl FnOnce(&Self) -> StudyResult<StudyReport>,
    ) -> Result<StudyReport> {
        let repository = Repository::enclosing(project, environment)?;
        let folder = Folder::open(dir, repository.as_ref())?;
        let given = settings::over(study.settings.clone(), folder.record().settings);
        let top = repository.as_ref().map_or(project, |repository| &repository.top);
        let study_agents = StudyAgents::of(settings::resolve(given.clone(), project, top, environment)?, environment)?;
        folder.update(|record| {
            (record.settings, record.max_usd) = (given, study.max_usd.or(record.max_usd));
            record.max_stage_usd = study.max_stage_usd.or(record.max_stage_usd);
        })?;
        let billing = Billing::open(&folder.dir, project, environment)?;
        let this = Self {
            study,
            environment,
            folder,
            study_agents,
            billing,
            warnings: Mutex::default(),
            is_approval_known: false.into(),
        };
        let result = run_until_stopped(&this);
        if result.is_ok() {
            this.billing.conclude(environment)?;
        }
        let spent = this.billing.bills();
        this.folder.update(|record| record.usual_usd = spent.usual_usd().or(record.usual_usd))?;
        let mut report = result.or_else(|halt| match halt {
            Halt::Stops(report) => Ok(*report),
            Halt::Fails(error) => Err(error),
        })?;
        (report.spent, report.directory) = (spent, this.folder.dir.to_string());
        this.folder.publish(&mut report, environment).map(|()| report)
    }

    pub(super) fn caps(&self) -> (Option<f64>, Option<f64>) {
        let record = self.folder.record();
        (record.max_usd.or(self.study.usual_max_usd), record.max_stage_usd)
    }

    pub(super) fn usual_usd(&self) -> Option<f64> {
        self.folder.record().usual_usd.or(self.billing.bills().usual_usd())
    }

    /// Goes on only if a human has confirmed exactly this.
    pub(super) fn confirm(&self, mut question: ConfirmationRequest) -> StudyResult<()> {
        let Study { approval, is_approved_unseen, .. } = self.study;
        let is_named = approval.as_ref().is_some_and(|given| abbreviates(given, question.sha256.as_str()));
        let is_known = self.is_approval_known.fetch_or(is_named, Ordering::Relaxed);
        let is_confirmed = self.folder.record().confirmations.iter().any(|it| it.sha256 == question.sha256);
        (question.max_usd, question.max_stage_usd) = self.caps();
        // A question that is asked has the warning in it.
        if let (true, Some(overrun)) = (is_confirmed || is_named || *is_approved_unseen, question.overrun()) {
            self.warn(&overrun);
        }
        if is_confirmed {
            return Ok(());
        }
        if is_named || *is_approved_unseen {
            let (actor, at) = (self.environment.actor(), SystemClock.now());
            let confirmation = Confirmation { sha256: question.sha256, actor, at, unseen: !is_named };
            return Ok(self.folder.update(|record| record.confirmations.push(confirmation))?);
        }
        if let Some(given) = approval.as_ref().filter(|_| !is_known) {
            let given = headline(given, 64);
            Err(ErrorKind::Usage(format!(
                "`{given}` is not the digest of the pending question; run without --approve to see it"
            )))?;
        }
        question.players = self.study_agents.titles(self.environment);
        Err(Halt::Stops(Box::new(StudyReport::asking(question))))
    }
}
