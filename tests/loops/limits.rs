//! What keeps a run safe to leave alone: caps, deadlines, stalls, bounded briefs and hidden keys.

use serde_json::json;

use crate::support::env::{FIX, IS_42, TestEnv, replying};

const COUNT: &str = "echo $SUPERLOOP_ATTEMPT > answer";

#[test]
fn caps_count_every_role_survive_a_resume_and_are_passed_down() {
    for (flag, cause, left) in [("--max-usd", "out-of-money", "USD"), ("--max-tokens", "out-of-tokens", "TOKENS")] {
        let env = TestEnv::repository();
        let planner = replying(&env, "planner", &[json!({"goal": "Do it", "costUsd": 2, "tokens": 2})]);
        let evaluator = replying(&env, "evaluator", &[json!({"verdict": "pass", "costUsd": 1, "tokens": 1})]);
        let worker = format!(
            r#"echo $SUPERLOOP_{left}_LEFT > $ROOT/left; {FIX}; echo '{{"costUsd": 3, "tokens": 3}}' > $SUPERLOOP_REPLY"#
        );
        let ran =
            env.run(IS_42, &worker, &["--planner-cmd", &planner, "--evaluator-cmd", &evaluator, "--yes", flag, "5"]);
        assert_eq!(ran.exits(2).says("cannot be enforced for `planner` unless").json()["cause"], cause);
        assert_eq!(env.note("left"), "3\n");
        env.loopctl(&["run", "--resume"]).exits(2);
        assert!(!env.root.join("evaluator.turns").exists());
        let report = env.loopctl(&["run", "--resume", "--json", flag, "6"]).exits(0).json();
        assert_eq!(json!([report["costUsd"], report["tokens"], report["iterations"]]), json!([6, 6, 1]));
    }
}

#[test]
fn an_agent_that_is_silent_or_slow_is_ended_and_its_work_checked() {
    for (flag, value, worker, ending) in [
        ("--idle-timeout", "1s", "sleep 600", "was silent for too long"),
        ("--agent-timeout", "1s", "while :; do echo busy; sleep 0.1; done", "timed out"),
        ("--executor-timeout-ms", "1000", "sleep 600", "timed out"),
    ] {
        TestEnv::repository().run(IS_42, &format!("{FIX}; {worker}"), &[flag, value]).exits(0).says(ending);
    }
}

#[test]
fn an_agent_that_stays_after_its_result_is_ended_and_believed() {
    let env = TestEnv::repository();
    let result =
        json!({"type": "result", "is_error": false, "total_cost_usd": 0.5, "structured_output": {"verdict": "pass"}});
    env.install("claude", &format!("echo '{result}'; sleep 600"));
    env.run(IS_42, FIX, &["--evaluator", "claude"]).exits(0).says("The evaluator finished for $0.50");
}

#[test]
fn words_about_a_limit_are_no_limit() {
    let env = TestEnv::repository();
    let result = json!({"type": "result", "is_error": false, "result": "429: You've hit your usage limit"});
    env.install("claude", &format!("echo 'rate limit: 429' >&2; cat <<'END'\n{result}\nEND"));
    let report = env.loopctl(&["run", "Do it", "--verify", IS_42, "--max-iterations", "2", "--json"]).exits(2).json();
    assert_eq!(report["iterations"], 2);
}

#[test]
fn three_attempts_without_progress_stop_a_part() {
    let toggle = "echo $((SUPERLOOP_ATTEMPT % 2)) > answer";
    for (check, worker, attempts) in
        [(IS_42, "true", 3), ("cat answer; false", toggle, 5), ("echo in 0.$$s; false", COUNT, 3)]
    {
        let report = TestEnv::repository().run(check, worker, &["--max-iterations", "20"]).exits(2).json();
        assert_eq!(json!([report["cause"], report["iterations"]]), json!(["no-progress", attempts]), "{worker}");
    }
}

#[test]
fn growing_code_is_progress_and_rewritten_code_is_not() {
    let (check, flags) = ("test -e step5.py", ["--max-iterations", "20"]);
    let report = TestEnv::repository().run(check, "echo pass > step$SUPERLOOP_ATTEMPT.py", &flags).exits(0).json();
    assert_eq!(report["iterations"], 5);
    let report = TestEnv::repository().run(check, "echo x = $SUPERLOOP_ATTEMPT > step1.py", &flags).exits(2).json();
    assert_eq!(json!([report["cause"], report["iterations"]]), json!(["no-progress", 4]));
}

#[test]
fn the_checkout_is_judged_once_for_each_resume() {
    let env = TestEnv::repository();
    env.loopctl(&[
        "run",
        "Make it 42",
        "--verify",
        &format!("grep 40 answer >> $ROOT/runs; {IS_42}"),
        "--agent",
        "checkout",
    ])
    .exits(3);
    env.sh("echo 40 > answer");
    env.loopctl(&["run", "--resume"]).exits(2);
    assert_eq!(env.note("runs"), "40\n");
    env.sh("echo 42 > answer; $LOOPCTL run --resume");
}

#[test]
fn a_part_that_is_gaining_is_not_stopped() {
    let check = "n=$(cat answer); echo \"FAILED: $n of 8 pass\"; [ $n = 8 ]";
    assert_eq!(TestEnv::repository().run(check, COUNT, &["--max-iterations", "20"]).exits(0).json()["iterations"], 8);
}

#[test]
fn a_human_revives_an_exhausted_part_on_the_record() {
    let env = TestEnv::repository();
    env.run(IS_42, "grep -q 'Douglas Adams' && echo 42 > answer", &["--max-iterations", "1"]).exits(2);
    env.loopctl(&["part", "reopen", "job", "--id", "main", "--actor", "lead", "--reason", "Ask Douglas Adams"])
        .exits(0);
    let report = env.loopctl(&["run", "--resume", "--json"]).exits(0).json();
    assert_eq!(json!([report["iterations"], report["interventions"][0]["actor"]]), json!([2, "lead"]));
    env.loopctl(&["show"]).says("lead granted 3 attempts to Part main: Ask Douglas Adams");
}

#[test]
fn a_stronger_model_takes_over_after_failures() {
    let env = TestEnv::repository();
    env.write("superloop.yaml", "stronger: {model: large}\n");
    let worker = "echo $SUPERLOOP_MODEL >> $ROOT/models; [ $SUPERLOOP_MODEL = large ] && echo 42 > answer";
    env.run(IS_42, worker, &["--model", "small"]).exits(0);
    assert_eq!(env.note("models"), "small\nsmall\nlarge\n");
}

#[test]
fn a_brief_stays_small_and_keeps_the_line_that_explains_the_failure() {
    let env = TestEnv::repository();
    let check = "seq 1000000; echo AssertionError: wanted 42, got $(cat answer); seq 1000000; false";
    let worker = format!(
        "cat > $ROOT/brief; {COUNT}; echo \"{{\\\"summary\\\": \\\"$(seq -s ' ' 50000)\\\"}}\" > $SUPERLOOP_REPLY"
    );
    env.run(check, &worker, &["--history-policy", "full", "--verify-command", "seq 90000; false"]).exits(2);
    let brief = env.note("brief");
    assert!(
        brief.len() < 64_000 && brief.contains("wanted 42, got 2") && brief.contains("wanted 42, got 1"),
        "{brief}"
    );
}

#[test]
fn keys_reach_the_agent_and_nothing_else() {
    let mut env = TestEnv::repository();
    env.set("OPENAI_API_KEY", "sk-first-0123456789");
    env.set("MY_TOKEN", "second-0123456789");
    env.write("superloop.yaml", "keys: [MY_TOKEN]\n");
    let worker = r#"echo $OPENAI_API_KEY $MY_TOKEN > $ROOT/leaked; cat $ROOT/leaked; cat > $ROOT/brief
        echo "{\"summary\": \"$MY_TOKEN\"}" > $SUPERLOOP_REPLY"#;
    let ran = env.run("env > $ROOT/check; cat $ROOT/leaked; false", worker, &["--setup", "env > $ROOT/setup"]).exits(2);
    assert_eq!(env.note("leaked"), "sk-first-0123456789 second-0123456789\n");
    assert!(env.note("brief").contains("| [redacted] [redacted]") && !ran.transcript().contains("-0123456789"));
    assert_eq!(env.sh("grep -rl -e -0123456789 .superloop $ROOT/brief $ROOT/check $ROOT/setup || true"), "");
}

#[test]
fn critic_loops_flags_are_understood() {
    let env = TestEnv::repository();
    let flags = [
        "--context",
        r#"{"style": "terse"}"#,
        "--history-policy",
        "none",
        "--timeout-ms",
        "60000",
        "--report",
        "../report.json",
    ];
    env.run("echo hint; false", "cat > $ROOT/brief", &flags).exits(2);
    assert!(env.note("brief").contains(r#"{"style":"terse"}"#) && !env.note("brief").contains("| hint"));
    env.loopctl(&["run", "--resume-from", "../report.json", "--history-policy", "previous"]).exits(2);
    assert!(env.note("brief").contains("terse") && env.note("brief").contains("| hint"));
    env.loopctl(&["run", "Do it", "--context", "[1]"]).exits(1).says("give a JSON object");
}

#[test]
fn a_rising_decimal_is_a_gain() {
    let check = "echo coverage $(cat answer).5%; grep -q 5 answer";
    TestEnv::repository().run(check, "echo $SUPERLOOP_ATTEMPT > answer", &["--max-iterations", "8"]).exits(0);
}
