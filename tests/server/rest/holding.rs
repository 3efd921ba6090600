//! An outline from a caller who may not approve runs nothing until someone does.

use serde_json::{Value, json};

use super::journal;
use crate::support::env::{FIX, IS_42, TestEnv, replying};
use crate::support::server::{Server, token};

/// Each of its commands leaves a line in `$ROOT/ran`.
fn telltale() -> Value {
    let tell = |what| format!("echo {what} >> $ROOT/ran");
    let part = json!({ "id": "answer", "objective": "Write 42", "verify": [format!("{}; {IS_42}", tell("part"))] });
    let verify = format!("{}; {IS_42}", tell("check"));
    json!({ "name": "job", "outline": { "goal": "Answer it", "setup": [tell("setup")], "verify": [verify], "parts": [part] } })
}

/// Tries every way round an approval that the scope `run` has.
#[track_caller]
fn nothing_runs(env: &TestEnv, server: &Server, helper: &str) {
    for (action, body) in [
        ("resume", json!({})),
        ("answer", json!({ "text": "Approved" })),
        ("gate", json!({})),
        ("reopen", json!({ "reason": "Go" })),
        ("reopen", json!({ "part": "answer", "reason": "Go" })),
        ("pause", json!({})),
        ("cancel", json!({})),
        ("answer", json!({ "text": "Approved" })),
        ("resume", json!({})),
    ] {
        let (status, answer) = server.call(helper, &format!("POST /v1/loops/job/{action}"), body);
        assert!(status < 500, "{action}: {answer}");
        assert_ne!(server.get("/v1/loops/job/wait")["outcome"], "running");
        assert!(!env.root.join("ran").exists(), "{action} ran {}", env.note("ran"));
    }
}

#[test]
fn an_outline_waits_for_approval_by_its_digest() {
    let env = TestEnv::repository();
    let (server, helper) = (Server::start(&env, FIX, &[]), token(&env, "helper", "read,run"));
    let (_, held) = server.call(&helper, "POST /v1/loops", telltale());
    assert_eq!(held["outcome"], "needs-human", "{held}");
    let plan = server.get("/v1/loops/job")["report"]["plan"].to_string();
    assert!(["setup", "check", "part"].iter().all(|what| plan.contains(&format!("echo {what}"))), "{plan}");
    nothing_runs(&env, &server, &helper);

    drop(server);
    let (server, boss) = (Server::start(&env, FIX, &[]), token(&env, "boss", "approve"));
    env.loopctl(&["run", "--resume", "job"]).exits(3);
    let digest = server.stops("job", "needs-human")["digest"].as_str().unwrap().to_owned();
    assert_eq!(digest, held["digest"]);
    let approve = |token, digest: &str| server.call(token, "POST /v1/loops/job/approve", json!({ "digest": digest })).0;
    assert_eq!(approve(&helper, &digest), 403);
    assert_eq!(["0123456789ab", &digest[..4], ""].map(|wrong| approve(&boss, wrong)), [409; 3]);
    assert!(!env.root.join("ran").exists());

    assert_eq!(approve(&boss, &digest[..12]), 200);
    server.stops("job", "proven");
    assert!(["setup", "check", "part"].iter().all(|what| env.note("ran").contains(what)));
    let decided = journal(&env).into_iter().find(|event| event["type"] == "decided").unwrap();
    assert_eq!(decided["actor"], "token boss");
}

#[test]
fn a_planner_runs_none_of_an_outline_that_waits() {
    let env = TestEnv::repository();
    let planner = replying(&env, "planner", &[json!({ "goal": "Write it", "verify": [IS_42] })]);
    let (server, helper) = (Server::start(&env, FIX, &["--planner-cmd", &planner]), token(&env, "helper", "read,run"));
    assert_eq!(server.call(&helper, "POST /v1/loops", telltale()).0, 200);
    server.stops("job", "needs-human");
    nothing_runs(&env, &server, &helper);
    server.act("approve", json!({ "digest": server.stops("job", "needs-human")["digest"] }));
    server.stops("job", "proven");
    assert!(env.note("ran").contains("setup"));
}

#[test]
fn a_rejected_outline_never_runs() {
    let env = TestEnv::repository();
    let (server, helper) = (Server::start(&env, FIX, &[]), token(&env, "helper", "read,run"));
    let mut start = telltale();
    start["selfWork"] = json!(true);
    let digest = json!({ "digest": server.call(&helper, "POST /v1/loops", start).1["digest"] });
    nothing_runs(&env, &server, &helper);
    assert_eq!(server.refusal(&server.owner, "POST /v1/loops/job/reject", json!({ "digest": "0123456789ab" })).0, 409);
    let rejected = server.act("reject", digest.clone());
    assert_eq!(json!([rejected["outcome"], rejected["digest"]]), json!(["not-proven", null]), "{rejected}");
    assert_eq!(server.refusal(&server.owner, "POST /v1/loops/job/approve", digest).0, 409);
    nothing_runs(&env, &server, &helper);
}

#[test]
fn what_no_plan_shows_takes_the_scope_approve() {
    let env = TestEnv::repository();
    let (server, helper) = (Server::start(&env, FIX, &[]), token(&env, "helper", "read,run"));
    for (key, value) in
        [("verifyHidden", json!(["true"])), ("hide", json!(["answer"])), ("recur", json!({ "discover": "true" }))]
    {
        let mut start = telltale();
        start["outline"][key] = value;
        assert_eq!(server.refusal(&helper, "POST /v1/loops", start), (403, "forbidden".into()), "{key}");
    }
    assert_eq!(server.get("/v1/loops")["loops"], json!([]));
}

#[test]
fn a_plan_shows_who_would_work_and_what_they_would_be_told_until_it_is_withdrawn() {
    let env = TestEnv::repository();
    let (server, helper) = (Server::start(&env, FIX, &[]), token(&env, "helper", "read,run"));
    let mut start = telltale();
    start["selfWork"] = json!(true);
    let digest = server.call(&helper, "POST /v1/loops", start).1["digest"].clone();
    server.call(&helper, "POST /v1/loops/job/guide", json!({ "text": "Write it in hex" }));
    env.loopctl(&["show", "job"]).says("Guidance    - Write it in hex").says("Worker      the checkout");

    let withdrawn = server.act("cancel", json!({}));
    assert_eq!(
        json!([withdrawn["outcome"], withdrawn["digest"], withdrawn["needs"]]),
        json!(["interrupted", null, []])
    );
    server.act("resume", json!({}));
    assert_eq!(server.stops("job", "needs-human")["digest"], digest);
}

#[test]
fn a_plan_that_another_has_guided_is_not_approved_unseen() {
    let env = TestEnv::repository();
    let plan = replying(&env, "planner", &[json!({ "goal": "Write it", "verify": ["touch $ROOT/ran"] })]);
    let planner = format!("[ -e $ROOT/began ] || {{ echo > $ROOT/began; sleep 600; }}; {plan}");
    let mut engine =
        env.spawn(&["run", "Write it", "--name", "job", "--yes", "--agent-cmd", FIX, "--planner-cmd", &planner]);
    let (server, helper) = (Server::start(&env, FIX, &[]), token(&env, "helper", "read,run"));
    env.await_note("began");
    assert_eq!(server.call(&helper, "POST /v1/loops/job/cancel", json!({})).0, 200);
    engine.wait().unwrap();
    assert_eq!(server.call(&helper, "POST /v1/loops/job/answer", json!({ "text": "Check with touch" })).0, 200);
    assert!(server.stops("job", "needs-human")["digest"].is_string());
    assert!(!env.root.join("ran").exists());
}

#[test]
fn verify_runs_only_trusted_checks_for_a_caller_who_may_not_approve() {
    let env = TestEnv::repository();
    env.write("superloop.yaml", "verify: ['cat answer; grep -qx 42 answer']");
    env.commit();
    env.write("answer", "43\n");
    let server = Server::start(&env, FIX, &[]);
    let runner = token(&env, "verifier", "read,run");
    let refusal = |body| server.refusal(&runner, "POST /v1/verify", body).1;
    assert_eq!(refusal(json!({})), "untrusted");
    assert_eq!(refusal(json!({ "project": "absent" })), "no-project");
    assert_eq!(refusal(json!({ "base": "ma\0in" })), "invalid");

    env.loopctl(&["trust"]).exits(0);
    let (_, verified) = server.call(&runner, "POST /v1/verify", json!({}));
    assert_eq!(json!([verified["outcome"], verified["output"]]), json!(["not-proven", "43"]));
    assert_eq!(refusal(json!({ "verify": ["touch $ROOT/ran"] })), "untrusted");
    assert!(!env.root.join("ran").exists());
    assert_eq!(server.ok("POST /v1/verify", json!({ "verify": ["grep -qx 43 answer"] }))["outcome"], "proven");
}
