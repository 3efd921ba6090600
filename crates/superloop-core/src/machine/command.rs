//! The commands that `admit` accepts.

use superloop_protocol::{
    Applied, Approval, Decided, Digest, Document, Experiment, FinalCommits, Grant, Handover, Id, Invocation,
    Observation, Proposed, PullRequest, Rebase, RunId, RunLog, Stop, Subject, Wait,
};

use crate::contract::attribution::Attribution;

/// A change that an engine or an operator asks to record.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Command {
    /// An engine starts running the loop with these agents.
    Invoke(Invocation),
    /// Record a warning for the user.
    Warn {
        /// The warning.
        text: String,
    },
    /// Record a human's grant, such as more attempts, new limits or an accepted risk.
    Grant(Grant),
    /// Open the run that the plan calls for.
    Start(Subject),
    /// Record what the engine observed in an open run.
    Observe(RunId, Observation),
    /// Record a finished run.
    Record(Filed<RunLog>, Recorder),
    /// Pause the loop.
    Pause {
        /// Why it is paused.
        reason: String,
        /// Who pauses it.
        actor: Option<String>,
    },
    /// Set a stopped loop aside, so that it no longer waits for a human.
    Close {
        /// Who closes it.
        actor: String,
        /// Whether they took its unproven work into their working tree.
        applied: bool,
    },
    /// Lift the pause.
    Resume,
    /// Reopen a Part that waits for a human.
    ReopenPart {
        /// The Part's id.
        part: String,
        /// A unique id for this resolution.
        id: String,
        /// Who reopens it, and why.
        by: Attribution,
    },
    /// Answer a Goal evaluation that asked for a human.
    ResolveGoal {
        /// A unique id for this resolution.
        id: String,
        /// Who answers, and why.
        by: Attribution,
    },
    /// Give a stuck item of a continuous loop its attempts back.
    ReopenItem {
        /// The item's id.
        item: String,
        /// Who reopens it, and why.
        by: Attribution,
    },
    /// File a new experiment or, with an approval, promote the pending one.
    Evolve {
        /// The experiment.
        experiment: Filed<Experiment>,
        /// A human's approval of the experiment, if there is one.
        approval: Option<Filed<Approval>>,
    },
    /// Reject the pending experiment.
    RejectExperiment {
        /// The pending experiment.
        experiment: Box<Document<Experiment>>,
        /// Where to store the decision, relative to the loop directory.
        artifact: String,
        /// Who rejects it, and why.
        by: Attribution,
    },
    /// Make a copy of an earlier strategy the active one.
    RollBack {
        /// The strategy version to copy.
        to: u64,
        /// Who rolls back, and why.
        by: Attribution,
    },
    /// Add a human's guidance to later briefs.
    Guide {
        /// The guidance, which must not be blank.
        text: String,
        /// Who sent it.
        actor: String,
    },
    /// A proposal, a decision on one, or an amendment. Only a journal can make it, since each comes with files.
    #[doc(hidden)]
    Replan(Replan),
    /// The engine sleeps, as the plan calls for.
    Wait(Wait),
    /// Record an interrupt, which halts the loop until it is resumed.
    Interrupt {
        /// Who cancels the loop, unless only the engine's process is ending.
        actor: Option<String>,
    },
    /// Record that the engine is still running.
    Heartbeat,
    /// The proven files have been written to a folder without git.
    Apply(Applied),
    /// The proven commits have been made fit to merge.
    #[doc(hidden)]
    Finalize(FinalCommits),
    /// The proven work has been moved, and must be proven again.
    #[doc(hidden)]
    Rebase(Box<Rebase>),
    /// The proven commit has been handed over to the user.
    HandOver(Handover),
    /// The branch has been pushed, as a grant allowed.
    Deliver(PullRequest),
    /// The engine stops, for this reason.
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
    /// The document.
    pub document: Box<Document<T>>,
    /// Its path, relative to the loop directory.
    pub artifact: String,
}

/// Who submits a run log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recorder {
    /// An outside caller that reports a finished run.
    Caller,
    /// The process that ran it. Only it may report a dry run or an overrun, and a pause does not stop it from
    /// charging what was spent.
    Runner,
    /// A transaction that a crash interrupted.
    Recovery,
}
