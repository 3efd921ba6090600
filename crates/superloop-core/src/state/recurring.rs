//! Which items of a recurring loop are new, what each may spend, and the contract of its loop.

use std::collections::HashSet;

use serde_json::{Value, json};
use superloop_protocol::{
    Digest, Invalid, Name, PlanRequest, Problem, Progress, Rounds, State, Stop, StopCause, Taken, Timestamp, WorkItem,
};

use super::budget::spend_on;
use crate::base::text::{counted, headline, printable, slug};
use crate::contract::document::{CONTRACT, Contract};
use crate::contract::outline::expand;
use crate::contract::terms::Terms;

/// The maximum length of an id, in characters. An id must fit in an environment variable.
const LONGEST_ID: usize = 1000;
const LONGEST_TEXT: usize = 4000;
/// The tolerance for rounding errors in sums of money.
const CRUMB: f64 = 1e-9;

/// The items that a round takes from a discovery command's output. Fails if the output is invalid.
pub fn new_items(contract: &Contract, progress: &Progress, output: &str) -> Result<Vec<WorkItem>, String> {
    let output = printable(output.trim_start_matches('\u{feff}'));
    // A line may start with a tag such as `[bug]`.
    let is_json = match output.trim_start().as_bytes() {
        [b'[', next, ..] => !next.is_ascii_alphabetic(),
        [first, ..] => *first == b'{',
        [] => false,
    };
    let on_line = |line: &str| item(line.trim().split('\t').next().unwrap_or(line), line);
    let found = if is_json { in_json(&output)? } else { output.lines().map(on_line).collect() };
    Ok(progress.rounds.as_ref().map_or(Vec::new(), |rounds| unseen(contract, rounds, found)))
}

fn in_json(output: &str) -> Result<Vec<WorkItem>, String> {
    let values = serde_json::Deserializer::from_str(output).into_iter().collect::<Result<Vec<Value>, _>>();
    let values = values.map_err(|error| format!("printed invalid JSON: {error}"))?;
    let entries = values.iter().flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    let spelt = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let of_entry = |entry: &Value| match entry.get("id").unwrap_or(entry) {
        id @ (Value::String(_) | Value::Number(_)) => Ok(item(&spelt(id), &spelt(entry))),
        _ => Err(format!("printed an entry without an `id`: {}", headline(&spelt(entry), 200))),
    };
    entries.filter(|entry| **entry != json!({})).map(of_entry).collect()
}

pub(crate) fn item(id: &str, text: &str) -> WorkItem {
    let kept = |text: &str, most| printable(text).trim().chars().take(most).collect();
    WorkItem { id: kept(id, LONGEST_ID), text: kept(text, LONGEST_TEXT) }
}

/// The items that are new. An item whose loop ended in an error is retried last, so that it delays no other.
pub(crate) fn unseen(contract: &Contract, rounds: &Rounds, mut found: Vec<WorkItem>) -> Vec<WorkItem> {
    let mut seen: HashSet<_> =
        rounds.taken.iter().filter(|taken| !has_erred(taken)).map(|taken| taken.item.id.clone()).collect();
    found.retain(|item| !item.id.is_empty() && seen.insert(item.id.clone()));
    found.sort_by_cached_key(|item| rounds.taken.iter().position(|taken| taken.item.id == item.id));
    found.truncate(contract.discovery.max_items_per_run);
    found
}

pub(crate) fn has_erred(taken: &Taken) -> bool {
    taken.ending.as_ref().is_some_and(|ending| ending.stop.cause == StopCause::Error)
}

/// The name of an item's loop. It is deterministic, so that the loop is found again after a crash.
pub(crate) fn name_for(state: &State, item: &WorkItem) -> Name {
    let stem = format!("{:.55}", format!("{:.30}-{}", state.loop_name, slug(&item.id)));
    let digest = Digest::of_value(&json!([state.generation, item.id]));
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
    let stop = |reason| Err(Stop { cause: StopCause::Idle, reason });
    if today.runs_today >= most {
        return stop(format!("the daily limit of {} is reached", counted(most, "item")));
    }
    let Some(daily) = contract.recur().and_then(|recur| recur.max_daily_usd) else { return Ok(each) };
    let left = daily - today.estimated_usd_today.unwrap_or(0.0);
    let endings = progress.rounds.iter().flat_map(|rounds| &rounds.taken).flat_map(|taken| &taken.ending);
    let likely = match today.runs_today {
        // A discovery, or one expensive item, must not block every later day.
        0 => each.unwrap_or(daily).min(daily / 2.0),
        _ => each.unwrap_or_else(|| endings.map(|ending| ending.spent.usd).fold(0.0, f64::max)),
    };
    if left <= CRUMB || left + CRUMB < likely {
        return stop(format!("${:.2} of the daily ${daily:.2} is left, too little for an item", left.max(0.0)));
    }
    Ok(Some(each.map_or(left, |each| each.min(left))))
}

/// The contract of the loop that a recurring loop started for an item. It has the current limits.
pub fn contract_for(contract: &Contract, progress: &Progress, name: &Name) -> Result<Contract, Invalid> {
    let taken = progress.rounds.iter().flat_map(|rounds| &rounds.taken).find(|taken| taken.name == *name);
    let unknown = || Invalid::new("", vec![Problem::new("", format!("no item has the loop `{name}`"))]);
    let (PlanRequest { outline, reviewed, .. }, taken) = contract.template().zip(taken).ok_or_else(unknown)?;
    let (mut outline, mut terms) = (outline.clone(), Terms::new(name.clone()));
    outline.recur = None;
    outline.safeguards.allow_edit.extend_from_slice(&progress.allow_edit);
    outline.safeguards.known_failures.extend_from_slice(&progress.positions.known_failures);
    (terms.attempts, terms.limits) = (progress.goal_attempts_left, progress.limits.clone());
    (terms.is_reviewed, terms.skills) = (*reviewed, contract.skills().clone());
    (terms.limits.max_usd, terms.item) = (taken.max_usd, Some(taken.item.clone()));
    terms.flows = contract.flows();
    expand(&outline, &terms).map_err(|problems| Invalid::new(CONTRACT, problems))
}
