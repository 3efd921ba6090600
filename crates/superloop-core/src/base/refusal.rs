use std::fmt;

use superloop_protocol::{Invalid, Problem};

/// Why a command was not admitted. A refusal changes nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub(crate) ground: Ground,
    pub(crate) problems: Vec<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ground {
    /// The command contradicts itself or the protocol.
    Malformed,
    /// The command is not allowed in the loop's current state.
    OutOfTurn,
    Budget,
    Evidence,
}

impl Refusal {
    /// One of `malformed`, `out-of-turn`, `budget` and `evidence`. The message is free to change.
    pub fn code(&self) -> &'static str {
        match self.ground {
            Ground::Malformed => "malformed",
            Ground::OutOfTurn => "out-of-turn",
            Ground::Budget => "budget",
            Ground::Evidence => "evidence",
        }
    }

    /// The reasons for the refusal. A problem's pointer, if any, refers to the document that came with the command.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }
}

impl Ground {
    /// Refuses on this ground if there is any problem.
    pub(crate) fn unless_none(self, problems: Vec<Problem>) -> Result<(), Refusal> {
        if problems.is_empty() { Ok(()) } else { Err(Refusal { ground: self, problems }) }
    }
}

/// Refuses a command that would write a document which violates its schema.
impl From<Invalid> for Refusal {
    fn from(invalid: Invalid) -> Self {
        refusal!(Malformed, "{invalid}")
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Invalid::new("", self.problems.clone()).fmt(f)
    }
}

impl std::error::Error for Refusal {}

macro_rules! refusal {
    ($ground:ident, $($message:tt)+) => {
        $crate::Refusal {
            ground: $crate::base::refusal::Ground::$ground,
            problems: vec![superloop_protocol::Problem::new("", format!($($message)+))],
        }
    };
}

/// Refuses at once unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($refusal:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::base::refusal::refusal!($($refusal)+));
        }
    };
}

/// Notes a problem at the pointer unless the condition holds, and goes on to find the others.
macro_rules! require {
    ($problems:ident, $holds:expr, $pointer:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            $problems.push(superloop_protocol::Problem::new($pointer, format!($($message)+)));
        }
    };
}

pub(crate) use ensure;
pub(crate) use refusal;
pub(crate) use require;
