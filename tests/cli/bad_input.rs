//! Mistakes get one clear error, pay no agent and change nothing.

use insta::assert_snapshot;

use crate::support::env::{FIX, IS_42, Ran, TestEnv};

const PAID: &str = "touch $ROOT/paid";

#[track_caller]
fn refused(env: &TestEnv, args: &[&str]) -> Ran {
    let everything = || env.sh("ls -A . $ROOT; git for-each-ref");
    let before = everything();
    let ran = env.loopctl(args).exits(1);
    assert_eq!(everything(), before);
    ran
}

fn outline_error(outline: impl AsRef<[u8]>) -> String {
    let env = TestEnv::repository();
    env.write("goal.yaml", outline);
    refused(&env, &["run", "--file", "goal.yaml", "--agent-cmd", PAID]).stderr
}

#[test]
fn a_goal_that_nothing_could_prove_is_refused() {
    let ran = refused(&TestEnv::repository(), &["run", "Do it", "--agent-cmd", PAID, "--cwd", "new", "--json"]);
    assert_eq!(ran.says("--verify").json()["error"]["code"], "invalid");
}

#[test]
fn bad_flags_exit_with_1_and_say_what_is_allowed() {
    let env = TestEnv::repository();
    for (flags, allowed) in [
        (["--max-iterations", "0"], "a whole number from 1"),
        (["--max-usd", "-1"], "dollars above 0"),
        (["--max-usd", "NaN"], "dollars above 0"),
        (["--max-time", "10"], "such as 90s"),
        (["--name", "../Up"], "lowercase letters"),
        (["--verify", " "], "must not be blank"),
        (["--verfy", "true"], "--verify"),
        (["--copy", "a[b"], "unclosed character class"),
        (["--report", "no/such/file"], "a directory that exists"),
        (["--cwd", "answer"], "not a directory"),
        (["--resume", "job"], "cannot be used with"),
    ] {
        refused(&env, &[&["run", "Do it", "--verify", "true", "--agent-cmd", PAID], &flags[..]].concat()).says(allowed);
    }
    refused(&env, &["run", "--verify", "true"]).says("there is no goal");
    refused(&env, &["run", "Do it", "--verify", "true", "--agent", "nobody"]).says("Allowed: claude, codex");
    refused(&env, &["run", "--resume"]).says("there is no loop here");
    refused(&env, &["show", "nothing"]).says("loopctl status");
    refused(&env, &["run", "--file", "nothing.yaml"]).says("cannot read nothing.yaml");
}

#[test]
fn an_outlines_mistakes_are_all_placed() {
    assert_snapshot!(outline_error("goal: Do it\nverfy: [a]\nsetup: make\nparts:\n  - id: Lexer\n    verify: [true]\n"), @r#"
    error: goal.yaml:2:1: /verfy: unknown key; did you mean `verify`? Allowed: goal, verify, verifyHidden, hide, protect, allowEdit, knownFailures, impact, experimentSeconds, requireSandbox, offline, signers, recipes, providers, sideEffects, criteria, setup, copy, nonGoals, decisions, context, background, issue, flow, skills, recur, parts
           goal.yaml:3:1: /setup: expected a list such as [one, two], found "make"
           goal.yaml:5:5: /parts/0: the key `objective` is missing
           goal.yaml:5:5: /parts/0/id: "Lexer" must match ^[a-z][a-z0-9-]{1,63}$
           goal.yaml:6:14: /parts/0/verify/0: expected text, found true; put it in quotes
    "#);
    let parts = "goal: Do it\nparts:
  - {id: one, objective: a, verify: [a], after: [two]}
  - {id: two, objective: b, verify: [b], after: [one, tree]}
  - {id: two, objective: c, artifacts: [../up]}\n";
    assert_snapshot!(outline_error(parts), @r#"
    error: goal.yaml:3:42: /parts/0/after: Parts wait in a cycle: one → two → one; remove one dependency
           goal.yaml:4:55: /parts/1/after/1: no Part is called `tree`. Parts: one, two
           goal.yaml:5:5: /parts/2: nothing could prove the Part `two`; give it a `verify` list, or the loop an evaluator
           goal.yaml:5:6: /parts/2/id: `two` is the id of an earlier Part; give each its own
           goal.yaml:5:41: /parts/2/artifacts/0: "../up" must be a relative path without `..`
    "#);
}

#[test]
fn an_outline_that_cannot_be_read_is_placed() {
    assert_snapshot!(outline_error("goal: a\nverify: [a]\nverify: [b]\n"), @"error: goal.yaml:3:1: the key `verify` appears twice; keep one");
    assert_snapshot!(outline_error("goal: Fix: this\n"), @"error: goal.yaml:1:10: mapping values are not allowed in this context");
    assert_snapshot!(outline_error(""), @"error: goal.yaml: the key `goal` is missing");
    assert_snapshot!(outline_error(b"goal: caf\xe9\n"), @"error: goal.yaml: is not UTF-8 text (invalid utf-8 sequence of 1 bytes from index 9); save it as UTF-8");
}

#[test]
fn an_outline_means_the_same_however_it_was_saved() {
    let clean = "verify: ['true']\ngoal: |\n  One\n  two\n";
    let json = r#"{"goal": "One\ntwo", "verify": ["true"]}"#;
    let saved =
        [clean, &format!("\u{feff}{}", clean.replace('\n', "\r\n")), clean.trim_end(), &format!("\u{feff}{json}")];
    let contracts = saved.map(|text| {
        let env = TestEnv::repository();
        let file = if text.ends_with('}') { "../goal.json" } else { "../goal.yaml" };
        env.write(file, text);
        env.loopctl(&["run", "--file", file, "--agent-cmd", "true"]).exits(3);
        env.sh("cat .superloop/loops/one-two/loop.yaml")
    });
    assert!(contracts.iter().all(|contract| *contract == contracts[0]));
}

#[test]
fn a_missing_program_is_reported_before_any_agent_is_paid() {
    let env = TestEnv::repository();
    for check in [
        "nosuchtool --all",
        "false && CI=1 nosuchtool",
        "nosuchtool | cat",
        "/opt/none/nosuchtool",
        "env A=1 nosuchtool",
        "cd . ; nosuchtool",
    ] {
        refused(&env, &["run", "Do it", "--verify", check, "--agent-cmd", PAID]).says("nosuchtool` is not installed");
    }
    refused(&env, &["run", "Do it", "--verify", "true", "--agent-cmd", "nosuchagent -x"])
        .says("`nosuchagent` is not installed");
    refused(&env, &["run", "Do it", "--verify", "echo 'unclosed", "--agent-cmd", PAID]).says("is not valid in `sh`");
    refused(&env, &["run", "Do it", "--verify", "true"]).says("no agent was found").says("--agent-cmd");
    refused(&env, &["run", "Do it", "--verify", "true", "--agent-cmd", PAID, "--setup", "echo no network; false"])
        .says("no network");
}

#[test]
fn a_program_that_the_work_or_the_setup_creates_is_not_missing() {
    let write_tool = "echo true > tool; chmod +x tool";
    TestEnv::repository().run("./tool", write_tool, &[]).exits(0);
    TestEnv::repository().run("PATH=.:$PATH tool", write_tool, &[]).exits(0);
    TestEnv::repository().run(". ./lib.sh && greet", "echo 'greet() { :; }' > lib.sh", &[]).exits(0);
    TestEnv::repository().run("tool", "true", &["--setup", &format!("cd $ROOT/bin; {write_tool}")]).exits(3);
}

#[test]
fn a_name_or_branch_in_use_is_refused() {
    let env = TestEnv::repository();
    env.run(IS_42, FIX, &[]).exits(0);
    let again = ["run", "Do it", "--verify", "true", "--agent-cmd", PAID, "--name", "job"];
    refused(&env, &again).says("--resume job");
    env.sh("rm -r .superloop");
    refused(&env, &again).says("`superloop/job` is in the way");
    env.sh("git branch -m superloop/job superloop");
    refused(&env, &again[..6]).says("`superloop` is in the way");
}

#[test]
fn a_worker_that_cannot_start_is_an_error_and_uses_no_further_attempt() {
    let env = TestEnv::repository();
    let failed = env.run(IS_42, "./mend.sh now", &[]).exits(1).says("./mend.sh: ");
    assert!(!failed.stderr.contains("attempt 2"), "{}", failed.stderr);
}
