//! What events do to a recurring loop's items and daily budgets. A run ends with its last observation,
//! since the gates are in each item's own loop.

use superloop_protocol::{
    Ending, Event, EventKind, Name, Observation, Progress, Round, Rounds, Spent, State, StopCause, Subject, Taken,
    Turn, WorkItem,
};

use crate::contract::document::Contract;
use crate::state::budget::spend_on;
use crate::state::recurring::{allowance, item, unseen};
use crate::verdict::review::{finished_plan, unanswered};

pub(super) fn fold(contract: &Contract, state: &mut State, event: &Event) {
    let Some(progress) = state.execution.as_ref().filter(|progress| progress.rounds.is_some()) else { return };
    let takes_item = matches!(event.kind, EventKind::RunStarted { subject: Subject::Item(_), .. });
    let max_usd = takes_item.then(|| allowance(contract, state, progress, &event.at).ok()?).flatten();
    let mut today = spend_on(state, event.at.day());
    let Some(progress @ Progress { rounds: Some(_), .. }) = &mut state.execution else { return };
    match &event.kind {
        EventKind::Invoked(_) => return begin_round(progress),
        EventKind::RunStarted { subject: Subject::Item(name), .. } => {
            take(progress.rounds.get_or_insert_default(), name, max_usd);
            (today.runs_today, state.last_run_at) = (today.runs_today + 1, Some(event.at.clone()));
        }
        EventKind::Observed { run, observation } => {
            let usd = match observation {
                Observation::Discovered { items } => {
                    queue(contract, progress, Ok(items.clone()));
                    0.0
                }
                Observation::TurnEnded(turn) => {
                    if !turn.is_cut_short() {
                        queue(contract, progress, listed_in(turn));
                    }
                    turn.usd.unwrap_or(0.0)
                }
                Observation::ItemEnded(ending) => {
                    let was_idle = ending.stop.cause == StopCause::Error && ending.attempts == 0;
                    today.runs_today = today.runs_today.saturating_sub(was_idle.into());
                    end_item(progress, ending)
                }
                _ => return,
            };
            progress.open.retain(|open| open.id != *run);
            *today.estimated_usd_today.get_or_insert_default() += usd;
        }
        _ => return,
    }
    state.budgets = today;
}

/// Starts a round. An item in progress is kept, and the rest are discovered again.
pub(crate) fn begin_round(progress: &mut Progress) {
    progress.open.retain(|run| run.subject != Subject::Items);
    progress.rounds.iter_mut().for_each(|rounds| rounds.latest = Round::default());
}

fn take(Rounds { taken, latest, .. }: &mut Rounds, name: &Name, max_usd: Option<f64>) {
    let Some(item) = latest.queue.as_mut().filter(|queue| !queue.is_empty()).map(|queue| queue.remove(0)) else {
        return;
    };
    let ending = taken.extract_if(.., |earlier| earlier.name == *name).next().and_then(|earlier| earlier.ending);
    taken.push(Taken { item, name: name.clone(), max_usd, ending });
}

fn listed_in(turn: &Turn) -> Result<Vec<WorkItem>, String> {
    let reply = finished_plan(turn).ok_or_else(|| format!("the agent found no list of items: {}", unanswered(turn)))?;
    Ok(reply.outline.parts.iter().map(|part| item(part.id.as_str(), &part.objective)).collect())
}

fn queue(contract: &Contract, progress: &mut Progress, found: Result<Vec<WorkItem>, String>) {
    let rounds = progress.rounds.get_or_insert_default();
    match found {
        Ok(items) => rounds.latest.queue = Some(unseen(contract, rounds, items)),
        Err(failure) => rounds.latest.failure = Some(failure),
    }
}

/// Returns what the day is charged for the last item: its whole share, if its cost is not known.
fn end_item(Progress { rounds, spent, .. }: &mut Progress, ending: &Ending) -> f64 {
    let Rounds { taken, latest, .. } = rounds.get_or_insert_default();
    let Some(Taken { name, max_usd, ending: earlier, .. }) = taken.last_mut() else { return 0.0 };
    let before = earlier.replace(ending.clone()).map(|earlier| earlier.spent).unwrap_or_default();
    latest.ended.push(name.clone());
    latest.failure = match ending.stop.cause {
        StopCause::Error => Some(format!("{name}: {}", ending.stop.reason)),
        _ => ending.has_broken_worker.then(|| format!("every turn of the worker failed; see `loopctl logs {name}`")),
    };
    let usd = charge(spent, &before, &ending.spent);
    max_usd.filter(|_| ending.spent.unpriced_turns > before.unpriced_turns).map_or(usd, |share| share.max(usd))
}

/// Adds what an item's loop has spent since it was last charged, and returns that cost in dollars.
fn charge(total: &mut Spent, before: &Spent, now: &Spent) -> f64 {
    let usd = (now.usd - before.usd).max(0.0);
    total.usd += usd;
    total.tokens = total.tokens.saturating_add(now.tokens.saturating_sub(before.tokens));
    total.unpriced_turns += now.unpriced_turns.saturating_sub(before.unpriced_turns);
    total.uncounted_turns += now.uncounted_turns.saturating_sub(before.uncounted_turns);
    total.answered_turns += now.answered_turns.saturating_sub(before.answered_turns);
    usd
}
