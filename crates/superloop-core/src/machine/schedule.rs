//! What each open run of a managed loop should do, and which Part starts next.
//!
//! Scheduling is rolling: a Part starts as soon as its dependencies have passed and a job is free.

mod queue;
mod reserve;
mod round;

use superloop_protocol::{Id, Progress, Reserve, Role, RunProgress, Seat, State, Stop, StopCause, Subject, Timestamp};

use self::queue::{Place, places};
use self::reserve::shares;
use super::planning::{Stage, stage};
use super::step::{Step, Task};
use crate::base::text::headline;
use crate::contract::document::Contract;
use crate::contract::terms::check_timeout;
use crate::state::budget::{Launch, may_go_on, may_pay};
use crate::state::team::{AgentChoice, choose_agent, post_for};
use crate::verdict::needs::{Need, next_need};
use crate::verdict::review::{MAX_REVIEWS, opinion};
use crate::verdict::waiting::paused;

pub(crate) struct Scheduler<'a> {
    pub(crate) contract: &'a Contract,
    pub(crate) state: &'a State,
    pub(crate) progress: &'a Progress,
    pub(crate) now: &'a Timestamp,
}

/// A run's next step, or `None` if it must wait for another run.
type Next = Result<Option<Step>, Stop>;

impl Scheduler<'_> {
    /// Returns each open run's next step, then a step that opens a run: `start`, or else the best of the `ready` Parts.
    pub(crate) fn steps(&self, start: Result<Subject, Stop>, ready: &[Id]) -> Vec<Next> {
        let Self { contract, progress, .. } = *self;
        let is_open =
            |id: &&Id| progress.open.iter().any(|run| matches!(&run.subject, Subject::Part(open) if open == *id));
        let mut ready: Vec<_> = ready.iter().filter(|id| !is_open(id)).collect();
        let is_parallel = progress.open.iter().all(|run| matches!(run.subject, Subject::Part(_)));
        let free_jobs = if is_parallel { progress.jobs.saturating_sub(progress.open.len() as u64) as usize } else { 0 };
        if progress.jobs > 1 && free_jobs > 0 {
            let chains = contract.dag().chains();
            ready.sort_by_key(|id| std::cmp::Reverse(chains.get(id)));
        }

        let runs = Vec::from_iter(progress.open.iter().map(|run| (run, next_need(contract, run))));
        let wants_turn = |(run, need): &&(&RunProgress, _)| {
            run.reserve.is_none() && run.playing.is_none() && matches!(need, Some(Need::Turn(_)))
        };
        let startable = if start.is_ok() { ready.len().min(free_jobs) } else { 0 };
        let mut shares = shares(progress, runs.iter().filter(wants_turn).count() + startable);
        let places = places(contract, progress);
        let mut steps: Vec<_> = runs
            .into_iter()
            .zip(places)
            .map(|((run, need), place)| self.advance(run, need, place, &mut shares))
            .collect();
        match (start, ready.first()) {
            (Ok(Subject::Part(_)), Some(part)) if free_jobs > 0 => {
                steps.push(self.begin(Subject::Part((*part).clone()), &mut shares))
            }
            (Ok(subject), _) if progress.open.is_empty() => steps.push(self.begin(subject, &mut shares)),
            (Err(stop), _) => steps.push(may_go_on(progress, self.now).and(Err(stop))),
            _ => {}
        }
        steps
    }

    fn advance(
        &self,
        run: &RunProgress,
        need: Option<Need<'_>>,
        place: Place,
        shares: &mut impl Iterator<Item = Reserve>,
    ) -> Next {
        let Self { contract, progress, now, .. } = *self;
        let act = |task| Some(Step::Do(run.id.clone(), task));
        let play = |seat, reserve| Step::Do(run.id.clone(), Task::Play(Launch::new(contract, progress, seat, reserve)));
        match (need, place) {
            // Work is saved even when a limit has been reached.
            (Some(Need::Capture(part)), _) => Ok(act(Task::Capture(part.clone()))),
            (None, Place::Free) => Ok(Some(Step::Record(run.id.clone()))),
            (need, place) => may_go_on(progress, now).and_then(|()| match (need, place) {
                (_, Place::Stale(onto)) => Ok(act(Task::Merge(onto))),
                (Some(Need::Inspect), Place::Free) => Ok(act(Task::Inspect)),
                (Some(Need::Check(check)), Place::Free) => Ok(act(Task::Check(check, check_timeout(&progress.limits)))),
                (Some(Need::Examine(it)), Place::Free) => Ok(act(Task::Examine(it, check_timeout(&progress.limits)))),
                (Some(Need::Turn(role)), _) => match (&run.playing, opinion(contract, run)) {
                    (Some(seat), _) => Ok(Some(play(seat.clone(), run.reserve.unwrap_or_default()))),
                    (None, Err(why)) if run.reviews >= MAX_REVIEWS => {
                        let reason =
                            format!("the evaluator gave no verdict in {MAX_REVIEWS} turns: {}", headline(&why, 400));
                        Err(Stop { cause: StopCause::NoVerdict, reason })
                    }
                    (None, _) => self.with_agent(role, &run.subject, |seat| {
                        Some(play(seat, run.reserve.or_else(|| shares.next())?))
                    }),
                },
                _ => Ok(None),
            }),
        }
    }

    fn begin(&self, subject: Subject, shares: &mut impl Iterator<Item = Reserve>) -> Next {
        may_go_on(self.progress, self.now)?;
        let start = Step::Start(subject.clone());
        match (&subject, &self.progress.planning) {
            (Subject::Part(_), _) => self.with_agent(Role::Worker, &subject, |_| shares.next().and(Some(start))),
            (Subject::Plan, Some(planning)) => match stage(planning)? {
                Stage::Drafting if !self.contract.has_planner() => Ok(Some(start)),
                Stage::Drafting => self.with_agent(Role::Planner, &subject, |_| Some(start)),
                Stage::ApprovedInAdvance => Ok(Some(Step::Approve)),
            },
            _ => Ok(Some(start)),
        }
    }

    fn with_agent(&self, role: Role, subject: &Subject, go: impl FnOnce(Seat) -> Option<Step>) -> Next {
        may_pay(self.progress).and_then(|()| self.with_seat(role, subject, go))
    }

    fn with_seat(&self, role: Role, subject: &Subject, go: impl FnOnce(Seat) -> Option<Step>) -> Next {
        let Self { contract, state, progress, now } = *self;
        let part = if let Subject::Part(id) = subject { progress.parts.get(id) } else { None };
        let approvals = progress.open.iter().find(|run| run.subject == *subject).map_or(&[][..], |run| &run.approvals);
        let post = post_for(contract, &progress.team, role, subject, approvals).map(|(id, _)| id);
        match choose_agent(progress, role, post, part, now)? {
            AgentChoice::Ready(seat) => Ok(go(seat)),
            AgentChoice::Resting(wait) => paused(contract, state).map_or(Ok(Some(Step::Wait(wait))), Err),
        }
    }
}
