//! Builds a run's log and evaluation from what the engine observed.

use std::time::Duration;

use superloop_protocol::{
    ApiVersion, CheckResult, CriterionVerdict, Digest, Evaluation, EvaluationRef, Evaluator, EvidenceEntry, Exit,
    Failure, GoalAction, GoalCriterionVerdict, GoalEvaluation, GoalResult, Id, ItemAction, ItemResult, Opinion, Part,
    PartCriterion, PassOrFail, RunLog, RunProgress, RunStatus, Snapshot, State, Subject, Timestamp, Turn, Verdict,
};

use super::needs::{failure_reasons, is_blocked, run_file};
use super::review::{Review, opinion};
use super::risk::{is_for_a_human, risks};
use super::run_gate::gate_state;
use crate::base::store::pretty;
use crate::base::text::{distinct, excerpt};
use crate::contract::document::{Contract, part_of, shares_checks};
use crate::contract::requirements::{CHECK_EVIDENCE, REVIEW_EVIDENCE, Requirements, SNAPSHOT_EVIDENCE};
use crate::gate::check::{describe_check, fails_gate};
use crate::state::budget::time_spent;
use crate::verdict::risk::{INCONCLUSIVE, is_inconclusive};

/// A run's log, and the evaluation file that it refers to.
pub(crate) struct Judgement {
    pub(crate) log: RunLog,
    pub(crate) evaluation: Option<(String, String)>,
}

/// Judges a run that needs no further task. The same state and time give the same bytes.
pub(crate) fn judge(contract: &Contract, state: &State, run: &RunProgress, now: &Timestamp) -> Judgement {
    let spent = state.execution.as_ref().map_or(Duration::ZERO, |progress| time_spent(progress, now));
    let runtime = spent.saturating_sub(Duration::from_millis(run.started_after_ms));
    let mut log =
        RunLog::empty(&state.loop_name, run.id.clone(), RunStatus::DryRun, run.started_at.clone(), now.clone());
    log.budget.runtime_minutes = runtime.as_secs_f64() / 60.0;
    log.budget.estimated_usd = run.usd;
    let is_inconclusive = is_inconclusive(contract, run);
    let is_risky = state.execution.as_ref().is_some_and(|progress| is_for_a_human(contract, progress, run));
    let judge = Judge { contract, run, review: opinion(contract, run).ok(), is_inconclusive, is_risky, now };
    match (part_of(contract, &run.subject), &run.work) {
        (Some(_), Some(work)) if work.is_cut_short() => {
            let failure = Failure { kind: "worker-stopped".into(), summary: format!("the worker {}", work.exit) };
            Judgement { log: RunLog { status: RunStatus::Failed, failure: Some(failure), ..log }, evaluation: None }
        }
        (Some(part), Some(work)) => judge.part(part, work, log),
        _ if run.subject == Subject::Goal => judge.goal(contract.goal_basis(state), log),
        _ => Judgement { log, evaluation: None },
    }
}

struct Judge<'a> {
    contract: &'a Contract,
    run: &'a RunProgress,
    review: Option<Review<'a>>,
    is_inconclusive: bool,
    is_risky: bool,
    now: &'a Timestamp,
}

impl Judge<'_> {
    fn part(&self, part: &Part, work: &Turn, mut log: RunLog) -> Judgement {
        let (verdict, reasons, next_action) = match failure_reasons(self.contract, self.run) {
            _ if is_blocked(work) => {
                let why =
                    work.work().and_then(|reply| reply.summary.as_deref()).filter(|summary| !summary.trim().is_empty());
                (
                    Verdict::Blocked,
                    vec![excerpt(why.unwrap_or("the worker gave no reason"), 2000)],
                    ItemAction::AskHuman,
                )
            }
            reasons if reasons.is_empty() => (Verdict::Pass, reasons, ItemAction::Accept),
            reasons if self.asks_for_human() => (Verdict::NeedsHuman, reasons, ItemAction::AskHuman),
            reasons => (Verdict::Fail, reasons, ItemAction::Retry),
        };
        let passed = verdict == Verdict::Pass;
        let summary = self.summarise(&reasons);
        let criterion = |criterion: &PartCriterion| CriterionVerdict {
            id: criterion.id.to_string(),
            verdict: if passed { PassOrFail::Pass } else { PassOrFail::Fail },
            summary: summary.clone(),
        };
        let evaluation = Evaluation {
            api_version: ApiVersion::V2,
            loop_name: log.loop_name.clone(),
            item_id: part.id.to_string(),
            part_definition_sha256: self.contract.part_digest(part.id.as_str()).cloned(),
            evaluator: self.evaluator(&self.contract.verification.evaluator),
            verdict,
            evidence: self.evidence(),
            reasons,
            criteria: Some(part.acceptance_criteria.iter().map(criterion).collect()),
            artifacts: self.run.capture.as_ref().filter(|_| passed).map(|capture| capture.artifacts.clone()),
            next_action: Some(next_action),
        };
        let (evaluator, file) = self.file(&evaluation);
        let Evaluation { item_id, part_definition_sha256, artifacts, .. } = evaluation;
        log.status = verdict.into();
        log.budget.items_attempted = 1;
        log.results = vec![ItemResult { item_id, part_definition_sha256, verdict, summary, evaluator, artifacts }];
        Judgement { log, evaluation: Some(file) }
    }

    fn goal(&self, basis_sha256: Digest, mut log: RunLog) -> Judgement {
        let mut reasons =
            if self.is_risky { risks(self.contract, self.run) } else { failure_reasons(self.contract, self.run) };
        reasons.extend(self.is_inconclusive.then(|| INCONCLUSIVE.into()));
        let summary = self.summarise(&reasons);
        let has_failed = !reasons.is_empty() && !self.asks_for_human();
        let failed = self.run.checks.iter().filter(|check| has_failed && fails_gate(check));
        let mut affected = distinct(failed.flat_map(|check| self.answerable_for(&check.command)));
        if affected.is_empty() && has_failed {
            affected = self.contract.dag().leaves();
        }
        let criterion = |statement: &String| {
            let mut parts = affected.iter().filter_map(|id| self.contract.part(id.as_str()));
            let failed = parts.any(|part| part.goal_criteria.contains(statement));
            let verdict = if failed { PassOrFail::Fail } else { PassOrFail::Pass };
            GoalCriterionVerdict { statement: statement.clone(), verdict, summary: summary.clone() }
        };
        let (verdict, next_action) = if reasons.is_empty() {
            (Verdict::Pass, GoalAction::Complete)
        } else if self.asks_for_human() {
            (Verdict::NeedsHuman, GoalAction::AskHuman)
        } else {
            (Verdict::Fail, GoalAction::ResumeParts)
        };
        let (evaluator, file) = self.file(&GoalEvaluation {
            api_version: ApiVersion::V2,
            loop_name: log.loop_name.clone(),
            basis_sha256: basis_sha256.clone(),
            evaluator: self.evaluator(self.contract.goal_evaluator()),
            verdict,
            criteria: self.contract.goal.acceptance_criteria.iter().map(criterion).collect(),
            evidence: self.evidence(),
            reasons,
            affected_parts: affected.iter().map(ToString::to_string).collect(),
            next_action,
        });
        log.status = verdict.into();
        log.goal_evaluation = Some(GoalResult { verdict, summary, basis_sha256, evaluator });
        Judgement { log, evaluation: Some(file) }
    }

    /// The Parts that own a check or, for one of the Goal's, those with no dependents.
    fn answerable_for(&self, command: &String) -> Vec<&Id> {
        let is_goals = self.contract.verification.commands.contains(command);
        let owns = |part: &&Part| {
            Requirements::of_part(self.contract, part).commands.contains(command)
                && !(is_goals && shares_checks(self.contract, &part.id))
        };
        let owners: Vec<_> = self.contract.parts().iter().filter(owns).map(|part| &part.id).collect();
        if owners.is_empty() { self.contract.dag().leaves() } else { owners }
    }

    fn asks_for_human(&self) -> bool {
        self.is_inconclusive
            || self.is_risky
            || self.review.as_ref().is_some_and(|review| review.opinion == Opinion::NeedsHuman)
    }

    fn summarise(&self, reasons: &[String]) -> String {
        match reasons {
            [] if self.run.checks.is_empty() => "the evaluator passed it".into(),
            [] if !gate_state(self.contract, self.run).on_work().all(CheckResult::passed) => {
                "no check has a new failure".into()
            }
            [] => "every check passed".into(),
            _ => excerpt(&reasons.join("; "), 2000),
        }
    }

    fn evaluator(&self, identity: &str) -> Evaluator {
        Evaluator { identity: identity.into(), context_id: self.run.id.to_string(), evaluated_at: self.now.clone() }
    }

    fn evidence(&self) -> Vec<EvidenceEntry> {
        let Snapshot { commit, tree } = self.run.snapshot();
        let entry = |kind: &str, summary| EvidenceEntry {
            kind: kind.into(),
            summary,
            path: None,
            sha256: None,
            command: None,
            exit_code: None,
        };
        let snapshot = entry(SNAPSHOT_EVIDENCE, format!("tree {tree} of commit {commit}"));
        let review = self.review.iter().map(|review| {
            let critique = excerpt(&review.critique(), 2000);
            let said = if review.is_overruled {
                "`fail`, which a human overruled".into()
            } else {
                format!("`{}`", review.opinion)
            };
            entry(REVIEW_EVIDENCE, format!("{} says {said}: {critique}", review.turn.seat.agent))
        });
        let checks = self.run.checks.iter().map(|check| EvidenceEntry {
            kind: CHECK_EVIDENCE.into(),
            summary: describe_check(check),
            path: Some(check.log.clone()),
            sha256: Some(check.log_sha256.clone()),
            command: (check.variant.is_none() && !check.hidden).then(|| check.command.clone()),
            exit_code: Some(if let Exit::Code(code) = check.exit { Some(code.into()) } else { None }),
        });
        std::iter::once(snapshot).chain(checks).chain(review).collect()
    }

    fn file(&self, evaluation: &impl serde::Serialize) -> (EvaluationRef, (String, String)) {
        let (artifact, text) = (run_file(&self.run.id, "evaluation.json"), pretty(evaluation));
        let sha256 = Digest::of_bytes(text.as_bytes());
        (EvaluationRef { artifact: artifact.clone(), sha256, context_id: self.run.id.to_string() }, (artifact, text))
    }
}
