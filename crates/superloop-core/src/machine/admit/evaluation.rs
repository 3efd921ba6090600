//! The rules for the evaluations and artifacts that back a run's verdicts.

use std::collections::HashSet;

use superloop_protocol::{
    Evaluation, EvaluationRef, Evaluator, EvidenceEntry, GoalAction, GoalEvaluation, GoalResult, ItemResult, Part,
    PassOrFail, Problem, RunLog, State, Timestamp, Verdict,
};

use crate::base::refusal::{Refusal, refusal};
use crate::base::text::{repeated, same_role, same_set};
use crate::contract::attribution::SKEW;
use crate::contract::document::Contract;
use crate::contract::requirements::Requirements;
use crate::machine::evidence::Evidence;
use crate::verdict::run_gate::gate_state;

/// Adds to `problems` all that is wrong with the evidence, and returns any Goal evaluation.
pub(super) fn admit(
    contract: &Contract,
    state: &State,
    log: &RunLog,
    finished_at: &Timestamp,
    evidence: &Evidence,
    problems: &mut Vec<Problem>,
) -> Option<GoalEvaluation> {
    let run = state.execution.as_ref().and_then(|progress| progress.open_run(&log.run_id));
    let gate = run.map(|run| gate_state(contract, run));
    let partly_red = gate.iter().flat_map(|gate| gate.on_work().filter(|check| gate.may_stay_red(check)));
    let partly_red = partly_red.map(|check| &check.command).collect();
    let mut rules = Rules {
        contract,
        log,
        finished_at,
        evidence,
        partly_red,
        offered: HashSet::new(),
        at: String::new(),
        problems,
    };
    for (i, result) in log.results.iter().enumerate() {
        rules.at = format!("/results/{i}");
        rules.try_to(|rules| rules.item(result));
    }
    rules.at = "/goalEvaluation".into();
    let goal = log.goal_evaluation.as_ref().filter(|_| contract.is_finite())?;
    rules.try_to(|rules| rules.goal(state, goal))
}

/// How a Goal evaluation's criteria, affected Parts and next action fail to fit its verdict.
pub(super) fn inconsistency(contract: &Contract, file: &GoalEvaluation) -> Option<Problem> {
    let problem = |message: String| Some(Problem::new("/goalEvaluation", message));
    if let Some(id) = file.affected_parts.iter().find(|id| contract.part(id).is_none()) {
        return problem(format!("its `affectedParts` has `{id}`, which is not a Part"));
    }
    let affected: Vec<_> = file.affected_parts.iter().filter_map(|id| contract.part(id)).collect();
    let failed: Vec<_> = file.criteria.iter().filter(|c| c.verdict == PassOrFail::Fail).map(|c| &c.statement).collect();
    let claims = |part: &Part, criterion: &String| part.goal_criteria.contains(criterion);
    let (fits, needs) = match file.verdict {
        Verdict::Pass => (
            file.next_action == GoalAction::Complete && failed.is_empty() && affected.is_empty(),
            "`nextAction: complete`, every criterion passed and no affected Parts",
        ),
        Verdict::Fail => (
            matches!(file.next_action, GoalAction::Retry | GoalAction::ResumeParts)
                && !failed.is_empty()
                && failed.iter().all(|criterion| affected.iter().any(|part| claims(part, criterion)))
                && affected.iter().all(|part| failed.iter().any(|criterion| claims(part, criterion))),
            "`nextAction: retry` or `resume-parts`, a failed criterion, and affected Parts that claim the failed ones",
        ),
        Verdict::Blocked | Verdict::NeedsHuman => (file.next_action == GoalAction::AskHuman, "`nextAction: ask-human`"),
    };
    problem(format!("the verdict `{}` needs {needs}", file.verdict)).filter(|_| !fits)
}

struct Rules<'a> {
    contract: &'a Contract,
    log: &'a RunLog,
    finished_at: &'a Timestamp,
    evidence: &'a Evidence,
    /// The checks that the engine saw fail only in tests that may keep failing.
    partly_red: Vec<&'a String>,
    /// The identities of the artifacts seen so far in this log.
    offered: HashSet<&'a str>,
    /// The place in the log whose evidence is being looked at.
    at: String,
    problems: &'a mut Vec<Problem>,
}

macro_rules! expect {
    ($rules:ident, $holds:expr, $($message:tt)+) => {{
        let problems = &mut *$rules.problems;
        $crate::base::refusal::require!(problems, $holds, &$rules.at, $($message)+);
    }};
}

impl Rules<'_> {
    fn try_to<T>(&mut self, look: impl FnOnce(&mut Self) -> Result<T, Refusal>) -> Option<T> {
        look(self).map_err(|refusal| self.problems.push(Problem::new(&self.at, refusal.to_string()))).ok()
    }

    fn item(&mut self, result: &ItemResult) -> Result<(), Refusal> {
        let (contract, id, path) = (self.contract, &result.item_id, &result.evaluator.artifact);
        let file = self.evidence.source(path, &result.evaluator.sha256)?.lax().parse::<Evaluation>()?;
        expect!(self, file.loop_name == self.log.loop_name, "{path} is about the loop `{}`", file.loop_name);
        expect!(self, file.item_id == *id, "{path} is about `{}`, not `{id}`", file.item_id);
        expect!(self, file.verdict == result.verdict, "{path} says `{}`, not `{}`", file.verdict, result.verdict);
        self.attested(&result.evaluator, &file.evaluator, &contract.verification.evaluator, &file.evidence);
        let passed = result.verdict == Verdict::Pass;
        if !contract.is_finite() {
            self.meets(path, &file.evidence, passed.then(|| Requirements::of_loop(contract)));
            return Ok(());
        }

        let part = contract.part(id).zip(contract.part_digest(id));
        let (part, digest) = part.ok_or_else(|| refusal!(Malformed, "no Part is called `{id}`"))?;
        let current =
            [&result.part_definition_sha256, &file.part_definition_sha256].iter().all(|d| d.as_ref() == Some(digest));
        expect!(self, current, "the result and {path} must both have the `partDefinitionSha256` {digest}");
        self.meets(path, &file.evidence, passed.then(|| Requirements::of_part(contract, part)));
        if passed {
            self.delivered(part, result, &file);
        }
        Ok(())
    }

    fn delivered(&mut self, part: &Part, result: &ItemResult, file: &Evaluation) {
        let (path, criteria) = (&result.evaluator.artifact, file.criteria.as_deref().unwrap_or_default());
        let ids: Vec<_> = part.acceptance_criteria.iter().map(|criterion| criterion.id.as_str()).collect();
        let all_pass = criteria.iter().all(|criterion| criterion.verdict == PassOrFail::Pass)
            && same_set(criteria.iter().map(|criterion| criterion.id.as_str()), ids.iter().copied());
        expect!(self, all_pass, "the `criteria` of {path} must pass each of {ids:?}, once");

        let artifacts = result.artifacts.as_deref().unwrap_or_default();
        let ids: Vec<_> = part.expected_artifacts.iter().map(|artifact| artifact.id.as_str()).collect();
        let as_expected = same_set(artifacts, file.artifacts.iter().flatten())
            && same_set(artifacts.iter().map(|artifact| artifact.id.as_str()), ids.iter().copied());
        expect!(self, as_expected, "the result and {path} must both bind exactly the `artifacts` {ids:?}");
        for artifact in artifacts {
            let Some(identity) = self.try_to(|rules| rules.evidence.identify(artifact)) else { continue };
            let fresh = self.offered.insert(identity) && !self.evidence.accepted.contains(identity);
            expect!(self, fresh, "{} is already an artifact; each needs a file of its own", artifact.reference);
        }
    }

    fn goal(&mut self, state: &State, result: &GoalResult) -> Result<GoalEvaluation, Refusal> {
        let (contract, path) = (self.contract, &result.evaluator.artifact);
        let file = self.evidence.source(path, &result.evaluator.sha256)?.parse::<GoalEvaluation>()?.into_inner();
        expect!(self, file.loop_name == self.log.loop_name, "{path} is about the loop `{}`", file.loop_name);
        expect!(self, file.verdict == result.verdict, "{path} says `{}`, not `{}`", file.verdict, result.verdict);
        self.attested(&result.evaluator, &file.evaluator, contract.goal_evaluator(), &file.evidence);
        let complete = same_set(file.criteria.iter().map(|c| &c.statement), &contract.goal.acceptance_criteria);
        expect!(self, complete, "{path} must judge each of the Goal's `acceptanceCriteria`, once");
        let basis = contract.goal_basis(state);
        let is_current = file.basis_sha256 == basis && result.basis_sha256 == basis;
        expect!(self, is_current, "the log and {path} must both have the `basisSha256` {basis}");
        self.meets(path, &file.evidence, (file.verdict == Verdict::Pass).then(|| Requirements::of_goal(contract)));
        Ok(file)
    }

    fn attested(&mut self, file: &EvaluationRef, by: &Evaluator, role: &str, entries: &[EvidenceEntry]) {
        let (path, Evaluator { identity, context_id, evaluated_at }) = (&file.artifact, by);
        expect!(
            self,
            *context_id == file.context_id,
            "{path} has the `contextId` {context_id:?}, not {:?}",
            file.context_id
        );
        expect!(self, same_role(identity, role), "{path} is by `{identity}`, not by `{role}`");
        let during_run = self.log.started_at.millis() - SKEW..=self.finished_at.millis() + SKEW;
        expect!(
            self,
            during_run.contains(&evaluated_at.millis()),
            "{path} was evaluated at {evaluated_at}, outside the run"
        );
        let twice = repeated(entries.iter().filter_map(|entry| entry.command.as_deref()));
        expect!(self, twice.is_none(), "{path} reports {:?} twice", twice.unwrap_or_default());
    }

    fn meets(&mut self, path: &str, entries: &[EvidenceEntry], demands: Option<Requirements<'_>>) {
        let Some(Requirements { evidence, commands }) = demands else { return };
        for kind in evidence {
            expect!(self, entries.iter().any(|entry| entry.kind == kind.as_str()), "{path} lacks `{kind}` evidence");
        }
        for command in commands {
            let passed =
                |entry: &EvidenceEntry| entry.command.as_ref() == Some(command) && entry.exit_code == Some(Some(0));
            expect!(
                self,
                entries.iter().any(passed) || self.partly_red.contains(&command),
                "{path} does not show {command:?} with `exitCode` 0"
            );
        }
    }
}
