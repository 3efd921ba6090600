use std::io::{self, Write};
use std::process::ExitCode;

use superloop_core::internal::printable;

use crate::render::{BAD, DIM};

/// Why a command ends with exit code 1.
#[derive(serde::Serialize)]
pub(crate) struct Failure {
    code: &'static str,
    pub(crate) message: String,
    hint: Option<String>,
}

const CLOSED_PIPE: &str = "closed-pipe";

impl Failure {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self { code: "invalid", message: message.into(), hint: None }
    }

    pub(crate) fn io(action: &str, error: &io::Error) -> Self {
        let code = if error.kind() == io::ErrorKind::BrokenPipe { CLOSED_PIPE } else { "io" };
        Self { code, message: format!("cannot {action}: {error}"), hint: None }
    }

    pub(crate) fn report(&self, as_json: bool) -> ExitCode {
        if self.code == CLOSED_PIPE {
            return ExitCode::SUCCESS;
        }
        let mut stderr = anstream::stderr();
        let _ = writeln!(stderr, "{BAD}error:{BAD:#} {}", printable(&self.message).replace('\n', "\n       "));
        if let Some(hint) = &self.hint {
            let _ = writeln!(stderr, "{DIM} hint:{DIM:#} {}", printable(hint));
        }
        if as_json {
            let _ = write!(io::stdout(), "{}", crate::render::json(&serde_json::json!({ "error": self })));
        }
        ExitCode::FAILURE
    }
}

impl From<superloop_runner::Error> for Failure {
    fn from(error: superloop_runner::Error) -> Self {
        Self { code: error.code(), message: error.to_string(), hint: error.hint() }
    }
}

#[cfg(feature = "server")]
impl From<superloop_server::Error> for Failure {
    fn from(error: superloop_server::Error) -> Self {
        Self { code: error.code(), message: error.to_string(), hint: error.hint().map(str::to_owned) }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::io("print", &error)
    }
}

impl From<superloop_protocol::Invalid> for Failure {
    fn from(invalid: superloop_protocol::Invalid) -> Self {
        superloop_runner::Error::from(invalid).into()
    }
}

impl From<superloop_core::Refusal> for Failure {
    fn from(refusal: superloop_core::Refusal) -> Self {
        superloop_runner::Error::from(refusal).into()
    }
}
