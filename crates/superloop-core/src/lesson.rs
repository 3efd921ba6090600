//! Draws a lesson from a failure that was overcome, and recalls the few that bear on new work.

use std::collections::HashSet;

use superloop_protocol::*;

use crate::Contract;
use crate::symptom::salient;
use crate::tally::without_passes;
use crate::text::{excerpt, headline};

/// Words that any task or any failure may have.
const COMMON: &str = "the and for with that this from not was are has its but all any you test tests failed failure \
    failures passed error exited line file make add assert none true false self call last most recent traceback";
/// The share of a lesson's own words that a query must have.
const LEAST_MATCH: f64 = 0.3;

/// What was learnt by a Part that has just passed. `read` gives one of the loop's files.
pub(crate) fn learnt(
    contract: &Contract,
    progress: &Progress,
    id: &Id,
    read: &dyn Fn(&str) -> String,
) -> Option<Lesson> {
    let part = progress.parts.get(id)?;
    let (run, setback) = (part.judged.as_ref()?, part.setbacks.last()?);
    // The same files passing now teach nothing, and without a word on the fix there is none to tell.
    let reply = run.work.as_ref()?.work().filter(|_| setback.tree != run.snapshot().tree);
    let fix = reply.and_then(|reply| reply.summary.clone()).filter(|summary| !summary.trim().is_empty())?;
    let output = setback.log.as_ref().map(|log| salient(&without_passes(&read(log)), 600)).unwrap_or_default();
    let mut lesson = Lesson::new(format!("{}\n{output}", setback.failure).trim(), excerpt(&fix, 600));
    lesson.cause = reply.and_then(|reply| reply.cause.as_ref()).map(|cause| excerpt(cause, 600));
    lesson.task = Some(headline(&contract.part(id.as_str())?.objective, 200));
    Some(lesson)
}

/// The lessons that match a task or an error, best first and then newest.
pub fn recall<'a>(lessons: &'a [Lesson], query: &str) -> Vec<&'a Lesson> {
    let query = words(query);
    let share = |text: &str| {
        let own = words(text);
        let shared = own.intersection(&query).count();
        let is_chance = shared < 2 && query.len().min(own.len()) > 1;
        if is_chance || shared == 0 { 0.0 } else { shared as f64 / own.len().min(query.len()) as f64 }
    };
    let score = |lesson: &Lesson| {
        let fields = [Some(&lesson.symptom), lesson.task.as_ref(), lesson.cause.as_ref(), Some(&lesson.fix)];
        fields.into_iter().flatten().map(|text| share(text)).fold(0.0, f64::max)
    };
    let mut scored: Vec<_> = lessons.iter().rev().map(|lesson| (score(lesson), lesson)).collect();
    scored.retain(|(score, _)| *score >= LEAST_MATCH);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().map(|(_, lesson)| lesson).collect()
}

/// In a script that is written without spaces, each pair of characters counts as a word.
fn words(text: &str) -> HashSet<String> {
    let mut words = HashSet::new();
    for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()) {
        let chars: Vec<_> = word.chars().collect();
        if chars.iter().any(|c| *c >= '\u{2e80}') {
            words.extend(chars.windows(2).map(String::from_iter));
        } else if chars.len() > 2 && !chars[0].is_numeric() && !COMMON.split(' ').any(|common| common == word) {
            words.insert(word.to_owned());
        }
    }
    words
}
