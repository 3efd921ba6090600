//! The part of a managed loop's state that `superloop/v2` has no words for.

mod run;

use std::collections::BTreeMap;

pub use self::run::{Capture, RunProgress};
use crate::macros::{apply, object};
use crate::{
    BackendName, Backoff, CheckResult, Conjectures, DeliveryGrant, Digest, FinalCommits, Id, Limits, ObjectId, Origin,
    Planning, Positions, PullRequest, Rebase, Rounds, RunId, Seat, Snapshot, Spent, Stop, Subject, Team, Timestamp,
    Turn, Wait,
};

#[apply(object)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Progress {
    /// The last event that this state includes.
    pub sequence: u64,
    pub last_event_at: Timestamp,
    pub origin: Origin,
    /// The starting tree with the work of every Part that has passed.
    pub head: Snapshot,
    /// The contract's limits, as grants have changed them.
    pub limits: Limits,
    pub spent: Spent,
    /// Up to when time has been charged, while an engine is at work.
    pub charged_until: Option<Timestamp>,
    /// Why the engine must stop as soon as it has saved the work.
    pub halt: Option<Stop>,
    /// The agents of the last invocation.
    pub seats: Vec<Seat>,
    pub team: Team,
    /// By the agent's name.
    #[serde(rename = "rests")]
    pub backoffs: BTreeMap<String, Backoff>,
    pub waiting: Option<Wait>,
    /// Only if a planner works out the contract.
    pub planning: Option<Planning>,
    /// Only if the loop recurs.
    pub rounds: Option<Rounds>,
    /// The runs started so far.
    pub runs: u64,
    /// How the checks fared on the starting tree.
    pub baseline: Option<Vec<CheckResult>>,
    /// Whether checks have since moved to another backend, where they may fare otherwise.
    pub is_baseline_stale: bool,
    pub parts: BTreeMap<Id, PartProgress>,
    /// The attempts of Parts that an amendment removed.
    pub dropped_attempts: u64,
    pub goal_attempts_left: u64,
    /// The last run of the Goal Gate.
    pub goal: Option<RunProgress>,
    /// The last one under an earlier contract. It only informs workers.
    pub outdated_goal: Option<RunProgress>,
    pub open: Vec<RunProgress>,
    /// Checks that have passed on the tree of `head`.
    pub passes: Vec<CheckResult>,
    pub guidance: Vec<String>,
    /// Globs that grants have added to the contract's `allowEdit`.
    pub allow_edit: Vec<String>,
    /// The tree whose risk a human has accepted.
    pub accepted_risk: Option<ObjectId>,
    #[serde(default, skip_serializing_if = "Positions::is_empty")]
    pub positions: Positions,
    /// Every veto under the present contract.
    pub vetoes: Vec<Veto>,
    /// Where the last invocation ran its checks.
    pub backend: BackendName,
    pub jobs: u64,
    /// The rebase that has yet to be proven.
    pub rebase: Option<Rebase>,
    pub final_commits: Option<FinalCommits>,
    pub handover: Option<Handover>,
    /// What the hand-over did to a folder without git.
    pub applied: Option<Applied>,
    /// Until it is used.
    pub delivery_grant: Option<DeliveryGrant>,
    pub pull_request: Option<PullRequest>,
    /// Why the last invocation ended, if it has.
    pub stop: Option<Stop>,
}

impl Progress {
    pub fn new(origin: Origin, at: Timestamp) -> Self {
        Self {
            sequence: 0,
            last_event_at: at,
            head: origin.start.clone(),
            origin,
            limits: Limits::default(),
            spent: Spent::default(),
            charged_until: None,
            halt: None,
            seats: Vec::new(),
            team: Team::default(),
            backoffs: BTreeMap::new(),
            waiting: None,
            planning: None,
            rounds: None,
            runs: 0,
            baseline: None,
            is_baseline_stale: false,
            parts: BTreeMap::new(),
            dropped_attempts: 0,
            goal_attempts_left: 0,
            goal: None,
            outdated_goal: None,
            open: Vec::new(),
            passes: Vec::new(),
            guidance: Vec::new(),
            allow_edit: Vec::new(),
            accepted_risk: None,
            positions: Positions::default(),
            vetoes: Vec::new(),
            backend: BackendName::Local,
            jobs: 1,
            rebase: None,
            final_commits: None,
            handover: None,
            applied: None,
            delivery_grant: None,
            pull_request: None,
            stop: None,
        }
    }

    pub fn open_run(&self, id: &RunId) -> Option<&RunProgress> {
        self.open.iter().find(|run| run.id == *id)
    }
}

#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
#[doc(hidden)]
pub struct PartProgress {
    /// Workers started, over all invocations.
    pub attempts: u64,
    pub attempts_left: u64,
    /// The last attempt that reached the Part Gate.
    pub judged: Option<RunProgress>,
    /// Work that has not passed yet. The next attempt starts from it.
    pub draft: Option<Draft>,
    /// Its latest failures, at either gate, oldest first.
    #[serde(rename = "setbacks")]
    pub failed_attempts: Vec<FailedAttempt>,
    /// The failures in a row that brought no progress.
    pub idle: u64,
    /// Whether the stronger worker has taken over.
    pub escalated: bool,
    /// Whether its work has conflicted with another Part's before.
    pub has_conflicted: bool,
}

/// A failed attempt, in short.
#[apply(object)]
#[doc(hidden)]
pub struct FailedAttempt {
    pub attempt: u64,
    pub tree: ObjectId,
    /// The same for attempts that failed in the same way.
    pub symptom: Digest,
    /// What the gate found.
    pub failure: String,
    /// What the worker said.
    pub claim: Option<String>,
    /// The log of the first check that failed.
    pub log: Option<String>,
    /// How many lines of source the work had written.
    #[serde(default, skip_serializing_if = "crate::macros::is_zero")]
    pub new_code_lines: u64,
}

#[apply(object)]
#[doc(hidden)]
pub struct Draft {
    /// The `head` that the work was done on.
    pub base: Snapshot,
    pub work: Snapshot,
    /// Whether its worker was stopped midway.
    pub interrupted: bool,
}

/// An evaluator's veto. It stands for as long as the same work is handed in.
#[apply(object)]
#[doc(hidden)]
pub struct Veto {
    pub subject: Subject,
    pub tree: ObjectId,
    /// In a diagnosis, the case file is part of the work.
    pub conjectures: Option<Conjectures>,
    /// The passes of the team's earlier evaluators.
    pub approvals: Vec<Turn>,
    pub review: Turn,
    pub is_overruled: bool,
}

/// What applying a loop's work did to the user's files. Paths are from the top of the checkout.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Applied {
    pub deleted: Vec<String>,
    pub changed: Vec<String>,
    pub added: Vec<String>,
    /// Whether it also brought changes that the loop started from, and that the checkout lacked.
    pub includes_base: bool,
    /// The files that now differ from the loop's tree, because the user has changes of their own there.
    pub differing: Vec<String>,
}

/// Where the proven work went.
#[apply(object)]
pub struct Handover {
    /// `None` if the project is not a repository and received the files directly.
    pub branch: Option<String>,
    /// The id of the key that signed the receipt, if there is one.
    pub signer: Option<Digest>,
}
