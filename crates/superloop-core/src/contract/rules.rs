//! What a contract must obey beyond its schema.

mod managed;

use std::collections::HashSet;

use serde_json::json;
use superloop_protocol::{
    Budgets, Condition, Digest, Document, Executor, ExpectedArtifact, Goal, GoalContract, Handoff, HumanGates, Id,
    Isolation, LoopSpec, Output, Part, PartCriterion, Permission, Persistence, Problem, PromotionMode, Provenance,
    Risk, Runner, Runtime, Safeguards, Safety, Stance, WorkPlan, Worktree, to_value,
};

use super::cron::Cadence;
use super::dag::Dag;
use super::permissions::actions;
use super::requirements::{CHECK_EVIDENCE, Requirements};
use crate::base::globs::{Globs, invalid_name_glob};
use crate::base::refusal::require;
use crate::base::text::{distinct, is_safe_path, repeated, same_role, same_set};

/// Evidence that only a command can give.
const EXECUTABLE: [&str; 6] = ["tests", "typecheck", "lint", "build", "security-check", "dom-check"];

pub(crate) fn check(spec: &Document<LoopSpec>) -> Vec<Problem> {
    let mut rules = Rules { spec, problems: Vec::new() };
    rules.handoff();
    rules.operation();
    rules.persistence();
    rules.human_gates();
    rules.demands("/verification", Requirements::of_loop(spec));
    rules.evolution();
    rules.goal_contract();
    rules.provenance();
    rules.work_plan();
    rules.execution();
    rules.problems
}

pub(crate) fn warnings(spec: &LoopSpec) -> Vec<Problem> {
    let LoopSpec { goal, handoff, verification, schedule, runner, outputs, work_plan, .. } = spec;
    let mut warnings = Vec::new();
    let is_wary = verification.default_stance != Stance::Neutral;
    require!(warnings, is_wary, "/verification/defaultStance", "`assume-broken` catches more than `neutral`");
    let is_idle = handoff.worktree.as_ref().is_some_and(|worktree| worktree.enabled)
        && !matches!(handoff.isolation, Isolation::Worktree | Isolation::Branch);
    require!(warnings, !is_idle, "/handoff/worktree", "has no effect under isolation `{}`", handoff.isolation);
    let is_idle = runner.as_ref().is_some_and(|runner| runner.executor == Executor::DryRun && runner.command.is_some());
    require!(warnings, !is_idle, "/runner/command", "is never run by the executor `dry-run`");
    let is_possible = !outputs.contains(&Output::PullRequest) || handoff.permissions.contains(&Permission::OpenPr);
    require!(warnings, is_possible, "/outputs", "`pull-request` needs the permission `open-pr`");
    let is_ambiguous = work_plan.is_some() && repeated(&goal.acceptance_criteria).is_some();
    require!(
        warnings,
        !is_ambiguous,
        "/goal/acceptanceCriteria",
        "repeats a criterion, so the Goal Gate can never pass"
    );
    let has_empty = verification.commands.iter().any(String::is_empty);
    require!(warnings, !has_empty, "/verification/commands", "has an empty command, so nothing can ever pass");
    if let (Runtime::Cron | Runtime::Custom, Err(fault)) = (schedule.runtime, Cadence::of(schedule)) {
        warnings.push(Problem::new("/schedule", format!("`loopd` will never start this loop: {}", fault.advice)));
    }
    warnings
}

/// Where the short form of a goal differs from the full one.
pub(crate) fn disagreements(goal: &Goal, full: &GoalContract) -> Vec<Problem> {
    let mut problems = Vec::new();
    let same_objective = goal.objective == full.objective.statement;
    require!(problems, same_objective, "/goal/objective", "must equal the goal contract's statement");
    let statements = full.acceptance_criteria.iter().map(|criterion| &criterion.statement);
    let texts = |conditions: &[Condition]| conditions.iter().map(|c| c.condition.clone()).collect();
    for (key, short, long) in [
        ("acceptanceCriteria", &goal.acceptance_criteria, statements.cloned().collect::<Vec<_>>()),
        ("stopConditions", &goal.stop_conditions, texts(&full.stop_conditions)),
        ("blockedConditions", &goal.blocked_conditions, texts(&full.blocked_conditions)),
    ] {
        require!(problems, same_set(short, &long), format!("/goal/{key}"), "must be the goal contract's, once each");
    }
    problems
}

pub(crate) fn nonstandard_layout(spec: &LoopSpec) -> Option<Problem> {
    let standard = to_value(&Persistence::standard(&spec.metadata.name, spec.evolving().is_some()));
    let declared = to_value(&spec.persistence);
    let (key, path) = standard.as_object()?.iter().find(|(key, path)| declared[key] != **path)?;
    Some(Problem::new(format!("/persistence/{key}"), format!("must be {path} in a loop that is to be approved")))
}

pub(crate) fn dag_of(parts: &[Part]) -> Dag<'_> {
    Dag::new(parts.iter().map(|part| (&part.id, &part.depends_on[..])))
}

struct Rules<'a> {
    spec: &'a Document<LoopSpec>,
    problems: Vec<Problem>,
}

impl Rules<'_> {
    fn push(&mut self, problem: Problem) {
        self.problems.push(problem);
    }

    /// Whether `role` is neither the worker nor the task evaluator.
    fn is_third_party(&self, role: &str) -> bool {
        !same_role(role, &self.spec.handoff.worker) && !same_role(role, &self.spec.verification.evaluator)
    }

    fn handoff(&mut self) {
        use Permission::*;
        let Handoff { worker, isolation, worktree, permissions, .. } = &self.spec.handoff;
        let independent = !same_role(worker, &self.spec.verification.evaluator);
        require!(self, independent, "/verification/evaluator", "must not be the worker, `{worker}`");

        for (i, permission) in permissions.iter().enumerate() {
            let harmless = [ReadRepo, ReadLocalFiles, ReadApprovedSources, RunTests, RunApprovedTools];
            let allowed = *isolation != Isolation::None || harmless.contains(permission);
            let at = format!("/handoff/permissions/{i}");
            require!(self, allowed, at, "`{permission}` needs an isolation other than `none`");
        }
        let Some(Worktree { enabled, branch_prefix }) = worktree else {
            let unneeded = !matches!(isolation, Isolation::Worktree | Isolation::Branch);
            require!(self, unneeded, "/handoff/isolation", "`{isolation}` needs a `worktree` block");
            return;
        };
        let as_needed = *enabled || *isolation != Isolation::Worktree;
        require!(self, as_needed, "/handoff/worktree/enabled", "must be true under isolation `worktree`");
        let valid = is_word(branch_prefix, "._/-")
            && !branch_prefix.contains(char::is_uppercase)
            && !branch_prefix.contains("..");
        let at = "/handoff/worktree/branchPrefix";
        require!(self, valid, at, "{branch_prefix:?} must match ^[a-z0-9][a-z0-9._/-]*$, without `..`");
    }

    fn operation(&mut self) {
        let LoopSpec { discovery, schedule, safety: Safety { budgets, .. }, runner, .. } = &**self.spec;
        let Budgets { max_items_per_run: items, max_runtime_minutes: minutes, .. } = *budgets;
        let at = "/discovery/maxItemsPerRun";
        require!(self, discovery.max_items_per_run <= items, at, "exceeds the budget of {items} items");
        let at = "/schedule/timeoutMinutes";
        require!(self, schedule.timeout_minutes <= minutes, at, "exceeds the budget of {minutes} minutes");
        let consistent = schedule.cadence != "manual" || schedule.runtime == Runtime::Manual;
        require!(self, consistent, "/schedule/runtime", "must be `manual`, as the cadence is");
        let (group, at) = (&schedule.concurrency.group, "/schedule/concurrency/group");
        require!(self, is_word(group, "._-"), at, "{group:?} must match ^[A-Za-z0-9][A-Za-z0-9._-]*$");

        let Some(Runner { executor, command, working_directory, .. }) = runner else { return };
        let runnable = *executor != Executor::Command || command.is_some();
        require!(self, runnable, "/runner", "the executor `command` needs a `command`");
        let at = "/runner/workingDirectory";
        require!(self, is_safe_path(working_directory), at, "must be a relative path without `..`");
    }

    fn persistence(&mut self) {
        let root = format!("{}/{}/", Persistence::LOOPS, self.spec.metadata.name);
        for (key, path) in self.spec.value()["persistence"].as_object().into_iter().flatten() {
            let path = path.as_str().unwrap_or_default();
            let inside = is_safe_path(path) && path.replace('\\', "/").starts_with(&root);
            require!(self, inside, format!("/persistence/{key}"), "{path:?} must lie under {root}");
        }
    }

    fn human_gates(&mut self) {
        let HumanGates { auto_allowed, needs_review, human_only } = &self.spec.safety.human_gates;
        for action in distinct(actions(self.spec).filter(|action| action.is_outward).map(|action| action.id)) {
            let gated = human_only.iter().any(|id| id.as_str() == action);
            require!(self, gated, "/safety/humanGates/humanOnly", "must list `{action}`, which the loop may do");
        }
        let mut seen = HashSet::new();
        for action in auto_allowed.iter().chain(needs_review).chain(human_only) {
            require!(self, seen.insert(action), "/safety/humanGates", "`{action}` is in two lists; keep one");
        }
    }

    fn demands(&mut self, at: &str, demands: Requirements<'_>) {
        let managed = self.spec.execution.is_some();
        for kind in demands.evidence.iter().map(Id::as_str) {
            let obtainable =
                !demands.commands.is_empty() || !(EXECUTABLE.contains(&kind) || managed && kind == CHECK_EVIDENCE);
            require!(self, obtainable, format!("{at}/commands"), "`{kind}` evidence needs a command");
            if managed {
                self.observable(at, kind);
            }
        }
    }

    fn evolution(&mut self) {
        let Some(evolution) = self.spec.evolving() else { return };
        let Persistence { strategy_path, experiment_dir, .. } = &self.spec.persistence;
        let stored = strategy_path.is_some() && experiment_dir.is_some();
        require!(self, stored, "/persistence", "evolution needs `strategyPath` and `experimentDir`");
        let independent = self.is_third_party(&evolution.evaluator.name);
        require!(self, independent, "/evolution/evaluator/name", "must differ from worker and task evaluator");
        let safe = evolution.promotion.mode != PromotionMode::Automatic || self.spec.metadata.risk == Some(Risk::Low);
        require!(self, safe, "/evolution/promotion/mode", "`automatic` needs `metadata.risk: low`");
    }

    fn goal_contract(&mut self) {
        let LoopSpec { goal, goal_contract: Some(full), verification, .. } = &**self.spec else { return };
        self.problems.extend(disagreements(goal, full));
        for kind in full.acceptance_criteria.iter().flat_map(|criterion| &criterion.evidence) {
            let (required, at) = (verification.required_evidence.contains(kind), "/verification/requiredEvidence");
            require!(self, required, at, "must list `{kind}`, which a Goal criterion needs");
        }
    }

    fn provenance(&mut self) {
        let Some(Provenance { proposal, decision }) = &self.spec.metadata.provenance else { return };
        let mut candidate = self.spec.value().clone();
        let goal = candidate.as_object_mut().and_then(|spec| spec.remove("goalContract"));
        candidate["metadata"].as_object_mut().and_then(|metadata| metadata.remove("provenance"));
        let decided = json!({
            "apiVersion": self.spec.api_version,
            "kind": "LoopProposalDecision",
            "proposalId": proposal.id,
            "proposalRevision": proposal.revision,
            "proposalSha256": proposal.sha256,
            "decision": decision.outcome,
            "actorType": decision.actor_type,
            "actor": decision.actor,
            "decidedAt": decision.decided_at,
            "reason": decision.reason,
            "requestedChanges": [],
        });
        require!(self, goal.is_some(), "/metadata/provenance", "needs a `goalContract`");
        for (key, value, approved) in [
            ("proposal/goalContractSha256", goal, &proposal.goal_contract_sha256),
            ("proposal/candidateLoopSha256", Some(candidate), &proposal.candidate_loop_sha256),
            ("decision/sha256", Some(decided), &decision.sha256),
        ] {
            let intact = value.is_none_or(|value| Digest::of_value(&value) == *approved);
            let at = format!("/metadata/provenance/{key}");
            require!(self, intact, at, "does not match: this was edited after approval; compile it again");
        }
        self.problems.extend(nonstandard_layout(self.spec));
    }

    fn work_plan(&mut self) {
        let LoopSpec { goal, discovery, safety, verification, work_plan, .. } = &**self.spec;
        let Some(WorkPlan { parts, completion, max_parts_per_run, .. }) = work_plan else { return };
        self.problems.extend(dag_of(parts).problems("/workPlan/parts", "dependsOn"));
        let (mut criteria, mut artifacts) = (HashSet::new(), HashSet::new());
        for (i, part) in parts.iter().enumerate() {
            let at = format!("/workPlan/parts/{i}");
            let demands = Requirements::of_part(self.spec, part);
            if part.verification.is_some() {
                self.demands(&format!("{at}/verification"), demands);
            }
            for (j, text) in part.goal_criteria.iter().enumerate() {
                let at = format!("{at}/goalCriteria/{j}");
                require!(self, goal.acceptance_criteria.contains(text), at, "{text:?} is not a Goal criterion");
            }
            for (j, PartCriterion { id, evidence, .. }) in part.acceptance_criteria.iter().enumerate() {
                let at = format!("{at}/acceptanceCriteria/{j}");
                require!(self, criteria.insert(id), &at, "`{id}` is the id of an earlier criterion");
                for kind in evidence {
                    require!(self, demands.evidence.contains(kind), &at, "the Part does not require `{kind}` evidence");
                }
            }
            for (j, ExpectedArtifact { id, .. }) in part.expected_artifacts.iter().enumerate() {
                let at = format!("{at}/expectedArtifacts/{j}");
                require!(self, artifacts.insert(id), at, "`{id}` is the id of an earlier artifact");
            }
        }
        for (i, text) in goal.acceptance_criteria.iter().enumerate() {
            let claimed = parts.iter().any(|part| part.goal_criteria.contains(text));
            require!(self, claimed, format!("/goal/acceptanceCriteria/{i}"), "no Part lists this in `goalCriteria`");
        }
        let cap = discovery.max_items_per_run.min(safety.budgets.max_items_per_run);
        require!(self, *max_parts_per_run <= cap, "/workPlan/maxPartsPerRun", "exceeds `maxItemsPerRun`, {cap}");

        let at = "/workPlan/completion";
        self.demands(at, Requirements::of_goal(self.spec));
        let independent = self.is_third_party(&completion.evaluator);
        require!(self, independent, format!("{at}/evaluator"), "must differ from worker and task evaluator");
        for kind in &verification.required_evidence {
            let kept = completion.required_evidence.contains(kind);
            require!(self, kept, format!("{at}/requiredEvidence"), "must include the loop's `{kind}`");
        }
        for command in &verification.commands {
            let kept = completion.commands.contains(command);
            require!(self, kept, format!("{at}/commands"), "must include the loop's {command:?}");
        }
    }
}

/// Letters and digits, with `punctuation` allowed after the first.
fn is_word(text: &str, punctuation: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// Reports invalid globs. `at` is the pointer to the `safeguards`.
pub(crate) fn invalid_globs(copy: &[String], safeguards: &Safeguards, at: &str) -> Vec<Problem> {
    let Safeguards { hide, protect, allow_edit, impact, .. } = safeguards;
    let lists = [
        ("copy", copy),
        ("hide", hide),
        ("protect", protect),
        ("allowEdit", allow_edit),
        ("impact/wide", &impact.wide),
        ("impact/critical", &impact.critical),
    ];
    let globs = lists
        .into_iter()
        .flat_map(|(key, globs)| globs.iter().zip(0..).map(move |(glob, i)| (format!("{at}/{key}/{i}"), glob)));
    let of_names =
        invalid_name_glob(&safeguards.known_failures).map(|why| Problem::new(format!("{at}/knownFailures"), why));
    globs.filter_map(|(place, glob)| Some(Problem::new(place, Globs::new([glob], "").err()?))).chain(of_names).collect()
}
