//! `events.jsonl`: everything that happened to a loop, in order.

use serde::{Deserialize, Serialize};

use crate::macros::{apply, object};
use crate::{
    Applied, BackendName, Capture, CheckResult, ConcernRuling, Decided, DeliveryGrant, Digest, Ending, ExperimentEntry,
    FinalCommits, GoalAction, GoalResolution, Handover, Id, Inspection, LedgerEntry, Limits, ObjectId, Origin,
    PartResolution, Proposed, PullRequest, Reading, Rebase, RejectionRef, Reserve, Rollback, RunId, RunLog, Seat,
    Snapshot, Stop, Strategy, Subject, Team, Timestamp, Turn, Wait, WorkItem,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Event {
    /// From 1, without gaps.
    pub sequence: u64,
    pub at: Timestamp,
    /// The digest of the line before this one, without its newline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<Digest>,
    #[serde(flatten)]
    pub kind: EventKind,
    /// On a human's decision, over [`Event::signed_text`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<SshSignature>,
}

#[apply(object)]
pub struct SshSignature {
    /// Its principal among the allowed signers, or else the key's fingerprint.
    pub signer: String,
    /// As `ssh-keygen -Y sign` writes it.
    pub armor: String,
}

impl Event {
    #[doc(hidden)]
    pub fn new(sequence: u64, at: Timestamp, kind: EventKind) -> Self {
        Self { sequence, at, previous: None, kind, signature: None }
    }

    /// Its line in the log, without the signature. Through `previous` it covers all that came before,
    /// so a signature is of no use in another loop, or at another moment.
    #[doc(hidden)]
    pub fn signed_text(&self) -> String {
        Self { signature: None, ..self.clone() }.line()
    }

    /// As one line of JSON, without a newline.
    pub fn line(&self) -> String {
        serde_json::to_string(self).expect("events have only text keys")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum EventKind {
    /// Always the first event.
    Created {
        format: u32,
        generation: String,
        contract_sha256: Digest,
        origin: Origin,
    },
    /// An engine took the loop up.
    Invoked(Invocation),
    /// Something that the user should know before any agent starts.
    Warned {
        text: String,
    },
    Granted(Grant),
    RunStarted {
        run: RunId,
        subject: Subject,
    },
    Observed {
        run: RunId,
        observation: Observation,
    },
    RunRecorded(Box<Recorded>),
    /// A planner's run ended with a revision or, if it was not cut short, with problems.
    Planned {
        run: RunId,
        proposal: Option<Box<Proposed>>,
        problems: Vec<String>,
    },
    Decided(Decided),
    /// A human approved a revision of the contract, which holds from here on.
    Amended {
        contract_sha256: Digest,
        actor: String,
        /// The Parts whose history, and any pass, still stands.
        kept: Vec<Id>,
    },
    Waiting(Wait),
    Paused {
        reason: String,
        actor: Option<String>,
    },
    /// A human has set the loop aside.
    Closed {
        actor: String,
        /// Whether they took its unproven work into their working tree.
        applied: bool,
    },
    Resumed,
    PartReopened(PartResolution),
    GoalResolved(GoalResolution),
    /// An item of a continuous loop was given back its attempts.
    ItemReopened {
        item: String,
    },
    /// An experiment was filed, or a pending one approved.
    ExperimentJudged {
        entry: Box<ExperimentEntry>,
        /// If it now waits for a human.
        staged_at: Option<Timestamp>,
        promoted: Option<Strategy>,
    },
    ExperimentAbandoned(RejectionRef),
    RolledBack {
        entry: Rollback,
        restored: Strategy,
    },
    /// A human's advice, for every later brief.
    Guided {
        text: String,
        actor: String,
    },
    /// The engine was told to stop as soon as it has saved the work.
    Interrupted {
        /// Who cancelled the loop. There is none if only the engine's process was told to end.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        actor: Option<String>,
    },
    /// The engine is still at work, so that time is charged even if it is killed.
    Heartbeat,
    /// The proven files were written to a folder without git.
    Applied(Applied),
    /// The proven commits were made fit to merge.
    #[doc(hidden)]
    Finalized(FinalCommits),
    HandedOver(Handover),
    /// A human had the proven work moved, or its edited branch taken up.
    #[doc(hidden)]
    Rebased(Box<Rebase>),
    /// The proven branch was pushed, which used up the grant.
    Delivered(PullRequest),
    /// The engine let the loop go.
    Stopped(Stop),
}

/// Who works for one engine, and where.
#[apply(object)]
#[non_exhaustive]
pub struct Invocation {
    pub seats: Vec<Seat>,
    /// What the seats' team roles are told and permitted.
    pub team: Team,
    /// That of the checks.
    pub backend: BackendName,
    /// How many Parts it works on at once.
    pub jobs: u64,
}

impl Invocation {
    pub fn new(seats: Vec<Seat>) -> Self {
        Self { seats, team: Team::default(), backend: BackendName::Local, jobs: 1 }
    }
}

/// A human's permission for more.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Grant {
    /// From now on, each Part and the Goal Gate have this many attempts.
    pub attempts: Option<u64>,
    /// Gives the attempts to this Part alone.
    pub part: Option<Id>,
    pub limits: Limits,
    /// Approves the next plan unseen, unless its planner calls it unsafe.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approves_plan: bool,
    /// Adds to the contract's `allowEdit`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow_edit: Vec<String>,
    /// Adds to the contract's `knownFailures`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub known_failures: Vec<String>,
    #[doc(hidden)]
    pub delivery: Option<DeliveryGrant>,
    /// Accepts every concern about this tree, or overrules its veto. A command may give the start of the id.
    pub accepts_risk: Option<ObjectId>,
    /// Answers single concerns. The work goes back to a worker unless all are accepted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rulings: Vec<ConcernRuling>,
    /// Who grants it. Only a signature authenticates the name.
    pub actor: String,
    /// Why, if they said. It is guidance too.
    pub reason: Option<String>,
}

/// Something that the engine saw during a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "embedders build `Inspected` without a box")]
pub enum Observation {
    /// So much of the caps is set aside for the turn that is about to start.
    Reserved(Reserve),
    /// The agent's directory is ready and holds this tree. From here on, a workspace is its worker's.
    TurnStarted {
        seat: Seat,
        tree: ObjectId,
    },
    /// What the agent says it is doing.
    Activity {
        text: String,
    },
    /// Something that the user should know.
    Notice {
        text: String,
    },
    TurnEnded(Box<Turn>),
    Captured(Capture),
    /// The worker's snapshot, merged with the work of other Parts.
    Merged {
        onto: Snapshot,
        capture: Capture,
    },
    /// The snapshot, with the edits that a check such as a formatter made to it. Every check now runs again.
    Fixed {
        check: String,
        files: Vec<String>,
        capture: Capture,
    },
    Inspected(Inspection),
    CheckStarted {
        command: String,
        /// What it runs on, unless that is the snapshot itself.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        experiment: Option<String>,
    },
    CheckEnded(Box<CheckResult>),
    /// One of a diagnosis' commands has run.
    Examined(Box<Reading>),
    /// The new items that a discovery command printed.
    Discovered {
        items: Vec<WorkItem>,
    },
    ItemEnded(Ending),
}

/// A run log that was admitted, with what applying it needs from its Goal evaluation.
#[apply(object)]
pub struct Recorded {
    pub log: RunLog,
    pub entry: LedgerEntry,
    pub goal: Option<GoalFindings>,
}

#[apply(object)]
#[doc(hidden)]
pub struct GoalFindings {
    pub evaluated_at: Timestamp,
    pub affected_parts: Vec<String>,
    pub next_action: GoalAction,
}
