//! The instructions that every adapter draws on.

use std::fmt::Display;

use superloop_core::Contract;
use superloop_core::internal::printable;
use superloop_protocol::{Condition, Envelope, GoalContract, Id, LoopSpec, Part, Persistence, WorkPlan};

use super::samples;

/// Replaces each `«key»`, in one pass: a value is never searched for keys.
pub(super) fn fill(template: &str, values: &[(&str, String)]) -> String {
    let value = |key| values.iter().find(|(known, _)| *known == key).map_or(key, |(_, value)| value.as_str());
    template.split(['«', '»']).enumerate().map(|(i, piece)| if i % 2 == 0 { piece } else { value(piece) }).collect()
}

pub(super) struct Role<'a> {
    pub(super) kind: &'static str,
    pub(super) identity: &'a str,
    pub(super) prompt: String,
}

pub(super) struct Pages<'a> {
    contract: &'a Contract,
    values: Vec<(&'static str, String)>,
}

impl<'a> Pages<'a> {
    pub(super) fn of(contract: &'a Contract) -> Self {
        let LoopSpec { metadata, handoff, verification, safety, discovery, work_plan, .. } = &***contract;
        let dir = format!("{}/{}", Persistence::LOOPS, metadata.name);
        let sources = discovery.sources.iter().map(|source| format!("{}: {}", source.kind, source.description));
        let worktree =
            handoff.worktree.iter().map(|worktree| format!(", on a branch under `{}`", worktree.branch_prefix));
        let mut values = vec![
            ("name", metadata.name.to_string()),
            ("dir", dir),
            ("goal", [goal(contract)].into_iter().chain(work_plan.iter().map(|plan| parts(contract, plan))).collect()),
            ("worker", text(&handoff.worker)),
            ("evaluator", text(&verification.evaluator)),
            ("goal evaluator", work_plan.iter().map(|plan| text(&plan.completion.evaluator)).collect()),
            ("prompt", text(&handoff.prompt)),
            ("permissions", words(&handoff.permissions)),
            ("isolation", format!("`{}`{}", handoff.isolation, worktree.collect::<String>())),
            ("human only", words(&safety.human_gates.human_only)),
            ("needs review", words(&safety.human_gates.needs_review)),
            ("stance", verification.default_stance.to_string()),
            ("envelope", envelope(&verification.required_evidence, &verification.commands)),
            ("sources", list(sources)),
            ("ranking", text(&discovery.ranking.strategy)),
            ("run log", samples::run_log(contract)),
            ("evaluation", samples::evaluation(contract)),
            ("goal evaluation", samples::goal_evaluation(contract)),
            ("goal result", samples::goal_result()),
        ];
        let (finite, evolves) = (contract.is_finite(), contract.evolving().is_some());
        for (key, applies, template) in [
            ("choose", finite, include_str!("choose-parts.md")),
            ("choose", !finite, include_str!("choose-items.md")),
            ("goal gate", finite, include_str!("goal-gate.md")),
            ("evolution", evolves, include_str!("evolution.md")),
            (
                "strategy",
                evolves,
                "Follow the `instructions` in `«dir»/strategy.json`. That file is read-only to you.\n\n",
            ),
        ] {
            values.extend(applies.then(|| (key, fill(template, &values))));
        }
        values.extend(["goal gate", "evolution", "strategy"].map(|otherwise| (otherwise, String::new())));
        Self { contract, values }
    }

    pub(super) fn executor(&self) -> String {
        fill(include_str!("executor.md"), &self.values)
    }

    pub(super) fn advisor(&self) -> String {
        fill(include_str!("advisor.md"), &self.values)
    }

    pub(super) fn roles(&self) -> Vec<Role<'a>> {
        let LoopSpec { handoff, verification, work_plan, .. } = &***self.contract;
        let role = |kind, identity, template| Role { kind, identity, prompt: fill(template, &self.values) };
        let of_goal = work_plan
            .iter()
            .map(|plan| role("goal-evaluator", &plan.completion.evaluator, include_str!("goal-evaluator.md")));
        let roles = [
            role("worker", &handoff.worker, include_str!("worker.md")),
            role("evaluator", &verification.evaluator, include_str!("evaluator.md")),
        ];
        roles.into_iter().chain(of_goal).collect()
    }
}

/// Indented after its first line, a contract's text can open no heading or block of its own.
fn text(text: &str) -> String {
    printable(text.trim()).replace('\n', "\n      ")
}

fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().map(|item| format!("- {}\n", text(item.as_ref()))).collect()
}

fn words(words: &[impl Display]) -> String {
    if words.is_empty() {
        "none".into()
    } else {
        words.iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
    }
}

fn envelope(evidence: &[Id], commands: &[String]) -> String {
    let commands = commands.iter().map(|command| format!("Command that must exit with 0: `` {command} ``"));
    list([format!("Evidence of each type: {}", words(evidence))].into_iter().chain(commands))
}

fn goal(LoopSpec { goal, goal_contract, .. }: &LoopSpec) -> String {
    let section = |title: &str, items: Vec<String>| format!("\n{title}:\n\n{}", list(items));
    let conditions =
        |conditions: &[Condition]| conditions.iter().map(|c| format!("{}: {}", c.id, c.condition)).collect();
    let sections = match goal_contract {
        None => vec![
            section("Acceptance criteria", goal.acceptance_criteria.clone()),
            section("Stop when", goal.stop_conditions.clone()),
            section("Blocked when", goal.blocked_conditions.clone()),
        ],
        Some(GoalContract { objective, acceptance_criteria, non_goals, stop_conditions, blocked_conditions }) => {
            let criteria =
                acceptance_criteria.iter().map(|c| criterion(&c.id, &c.statement, &c.evidence, &c.pass_condition));
            vec![
                section(
                    &objective.id,
                    vec![format!("Outcome: {}", objective.outcome), format!("Measured by: {}", objective.measurement)],
                ),
                section("Acceptance criteria", criteria.collect()),
                section("Not goals", conditions(non_goals)),
                section("Stop when", conditions(stop_conditions)),
                section("Blocked when", conditions(blocked_conditions)),
            ]
        }
    };
    format!("## Goal\n\nObjective: {}\n{}", text(&goal.objective), sections.concat())
}

fn criterion(id: &str, statement: &str, evidence: &[Id], pass_condition: &str) -> String {
    format!("{id}: {statement} (evidence: {}; passes when: {pass_condition})", words(evidence))
}

fn parts(contract: &Contract, WorkPlan { parts, completion: gate, max_parts_per_run, .. }: &WorkPlan) -> String {
    let part = |part: &Part| {
        let criteria = part
            .acceptance_criteria
            .iter()
            .map(|c| criterion(c.id.as_str(), &c.statement, &c.evidence, &c.pass_condition));
        let facts = [
            format!("Title: {}", part.title),
            format!("Objective: {}", part.objective),
            format!("Depends on: {}", words(&part.depends_on)),
        ]
        .into_iter()
        .chain(part.goal_criteria.iter().map(|statement| format!("Serves: {statement}")))
        .chain(criteria.map(|criterion| format!("Criterion {criterion}")))
        .chain(
            part.expected_artifacts
                .iter()
                .map(|artifact| format!("Artifact {}: {}", artifact.id, artifact.description)),
        );
        let Envelope { required_evidence, commands } = contract.envelope(part);
        format!("\n### Part `{}`\n\n{}{}", part.id, list(facts), envelope(&required_evidence, &commands))
    };
    format!(
        "\n## Work Plan\n\nA run attempts at most {max_parts_per_run} of these.\n{}\n### Goal Gate\n\n{}{}",
        parts.iter().map(part).collect::<String>(),
        list([format!("Evaluator: {}", gate.evaluator), format!("Attempts: {}", gate.max_attempts)]),
        envelope(&gate.required_evidence, &gate.commands),
    )
}
