//! What a run is about.

use serde::{Deserialize, Serialize};

use crate::{Id, Name};

/// What a run is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Subject {
    /// The checks on the starting tree, before any agent is paid.
    Baseline,
    /// One turn of the planner.
    Plan,
    /// One attempt at a Part.
    Part(Id),
    /// The Goal Gate.
    Goal,
    /// Whatever a continuous loop discovers or retries.
    Items,
    /// The loop that a recurring one gives to an item.
    Item(Name),
}
