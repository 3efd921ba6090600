//! Builds an evaluator's rubric and interprets its answer. An evaluator makes no failing check pass.

use superloop_protocol::{
    Autonomy, EvaluatorReply, Exit, Flow, Opinion, PassOrFail, PlannerReply, RunProgress, Subject, Turn,
};

use super::rulings::rejections;
use crate::contract::document::{Contract, criteria};
use crate::contract::flow::is_diagnosis;

/// The most turns that an evaluator gets on one snapshot, repairs included.
pub(crate) const MAX_REVIEWS: u64 = 3;

/// What every review looks at, besides the criteria.
const ASPECTS: [(&str, &str); 6] = [
    ("correctness", "The change does what it must, at the edges too, and is not bent to fit the checks"),
    ("fit", "It does all that was asked for, and nothing unrelated"),
    ("security", "It adds no vulnerability and no secret"),
    ("tests", "New behaviour is tested as the project's habits suggest, and no test was weakened"),
    ("style", "It reads like the code around it"),
    ("performance", "It is not needlessly slow or wasteful"),
];

const MECHANISM: (&str, &str) = (
    "mechanism",
    "The case file's cause explains the symptom, and its probes show that. The symptom is the goal's own, and what makes it \
    go changes the blamed condition, not the test. The cause is no refuted hypothesis in other words, and any probe that \
    was withdrawn really was broken",
);

const FIX: (&str, &str) = (
    "mechanism",
    "The symptom is the goal's own, and the change fixes its cause, not only the symptom. Any cause that the case file \
    names is that one",
);

/// The id and statement of all that the evaluator is to judge.
pub(crate) fn rubric<'a>(contract: &'a Contract, subject: &Subject) -> Vec<(String, &'a str)> {
    let numbered = criteria(contract, subject).into_iter().zip(1..);
    let numbered = numbered.map(|(statement, number)| (format!("criterion-{number}"), statement.as_str()));
    let flow = contract.flow().map(|(_, flow)| flow);
    let of_change = ASPECTS.into_iter().filter(|_| flow.is_none_or(|flow| flow.autonomy != Autonomy::Look));
    let mechanism = |flow: &Flow| if flow.autonomy == Autonomy::Look { MECHANISM } else { FIX };
    let aspects = flow.filter(|flow| is_diagnosis(flow)).map(mechanism).into_iter().chain(of_change);
    numbered.chain(aspects.map(|(id, statement)| (id.to_owned(), statement))).collect()
}

/// An evaluator's usable answer.
pub(crate) struct Review<'a> {
    pub(crate) turn: &'a Turn,
    pub(crate) reply: &'a EvaluatorReply,
    pub(crate) opinion: Opinion,
    /// Whether it gave a verdict on each entry of the rubric, and not only on the whole.
    pub(crate) is_itemised: bool,
    /// Whether it is a veto that counts as a pass, because a human has overruled it.
    pub(crate) is_overruled: bool,
}

impl Review<'_> {
    /// Returns the critique that a worker is shown.
    pub(crate) fn critique(&self) -> String {
        let EvaluatorReply { critique, criteria, required_changes, rulings, .. } = self.reply;
        let failed = criteria.iter().filter(|criterion| criterion.verdict == PassOrFail::Fail);
        let lines: Vec<_> = (critique.iter().cloned())
            .chain(failed.map(|criterion| format!("Failed {}: {}", criterion.id, criterion.summary)))
            .chain(rejections(rulings, &[]))
            .chain(required_changes.iter().map(|change| format!("Required: {change}")))
            .filter(|line| !line.trim().is_empty())
            .collect();
        if lines.is_empty() { "it gave no reason".into() } else { lines.join("\n") }
    }
}

/// The run's review, or what is wrong with it. No answer, or a doubtful one, is never a pass.
pub(crate) fn opinion<'a>(contract: &Contract, run: &'a RunProgress) -> Result<Review<'a>, String> {
    let review = opinion_in(contract, &run.subject, run.review.as_ref().ok_or("it was not asked")?)?;
    if run.overruled.contains(review.turn) {
        return Ok(Review { opinion: Opinion::Pass, is_overruled: true, ..review });
    }
    Ok(review)
}

pub(crate) fn opinion_in<'a>(contract: &Contract, subject: &Subject, turn: &'a Turn) -> Result<Review<'a>, String> {
    let reply = turn.review().ok_or_else(|| unanswered(turn))?;
    let rubric = rubric(contract, subject);
    let ids = rubric.iter().map(|(id, _)| id.as_str());
    let unjudged: Vec<_> = ids.filter(|id| reply.criteria.iter().all(|criterion| criterion.id != *id)).collect();
    let opinion = match reply.verdict {
        Opinion::Pass if reply.criteria.iter().any(|criterion| criterion.verdict == PassOrFail::Fail) => Opinion::Fail,
        Opinion::Pass if reply.rulings.iter().any(|ruling| !ruling.accept) => Opinion::Fail,
        Opinion::Pass if turn.exit != Exit::SUCCESS => return Err(unanswered(turn)),
        Opinion::Pass if (1..rubric.len()).contains(&unjudged.len()) => {
            return Err(format!("its `criteria` has no verdict on {}", unjudged.join(", ")));
        }
        opinion => opinion,
    };
    Ok(Review { turn, reply, opinion, is_itemised: unjudged.is_empty(), is_overruled: false })
}

/// Explains why a turn produced no usable answer.
pub(crate) fn unanswered(turn: &Turn) -> String {
    match (&turn.problem, turn.exit) {
        (None, Exit::SUCCESS) => "it gave no reply".into(),
        (Some(problem), Exit::SUCCESS) => problem.clone(),
        (None, exit) => format!("it {exit}"),
        (Some(problem), exit) => format!("it {exit}: {problem}"),
    }
}

/// A planner's reply, unless its turn went wrong.
pub(crate) fn finished_plan(turn: &Turn) -> Option<&PlannerReply> {
    turn.plan().filter(|_| turn.exit == Exit::SUCCESS && turn.problem.is_none())
}
