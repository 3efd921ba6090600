use crate::Id;
use crate::macros::{apply, object};

#[apply(object)]
pub struct Goal {
    #[schemars(length(min = 10))]
    pub objective: String,
    #[schemars(length(min = 1), inner(length(min = 3)))]
    pub acceptance_criteria: Vec<String>,
    #[schemars(length(min = 1), inner(length(min = 3)))]
    pub stop_conditions: Vec<String>,
    #[schemars(length(min = 1), inner(length(min = 3)))]
    pub blocked_conditions: Vec<String>,
}

/// The Goal in full, as it was proposed and approved.
#[apply(object)]
pub struct GoalContract {
    pub objective: Objective,
    #[schemars(length(min = 1))]
    pub acceptance_criteria: Vec<GoalCriterion>,
    #[schemars(length(min = 1))]
    pub non_goals: Vec<Condition>,
    #[schemars(length(min = 1))]
    pub stop_conditions: Vec<Condition>,
    #[schemars(length(min = 1))]
    pub blocked_conditions: Vec<Condition>,
}

#[apply(object)]
pub struct Objective {
    #[schemars(pattern("^goal-[a-z0-9][a-z0-9-]*$"))]
    pub id: String,
    #[schemars(length(min = 10))]
    pub statement: String,
    #[schemars(length(min = 10))]
    pub outcome: String,
    #[schemars(length(min = 5))]
    pub measurement: String,
}

#[apply(object)]
pub struct GoalCriterion {
    #[schemars(pattern("^ac-[a-z0-9][a-z0-9-]*$"))]
    pub id: String,
    #[schemars(length(min = 5))]
    pub statement: String,
    #[schemars(length(min = 1), extend("uniqueItems" = true))]
    pub evidence: Vec<Id>,
    #[schemars(length(min = 5))]
    pub pass_condition: String,
}

#[apply(object)]
pub struct Condition {
    #[schemars(pattern("^[a-z][a-z0-9-]{2,63}$"))]
    pub id: String,
    #[schemars(length(min = 3))]
    pub condition: String,
}
