//! What the gate requires of a change.

use superloop_protocol::Safeguards;

/// The checks that a change must pass, and the files that it may not touch.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Policy {
    /// Shell commands that must exit with 0.
    pub checks: Vec<String>,
    /// Protected and hidden files, hidden checks and impact rules.
    pub safeguards: Safeguards,
    /// What the change is meant to do. A check may pass through a file that this names.
    pub goal: String,
    /// The directory in which the checks run, relative to the top of the tree.
    pub folder: String,
    /// Whether an agent made the change and can be sent back. If so, it fails the gate by changing a protected file or
    /// a test that failed at the start. Otherwise that is a concern for a human.
    pub has_worker: bool,
    /// Whether an evaluator will judge the change, which a wide impact otherwise needs a human for.
    pub is_reviewed: bool,
    pub(crate) scope: Scope,
    /// The checks of a loop's other Parts. They are not run, but what decides them is protected.
    pub(crate) other_checks: Vec<String>,
    /// The checks that other Parts of the work have yet to make pass.
    pub(crate) unfinished_checks: Vec<String>,
}

impl Policy {
    /// A policy with these checks and no further safeguards.
    pub fn new(checks: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { checks: checks.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

/// How much of the gate applies. A loop takes it in stages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Scope {
    /// Only run each check once, on the starting tree.
    Baseline,
    /// A part of the work must break no rule and pass its checks.
    Part { is_only_one: bool },
    /// The whole change also gets the impact review and the search for counter-evidence.
    #[default]
    Whole,
}

impl Scope {
    /// Whether the work is all of the change. Only then are hidden checks and mutants worth running.
    pub(crate) fn is_whole_change(self) -> bool {
        matches!(self, Self::Whole | Self::Part { is_only_one: true })
    }
}
