//! ACP agents that do what the real ones in the second tier do not.

use serde_json::json;

use crate::support::env::{IS_42, Ran, TestEnv};

/// Runs an agent that opens a session, and then follows `script`.
fn run(env: &TestEnv, script: &str, more: &[&str]) -> Ran {
    let opening =
        r#"read -r _; echo '{"id": 1, "result": {}}'; read -r _; echo '{"id": 2, "result": {"sessionId": "s"}}'"#;
    env.install("peer", &format!("{opening}\n{script}"));
    let args = ["run", "Answer it", "--agent", "acp:peer", "--verify", IS_42, "--no-evaluator", "--json"];
    env.loopctl(&[&args, more].concat())
}

#[test]
fn the_model_is_chosen_and_an_unknown_request_refused() {
    let env = TestEnv::repository();
    let script = r#"hear() { read -r line; printf '%s\n' "$line" >> $ROOT/heard; }
        hear; echo '{"id": 4, "result": {}}'; hear
        echo '{"id": "x", "method": "fs/write_text_file", "params": {}}'; hear
        echo 42 > answer; echo '{"id": 3, "result": {"stopReason": "end_turn"}}'; cat"#;
    run(&env, script, &["--model", "large"]).exits(0);
    let heard: Vec<serde_json::Value> = env.note("heard").lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(
        json!([heard[0]["params"]["modelId"], heard[1]["method"], heard[2]["error"]["code"]]),
        json!(["large", "session/prompt", -32601])
    );
}

#[test]
fn an_agent_that_cannot_work_says_why_and_costs_no_attempt() {
    for (script, says) in [
        (r#"echo '{"id": 3, "error": {"code": -32000, "message": "Sign in"}}'; cat"#, "is not logged in: Sign in"),
        ("true", "is this the command that speaks ACP?"),
        ("echo 'error: no such flag' >&2; exit 2", "no such flag"),
        ("sleep 600", "was silent for too long"),
    ] {
        assert_eq!(
            run(&TestEnv::repository(), script, &["--idle-timeout", "2s"]).exits(1).says(says).json()["iterations"],
            0
        );
    }
}
