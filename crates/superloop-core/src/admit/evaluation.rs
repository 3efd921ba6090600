//! The rules for the evaluations and artifacts that back a run's verdicts.

use std::collections::HashSet;

use superloop_protocol::*;

use super::run_log::SKEW;
use super::{Refusal, ensure, refusal};
use crate::Evidence;
use crate::contract::{Contract, Demands};
use crate::text::{repeated, same_role, same_set};

pub(super) fn admit(
    contract: &Contract,
    state: &State,
    log: &RunLog,
    finished_at: &Timestamp,
    evidence: &Evidence,
) -> Result<Option<GoalFindings>, Refusal> {
    let mut rules = Rules { contract, log, finished_at, evidence, offered: HashSet::new() };
    log.results.iter().try_for_each(|result| rules.part(result))?;
    log.goal_evaluation.as_ref().map(|result| rules.goal(state, result)).transpose()
}

struct Rules<'a> {
    contract: &'a Contract,
    log: &'a RunLog,
    finished_at: &'a Timestamp,
    evidence: &'a Evidence,
    /// The identities of the artifacts seen so far in this log.
    offered: HashSet<&'a str>,
}

impl Rules<'_> {
    fn part(&mut self, result: &ItemResult) -> Result<(), Refusal> {
        let (id, path) = (&result.item_id, &result.evaluator.artifact);
        let part = self.contract.part(id).ok_or_else(|| refusal!(Malformed, "no Part is called `{id}`"))?;
        let file = self.evidence.evaluation::<Evaluation>(&result.evaluator)?;
        let agrees = file.loop_name == self.log.loop_name && file.item_id == *id && file.verdict == result.verdict;
        ensure!(agrees, Evidence, "{path} differs from the log in its loop, item or verdict");
        self.attested(&result.evaluator, &file.evaluator, &self.contract.verification.evaluator, &file.evidence)?;
        let current = [&result.part_definition_sha256, &file.part_definition_sha256]
            .iter()
            .all(|digest| digest.as_ref() == self.contract.part_digest(id));
        ensure!(current, Evidence, "the result and {path} must both carry the digest of Part `{id}`");
        if result.verdict != Verdict::Pass {
            return Ok(());
        }

        meets(path, &file.evidence, Demands::of_part(self.contract, part))?;
        let criteria = file.criteria.as_deref().unwrap_or_default();
        let all_pass = criteria.iter().all(|criterion| criterion.verdict == PassOrFail::Pass)
            && same_set(criteria.iter().map(|c| c.id.as_str()), part.acceptance_criteria.iter().map(|c| c.id.as_str()));
        ensure!(all_pass, Evidence, "{path} must pass each criterion of Part `{id}`, once");
        let artifacts = result.artifacts.as_deref().unwrap_or_default();
        let as_expected = same_set(artifacts, file.artifacts.iter().flatten())
            && same_set(artifacts.iter().map(|a| a.id.as_str()), part.expected_artifacts.iter().map(|a| a.id.as_str()));
        ensure!(as_expected, Evidence, "the result and {path} must both bind exactly the artifacts of Part `{id}`");
        for Artifact { reference, sha256, .. } in artifacts {
            let identity = self.evidence.identify(reference, sha256)?;
            let fresh = self.offered.insert(identity) && !self.evidence.accepted.contains(identity);
            ensure!(fresh, Evidence, "{reference} is already an artifact; each needs a file of its own");
        }
        Ok(())
    }

    fn goal(&self, state: &State, result: &GoalResult) -> Result<GoalFindings, Refusal> {
        let path = &result.evaluator.artifact;
        let file = self.evidence.evaluation::<GoalEvaluation>(&result.evaluator)?.into_inner();
        let agrees = file.loop_name == self.log.loop_name
            && file.verdict == result.verdict
            && file.basis_sha256 == result.basis_sha256;
        ensure!(agrees, Evidence, "{path} differs from the log in its loop, verdict or basis");
        self.attested(&result.evaluator, &file.evaluator, self.contract.goal_evaluator(), &file.evidence)?;
        let complete = same_set(file.criteria.iter().map(|c| &c.statement), &self.contract.goal.acceptance_criteria);
        ensure!(complete, Evidence, "{path} must judge each Goal criterion, once");
        let basis = self.contract.goal_basis(state);
        ensure!(file.basis_sha256 == basis, Evidence, "{path} is about another state; the basis is now {basis}");

        let known = |id: &String| self.contract.part(id).ok_or_else(|| refusal!(Evidence, "no Part is called `{id}`"));
        let affected = file.affected_parts.iter().map(known).collect::<Result<Vec<_>, _>>()?;
        let failed: Vec<_> =
            file.criteria.iter().filter(|c| c.verdict == PassOrFail::Fail).map(|c| &c.statement).collect();
        let claims = |part: &Part, criterion: &String| part.goal_criteria.contains(criterion);
        let consistent = match (file.verdict, file.next_action) {
            (Verdict::Pass, GoalAction::Complete) => {
                meets(path, &file.evidence, Demands::of_goal(self.contract))?;
                failed.is_empty() && affected.is_empty()
            }
            (Verdict::Fail, GoalAction::Retry | GoalAction::ResumeParts) => {
                !failed.is_empty()
                    && failed.iter().all(|criterion| affected.iter().any(|part| claims(part, criterion)))
                    && affected.iter().all(|part| failed.iter().any(|criterion| claims(part, criterion)))
            }
            (Verdict::Blocked | Verdict::NeedsHuman, GoalAction::AskHuman) => true,
            _ => false,
        };
        ensure!(consistent, Evidence, "in {path}, criteria, affected Parts and next action do not fit the verdict");
        Ok(GoalFindings { evaluated_at: file.evaluator.evaluated_at, affected_parts: file.affected_parts })
    }

    fn attested(
        &self,
        file: &EvaluationRef,
        by: &Evaluator,
        role: &str,
        entries: &[EvidenceEntry],
    ) -> Result<(), Refusal> {
        let path = &file.artifact;
        ensure!(by.context_id == file.context_id, Evidence, "{path} differs from the log in its `contextId`");
        ensure!(same_role(&by.identity, role), Evidence, "{path} is by `{}`, not by `{role}`", by.identity);
        let during_run = self.log.started_at.millis() - SKEW..=self.finished_at.millis() + SKEW;
        ensure!(during_run.contains(&by.evaluated_at.millis()), Evidence, "{path} was not evaluated during the run");
        match repeated(entries.iter().filter_map(|entry| entry.command.as_ref())) {
            Some(command) => Err(refusal!(Evidence, "{path} reports {command:?} twice")),
            None => Ok(()),
        }
    }
}

fn meets(path: &str, entries: &[EvidenceEntry], demands: Demands<'_>) -> Result<(), Refusal> {
    for kind in demands.evidence {
        ensure!(entries.iter().any(|entry| entry.kind == kind.as_str()), Evidence, "{path} lacks `{kind}` evidence");
    }
    for command in demands.commands {
        let passed =
            |entry: &EvidenceEntry| entry.command.as_ref() == Some(command) && entry.exit_code == Some(Some(0));
        ensure!(entries.iter().any(passed), Evidence, "{path} does not show {command:?} exiting with 0");
    }
    Ok(())
}
