use crate::Id;
use crate::macros::{apply, choice, object};

#[apply(object)]
pub struct Safety {
    pub budgets: Budgets,
    pub retries: Retries,
    pub human_gates: HumanGates,
    pub failure_policy: FailurePolicy,
}

#[apply(object)]
pub struct Budgets {
    #[schemars(range(min = 1, max = 50))]
    pub max_items_per_run: usize,
    #[schemars(range(min = 1))]
    pub max_daily_runs: u64,
    #[schemars(range(min = 1))]
    pub max_runtime_minutes: u64,
    #[schemars(range(min = 0))]
    pub max_estimated_usd_per_run: Option<f64>,
}

#[apply(object)]
pub struct Retries {
    pub max_retries_per_item: u64,
    pub on_repeated_failure: Escalation,
}

#[apply(choice)]
#[non_exhaustive]
pub enum Escalation {
    MoveToInbox,
    StopRun,
    NeedsHuman,
}

#[apply(object)]
pub struct HumanGates {
    #[schemars(extend("uniqueItems" = true))]
    pub auto_allowed: Vec<Id>,
    #[schemars(extend("uniqueItems" = true))]
    pub needs_review: Vec<Id>,
    #[schemars(extend("uniqueItems" = true))]
    pub human_only: Vec<Id>,
}

#[apply(object)]
pub struct FailurePolicy {
    pub on_budget_exceeded: Escalation,
    pub on_unsafe_action: UnsafeActionPolicy,
}

#[apply(choice)]
#[non_exhaustive]
pub enum UnsafeActionPolicy {
    Block,
    NeedsHuman,
}
