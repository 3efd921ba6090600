//! A way of working on one kind of goal.

use std::collections::BTreeMap;

use crate::Id;
use crate::macros::{apply, choice, object};

/// By name.
pub type Flows = BTreeMap<Id, Flow>;

#[apply(object)]
#[non_exhaustive]
pub struct Flow {
    /// When the flow applies. A planner chooses a flow by this text.
    #[schemars(pattern(r"\S"), length(max = 400))]
    pub when: String,
    /// A built-in flow whose guidance and requirements this one inherits.
    pub extends: Option<Id>,
    pub autonomy: Autonomy,
    /// The most files that the work may change. Under `change`, it defaults to 20.
    #[schemars(range(min = 1))]
    pub most_files: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<FlowEvidence>,
    /// Guidance for the planner.
    #[schemars(length(max = 4000))]
    pub planner: Option<String>,
    /// Guidance for workers.
    #[schemars(length(max = 4000))]
    pub worker: Option<String>,
    /// The situations in which a worker should stop and ask.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20), inner(pattern(r"\S"), length(max = 400)))]
    pub ask: Vec<String>,
}

/// How much a flow may change, from least to most.
#[apply(choice)]
#[derive(PartialOrd, Ord)]
#[non_exhaustive]
pub enum Autonomy {
    /// No file may change.
    Look,
    /// One Part, in a bounded number of files.
    Change,
    /// Any number of Parts.
    CarryOn,
}

#[apply(choice)]
#[non_exhaustive]
pub enum FlowEvidence {
    /// At least one check.
    Check,
    /// An evaluator's pass.
    Review,
    /// A reproduction that fails, and a cause that closes the four gates.
    Diagnosis,
}
