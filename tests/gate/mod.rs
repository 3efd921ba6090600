//! What is proven and what is refused, through the real binary.

pub(crate) mod audit;
pub(crate) mod concerns;
pub(crate) mod counter_evidence;
pub(crate) mod evaluator;
mod experiments;
pub(crate) mod flows;
mod hook;
mod hook_settings;
pub(crate) mod impact;
pub(crate) mod recipes;
pub(crate) mod rules;
pub(crate) mod skills;
pub(crate) mod verdict;
pub(crate) mod verify;
