//! How a loop whose goal a planner works out comes by its contract.

use crate::macros::{apply, object};
use crate::{Digest, PlannerReply, Ruling, Turn};

#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Planning {
    /// The planner's turns for the next revision, repairs included.
    pub turns_left: u64,
    /// Its last turn, if that gave no valid plan.
    pub invalid: Option<InvalidPlan>,
    /// The latest revision.
    pub proposal: Option<Proposed>,
    /// On that revision.
    pub decision: Option<Decided>,
    /// Every change that a human has asked for.
    pub requests: Vec<String>,
    /// Who has approved the next revision in advance.
    pub approver: Option<String>,
}

#[apply(object)]
pub struct InvalidPlan {
    pub turn: Turn,
    pub problems: Vec<String>,
}

/// One revision of a plan, bound to its proposal by digest.
#[apply(object)]
pub struct Proposed {
    pub revision: u64,
    pub artifact: String,
    pub sha256: Digest,
    /// The planner's reply, joined with all that the user had demanded.
    pub plan: PlannerReply,
}

/// A human's decision on a revision, bound to its file by digest.
#[apply(object)]
pub struct Decided {
    pub ruling: Ruling,
    pub actor: String,
    /// Whether it was given before the plan existed.
    pub unseen: bool,
    pub changes: Vec<String>,
    pub artifact: String,
    pub sha256: Digest,
    /// After an approval, the contract that holds from here on.
    pub contract_sha256: Option<Digest>,
}
