use std::collections::BTreeMap;

use crate::Id;
use crate::macros::{apply, object};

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
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parts: BTreeMap<Id, PartExecution>,
}

#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct PartExecution {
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
    /// Time with an engine at work, over all invocations.
    #[schemars(range(min = 1))]
    pub max_time_ms: Option<u64>,
    /// The deadline of each check; 30 minutes unless given.
    #[schemars(range(min = 1))]
    pub check_timeout_ms: Option<u64>,
}
