//! What users and operators are told about a loop.

pub(crate) mod annotation;
pub(crate) mod case_file;
pub(crate) mod commit_message;
pub(crate) mod concern;
pub(crate) mod events;
pub(crate) mod impact;
pub mod markdown;
pub(crate) mod next_view;
pub(crate) mod readiness;
pub(crate) mod status;
pub(crate) mod summary;
pub(crate) mod timeline;
pub(crate) mod verification;
