//! A trial: a managed loop of one attempt, which is how a study makes a call and never pays for it again.

use superloop_protocol::{
    Artifact, Bill, CheckResult, Event, EventKind, Exit, Id, Observation, ProviderError, Role, StopCause, Turn,
};

use crate::base::store::{Clock, Store};
use crate::contract::document::hidden_checks;
use crate::journal::managed::Journal;
use crate::report::events::turns;
use crate::report::summary::Report;
use crate::state::outcome::Outcome;
use crate::verdict::review::unanswered;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrialState {
    Done,
    /// The trial has not finished, and can be resumed.
    Unfinished,
    /// The agent in this role was refused, or ended badly with nothing to show. That says nothing of the instructions.
    Failed(Role),
    /// Its one attempt was cut short, so a new trial must replace it.
    Void,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trial {
    pub state: TrialState,
    pub report: Report,
    pub bill: Bill,
    /// The file that its worker was to write, if it did.
    pub output: Option<Artifact>,
    /// What became of an agent that failed.
    pub mishap: Option<String>,
    checks: Vec<CheckResult>,
    /// The names of the hidden checks, and their scripts.
    verifiers: Vec<(String, String)>,
    has_violation: bool,
}

impl<S: Store, C: Clock> Journal<S, C> {
    #[doc(hidden)]
    pub fn trial(&self) -> Trial {
        let (progress, report) = (self.progress(), self.report(false));
        let attempt = progress.parts.values().find_map(|part| part.judged.as_ref());
        let parts = self.contract().execution.iter().flat_map(|execution| execution.parts.values());
        let is_file = |artifact: &&Artifact| parts.clone().any(|part| part.files.contains_key(&Id::new(&artifact.id)));
        let output = attempt.and_then(|run| run.capture.as_ref()?.artifacts.iter().find(is_file).cloned());
        let work = attempt.and_then(|run| run.work.as_ref()).filter(|turn| !turn.is_cut_short());
        let is_fruitless =
            |turn: &&Turn| turn.exit != Exit::SUCCESS && output.is_none() && report.outcome != Outcome::Proven;
        let is_unusable = |turn: &&Turn| {
            turn.provider_error == Some(ProviderError::Broken) || report.cause == Some(StopCause::NoVerdict)
        };
        let failure = turns(self.events()).last().filter(is_unusable).or(work.filter(is_fruitless));
        let is_over =
            !matches!(report.outcome, Outcome::Interrupted | Outcome::Error) && report.cause != Some(StopCause::Paused);
        let is_launch = |event: &&Event| {
            matches!(event.kind, EventKind::Observed { observation: Observation::TurnStarted { .. }, .. })
        };
        let mut bill = Bill::default();
        bill.calls = self.events().iter().filter(is_launch).count() as u64;
        (bill.usd, bill.unpriced) = (progress.spent.usd, progress.spent.unpriced_turns);
        Trial {
            state: match (failure, is_over, work) {
                (Some(turn), ..) => TrialState::Failed(turn.seat.role),
                (None, true, Some(_)) => TrialState::Done,
                (None, true, None) => TrialState::Void,
                (None, false, _) => TrialState::Unfinished,
            },
            mishap: failure.map(|turn| format!("the agent failed, as {}", unanswered(turn))),
            report,
            bill,
            output,
            checks: attempt.into_iter().chain(&progress.goal).flat_map(|run| run.checks.clone()).collect(),
            verifiers: hidden_checks(self.contract()).map(|(name, script)| (name, script.clone())).collect(),
            has_violation: attempt.iter().flat_map(|run| &run.inspection).any(|it| !it.violations.is_empty()),
        }
    }
}

impl Trial {
    /// The last result of this check on the work as it is.
    pub(super) fn check(&self, command: &str) -> Option<&CheckResult> {
        self.checks.iter().rfind(|check| check.command == command && check.variant.is_none())
    }

    /// Lists the conditions that the engine did not see met.
    pub(super) fn unmet(&self) -> impl Iterator<Item = String> {
        let failed = self.verifiers.iter().filter(|(name, _)| !self.check(name).is_some_and(CheckResult::passed));
        let violation = self.has_violation.then(|| "it changes no reference, and writes no secret".to_owned());
        violation.into_iter().chain(failed.map(|(_, script)| format!("`{script}` passes")))
    }
}
