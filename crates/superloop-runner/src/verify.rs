//! Carries out the gate's steps on a real repository, for a loop, for `verify` and for an audit.

pub(crate) mod check_runner;
pub(crate) mod standalone;
