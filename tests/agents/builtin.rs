//! The built-in agent against a scripted server, and how the engine meets a server's refusals.

use serde_json::json;

use crate::support::env::{FIX, IS_42, Ran, TestEnv, wait_until};
use crate::support::model::{Model, Step};

const ARGS: [&str; 8] = ["run", "Answer it", "--name", "job", "--verify", IS_42, "--no-evaluator", "--json"];

pub(super) fn project(script: Vec<Step>) -> (TestEnv, Model) {
    let (mut env, model) = (TestEnv::repository(), Model::start(script));
    env.set("LLM_BASE_URL", format!("http://{}/v1/", model.address));
    env.set("LLM_MODEL", "small");
    env.set("LLM_AUTH_MODE", "bearer");
    env.set("LLM_API_KEY", "key-0123456789");
    (env, model)
}

pub(super) fn run(env: &TestEnv, more: &[&str]) -> Ran {
    env.loopctl(&[&ARGS, more].concat())
}

#[test]
fn its_tools_stay_in_the_workspace_and_never_see_the_key() {
    let write = |path: &str| Step::Call("edit", json!({"path": path, "new": "written"}));
    let steps = [
        (Step::Shell("ln -s $ROOT out; ln -s $ROOT/new dangling; mkfifo pipe; echo key=$LLM_API_KEY."), "key=."),
        (Step::Read("out/private"), "outside the workspace"),
        (Step::Read("../../index"), "outside the workspace"),
        (write("out/new"), "outside the workspace"),
        (write("dangling"), "broken link"),
        (Step::Read("pipe"), "not a regular file"),
        (Step::Call("search", json!({"pattern": "4\\d|mine"})), "answer:1: 41\n"),
        (Step::Call("search", json!({"pattern": "("})), "unclosed group"),
        (Step::Call("fly", json!({})), "unknown variant"),
        (Step::Edit("answer", "43", "42"), "occurs 0 times"),
        (write("deep/new"), "Done."),
        (Step::Shell("rm out dangling pipe"), "It exited with 0."),
        (Step::Edit("answer", "41", "42"), "Done."),
    ];
    let (env, model) = project(steps.iter().map(|(step, _)| step.clone()).chain([Step::Say("Done.")]).collect());
    env.write("../private", "mine");
    run(&env, &[]).exits(0).says("worker: the built-in agent (small)");
    for (request, (_, expected)) in model.requests()[1..].iter().zip(steps) {
        let result = request.body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap();
        assert!(result.contains(expected) && !result.contains("mine"), "{result}");
        assert!(
            request.path == "/v1/chat/completions"
                && request.headers.contains(&"authorization: bearer key-0123456789".into())
        );
    }
    assert!(!env.root.join("new").exists());
}

#[test]
fn a_role_that_may_not_run_commands_is_given_no_shell() {
    let (env, model) = project(vec![Step::Shell(FIX), Step::Say("Done.")]);
    let settings = "{team: ours, teams: {ours: {default: writer, roles: {writer: {permissions: [read, edit]}}}}}";
    env.write("../home/.config/superloop/settings.yaml", settings);
    run(&env, &["--max-iterations", "1"]).exits(2);
    assert!(
        !model.requests()[0].body["tools"].to_string().contains("shell")
            && model.requests()[1].has("may run no command")
    );
}

#[test]
fn its_endpoint_is_never_guessed() {
    for (variable, value, complaint) in [
        ("LLM_BASE_URL", "", "LLM_BASE_URL is not set"),
        ("LLM_BASE_URL", "localhost", "not an http or https address"),
        ("LLM_MODEL", "", "LLM_MODEL is not set"),
        ("LLM_AUTH_MODE", "", "LLM_AUTH_MODE is not set"),
        ("LLM_AUTH_MODE", "basic", "neither `none` nor `bearer`"),
        ("LLM_API_KEY", "", "LLM_API_KEY is not set"),
    ] {
        let (mut env, model) = project(vec![Step::Say("Done.")]);
        env.set(variable, value);
        run(&env, &["--agent", "builtin"]).exits(1).says(complaint);
        assert!(model.requests().is_empty() && !env.project.join(".superloop").exists());
    }
    let (mut env, model) = project(vec![Step::Shell(FIX), Step::Say("Done.")]);
    env.set("LLM_AUTH_MODE", "none");
    run(&env, &[]).exits(0);
    assert!(!model.requests()[0].headers.iter().any(|header| header.starts_with("authorization")));
}

#[test]
fn a_limit_is_waited_out_on_the_record_and_costs_no_attempt() {
    let (env, _model) = project(vec![Step::Refuse(429, Some(2)), Step::Shell(FIX), Step::Say("Done.")]);
    let report = run(&env, &["--max-iterations", "1"]).exits(0).says("Waiting until 20").json();
    assert_eq!(json!([report["iterations"], report["tokens"]]), json!([1, 2100]));
    env.sh(r#"grep '"type":"waiting"' .superloop/loops/job/events.jsonl"#);
}

#[test]
fn a_long_wait_is_shown_can_be_cancelled_and_is_not_begun_past_the_time_limit() {
    let (env, _model) = project(vec![Step::Refuse(429, Some(7200))]);
    let engine = env.spawn(&ARGS);
    wait_until("the wait", || env.loopctl(&["show", "job"]).stdout.contains("an engine waits until"));
    env.loopctl(&["cancel"]).exits(0);
    assert_eq!(Ran::from(engine).exits(130).json()["iterations"], 0);
    env.loopctl(&["run", "--resume", "--max-time", "1h"]).exits(2).says("would be used up before the next try");
}

#[test]
fn a_limit_fails_over_to_the_next_agent() {
    let (env, model) = project(vec![Step::Refuse(429, Some(7200)), Step::Shell(FIX), Step::Say("Done.")]);
    env.write("superloop.yaml", "fallback: [{model: spare}]\n");
    run(&env, &["--max-iterations", "1"]).exits(0).says("attempt 1, by the built-in agent (spare)");
    assert_eq!(model.requests()[1].body["model"], "spare");
}

#[test]
fn what_waiting_cannot_mend_stops_the_run_at_once() {
    for (step, says) in [
        (Step::Refuse(401, None), "Fix LLM_API_KEY"),
        (Step::Refuse(402, None), "has no credit left"),
        (Step::Refuse(404, None), "could not work"),
        (Step::Hang, "cannot reach its model"),
    ] {
        let (env, model) = project(vec![step]);
        assert_eq!(run(&env, &["--idle-timeout", "2s"]).exits(1).says(says).json()["iterations"], 0);
        assert_eq!(model.requests().len(), 1);
    }
}

#[test]
fn a_money_limit_needs_a_price_and_with_one_ends_a_turn() {
    let (env, _model) = project(vec![Step::Shell(FIX), Step::Say("Done.")]);
    let transcript = run(&env, &["--max-usd", "1"]).exits(0).transcript();
    assert!(
        transcript.lines().nth(1).unwrap().starts_with("warning: The money limit cannot be enforced"),
        "{transcript}"
    );

    let (env, model) = project(vec![Step::Read("answer")]);
    env.write("superloop.yaml", "prices: {small: {input: 200, output: 1000}}\n");
    run(&env, &["--max-usd", "1"]).exits(1).says("loopctl trust");
    env.loopctl(&["trust"]).exits(0);
    let report = run(&env, &["--max-usd", "1"]).exits(2).json();
    assert_eq!(json!([report["cause"], report["costUsd"], model.requests().len()]), json!(["out-of-money", 1, 4]));
}
