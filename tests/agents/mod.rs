//! Agents, and where they run.

pub(crate) mod acp;
pub(crate) mod builtin;
pub(crate) mod service;
pub(crate) mod teams;
