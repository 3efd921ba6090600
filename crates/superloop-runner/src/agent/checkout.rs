use superloop_core::internal::named;
use superloop_protocol::{Exit, Reply, Role, Seat, Turn, WorkerReply};

use super::{Agent, Assignment};
use crate::error::Result;

/// The result of copying the user's checkout into a workspace.
pub(crate) enum Taken {
    Work,
    Nothing,
    /// These files have gained a secret, which no branch may hold.
    Secrets(Vec<String>),
}

/// An agent that submits the user's checkout, for users who do the work themselves and only want the gate.
pub(super) struct Checkout;

impl Agent for Checkout {
    fn seat(&self, role: Role) -> Seat {
        Seat::new(role, "the checkout")
    }

    fn play(&self, assignment: &Assignment<'_>) -> Result<Turn> {
        let mut turn = assignment.turn(Exit::SUCCESS);
        if !assignment.is_worker() {
            return Ok(turn);
        }
        let obstacle = match (assignment.take_checkout)()? {
            Taken::Work => return Ok(turn),
            Taken::Nothing => "Do the work in the checkout, and then run the gate".into(),
            Taken::Secrets(files) => format!("Take the new secrets out of {}, or have git ignore them", named(&files)),
        };
        turn.reply = Some(Reply::Worker(WorkerReply::blocked(obstacle)));
        Ok(turn)
    }
}
