//! Each way to break a valid contract, and the place that is blamed.

use serde_json::{Value, json};
use superloop_core::Contract;
use superloop_protocol::Source;

use crate::dag;

fn blamed(pointer: &str, value: Value) -> Vec<String> {
    let mut contract = dag(&[0, 1]).value().clone();
    *contract.pointer_mut(pointer).unwrap() = value;
    let problems = Contract::parse(&Source::new("loop.json", &contract.to_string())).err();
    problems.into_iter().flat_map(|invalid| invalid.problems).map(|problem| problem.pointer).collect()
}

#[test]
fn a_broken_rule_is_blamed_on_its_place() {
    for (pointer, value, place) in [
        ("/verification/evaluator", json!(" WORKER "), "/verification/evaluator"),
        ("/handoff/isolation", json!("none"), "/handoff/permissions/1"),
        ("/handoff/isolation", json!("branch"), "/handoff/isolation"),
        ("/handoff/permissions/0", json!("delete-data"), "/safety/humanGates/humanOnly"),
        ("/safety/humanGates/needsReview", json!(["run-tests"]), "/safety/humanGates"),
        ("/discovery/maxItemsPerRun", json!(2), "/discovery/maxItemsPerRun"),
        ("/schedule/timeoutMinutes", json!(360), "/schedule/timeoutMinutes"),
        ("/schedule/runtime", json!("cron"), "/schedule/runtime"),
        ("/schedule/concurrency/group", json!("a b"), "/schedule/concurrency/group"),
        ("/runner/workingDirectory", json!("a\\..\\.."), "/runner/workingDirectory"),
        ("/runner/executor", json!("dry-run"), "/execution"),
        ("/persistence/statePath", json!(".superloop/loops/other/state.json"), "/persistence/statePath"),
        ("/workPlan/maxPartsPerRun", json!(2), "/workPlan/maxPartsPerRun"),
        ("/workPlan/parts/1/dependsOn", json!(["p1"]), "/workPlan/parts/0/dependsOn"),
        ("/workPlan/parts/1/dependsOn", json!(["nobody"]), "/workPlan/parts/1/dependsOn/0"),
        ("/workPlan/parts/1/goalCriteria/0", json!("Another"), "/workPlan/parts/1/goalCriteria/0"),
        ("/workPlan/parts/1/acceptanceCriteria/0/id", json!("p1-checks"), "/workPlan/parts/1/acceptanceCriteria/0"),
        ("/workPlan/parts/1/expectedArtifacts/0/id", json!("p1-patch"), "/workPlan/parts/1/expectedArtifacts/0"),
        ("/workPlan/parts/1/verification/commands", json!([]), "/workPlan/parts/1/verification/commands"),
        ("/workPlan/completion/evaluator", json!("part-gate"), "/workPlan/completion/evaluator"),
        ("/workPlan/completion/commands", json!(["check p0"]), "/workPlan/completion/commands"),
    ] {
        assert_eq!(blamed(pointer, value), [place]);
    }
    assert_eq!(blamed("/metadata/owner", json!("anyone")), [""; 0]);
}
