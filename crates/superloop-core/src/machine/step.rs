//! What `plan` can call for.

use std::time::Duration;

use superloop_protocol::{Id, Name, RunId, Snapshot, Stop, Subject, Wait};

use crate::gate::check::Check;
use crate::state::budget::Launch;
use crate::verdict::diagnosis::ProbeRun;

/// What a loop may do next, and what prevents a new run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Plan {
    /// `None` for a continuous loop.
    pub phase: Option<Phase>,
    /// The Parts that the next run may attempt: those that failed first, then in plan order.
    pub eligible: Vec<Id>,
    /// Every reason why no new run may start.
    pub obstacles: Vec<Stop>,
    /// The first of `steps` or, if there is none, why not.
    pub step: Step,
    /// Every step that can run now, concurrently. A task stays listed until its result is observed; one that
    /// disappears earlier is no longer needed.
    pub steps: Vec<Step>,
}

/// The stage that a finite loop has reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// Some Parts have not passed yet.
    Work,
    /// Every Part has passed, and the Goal Gate is next.
    GoalEvaluation,
    /// The Goal Gate has passed.
    Completed,
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}

/// One action for the engine to take.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "there is one step at a time")]
pub enum Step {
    /// Open a run on this subject.
    Start(Subject),
    /// Do this for the open run, and submit what is observed.
    Do(RunId, Task),
    /// The open run has all its evidence: judge and record it.
    Record(RunId),
    /// The plan was approved in advance: record the approval.
    Approve,
    /// Every agent that could continue is backing off.
    Wait(Wait),
    /// Hand the proven work over to the user.
    HandOver,
    /// Stop, for this reason.
    Stop(Stop),
}

/// Work that the engine does for an open run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Task {
    /// Give an agent its turn.
    Play(Launch),
    /// Snapshot what the Part's worker left.
    Capture(Id),
    /// Merge the worker's snapshot onto this one.
    Merge(Snapshot),
    /// Compare the run's snapshot with the starting tree, and say what that shows.
    Inspect,
    /// Run a check, for this long at most.
    Check(Check, Duration),
    /// Run one command of a diagnosis, for this long at most.
    #[doc(hidden)]
    Examine(ProbeRun, Duration),
    /// Run a recurring loop's discovery command on the last commit, for this long at most.
    Discover(String, Duration),
    /// Run the loop of this name until it stops, starting it if need be.
    Delegate(Name),
}
