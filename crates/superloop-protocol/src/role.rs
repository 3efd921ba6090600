//! The roles in which agents and processes act.

use crate::macros::{apply, choice};

#[apply(choice)]
#[non_exhaustive]
pub enum Role {
    Planner,
    Worker,
    Evaluator,
}

/// Who runs in a workspace.
#[apply(choice)]
#[non_exhaustive]
pub enum ProcessRole {
    Planner,
    Worker,
    Evaluator,
    Checks,
}

impl From<crate::Role> for ProcessRole {
    fn from(role: crate::Role) -> Self {
        match role {
            crate::Role::Planner => Self::Planner,
            crate::Role::Worker => Self::Worker,
            crate::Role::Evaluator => Self::Evaluator,
        }
    }
}
