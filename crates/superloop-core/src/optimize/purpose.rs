//! The kinds of call that a study makes.

use superloop_protocol::{Id, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Draft,
    Propose,
    Answer,
    Judge,
    Ping,
}

/// The role of the agent that makes the call whose Part has this id.
pub fn role_in_study(part: &Id) -> Option<Role> {
    Purpose::WRITING.map(Purpose::terms).into_iter().find(|(_, id, _)| *id == part.as_str()).map(|(role, ..)| role)
}

impl Purpose {
    const WRITING: [Self; 4] = [Self::Draft, Self::Propose, Self::Answer, Self::Judge];

    /// Whether the answer to a call could have this name.
    pub(crate) fn writes(file: &str) -> bool {
        Self::WRITING.iter().any(|purpose| purpose.terms().2 == file)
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
