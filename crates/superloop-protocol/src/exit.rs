//! How a process ended.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    /// It said nothing for too long.
    Silent,
    Interrupted,
    /// The engine ended it for what it had reported, such as a spent limit.
    Stopped,
    OutOfMemory,
    /// Its backend failed while it ran.
    Lost,
    Unavailable,
    SetupFailed,
}

impl Exit {
    pub const SUCCESS: Self = Self::Code(0);
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Silent => f.write_str("was silent for too long"),
            Self::Interrupted => f.write_str("was interrupted"),
            Self::Stopped => f.write_str("was stopped"),
            Self::OutOfMemory => f.write_str("ran out of memory"),
            Self::Lost => f.write_str("was lost"),
            Self::Unavailable => f.write_str("could not be started"),
            Self::SetupFailed => f.write_str("did not run, as setup failed"),
        }
    }
}
