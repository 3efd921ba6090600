//! How a loop has ended.

use schemars::JsonSchema;
use serde::Serialize;
use superloop_protocol::StopCause;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    Proven,
    NotProven,
    NeedsHuman,
    Interrupted,
    Error,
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
