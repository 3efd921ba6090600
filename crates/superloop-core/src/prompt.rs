//! What agents are told.

pub(crate) mod brief;
pub(crate) mod lesson;
