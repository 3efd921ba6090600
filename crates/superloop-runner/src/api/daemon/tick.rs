//! One poll of one loop, and its result.

use camino::Utf8PathBuf;
use serde::Serialize;
use superloop_core::Outcome;
use superloop_core::internal::Skip;
use superloop_core::optimize::{Filing, StudyOutcome, StudyReport};
use superloop_protocol::{Executor, RunId, StopCause};

use super::Daemon;
use crate::api::optimize::study_if_due;
use crate::api::run::Run;
use crate::error::Result;
use crate::store::Loop;

/// A line of `loopd`'s output.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Tick {
    /// The loop's name.
    #[serde(rename = "loop")]
    pub name: String,
    /// What the daemon did with the loop.
    pub status: TickStatus,
    /// Why the loop was skipped. Otherwise its reason is `executed`, or the error.
    #[serde(flatten)]
    #[doc(hidden)]
    pub why: Skip,
    /// The id of the run, if there was one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<RunId>,
    /// The run's directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_dir: Option<Utf8PathBuf>,
    /// The run's log file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_file: Option<Utf8PathBuf>,
    /// The kind of executor that ran the loop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executor: Option<Executor>,
    /// The outcome of the run. Only managed loops have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub experiment: Option<Studied>,
}

/// The result of a study of the loop's strategy.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Studied {
    pub outcome: StudyOutcome,
    pub reason: String,
    pub filing: Option<Filing>,
}

/// What the daemon did with a loop in one [`Tick`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TickStatus {
    /// The loop was not run.
    Skipped,
    /// The loop was run.
    Ran,
    /// The loop had a dry run, which executes no command.
    DryRun,
    /// The loop was run, and the run failed.
    Failed,
    /// The daemon hit an error while handling the loop.
    Error,
}

impl Daemon {
    pub(super) fn tick(&self, home: &Loop, is_named: bool) -> Tick {
        let mut tick = Tick {
            name: home.name().to_owned(),
            status: TickStatus::Skipped,
            why: Skip::default(),
            run_id: None,
            run_dir: None,
            run_file: None,
            executor: None,
            outcome: None,
            experiment: None,
        };
        let result = home.is_managed().and_then(|is_managed| match is_managed {
            true => self.drive(home, is_named, &mut tick),
            false => self.execute(home, is_named, &mut tick).inspect(|_| tick.experiment = self.experiment(home)),
        });
        match result {
            Ok(Some(skip)) => tick.why = skip,
            Ok(None) => tick.why.reason = "executed".into(),
            Err(error) => (tick.status, tick.why.reason) = (TickStatus::Error, error.to_string()),
        }
        tick
    }

    fn experiment(&self, home: &Loop) -> Option<Studied> {
        let study =
            (self.may_experiment && self.may_run_commands).then(|| study_if_due(home, &self.cwd, &self.cancel))?;
        let report = study.unwrap_or_else(|error| Some(StudyReport::new(StudyOutcome::Error, error.to_string())))?;
        Some(Studied {
            outcome: report.outcome,
            reason: report.reason,
            filing: report.conclusion.and_then(|it| it.experiment),
        })
    }

    /// Hands a managed loop to the engine of `loopctl run`, with no new grant.
    fn drive(&self, home: &Loop, is_named: bool, tick: &mut Tick) -> Result<Option<Skip>> {
        let loop_status = home.loop_status()?;
        if loop_status.report.as_ref().is_some_and(|report| report.outcome == Outcome::Running) {
            return Ok(Some(Skip::held(None)));
        }
        if let Some(skip) = loop_status.skip(self.may_run_commands, is_named) {
            return home.update_inbox(&loop_status).map(|()| Some(skip));
        }
        let report = Run::carry_on(home).cancel_on(self.cancel.clone()).execute(&self.cwd, &self.environment)?;
        let has_run_well = matches!(report.cause, Some(StopCause::Proven | StopCause::Idle));
        tick.status = if has_run_well { TickStatus::Ran } else { TickStatus::Failed };
        (tick.executor, tick.outcome) = (Some(Executor::Agent), Some(report.outcome));
        Ok(None)
    }
}

impl Tick {
    /// Returns the reason for the status.
    pub fn reason(&self) -> &str {
        &self.why.reason
    }
}
