//! `events.jsonl`: everything that happened to a loop, in order.

use serde::{Deserialize, Serialize};

use crate::macros::{apply, choice, object};
use crate::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// From 1, without gaps.
    pub sequence: u64,
    pub at: Timestamp,
    #[serde(flatten)]
    pub kind: EventKind,
}

impl Event {
    pub fn new(sequence: u64, at: Timestamp, kind: EventKind) -> Self {
        Self { sequence, at, kind }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    Invoked {
        team: Vec<Seat>,
    },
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
    Waiting(Wait),
    Paused {
        reason: String,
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
    Interrupted,
    /// The engine is still at work, so that time is charged even if it is killed.
    Heartbeat,
    HandedOver(Delivery),
    /// The engine let the loop go.
    Stopped(Stop),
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
    /// Who grants it. Nothing authenticates the name.
    pub actor: String,
    /// Why, if they said. It is guidance too.
    pub reason: Option<String>,
}

/// What a run is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Subject {
    /// The checks on the starting tree, before any agent is paid.
    Baseline,
    /// One turn of the planner.
    Plan,
    /// One attempt at a Part.
    Part(Id),
    /// The Goal Gate.
    Goal,
    /// Whatever a continuous loop discovers or retries.
    Items,
}

/// Something that the engine saw during a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Observation {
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
    CheckStarted {
        command: String,
    },
    CheckEnded(CheckResult),
}

/// A run log that was admitted, with what applying it needs from its Goal evaluation.
#[apply(object)]
pub struct Recorded {
    pub log: RunLog,
    pub entry: LedgerEntry,
    pub goal: Option<GoalFindings>,
}

#[apply(object)]
pub struct GoalFindings {
    pub evaluated_at: Timestamp,
    pub affected_parts: Vec<String>,
    pub next_action: GoalAction,
}

/// Why a loop does not go on.
#[apply(object)]
pub struct Stop {
    pub cause: StopCause,
    pub reason: String,
}

#[apply(choice)]
#[non_exhaustive]
pub enum StopCause {
    Proven,
    OutOfAttempts,
    NoProgress,
    OutOfMoney,
    OutOfTokens,
    OutOfTime,
    OutOfDailyRuns,
    NeedsApproval,
    Rejected,
    Blocked,
    /// The evaluator gave no usable answer.
    NoVerdict,
    Paused,
    Interrupted,
    Error,
}
