//! The kinds of call that a study makes.

use superloop_protocol::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Draft,
    Propose,
    Answer,
    Judge,
    Ping,
}

impl Purpose {
    /// Whether the answer to a call could have this name.
    pub(crate) fn writes(file: &str) -> bool {
        [Self::Draft, Self::Propose, Self::Answer, Self::Judge].iter().any(|purpose| purpose.terms().2 == file)
    }

    /// Returns the agent's role, the Part's id, and the file that the agent writes.
    pub(crate) fn terms(self) -> (Role, &'static str, &'static str) {
        match self {
            Self::Draft => (Role::Planner, "draft", "cases.json"),
            Self::Propose => (Role::Planner, "propose", "instructions.md"),
            Self::Answer => (Role::Worker, "answer", "answer.md"),
            Self::Ping => (Role::Worker, "ping", "ping.txt"),
            Self::Judge => (Role::Evaluator, "judge", "marks.json"),
        }
    }
}
