//! A loop from its plan to its end, with crashes and limits on the way.

pub(crate) mod amend;
pub(crate) mod daemon;
pub(crate) mod interruptions;
mod kills;
pub(crate) mod lessons;
pub(crate) mod limits;
pub(crate) mod parallel;
pub(crate) mod parts;
pub(crate) mod planning;
pub(crate) mod recurring;
pub(crate) mod skill_study;
pub(crate) mod strategy_study;
pub(crate) mod stress;
mod task_files;
