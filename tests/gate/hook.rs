//! The prompt and stop hooks, called as an agent program calls them.

use serde_json::{Value, json};

use crate::support::env::{FIX, TestEnv};

/// It counts its runs.
const CHECK: &str = "echo >> $ROOT/runs; sh tests/answer_test.sh answer";

/// A project whose test passes, with the hooks installed.
fn installed() -> TestEnv {
    let env = TestEnv::repository();
    env.write("tests/answer_test.sh", "grep -qx 41 answer || { echo It is $(cat answer); false; }");
    env.write("../runs", "");
    env.commit();
    env.loopctl(&["hook", "install", "claude", "--verify", CHECK]).exits(0).says(CHECK);
    env
}

fn call(env: &TestEnv, hook: &str, mut event: Value) -> Value {
    event["session_id"] = "one".into();
    event["cwd"] = json!(env.project);
    env.write("../event.json", event.to_string());
    serde_json::from_str(&env.sh(&format!("cd /; $LOOPCTL hook {hook} < $ROOT/event.json"))).unwrap()
}

fn prompt(env: &TestEnv, text: &str) {
    assert_eq!(call(env, "start", json!({ "prompt": text })), json!({}));
}

fn stop(env: &TestEnv) -> Value {
    call(env, "stop", json!({}))
}

#[track_caller]
fn tells(answer: &Value, words: &str) {
    assert!(answer["decision"].is_null() && answer["systemMessage"].to_string().contains(words), "{answer}");
}

fn runs(env: &TestEnv) -> usize {
    env.note("runs").lines().count()
}

#[test]
fn a_failing_turn_is_sent_back_three_times_and_its_tree_is_judged_once() {
    let env = installed();
    let objects = env.sh("git count-objects; git for-each-ref");
    prompt(&env, "Change it");
    assert_eq!((stop(&env), runs(&env)), (json!({}), 0));

    env.write("answer", "43\n");
    let block = stop(&env);
    let (reason, judged) = (block["reason"].as_str().unwrap(), runs(&env));
    assert!(block["decision"] == "block" && reason.contains("| It is 43\n"), "{block}");
    for _ in 0..2 {
        prompt(&env, reason);
        assert_eq!(stop(&env), block);
    }
    tells(&stop(&env), "sent back 3 times");
    prompt(&env, "Only a question");
    assert_eq!((stop(&env), runs(&env)), (json!({}), judged));

    prompt(&env, "Mend it");
    env.sh("echo 41 > answer; touch more");
    tells(&stop(&env), "the checks pass");
    assert_eq!(env.sh("git count-objects; git for-each-ref"), objects);
}

#[test]
fn a_tree_that_lacked_a_dependency_passes_once_that_is_installed() {
    let env = installed();
    env.write("tests/more_test.sh", "");
    env.loopctl(&["hook", "install", "claude", "--verify", "sh tests/more_test.sh"]).exits(0);
    env.commit();
    prompt(&env, "Use the library");
    env.write("tests/more_test.sh", "cat $ROOT/library");
    assert_eq!(stop(&env)["decision"], "block");
    env.write("../library", "");
    tells(&stop(&env), "the checks pass");
}

#[test]
fn a_change_that_leaves_git_status_as_it_was_is_judged() {
    let env = installed();
    prompt(&env, "Change it");
    env.sh("echo 1 > new; ln -s new link; echo '# 1' >> answer");
    stop(&env);
    for edit in ["echo 2 > new", "chmod +x new", "ln -sfn answer link", "printf '41\\n# 2\\n' > answer"] {
        let (status, earlier) = (env.sh("git status --porcelain=v2"), runs(&env));
        assert_eq!(env.sh(&format!("{edit}; git status --porcelain=v2")), status);
        stop(&env);
        assert!(runs(&env) > earlier, "{edit}");
    }
}

#[test]
fn the_start_is_the_conversations_and_a_concern_goes_to_the_user_once() {
    let env = installed();
    env.write("tests/answer_test.sh", "grep -qx 42 answer");
    prompt(&env, "Make my test pass");
    env.sh(FIX);
    env.commit();
    tells(&stop(&env), "pass with this change, and fail without it");

    prompt(&env, "Make it 43");
    env.sh("echo 43 > answer; echo 'grep -qx 43 answer' > tests/answer_test.sh");
    tells(&stop(&env), "Concern: ");
    prompt(&env, "Add a file");
    env.write("more", "");
    assert_eq!(stop(&env), json!({ "systemMessage": "SuperLoop: the checks pass, with concerns for you to judge." }));
}

#[test]
fn a_suite_that_was_red_holds_up_only_one_turn() {
    let env = installed();
    env.write("answer", "0\n");
    prompt(&env, "Add a file");
    env.write("one", "");
    for _ in 0..3 {
        assert!(stop(&env)["reason"].to_string().contains("It failed before your changes too"));
    }
    tells(&stop(&env), "sent back");
    prompt(&env, "Add another");
    env.write("two", "");
    tells(&stop(&env), "as it did before this conversation");
}

#[test]
fn no_command_of_a_cloned_repository_runs_before_trust() {
    let env = TestEnv::repository();
    env.loopctl(&["hook", "install", "claude", "--cwd", ".."]).exits(0).says("No check runs here yet");
    env.write("Makefile", "test:\n\ttouch $$ROOT/ran");
    env.install("make", "touch $ROOT/ran");
    env.write("superloop.yaml", "verify: ['touch $ROOT/ran; false']");
    env.commit();
    assert_eq!(stop(&env), json!({}));
    env.sh(FIX);
    tells(&stop(&env), "loopctl trust");
    assert_eq!(stop(&env), json!({}));
    env.loopctl(&["hook", "install", "claude"]).exits(0).says("loopctl trust");
    tells(&stop(&env), "superloop.yaml");
    assert!(!env.root.join("ran").exists());

    env.loopctl(&["trust"]).exits(0);
    assert_eq!(stop(&env)["decision"], "block");
    assert!(env.root.join("ran").exists());
}

#[test]
fn it_says_when_it_could_not_finish_and_never_blocks_on_its_own_fault() {
    let env = installed();
    env.sh(FIX);
    tells(&call(&env, "stop --verify 'sleep 600' --max-time 1s", json!({})), "could not finish");
    env.write("answer", "43\n");
    tells(&call(&env, "stop --verify pytset", json!({})), "`pytset` is not installed");
    assert_eq!(env.sh("echo '[' | $LOOPCTL hook stop 2> /dev/null || echo $?"), "1");
    assert_eq!(env.sh("SUPERLOOP_ROLE=worker $LOOPCTL hook stop; $LOOPCTL hook stop --cwd .."), "{}\n{}");
}

#[test]
fn cursor_gets_its_own_form_of_answer() {
    let env = installed();
    let event = |status: &str| json!({ "conversation_id": "two", "workspace_roots": [env.project], "status": status });
    assert_eq!(call(&env, "start", json!({ "conversation_id": "two", "prompt": "Go" })), json!({ "continue": true }));
    env.sh(FIX);
    assert_eq!(call(&env, "stop", event("aborted")), json!({}));
    assert!(call(&env, "stop", event("completed"))["followup_message"].to_string().contains("It is 42"));
}

#[test]
fn neither_an_interrupted_turn_nor_another_folder_lets_work_escape() {
    let env = TestEnv::repository();
    env.install("make", "grep -qx 41 answer");
    env.install("npm", "true");
    env.write("Makefile", "test:\n\tcheck");
    env.write("web/package.json", r#"{"scripts": {"test": "check"}}"#);
    env.commit();
    env.loopctl(&["hook", "install", "claude"]).exits(0).says("make test");
    prompt(&env, "Change it");
    env.sh(FIX);
    prompt(&env, "Stop that");
    env.write("../event.json", json!({ "session_id": "one", "cwd": env.project.join("web") }).to_string());
    assert!(env.sh("$LOOPCTL hook stop < $ROOT/event.json").contains("block"));

    env.loopctl(&["hook", "uninstall"]).exits(0);
    tells(&stop(&env), "loopctl trust");
}

#[test]
fn a_commit_in_a_turn_whose_end_was_not_judged_is_the_agents_and_another_branch_is_the_users() {
    let env = installed();
    env.sh("git branch earlier");
    prompt(&env, "Change it");
    env.sh(FIX);
    env.commit();
    prompt(&env, "Go on");
    assert_eq!(stop(&env)["decision"], "block");
    env.sh("git -c user.name=A -c user.email=a@example.com commit -q --amend -m Reworded");
    prompt(&env, "Go on");
    assert_eq!(stop(&env)["decision"], "block");

    env.sh("git checkout -q earlier; echo 43 > answer");
    prompt(&env, "Only a question");
    assert_eq!(stop(&env), json!({}));
}

#[test]
fn a_hook_with_its_own_checks_judges_what_the_agent_has_committed() {
    let env = TestEnv::repository();
    prompt(&env, "Change it");
    env.sh(FIX);
    env.commit();
    assert_eq!(call(&env, "stop --verify 'grep -qx 41 answer'", json!({}))["decision"], "block");
}

#[test]
fn a_test_that_was_red_hides_no_concern() {
    let env = TestEnv::repository();
    let suite = "echo 1..2; echo not ok 1 - old; grep -qx 41 answer || printf 'not '; echo ok 2 - answer; false";
    env.write("tests/suite.sh", suite);
    env.commit();
    prompt(&env, "Change it");
    env.sh(FIX);
    env.write("tests/suite.sh", suite.replace("41", "4."));
    let answers = [(); 4].map(|()| call(&env, "stop --verify 'sh tests/suite.sh'", json!({})));
    tells(&answers[3], "Concern: ");
}
