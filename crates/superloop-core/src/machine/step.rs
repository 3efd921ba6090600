//! What `plan` can call for.

use std::time::Duration;

use superloop_protocol::{Id, Name, RunId, Snapshot, Stop, Subject, Wait};

use crate::gate::check::Check;
use crate::state::budget::Launch;
use crate::verdict::diagnosis::ProbeRun;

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
    /// All that can be done now, side by side. A task stays here until its result is observed; one that
    /// goes before then is no longer wanted.
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Work,
    GoalEvaluation,
    Completed,
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Step {
    Start(Subject),
    /// Do this for the open run, and submit what is observed.
    Do(RunId, Task),
    /// The open run has all its evidence: put it to its gate.
    Record(RunId),
    /// The plan was approved in advance: put that on record.
    Approve,
    /// Every agent that could go on is resting.
    Wait(Wait),
    HandOver,
    Stop(Stop),
}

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
