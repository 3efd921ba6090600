//! What an agent says at the end of its turn. None of it can make a check pass.

use crate::macros::{apply, choice, object, open};
use crate::{ConcernRuling, Conjectures, CriterionVerdict, Dispute, Outline};

/// What a worker says of its attempt.
#[apply(open)]
#[derive(Default)]
pub struct WorkerReply {
    pub status: Option<WorkerStatus>,
    pub summary: Option<String>,
    /// For all of the Part's work: a subject in the style of `git log`, a blank line, and a body that says why.
    pub commit_message: Option<String>,
    /// What the Parts that build on this one need to know.
    pub notes: Option<String>,
    /// Why the last attempt failed, if this one fixes that.
    pub cause: Option<String>,
    /// The tests that failed at the start and that are wrong.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub disputes: Vec<Dispute>,
    /// Only where the brief asks for a diagnosis.
    #[doc(hidden)]
    pub case: Option<Box<Conjectures>>,
    #[serde(flatten)]
    pub spend: Spend,
}

#[apply(choice)]
#[non_exhaustive]
pub enum WorkerStatus {
    Done,
    Blocked,
}

impl WorkerReply {
    pub fn done(summary: impl Into<String>) -> Self {
        Self { status: Some(WorkerStatus::Done), summary: Some(summary.into()), ..Self::default() }
    }

    /// The worker cannot go on without a human, for this reason.
    pub fn blocked(reason: impl Into<String>) -> Self {
        Self { status: Some(WorkerStatus::Blocked), ..Self::done(reason) }
    }

    /// Asks a human to agree that a test which failed at the start is wrong.
    pub fn disputing(mut self, test: impl Into<String>, reason: impl Into<String>) -> Self {
        self.disputes.push(Dispute::new(test, reason));
        self
    }

    pub fn costing(mut self, usd: f64) -> Self {
        self.spend.cost_usd = Some(usd);
        self
    }
}

/// What a turn used, where only the agent can tell. Leave out what is unknown.
#[apply(open)]
#[derive(Default)]
pub struct Spend {
    #[schemars(range(min = 0, max = 1_000_000))]
    pub cost_usd: Option<f64>,
    #[schemars(range(max = 1_000_000_000_000u64))]
    pub tokens: Option<u64>,
}

/// An evaluator's judgement. It can veto, and accept concerns, but makes no failing check pass.
#[apply(open)]
pub struct EvaluatorReply {
    pub verdict: Opinion,
    /// Why, in words that a worker can act on.
    pub critique: Option<String>,
    /// A verdict on each criterion of the brief, by its id.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<CriterionVerdict>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub required_changes: Vec<String>,
    /// A ruling on each concern of the brief, by its id.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rulings: Vec<ConcernRuling>,
    /// This is only recorded, and decides nothing.
    pub score: Option<f64>,
    #[serde(flatten)]
    pub spend: Spend,
}

impl EvaluatorReply {
    pub fn new(verdict: Opinion, critique: impl Into<String>) -> Self {
        let (criteria, required_changes, rulings, spend) = Default::default();
        Self { verdict, critique: Some(critique.into()), criteria, required_changes, rulings, score: None, spend }
    }

    pub fn ruling(mut self, ruling: ConcernRuling) -> Self {
        self.rulings.push(ruling);
        self
    }
}

#[apply(choice)]
#[non_exhaustive]
pub enum Opinion {
    Pass,
    Fail,
    NeedsHuman,
}

/// A planner's outline, and what a human should know before approving it.
#[apply(open)]
#[derive(Default)]
#[schemars(deny_unknown_fields)]
pub struct PlannerReply {
    #[serde(flatten)]
    pub outline: Outline,
    /// Only those whose answers would change the design.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 3), inner(pattern(r"\S")))]
    pub questions: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub assumptions: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub risks: Vec<String>,
    /// Only if a loop does not suit the job.
    pub advice: Option<Advice>,
    #[serde(flatten)]
    pub spend: Spend,
}

impl PlannerReply {
    pub fn is_unsafe(&self) -> bool {
        self.advice.as_ref().is_some_and(|advice| advice.kind == AdviceKind::Unsafe)
    }
}

#[apply(object)]
#[non_exhaustive]
pub struct Advice {
    pub kind: AdviceKind,
    #[schemars(pattern(r"\S"))]
    pub reason: String,
}

#[apply(choice)]
#[non_exhaustive]
pub enum AdviceKind {
    OneStep,
    Script,
    Unsafe,
}

impl std::fmt::Display for Advice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let claim = match self.kind {
            AdviceKind::OneStep => "is one step, and needs no loop",
            AdviceKind::Script => "is better done by a script",
            AdviceKind::Unsafe => "is unsafe to leave unattended",
        };
        write!(f, "The planner says that this job {claim}: {}", self.reason)
    }
}
