//! Runs the state machine over a store, and decides when a write has been committed.

pub(crate) mod managed;
pub(crate) mod v2;
