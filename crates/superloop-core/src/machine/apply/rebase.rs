//! Opens a proven loop again on a new base. Its Parts stay passed, so the Goal Gate runs first, unless there is a
//! conflict to resolve.

use superloop_protocol::{Draft, ItemStatus, LifecycleStatus, Rebase, State};

use crate::contract::document::Contract;

pub(super) fn fold(contract: &Contract, state: &mut State, rebase: &Rebase) {
    let (Some(progress), Some(lifecycle)) = (&mut state.execution, &mut state.lifecycle) else { return };
    lifecycle.status = LifecycleStatus::Active;
    lifecycle.completed_at = None;
    lifecycle.last_goal_evaluation = None;
    progress.origin = rebase.origin.clone();
    progress.head = rebase.head.clone();
    progress.rebase = Some(rebase.clone());

    // Nothing that was observed on the old trees counts any more. Accepted concerns are bound to their content.
    progress.baseline = None;
    progress.goal = None;
    progress.accepted_risk = None;
    progress.final_commits = None;
    progress.handover = None;
    progress.stop = None;
    progress.passes.clear();
    progress.open.clear();
    for part in progress.parts.values_mut() {
        part.draft = None;
        part.failed_attempts.clear();
        if let Some(run) = &mut part.judged {
            run.inspection = None;
            run.checks.clear();
        }
    }
    for item in &mut state.items {
        item.status = ItemStatus::Passed;
    }

    let (Some(conflict), Some(last)) = (&rebase.conflict, contract.dag().leaves().pop()) else { return };
    let draft = Draft { base: rebase.head.clone(), work: conflict.work.clone(), interrupted: false };
    progress.parts.entry(last.clone()).or_default().draft = Some(draft);
    for item in state.items.iter_mut().filter(|item| item.id == last.as_str()) {
        item.status = ItemStatus::Open;
    }
}
