//! Drives a loop: one thread owns the journal, and an executor performs the tasks.

pub(crate) mod event_loop;
pub(crate) mod executor;
#[cfg(test)]
mod simulation;
