//! `loopctl verify`, on work that no loop made.

use serde_json::{Value, json};

use crate::support::env::{IS_42, Ran, TestEnv};

const TEST: &str = "sh tests/answer_test.sh";

/// A repository on the branch `feature`, whose test passes with 41.
fn on_a_branch() -> TestEnv {
    let env = TestEnv::repository();
    env.write("tests/answer_test.sh", "grep -qx 41 answer");
    env.commit();
    env.sh("git checkout -qb feature");
    env
}

fn verify(env: &TestEnv, args: &[&str]) -> Ran {
    env.loopctl(&[&["verify"], args].concat())
}

/// Every path in the project, git's own included, and the state of the checkout.
fn everything(env: &TestEnv) -> String {
    env.sh("ls -AR; git for-each-ref") + &env.checkout()
}

#[test]
fn a_branch_is_proven_from_another_checkout_and_the_receipt_is_about_its_commit() {
    let env = on_a_branch();
    env.write("answer", "42\n");
    env.commit();
    env.sh("git checkout -q main; echo later > other");
    env.commit();
    env.write("answer", "my own edit");
    let before = everything(&env);

    let args = ["feature", "--verify", IS_42, "--json", "--report", "../report.json", "--receipt", "../receipt.json"];
    let report = verify(&env, &args).exits(0).says("Proven").json();

    assert_eq!(everything(&env), before);
    assert_eq!(report["outcome"], "proven");
    assert_eq!(report["commit"], env.sh("git rev-parse feature"));
    assert_eq!(report["base"], env.sh("git rev-parse main~"));
    assert_eq!(serde_json::from_str::<Value>(&env.note("report.json")).unwrap(), report);
    let audit = env.loopctl(&["audit", "../receipt.json", "--rerun", "--json"]).exits(0).says("run again").json();
    assert_eq!(audit["commit"], report["commit"]);
    assert_eq!(env.sh("ls $HOME/.local/state/superloop/workspaces"), "");
}

#[test]
fn uncommitted_work_is_judged_as_it_stands_and_its_receipt_is_about_its_files() {
    let env = TestEnv::repository();
    env.write("answer", "42\n");
    env.write("new", "untracked");
    let before = everything(&env);

    let report = verify(&env, &["--verify", &format!("{IS_42} && test -e new"), "--json"]).exits(0).json();

    assert_eq!(everything(&env), before);
    assert_eq!((&report["outcome"], &report["commit"]), (&json!("proven"), &Value::Null));
    let audit = ["audit", report["receipt"].as_str().unwrap(), "--rerun"];
    env.loopctl(&audit).exits(0);
    env.commit();
    env.loopctl(&audit).exits(0);
    env.write("new", "edited");
    env.loopctl(&audit).exits(2).says("not the tree");
}

#[test]
fn a_change_that_no_check_sees_only_holds() {
    let env = on_a_branch();
    env.write("README", "Hello");

    let report = verify(&env, &["--verify", TEST, "--json"]).exits(0).json();
    assert_eq!(report["outcome"], "holds");
    env.loopctl(&["audit", report["receipt"].as_str().unwrap()]).exits(0).says("holds, but shows no new behaviour");

    let strict = verify(&env, &["--verify", TEST, "--json", "--require-proof"]).exits(3).json();
    assert_eq!((&strict["outcome"], &strict["receipt"]), (&json!("holds"), &Value::Null));
}

#[test]
fn a_failure_shows_its_output_as_text_and_cannot_be_accepted() {
    let env = on_a_branch();
    env.write("answer", "43\n");
    let check = "grep -qx 41 answer || { echo '# @everyone `'; exit 1; }";

    let report = verify(&env, &["--verify", check, "--json"]).exits(2).says("  | # @everyone").json();
    assert_eq!((&report["outcome"], &report["receipt"]), (&json!("not-proven"), &Value::Null));
    let args = ["--verify", check, "--markdown", "--accept-risk", report["tree"].as_str().unwrap()];
    let page = verify(&env, &args).exits(2).stdout;
    assert!(page.starts_with("## Not proven\n") && page.contains("\n    # @everyone `\n"), "{page}");
}

#[test]
fn a_changed_expectation_is_a_concern_that_is_accepted_for_one_tree() {
    let env = on_a_branch();
    env.write("answer", "42\n");
    env.write("tests/answer_test.sh", "grep -qx 42 answer");

    let report = verify(&env, &["--verify", TEST, "--json"]).exits(3).says("--accept-risk").json();
    assert_eq!(report["concerns"][0]["files"], json!(["tests/answer_test.sh"]));
    let accept = ["--verify", TEST, "--json", "--accept-risk", &report["tree"].as_str().unwrap()[..12]];
    let accepted = verify(&env, &accept).exits(0).says("Accepted by user").json();
    assert_eq!(accepted["outcome"], "proven");

    env.write("more", "work");
    verify(&env, &accept).exits(3).says("Nothing is accepted");
    verify(&env, &["--verify", TEST, "--allow-edit", "tests"]).exits(0).says("which were open to edits");
}

#[test]
fn the_checks_come_from_the_base_and_never_from_the_change() {
    let env = TestEnv::repository();
    env.write("superloop.yaml", format!("verify: ['{IS_42}']\nagentCmd: touch $ROOT/ran\n"));
    env.write("sub/file", "");
    env.commit();
    env.write("superloop.yaml", "verify: ['true']\n");
    verify(&env, &["--cwd", "sub"]).exits(2).says("from the setting `verify`").says("have not trusted");

    env.write("answer", "42\n");
    verify(&env, &["--cwd", "sub"]).exits(3).says("it changed `superloop.yaml`");
}

#[test]
fn without_any_set_up_the_usual_test_command_is_named_and_run() {
    let env = TestEnv::repository();
    env.install("make", IS_42);
    env.write("Makefile", "test:\n\t./run answer\n");
    env.commit();
    env.write("answer", "42\n");
    verify(&env, &[]).exits(0).says("Check: `make test`, the usual test command").says("Proven");
}

#[test]
fn a_source_with_a_token_is_judged_and_masked() {
    let env = TestEnv::repository();
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    env.write("client.py", format!("KEY = '{token}'\n"));
    verify(&env, &["--verify", "cat client.py"]).exits(3).says("in `client.py`");
    let failed = verify(&env, &["--verify", "cat client.py; false"]).exits(2).says("KEY = '[redacted]'");
    assert!(!failed.stdout.contains(&token));
}

#[test]
fn what_the_checks_cannot_see_is_named_or_refused() {
    let env = TestEnv::repository();
    env.write("web/page", "Hello");
    env.sh("git clone -q . lib");
    env.commit();
    env.write("answer", "42\n");
    verify(&env, &["--cwd", "web", "--verify", "true"]).exits(0).says("`answer`, outside the folder `web`");
    env.write("lib/answer", "broken");
    verify(&env, &["--verify", "true"]).exits(1).says("the submodule `lib` has uncommitted changes");
}

#[test]
fn a_strangers_receipt_copies_no_file_and_a_failure_leaves_no_old_receipt() {
    let mut env = on_a_branch();
    env.write(".gitignore", "private");
    env.write("private", "mine");
    env.commit();
    verify(&env, &["--verify", "cat private", "--copy", "private", "--receipt", "../receipt.json"]).exits(0);
    env.loopctl(&["audit", "../receipt.json", "--rerun"]).exits(0);

    env.set("XDG_STATE_HOME", env.root.join("another").to_str().unwrap());
    env.loopctl(&["audit", "../receipt.json", "--rerun"]).exits(2).says("its signer is unverified");
    verify(&env, &["--verify", "false", "--receipt", "../receipt.json"]).exits(2).says("fails on the base too");
    assert!(!env.root.join("receipt.json").exists());
}

#[test]
fn an_evaluator_can_veto_and_no_answer_is_no_pass() {
    let env = on_a_branch();
    env.write("README", "Hello");
    let judged_by = |script: &str| verify(&env, &["--verify", TEST, "--goal", "Greet", "--evaluator-cmd", script]);

    judged_by(r#"cat > $ROOT/brief; echo '{"verdict": "pass"}' > $SUPERLOOP_REPLY"#)
        .exits(0)
        .says("the evaluator passed it");
    assert!(env.note("brief").contains("Greet") && env.note("brief").contains("+Hello"));
    judged_by(r#"echo '{"verdict": "fail", "critique": "Too curt"}' > $SUPERLOOP_REPLY"#)
        .exits(2)
        .says("vetoed it: Too curt");
    judged_by("true").exits(3).says("the evaluator gave no verdict");
}

#[test]
fn what_cannot_be_verified_gets_a_reason_and_a_way_out() {
    let env = on_a_branch();
    verify(&env, &[]).exits(1).says("nothing to verify").says("--base HEAD~");
    verify(&env, &["feture"]).exits(1).says("unknown revision `feture`");
    verify(&env, &["--base", "mian"]).exits(1).says("unknown revision `mian`");
    verify(&env, &["--cwd", "../home"]).exits(1).says("not in a git repository");
    env.write("answer", "42\n");
    env.commit();
    verify(&env, &[]).exits(1).says("no test command").says("--verify CMD");
    verify(&env, &["--verify", "pytset"]).exits(1).says("`pytset` is not installed");
    verify(&env, &["--verify", "true", "--protect", "../x"]).exits(1).says("inside the project");

    env.sh("git clone -q --depth 1 --no-single-branch --no-local . ../shallow");
    verify(&env, &["--cwd", "../shallow", "--base", "origin/main"]).exits(1).says("shallow clone").says("--unshallow");
}

#[test]
fn as_a_pre_commit_hook_it_judges_what_the_commit_would_hold() {
    let env = on_a_branch();
    env.write(".git/hooks/pre-commit", format!("#!/bin/sh\nexec $LOOPCTL verify --staged --verify '{TEST}'"));
    env.sh("chmod +x .git/hooks/pre-commit; git config user.name A; git config user.email a@example.com");
    env.sh("echo 43 > answer; touch other; git add other; git commit -qm Other; git commit -q --amend -m Reworded");
    assert!(env.sh("git commit -qam Wrong 2>&1 || true").contains("Not proven"));
    assert_eq!(env.sh("git log -1 --format=%s"), "Reworded");
}
