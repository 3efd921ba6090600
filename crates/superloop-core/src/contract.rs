//! What a valid contract is, and how one is made from an outline or a proposal.

pub(crate) mod amendment;
pub(crate) mod attribution;
pub(crate) mod cron;
mod dag;
pub(crate) mod document;
pub(crate) mod flow;
pub(crate) mod follow_up;
pub(crate) mod outline;
pub(crate) mod permissions;
pub(crate) mod proposal;
pub(crate) mod recipe;
pub(crate) mod requirements;
pub(crate) mod role_options;
mod rules;
pub(crate) mod skill;
pub(crate) mod task_list;
pub(crate) mod terms;
