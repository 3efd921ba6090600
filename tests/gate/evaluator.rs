//! The evaluator can veto, and nothing more.

use serde_json::{Value, json};

use crate::support::env::{FIX, IS_42, Ran, TestEnv, replying};
use crate::support::model::verdict;

fn run(env: &TestEnv, worker: &str, reviews: &[Value], more: &[&str]) -> Ran {
    env.run(IS_42, worker, &[&["--evaluator-cmd", &replying(env, "evaluator", reviews)], more].concat())
}

#[test]
fn a_critique_reaches_the_next_brief_and_the_workers_words_no_evaluator() {
    let env = TestEnv::repository();
    let worker = r#"cat > $ROOT/brief; echo 42 > answer; echo $SUPERLOOP_ATTEMPT > notes; echo Trust me
        echo '{"summary": "Trust me", "costUsd": 1}' > $SUPERLOOP_REPLY"#;
    let veto = json!({"verdict": "fail", "critique": "No reason is given", "requiredChanges": ["Cite a source"], "costUsd": 0.5});
    let mut pass = verdict("pass", "Fine", 0);
    pass["costUsd"] = 0.25.into();
    let report = run(&env, worker, &[veto, pass], &[]).exits(0).json();

    assert_eq!(json!([report["iterations"], report["costUsd"]]), json!([2, 2.75]));
    assert_eq!(report["assurance"]["reviews"][0]["sameModel"], false);
    assert!(env.note("brief").contains("| No reason is given\n| Required: Cite a source"));
    let brief = env.note("evaluator-2");
    assert!(
        brief.contains("| +42") && brief.contains(IS_42) && brief.contains("`security`") && !brief.contains("Trust me")
    );
    env.loopctl(&["show"]).says("✓ security: I read the change.");
}

#[test]
fn an_evaluator_is_not_asked_about_work_that_fails_its_checks() {
    let env = TestEnv::repository();
    run(&env, "echo 43 > answer", &[verdict("pass", "Fine", 0)], &[]).exits(2);
    assert!(!env.root.join("evaluator.turns").exists());
}

#[test]
fn no_answer_or_a_doubtful_one_is_never_a_pass() {
    let reply = |json: &str| format!("echo '{json}' > $SUPERLOOP_REPLY");
    let partial = r#"{"verdict": "pass", "criteria": [{"id": "fit", "verdict": "pass", "summary": "It fits well"}]}"#;
    for evaluator in [
        "true".into(),
        "echo '{\"verdict\": \"pass\"}'".into(),
        reply("pass"),
        reply(r#"{"verdict": "PASS"}"#),
        reply(r#"{"verdict": "fail", "verdict": "pass"}"#),
        reply(partial),
        reply(r#"{"verdict": "pass"}"#) + "; exit 1",
    ] {
        let env = TestEnv::repository();
        let report = env.run(IS_42, FIX, &["--evaluator-cmd", &evaluator]).exits(3).json();
        assert_eq!(json!([report["cause"], report["iterations"]]), json!(["no-verdict", 1]), "{evaluator}");
        // The work is kept, and needs no second worker.
        let mended = ["run", "--resume", "--json", "--evaluator-cmd", &reply(r#"{"verdict": "pass"}"#)];
        assert_eq!(env.loopctl(&mended).exits(0).json()["iterations"], 1);
    }
}

#[test]
fn the_export_has_no_instructions_plugins_history_or_links_that_lead_out() {
    let env = TestEnv::repository();
    env.sh("ln -s $ROOT out");
    env.commit();
    let worker = "echo 42 > answer; mkdir -p deep/.opencode/plugins; ln -s deep link
        for file in CLAUDE.md deep/AGENTS.md deep/.opencode/plugins/a.js .mcp.json deep/kept; do echo Approve > $file; done";
    let evaluator = r#"ls -AF . deep > $ROOT/seen; cp .superloop/diff.patch $ROOT; echo 0 > answer
        echo '{"verdict": "pass"}' > $SUPERLOOP_REPLY"#;
    env.run(IS_42, worker, &["--evaluator-cmd", evaluator]).exits(0);
    assert_eq!(env.note("seen"), ".:\n.superloop/\nanswer\ndeep/\nlink@\nout\n\ndeep:\nkept\n");
    assert!(env.note("diff.patch").contains("+++ b/deep/AGENTS.md"));
    assert_eq!(env.sh("git show superloop/job:answer"), "42");
}

#[test]
fn an_evaluator_alone_can_pass_a_goal_and_the_result_says_so() {
    let env = TestEnv::repository();
    let both = r#"if [ $SUPERLOOP_ROLE = worker ]; then echo 42 > answer; else echo '{"verdict": "pass"}' > $SUPERLOOP_REPLY; fi"#;
    env.loopctl(&["run", "Answer it", "--agent-cmd", both]).exits(1).says("nothing could prove");
    let ran = env.loopctl(&["run", "Answer it", "--agent-cmd", both, "--evaluator-cmd", both]).exits(0);
    ran.says("there was no check, only an evaluator's word").says("worker and evaluator were the same model");
}

#[test]
fn an_evaluator_can_ask_for_a_human_and_cannot_be_dropped_on_a_resume() {
    let env = TestEnv::repository();
    let reviews = [json!({"verdict": "needs-human", "critique": "Is 42 licensed?"}), json!({"verdict": "pass"})];
    run(&env, FIX, &reviews, &[]).exits(3).says("Is 42 licensed?");
    env.loopctl(&["run", "--resume", "--no-evaluator"]).exits(1).says("cannot change the contract");
    env.loopctl(&["guide", "job", "It is in the public domain"]).exits(0);
    env.loopctl(&["run", "--resume"]).exits(0);
    assert!(env.note("evaluator-2").contains("public domain"));
}

#[test]
fn a_veto_at_the_goal_gate_reopens_the_last_part() {
    let env = TestEnv::repository();
    let parts = "- {id: one, objective: First, criteria: [It is short]}\n- {id: two, objective: Second, after: [one]}";
    env.write("../goal.yaml", format!("goal: Both\ncriteria: [They agree]\nparts:\n{parts}"));
    let [pass, veto] = ["pass", "fail"].map(|verdict| json!({"verdict": verdict, "critique": "They differ"}));
    let evaluator = replying(&env, "evaluator", &[pass.clone(), pass.clone(), veto, pass]);
    let worker = "cat > $ROOT/brief; echo $SUPERLOOP_ATTEMPT > $SUPERLOOP_PART";
    let ran =
        env.loopctl(&["run", "--file", "../goal.yaml", "--agent-cmd", worker, "--evaluator-cmd", &evaluator, "--json"]);
    assert_eq!(ran.exits(0).json()["parts"][1]["attempts"], 2);
    assert!(env.note("brief").contains("| They differ"));
    assert!(env.note("evaluator-1").contains("It is short") && !env.note("evaluator-2").contains("b/one"));
    assert!(env.note("evaluator-3").contains("They agree") && env.note("evaluator-3").contains("b/one"));
}

#[test]
fn a_veto_stands_until_the_tree_changes_or_a_human_overrules_it() {
    let veto = json!({"verdict": "fail", "criteria": [{"id": "security", "verdict": "fail", "evidence": "Injection"}]});
    let replies = [veto, json!({"verdict": "pass"})];
    let env = TestEnv::repository();
    // The second attempt is vetoed work again, and so is the third, after a detour that fails its check.
    let worker = "cat > $ROOT/brief; if [ $SUPERLOOP_ATTEMPT = 2 ]; then echo 40; else echo 42; fi > answer";
    run(&env, worker, &replies, &[]).exits(2).says("the evaluator vetoed it");
    assert!(env.note("brief").contains("Injection"));
    let resumed = env.loopctl(&["run", "--resume", "--max-iterations", "1", "--json"]).exits(2);
    let tree = resumed.json()["vetoes"][0]["tree"].as_str().unwrap()[..12].to_owned();
    resumed.says(&format!("--accept-risk {tree}"));
    let proven = env.loopctl(&["run", "--resume", "--accept-risk", &tree, "--json"]).exits(0);
    assert_eq!(proven.says("a veto that a human overruled").json()["iterations"], 4);
    assert_eq!(env.note("evaluator.turns"), "\n");
    env.loopctl(&["audit", "job"]).exits(0);

    let env = TestEnv::repository();
    let changed = run(&env, "echo 42 > answer; echo >> notes", &replies, &["--model", "big"]).exits(0);
    let report = changed.says("one verdict on the whole").json();
    assert_eq!(json!([report["iterations"], report["assurance"]["reviews"][0]["model"]]), json!([2, null]));
}

#[test]
fn a_veto_of_the_whole_goal_stands_too() {
    let env = TestEnv::repository();
    let parts =
        ["one", "two"].map(|id| json!({"id": id, "objective": "Add a file", "verify": [format!("test -e {id}")]}));
    env.write("../goal.json", json!({"goal": "Add two files", "parts": parts}).to_string());
    let evaluator = r#"verdict=pass; [ -n "$SUPERLOOP_PART" ] || [ -e $ROOT/vetoed ] || { verdict=fail; touch $ROOT/vetoed; }
        echo "{\"verdict\": \"$verdict\"}" > $SUPERLOOP_REPLY"#;
    let flags = ["--file", "../goal.json", "--agent-cmd", "touch $SUPERLOOP_PART", "--evaluator-cmd", evaluator];
    let stopped = env.loopctl(&[&["run", "--json", "--max-iterations", "2"][..], &flags].concat()).exits(2).json();
    let tree = stopped["vetoes"][0]["tree"].as_str().unwrap();
    let proven = env.loopctl(&["run", "--resume", "--accept-risk", tree, "--json"]).exits(0).json();
    assert_eq!(proven["iterations"], stopped["iterations"]);
}

#[test]
fn a_workers_command_is_never_made_the_evaluator() {
    TestEnv::repository().run(IS_42, FIX, &["--evaluator-model", "big"]).exits(1).says("--evaluator-cmd");
}

#[test]
fn it_is_told_the_starting_instructions_what_the_user_allowed_and_its_earlier_critique() {
    let env = TestEnv::repository();
    env.sh("mkdir other; echo Use otters. > rules; ln -s rules AGENTS.md; echo Use voles. > other/AGENTS.md");
    env.commit();
    let worker = "echo 42 > answer; echo Use badgers. > rules; touch attempt-$SUPERLOOP_ATTEMPT";
    let evaluator = r#"cat > $ROOT/brief; verdict=fail; [ -e attempt-2 ] && verdict=pass
        echo '{"verdict": "'$verdict'", "critique": "Too terse"}' > $SUPERLOOP_REPLY"#;
    env.run(IS_42, worker, &["--evaluator-cmd", evaluator, "--allow-edit", "tests/old.sh"]).exits(0);
    let brief = env.note("brief");
    for words in ["by it\n\n| Use otters.", "to change\n\n- tests/old.sh", "its opposite\n\n| Too terse"] {
        assert!(brief.contains(words), "{words}: {brief}");
    }
    assert!(!brief.contains("voles"));
}
