//! The options with which an outline is expanded into a contract.

use std::time::Duration;

use superloop_protocol::{Flows, Limits, Name, Outline, OutlinePart, Skills, WorkItem};

/// What a contract needs that an outline does not say.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Terms {
    /// The name of the loop.
    pub name: Name,
    /// The most attempts for each Part, and for the Goal Gate.
    pub attempts: u64,
    /// The limits on what the loop may spend.
    pub limits: Limits,
    /// Whether an evaluator may veto each Part and the Goal.
    pub is_reviewed: bool,
    /// Whether a planner is to work the outline out. The contract is then provisional.
    pub is_planned: bool,
    /// Whether the outline waits for a human's approval, planned or not. The contract is then provisional.
    pub is_held: bool,
    /// The skills that Parts can name or match.
    pub skills: Skills,
    /// The flows that are available besides the built-in ones.
    pub flows: Flows,
    /// The item that this loop works on, if a recurring loop started it.
    pub item: Option<WorkItem>,
}

impl Terms {
    /// The default for [`attempts`](Self::attempts).
    pub const DEFAULT_ATTEMPTS: u64 = 3;

    /// Default terms for a loop called `name`, with no planner or evaluator.
    pub fn new(name: Name) -> Self {
        Self {
            name,
            attempts: Self::DEFAULT_ATTEMPTS,
            limits: Limits::default(),
            is_reviewed: false,
            is_planned: false,
            is_held: false,
            skills: Skills::new(),
            flows: Flows::new(),
            item: None,
        }
    }
}

/// The one Part of an outline that names none.
pub(crate) fn whole_part(outline: &Outline) -> OutlinePart {
    let mut whole = OutlinePart::new("main", &outline.goal);
    whole.verify.clone_from(&outline.verify);
    whole
}

pub(crate) fn check_timeout(limits: &Limits) -> Duration {
    limits.check_timeout_ms.map_or(Duration::from_secs(30 * 60), Duration::from_millis)
}
