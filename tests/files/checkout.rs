//! A check behaves as it does in the user's own checkout. These need no sandbox.

use crate::support::env::{FIX, IS_42, TestEnv};

const COMMIT: &str = "git -c user.name=T -c user.email=t@example.com commit -q";

#[test]
fn git_shows_the_history_and_the_staged_work_but_nothing_later() {
    let env = TestEnv::repository();
    env.sh(&format!(
        "git -c user.name=T -c user.email=t@example.com tag -am one v1; git checkout -qb topic; {COMMIT} --allow-empty -m mine
        git checkout -q main; echo solution > later; git add later; {COMMIT} -m later; git tag v2; git branch other
        git update-ref refs/remotes/origin/main main; git checkout -q topic; echo edit > uncommitted"
    ));
    let (head, later) = (env.sh("git rev-parse HEAD"), env.sh("git rev-parse main:later"));
    let look = format!(
        "git fsck --no-dangling && ! git cat-file -e {later} && git for-each-ref --format='%(refname:short)' refs/heads refs/tags"
    );
    let check = format!(
        "{{ {look}; git describe --abbrev=0; git rev-parse HEAD; git rev-list --count origin/main..; git diff --cached --name-only; }} > $ROOT/seen
        {IS_42} && cp $ROOT/seen $ROOT/check"
    );
    env.run(&check, &format!("{look} > $ROOT/worker && git reset -q --hard && {FIX}"), &[]).exits(0);
    assert_eq!(env.note("check"), format!("main\ntopic\nv1\nv1\n{head}\n1\nanswer\nuncommitted\n"));
    assert_eq!(env.note("worker"), "main\ntopic\nv1\n");
}

#[test]
fn a_check_that_compares_commits_sees_the_work_as_one() {
    let env = TestEnv::repository();
    env.sh("git update-ref refs/remotes/origin/main main; git checkout -qb topic; echo 42 > answer");
    env.commit();
    let lint = "! git diff $(git symbolic-ref refs/remotes/origin/HEAD)...HEAD | grep 42";
    env.loopctl(&["verify", "--verify", lint, "--verify", "git diff --cached --quiet || exit 7"])
        .exits(2)
        .says("exited with 1")
        .says("exited with 7");
}

#[test]
fn a_script_that_git_does_not_know_as_executable_is_named() {
    let env = TestEnv::repository();
    env.sh("git config core.fileMode false; echo 'grep 42 answer' > script; chmod +x script");
    env.commit();
    env.run("./script", FIX, &[]).exits(1).says("git update-index --chmod=+x ./script");
    env.sh("git update-index --chmod=+x ./script");
    env.run("./script", FIX, &[]).exits(0);
}

#[test]
fn a_build_that_the_work_breaks_fails_the_attempt() {
    let env = TestEnv::repository();
    env.sh("echo build > .gitignore; mkdir build; touch build/CMakeCache.txt CMakeLists.txt");
    env.install("cmake", "! grep broken CMakeLists.txt");
    env.install("ctest", "");
    let check = format!("ctest --test-dir build && {IS_42}");
    env.run(&check, &format!("{FIX}; echo broken > CMakeLists.txt"), &["--max-iterations", "1"]).exits(2);
    env.loopctl(&["run", "--resume", "--agent-cmd", ": > CMakeLists.txt"]).exits(0);
}

#[test]
fn hidden_files_take_all_history_with_them() {
    let env = TestEnv::repository();
    env.write("holdout/case", "zebra");
    env.commit();
    env.sh("git tag v1");
    let is_clean =
        "! git cat-file --batch-all-objects --batch | grep -aq zebra && [ $(git rev-list --all --count) = 1 ]";
    let check = format!("{is_clean} && git diff --cached --name-only | grep answer");
    env.run(&check, &format!("{is_clean} && {FIX}"), &["--hide", "holdout"]).exits(0);
}

#[test]
fn a_check_runs_as_typed() {
    let env = TestEnv::repository();
    env.run("grep -q 'PYTHONPATH=src' answer", "echo PYTHONPATH=src > answer", &[]).exits(0);
}

#[test]
fn the_workspace_adds_no_dot_folder() {
    let mut env = TestEnv::repository();
    env.set("SUPERLOOP_WORKSPACES", "");
    env.run(&format!("pwd > $ROOT/where; {IS_42}"), FIX, &[]).exits(0);
    let path = env.note("where").replace(env.root.to_str().unwrap(), "");
    assert!(!path.contains("/."), "{path}");
}

#[test]
fn a_relative_path_leads_to_the_checkouts_sibling() {
    let env = TestEnv::repository();
    env.write("../library/expected", "42\n");
    env.run("grep -xf ../library/expected answer", FIX, &[]).exits(0);
    assert_eq!(env.note("library/expected"), "42\n");
}

#[test]
fn line_endings_and_modes_are_those_of_the_checkout() {
    let env = TestEnv::repository();
    env.sh(
        r"git config core.autocrlf true; git config core.fileMode false; echo true > script; printf 'a\r\n' > notes",
    );
    env.commit();
    env.run("./script && [ $(wc -c < notes) = 3 ] && git diff --quiet", "chmod +x script", &[]).exits(0);
    assert_eq!(
        env.sh("git diff --summary --numstat main superloop/job"),
        "0\t0\tscript\n mode change 100644 => 100755 script"
    );
}

#[test]
fn a_sparse_checkout_stays_sparse_and_loses_no_file() {
    let env = TestEnv::repository();
    env.write("far/away", "here\n");
    env.commit();
    env.sh("git sparse-checkout set near; test ! -e far");
    let check = format!("{IS_42} && test ! -e far/away -a -e far/new && ! git status --short | grep away");
    env.run(&check, &format!("[ -z \"$(git status --short)\" ] && mkdir far && touch far/new && {FIX}"), &[]).exits(0);
    assert_eq!(env.sh("git diff --name-only main superloop/job"), "answer\nfar/new");
}

#[test]
fn no_check_sees_output_of_another_tree_but_dependencies_stay() {
    let env = TestEnv::repository();
    env.write(".gitignore", "out\nnode_modules\n");
    env.write("source", "good\n");
    let check = format!(
        "mkdir -p node_modules out; echo >> node_modules/runs; cp node_modules/runs $ROOT
        test -e out/built || {{ grep good source && touch out/built; }} && {IS_42}"
    );
    env.run(&check, &format!("{FIX}; echo broken > source"), &["--max-iterations", "1"]).exits(2);
    assert_eq!(env.note("runs"), "\n\n");
}

#[test]
fn dependencies_follow_the_manifest_and_go_back_with_it() {
    let env = TestEnv::repository();
    env.write(".gitignore", "node_modules\n");
    env.install("npm", "mkdir -p node_modules; touch node_modules/real; grep -q real package.json || nosuchtool");
    let worker = r#"[ $SUPERLOOP_ATTEMPT = 1 ] && name=typo || name=real
        echo "{\"dependencies\": {\"$name\": \"1\"}}" > package.json"#;
    let ran = env.run("test -e node_modules/real", worker, &[]).exits(0);
    assert_eq!(ran.says("Updating node_modules, as package.json has changed").json()["iterations"], 2);
}

#[test]
fn an_install_that_fails_for_want_of_a_network_leaves_the_checkouts_dependencies() {
    let env = TestEnv::repository();
    env.write(".gitignore", "node_modules\n");
    env.write("package.json", r#"{"dependencies": {"runner": "1"}}"#);
    env.write("node_modules/runner", "");
    env.commit();
    env.install("npm", "echo >> $ROOT/installs; rm -r node_modules/*; echo getaddrinfo EAI_AGAIN; exit 1");
    let check = format!("test -e node_modules/runner && {IS_42}");
    let work = format!("{FIX}; sed -i s/1/2/ package.json");
    env.run(&check, &work, &[]).exits(0).says("continuing without it");

    // It is tried for the base and for the change, but not again for the new test on the old code.
    env.write("tests/answer_test.sh", "true\n");
    env.commit();
    env.sh(&format!("{work}; echo '{IS_42}' >> tests/answer_test.sh; rm $ROOT/installs"));
    env.loopctl(&["verify", "--verify", "sh tests/answer_test.sh"]).exits(0).says("on the old code");
    assert_eq!(env.note("installs").lines().count(), 2);
}

#[test]
fn a_resume_can_add_setup() {
    let env = TestEnv::repository();
    env.write(".gitignore", "tool\n");
    env.run(&format!("test -e tool && {IS_42}"), FIX, &["--max-iterations", "1"]).exits(2);
    env.loopctl(&["run", "--resume", "--setup", "touch tool"]).exits(0);
    env.loopctl(&["audit", "--rerun"]).exits(0);
}

#[test]
fn an_ignored_file_that_a_check_needs_stops_the_run_before_any_attempt() {
    let env = TestEnv::repository();
    env.sh(r"printf '_version.py\n*.local\n' > .gitignore; touch _version.py database.local other.local");
    let check = format!("cat _version.py database.local && {IS_42}");
    let ran = env.run(&check, "touch $ROOT/paid", &[]).exits(1);
    ran.says("it needs `database.local`, which git ignores").says("--copy database.local");
    assert!(!env.root.join("paid").exists());
    env.run(&check, FIX, &["--copy", "database.local"]).exits(0);
    // This complaint is about something else.
    env.run(&format!("{IS_42} || {{ echo database row not found; false; }}"), FIX, &["--name", "row"]).exits(0);
}

#[test]
fn an_old_git_is_named_at_once() {
    let env = TestEnv::repository();
    env.sh("rm $ROOT/bin/git");
    env.install("git", "echo git version 2.34.1");
    env.run(IS_42, FIX, &[]).exits(1).says("git version 2.34.1 is too old").says("2.38");
    env.loopctl(&["verify", "--verify", IS_42]).exits(1).says("too old");
}

#[test]
fn cleaning_frees_all_that_proven_and_lost_loops_left() {
    let env = TestEnv::repository();
    env.write("tests/old", "");
    env.write("sub/answer", "41\n");
    env.commit();
    env.run(IS_42, &format!("{FIX}; touch tests/new"), &[]).exits(0);
    assert_eq!(env.sh("git rev-list --all --count"), "3");
    for (name, cwd) in [("lost", "."), ("stopped", "sub")] {
        env.run(IS_42, "touch draft", &["--name", name, "--max-iterations", "1", "--cwd", cwd]).exits(2);
    }
    env.sh("rm -rf .superloop/loops/lost; mkdir $SUPERLOOP_WORKSPACES/mine; touch $SUPERLOOP_WORKSPACES/mine/owner");
    env.loopctl(&["clean"]).exits(0).says("Freed the attempts of job").says("Freed what lost-");
    let left =
        "{ git for-each-ref --format='%(refname:lstrip=2)' refs/superloop; ls $SUPERLOOP_WORKSPACES; } | sed 's/-.*//'";
    assert_eq!(env.sh(left), "stopped\nstopped\nstopped\nmine\nstopped");
    env.sh("git gc -q --prune=now");
    env.loopctl(&["audit", "job", "--rerun"]).exits(0);
    env.loopctl(&["run", "--resume", "stopped", "--cwd", "sub", "--agent-cmd", FIX]).exits(0);
}
