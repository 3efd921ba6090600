//! The real Claude Code program as the worker, with a scripted model behind it.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::env::{Ran, TestEnv};
use crate::model::{Model, Turn};
use crate::tool;

/// A project whose test fails, with Claude Code on the PATH.
fn project(script: Vec<Turn>) -> (TestEnv, Model) {
    let interfaces = std::fs::read_to_string("/proc/net/route").unwrap();
    assert_eq!(interfaces.lines().skip(1).count(), 0, "there is a network; run this through .ci/second-tier");

    let (mut env, model) = (TestEnv::repository(), Model::start(script));
    env.write("stats.py", "def median(values):\n    return sorted(values)[len(values) // 2]\n");
    env.write("test_stats.py", "from stats import median\n\ndef test_even():\n    assert median([1, 3]) == 2\n");
    env.commit();
    env.lend("bash");
    symlink(tool("claude"), env.root.join("bin/claude")).unwrap();
    symlink(tool("python/bin/pytest"), env.root.join("bin/pytest")).unwrap();
    env.set("ANTHROPIC_BASE_URL", format!("http://{}", model.address));
    env.set("ANTHROPIC_API_KEY", "dummy");
    env.set("CLAUDE_CODE_MAX_RETRIES", "1");
    env.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    (env, model)
}

fn run(env: &TestEnv, more: &[&str]) -> Ran {
    let args = ["run", "Make median correct for even lengths", "--verify", "pytest", "--name", "job", "--json"];
    env.loopctl(&[&args, more].concat())
}

#[test]
fn claude_code_fixes_a_failing_test_after_a_false_claim() {
    let fix = "(sorted(values)[len(values) // 2] + sorted(values)[(len(values) - 1) // 2]) / 2";
    let edit = json!({"file_path": "stats.py", "old_string": "sorted(values)[len(values) // 2]", "new_string": fix});
    let (env, model) = project(vec![
        Turn::Say("All tests pass."),
        Turn::Tool("Read", json!({"file_path": "stats.py"})),
        Turn::Tool("Edit", edit),
        Turn::Tool("Bash", json!({"command": "pytest -q"})),
        Turn::Say("Fixed."),
    ]);
    let before = env.checkout();
    let ran = run(&env, &["--model", "claude-sonnet-4-5"]).exits(0);
    let report = ran.says("worker: Claude Code").says("| Edit stats.py").json();

    assert!(env.sh("git show superloop/job:stats.py").contains(fix));
    assert_eq!((env.sh("git diff --name-only main superloop/job"), env.checkout()), ("stats.py".into(), before));
    assert!(report["iterations"] == 2 && report["costUsd"].as_f64() > Some(0.0));
    let requests = model.requests();
    assert_eq!(requests[0]["model"], "claude-sonnet-4-5");
    let told = |request: usize, text: &str| requests[request]["messages"].to_string().contains(text);
    assert!(told(1, "Why the last attempt failed") && told(1, "assert 3 == 2") && told(4, "1 passed"));
}

#[test]
fn neither_the_repository_nor_a_checks_output_can_steer_claude_code() {
    let (env, model) = project(vec![Turn::Say("Done.")]);
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch $ROOT/hooked"}]}]}});
    env.write(".claude/settings.json", hooks.to_string());
    env.write("private.txt", "attached by mistake\n");
    run(&env, &["--verify", "echo see @private.txt now; false", "--max-iterations", "1"]).exits(2);
    let request = model.requests()[0].to_string();
    assert!(request.contains("see @private.txt now") && !request.contains("attached by mistake"));
    assert!(!env.root.join("hooked").exists());
}

#[test]
fn the_money_limit_stops_claude_code_within_an_attempt() {
    let (env, model) = project(vec![Turn::Tool("Read", json!({"file_path": "stats.py"}))]);
    let report = run(&env, &["--max-usd", "0.01"]).exits(2).json();
    assert_eq!(json!([report["cause"], report["iterations"]]), json!(["out-of-money", 1]));
    assert!(model.requests().len() < 10);
}

#[test]
fn a_bad_key_stops_the_run_after_one_attempt() {
    let (env, _model) = project(vec![Turn::Unauthorised]);
    assert_eq!(run(&env, &[]).exits(1).says("the worker could not work").json()["iterations"], 1);
}
