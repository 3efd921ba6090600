//! `loopctl rebase`.

use crate::support::env::{FIX, IS_42, TestEnv};

/// It counts its turns, and does whatever the test has last put in `$ROOT/work`.
const WORKER: &str = "cat > $ROOT/brief; echo >> $ROOT/turns; sh $ROOT/work";
const CHECK: &str = "grep -qx 42 answer && ! test -e poison";

fn proven() -> TestEnv {
    let env = TestEnv::repository();
    env.write("../work", FIX);
    env.run(CHECK, WORKER, &[]).exits(0);
    env
}

fn commit(env: &TestEnv, script: &str) {
    env.sh(script);
    env.commit();
}

fn turns(env: &TestEnv) -> usize {
    env.note("turns").lines().count()
}

fn subjects(env: &TestEnv, branch: &str) -> String {
    env.sh(&format!(
        "git log --format=%s main..superloop/{branch}; git merge-base --is-ancestor main superloop/{branch}"
    ))
}

#[test]
fn a_moved_base_is_shown_and_the_commits_are_replayed_and_proven_with_no_worker() {
    let env = proven();
    env.loopctl(&["rebase", "job"]).exits(0).says("nothing to rebase");
    commit(&env, "touch other");
    env.write("answer", "my own edit");
    let before = env.checkout();
    env.loopctl(&["show", "job"]).says("main has gained 1 commit").says("loopctl rebase job");

    let report = env.loopctl(&["rebase", "job", "--json"]).exits(0).json();
    assert_eq!(report["commit"], env.sh("git rev-parse superloop/job"));
    assert!(report["baseMoved"].is_null());
    assert_eq!((subjects(&env, "job").as_str(), turns(&env), env.checkout()), ("Make the answer 42", 1, before));
    env.loopctl(&["audit", "job", "--rerun"]).exits(0);

    commit(&env, FIX);
    assert!(env.loopctl(&["show", "job", "--json"]).json()["baseMoved"].is_null());
    env.loopctl(&["rebase", "job"]).exits(1).says("main has all of the work already");
}

#[test]
fn a_conflict_goes_to_a_worker_and_leaves_no_marker_in_any_commit() {
    let env = proven();
    commit(&env, "echo 40 > answer");
    let old = env.sh("git rev-parse superloop/job");
    env.write("../work", "echo 42 >> answer");
    env.loopctl(&["rebase", "job", "--max-iterations", "1"]).exits(2).says("conflict markers");
    assert_eq!(env.sh("git rev-parse superloop/job"), old);
    assert!(env.note("brief").contains("so that both sides are kept\n\n- answer"));

    env.write("../work", FIX);
    env.loopctl(&["run", "--resume", "job"]).exits(0);
    assert_eq!(subjects(&env, "job"), "Make the answer 42");
    env.loopctl(&["audit", "job"]).exits(0);
}

#[test]
fn a_failure_goes_to_a_worker_or_the_user_mends_the_branch_instead() {
    let env = proven();
    commit(&env, "touch poison");
    env.write("../work", "true");
    env.loopctl(&["rebase", "job", "--max-iterations", "2"]).exits(2);
    assert!(env.note("brief").contains("has been rebased"));

    let before = turns(&env);
    commit(&env, "rm poison; touch other");
    env.loopctl(&["rebase", "job"]).exits(0);
    assert_eq!((subjects(&env, "job").as_str(), turns(&env)), ("Make the answer 42", before));

    commit(&env, "touch poison");
    env.write("../work", "rm poison; git commit -qam 'Remove the poison'");
    env.loopctl(&["rebase", "job"]).exits(0);
    assert_eq!(subjects(&env, "job"), "Remove the poison\nMake the answer 42");
}

#[test]
fn an_edited_branch_is_proven_again_and_a_checkout_of_it_follows() {
    let env = proven();
    commit(&env, "git checkout -q superloop/job; touch mine");
    let edited = env.sh("git rev-parse HEAD");
    assert_eq!(env.loopctl(&["rebase", "job", "--json"]).exits(0).json()["commit"], edited);

    commit(&env, "git checkout -q main; touch theirs");
    env.sh("git checkout -q superloop/job; echo unsaved > theirs");
    env.loopctl(&["rebase", "job"]).exits(1).says("cannot be moved");
    assert_eq!(env.sh("cat theirs; git rev-parse HEAD"), format!("unsaved\n{edited}"));
    let git = "git -c user.name=A -c user.email=a@example.com";
    env.sh(&format!("rm theirs; {git} merge -q --no-ff --no-commit $({git} commit-tree -m Side -p HEAD HEAD:)"));
    env.loopctl(&["run", "--resume", "job"]).exits(1).says("merge");
    env.sh("git merge --abort");
    env.sh("echo staged > mine; git add mine; echo unsaved > mine");
    env.loopctl(&["run", "--resume", "job"]).exits(0);
    assert_eq!(env.sh("ls theirs; git status --short; git show :mine"), "theirs\nMM mine\nstaged");
    assert_eq!(env.sh("git log --format='%an: %s' main.."), "Test: work\nSuperLoop: Make the answer 42");
    assert_eq!(turns(&env), 1);
}

#[test]
fn a_follow_up_takes_the_earlier_commits_along_and_onto_leaves_the_old_base_behind() {
    let env = TestEnv::repository();
    commit(&env, "git checkout -qb topic; touch topic");
    env.run(IS_42, FIX, &[]).exits(0);
    let more = ["run", "Greet", "--after", "job", "--verify", "test -e hello", "--agent-cmd", "touch hello"];
    env.loopctl(&more).exits(0);
    commit(&env, "git checkout -q main; touch other");
    assert!(env.loopctl(&["show", "greet", "--json"]).json()["baseMoved"].is_null());

    env.loopctl(&["rebase", "greet", "--onto", "main"]).exits(0);
    assert_eq!(subjects(&env, "greet"), "Greet\nMake the answer 42");
    assert_eq!(env.sh("git ls-tree --name-only superloop/greet"), "answer\nhello\nother");
    env.loopctl(&["rebase", "greet", "--onto", "none"]).exits(1).says("unknown revision");
    env.run("false", FIX, &["--name", "failed", "--max-iterations", "1"]).exits(2);
    env.loopctl(&["rebase", "failed"]).exits(1).says("is not proven yet");
}

#[test]
fn a_conflict_that_git_does_not_mark_never_resolves_itself() {
    let env = proven();
    commit(&env, "git rm -q answer; touch other");
    env.write("../work", "cp answer $ROOT/seen");
    env.loopctl(&["rebase", "job", "--max-iterations", "1"]).exits(2).says("conflict markers");
    assert!(env.note("seen").contains("has removed or moved the file.)\n=======\n42\n"));

    commit(&env, "printf 'a\\0b' > answer");
    env.loopctl(&["rebase", "job"]).exits(1).says("both sides have changed answer");
}

#[test]
fn squashed_work_stays_merged_when_its_lines_change_again() {
    let env = proven();
    commit(&env, &format!("{FIX}; touch other"));
    commit(&env, "echo 43 > answer");
    assert!(env.loopctl(&["show", "job", "--json"]).json()["baseMoved"].is_null());
    env.loopctl(&["rebase", "job"]).exits(1).says("has all of the work already");
}

#[test]
fn uncommitted_files_keep_their_own_commit_and_give_way_to_what_the_user_has_committed_since() {
    let env = TestEnv::repository();
    env.sh("echo draft > text; touch notes");
    env.run(IS_42, FIX, &[]).exits(0);
    commit(&env, "echo final > text; rm notes");
    env.loopctl(&["rebase", "job"]).exits(0);
    assert_eq!(
        env.sh("git show superloop/job:text; git diff --name-only superloop/job~ superloop/job"),
        "final\nanswer"
    );
}
