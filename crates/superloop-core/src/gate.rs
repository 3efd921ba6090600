//! The gate.

pub(crate) mod analysis;
pub(crate) mod check;
pub(crate) mod check_kind;
mod closure;
pub(crate) mod counter_evidence;
pub(crate) mod failure_signature;
pub(crate) mod guard;
mod impact;
pub(crate) mod paths;
pub(crate) mod preflight;
pub(crate) mod rules;
pub(crate) mod script;
pub(crate) mod secret;
mod selector;
pub(crate) mod test_report;
mod tools;
pub(crate) mod trees;
pub(crate) mod variants;
