//! The steps of a recurring loop's round: finish any item that is under way, discover, take each new item.

use superloop_protocol::{Reserve, Role, Rounds, RunProgress, Stop, StopCause, Subject};

use super::{Next, Scheduler};
use crate::base::text::counted;
use crate::contract::terms::check_timeout;
use crate::machine::step::{Step, Task};
use crate::state::budget::Launch;
use crate::state::outcome::{Outcome, outcome_of};
use crate::state::recurring::{allowance, name_for};
use crate::verdict::needs::{Need, next_need};
use crate::verdict::waiting::paused;

impl Scheduler<'_> {
    pub(crate) fn round(&self, rounds: &Rounds) -> Next {
        let Self { contract, state, progress, now } = *self;
        progress.halt.clone().map_or(Ok(()), Err)?;
        if let Some(run) = progress.open.first() {
            return self.carry_on(run);
        }
        if let Some(reason) = rounds.latest.failure.clone() {
            return Err(Stop { cause: StopCause::Error, reason });
        }
        let subject = match rounds.latest.queue.as_deref() {
            None => Subject::Items,
            Some([item, ..]) => Subject::Item(name_for(state, item)),
            Some([]) => return Err(outcome(rounds, None)),
        };
        paused(contract, state).map_or(Ok(()), Err)?;
        allowance(contract, state, progress, now).map_err(|limit| outcome(rounds, Some(limit)))?;
        Ok(Some(Step::Start(subject)))
    }

    fn carry_on(&self, run: &RunProgress) -> Next {
        let Self { contract, state, progress, now } = *self;
        let act = |task| Some(Step::Do(run.id.clone(), task));
        let play = |seat| {
            let mut reserve = Reserve::default();
            (reserve.usd, reserve.tokens) =
                (allowance(contract, state, progress, now).ok().flatten(), progress.limits.max_tokens);
            act(Task::Play(Launch::new(contract, progress, seat, reserve)))
        };
        match (next_need(contract, run), &run.playing) {
            (Some(Need::Discover(script)), _) => {
                Ok(act(Task::Discover(script.clone(), check_timeout(&progress.limits))))
            }
            (Some(Need::Delegate(name)), _) => Ok(act(Task::Delegate(name.clone()))),
            (_, Some(seat)) => Ok(play(seat.clone())),
            (_, None) => self.with_seat(Role::Planner, &run.subject, play),
        }
    }
}

/// Returns the outcome of a round that has no item left, or has reached a daily `limit`.
fn outcome(Rounds { taken, latest, .. }: &Rounds, limit: Option<Stop>) -> Stop {
    let endings = taken.iter().filter(|taken| latest.ended.contains(&taken.name)).flat_map(|taken| &taken.ending);
    let outcomes: Vec<_> = endings.map(|ending| outcome_of(ending.stop.cause)).collect();
    let proven = outcomes.iter().filter(|outcome| **outcome == Outcome::Proven).count();
    let test_counts = format!("{proven} of {} proven", counted(outcomes.len() as u64, "new item"));
    let cause = match () {
        () if outcomes.contains(&Outcome::NeedsHuman) => StopCause::Blocked,
        () if proven < outcomes.len() => StopCause::OutOfAttempts,
        () => StopCause::Idle,
    };
    let reason = match (limit, outcomes.is_empty()) {
        (None, true) => "there is no new item".into(),
        (None, false) => test_counts,
        (Some(limit), true) => limit.reason,
        (Some(limit), false) => format!("{test_counts}, and {}", limit.reason),
    };
    Stop { cause, reason }
}
