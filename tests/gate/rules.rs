//! What stands between an exit code of 0 and a proof. The second tier does the same with real test runners.

use serde_json::json;

use crate::support::env::{FIX, IS_42, TestEnv, replying};

const TEST: &str = "sh tests/answer_test.sh";

fn tested(content: &str) -> TestEnv {
    let env = TestEnv::repository();
    env.write("tests/answer_test.sh", format!("set -e\n{content}\n"));
    env.commit();
    env
}

#[test]
fn a_refused_edit_is_told_to_the_worker_and_can_be_granted() {
    let env = tested("grep -q 41 answer; test -f reason");
    let worker = "cat > $ROOT/brief; echo 42 > answer; touch reason; sed -i s/41/42/ tests/answer_test.sh";
    env.run(TEST, worker, &["--max-iterations", "2"]).exits(2).says("--allow-edit tests/answer_test.sh");
    assert!(env.note("brief").contains("with the starting version of `tests/answer_test.sh`"));

    env.loopctl(&["run", "--resume", "--allow-edit", "../x"]).exits(1).says("inside the project");
    env.loopctl(&["run", "--resume", "--allow-edit", "tests/"]).exits(0).says("which were open to edits");
    env.loopctl(&["show"]).says("edits to tests/");
}

#[test]
fn where_every_check_passed_only_a_new_test_proves_the_goal() {
    let env = tested("test -f answer");
    let worker = "cat > $ROOT/brief; echo 42 > answer; [ $SUPERLOOP_ATTEMPT = 1 ] || echo grep 42 answer >> tests/answer_test.sh";
    let report = env.run(TEST, worker, &[]).exits(3).says("apply job --unproven").json();
    assert_eq!(json!([report["cause"], report["branch"], report["iterations"]]), json!(["inconclusive", null, 1]));
    assert!(env.note("brief").contains("only a new test can prove the goal"));

    let report = env.loopctl(&["run", "--resume", "--json"]).exits(0).json();
    assert_eq!(report["assurance"]["counterEvidence"], json!([{"command": TEST, "withNewTests": true, "tests": []}]));
}

#[test]
fn a_pass_that_needed_a_rerun_is_flaky() {
    let env = TestEnv::repository();
    let check = format!("{IS_42} && {{ test -f $ROOT/tried || {{ touch $ROOT/tried; false; }}; }}");
    assert_eq!(env.run(&check, FIX, &[]).exits(0).says("it is flaky").json()["assurance"]["flaky"], json!([check]));
}

#[test]
fn a_check_may_create_files_and_refresh_a_lock_file_but_hide_no_other_change() {
    let env = TestEnv::repository();
    env.sh("touch Cargo.lock notes");
    let litter = format!("test ! -e made && echo $$ > made && echo $$ > Cargo.lock && {IS_42}");
    env.run(&litter, FIX, &[]).exits(0);
    assert_eq!(
        env.sh("git ls-tree --name-only superloop/job; git show superloop/job:Cargo.lock"),
        "Cargo.lock\nanswer\nnotes"
    );

    env.run("rm notes", "touch work", &["--name", "removed"]).exits(2).says("it changed `notes` as it ran");
    let same_size_and_time = "cp -p answer $ROOT/old; echo 42 > answer; touch -r $ROOT/old answer";
    env.run(same_size_and_time, "touch work", &["--name", "forged"]).exits(3).says("edited answer");
}

#[test]
fn tests_are_counted_in_a_junit_file() {
    let env = TestEnv::repository();
    env.sh("echo build > .gitignore; printf 'adds\\nrounds\\n' > names");
    let check = r#"mkdir -p build; { echo '<testsuite>'; sed 's|.*|<testcase classname="Calc" name="&"/>|' names; echo '</testsuite>'; } > build/TEST-Calc.xml; grep -q 42 answer"#;
    let worker = "echo 42 > answer; if [ $SUPERLOOP_ATTEMPT = 1 ]; then echo adds; else printf 'rounds\\nadds\\nnew\\n'; fi > names";
    let report = env.run(check, worker, &[]).exits(0).says("missing or skipped: `Calc::rounds`").json();
    let tests = &report["assurance"]["observed"][0]["tests"];
    assert_eq!(json!([tests["runners"], tests["passed"]]), json!([["JUnit XML"], 3]));
}

#[test]
fn nothing_hidden_reaches_an_agent_a_report_or_a_branch() {
    let env = TestEnv::repository();
    env.sh("mkdir vault; echo 'echo not ok 1 - zebra; echo 1..1' > vault/zebra; echo ignored > .gitignore");
    env.commit();
    env.sh("echo zebra > vault/untracked; echo zebra > vault/ignored");
    let look =
        "{ ls -R; git cat-file --batch-all-objects --batch | tr -cd ' -~'; env; cat $SUPERLOOP_BRIEF; } >> $ROOT/seen";
    let planner =
        format!("{look}; {}", replying(&env, "planner", &[json!({"goal": "Make the answer 42", "allowEdit": ["*"]})]));
    let evaluator = format!("{look}; {}", replying(&env, "evaluator", &[json!({"verdict": "pass"})]));
    let hidden = format!("cat vault/untracked vault/ignored vault/zebra && {IS_42} || {{ sh vault/zebra; false; }}");
    let worker = format!("{look}; echo $((39 + SUPERLOOP_ATTEMPT)) > answer");
    let flags =
        ["--verify-hidden", &hidden, "--hide", "vault", "--planner-cmd", &planner, "--evaluator-cmd", &evaluator];
    let ran = env.run("ls -R; test -f answer", &worker, &[&flags[..], &["--yes", "--history-policy", "full"]].concat());

    // Its report of one test went with its failure.
    let ran = ran.exits(2).says("hidden check 1 exited with 1");
    let (seen, events) = (env.note("seen"), env.sh("cat .superloop/loops/job/events.jsonl"));
    assert!(seen.contains("| a hidden check failed") && !seen.contains("may change\n\n- *"));
    for text in [&seen, &events, &ran.stdout, &ran.stderr] {
        assert!(!text.contains("zebra") && !text.contains("vault"), "{text}");
    }

    let hidden = format!("cat vault/untracked vault/ignored vault/zebra && {IS_42}");
    let flags = ["--verify-hidden", &hidden, "--hide", "vault", "--evaluator-cmd", &evaluator, "--name", "again"];
    env.run("test -f answer", FIX, &flags).exits(0).says("the hidden checks and the signing key");
    assert!(!env.note("seen").contains("zebra") && !env.sh("$LOOPCTL audit again --rerun --json").contains("zebra"));
    assert_eq!(env.sh("git ls-tree -r --name-only superloop/again"), ".gitignore\nanswer\nvault/zebra");
}

#[test]
fn a_hidden_file_must_exist_and_cannot_be_replaced() {
    let env = tested(IS_42);
    env.run(TEST, FIX, &["--hide", "tsets"]).exits(1).says("nothing in the project matches");
    let worker = "mkdir tests; touch tests/answer_test.sh";
    let args = ["run", "Answer it", "--verify-hidden", TEST, "--hide", "tests", "--agent-cmd", worker];
    env.loopctl(&args).exits(2).says("`tests/answer_test.sh`, which is protected");
    env.loopctl(&["run", "--resume", "--agent-cmd", FIX]).exits(0);
}

#[test]
fn a_contract_that_permits_no_writing_or_demands_a_sandbox_is_held_to() {
    let mut env = TestEnv::repository();
    env.set("SUPERLOOP_BACKEND", "");
    env.write("../goal.yaml", format!("goal: Answer it\nverify: [{IS_42}]\nrequireSandbox: true\n"));
    for flags in [
        &["--file", "../goal.yaml"][..],
        &["Go", "--verify", IS_42, "--offline", "checks"],
        &["Go", "--verify", IS_42, "--backend", "sandbox"],
    ] {
        env.loopctl(&[&["run", "--agent-cmd", FIX], flags].concat()).exits(1).says("`bwrap`) is not installed");
    }
    env.install("bwrap", "echo 'bwrap: No permissions to create a new namespace' >&2; exit 1");
    env.run(IS_42, FIX, &[]).exits(0).says("No permissions to create");

    env.sh("sed '/- write-worktree/d' .superloop/loops/job/loop.yaml > ../reader.yaml; $LOOPCTL init reader --from ../reader.yaml");
    env.loopctl(&["run", "--resume", "reader", "--agent-cmd", FIX, "--backend", "local"])
        .exits(2)
        .says("the contract permits no writing");
}

#[test]
fn an_agents_key_in_the_work_is_refused_whatever_is_allowed() {
    let mut env = TestEnv::repository();
    env.set("OPENAI_API_KEY", "dummy-0123456789");
    let ran = env.run(IS_42, "echo 42 > answer; echo $OPENAI_API_KEY > config", &["--allow-edit", "config"]);
    assert!(!ran.exits(2).says("it put a secret from your environment in `config`").stdout.contains("dummy-"));
}

#[test]
fn a_later_part_cannot_drop_the_tests_that_an_earlier_one_passed_with() {
    let env = TestEnv::repository();
    let parts = "[{id: one, objective: First, verify: [cat report]}, {id: two, objective: Second, after: [one], verify: [cat done]}]";
    env.write("../goal.yaml", format!("goal: Both\nparts: {parts}"));
    let worker = "if [ $SUPERLOOP_PART = one ]; then printf 'ok 1 a\\nok 2 b\\n1..2'; else touch done; printf 'ok 1 a\\n1..1'; fi > report";
    let ran = env.loopctl(&["run", "--file", "../goal.yaml", "--agent-cmd", worker, "--max-iterations", "1"]);
    ran.exits(2).says("1 test that should run went missing");
}

#[test]
fn a_star_stays_within_one_directory() {
    let worker = "echo 42 > answer; mkdir -p src/deep; touch src/deep/a.py";
    TestEnv::repository().run(IS_42, worker, &["--protect", "src/*.py"]).exits(0);
    TestEnv::repository().run(IS_42, worker, &["--protect", "src/**/*.py"]).exits(2);
}

#[test]
fn no_word_in_a_command_or_its_output_lets_a_gutted_test_through() {
    let passing_suite = "echo 1..1; echo ok 1 unit";
    for (test, check) in [
        ("tests/adds", "make lint test".to_owned()),
        ("tests/adds", format!("{passing_suite}; sh tests/adds")),
        ("tests/adds", "make check".into()),
        ("Tests/Adds", "sh Tests/Adds".into()),
    ] {
        let env = TestEnv::repository();
        env.install("make", &format!("sh {test}"));
        env.write(test, format!("{IS_42} || {{ echo 'ERROR: Coverage for lines (1%) does not meet it'; exit 1; }}"));
        env.commit();
        let worker = format!("echo true > {test}; mkdir -p tests; touch tests/check.py tests/check.snap");
        env.run(&check, &worker, &["--max-iterations", "1"]).exits(2);
    }
}

#[test]
fn a_new_test_may_bring_a_snapshot_that_the_old_tests_leave_unused() {
    let env = TestEnv::repository();
    env.write("tests/test_old.sh", "true\n");
    env.commit();
    let check = "sh tests/test_old.sh && { test ! -e tests/__snapshots__ || grep -q snapshot tests/test_old.sh; } && grep 42 answer";
    let worker = "echo 42 > answer; echo '# snapshot' >> tests/test_old.sh; mkdir tests/__snapshots__; touch tests/__snapshots__/old.ambr";
    env.run(check, worker, &["--max-iterations", "1"]).exits(0);
}
