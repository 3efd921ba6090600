//! The state machine of a loop: `plan`, `admit` and `apply`.

pub(crate) mod admit;
pub(crate) mod apply;
pub(crate) mod command;
pub(crate) mod evidence;
pub(crate) mod plan;
pub(crate) mod planning;
pub(crate) mod resume;
mod schedule;
mod stall;
pub(crate) mod step;
