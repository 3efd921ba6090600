//! Backend failures, classified by how to handle them.

use std::io;
use std::process::Command;
use std::time::Duration;

use superloop_core::internal::headline;
use superloop_protocol::BackendName;

use crate::error::{Error, ErrorKind};
use crate::sys::cancel::Cancel;
use crate::sys::process::{Answer, Call};

/// The longest that a call may be silent.
pub(super) const BRIEFLY: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) enum TransportError {
    /// The command has not started, and a retry may succeed.
    Passing(String),
    /// Trying again would not help.
    Lasting(String),
    /// The connection was lost after the command had started.
    Lost(String),
    /// A worker's files are still there, and cannot be fetched for now.
    Stranded(String),
    Cancelled,
}

pub(super) type Tried<T> = Result<T, TransportError>;

impl TransportError {
    pub(super) fn reason(&self) -> &str {
        match self {
            Self::Passing(reason) | Self::Lasting(reason) | Self::Lost(reason) | Self::Stranded(reason) => reason,
            Self::Cancelled => "it was cancelled",
        }
    }

    pub(super) fn into_error(self, name: BackendName) -> Error {
        let reason = headline(self.reason(), 600);
        Error::from(match self {
            Self::Lost(_) => ErrorKind::Lost { name, reason },
            Self::Stranded(_) => ErrorKind::Stranded { name, reason },
            _ => ErrorKind::Backend { name, reason },
        })
    }
}

impl From<io::Error> for TransportError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::TimedOut => Self::Passing(error.to_string()),
            io::ErrorKind::Interrupted => Self::Cancelled,
            _ => Self::Lasting(error.to_string()),
        }
    }
}

impl From<Error> for TransportError {
    fn from(error: Error) -> Self {
        Self::Lasting(error.to_string())
    }
}

pub(super) fn succeeded(answer: Answer) -> Tried<Answer> {
    if answer.code == Some(0) { Ok(answer) } else { Err(TransportError::Passing(answer.complaint)) }
}

/// Runs a command and returns its output, if it succeeds in time.
pub(super) fn ask(command: Command, max_wait: Duration) -> Tried<String> {
    Ok(succeeded(Call::start(command, None)?.finish(max_wait, &Cancel::default())?)?.text()?)
}
