//! Commits that are fit to merge.

use serde_json::json;

use crate::support::env::{FIX, IS_42, TestEnv, replying};

fn message(env: &TestEnv, branch: &str) -> String {
    env.sh(&format!("git log -1 --format=%B superloop/{branch}"))
}

fn hook(env: &TestEnv, name: &str, script: &str) {
    env.write(&format!(".git/hooks/{name}"), format!("#!/bin/sh\n{script}\n"));
    env.sh(&format!("chmod +x .git/hooks/{name}"));
}

#[test]
fn the_message_is_the_workers_from_its_reply_or_its_own_commit() {
    let env = TestEnv::repository();
    env.sh("git config user.name Ada; git config user.email ada@example.com");
    let reply = json!({ "commitMessage": "answer: use 42\nThe old one was off by one.\n\nRefs: #7" });
    env.run(IS_42, &format!("{FIX}; {}", replying(&env, "worker", &[reply])), &[]).exits(0);
    let expected = "answer: use 42\n\nThe old one was off by one.\n\nRefs: #7\nSuperLoop-Run: job/0001-main";
    assert_eq!(message(&env, "job"), expected);
    assert_eq!(env.sh("git log -1 --format='%an %ce' superloop/job"), "Ada ada@example.com");
    assert!(env.note("worker-1").contains("`commitMessage`"));

    env.run(IS_42, &format!("{FIX}; git commit -qam 'fix: the answer' -m Because."), &["--name", "own"]).exits(0);
    assert_eq!(message(&env, "own"), "fix: the answer\n\nBecause.\n\nSuperLoop-Run: own/0001-main");

    env.write("../private", "Private words");
    env.run(IS_42, &format!("{FIX}; ln -s $ROOT/private .git/COMMIT_EDITMSG"), &["--name", "link"]).exits(0);
    assert_eq!(message(&env, "link"), "Make the answer 42\n\nSuperLoop-Run: link/0001-main");
}

#[test]
fn without_one_a_long_goal_is_cut_at_a_clause_and_goes_on_in_the_body() {
    let env = TestEnv::repository();
    let goal = "Make the answer in the file 42, because 41 has been confusing every reader for years";
    let worker = format!("{FIX}; {}", replying(&env, "worker", &[json!({ "summary": "I replaced it." })]));
    env.loopctl(&["run", goal, "--name", "job", "--verify", IS_42, "--agent-cmd", &worker]).exits(0);
    assert_eq!(env.sh("git log -1 --format=%s superloop/job"), "Make the answer in the file 42");
    assert!(message(&env, "job").contains("every\nreader for years\n\nI replaced it."));
}

#[test]
fn the_commit_msg_hook_edits_a_message_gets_one_that_it_takes_or_is_named() {
    let env = TestEnv::repository();
    env.write("notes", "committed");
    env.commit();
    hook(&env, "commit-msg", r#"git diff --quiet || exit 1; grep -q '^chore: ' "$1" && echo 'Change-Id: I1' >> "$1""#);
    env.write("notes", "unstaged");
    let before = env.checkout();
    let report = env.run(IS_42, FIX, &[]).exits(0).says("which your commit-msg hook refuses").json();
    assert_eq!(message(&env, "job"), "chore: make the answer 42\n\nSuperLoop-Run: job/0001-main\nChange-Id: I1");
    assert_eq!(report["commit"], env.sh("git rev-parse superloop/job"));
    assert!(report["assurance"]["notChecked"].to_string().contains("Keep the files that were uncommitted"));
    assert_eq!(env.checkout(), before);
    env.loopctl(&["audit", "job"]).exits(0);

    env.sh("git checkout -q notes");
    hook(&env, "commit-msg", "echo 'Name a ticket' >&2; false");
    hook(&env, "pre-commit", "touch $ROOT/ran");
    let ran = env.run(IS_42, FIX, &["--name", "other"]).exits(0);
    ran.says("\"Make the answer 42\", which your commit-msg hook refuses (Name a ticket)")
        .says("your pre-commit hook, which was not run");
    assert!(!env.root.join("ran").exists());
}

#[test]
fn a_key_that_cannot_sign_is_named_and_the_work_is_handed_over() {
    let env = TestEnv::repository();
    env.sh("git config commit.gpgSign true; git config gpg.program false");
    env.run(IS_42, FIX, &[]).exits(0).says("the commits could not be signed");
    assert_eq!(env.sh("git show superloop/job:answer"), "42");
}

#[test]
fn rewording_keeps_the_receipt_valid_here_and_in_a_clone_and_editing_does_not() {
    let env = TestEnv::repository();
    env.run(IS_42, FIX, &[]).exits(0);
    env.sh(
        "git checkout -q superloop/job; git -c user.name=A -c user.email=a@example.com commit -q --amend -m Reworded",
    );
    assert_eq!(env.loopctl(&["show", "job", "--json"]).json()["outcome"], "proven");
    env.loopctl(&["audit", "job"]).exits(0);
    env.sh("git clone -q --no-local . ../clone; cp .superloop/loops/job/receipt.json ..");
    env.loopctl(&["audit", "../receipt.json", "--rerun", "--cwd", "../clone"]).exits(0).says("run again");

    env.write("more", "");
    env.commit();
    env.loopctl(&["audit", "job"]).exits(2).says("does not have the proven tree");
    env.loopctl(&["show", "job"]).says("loopctl rebase job");
}

#[test]
fn a_new_project_gets_a_repository_with_a_commit_for_each_part() {
    let env = TestEnv::folder();
    env.write("../tasks.md", "- [ ] Write the first\n- [ ] Write the second\n");
    let args = ["--cwd", "new", "--verify", "test -e task-2", "--agent-cmd", "touch $SUPERLOOP_PART"];
    env.loopctl(&[&["run", "--file", "../tasks.md", "--name", "job"], &args[..]].concat()).exits(0);
    assert_eq!(
        env.sh("cd new; git log --format=%s; git status --short; ls"),
        "Write the second\nWrite the first\ntask-1\ntask-2"
    );
    env.sh("cd new; git clean -qfdx; $LOOPCTL audit job");

    let more = ["run", "Add more", "--after", "job", "--cwd", "new", "--verify", "test -e main"];
    env.loopctl(&more).exits(0);
    assert_eq!(env.sh("cd new; git log --format=%s superloop/add-more"), "Add more\nWrite the second\nWrite the first");

    env.write("old/file", "");
    env.run("test -e made", "touch made", &["--cwd", "old"]).exits(0);
    assert_eq!(env.sh("ls -A old"), ".superloop\nfile\nmade");
}
