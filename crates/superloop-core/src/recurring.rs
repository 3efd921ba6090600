//! Which items of a recurring loop are new, what each may spend, and the contract of its loop.

use std::collections::HashMap;

use serde_json::Value;
use superloop_protocol::*;

use crate::budget::spend_on;
use crate::text::{counted, printable, slug};
use crate::{Contract, Terms, expand};

/// In characters. An id must fit in a variable.
const LONGEST_ID: usize = 1000;
const LONGEST_TEXT: usize = 4000;
/// Sums of cents are not exact.
const CRUMB: f64 = 1e-9;

/// What a round takes of the items that a discovery command has printed.
pub fn new_items(contract: &Contract, progress: &Progress, output: &str) -> Vec<WorkItem> {
    let output = printable(output.trim_start_matches('\u{feff}'));
    let values: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(&output).into_iter().collect();
    let found: Vec<_> = match values.ok().filter(|_| output.trim_start().starts_with(['[', '{'])) {
        Some(values) => {
            let entries =
                values.iter().flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
            let spelt = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            entries.map(|entry| item(&spelt(entry.get("id").unwrap_or(entry)), &spelt(entry))).collect()
        }
        None => output.lines().map(|line| item(line.trim().split('\t').next().unwrap_or(line), line)).collect(),
    };
    progress.rounds.as_ref().map_or(Vec::new(), |rounds| unseen(contract, rounds, found))
}

pub(crate) fn item(id: &str, text: &str) -> WorkItem {
    let kept = |text: &str, most| printable(text).trim().chars().take(most).collect();
    WorkItem { id: kept(id, LONGEST_ID), text: kept(text, LONGEST_TEXT) }
}

/// An item whose loop ended in an error is tried again, but last, so that it holds up no other.
pub(crate) fn unseen(contract: &Contract, rounds: &Rounds, mut found: Vec<WorkItem>) -> Vec<WorkItem> {
    let mut may_take: HashMap<_, _> =
        rounds.taken.iter().map(|taken| (taken.item.id.clone(), has_erred(taken))).collect();
    found.retain(|item| !item.id.is_empty() && may_take.insert(item.id.clone(), false).unwrap_or(true));
    found.sort_by_cached_key(|item| rounds.taken.iter().position(|taken| taken.item.id == item.id));
    found.truncate(contract.discovery.max_items_per_run);
    found
}

pub(crate) fn has_erred(taken: &Taken) -> bool {
    taken.ending.as_ref().is_some_and(|ending| ending.stop.cause == StopCause::Error)
}

/// The same for the same item, so that after a crash its loop is found again.
pub(crate) fn name_for(state: &State, item: &WorkItem) -> Name {
    let stem = format!("{:.55}", format!("{:.30}-{}", state.loop_name, slug(&item.id)));
    let digest = Digest::of_value(&serde_json::json!([state.generation, item.id]));
    Name::new(format!("{}-{digest:.8}", stem.trim_end_matches('-')))
}

/// The money that the next item or discovery may spend, or why none may start today. An item is not
/// started on less than it is likely to need.
pub(crate) fn allowance(
    contract: &Contract,
    state: &State,
    progress: &Progress,
    now: &Timestamp,
) -> Result<Option<f64>, Stop> {
    let (today, most, each) =
        (spend_on(state, now.day()), contract.safety.budgets.max_daily_runs, progress.limits.max_usd);
    let stop = |reason| Err(Stop { cause: StopCause::OutOfDailyRuns, reason });
    if today.runs_today >= most {
        return stop(format!("the daily limit of {} is reached", counted(most, "item")));
    }
    let Some(daily) = contract.recur().and_then(|recur| recur.max_daily_usd) else { return Ok(each) };
    let left = daily - today.estimated_usd_today.unwrap_or(0.0);
    let endings = progress.rounds.iter().flat_map(|rounds| &rounds.taken).flat_map(|taken| &taken.ending);
    let likely = each.unwrap_or_else(|| endings.map(|ending| ending.spent.usd).fold(0.0, f64::max));
    if left <= CRUMB || (today.runs_today > 0 && left + CRUMB < likely) {
        return stop(format!("${:.2} of the daily ${daily:.2} is left, too little for an item", left.max(0.0)));
    }
    Ok(Some(each.map_or(left, |each| each.min(left))))
}

/// The contract of the loop that a recurring one has given to an item. Its limits are those in force.
pub fn contract_for(contract: &Contract, progress: &Progress, name: &Name) -> Result<Contract, Invalid> {
    let taken = progress.rounds.iter().flat_map(|rounds| &rounds.taken).find(|taken| taken.name == *name);
    let unknown = || Invalid::new("", vec![Problem::new("", format!("no item has the loop `{name}`"))]);
    let (Commission { outline, reviewed }, taken) = contract.template().zip(taken).ok_or_else(unknown)?;
    let (mut outline, mut terms) = (outline.clone(), Terms::new(name.clone()));
    outline.recur = None;
    outline.safeguards.allow_edit.extend_from_slice(&progress.allow_edit);
    (terms.attempts, terms.limits) = (progress.goal_attempts_left, progress.limits.clone());
    (terms.is_reviewed, terms.skills) = (*reviewed, contract.skills().clone());
    (terms.limits.max_usd, terms.item) = (taken.max_usd, Some(taken.item.clone()));
    expand(&outline, &terms).map_err(|problems| Invalid::new(crate::CONTRACT, problems))
}
