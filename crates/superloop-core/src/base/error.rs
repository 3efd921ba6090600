use std::io;

use superloop_protocol::{FromTheFuture, Invalid};

use super::refusal::Refusal;

/// Why a journal could not be created, read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JournalError {
    /// The store failed to read or write a file.
    #[error("cannot access {path}: {source}")]
    Store {
        /// The path of the file in the store.
        path: String,
        /// The underlying error.
        source: io::Error,
    },
    /// A document is invalid.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The command was refused, and nothing changed.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A file of the loop is corrupt, or was changed after it was recorded.
    #[error("{path} {fault}")]
    Damaged {
        /// The path of the file in the store.
        path: String,
        /// What is wrong with the file.
        fault: String,
    },
    /// The operation needs a managed loop, but this one is plain.
    #[error("this is for managed loops, and the contract has no `execution` block")]
    NotManaged,
    /// The operation needs a plain loop, but this one is managed.
    #[error("this is for plain loops; a managed loop takes only what its own engine observed")]
    NotPlain,
    /// The loop was written in a newer format than this release can read.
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
