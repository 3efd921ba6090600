//! What a loop has used of its budgets.

use crate::macros::{apply, object};

#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Spent {
    /// The known cost of every turn, in every role.
    pub usd: f64,
    /// Turns that were started, and whose whole cost is not known.
    pub unpriced_turns: u64,
    pub tokens: u64,
    /// Turns that were started, and whose tokens are not all known.
    pub uncounted_turns: u64,
    /// Turns that an agent finished.
    pub answered_turns: u64,
    /// The most that one turn has used.
    pub dearest: Reserve,
    pub time_ms: u64,
}

/// An amount of each cap that is set.
#[apply(object)]
#[derive(Copy, Default)]
#[non_exhaustive]
pub struct Reserve {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
}
