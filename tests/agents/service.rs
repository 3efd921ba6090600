//! The `service` backend, and how backends are chosen. The suite that all backends pass is in `backends`.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use superloop_protocol::Digest;

use crate::support::env::{FIX, IS_42, Ran, TestEnv};
use crate::support::executor::Executor;

fn served() -> (TestEnv, Executor) {
    let (env, mut executor) = (TestEnv::repository(), Executor::start(TestEnv::folder()));
    executor.admit(&env);
    (env, executor)
}

#[test]
fn each_task_is_bound_to_its_work_and_its_receipt_to_the_task() {
    let (env, executor) = served();
    // Each machine has a `$ROOT` of its own.
    let (check, worker) = (format!("touch $ROOT/checked; echo seen; {IS_42}"), format!("touch $ROOT/worked; {FIX}"));
    env.run(&check, &worker, &["--backend", "checks=service"]).exits(0).says("checks at service, worker locally");
    assert!(env.root.join("worked").exists() && executor.machine.root.join("checked").exists());
    env.loopctl(&["show"]).says("its machine lacks `find` or `stat`");

    let kept: Value =
        serde_json::from_str(&env.sh("cat .superloop/loops/job/runs/0001-main/check-1.receipt.json")).unwrap();
    let payload = |name: &str| BASE64_STANDARD.decode(kept[name]["payload"].as_str().unwrap()).unwrap();
    let [task, receipt] = ["task", "receipt"].map(|name| serde_json::from_slice::<Value>(&payload(name)).unwrap());
    let state: Value = serde_json::from_str(&env.sh("cat .superloop/loops/job/state.json")).unwrap();
    assert_eq!(
        json!([task["contractSha256"], task["part"], task["tree"], task["command"][2]]),
        json!([state["contractSha256"], "main", env.sh("git rev-parse superloop/job^{tree}"), check])
    );
    assert_eq!(
        json!([receipt["taskSha256"], receipt["exit"], receipt["outputSha256"]]),
        json!([Digest::of_bytes(&payload("task")), { "code": 0 }, Digest::of_bytes(b"seen\n")])
    );
    assert!(executor.settings.contains(kept["receipt"]["signatures"][0]["keyid"].as_str().unwrap()));
}

#[test]
fn a_fault_that_cuts_off_many_workers_at_once_is_one_try() {
    let (env, mut executor) = served();
    let part =
        |n| json!({ "id": format!("part-{n}"), "objective": "Write a file", "verify": [format!("test -f part-{n}")] });
    env.write("../goal.json", json!({ "goal": "Write files", "parts": Vec::from_iter((0..8).map(part)) }).to_string());
    let worker = "[ -e $ROOT/$SUPERLOOP_PART ] || { echo > $ROOT/$SUPERLOOP_PART; sleep 600; }; touch $SUPERLOOP_PART";
    let flags = ["--backend", "worker=service", "--jobs", "8", "--max-iterations", "1", "--json"];
    let engine = env.spawn(&[&["run", "--file", "../goal.json", "--agent-cmd", worker], &flags[..]].concat());
    (0..8).for_each(|n| drop(executor.machine.await_note(&format!("part-{n}"))));
    executor.restart();
    assert_eq!(Ran::from(engine).exits(0).says("was cut off").json()["iterations"], 8);
}

#[test]
fn an_executor_with_another_key_is_told_nothing() {
    let (env, executor) = served();
    let key = executor.settings.split('"').nth(3).unwrap();
    env.write("../home/.config/superloop/settings.yaml", executor.settings.replace(key, &"0".repeat(64)));
    env.run(IS_42, FIX, &["--backend", "service"]).exits(1).says("its key is not the one in `remote.service.key`");
}

#[test]
fn a_resume_finds_an_executor_that_has_moved() {
    let (env, executor) = served();
    env.run(IS_42, "true", &["--backend", "service", "--max-iterations", "1"]).exits(2);
    drop(executor);
    let mut moved = Executor::start(TestEnv::folder());
    moved.admit(&env);
    env.loopctl(&["run", "--resume", "job", "--agent-cmd", FIX]).exits(0).says("at service");
}

#[test]
fn a_check_that_changes_the_snapshot_there_is_noticed() {
    let (env, _executor) = served();
    let worker = format!("echo 'cp -p answer old; {FIX}; touch -r old answer; rm old' > prepare");
    let check = format!("[ ! -e prepare ] || sh prepare; {IS_42}");
    env.run(&check, &worker, &["--backend", "service", "--max-iterations", "1"]).exits(0).says("edited answer");
}

#[test]
fn a_backend_that_is_missing_or_misspelt_is_an_error() {
    let env = TestEnv::repository();
    for (backend, complaint) in [
        ("service", "set `remote.service`"),
        ("container:alpine", "neither `docker` nor `podman` is installed"),
        ("kubernetes:alpine", "`kubectl` is not installed"),
        ("checks=ssh://me@box:22", "the backend ssh://me@box:22 cannot be used: `ssh` is not installed"),
        ("ssh://-oProxyCommand", "is no backend"),
        ("container:", "is no backend"),
        ("tests=local", "expected one of"),
    ] {
        env.run(IS_42, FIX, &["--backend", backend]).exits(1).says(complaint);
    }
}

#[test]
fn a_project_cannot_send_work_or_variables_elsewhere_unless_it_is_trusted() {
    let mut env = TestEnv::repository();
    env.set("SUPERLOOP_BACKEND", "");
    for setting in ["backends: {checks: 'ssh://box'}", "remote: {variables: [GITHUB_TOKEN]}", "backend: service"] {
        env.write("superloop.yaml", setting);
        env.run(IS_42, FIX, &[]).exits(1).says("loopctl trust");
    }
    env.write("superloop.yaml", "keys: [DATABASE_PASSWORD]");
    env.run(IS_42, FIX, &["--backend", "service"]).exits(1).says("loopctl trust");
    env.write("../home/.config/superloop/settings.yaml", "backend: service");
    env.write("superloop.yaml", "backend: sandbox");
    env.run(IS_42, FIX, &[]).exits(1).says("loopctl trust");
    // A flag for all outranks a file's choice for some.
    env.write("superloop.yaml", "backends: {checks: 'ssh://box'}");
    env.run(IS_42, FIX, &["--backend", "local"]).exits(0);
}

#[test]
fn the_smoke_test_tells_what_works_from_what_is_only_configured() {
    let (mut env, executor) = served();
    env.set("SUPERLOOP_BACKEND", "");
    let settings = r#"
agentCmd: echo 42 > answer
stronger: {agentCmd: echo I did it}
fallback: [{agent: codex}]
evaluator:
  agentCmd: |
    echo '{"verdict": "pass", "critique": "Fine"}' > $SUPERLOOP_REPLY
backends: {checks: service, planner: 'ssh://box'}"#;
    env.write("../home/.config/superloop/settings.yaml", format!("{}{settings}", executor.settings));
    env.install("codex", "echo 'Error: not logged in' >&2; exit 1");
    let before = env.checkout();
    let ran = env.loopctl(&["doctor", "--smoke"]).exits(1);
    let smoked: Vec<_> = ran.stdout.lines().filter(|line| line.contains("working")).collect();
    insta::assert_snapshot!(smoked.join("\n"), @r#"
    FAIL the backend ssh://box: configured, but not working: the backend ssh://box cannot be used: `ssh` is not installed
    OK the default backend: working
    OK the backend service: working
    OK the worker `echo 42 > answer`, on the default backend: working
    FAIL codex, on the default backend: configured, but not working: Codex could not work: Error: not logged in
    FAIL the worker `echo I did it`, on the default backend: configured, but not working: Part `main` is out of attempts: `[ -f answer ] && { read -r number < answer; [ "$number" = 42 ]; }` exited with 1
    OK the evaluator `echo '{"verdict": "pass", "critique": "Fine"}' > $SUPERLOOP…`, on the default backend: working
    "#);
    assert_eq!(env.checkout(), before);
}
