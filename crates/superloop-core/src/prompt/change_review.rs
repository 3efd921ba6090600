//! Asks an evaluator about a change that belongs to no loop.
//!
//! The evaluator gets the brief and the rubric that it would get at a loop's Goal Gate.

use superloop_protocol::{
    History, Name, Origin, Outline, Problem, Progress, Reserve, Role, RunId, RunProgress, Seat, Snapshot, Subject,
    Timestamp, Turn,
};

use super::brief::{Brief, Sources};
use crate::contract::document::Contract;
use crate::contract::outline::expand;
use crate::contract::terms::Terms;
use crate::gate::machine::Gate;
use crate::machine::apply::initial_state;
use crate::report::verification::Review;
use crate::state::budget::Launch;
use crate::verdict::review::{MAX_REVIEWS, opinion};

const DEFAULT_GOAL: &str = "No goal was given. Work out from the change what it is meant to do, and judge that.";

/// An evaluator's review of a change outside a loop.
pub struct ChangeReview {
    gate: Gate,
    contract: Contract,
    progress: Progress,
    run: RunProgress,
}

impl ChangeReview {
    /// Starts the review. The gate must have no failures.
    pub fn new(gate: &Gate, goal: Option<&str>, origin: &Origin, work: &Snapshot) -> Result<Self, Vec<Problem>> {
        let mut outline = Outline::new(goal.unwrap_or(DEFAULT_GOAL));
        outline.verify.clone_from(&gate.policy.checks);
        outline.safeguards.clone_from(&gate.policy.safeguards);
        let contract = expand(&outline, &Terms { is_reviewed: true, ..Terms::new(Name::new("change")) })?;

        let now = Timestamp::from_millis(0);
        let mut progress = Progress::new(origin.clone(), now.clone());
        progress.head = work.clone();
        let mut run = RunProgress::new(RunId::new("review"), Subject::Goal, now, &progress);
        run.inspection.clone_from(&gate.inspection);
        run.checks.clone_from(&gate.results);
        Ok(Self { gate: gate.clone(), contract, progress, run })
    }

    /// Returns how to launch the evaluator in `seat`.
    pub fn launch(&self, seat: Seat) -> Launch {
        Launch::new(&self.contract, &self.progress, seat, Reserve::default())
    }

    /// Builds the evaluator's brief. `read` gives the text of a check's log.
    pub fn brief(&self, read: &dyn Fn(&str) -> String) -> Brief {
        let Self { gate, contract, progress, run } = self;
        let state = &initial_state(contract, "");
        let sources = Sources {
            contract,
            state,
            progress,
            run,
            gate: gate.state(),
            history: History::default(),
            lessons: &[],
            read,
        };
        Brief::of(&sources, Role::Evaluator)
    }

    /// Records the evaluator's turn. `None` means that its answer is unusable and it must be asked again.
    pub fn record(&mut self, turn: Turn) -> Option<Review> {
        self.run.review = Some(turn.clone());
        self.run.reviews += 1;
        let answer = opinion(&self.contract, &self.run).map(|review| (review.opinion, review.critique()));
        let is_final = answer.is_ok() || turn.provider_error.is_some() || self.run.reviews >= MAX_REVIEWS;
        is_final.then_some(Review { turn, answer })
    }
}
