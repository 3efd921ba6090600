//! A trial: a managed loop of one attempt, which is how a study makes a call and never pays for it again.

use superloop_protocol::*;

use crate::check::hidden_checks;
use crate::report::turns;
use crate::{Clock, Journal, Outcome, Report, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrialState {
    Done,
    /// Carrying it on may finish it.
    Unfinished,
    /// Its agent could not start, or its request was refused, so many times.
    Refused(usize),
    /// Its one attempt was cut short, so only a new trial can stand in for it.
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
    work: Option<Turn>,
    checks: Vec<CheckResult>,
    /// The names of the hidden checks, and their scripts.
    verifiers: Vec<(String, String)>,
    is_breached: bool,
}

impl<S: Store, C: Clock> Journal<S, C> {
    pub fn trial(&self) -> Trial {
        let (progress, report) = (self.progress(), self.report(false));
        let attempt = progress.parts.values().find_map(|part| part.judged.as_ref());
        let work = attempt.and_then(|run| run.work.clone()).filter(|turn| !turn.is_cut_short());
        let turns = Vec::from_iter(turns(self.events()));
        let refusals = turns.iter().rev().take_while(|turn| turn.hindrance == Some(Hindrance::Broken)).count();
        let is_over =
            !matches!(report.outcome, Outcome::Interrupted | Outcome::Error) && report.cause != Some(StopCause::Paused);
        let is_launch = |event: &&Event| {
            matches!(event.kind, EventKind::Observed { observation: Observation::TurnStarted { .. }, .. })
        };
        let parts = self.contract().execution.iter().flat_map(|execution| execution.parts.values());
        let is_file = |artifact: &&Artifact| parts.clone().any(|part| part.files.contains_key(&Id::new(&artifact.id)));
        let mut bill = Bill::default();
        bill.calls = self.events().iter().filter(is_launch).count() as u64;
        (bill.usd, bill.unpriced) = (progress.spent.usd, progress.spent.unpriced_turns);
        Trial {
            state: match (is_over, &work) {
                (true, Some(_)) => TrialState::Done,
                (true, None) => TrialState::Void,
                (false, _) if refusals > 0 => TrialState::Refused(refusals),
                (false, _) => TrialState::Unfinished,
            },
            report,
            bill,
            output: attempt.and_then(|run| run.capture.as_ref()?.artifacts.iter().find(is_file).cloned()),
            work,
            checks: attempt.into_iter().chain(&progress.goal).flat_map(|run| run.checks.clone()).collect(),
            verifiers: hidden_checks(self.contract()).map(|(name, script)| (name, script.clone())).collect(),
            is_breached: attempt.iter().flat_map(|run| &run.inspection).any(|it| !it.breaches.is_empty()),
        }
    }
}

impl Trial {
    /// Why a missing answer says nothing of the instructions, if it does not.
    pub fn mishap(&self) -> Option<String> {
        match &self.work {
            Some(Turn { exit: Exit::SUCCESS, .. }) => None,
            Some(turn) => Some(format!("its agent {}", turn.exit)),
            None => Some(self.report.reason.clone()),
        }
    }

    /// The last result of this check on the work as it is.
    pub(super) fn check(&self, command: &str) -> Option<&CheckResult> {
        self.checks.iter().rfind(|check| check.command == command && check.blend.is_none())
    }

    /// What the engine did not see to hold.
    pub(super) fn unmet(&self) -> impl Iterator<Item = String> {
        let failed = self.verifiers.iter().filter(|(name, _)| !self.check(name).is_some_and(CheckResult::passed));
        let breach = self.is_breached.then(|| "it changes no reference, and writes no secret".to_owned());
        breach.into_iter().chain(failed.map(|(_, script)| format!("`{script}` passes")))
    }
}
