//! How a loop has ended.

use schemars::JsonSchema;
use serde::Serialize;
use superloop_protocol::StopCause;

/// How a loop ended, or that it is still running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// The work passed the Goal Gate.
    Proven,
    /// The loop stopped without proving the goal.
    NotProven,
    /// The loop is waiting for a human.
    NeedsHuman,
    /// The loop was interrupted.
    Interrupted,
    /// The loop stopped because of an error.
    Error,
    /// The loop has not stopped yet.
    Running,
    /// A recurring loop has done all that its last round found.
    Idle,
    /// A plain loop whose executor claims that its goal is met.
    Completed,
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

pub(crate) fn outcome_of(cause: StopCause) -> Outcome {
    match cause {
        StopCause::Proven => Outcome::Proven,
        StopCause::Idle => Outcome::Idle,
        StopCause::Blocked
        | StopCause::Paused
        | StopCause::NeedsApproval
        | StopCause::NeedsAcceptance
        | StopCause::NoVerdict
        | StopCause::Inconclusive => Outcome::NeedsHuman,
        StopCause::Interrupted => Outcome::Interrupted,
        StopCause::Error => Outcome::Error,
        _ => Outcome::NotProven,
    }
}
