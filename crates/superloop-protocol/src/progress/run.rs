//! What is known of one run.

use crate::macros::{apply, object};
use crate::{
    Artifact, CaseFile, CheckResult, Draft, Inspection, ObjectId, Positions, Progress, Reserve, RunId, Seat, Snapshot,
    Subject, Timestamp, Turn,
};

/// All that has been observed in one run.
#[apply(object)]
#[non_exhaustive]
#[doc(hidden)]
pub struct RunProgress {
    pub id: RunId,
    pub subject: Subject,
    pub started_at: Timestamp,
    /// The time that the loop had spent by then.
    pub started_after_ms: u64,
    /// Which set of workspaces it uses.
    pub lane: u64,
    /// What its snapshot builds on: `head` at the start, or what it was last merged onto.
    pub base: Snapshot,
    /// Whether that is work which has yet to pass.
    pub is_speculative: bool,
    /// The worker's own snapshot, once `capture` is a merge of it.
    pub unmerged: Option<Snapshot>,
    pub merges: u64,
    /// The event with which it last became ready to be merged.
    pub queued: u64,
    pub reserve: Option<Reserve>,
    /// The tree that the worker was given.
    pub given: Option<ObjectId>,
    /// The agent whose turn has not ended.
    pub playing: Option<Seat>,
    /// The turn of the planner or the worker.
    pub work: Option<Turn>,
    pub capture: Option<Capture>,
    pub inspection: Option<Inspection>,
    /// Whether a human has accepted the risk of the tree that it started from.
    pub is_risk_accepted: bool,
    /// Whether it hands in work again, with no worker, because a human has overruled the veto on it.
    pub is_resubmitted: bool,
    /// The vetoes of its tree that a human has overruled.
    pub overruled: Vec<Turn>,
    /// The loop's, and what this run has added.
    #[serde(default, skip_serializing_if = "Positions::is_empty")]
    pub positions: Positions,
    /// How the checks fared on the starting tree. A Part's run has only its own checks that failed.
    pub baseline: Vec<CheckResult>,
    /// The checks with failing tests in the attempt before this one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<CheckResult>,
    /// The checks whose own edits to the files are part of `capture`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixed_by: Vec<String>,
    pub checks: Vec<CheckResult>,
    /// In a diagnosis, the case file as this run has added to it.
    pub case: Option<CaseFile>,
    /// The passes of the team's earlier evaluators.
    pub approvals: Vec<Turn>,
    /// The evaluator's last turn that was not cut short.
    pub review: Option<Turn>,
    /// The evaluator's turns since a human last granted more.
    pub reviews: u64,
    /// The known cost of its turns.
    pub usd: f64,
}

impl RunProgress {
    pub fn new(id: RunId, subject: Subject, at: Timestamp, progress: &Progress) -> Self {
        let base = if subject == Subject::Baseline { progress.origin.start.clone() } else { progress.head.clone() };
        let baseline = progress.baseline.iter().flatten().filter(|_| subject == Subject::Goal).cloned().collect();
        Self {
            id,
            subject,
            started_at: at,
            started_after_ms: progress.spent.time_ms,
            lane: (0..).find(|lane| progress.open.iter().all(|run| run.lane != *lane)).unwrap_or(0),
            base,
            is_speculative: false,
            unmerged: None,
            merges: 0,
            queued: 0,
            reserve: None,
            given: None,
            playing: None,
            work: None,
            capture: None,
            inspection: None,
            is_risk_accepted: progress.accepted_risk.as_ref() == Some(&progress.head.tree),
            is_resubmitted: false,
            overruled: Vec::new(),
            positions: progress.positions.clone(),
            baseline,
            earlier: Vec::new(),
            fixed_by: Vec::new(),
            checks: Vec::new(),
            case: None,
            approvals: Vec::new(),
            review: None,
            reviews: 0,
            usd: 0.0,
        }
    }

    /// Its work, for another attempt to start from.
    pub fn draft(&self) -> Draft {
        let interrupted = self.work.as_ref().is_some_and(Turn::is_cut_short);
        Draft { base: self.base.clone(), work: self.snapshot().clone(), interrupted }
    }

    /// What this run's checks are about: the worker's snapshot or, without a worker, the base.
    pub fn snapshot(&self) -> &Snapshot {
        self.capture.as_ref().map_or(&self.base, |capture| &capture.snapshot)
    }
}

/// What a worker left behind.
#[apply(object)]
#[non_exhaustive]
pub struct Capture {
    pub snapshot: Snapshot,
    /// The expected artifacts that exist.
    pub artifacts: Vec<Artifact>,
    /// Submodules that the worker edited. No snapshot can hold such edits.
    pub submodules: Vec<String>,
    /// After a merge, the files that have conflict markers.
    pub conflicts: Vec<String>,
    /// The files into which the worker put one of the user's secrets. The snapshot has a mask in its place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub redacted: Vec<String>,
    /// The message of its commit.
    pub message: Option<String>,
}

impl Capture {
    pub fn new(snapshot: Snapshot, artifacts: Vec<Artifact>) -> Self {
        Self { snapshot, artifacts, submodules: Vec::new(), conflicts: Vec::new(), redacted: Vec::new(), message: None }
    }
}
