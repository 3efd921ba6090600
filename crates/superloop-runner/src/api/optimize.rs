//! Runs a study: the search for better instructions for a skill or a loop's strategy.
//!
//! A study keeps no cursor. Each invocation runs it from the start and reuses the recorded results of finished calls.

mod agents;
mod billing;
mod caller;
mod folder;
mod invocation;
mod page;
mod skill;
mod strategy;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::optimize::{Stage, StudyOutcome, StudyReport};
use superloop_protocol::{Bill, Settings};

pub(crate) use self::strategy::study_if_due;
use crate::error::{Context, Error, Result};
use crate::store::Loop;
use crate::sys::cancel::Cancel;
use crate::sys::environment::Environment;

/// One invocation of a study. It goes on where the last one on the same skill or loop stopped.
///
/// ```no_run
/// # use superloop_runner::{Environment, internal::Study};
/// # let environment = Environment::default();
/// let study = || Study::of_skill(".agents/skills/triage").max_usd(5.0);
/// let mut report = study().execute(".".into(), &environment)?;
/// while let Some(question) = report.question {
///     // Show it to a human first.
///     report = study().approve(question.sha256.as_str()).execute(".".into(), &environment)?;
/// }
/// # Ok::<(), superloop_runner::Error>(())
/// ```
#[must_use = "nothing happens until `execute` is called"]
pub struct Study<'a> {
    subject: Subject,
    settings: Settings,
    approval: Option<String>,
    is_approved_unseen: bool,
    max_usd: Option<f64>,
    max_stage_usd: Option<f64>,
    /// The cap if none was ever given.
    usual_max_usd: Option<f64>,
    listener: Box<dyn Fn(StudyNote<'_>) + Sync + 'a>,
    cancel: Cancel,
}

enum Subject {
    Skill(Utf8PathBuf),
    Strategy(Loop, Option<Utf8PathBuf>),
}

/// What a [`Study`] reports while it runs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum StudyNote<'a> {
    /// A trial has ended in this directory. `so_far` is for the whole stage.
    Called {
        /// The stage that the trial belongs to.
        stage: Stage,
        /// The trial's directory.
        trial: &'a Utf8Path,
        /// The cost of the stage so far.
        so_far: Bill,
    },
    /// A warning for the user.
    Warned(&'a str),
}

/// Why a study ends before its conclusion.
enum Halt {
    Stops(Box<StudyReport>),
    Fails(Error),
}

type StudyResult<T> = std::result::Result<T, Halt>;

impl Halt {
    fn because(outcome: StudyOutcome, reason: impl Into<String>) -> Self {
        Self::Stops(Box::new(StudyReport::new(outcome, reason)))
    }
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Fails(error.into())
    }
}

impl<'a> Study<'a> {
    /// Studies a `SKILL.md`, or the one in this folder. That file is never changed.
    pub fn of_skill(path: impl Into<Utf8PathBuf>) -> Self {
        Self::of(Subject::Skill(path.into()))
    }

    /// Studies a plain loop's strategy and files an experiment for it. Without a `cases` file, the cases come from
    /// `experiment-cases.yaml` in the loop's directory, or else from its history.
    pub fn of_strategy(home: &Loop, cases: Option<&Utf8Path>) -> Self {
        Self::of(Subject::Strategy(home.clone(), cases.map(Utf8Path::to_owned)))
    }

    fn of(subject: Subject) -> Self {
        Self {
            subject,
            settings: Settings::default(),
            approval: None,
            is_approved_unseen: false,
            max_usd: None,
            max_stage_usd: None,
            usual_max_usd: None,
            listener: Box::new(|_| {}),
            cancel: Cancel::default(),
        }
    }

    /// Sets the agents: the planner proposes, the worker answers and the evaluator judges. Like the caps, these are
    /// remembered.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Confirms the question whose digest starts with this.
    pub fn approve(self, digest: impl Into<String>) -> Self {
        Self { approval: Some(digest.into()), ..self }
    }

    /// Confirms every question in advance.
    pub fn approve_unseen(self) -> Self {
        Self { is_approved_unseen: true, ..self }
    }

    /// No call starts once the round has cost this much, over all invocations.
    pub fn max_usd(self, usd: f64) -> Self {
        Self { max_usd: Some(usd), ..self }
    }

    /// Like [`max_usd`](Self::max_usd), but for each stage.
    pub fn max_stage_usd(self, usd: f64) -> Self {
        Self { max_stage_usd: Some(usd), ..self }
    }

    /// Calls `listener` with each finished trial and each warning.
    pub fn on_note(self, listener: impl Fn(StudyNote<'_>) + Sync + 'a) -> Self {
        Self { listener: Box::new(listener), ..self }
    }

    /// Stops the study when `cancel` fires.
    pub fn cancel_on(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    /// Runs it for the project in `cwd`, blocking until it concludes or stops. After an error, no finished call is lost.
    pub fn execute(self, cwd: &Utf8Path, environment: &Environment) -> Result<StudyReport> {
        let cwd = cwd.canonicalize_utf8().cannot("find", cwd)?;
        match &self.subject {
            Subject::Skill(path) => skill::study(&self, &cwd.join(path), &cwd, environment),
            Subject::Strategy(home, cases) => strategy::study(&self, home, cases.as_deref(), &cwd),
        }
    }
}
