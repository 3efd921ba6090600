//! The user's files and secrets.

pub(crate) mod apply;
pub(crate) mod repositories;
pub(crate) mod secrets;
