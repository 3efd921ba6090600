//! What agents are told.

pub(crate) mod brief;
pub(crate) mod change_review;
pub(crate) mod lesson;
pub(crate) mod stop_hook;
