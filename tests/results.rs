//! `show`, `diff`, `logs`, `apply` and `status`.

use crate::env::{FIX, IS_42, TestEnv};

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
    ");
    assert_eq!(env.sh("$LOOPCTL diff job | git apply; cat answer; wc -c < blob | tr -d ' '"), "42\n2");
}

#[test]
fn apply_merges_with_later_edits_and_leaves_the_index_alone() {
    let env = TestEnv::repository();
    env.sh("seq 20 > list");
    env.run(IS_42, &format!("{FIX}; echo last >> list; touch new"), &[]).exits(0);
    env.sh("{ echo first; seq 20; } > list");
    env.loopctl(&["apply", "job"]).exits(0).says("  answer\n  list\n  new\n");
    assert_eq!(env.sh("grep '[a-z]' list; git status --porcelain"), "first\nlast\n M answer\n?? list\n?? new");
    env.loopctl(&["apply", "job"]).exits(0).says("nothing to apply");
}

#[test]
fn apply_changes_nothing_on_a_conflict() {
    for (edit, path) in [("echo 43 > answer", "answer"), ("echo new > .git/info/exclude; echo mine > new", "new")] {
        let env = TestEnv::repository();
        env.run(IS_42, &format!("{FIX}; touch new other"), &[]).exits(0);
        env.sh(edit);
        let before = env.sh("ls; cat *");
        env.loopctl(&["apply", "job"]).exits(1).says(&format!("your own changes to {path};"));
        assert_eq!(env.sh("ls; cat *"), before);
    }
}

#[test]
fn unproven_work_is_applied_only_on_request() {
    let env = TestEnv::repository();
    env.run(IS_42, "echo 40 > answer", &["--max-iterations", "1"]).exits(2);
    env.loopctl(&["apply", "job"]).exits(1).says("--unproven");
    assert_eq!(env.sh("cat answer; $LOOPCTL apply job --unproven > /dev/null; cat answer"), "41\n40");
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
