//! The `superloop/v2` protocol, and what earlier releases stored.

pub(crate) mod adapters;
pub(crate) mod documents;
pub(crate) mod protocol;
pub(crate) mod released;
