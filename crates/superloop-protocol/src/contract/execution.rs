use std::collections::BTreeMap;

use crate::macros::{apply, choice, object};
use crate::{Background, Digest, Flows, Id, Outline, Risk, Safeguards, Size, Skills, WorkItem};

/// All that a managed contract adds to `superloop/v2`.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Execution {
    pub limits: Limits,
    /// Commands that prepare a workspace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub setup: Vec<String>,
    /// Globs of ignored files to copy from the checkout into each workspace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copy: Vec<String>,
    #[serde(default, skip_serializing_if = "Safeguards::is_empty")]
    pub safeguards: Safeguards,
    /// What the Goal must meet besides its checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub non_goals: Vec<String>,
    /// Design choices that are settled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<String>,
    /// Files that a worker should read first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub background: Vec<Background>,
    /// The GitHub issue that a pull request closes.
    pub issue: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parts: BTreeMap<Id, PartExecution>,
    /// Those that its Parts follow or, while it is provisional, could.
    #[serde(default, skip_serializing_if = "Skills::is_empty")]
    pub skills: Skills,
    pub flow: Option<Id>,
    /// That one or, while a planner is yet to choose, all that it could.
    #[serde(default, skip_serializing_if = "Flows::is_empty")]
    pub flows: Flows,
    /// Under a flow that only looks, the outline's checks: they show the fault, and need not pass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub symptoms: Vec<String>,
    /// The contract that this one is a revision of.
    pub amends: Option<Digest>,
    /// Makes the contract *provisional*: it authorises a planner and no worker, until the approved
    /// one takes its place.
    #[serde(rename = "commission")]
    pub plan_request: Option<PlanRequest>,
    /// Makes the loop recur. It then has no Parts, and each of its items gets a loop with this outline.
    pub template: Option<PlanRequest>,
    /// The item of a recurring loop that this one is for.
    pub item: Option<WorkItem>,
}

/// An outline that later contracts are made from.
#[apply(object)]
#[doc(hidden)]
pub struct PlanRequest {
    /// The user's own, all of which they keep.
    pub outline: Outline,
    /// Whether an evaluator will judge the work.
    pub reviewed: bool,
    /// Only if its author may not approve it. None of its commands then runs before someone does.
    pub held: Option<Held>,
}

/// What becomes of an outline that waits for approval.
#[apply(choice)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Held {
    /// It is the plan, and there is no planner.
    AsItIs,
    ForPlanner,
}

#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct PartExecution {
    /// The team's role that works on the Part.
    pub role: Option<Id>,
    /// The Part's size. A team routes Parts by `size` and `risk`.
    pub size: Option<Size>,
    pub risk: Option<Risk>,
    pub skills: Option<Vec<String>>,
    /// Whether it has the Goal's checks too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shares_checks: bool,
    /// What the Part must meet besides its checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<String>,
    /// The path of each expected artifact that is a file. Any other is the Part's patch.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<Id, String>,
}

/// Bounds on a managed loop as a whole. As a grant, each one given replaces the one in force.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Limits {
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub max_usd: Option<f64>,
    /// Input, cached or not, and output.
    #[schemars(range(min = 1))]
    pub max_tokens: Option<u64>,
    /// Time with an engine at work, over all invocations.
    #[schemars(range(min = 1))]
    pub max_time_ms: Option<u64>,
    /// The deadline of each check. Defaults to 30 minutes.
    #[schemars(range(min = 1))]
    pub check_timeout_ms: Option<u64>,
    /// The deadline of a planner's turn. Like that of the other roles, it defaults to `schedule.timeoutMinutes`.
    #[schemars(range(min = 1))]
    pub planner_timeout_ms: Option<u64>,
    #[schemars(range(min = 1))]
    pub worker_timeout_ms: Option<u64>,
    #[schemars(range(min = 1))]
    pub evaluator_timeout_ms: Option<u64>,
    /// The longest that an agent may be silent. Defaults to 10 minutes, or no limit for a command.
    #[schemars(range(min = 1))]
    pub idle_timeout_ms: Option<u64>,
}

impl Limits {
    /// These, with their gaps filled from `earlier`.
    pub fn or(&self, earlier: &Self) -> Self {
        Self {
            max_usd: self.max_usd.or(earlier.max_usd),
            max_tokens: self.max_tokens.or(earlier.max_tokens),
            max_time_ms: self.max_time_ms.or(earlier.max_time_ms),
            check_timeout_ms: self.check_timeout_ms.or(earlier.check_timeout_ms),
            planner_timeout_ms: self.planner_timeout_ms.or(earlier.planner_timeout_ms),
            worker_timeout_ms: self.worker_timeout_ms.or(earlier.worker_timeout_ms),
            evaluator_timeout_ms: self.evaluator_timeout_ms.or(earlier.evaluator_timeout_ms),
            idle_timeout_ms: self.idle_timeout_ms.or(earlier.idle_timeout_ms),
        }
    }
}
