use std::io;

use superloop_protocol::{FromTheFuture, Invalid};

use super::refusal::Refusal;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JournalError {
    #[error("cannot access {path}: {source}")]
    Store { path: String, source: io::Error },
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{path} {fault}")]
    Damaged { path: String, fault: String },
    #[error("this is for managed loops, and the contract has no `execution` block")]
    NotManaged,
    #[error("this is for plain loops; a managed loop takes only what its own engine observed")]
    NotPlain,
    #[error("the loop {0}")]
    FromTheFuture(FromTheFuture),
}

pub(crate) fn damaged(path: &str, fault: impl Into<String>) -> JournalError {
    JournalError::Damaged { path: path.to_owned(), fault: fault.into() }
}

pub(crate) fn at(path: &str) -> impl FnOnce(io::Error) -> JournalError {
    move |source| JournalError::Store { path: path.to_owned(), source }
}

pub(crate) fn changed(path: &str) -> JournalError {
    damaged(path, "was changed after it was recorded; restore it, or start a new loop")
}
