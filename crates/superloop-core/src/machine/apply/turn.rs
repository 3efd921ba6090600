//! Charges an agent's turn when it starts, and corrects the charge when it ends.

use superloop_protocol::{Exit, ObjectId, Progress, Role, RunId, Seat, Subject, Timestamp, Turn};

use crate::state::team::back_off;

pub(super) fn start(progress: &mut Progress, id: &RunId, seat: &Seat, tree: &ObjectId) {
    let Some(run) = progress.open.iter_mut().find(|run| run.id == *id) else { return };
    run.playing = Some(seat.clone());
    if seat.role == Role::Worker {
        run.given = Some(tree.clone());
    }
    progress.waiting = None;
    progress.spent.unpriced_turns += 1;
    progress.spent.uncounted_turns += 1;
    charge(progress, id, seat.role, 1);
}

pub(super) fn end(progress: &mut Progress, id: &RunId, turn: &Turn, at: &Timestamp) {
    let Some(run) = progress.open.iter_mut().find(|run| run.id == *id) else { return };
    (run.playing, run.reserve, run.queued) = (None, None, progress.sequence);
    run.usd += turn.usd.unwrap_or(0.0);
    match turn.seat.role {
        Role::Evaluator if turn.is_cut_short() => {}
        Role::Evaluator => run.review = Some(turn.clone()),
        _ => run.work = Some(turn.clone()),
    }

    // An agent that was killed may have been paying for a call that it never reported.
    let is_whole = matches!(turn.exit, Exit::Code(_) | Exit::Stopped | Exit::Unavailable);
    let spent = &mut progress.spent;
    spent.usd += turn.usd.unwrap_or(0.0);
    spent.dearest.usd = spent.dearest.usd.into_iter().chain(turn.usd).reduce(f64::max);
    spent.dearest.tokens = spent.dearest.tokens.max(turn.tokens);
    spent.tokens = spent.tokens.saturating_add(turn.tokens.unwrap_or(0));
    spent.unpriced_turns = spent.unpriced_turns.saturating_sub((is_whole && turn.usd.is_some()).into());
    spent.uncounted_turns = spent.uncounted_turns.saturating_sub((is_whole && turn.tokens.is_some()).into());

    if let Some(provider_error) = turn.provider_error {
        charge(progress, id, turn.seat.role, -1);
        back_off(progress, turn, provider_error, at);
    } else if turn.exit != Exit::Interrupted {
        spent.answered_turns += 1;
        progress.backoffs.remove(&turn.seat.agent);
    }
}

/// Counts `turns` against the bound of this role in this run.
fn charge(progress: &mut Progress, id: &RunId, role: Role, turns: i64) {
    let Some(run) = progress.open.iter_mut().find(|run| run.id == *id) else { return };
    match (role, &run.subject, &mut progress.planning) {
        (Role::Evaluator, ..) => run.reviews = run.reviews.saturating_add_signed(turns),
        (Role::Planner, _, Some(planning)) => planning.turns_left = planning.turns_left.saturating_add_signed(-turns),
        (_, Subject::Part(part), _) => {
            let part = progress.parts.entry(part.clone()).or_default();
            part.attempts = part.attempts.saturating_add_signed(turns);
            part.attempts_left = part.attempts_left.saturating_add_signed(-turns);
        }
        _ => {}
    }
}
