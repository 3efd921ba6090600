//! `show`, `diff`, `logs` and `status`.

use crate::support::env::{FIX, IS_42, TestEnv};

#[test]
fn the_work_and_its_output_can_be_read_from_anywhere_in_the_project() {
    let env = TestEnv::repository();
    env.run(&format!("echo looking; {IS_42}"), &format!("echo fixing; {FIX}; printf '\\0\\1' > blob"), &[]).exits(0);
    env.sh("mkdir sub");
    env.loopctl(&["show", "job", "--cwd", "sub"])
        .exits(0)
        .says("main  passed  1 attempt")
        .says("0001-main/check-1.log");
    env.loopctl(&["status"]).exits(0).says("job\tproven\t1 attempt");
    insta::assert_snapshot!(env.loopctl(&["logs"]).exits(0).stdout, @r"
    == 0000-baseline: `echo looking; grep -qx 42 answer` exited with 1
    looking
    == 0001-main: worker
    fixing
    == 0001-main: `echo looking; grep -qx 42 answer` exited with 0
    looking
    == 0001-main: with the old source and the new `blob`, `echo looking; grep -qx 42 answer` exited with 1
    looking
    == 0002-goal: again on the starting files, `echo looking; grep -qx 42 answer` exited with 1
    looking
    ");
    assert_eq!(env.sh("$LOOPCTL diff job | git apply; cat answer; wc -c < blob | tr -d ' '"), "42\n2");
}

#[test]
fn an_existing_branch_is_never_moved() {
    let env = TestEnv::repository();
    env.run(IS_42, &format!(r#"{FIX}; git -C "$SUPERLOOP_CHECKOUT" branch superloop/job"#), &[])
        .exits(1)
        .says("in the way");
    assert_eq!(env.sh("git show superloop/job:answer; git branch -m superloop/job mine"), "41");
    env.loopctl(&["run", "--resume"]).exits(0);
    assert_eq!(env.sh("git show superloop/job:answer"), "42");
}

#[test]
fn changed_evidence_is_named_and_hides_no_other_loop() {
    for file in [
        "runs/0001-main/evaluation.json",
        "runs/0001-main/artifacts/main-patch",
        "runs/0002-goal/run-log.json",
        "loop.yaml",
    ] {
        let env = TestEnv::repository();
        env.run(IS_42, FIX, &[]).exits(0);
        env.loopctl(&["run", "Another", "--verify", IS_42, "--agent-cmd", FIX]).exits(0);
        env.sh(&format!("cd .superloop/loops/job; sed 's/42/43/; s/passed/failed/' {file} > new; mv new {file}"));
        env.loopctl(&["show", "job"]).exits(1).says(file);
        let status = env.loopctl(&["status", "--json"]).exits(0).json();
        assert!(status[0]["outcome"] == "proven" && status[1]["error"].is_string());
    }
}

#[test]
fn a_branch_that_has_moved_or_a_log_that_has_changed_is_no_go() {
    let env = TestEnv::repository();
    env.run(IS_42, FIX, &[]).exits(0);
    env.sh("git branch proven superloop/job; git branch -f superloop/job main");
    env.loopctl(&["status"]).says("job\tnot-proven");
    env.loopctl(&["report"]).says("No-go").says("the branch superloop/job has moved");
    assert_eq!(env.loopctl(&["run", "--resume", "--json"]).exits(2).json()["cause"], "branch-moved");
    env.sh("git branch -f superloop/job proven");
    assert_eq!(env.loopctl(&["report", "--json"]).json()["go"], true);
    env.sh("echo passed >> .superloop/loops/job/runs/0001-main/check-1.log");
    env.loopctl(&["report"]).says("No-go").says("the audit fails");
}

#[test]
fn a_large_file_is_stored_once_and_the_patch_of_an_attempt_still_brings_it() {
    let env = TestEnv::repository();
    let worker = "[ -e model ] || head -c 1000000 /dev/urandom > model; echo $((40 + SUPERLOOP_ATTEMPT)) > answer";
    env.run("cat answer; grep -qx 42 answer", worker, &[]).exits(0);
    assert!(env.sh("cat .superloop/loops/job/runs/*/artifacts/*").len() < 2000);
    env.sh("git apply .superloop/loops/job/runs/0002-main/artifacts/main-patch");
    assert_eq!(env.sh("git hash-object model"), env.sh("git rev-parse superloop/job:model"));
}
