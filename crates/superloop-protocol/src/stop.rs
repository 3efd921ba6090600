//! Why an invocation of a loop ended.

use crate::macros::{apply, choice, object};

/// Why a loop stopped.
#[apply(object)]
pub struct Stop {
    pub cause: StopCause,
    pub reason: String,
}

#[apply(choice)]
#[non_exhaustive]
pub enum StopCause {
    Proven,
    /// A recurring loop's round is over, and no item of it failed.
    Idle,
    OutOfAttempts,
    NoProgress,
    OutOfMoney,
    OutOfTokens,
    OutOfTime,
    OutOfDailyRuns,
    NeedsApproval,
    Rejected,
    Blocked,
    /// Nothing could tell whether the goal is met.
    Inconclusive,
    /// Concerns wait for a human to accept them.
    NeedsAcceptance,
    /// The goal was proven, but its branch is now at another commit.
    BranchMoved,
    /// The evaluator gave no usable answer.
    NoVerdict,
    Paused,
    Interrupted,
    /// A human has set it aside unproven. It waits for nobody, and can still be resumed.
    Closed,
    Error,
}
