//! Everything that goes through git.

pub(crate) mod command;
pub(crate) mod repository;
