//! The evidence behind a result: what was observed, judged, only claimed, and not checked.

mod established;

use superloop_protocol::{
    CheckResult, CriterionVerdict, Event, Id, Opinion, Part, Progress, RunProgress, State, Subject, Turn,
};

use self::established::AssuranceBuilder;
use crate::base::text::{counted, distinct, headline, listed};
use crate::base::views::views;
use crate::contract::document::{Contract, criteria, hidden_checks, is_reviewed, part_of, shares_checks};
use crate::gate::basis::CounterEvidence;
use crate::verdict::review::{opinion, opinion_in};

views! {
    /// The evidence behind a result, and its limits.
    pub struct Assurance {
        /// The latest result of each check, as the engine saw it.
        pub observed: Vec<CheckResult>,
        /// The latest review of each Part, and of the Goal.
        pub reviews: Vec<ReviewReport>,
        /// What workers said. None of it counted.
        pub claimed: Vec<String>,
        /// The checks that failed without the work, and pass with it.
        pub counter_evidence: Vec<CounterEvidence>,
        /// The checks that passed only when they, or some of their tests, were run again.
        pub flaky: Vec<String>,
        /// What a proven goal rests on.
        pub established: Vec<String>,
        /// What the result says nothing about.
        pub not_checked: Vec<String>,
    }

    /// An evaluator's review of a Part or of the Goal.
    pub struct ReviewReport {
        /// The Part that was reviewed, or `None` for the Goal.
        pub part: Option<Id>,
        /// The agent that reviewed it.
        pub evaluator: String,
        /// Its role in the team.
        pub role: Option<Id>,
        /// The evaluator's model, if known.
        pub model: Option<String>,
        /// Whether a worker of what it judged was the same model.
        pub same_model: bool,
        /// The overall verdict.
        pub verdict: Opinion,
        /// The evaluator's reasons.
        pub critique: Option<String>,
        /// The verdict on each criterion.
        pub criteria: Vec<CriterionVerdict>,
        /// The changes that the evaluator requires.
        pub required_changes: Vec<String>,
        /// The evaluator's score, if it gave one.
        pub score: Option<f64>,
    }
}

pub(super) fn of(contract: &Contract, state: &State, progress: &Progress, events: &[Event]) -> Assurance {
    let judged = || progress.parts.iter().filter_map(|(id, part)| Some((id, part.judged.as_ref()?)));
    let mut runs: Vec<_> = judged().map(|(_, run)| run).chain(&progress.goal).chain(&progress.open).collect();
    runs.sort_by_key(|run| {
        state.ledger().iter().position(|entry| entry.run_id == run.id.as_str()).unwrap_or(usize::MAX)
    });
    let results: Vec<_> = progress.baseline.iter().flatten().chain(runs.iter().flat_map(|run| &run.checks)).collect();
    let latest =
        |name| results.iter().rfind(|check| check.command == name && check.variant.is_none()).copied().cloned();
    let names = contract.checks().into_iter().cloned().chain(hidden_checks(contract).map(|(name, _)| name));
    let claim = |(id, run): (&Id, &RunProgress)| {
        Some(format!("{id}: {}", headline(run.work.as_ref()?.work()?.summary.as_ref()?, 500)))
    };
    // A Goal Gate that asked no evaluator has only repeated its one Part's review.
    let asked = runs.iter().filter(|run| run.subject != Subject::Goal || progress.parts.len() > 1 || run.reviews > 0);
    let reviews: Vec<_> = asked
        .flat_map(|run| run.approvals.iter().chain(&run.review).filter_map(|turn| review(contract, run, turn, &runs)))
        .collect();
    let mut assurance = Assurance {
        observed: names.filter_map(latest).collect(),
        claimed: judged().filter_map(claim).collect(),
        counter_evidence: Vec::new(),
        flaky: Vec::new(),
        established: Vec::new(),
        not_checked: not_checked(contract, state, progress, &runs, &reviews),
        reviews,
    };
    if let Some(gate) = progress.goal.as_ref().filter(|_| state.is_completed()) {
        AssuranceBuilder { contract, progress, events, gate }.add_to(&mut assurance);
    }
    assurance
}

fn review(contract: &Contract, run: &RunProgress, turn: &Turn, runs: &[&RunProgress]) -> Option<ReviewReport> {
    let review = opinion_in(contract, &run.subject, turn).ok()?;
    let reply = review.reply.clone();
    let part = if let Subject::Part(id) = &run.subject { Some(id.clone()) } else { None };
    let mut workers =
        runs.iter().filter(|other| part.is_none() || other.id == run.id).filter_map(|run| run.work.as_ref());
    let is_same = |work: &Turn| match work.model.as_ref().zip(turn.model.as_ref()) {
        // Some agents put the provider before the name.
        Some((a, b)) => a.rsplit('/').next() == b.rsplit('/').next(),
        None => work.seat.agent == turn.seat.agent,
    };
    Some(ReviewReport {
        same_model: workers.any(is_same),
        part,
        evaluator: turn.seat.agent.clone(),
        role: turn.seat.post.clone(),
        model: turn.model.clone(),
        verdict: review.opinion,
        critique: reply.critique,
        criteria: reply.criteria,
        required_changes: reply.required_changes,
        score: reply.score,
    })
}

fn not_checked(
    contract: &Contract,
    state: &State,
    progress: &Progress,
    runs: &[&RunProgress],
    reviews: &[ReviewReport],
) -> Vec<String> {
    let Progress { limits, spent, planning, .. } = progress;
    let subjects = contract.parts().iter().map(|part| Subject::Part(part.id.clone())).chain([Subject::Goal]);
    let unreviewed = subjects.filter(|subject| !is_reviewed(contract, subject));
    let unjudged = distinct(unreviewed.flat_map(|subject| criteria(contract, &subject)));
    let mut gaps: Vec<_> =
        unjudged.iter().map(|criterion| format!("the criterion \"{}\"", headline(criterion, 200))).collect();
    if let (Some(_), unpriced @ 1..) = (limits.max_usd, spent.unpriced_turns) {
        gaps.push(format!("the money limit, as {} reported no cost", counted(unpriced, "turn")));
    }
    if let (Some(_), uncounted @ 1..) = (limits.max_tokens, spent.uncounted_turns) {
        gaps.push(format!("the token limit, as {} reported no tokens", counted(uncounted, "turn")));
    }
    if planning.iter().flat_map(|planning| &planning.decision).any(|decided| decided.unseen) {
        gaps.push("the plan, which was approved in advance, unseen".into());
    }
    if let Some(review) = reviews.iter().find(|review| review.same_model) {
        let model = headline(review.model.as_ref().unwrap_or(&review.evaluator), 80);
        gaps.push(format!("a second opinion: worker and evaluator were the same model, {model}"));
    }
    if !state.is_completed() {
        return gaps;
    }
    gaps.extend(progress.final_commits.iter().flat_map(|commits| commits.gaps.clone()));
    let shares = |part: &Part| shares_checks(contract, &part.id);
    if !contract.is_reviewed() && contract.parts().len() > 1 && contract.parts().iter().any(shares) {
        gaps.push("whether each task is done: they share their checks, and there was no evaluator".into());
        let idle = runs.iter().filter(|run| run.work.is_some() && run.snapshot().tree == run.base.tree);
        let idle = Vec::from_iter(idle.filter_map(|run| Some(part_of(contract, &run.subject)?.id.to_string())));
        if !idle.is_empty() {
            gaps.push(format!("{}, whose work changed nothing", listed(&idle)));
        }
    }
    for veto in progress.vetoes.iter().filter(|veto| veto.is_overruled) {
        let critique = opinion_in(contract, &veto.subject, &veto.review).map(|review| review.critique());
        gaps.push(format!("a veto that a human overruled: {}", headline(&critique.unwrap_or_default(), 400)));
    }
    if !progress.origin.withheld.is_empty() {
        let files = listed(&progress.origin.withheld);
        gaps.push(format!("the secrets in {files}, which are in no commit of the work"));
    }
    if runs.iter().any(|run| opinion(contract, run).is_ok_and(|review| !review.is_itemised)) {
        gaps.push("each criterion by itself: the evaluator gave one verdict on the whole".into());
    }
    gaps
}
