//! A managed loop's runs, each with what happened in it.

use superloop_protocol::{
    Artifact, CriterionVerdict, Event, EventKind, Exit, ObjectId, Observation, Opinion, RunId, RunLog, RunStatus, Seat,
    Subject, Timestamp, Verdict,
};

use super::case_file::describe_reading;
use crate::base::views::views;
use crate::gate::check::{describe_check, is_good_news};

views! {
    /// One run: an attempt at a Part, the Goal Gate, a plan, or the checks on the starting files.
    pub struct RunReport {
        /// The run's id.
        pub id: RunId,
        /// What the run worked on.
        pub subject: Subject,
        /// When the run started.
        pub started_at: Timestamp,
        /// When the run ended, or null while it is open.
        pub ended_at: Option<Timestamp>,
        /// The gate's verdict, if there was one.
        pub verdict: Option<Verdict>,
        /// A summary of the verdict, or the problems with a plan.
        pub summary: Option<String>,
        /// The trees before and after the worker's own changes.
        pub change: Option<[ObjectId; 2]>,
        /// The artifacts from the worker and the checks.
        pub artifacts: Vec<Artifact>,
        /// What happened in the run, oldest first.
        pub moments: Vec<Moment>,
    }

    /// The end of an agent's turn or of a check, or a notice.
    pub struct Moment {
        /// When it happened.
        pub at: Timestamp,
        /// The engine's account of it.
        pub text: String,
        /// Whether it went well, or null if it was neutral.
        pub is_good: Option<bool>,
        /// What the agent said. It counted for nothing, unless it is a veto.
        pub said: Option<String>,
        /// An evaluator's verdict on each criterion.
        pub criteria: Vec<CriterionVerdict>,
        /// The turn's cost in US dollars, if known.
        pub cost_usd: Option<f64>,
        /// The tokens that the turn used, if known.
        pub tokens: Option<u64>,
    }
}

/// Returns the runs in these events, oldest first.
pub fn timeline(events: &[Event]) -> Vec<RunReport> {
    let (mut runs, mut head) = (Vec::<RunReport>::new(), None);
    // What each run's work builds on, and what it would make the head.
    let mut trees = std::collections::HashMap::new();
    for Event { at, kind, .. } in events {
        let id = match kind {
            EventKind::Created { origin, .. } => {
                head = Some(origin.start.tree.clone());
                continue;
            }
            EventKind::RunStarted { run, subject } => {
                trees.extend(head.clone().map(|head| (run, head)));
                runs.push(RunReport::begun(run, subject, at));
                continue;
            }
            EventKind::Observed { run, .. } | EventKind::Planned { run, .. } => run,
            EventKind::RunRecorded(recorded) => &recorded.log.run_id,
            _ => continue,
        };
        let (Some(run), Some(tree)) = (runs.iter_mut().rfind(|run| run.id == *id), trees.get_mut(id)) else { continue };
        match kind {
            EventKind::Observed { observation: Observation::Captured(capture), .. } => {
                run.change = Some([std::mem::replace(tree, capture.snapshot.tree.clone()), tree.clone()]);
                run.artifacts.clone_from(&capture.artifacts);
            }
            EventKind::Observed {
                observation: Observation::Merged { capture, .. } | Observation::Fixed { capture, .. },
                ..
            } => *tree = capture.snapshot.tree.clone(),
            EventKind::Observed { observation: Observation::Discovered { .. } | Observation::ItemEnded(_), .. } => {
                run.ended_at = Some(at.clone());
            }
            EventKind::Observed { observation, .. } => {
                run.moments.extend(Moment::of(observation, at));
                if let Observation::CheckEnded(check) = observation {
                    run.artifacts.extend_from_slice(&check.artifacts);
                }
            }
            EventKind::Planned { problems, .. } => {
                (run.ended_at, run.summary) = (Some(at.clone()), (!problems.is_empty()).then(|| problems.join("; ")));
            }
            EventKind::RunRecorded(recorded) => {
                let RunLog { results, goal_evaluation, status, .. } = &recorded.log;
                let of_part = results.first().map(|result| (result.verdict, result.summary.clone()));
                (run.verdict, run.summary) =
                    of_part.or(goal_evaluation.clone().map(|goal| (goal.verdict, goal.summary))).unzip();
                run.ended_at = Some(at.clone());
                head = if *status == RunStatus::Passed { Some(tree.clone()) } else { head };
            }
            _ => {}
        }
    }
    runs
}

impl RunReport {
    fn begun(id: &RunId, subject: &Subject, at: &Timestamp) -> Self {
        let (ended_at, verdict, summary, change, artifacts, moments) = Default::default();
        let (id, subject, started_at) = (id.clone(), subject.clone(), at.clone());
        Self { id, subject, started_at, ended_at, verdict, summary, change, artifacts, moments }
    }
}

impl Moment {
    fn of(observation: &Observation, at: &Timestamp) -> Option<Self> {
        let (is_good, said, criteria, cost_usd, tokens) = Default::default();
        let plain = |text| Self { at: at.clone(), text, is_good, said, criteria, cost_usd, tokens };
        Some(match observation {
            Observation::Notice { text } => plain(text.clone()),
            Observation::CheckEnded(check) => Self { is_good: is_good_news(check), ..plain(describe_check(check)) },
            Observation::Examined(reading) => plain(describe_reading(reading)),
            Observation::TurnEnded(turn) => {
                let (review, Seat { role, agent, .. }) = (turn.review(), &turn.seat);
                let ending = if turn.exit == Exit::SUCCESS { "finished".into() } else { turn.exit.to_string() };
                let denied = if turn.denied.is_empty() {
                    String::new()
                } else {
                    format!(". Denied: {}", turn.denied.join("; "))
                };
                let words = turn
                    .work()
                    .and_then(|reply| reply.summary.clone())
                    .or(review.and_then(|reply| reply.critique.clone()));
                Self {
                    is_good: review.map(|review| review.verdict == Opinion::Pass),
                    said: turn.problem.clone().or(words),
                    criteria: review.map(|review| review.criteria.clone()).unwrap_or_default(),
                    cost_usd: turn.usd,
                    tokens: turn.tokens,
                    ..plain(format!("The {role}, {agent}, {ending}{denied}"))
                }
            }
            _ => return None,
        })
    }
}
