//! Agents, and where they run.

pub(crate) mod acp;
pub(crate) mod briefs;
pub(crate) mod builtin;
pub(crate) mod compatible_servers;
pub(crate) mod programs;
pub(crate) mod service;
pub(crate) mod teams;
