//! What events do to a recurring loop's items and daily budgets. A run ends with its last observation,
//! since the gates are in each item's own loop.

use superloop_protocol::*;

use crate::Contract;
use crate::budget::spend_on;
use crate::recurring::{allowance, item, unseen};
use crate::review::unanswered;

pub(super) fn fold(contract: &Contract, state: &mut State, event: &Event) {
    let Some(progress) = state.execution.as_ref().filter(|progress| progress.rounds.is_some()) else { return };
    let (max_usd, mut today) =
        (allowance(contract, state, progress, &event.at).ok().flatten(), spend_on(state, event.at.day()));
    let Some(progress @ Progress { rounds: Some(_), .. }) = &mut state.execution else { return };
    match &event.kind {
        EventKind::Invoked(_) => return begin_round(progress),
        EventKind::RunStarted { subject: Subject::Item(name), .. } => {
            take(progress.rounds.get_or_insert_default(), name, max_usd);
            (today.runs_today, state.last_run_at) = (today.runs_today + 1, Some(event.at.clone()));
        }
        EventKind::Observed { run, observation } => {
            let Some(usd) = close(contract, progress, run, observation) else { return };
            progress.open.retain(|open| open.id != *run);
            *today.estimated_usd_today.get_or_insert_default() += usd;
        }
        _ => return,
    }
    state.budgets = today;
}

/// An item that was under way stays so, and the rest is discovered afresh.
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

/// What the run has cost, if this observation ends it.
fn close(contract: &Contract, progress: &mut Progress, run: &RunId, observation: &Observation) -> Option<f64> {
    let (subject, rounds) = (progress.open_run(run)?.subject.clone(), progress.rounds.as_mut()?);
    match (observation, subject) {
        (Observation::Discovered { items }, _) => {
            rounds.latest.queue = Some(unseen(contract, rounds, items.clone()));
            Some(0.0)
        }
        (Observation::TurnEnded(turn), _) => {
            match turn.plan().filter(|_| turn.exit == Exit::SUCCESS && turn.trouble.is_none()) {
                _ if turn.is_cut_short() => {}
                Some(reply) => {
                    let items = reply.outline.parts.iter().map(|part| item(part.id.as_str(), &part.objective));
                    rounds.latest.queue = Some(unseen(contract, rounds, items.collect()));
                }
                None => rounds.latest.failure = Some(format!("the agent found no list of items: {}", unanswered(turn))),
            }
            Some(turn.usd.unwrap_or(0.0))
        }
        (Observation::ItemEnded(ending), Subject::Item(name)) => {
            let taken = rounds.taken.iter_mut().find(|taken| taken.name == name)?;
            let before = taken.ending.replace(ending.clone()).map(|earlier| earlier.spent).unwrap_or_default();
            rounds.latest.failure =
                (ending.stop.cause == StopCause::Error).then(|| format!("{name}: {}", ending.stop.reason));
            rounds.latest.ended.push(name);
            Some(charge(&mut progress.spent, &before, &ending.spent))
        }
        _ => None,
    }
}

/// Adds what an item's loop has spent since it was last charged, and returns the money of that.
fn charge(total: &mut Spent, before: &Spent, now: &Spent) -> f64 {
    let usd = (now.usd - before.usd).max(0.0);
    total.usd += usd;
    total.tokens = total.tokens.saturating_add(now.tokens.saturating_sub(before.tokens));
    total.unpriced_turns += now.unpriced_turns.saturating_sub(before.unpriced_turns);
    total.uncounted_turns += now.uncounted_turns.saturating_sub(before.uncounted_turns);
    total.answered_turns += now.answered_turns.saturating_sub(before.answered_turns);
    usd
}
