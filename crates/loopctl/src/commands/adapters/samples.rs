//! The documents of a passing run, with `<placeholders>`. Every file lies under its own run's id, as
//! a finite loop's history must never be overwritten.

use serde_json::{Value, json};
use superloop_core::Contract;
use superloop_protocol::{ApiVersion, Id, Part};

fn block(value: &Value) -> String {
    format!("```json\n{value:#}\n```")
}

fn merged(mut first: Value, second: Value) -> Value {
    first.as_object_mut().into_iter().for_each(|fields| fields.extend(second.as_object().cloned().unwrap_or_default()));
    first
}

fn item_id(contract: &Contract) -> &str {
    contract.parts().first().map_or("<item id>", |part| part.id.as_str())
}

/// What a Part's result and its evaluation both carry.
fn bindings(part: Option<&Part>) -> Value {
    let Some(part) = part else { return json!({}) };
    let artifacts = part.expected_artifacts.iter().map(|artifact| {
        let reference = format!("evidence/<run id>/{}", artifact.id);
        json!({ "id": artifact.id, "sha256": format!("<sha256 of {reference}>"), "reference": reference })
    });
    json!({ "partDefinitionSha256": "<partDefinitionSha256 from the plan>", "artifacts": artifacts.collect::<Value>() })
}

fn reference(file: &str) -> Value {
    let path = format!("evidence/<run id>/{file}.json");
    json!({ "artifact": path, "sha256": format!("<sha256 of {path}>"), "contextId": "<context id>" })
}

fn attested(contract: &Contract, identity: &str, evidence: &[Id], commands: &[String]) -> Value {
    let seen = evidence.iter().map(|kind| json!({ "type": kind, "summary": "<what you saw>" }));
    let ran = commands
        .iter()
        .map(|command| json!({ "type": "command", "summary": "<what it printed>", "command": command, "exitCode": 0 }));
    json!({
        "apiVersion": ApiVersion::V2,
        "loop": contract.metadata.name,
        "evaluator": { "identity": identity, "contextId": "<context id>", "evaluatedAt": "<UTC time>" },
        "verdict": "pass",
        "evidence": seen.chain(ran).collect::<Value>(),
        "reasons": [],
    })
}

pub(super) fn run_log(contract: &Contract) -> String {
    let id = item_id(contract);
    let result = json!({ "itemId": id, "verdict": "pass", "summary": "<one line>", "evaluator": reference(&format!("evaluation-{id}")) });
    let found = json!({ "id": id, "summary": "<one line>", "source": "<its source>" });
    let log = json!({
        "apiVersion": ApiVersion::V2,
        "loop": contract.metadata.name,
        "runId": "<run id>",
        "startedAt": "<UTC time>",
        "finishedAt": "<UTC time>",
        "status": "passed",
        "discovered": if contract.is_finite() { json!([]) } else { json!([found]) },
        "results": [merged(result, bindings(contract.parts().first()))],
        "budget": { "runtimeMinutes": 0, "itemsAttempted": 1, "estimatedUsd": 0 },
    });
    let scored = contract.evolving().map(|evolution| {
        json!({ "metrics": { &evolution.metric.name: 1 }, "strategy": { "version": 1, "sha256": "<currentStrategySha256 from the plan>" } })
    });
    block(&merged(log, scored.unwrap_or_default()))
}

pub(super) fn evaluation(contract: &Contract) -> String {
    let (part, of_loop) = (contract.parts().first(), &contract.verification);
    let envelope = part.map(|part| contract.envelope(part));
    let (evidence, commands) = envelope
        .as_ref()
        .map_or((&of_loop.required_evidence, &of_loop.commands), |own| (&own.required_evidence, &own.commands));
    let criteria = part.map(|part| {
        let verdicts =
            part.acceptance_criteria.iter().map(|c| json!({ "id": c.id, "verdict": "pass", "summary": "<why>" }));
        json!({ "criteria": verdicts.collect::<Value>() })
    });
    let parts = [json!({ "itemId": item_id(contract) }), criteria.unwrap_or_default(), bindings(part)];
    block(&parts.into_iter().fold(attested(contract, &of_loop.evaluator, evidence, commands), merged))
}

pub(super) fn goal_evaluation(contract: &Contract) -> String {
    let Some(gate) = contract.work_plan.as_ref().map(|plan| &plan.completion) else { return String::new() };
    let criteria = contract
        .goal
        .acceptance_criteria
        .iter()
        .map(|text| json!({ "statement": text, "verdict": "pass", "summary": "<why>" }));
    let verdict = json!({
        "basisSha256": "<goalEvaluationBasisSha256 from the plan>",
        "criteria": criteria.collect::<Value>(),
        "affectedParts": [],
        "nextAction": "complete",
    });
    block(&merged(attested(contract, &gate.evaluator, &gate.required_evidence, &gate.commands), verdict))
}

pub(super) fn goal_result() -> String {
    block(&json!({
        "results": [],
        "goalEvaluation": {
            "verdict": "pass",
            "summary": "<one line>",
            "basisSha256": "<goalEvaluationBasisSha256 from the plan>",
            "evaluator": reference("goal"),
        },
        "budget": { "runtimeMinutes": 0, "itemsAttempted": 0, "estimatedUsd": 0 },
    }))
}
