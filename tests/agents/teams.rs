//! Roles with their own agents, models and instructions.

use serde_json::json;

use crate::support::env::{FIX, IS_42, TestEnv, replying};

const SETTINGS: &str = "../home/.config/superloop/settings.yaml";

#[test]
fn a_part_goes_to_the_role_that_it_names_or_is_routed_to() {
    let env = TestEnv::repository();
    let roles = json!({
        "coder": {}, "writer": {"instructions": "Write plainly."},
        "junior": {"model": "cheap", "sizes": ["small"]}, "senior": {"model": "strong", "risks": ["high"]},
    });
    env.write(SETTINGS, json!({"team": "ours", "teams": {"ours": {"default": "coder", "roles": roles}}}).to_string());
    let parts = [
        json!({}),
        json!({"size": "small"}),
        json!({"size": "small", "risk": "high"}),
        json!({"role": "typo"}),
        json!({"role": "writer", "risk": "high"}),
    ];
    let parts = parts.into_iter().zip(1..).map(|(mut part, n)| {
        (part["id"], part["objective"], part["verify"]) =
            (json!(format!("p{n}")), json!("Make it"), json!([format!("test -f p{n}")]));
        part
    });
    env.write("../goal.json", json!({"goal": "Make them", "parts": Vec::from_iter(parts)}).to_string());
    let worker = "touch $SUPERLOOP_PART; cat > $ROOT/brief; echo $SUPERLOOP_TEAM_ROLE $SUPERLOOP_MODEL >> $ROOT/who";
    env.loopctl(&["run", "--file", "../goal.json", "--agent-cmd", worker])
        .exits(0)
        .says("Part p4 names the role `typo`");
    assert_eq!(env.note("who"), "coder\njunior cheap\nsenior strong\ncoder\nwriter\n");
    assert!(env.note("brief").starts_with("# Your role in the team: writer\n\nWrite plainly."));
}

#[test]
fn any_of_several_reviewers_can_veto_and_all_must_pass() {
    let env = TestEnv::repository();
    let [pass, veto] = ["pass", "fail"].map(|verdict| json!({"verdict": verdict, "critique": "It leaks"}));
    let reviewer = |name, replies| json!({"plays": "evaluator", "agentCmd": replying(&env, name, replies), "instructions": format!("Mind the {name}.")});
    let (always, second_time) = ([pass.clone()], [veto, pass]);
    let roles = json!({"design": reviewer("design", &always[..]), "security": reviewer("security", &second_time[..])});
    let settings = json!({"teams": {"careful": {"roles": roles}}}).to_string();
    let run = || env.run(IS_42, "cat > $ROOT/brief; echo 42 > answer; echo >> notes", &["--team", "careful"]);
    env.write("superloop.yaml", settings);
    run().exits(1).says("loopctl trust");
    env.loopctl(&["trust"]).exits(0);
    let report = run().exits(0).json();
    let roles = Vec::from_iter(report["assurance"]["reviews"].as_array().unwrap().iter().map(|review| &review["role"]));
    assert_eq!(
        json!([report["iterations"], roles, env.note("design.turns")]),
        json!([2, ["design", "security"], "\n\n"])
    );
    assert!(env.note("brief").contains("| It leaks") && env.note("security-1").contains("Mind the security."));
}

#[test]
fn each_template_plans_works_and_reviews() {
    for (team, worker, reviewer) in
        [("solo", "", None), ("engineering", "coder", Some("reviewer")), ("research", "researcher", Some("sceptic"))]
    {
        let env = TestEnv::repository();
        let planner = replying(&env, "planner", &[json!({"goal": "Make the answer 42"})]);
        let evaluator = replying(&env, "evaluator", &[json!({"verdict": "pass"})]);
        let flags = ["--team", team, "--planner-cmd", &planner, "--evaluator-cmd", &evaluator, "--yes"];
        let report = env.run(IS_42, &format!("{FIX}; echo $SUPERLOOP_TEAM_ROLE > $ROOT/who"), &flags).exits(0).json();
        assert_eq!(
            json!([env.note("who").trim(), report["assurance"]["reviews"][0]["role"]]),
            json!([worker, reviewer])
        );
        assert!(env.note("planner-1").contains(&format!("- {worker}")));
    }
    let env = TestEnv::repository();
    env.run(IS_42, FIX, &["--team", "engineering"]).exits(1).says("name one with --evaluator");
    env.run(IS_42, "true", &[]).exits(2);
    env.loopctl(&["run", "--resume", "--team", "engineering"]).exits(1).says("has no evaluator");
    env.run(IS_42, FIX, &["--team", "none"]).exits(1).says("Teams: engineering, research, solo");
}
