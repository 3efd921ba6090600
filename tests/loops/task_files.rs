//! `loopctl run --file`, with the files that people keep their tasks in.

use crate::support::env::{Ran, TestEnv};

/// One test for each task, and one that passes from the start.
const SUITE: &str = r#"code=0; n=0
for name in old t001 t002; do
    n=$((n + 1))
    if [ -e $name.py ]; then echo "ok $n - $name"; else echo "not ok $n - $name"; code=1; fi
done
echo 1..3; exit $code"#;

fn run_tasks(worker: &str) -> (TestEnv, Ran) {
    let env = TestEnv::repository();
    env.write("run.sh", SUITE);
    env.write("old.py", "");
    env.write("TODO.md", "# Shop\n\nUse tabs.\n\n- [x] Set up\n- [ ] T001 Keep items\n- [ ] T002 Sum prices\n");
    env.commit();
    let worker = format!("cat > $ROOT/$SUPERLOOP_PART; {worker}");
    let ran = env.loopctl(&[
        "run",
        "--file",
        "TODO.md",
        "--name",
        "job",
        "--verify",
        "sh run.sh",
        "--agent-cmd",
        &worker,
        "--json",
    ]);
    (env, ran)
}

#[test]
fn each_open_task_is_a_commit_and_the_tests_of_later_ones_may_still_fail() {
    let (env, ran) = run_tasks("touch $SUPERLOOP_PART.py; sed -i '0,/- \\[ /s//- [x/' TODO.md");
    assert_eq!(ran.exits(0).says("whether each task is done").json()["iterations"], 2);
    assert_eq!(env.sh("git log --format=%s main..superloop/job"), "Sum prices\nKeep items");
    let brief = env.note("t001");
    for words in ["Use tabs.", "| - Set up", "not yours to do\n\n- t002: Sum prices", "ticks its box in `TODO.md`"] {
        assert!(brief.contains(words), "no {words:?} in {brief}");
    }
}

#[test]
fn no_task_may_break_what_passed_and_the_last_must_finish_the_checks() {
    let (_env, ran) = run_tasks("touch $SUPERLOOP_PART.py; rm -f old.py");
    ran.exits(2).says("Part `t001`");
    let (_env, ran) = run_tasks("touch unrelated-$SUPERLOOP_PART");
    ran.exits(2).says("Part `t002`");
}

#[test]
fn a_goal_that_only_names_a_file_is_pointed_to_the_flag() {
    let env = TestEnv::repository();
    env.write("my tasks.md", "- [ ] One\n- [ ] Two\n");
    env.loopctl(&["run", "my tasks.md", "--agent-cmd", "true"]).exits(1).says("--file 'my tasks.md'");
    env.loopctl(&["run", "--file", "my tasks.md", "--agent-cmd", "true"]).exits(1).says("give a check with --verify");
}
