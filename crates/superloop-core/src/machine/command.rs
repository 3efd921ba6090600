//! What `admit` can be asked to put on record.

use superloop_protocol::{
    Applied, Approval, Decided, Digest, Document, Experiment, Grant, Handover, Id, Invocation, Observation, Proposed,
    PullRequest, RunId, RunLog, Stop, Subject, Wait,
};

use crate::contract::attribution::Attribution;

/// Something that an engine or an operator wants to put on record.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Command {
    /// An engine takes the loop up, with these agents.
    Invoke(Invocation),
    Warn {
        text: String,
    },
    Grant(Grant),
    /// Open the run that the plan calls for.
    Start(Subject),
    Observe(RunId, Observation),
    /// File a finished run.
    Record(Filed<RunLog>, Recorder),
    Pause {
        reason: String,
    },
    Resume,
    /// Reopen a Part that waits for a human. `id` names this resolution.
    ReopenPart {
        part: String,
        id: String,
        by: Attribution,
    },
    /// Answer a Goal evaluation that asked for a human. `id` names this resolution.
    ResolveGoal {
        id: String,
        by: Attribution,
    },
    /// Give a stuck item of a continuous loop its attempts back.
    ReopenItem {
        item: String,
        by: Attribution,
    },
    /// File a new experiment or, with an approval, promote the pending one.
    Evolve {
        experiment: Filed<Experiment>,
        approval: Option<Filed<Approval>>,
    },
    /// Turn the pending experiment down. The decision is to be kept at `artifact`.
    RejectExperiment {
        experiment: Box<Document<Experiment>>,
        artifact: String,
        by: Attribution,
    },
    /// Make a copy of an earlier strategy the active one.
    RollBack {
        to: u64,
        by: Attribution,
    },
    Guide {
        text: String,
        actor: String,
    },
    /// A proposal, a decision on one, or an amendment. Only a journal can make it, since each comes with files.
    #[doc(hidden)]
    Replan(Replan),
    /// The engine sleeps, as the plan calls for.
    Wait(Wait),
    Interrupt,
    Heartbeat,
    /// The proven files have been written to a folder without git.
    Apply(Applied),
    HandOver(Handover),
    /// The branch has been pushed, as a grant allowed.
    Deliver(PullRequest),
    Stop(Stop),
}

#[derive(Clone, Debug)]
pub struct Replan(pub(crate) PlanChange);

#[derive(Clone, Debug)]
pub(crate) enum PlanChange {
    Propose {
        run: RunId,
        proposal: Option<Box<Proposed>>,
        problems: Vec<String>,
    },
    Decide(Decided),
    /// `approved` is the start of the digest that the human gave.
    Amend {
        contract_sha256: Digest,
        approved: String,
        actor: String,
        kept: Vec<Id>,
    },
}

/// A document, and where in the loop directory it is to be kept.
#[derive(Clone, Debug)]
pub struct Filed<T> {
    pub document: Box<Document<T>>,
    pub artifact: String,
}

/// Who hands in a run log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recorder {
    Caller,
    /// Whoever ran it. Only they may report a dry run or an overrun, and no pause keeps them from
    /// charging what was spent.
    Runner,
    /// A transaction that a crash interrupted.
    Recovery,
}
