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
        worker: String,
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
    pub limits: Limits,
}

/// What a run is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Subject {
    /// The checks on the starting tree, before any agent is paid.
    Baseline,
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
    /// The workspace is ready and holds this tree. From here on, what it holds is the worker's.
    WorkerStarted {
        tree: ObjectId,
    },
    /// What the worker says it is doing.
    Activity {
        text: String,
    },
    /// Something that the user should know.
    Notice {
        text: String,
    },
    WorkerEnded(Work),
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
    OutOfMoney,
    OutOfTime,
    OutOfDailyRuns,
    Blocked,
    Paused,
    Interrupted,
    Error,
}
