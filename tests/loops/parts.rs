//! Outlines with several Parts.

use serde_json::json;

use crate::support::env::{Ran, TestEnv};

const OUTLINE: &str = "
goal: Build the tool
verify: [test -e whole]
parts:
  - {id: docs, objective: Describe it, after: [lexer], verify: [test -e docs]}
  - {id: lexer, objective: Tokenise, verify: [test -e lexer]}
";

fn run(env: &TestEnv, outline: &str, worker: &str) -> Ran {
    env.write("../outline.yaml", outline);
    let worker = format!("echo $SUPERLOOP_PART >> $ROOT/order; cat > $ROOT/brief; {worker}");
    env.loopctl(&["run", "--file", "../outline.yaml", "--name", "job", "--json", "--agent-cmd", &worker])
}

#[test]
fn parts_run_in_dependency_order_and_each_gets_a_commit() {
    let env = TestEnv::repository();
    run(&env, OUTLINE, "touch $SUPERLOOP_PART whole").exits(0);
    assert_eq!(env.note("order"), "lexer\ndocs\n");
    assert_eq!(env.sh("git log --format=%s superloop/job"), "Describe it\nTokenise\nwork");
}

#[test]
fn a_failed_goal_check_reopens_the_parts_without_dependents() {
    let env = TestEnv::repository();
    run(&env, OUTLINE, "touch $SUPERLOOP_PART; [ $SUPERLOOP_ATTEMPT = 1 ] || touch whole").exits(0);
    assert_eq!(env.note("order"), "lexer\ndocs\ndocs\n");
    assert!(env.note("brief").contains("`test -e whole` exited with 1"));
}

#[test]
fn a_part_that_a_later_one_broke_is_reopened_with_its_dependents() {
    let env = TestEnv::repository();
    run(&env, OUTLINE, "touch $SUPERLOOP_PART whole; [ $SUPERLOOP_PART$SUPERLOOP_ATTEMPT != docs1 ] || rm lexer")
        .exits(0);
    assert_eq!(env.note("order"), "lexer\ndocs\nlexer\ndocs\n");
}

#[test]
fn a_goal_gate_that_keeps_failing_ends_the_run() {
    let env = TestEnv::repository();
    run(&env, OUTLINE, "touch $SUPERLOOP_PART").exits(2).says("at the Goal Gate, `test -e whole` exited with 1");
    env.loopctl(&["run", "--resume", "--agent-cmd", "touch whole"]).exits(0);
}

#[test]
fn a_stuck_part_stops_only_its_dependents_and_keeps_its_work() {
    let env = TestEnv::repository();
    let outline = format!("{OUTLINE}  - {{id: other, objective: Unrelated, verify: [test -e other]}}\n");
    let report =
        run(&env, &outline, "if [ $SUPERLOOP_PART = lexer ]; then touch half; else touch other; fi").exits(2).json();
    let statuses: Vec<_> = report["parts"].as_array().unwrap().iter().map(|part| &part["status"]).collect();
    assert_eq!(json!(statuses), json!(["open", "failed", "passed"]));

    env.loopctl(&["run", "--resume", "--agent-cmd", "touch $SUPERLOOP_PART whole"]).exits(0);
    assert_eq!(env.sh("git ls-tree --name-only superloop/job"), "answer\ndocs\nhalf\nlexer\nother\nwhole");
}

#[test]
fn artifacts_must_exist_and_criteria_are_reported_as_unchecked() {
    let env = TestEnv::repository();
    let outline = "
goal: Write the manual
criteria: [Reads well]
parts: [{id: manual, objective: Write it, verify: [test -d doc], artifacts: [./doc/manual.md]}]";
    let ran = run(&env, outline, "[ $SUPERLOOP_ATTEMPT = 1 ] || { mkdir doc; echo text > doc/manual.md; }");
    ran.exits(0).says("an artifact is missing").says("Not checked: the criterion \"Reads well\"");
    assert_eq!(env.sh("cat .superloop/loops/job/runs/0002-manual/artifacts/manual-file-1"), "text");
}
