use superloop_protocol::{Exit, Reply, Role, Seat, Turn, WorkerReply};

use super::{Agent, Assignment};
use crate::error::Result;

/// For whoever does the work themselves, and wants only the gate.
pub(super) struct Checkout;

impl Agent for Checkout {
    fn seat(&self, role: Role) -> Seat {
        Seat::new(role, "the checkout")
    }

    fn play(&self, assignment: &Assignment<'_>) -> Result<Turn> {
        let mut turn = assignment.turn(Exit::SUCCESS);
        if assignment.is_worker() && !(assignment.take_checkout)()? {
            turn.reply =
                Some(Reply::Worker(WorkerReply::blocked("Do the work in the checkout, and then run the gate")));
        }
        Ok(turn)
    }
}
