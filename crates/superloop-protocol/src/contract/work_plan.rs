use crate::Id;
use crate::macros::{apply, choice, object};

/// The Parts of a finite loop, and the Goal Gate that follows them.
#[apply(object)]
pub struct WorkPlan {
    pub mode: WorkPlanMode,
    #[schemars(range(min = 1, max = 50))]
    pub max_parts_per_run: usize,
    #[schemars(length(min = 1, max = 1000))]
    pub parts: Vec<Part>,
    pub completion: Completion,
}

#[apply(choice)]
#[non_exhaustive]
pub enum WorkPlanMode {
    Finite,
}

#[apply(object)]
pub struct Part {
    pub id: Id,
    #[schemars(length(min = 3))]
    pub title: String,
    #[schemars(length(min = 10))]
    pub objective: String,
    #[schemars(extend("uniqueItems" = true))]
    pub depends_on: Vec<Id>,
    #[schemars(length(min = 1), inner(length(min = 3)), extend("uniqueItems" = true))]
    pub goal_criteria: Vec<String>,
    #[schemars(length(min = 1))]
    pub acceptance_criteria: Vec<PartCriterion>,
    /// Replaces the loop's evidence and commands for this Part.
    pub verification: Option<Envelope>,
    #[schemars(length(min = 1))]
    pub expected_artifacts: Vec<ExpectedArtifact>,
}

#[apply(object)]
pub struct PartCriterion {
    pub id: Id,
    #[schemars(length(min = 5))]
    pub statement: String,
    #[schemars(length(min = 1), extend("uniqueItems" = true))]
    pub evidence: Vec<Id>,
    #[schemars(length(min = 5))]
    pub pass_condition: String,
}

/// What a pass needs: evidence of each type, and exit code 0 from each command.
#[apply(object)]
pub struct Envelope {
    #[schemars(length(min = 1), extend("uniqueItems" = true))]
    pub required_evidence: Vec<Id>,
    #[schemars(inner(length(min = 1)), extend("uniqueItems" = true))]
    pub commands: Vec<String>,
}

#[apply(object)]
pub struct ExpectedArtifact {
    pub id: Id,
    #[schemars(length(min = 3))]
    pub description: String,
}

/// The Goal Gate.
#[apply(object)]
pub struct Completion {
    #[schemars(length(min = 3))]
    pub evaluator: String,
    #[schemars(extend("const" = true))]
    pub independent: bool,
    #[schemars(length(min = 1), extend("uniqueItems" = true))]
    pub required_evidence: Vec<Id>,
    #[schemars(inner(length(min = 1)), extend("uniqueItems" = true))]
    pub commands: Vec<String>,
    #[schemars(range(min = 1))]
    pub max_attempts: u64,
}
