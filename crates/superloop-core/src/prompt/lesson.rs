//! Draws a lesson from a fixed failure, and recalls the few that are relevant to new work.

use superloop_protocol::{Id, Lesson, Progress};

use crate::base::similarity::{Words, best};
use crate::base::text::{excerpt, headline};
use crate::contract::document::Contract;
use crate::gate::failure_signature::salient;
use crate::gate::test_report::without_passes;

const LEAST_OVERLAP: f64 = 0.3;

/// What was learnt by a Part that has just passed. `read` gives one of the loop's files.
pub(crate) fn learnt(
    contract: &Contract,
    progress: &Progress,
    id: &Id,
    read: &dyn Fn(&str) -> String,
) -> Option<Lesson> {
    let part = progress.parts.get(id)?;
    let (run, failed_attempt) = (part.judged.as_ref()?, part.failed_attempts.last()?);
    // There is no lesson if the same files now pass, or if the worker did not describe its fix.
    let reply = run.work.as_ref()?.work().filter(|_| failed_attempt.tree != run.snapshot().tree);
    let fix = reply.and_then(|reply| reply.summary.clone()).filter(|summary| !summary.trim().is_empty())?;
    let output = failed_attempt.log.as_ref().map(|log| salient(&without_passes(&read(log)), 600)).unwrap_or_default();
    let mut lesson = Lesson::new(format!("{}\n{output}", failed_attempt.failure).trim(), excerpt(&fix, 600));
    lesson.cause = reply.and_then(|reply| reply.cause.as_ref()).map(|cause| excerpt(cause, 600));
    lesson.task = Some(headline(&contract.part(id.as_str())?.objective, 200));
    Some(lesson)
}

/// The lessons that match a task or an error, best first and then newest.
pub fn recall<'a>(lessons: &'a [Lesson], query: &str) -> Vec<&'a Lesson> {
    let query = Words::of(query);
    let score = |lesson: &Lesson| {
        let fields = [Some(&lesson.symptom), lesson.task.as_ref(), lesson.cause.as_ref(), Some(&lesson.fix)];
        fields.into_iter().flatten().map(|text| query.overlap(&Words::of(text))).fold(0.0, f64::max)
    };
    best(lessons.iter().rev().map(|lesson| (score(lesson), lesson)), LEAST_OVERLAP)
}
