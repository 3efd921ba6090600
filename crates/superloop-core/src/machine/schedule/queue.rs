//! The order in which finished Parts join the integration commit.
//!
//! Each is merged onto the one before it in the queue, so that all their checks run side by side, and is
//! accepted once what it was merged onto is the integration commit. If one fails, those behind it are
//! merged and checked again.

use superloop_protocol::{Progress, RunProgress, Snapshot};

use crate::contract::document::{Contract, is_reviewed};
use crate::verdict::needs::{failure_reasons, is_blocked, next_need};
use crate::verdict::review::opinion;

#[derive(Clone, Default)]
pub(super) enum Place {
    /// Nothing in the queue keeps it from its next step.
    #[default]
    Free,
    /// It must be merged onto this first.
    Stale(Snapshot),
    Behind,
}

/// Returns each open run's place in the queue.
pub(super) fn places(contract: &Contract, progress: &Progress) -> Vec<Place> {
    let mut queue: Vec<_> = progress.open.iter().enumerate().filter(|(_, run)| is_queued(contract, run)).collect();
    queue.sort_by_key(|(_, run)| run.queued);
    let (mut places, mut ahead, mut is_moving) = (vec![Place::Free; progress.open.len()], vec![&progress.head], false);
    for (i, run) in queue {
        let (is_done, is_failing) = (next_need(contract, run).is_none(), !failure_reasons(contract, run).is_empty());
        let last = ahead[ahead.len() - 1];
        places[i] = match () {
            () if is_failing && !run.is_speculative => Place::Free,
            // The failure may be the fault of a Part ahead, which will then fail too.
            () if is_failing && ahead.contains(&&run.base) => {
                if is_done {
                    Place::Behind
                } else {
                    Place::Free
                }
            }
            () if is_moving => Place::Behind,
            () if run.base != *last => {
                is_moving = true;
                Place::Stale(last.clone())
            }
            () => {
                ahead.push(run.snapshot());
                if is_done && run.base != progress.head { Place::Behind } else { Place::Free }
            }
        };
    }
    places
}

/// A review comes first, on the worker's own snapshot, so that a slow evaluator holds no other Part up.
fn is_queued(contract: &Contract, run: &RunProgress) -> bool {
    let has_work =
        run.capture.is_some() && run.work.as_ref().is_some_and(|work| !work.is_cut_short() && !is_blocked(work));
    has_work && (!is_reviewed(contract, &run.subject) || opinion(contract, run).is_ok())
}
