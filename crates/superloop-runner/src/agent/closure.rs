use superloop_protocol::{Exit, Reply, Role, Seat, Turn};

use super::{Agent, Assignment};
use crate::error::Result;
use crate::programs::reply;

pub(crate) type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A closure as an agent.
pub(crate) struct Closure<F>(pub(crate) F);

impl<F: Fn(&Assignment<'_>) -> std::result::Result<Reply, Failure> + Send + Sync> Agent for Closure<F> {
    fn seat(&self, role: Role) -> Seat {
        Seat::new(role, format!("the {role} closure"))
    }

    fn play(&self, assignment: &Assignment<'_>) -> Result<Turn> {
        let mut turn = assignment.turn(Exit::SUCCESS);
        match self.0(assignment) {
            Ok(reply) => reply::accept(&mut turn, reply),
            Err(error) => (turn.exit, turn.problem) = (Exit::Code(1), Some(error.to_string())),
        }
        if assignment.is_cancelled() {
            turn.exit = Exit::Interrupted;
        }
        Ok(turn)
    }
}
