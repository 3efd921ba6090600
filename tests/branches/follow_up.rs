//! `loopctl run --after`.

use crate::support::env::{FIX, IS_42, Ran, TestEnv};

/// It does whatever the test has last put in `$ROOT/work`.
const WORKER: &str = "cat > $ROOT/brief; sh $ROOT/work";

fn proven() -> TestEnv {
    let env = TestEnv::repository();
    env.write("../work", FIX);
    env.run(IS_42, WORKER, &["--protect", "LICENSE"]).exits(0).says("--after job");
    env
}

fn follow(env: &TestEnv, work: &str) -> Ran {
    env.write("../work", work);
    env.loopctl(&["run", "Add a greeting", "--after", "job", "--verify", "test -e hello", "--max-iterations", "1"])
}

#[test]
fn it_builds_on_the_branch_with_its_checks_and_worker_and_tells_the_earlier_goal() {
    let env = proven();
    follow(&env, "touch hello").exits(0);
    assert_eq!(env.sh("git log --format=%s superloop/add-a-greeting"), "Add a greeting\nMake the answer 42\nwork");
    assert!(env.note("brief").contains("# An earlier goal, whose proven work is in place\n\n| Make the answer 42"));
    follow(&env, "touch hello; echo 43 > answer").exits(2).says(IS_42);
    follow(&env, "touch hello LICENSE").exits(2).says("LICENSE");

    env.loopctl(&["apply", "add-a-greeting"]).exits(0);
    assert_eq!(env.sh("cat answer; ls hello"), "42\nhello");
}

#[test]
fn it_starts_from_the_checkout_once_that_has_the_work() {
    let env = proven();
    env.sh("echo 42 > answer; touch later");
    env.commit();
    follow(&env, "touch hello").exits(0);
    assert_eq!(env.sh("git rev-parse superloop/add-a-greeting~"), env.sh("git rev-parse main"));
}

#[test]
fn what_refuses_a_proven_goal_points_to_it_and_it_refuses_an_unproven_one() {
    let env = proven();
    env.sh("$LOOPCTL amend job > ../outline.yaml");
    for args in [
        &["guide", "job", "More"][..],
        &["amend", "job", "--file", "../outline.yaml"],
        &["run", "--resume", "job", "--revise", "More"],
    ] {
        env.loopctl(args).exits(1).says("loopctl run \"...\" --after job");
    }
    env.run("false", FIX, &["--name", "failed", "--max-iterations", "1"]).exits(2);
    env.loopctl(&["run", "More", "--after", "failed"]).exits(1).says("--resume failed");
    env.loopctl(&["run", "More", "--after", "none"]).exits(1).says("there is no loop called `none`");
}

#[test]
fn it_builds_on_no_unproven_edit_of_the_branch() {
    let env = proven();
    env.sh("git checkout -q superloop/job; touch unproven");
    env.commit();
    follow(&env, "touch hello").exits(1).says("loopctl rebase job");
}

#[test]
fn it_starts_from_applied_work_that_the_user_has_added_to_and_says_what_it_leaves_out() {
    let env = proven();
    env.write("mine", "");
    follow(&env, "touch hello").exits(0).says("without your uncommitted changes");
    env.loopctl(&["apply", "job"]).exits(0);
    follow(&env, "test -e mine && touch hello").exits(0);
}
