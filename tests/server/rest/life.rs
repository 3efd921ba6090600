//! A loop from its start to its proof, and all that steers it on the way.

use serde_json::{Value, json};

use super::{PATIENT, column, journal, release};
use crate::gate::concerns::{CHANGE, SUITE, expecting};
use crate::support::env::{FIX, IS_42, TestEnv, replying};
use crate::support::plain::template;
use crate::support::server::{Server, job, token};

#[test]
fn a_goal_is_proven_and_all_that_it_left_can_be_read() {
    let env = TestEnv::repository();
    let (before, server) = (env.checkout(), Server::start(&env, "echo Mending; echo 42 > answer", &[]));
    assert_eq!(server.ok("POST /v1/loops", job())["id"], "job");
    let summary = server.stops("job", "proven");
    assert_eq!(json!([summary["branch"], summary["attempts"], summary["needs"]]), json!(["superloop/job", 1, []]));
    assert_eq!((env.sh("git show superloop/job:answer"), env.checkout()), ("42".into(), before));

    assert_eq!(server.get("/v1/loops")["loops"], json!([summary]));
    assert_eq!(server.get("/v1/loops/job")["report"]["parts"][0]["status"], "passed");
    assert!(server.get("/v1/loops/job/diff")["text"].as_str().unwrap().contains("-41\n+42"));
    assert!(server.get("/v1/loops/job/logs").to_string().contains("Mending"));
    let runs = server.get("/v1/loops/job/runs");
    let work = runs["runs"].as_array().unwrap().iter().find(|run| run["change"].is_array()).unwrap();
    let attempt = server.get(&format!("/v1/loops/job/runs/{}", work["id"].as_str().unwrap())).to_string();
    assert!(attempt.contains("+42") && attempt.contains("Mending"), "{attempt}");
    assert_eq!(server.get("/v1/loops/job/report"), env.loopctl(&["report", "job", "--json"]).json());
    assert_eq!(server.get("/v1/loops/job/receipt")["payloadType"], "application/vnd.in-toto+json");
    let events = server.get("/v1/loops/job/events?after=2");
    assert_eq!(column(&events["events"], "previous"), column(&json!(journal(&env)[2..]), "previous"));

    for (route, body, status, code) in [
        ("POST /v1/loops", job(), 409, "name-taken"),
        ("POST /v1/loops", json!({ "outline": { "goal": " " } }), 400, "invalid"),
        ("POST /v1/loops", json!({ "name": "../up", "outline": job()["outline"] }), 400, "invalid"),
        ("POST /v1/loops/job/answer", json!({ "text": "Yes" }), 409, "refused"),
        ("GET /v1/loops/job/runs/none", Value::Null, 404, "not-found"),
        ("GET /v1/loops/job/events?after=soon", Value::Null, 400, "invalid"),
        ("GET /v1/loops/none", Value::Null, 404, "not-found"),
    ] {
        assert_eq!(server.refusal(&server.owner, route, body), (status, code.into()), "{route}");
    }
    // Steering that comes too late takes nothing from the proof.
    let late = server.refusal(&server.owner, "POST /v1/loops/job/guide", json!({ "text": "Hurry" }));
    assert_eq!(late, (409, "refused".into()));
    for action in ["cancel", "pause", "resume"] {
        server.act(action, json!({}));
        server.stops("job", "proven");
    }
}

#[test]
fn a_planners_question_is_answered_and_its_revision_approved() {
    let env = TestEnv::repository();
    let plans =
        [json!({"goal": "Write it", "verify": [IS_42], "questions": ["Which base?"]}), job()["outline"].clone()];
    let server = Server::start(&env, FIX, &["--planner-cmd", &replying(&env, "planner", &plans)]);
    server.ok("POST /v1/loops", json!({ "name": "job", "outline": { "goal": "Answer it" } }));
    let first = server.stops("job", "needs-human")["digest"].clone();
    assert_eq!(server.get("/v1/loops/job")["report"]["plan"]["questions"], json!(["Which base?"]));
    server.act("answer", json!({ "text": "Base ten" }));
    let second = server.stops("job", "needs-human")["digest"].clone();
    assert!(env.note("planner-2").contains("Base ten"));
    assert_eq!(server.refusal(&server.owner, "POST /v1/loops/job/approve", json!({ "digest": first })).0, 409);
    server.act("approve", json!({ "digest": second }));
    server.stops("job", "proven");
}

#[test]
fn a_risk_is_accepted_by_its_tree_and_not_by_a_resume() {
    let (env, mut goal) = (TestEnv::repository(), job());
    goal["outline"]["impact"] = json!({ "critical": ["answer"] });
    let server = Server::start(&env, FIX, &[]);
    server.ok("POST /v1/loops", goal);
    server.stops("job", "needs-human");
    server.act("resume", json!({}));
    assert_eq!(server.stops("job", "needs-human")["cause"], "needs-acceptance");
    let tree = server.get("/v1/loops/job")["report"]["impact"]["tree"].clone();
    assert_eq!(
        server.refusal(&server.owner, "POST /v1/loops/job/accept-risk", json!({ "tree": "0".repeat(40) })).0,
        409
    );
    server.act("accept-risk", json!({ "tree": tree }));
    server.stops("job", "proven");
}

#[test]
fn a_concern_is_sent_back_or_accepted_by_its_id() {
    let env = expecting("exact 41\n");
    let server = Server::start(&env, &format!("cat > $ROOT/brief; {CHANGE}"), &[]);
    server.ok("POST /v1/loops", json!({ "name": "job", "outline": { "goal": "Make it 42", "verify": [SUITE] } }));
    server.stops("job", "needs-human");
    let report = server.get("/v1/loops/job")["report"].clone();
    let ruling = |id: &serde_json::Value, accept| json!({ "tree": report["tree"], "rulings": [{ "id": id, "accept": accept, "reason": "Why 42?" }] });

    assert_eq!(server.refusal(&server.owner, "POST /v1/loops/job/accept-risk", ruling(&json!("0"), true)).0, 409);
    server.act("accept-risk", ruling(&report["concerns"][0]["id"], false));
    assert_eq!(server.stops("job", "needs-human")["attempts"], 2);
    assert!(env.note("brief").contains("Why 42?"));
    server.act("accept-risk", ruling(&report["concerns"][0]["id"], true));
    assert_eq!(server.stops("job", "proven")["attempts"], 2);
}

#[test]
fn a_blocked_worker_is_answered() {
    let env = TestEnv::repository();
    let worker = r#"grep -q 'Base ten' && echo 42 > answer || echo '{"status": "blocked", "summary": "Which base?"}' > $SUPERLOOP_REPLY"#;
    let server = Server::start(&env, worker, &[]);
    server.ok("POST /v1/loops", job());
    assert!(server.stops("job", "needs-human").to_string().contains("Which base?"));
    assert_eq!(server.refusal(&server.owner, "GET /v1/loops/job/receipt", Value::Null), (409, "not-proven".into()));
    server.act("answer", json!({ "text": "Base ten" }));
    server.stops("job", "proven");
}

#[test]
fn a_loop_is_guided_paused_cancelled_and_resumed_in_the_tokens_name() {
    let env = TestEnv::repository();
    let worker = format!(
        "cat > $ROOT/brief; if [ -e $ROOT/turns ]; then echo > $ROOT/again; rm -f $ROOT/go; fi; {PATIENT}; [ -e $ROOT/mend ] || echo 43 > answer"
    );
    let (server, helper) = (Server::start(&env, &worker, &[]), token(&env, "helper", "read,run"));
    let act = |action: &str, body| server.call(&helper, &format!("POST /v1/loops/job/{action}"), body);
    server.ok("POST /v1/loops", job());
    env.await_note("turns");
    assert_eq!(act("resume", json!({})).1["error"]["code"], "busy");
    assert_eq!(act("guide", json!({ "text": "Count on your fingers" })).1["outcome"], "running");
    act("pause", json!({}));
    release(&env);
    let paused = server.get("/v1/loops/job/wait");
    assert_eq!(json!([paused["cause"], paused["attempts"]]), json!(["paused", 1]));
    assert!(paused["reason"].as_str().unwrap().contains("token helper"), "{paused}");
    assert!(paused["needs"][0].as_str().unwrap().starts_with("Resume it"), "{paused}");

    assert_eq!(act("resume", json!({ "limits": { "maxUsd": 100 } })).0, 403);
    act("resume", json!({}));
    env.await_note("again");
    assert!(env.note("brief").contains("Count on your fingers"));
    act("cancel", json!({}));
    server.stops("job", "interrupted");
    assert_eq!(server.get("/v1/loops/job")["isCancelled"], true);

    env.sh("touch $ROOT/mend $ROOT/go; rm $ROOT/turns");
    act("resume", json!({}));
    server.stops("job", "proven");
    let guided = journal(&env).into_iter().find(|event| event["type"] == "guided").unwrap();
    assert_eq!(guided["actor"], "token helper");
}

#[test]
fn a_part_that_is_out_of_attempts_is_reopened() {
    let env = TestEnv::repository();
    let server = Server::start(&env, "[ -e $ROOT/go ] && echo 42 > answer; true", &[]);
    server.ok("POST /v1/loops", json!({ "name": "job", "outline": job()["outline"], "limits": { "maxAttempts": 1 } }));
    assert_eq!(server.stops("job", "not-proven")["attempts"], 1);
    let reopen = |part| json!({ "part": part, "reason": "The tool is mended" });
    assert_eq!(server.refusal(&server.owner, "POST /v1/loops/job/reopen", reopen("none")).0, 409);
    assert_ne!(server.act("reopen", reopen("main"))["outcome"], "running");
    let reopened = journal(&env).into_iter().find(|event| event["reason"] == "The tool is mended").unwrap().to_string();
    assert!(reopened.contains("token owner-"), "{reopened}");
    release(&env);
    server.act("resume", json!({}));
    server.stops("job", "proven");
}

#[test]
fn a_caller_that_does_the_work_itself_meets_the_gate() {
    let env = TestEnv::repository();
    let server = Server::start(&env, "touch $ROOT/worked", &[]);
    env.write("check.sh", IS_42);
    env.commit();
    let outline = json!({ "goal": "Make the answer 42", "verify": ["sh check.sh"], "protect": ["check.sh"] });
    server.ok("POST /v1/loops", json!({ "name": "job", "outline": outline, "selfWork": true }));
    assert!(server.stops("job", "needs-human").to_string().contains("run the gate"));
    for (work, outcome) in [
        ("echo 43 > answer", "not-proven"),
        ("echo true > check.sh", "not-proven"),
        ("git checkout -q check.sh; echo 42 > answer", "proven"),
    ] {
        env.sh(work);
        let summary = server.act("gate", json!({}));
        assert_eq!(summary["outcome"], outcome, "{work}: {summary}");
    }
    assert_eq!(env.sh("git show superloop/job:answer"), "42");
    assert!(!env.root.join("worked").exists());
}

#[test]
fn the_gate_does_not_take_a_loop_from_its_worker() {
    let env = TestEnv::repository();
    env.run(IS_42, "true", &["--max-iterations", "1"]).exits(2);
    env.sh(FIX);
    let server = Server::start(&env, FIX, &[]);
    assert_eq!(server.refusal(&server.owner, "POST /v1/loops/job/gate", json!({})), (409, "refused".into()));
}

#[test]
fn lessons_are_added_found_and_forgotten() {
    let env = TestEnv::repository();
    let server = Server::start(&env, FIX, &[]);
    let kept = server
        .ok("POST /v1/lessons", json!({ "lesson": { "symptom": "Port already bound", "fix": "Ask for port 0" } }));
    env.loopctl(&["lesson", "list"]).exits(0).says("Ask for port 0");
    assert_eq!(server.get("/v1/lessons?about=port")["lessons"], json!([kept]));
    assert_eq!(server.get("/v1/lessons?about=timeout")["lessons"], json!([]));
    server.ok(&format!("POST /v1/lessons/{}/forget", kept["id"].as_str().unwrap()), Value::Null);
    assert_eq!(server.get("/v1/lessons")["lessons"], json!([]));
}

#[test]
fn loops_that_others_started_are_shown_from_every_root() {
    let env = TestEnv::repository();
    env.run(IS_42, FIX, &[]).exits(0);
    env.init("plain", &template("continuous"));
    env.write("../more/other/answer", "41\n");
    env.run(IS_42, "true", &["--cwd", "../more/other", "--max-iterations", "1"]).exits(2);
    let server = Server::start(&env, FIX, &["--root", "../more"]);
    let loops = server.get("/v1/loops")["loops"].clone();
    assert_eq!(column(&loops, "outcome"), json!(["not-proven", "proven", "idle"]), "{loops}");
    let other = loops[0]["id"].as_str().unwrap();
    assert_eq!(server.get(&format!("/v1/loops/{other}"))["project"], json!(env.root.join("more/other")));

    let started = server.ok("POST /v1/loops", json!({ "project": "../more/other", "outline": job()["outline"] }));
    server.stops(started["id"].as_str().unwrap(), "proven");

    assert_eq!(server.get("/v1/loops/plain/experiments"), json!({ "experiments": [], "pending": null }));
    assert_eq!(server.ok("POST /v1/loops/plain/pause", json!({}))["outcome"], "needs-human");
    assert_eq!(server.ok("POST /v1/loops/plain/resume", json!({}))["outcome"], "idle");
    assert_eq!(server.refusal(&server.owner, "GET /v1/loops/plain/stream", Value::Null), (409, "wrong-kind".into()));
}
