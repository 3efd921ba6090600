//! Projects as people really have them.

use crate::support::env::{FIX, IS_42, TestEnv};

#[test]
fn uncommitted_work_is_the_start_and_the_checkout_is_untouched() {
    let env = TestEnv::repository();
    env.sh("echo a > staged; echo a > gone; echo ignored > .gitignore");
    env.commit();
    env.sh("echo stashed > answer; git -c user.name=T -c user.email=t@example.com stash -q");
    env.sh("echo b > staged; git add staged; echo c > staged; rm gone; echo d > 'new fïle'; touch ignored");
    let before = env.checkout();
    let index = std::fs::read(env.project.join(".git/index")).unwrap();

    env.run(&format!("{IS_42} && grep c staged && grep d 'new fïle' && test ! -e gone -a ! -e ignored"), FIX, &[])
        .exits(0);
    assert_eq!(std::fs::read(env.project.join(".git/index")).unwrap(), index);
    assert_eq!(env.checkout(), before);
    assert_eq!(env.sh("git diff --name-only superloop/job^ superloop/job"), "answer");
}

#[test]
fn unusual_checkouts_work() {
    for arrangement in [
        "rm -rf .git; git init -q",
        "rm -rf .git answer; git init -q",
        "rm -rf .git; git init -q --object-format=sha256",
        "git checkout -q --detach",
        "git update-index --split-index",
        "git config commit.gpgSign true; git config core.autocrlf input; git config diff.external false",
        r#"git clone -q . ../main; rm -rf .git answer; git -C ../main worktree add -q -b other "$PWD""#,
        r#"mv .git ../full.git; rm answer; git clone -q --depth 1 "file://$ROOT/full.git" ."#,
        r"printf '#!/bin/sh\nexit 1' > ../reference-transaction; chmod +x ../ref*; git config core.hooksPath $ROOT",
    ] {
        let env = TestEnv::repository();
        env.sh(arrangement);
        let before = env.checkout();
        env.run(IS_42, FIX, &[]).exits(0);
        assert_eq!((env.sh("git show superloop/job:answer"), env.checkout()), ("42".into(), before), "{arrangement}");
    }
}

#[test]
fn modes_links_renames_and_odd_names_survive() {
    let env = TestEnv::repository();
    let worker =
        r#"mv answer moved; ln -s moved answer; echo true > run; chmod +x run; touch -- '-rf *' "$(printf 'a\nb')""#;
    env.run("./run && test -L answer -a -e '-rf *'", worker, &[]).exits(0);
    env.loopctl(&["apply", "job"]).exits(0);
    assert_eq!(env.sh(r#"./run; test -L answer -a -e "$(printf 'a\nb')"; cat answer"#), "41");
}

#[test]
fn submodules_are_there_for_workers_and_checks() {
    let env = TestEnv::repository();
    env.sh("git clone -q . ../library; git -c protocol.file.allow=always submodule add -q ../library vendor/library");
    env.commit();
    let before = env.checkout();
    let check = format!("{IS_42} && grep 41 vendor/library/answer");
    env.run(&check, "echo $(($(cat vendor/library/answer) + 1)) > answer", &[]).exits(0);
    assert_eq!((env.sh("git diff --name-only main superloop/job"), env.checkout()), ("answer".into(), before));
}

#[test]
fn edits_in_a_submodule_are_never_dropped_in_silence() {
    let env = TestEnv::repository();
    env.sh("git clone -q . ../library; git -c protocol.file.allow=always submodule add -q ../library library");
    env.commit();
    let worker = format!("{FIX}; [ $SUPERLOOP_ATTEMPT = 2 ] || echo 7 > library/answer");
    env.sh("echo 6 > library/answer");
    let ran = env.run(IS_42, &worker, &[]).exits(0).says("it edited the submodule `library`");
    ran.says("note: Your uncommitted changes in the submodule `library` are left out");
    assert_eq!(env.sh("grep -x '[-+][0-9]*' .superloop/loops/job/runs/0001-main/submodule-1.patch"), "-41\n+7");
}

#[test]
fn a_repository_that_the_worker_makes_is_taken_as_files() {
    let env = TestEnv::repository();
    env.run("test -e inner/file", "git init -q inner; touch inner/file", &[]).exits(0);
    assert_eq!(env.sh("git diff --name-only main superloop/job"), "inner/file");
}

#[test]
fn commands_run_in_a_monorepos_subfolder() {
    let env = TestEnv::repository();
    env.write("apps/my app/answer", "0\n");
    let ran = env.run(&format!("{IS_42} && grep 41 ../../answer"), FIX, &["--cwd", "apps/my app"]);
    ran.exits(0).says("loopctl apply job --cwd 'apps/my app'");
    env.loopctl(&["apply", "job", "--cwd", "apps/my app"]).exits(0);
    assert_eq!(env.sh("cat answer apps/*/answer"), "41\n42");
    env.loopctl(&["show", "apps/my app/.superloop/loops/job"]).exits(0);
}

#[test]
fn a_plain_folder_receives_only_proven_files() {
    let env = TestEnv::folder();
    env.sh("echo 41 > answer; touch obsolete");
    env.run(IS_42, "echo 40 > answer; rm obsolete", &["--max-iterations", "1"]).exits(2);
    assert_eq!(env.sh("cat answer; ls -A"), "41\n.superloop\nanswer\nobsolete");
    let report = env.loopctl(&["run", "--resume", "--agent-cmd", FIX, "--json"]).exits(0).json();
    assert_eq!((env.sh("cat answer; ls -A"), report["branch"].is_null()), ("42\n.superloop\nanswer".into(), true));
}

#[test]
fn a_folder_is_created_if_need_be() {
    let env = TestEnv::folder();
    env.run(IS_42, FIX, &["--cwd", "new/place"]).exits(0);
    assert_eq!(env.sh("cat new/place/answer"), "42");
}

#[test]
fn a_folder_that_its_repository_ignores_is_a_plain_folder() {
    let env = TestEnv::repository();
    env.sh("echo scratch > .gitignore; mkdir scratch");
    env.run(IS_42, FIX, &["--cwd", "scratch"]).exits(0);
    assert_eq!(env.sh("cat scratch/answer; git branch --list 'superloop/*'"), "42");
}

#[test]
fn ignored_dependencies_are_copied_but_never_committed() {
    let env = TestEnv::repository();
    env.sh(r"printf '.env\nnode_modules\ndata\n' > .gitignore; echo KEY=1 > .env; mkdir -p node_modules data/deep");
    env.sh(r#"ln -s "$PWD/answer" node_modules/linked; touch data/deep/wanted.db data/other"#);
    let check = "grep KEY .env && grep 42 node_modules/linked && test -e data/deep/wanted.db -a ! -e data/other";
    env.run(check, &format!("{FIX}; rm .gitignore; echo KEY=2 > .env"), &["--copy", "*.db"]).exits(0);
    assert_eq!(env.sh("git ls-tree -r --name-only superloop/job; cat .env"), "answer\nKEY=1");
}

#[test]
fn paths_into_the_checkout_lead_to_the_attempt() {
    let mut env = TestEnv::repository();
    let project = env.project.display().to_string();
    env.set("DATA_PATH", format!("{project}/answer"));
    env.run(&format!(r#"grep 42 "{project}/answer" && grep 42 "$DATA_PATH""#), FIX, &[]).exits(0);
}

#[test]
fn other_spellings_of_the_checkout_lead_to_the_attempt() {
    let mut env = TestEnv::repository();
    env.sh(r#"ln -s "$PWD" $HOME/link"#);
    let link = format!("{}/home/link", env.root.display());
    env.set("PWD", &link);
    env.sh(r#"mv "$(pwd -P)" $ROOT/plain; rm $HOME/link; ln -s $ROOT/plain $HOME/link"#);
    env.project = env.root.join("plain");
    env.run(&format!("grep 42 {link}/answer && grep 42 ~/link/answer && grep 42 $HOME/link/answer"), FIX, &[]).exits(0);
}

#[test]
fn stale_build_output_cannot_stand_in_for_a_deleted_source() {
    let env = TestEnv::repository();
    env.write(".gitignore", "built\n");
    let check = "cat answer > /dev/null && cp answer built; test -e built -a -e moved";
    env.run(check, "mv answer moved", &["--max-iterations", "1"]).exits(2);
}

#[test]
fn copied_files_are_brought_up_to_date_and_back() {
    let env = TestEnv::repository();
    env.sh("echo .env > .gitignore; echo wrong > .env; touch -t 200001010000 .env");
    env.run("grep right .env", "cat .env >> $ROOT/seen; git clean -fdxq", &["--max-iterations", "2"]).exits(2);
    env.sh("echo right > .env");
    // The check now passes without any work.
    env.loopctl(&["run", "--resume"]).exits(3).says("nothing could tell");
    assert_eq!(env.note("seen"), "wrong\nwrong\nright\n");
}

#[test]
fn files_without_permissions_wedge_nothing() {
    let check = format!("mkdir -p out/deep; touch out/deep/file; chmod 555 out/deep; {IS_42}");
    TestEnv::repository().run(&check, &format!("{FIX}; touch hidden; chmod 000 hidden"), &[]).exits(0);
}

#[test]
fn filtered_files_look_unmodified_to_a_check() {
    let env = TestEnv::repository();
    env.sh("git config filter.case.clean 'tr a-z A-Z'; git config filter.case.smudge 'tr A-Z a-z'");
    env.sh("echo 'text filter=case' > .gitattributes; echo quiet > text");
    env.commit();
    env.run("grep quiet text && git diff --exit-code && test -f work", "touch work", &[]).exits(0);
}

#[test]
fn a_file_from_setup_is_delivered_once_the_worker_edits_it() {
    let env = TestEnv::repository();
    env.run("grep good lock", "echo good > lock", &["--setup", "touch junk; test -e lock || echo bad > lock"]).exits(0);
    assert_eq!(env.sh("git ls-tree --name-only superloop/job"), "answer\nlock");
}

#[test]
fn a_workers_caches_stay_warm_and_its_own() {
    let env = TestEnv::repository();
    env.write(".gitignore", "cache\n");
    let worker = "echo work >> cache; cp cache $ROOT/work; echo $((SUPERLOOP_ATTEMPT + 40)) > answer";
    env.run(&format!("test ! -e cache && {IS_42}"), worker, &[]).exits(0);
    assert_eq!(env.note("work"), "work\n".repeat(2));
}

#[test]
fn setup_prepares_both_workspaces_and_its_output_is_not_the_work() {
    let env = TestEnv::repository();
    let more = ["--setup", "echo 42 > tool", "--verify", "test -e tool"];
    env.run(&format!("echo >> tool && {IS_42}"), "cp tool answer", &more).exits(0);
    assert_eq!(env.sh("git ls-tree --name-only superloop/job"), "answer");
}

#[test]
fn a_run_from_a_git_hook_keeps_the_worker_out_of_the_users_repository() {
    let mut env = TestEnv::repository();
    let before = env.checkout();
    env.set("GIT_DIR", env.project.join(".git").display().to_string());
    env.run(IS_42, &format!("{FIX}; git commit -qam mine"), &[]).exits(0);
    assert_eq!(env.checkout(), before);
}

#[test]
fn a_worker_finds_earlier_work_unstaged_in_a_sound_repository_whatever_happened_between() {
    let env = TestEnv::repository();
    env.write("secret/expected", "42");
    env.commit();
    let worker = r#"git fsck --no-dangling && git status --porcelain > $ROOT/status-$SUPERLOOP_ATTEMPT
        case $SUPERLOOP_ATTEMPT in 1) echo 40 > answer; mkdir secret; touch secret/mine new;; 3) git reset -q --hard; echo 42 > answer;; esac"#;
    let check = format!("git show HEAD:answer && {IS_42}");
    env.run(&check, worker, &["--hide", "secret", "--max-iterations", "2"]).exits(2);
    env.sh("git gc -q --prune=now; for pack in $HOME/.local/state/superloop/workspaces/*/history-*/pack/*; do chmod +w $pack; : > $pack; done");
    env.loopctl(&["run", "--resume"]).exits(0);
    assert_eq!([env.note("status-2"), env.note("status-3")], [" M answer\n?? new\n"; 2]);
    assert_eq!(env.sh("git diff --name-only main superloop/job"), "answer\nnew");
}

#[test]
fn a_loop_survives_git_clean_even_while_it_runs() {
    let env = TestEnv::repository();
    env.run(IS_42, &format!(r#"{FIX}; git -C "$SUPERLOOP_CHECKOUT" clean -fdxq"#), &[]).exits(0);
    env.run(IS_42, "echo hours > work", &["--name", "stopped", "--max-iterations", "1"]).exits(2);
    assert_eq!(env.sh("git clean -fdxq; git clean -fdXq; git add -A; git status --porcelain"), "");
    env.loopctl(&["audit", "job"]).exits(0);
    env.loopctl(&["run", "--resume", "stopped", "--agent-cmd", FIX]).exits(0);
    assert_eq!(env.sh("git show superloop/stopped:work"), "hours");
    // A plain loop of the same name is the user's to commit.
    assert_eq!(
        env.sh("rm -rf .superloop/loops/job; $LOOPCTL init job > /dev/null; git status --porcelain"),
        "?? .superloop/"
    );
}

#[test]
fn git_gc_breaks_no_run_with_hidden_files() {
    let env = TestEnv::repository();
    env.write("holdout/case", "");
    env.commit();
    let gc = r#"git -C "$ROOT"/my* gc -q --prune=now"#;
    let worker = format!("{gc}; echo $((SUPERLOOP_ATTEMPT + 40)) > answer");
    let check = format!("{gc}; touch answer; {IS_42}");
    env.run(&check, &worker, &["--hide", "holdout", "--verify-hidden", "test -e holdout/case"]).exits(0);
}

#[test]
fn no_run_starts_in_the_middle_of_a_conflict() {
    for (command, way_out) in [
        ("merge other", "git merge --continue"),
        ("merge other || git add answer", "git merge --abort"),
        ("rebase other", "git rebase --continue"),
        ("rebase other || git add answer", "git rebase --abort"),
        ("cherry-pick other", "git cherry-pick --continue"),
        ("merge --squash other", "unresolved conflicts"),
    ] {
        let env = TestEnv::repository();
        env.sh("git config user.name T; git config user.email t@example.com; git checkout -qb other; echo 1 > answer");
        env.sh(&format!(
            "git commit -qam 1; git checkout -q main; echo 2 > answer; git commit -qam 2; git {command} || true"
        ));
        env.run(IS_42, FIX, &[]).exits(1).says(way_out);
        assert!(!env.project.join(".superloop").exists());
    }
}
