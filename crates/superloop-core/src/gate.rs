//! The gate: judges the change from one tree to another. It knows nothing of loops, agents or journals.
//!
//! [`machine::Gate`] is the entry point. It inspects the change with the [`rules`], builds the [`variants`] of the tree
//! that the change calls for, names each check to run, and gives a verdict.

pub(crate) mod analysis;
pub(crate) mod basis;
mod changed_functions;
pub(crate) mod check;
mod check_kind;
mod closure;
pub(crate) mod comparison;
pub(crate) mod concerns;
pub(crate) mod counter_evidence;
pub(crate) mod diff;
mod experiments;
pub(crate) mod failing_tests;
pub(crate) mod failure_signature;
pub(crate) mod file_kind;
mod guard;
mod impact;
mod inspection;
mod languages;
pub(crate) mod machine;
mod manifests;
pub(crate) mod memory_trees;
pub(crate) mod paths;
pub(crate) mod pinning;
pub(crate) mod policy;
pub(crate) mod preflight;
pub(crate) mod preparation;
pub(crate) mod rules;
mod schedule;
pub(crate) mod script;
pub(crate) mod secret;
pub(crate) mod shell;
pub(crate) mod state;
mod suspects;
mod syntax;
mod test_changes;
mod test_names;
pub(crate) mod test_report;
mod tool_config;
pub(crate) mod trees;
pub(crate) mod usual_checks;
mod variants;
pub(crate) mod verdict;
