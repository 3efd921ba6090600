//! Helpers that know nothing of goals: text, globs, errors and the storage traits.

pub(crate) mod error;
pub(crate) mod globs;
pub(crate) mod merge;
pub(crate) mod refusal;
pub(crate) mod similarity;
pub(crate) mod store;
pub(crate) mod text;
pub(crate) mod title;
pub(crate) mod views;
