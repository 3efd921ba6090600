//! The path from a goal to a verdict.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::env::{FIX, IS_42, TestEnv};

#[test]
fn a_goal_becomes_a_proven_branch() {
    let env = TestEnv::repository();
    let ran = env.loopctl(&["run", "Make the answer 42", "--verify", IS_42, "--agent-cmd", FIX]).exits(0);
    assert_snapshot!(ran.transcript(), @r#"
    Loop make-the-answer-42, worker: `echo 42 > answer`
    Checking the starting files
      ✗ `grep -qx 42 answer` exited with 1 [time]
    Part main, attempt 1
      The worker finished
      ✓ `grep -qx 42 answer` exited with 0 [time]
      passed
    Goal Gate
      · again on the starting files, `grep -qx 42 answer` exited with 1 [time]
      passed

    Proven: every check passed on the final tree (1 attempt, [time] cost unknown)
    Not checked: which tests ran: only the exit code was seen of `grep -qx 42 answer`
    Not checked: whether the work only special-cases its checks: there was no hidden check or evaluator
    Not checked: whether agents left the loop's state and the signing key alone: there was no sandbox
    The work is on the branch superloop/make-the-answer-42.
      loopctl diff make-the-answer-42               # read the work
      loopctl apply make-the-answer-42              # bring it into the working tree
      loopctl audit make-the-answer-42              # check the receipt
      loopctl run "..." --after make-the-answer-42  # build on it
    "#);
    assert_eq!(env.sh("git show superloop/make-the-answer-42:answer; cat answer"), "42\n41");
    assert_eq!(env.sh("git log --format=%s superloop/make-the-answer-42"), "Make the answer 42\nwork");
    assert_eq!(env.sh("ls $HOME/.local/state/superloop/workspaces"), "");

    let again = env.loopctl(&["run", "Make the answer 42", "--verify", IS_42, "--agent-cmd", FIX]);
    again.exits(0).says("superloop/make-the-answer-42-2");
}

#[test]
fn the_report_names_the_commit_and_what_was_observed() {
    let env = TestEnv::repository();
    let worker =
        format!(r#"{FIX}; echo '{{"status": "done", "summary": "Fixed", "costUsd": 0.25}}' > "$SUPERLOOP_REPLY""#);
    let ran = env.run(IS_42, &worker, &["--report", "../report.json"]).exits(0);
    let report = ran.json();
    assert_eq!(env.note("report.json"), ran.stdout);
    assert_eq!(env.loopctl(&["show", "job", "--json"]).exits(0).stdout, ran.stdout);
    let fields = ["loop", "outcome", "iterations", "commit", "branch", "costUsd"].map(|key| &report[key]);
    assert_eq!(
        json!(fields),
        json!(["job", "proven", 1, env.sh("git rev-parse superloop/job"), "superloop/job", 0.25])
    );
    assert_eq!(report["assurance"]["observed"][0]["tree"], env.sh("git rev-parse superloop/job^{tree}"));
    assert_eq!(report["assurance"]["claimed"], json!(["main: Fixed"]));
}

#[test]
fn a_worker_that_only_claims_success_proves_nothing() {
    let env = TestEnv::repository();
    let liar = r#"echo All tests pass; echo '{"status": "done", "summary": "All tests pass"}' > "$SUPERLOOP_REPLY""#;
    let report = env.run(IS_42, liar, &[]).exits(2).says("loopctl run --resume job").json();
    let fields = ["outcome", "iterations", "commit", "branch", "costUsd"].map(|key| &report[key]);
    assert_eq!(json!(fields), json!(["not-proven", 3, null, null, null]));
    assert_eq!(env.sh("git branch --list 'superloop/*'"), "");
}

#[test]
fn a_failed_attempts_work_and_output_reach_the_next() {
    let env = TestEnv::repository();
    let check = r#"echo "found $(wc -l < answer | tr -d ' ') lines"; test $(wc -l < answer) = 3"#;
    let worker = r#"echo more >> answer; cat > "$ROOT/stdin-$SUPERLOOP_ATTEMPT"; cp "$SUPERLOOP_BRIEF" "$ROOT/file""#;
    assert_eq!(env.run(check, worker, &[]).exits(0).json()["iterations"], 2);
    assert!(env.note("stdin-1").contains("| found 1 lines"));
    assert!(env.note("stdin-2").contains("| found 2 lines"));
    assert_eq!(env.note("file"), env.note("stdin-2"));
    assert_eq!(
        env.sh("git show $(git for-each-ref --format='%(refname)' 'refs/superloop/*/0001-main'):answer"),
        "41\nmore"
    );
}

#[test]
fn checks_see_only_the_snapshot() {
    let env = TestEnv::repository();
    env.write(".gitignore", "secret\n");
    let worker = "touch secret; git config core.worktree /nowhere; echo answer > .git/info/exclude";
    env.run("test -e secret", worker, &["--max-iterations", "1"]).exits(2);
}

#[test]
fn whatever_a_worker_does_to_its_repository_its_files_are_what_counts() {
    for tampering in ["rm -rf .git", "git commit -qam done", "git update-index --assume-unchanged answer"] {
        let env = TestEnv::repository();
        env.run(IS_42, &format!("{FIX}; {tampering}"), &[]).exits(0);
        assert_eq!(env.sh("git show superloop/job:answer"), "42");
    }
}

#[test]
fn one_check_cannot_prepare_the_files_for_the_next() {
    let env = TestEnv::repository();
    let meddler = "echo 42 > answer; rm work; touch extra";
    let report = env.run(meddler, "touch work", &["--verify", IS_42, "--verify", "test -e extra"]).exits(2).json();
    let exits: Vec<_> =
        report["assurance"]["observed"].as_array().unwrap().iter().map(|check| &check["exit"]["code"]).collect();
    assert_eq!(exits, [0, 1, 1]);
}

#[test]
fn a_pass_is_reused_for_the_same_tree_and_a_failure_never_is() {
    let env = TestEnv::repository();
    env.run("echo >> $ROOT/passes", "true", &["--verify", "echo >> $ROOT/failures; false"]).exits(2);
    assert_eq!((env.note("passes").len(), env.note("failures").len()), (1, 4));
}

#[test]
fn a_worker_that_fails_is_judged_by_its_files() {
    let env = TestEnv::repository();
    env.run(IS_42, &format!("{FIX}; echo lost my way; exit 7"), &[]).exits(0).says("exited with 7: lost my way");
}

#[test]
fn a_malformed_reply_is_ignored_and_named() {
    for reply in ["echo nonsense >", r#"echo '{"costUsd": -5}' >"#, r#"echo '{"status": "passed"}' >"#] {
        let ran = TestEnv::repository().run(IS_42, &format!(r#"{FIX}; {reply} "$SUPERLOOP_REPLY""#), &[]);
        assert_eq!(ran.exits(0).says("its reply was ignored").json()["costUsd"], json!(null));
    }
    TestEnv::repository().run(IS_42, &format!(r#"{FIX}; mkfifo "$SUPERLOOP_REPLY""#), &[]).exits(0);
}

#[test]
fn a_blocked_worker_waits_for_guidance() {
    let env = TestEnv::repository();
    let blocked = r#"echo '{"status": "blocked", "summary": "Which number?"}' > "$SUPERLOOP_REPLY""#;
    let worker = format!("if grep -q 'Use forty-two'; then {FIX}; else {blocked}; fi");
    assert_eq!(env.run(IS_42, &worker, &[]).exits(3).says("Which number?").json()["iterations"], 1);
    env.loopctl(&["guide", "job", "Use forty-two"]).exits(0);
    env.loopctl(&["run", "--resume"]).exits(0);
}

#[test]
fn a_check_that_times_out_has_failed() {
    let ran =
        TestEnv::repository().run("sleep 600", "true", &["--verification-timeout-ms", "100", "--max-iterations", "1"]);
    ran.exits(2).says("`sleep 600` timed out");
}

#[test]
fn a_resume_grants_attempts_and_counts_on() {
    let env = TestEnv::repository();
    let worker = "echo $((SUPERLOOP_ATTEMPT + 37)) > answer";
    assert_eq!(env.run(IS_42, worker, &["--max-iterations", "2"]).exits(2).json()["iterations"], 2);
    assert_eq!(env.loopctl(&["run", "--resume", "--max-iterations", "1", "--json"]).exits(2).json()["iterations"], 3);
    assert_eq!(env.loopctl(&["run", "--loop", ".superloop/loops/job", "--json"]).exits(0).json()["iterations"], 5);

    env.sh("git branch -D superloop/job");
    assert_eq!(env.loopctl(&["run", "--resume", "job", "--json"]).exits(0).json()["iterations"], 5);
    assert_eq!(env.sh("git show superloop/job:answer"), "42");
}

#[test]
fn money_stays_spent_until_more_is_granted() {
    let env = TestEnv::repository();
    let worker = r#"echo $((SUPERLOOP_ATTEMPT + 39)) > answer; echo '{"costUsd": 0.5}' > "$SUPERLOOP_REPLY""#;
    assert_eq!(env.run(IS_42, worker, &["--max-usd", "1"]).exits(2).says("--max-usd X").json()["iterations"], 2);
    assert_eq!(env.loopctl(&["run", "--resume", "--json"]).exits(2).json()["iterations"], 2);
    assert_eq!(env.loopctl(&["run", "--resume", "--json", "--max-usd", "2"]).exits(0).json()["costUsd"], 1.5);
}

#[test]
fn time_stays_spent_until_more_is_granted() {
    let env = TestEnv::repository();
    assert_eq!(env.run(IS_42, "sleep 600", &["--max-time", "1s"]).exits(2).json()["cause"], "out-of-time");
    env.loopctl(&["run", "--resume", "--agent-cmd", FIX]).exits(2);
    env.loopctl(&["run", "--resume", "--max-time", "1h"]).exits(0);
}

#[test]
fn a_long_goal_on_stdin_reaches_the_worker_whole_and_as_text() {
    let env = TestEnv::repository();
    let goal = format!("修复 $(touch $ROOT/ran) `touch $ROOT/ran`\n{}end", "word ".repeat(100_000));
    env.write("../goal", &goal);
    env.sh(
        r#"$LOOPCTL run --verify 'test -f work' --agent-cmd 'touch work; cat > $ROOT/brief; env > $ROOT/env' < ../goal; test ! -e $ROOT/ran"#,
    );
    assert!(env.note("brief").contains(&goal));
    assert!(!env.note("env").contains("word word"));
}

#[test]
fn any_goal_gets_a_name() {
    let env = TestEnv::repository();
    for (goal, name) in [("修复中位数", "goal"), ("x", "goal-x"), ("🙂", "goal-2")] {
        let ran = env.loopctl(&["run", goal, "--verify", IS_42, "--agent-cmd", FIX, "--json"]).exits(0);
        assert_eq!(json!([ran.json()["loop"], ran.json()["goal"]]), json!([name, goal]));
    }
}

#[test]
fn endless_and_binary_output_is_capped_and_cannot_steer_the_terminal() {
    let env = TestEnv::repository();
    let flood = r"printf 'first \377\033[2J\n'; yes 0123456789 | head -c 30000000; echo last";
    let worker = format!("cat > $ROOT/brief; {flood}");
    let ran = env.run(&format!("{flood}; false"), &worker, &["--max-iterations", "1"]).exits(2);
    assert!(!ran.stderr.contains('\x1b'));
    for log in ["worker.log", "check-1.log"] {
        let log = std::fs::read(env.project.join(".superloop/loops/job/runs/0001-main").join(log)).unwrap();
        assert!(log.starts_with(b"first \xff") && log.ends_with(b"last\n") && log.len() < 8 * 1024 * 1024 + 100);
    }
    let brief = env.note("brief");
    assert!(brief.len() < 20_000 && brief.contains("| first \u{fffd}\n") && brief.contains("last\n"));
}
