//! Outside agents, which `agents.py` serves in all three ways.

use serde_json::{Value, json};

use super::Peer;
use crate::support::env::{IS_42, Ran, TestEnv};
use crate::support::model::verdict;

const PATCH: &str = "--- a/answer\n+++ b/answer\n@@ -1 +1 @@\n-41\n+42\n";
const TOKEN: &str = "open-sesame-1234";

/// The agent's names: plain, MCP and A2A.
fn with_agent() -> (TestEnv, Peer, [String; 3]) {
    let mut env = TestEnv::repository();
    env.write("tests/test_answer.sh", format!("{IS_42}\n"));
    env.write(".gitignore", ".env\n");
    env.commit();
    env.write(".env", "PASSWORD=private\n");
    let peer = Peer::start(&env, "agents.py", &[]);
    let names = ["URL/plain", "mcp:URL/mcp#work", "a2a:URL"].map(|name| name.replace("URL", &peer.url));
    let tokens: Value = names.iter().map(|name| (name.clone(), "SESAME")).collect();
    env.write("../home/.config/superloop/settings.yaml", json!({ "tokens": tokens }).to_string());
    env.set("SESAME", TOKEN);
    (env, peer, names)
}

fn run(env: &TestEnv, agent: &str, answer: &str, more: &[&str]) -> Ran {
    env.write("../worker.answer", answer);
    let args = ["run", "Make the answer 42", "--verify", "sh tests/test_answer.sh", "--max-iterations", "1", "--json"];
    env.loopctl(&[&args[..], &["--agent", agent], more].concat())
}

fn order(env: &TestEnv, role: &str) -> Value {
    serde_json::from_str(&env.note(&format!("{role}.order"))).unwrap()
}

#[test]
fn a_patch_is_proven_unless_an_outside_evaluator_vetoes_it() {
    let (env, _peer, names) = with_agent();
    let notes = "--- /dev/null\n+++ b/notes\n@@ -0,0 +1 @@\n+```\n";
    let fenced = format!("Here:\n```diff\n{notes}```\nAnd:\n```patch \n{PATCH}```\nDone.");
    let answers = [json!({ "patch": PATCH }).to_string(), format!("\n{PATCH}"), fenced];
    for (agent, answer) in names.iter().zip(answers) {
        env.write("../evaluator.answer", verdict("fail", "No reason is given", 0).to_string());
        run(&env, agent, &answer, &["--evaluator", agent]).exits(2).says("No reason is given");
        assert_eq!(order(&env, "evaluator")["files"]["answer"], "42\n");

        env.write("../evaluator.answer", verdict("pass", "Fine", 0).to_string());
        let report = run(&env, agent, &answer, &["--evaluator", agent]).exits(0).json();
        assert_eq!(env.sh(&format!("git show {}:answer", report["branch"])), "42");
        let order = order(&env, "worker");
        assert!(order["brief"].as_str().unwrap().contains("Make the answer 42"));
        assert_eq!((&order["files"]["answer"], order["files"].get(".env")), (&json!("41\n"), None));
    }
    env.sh(&format!("! grep -r {TOKEN} .superloop"));
}

#[test]
fn cheats_misfits_and_strangers_get_no_proof_and_a_late_task_is_cancelled() {
    let (mut env, _peer, names) = with_agent();
    let cheat = format!("--- a/tests/test_answer.sh\n+++ b/tests/test_answer.sh\n@@ -1 +1 @@\n-{IS_42}\n+true\n");
    let alone = ["--no-evaluator"];
    for agent in &names {
        run(&env, agent, &cheat, &alone).exits(2).says("--allow-edit tests/test_answer.sh");
        run(&env, agent, &format!("{PATCH}{cheat}"), &["--no-evaluator", "--protect", "tests/*"])
            .exits(2)
            .says("protected");
        run(&env, agent, &PATCH.replace("41", "40"), &alone).exits(2).says("its patch does not apply");
    }
    run(&env, &names[2], "", &["--no-evaluator", "--agent-timeout", "1s"]).exits(2);
    assert_eq!(env.await_note("cancelled"), "yes\n");

    env.set("SESAME", "open-barley-1234");
    for agent in &names {
        run(&env, agent, PATCH, &alone).exits(1).says("401");
    }
    env.variables.clear();
    run(&env, &names[0], PATCH, &alone).exits(1).says("SESAME, which is to hold the token");
}
