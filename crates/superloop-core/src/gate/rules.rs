//! Rules.

pub(crate) mod configuration;
pub(crate) mod content;
pub(crate) mod skills;
