//! `apply`, and the hand-over in a folder without git. The runner has a property test of their failures.

use crate::support::env::{FIX, IS_42, TestEnv};

#[test]
fn apply_merges_with_later_edits_and_leaves_the_index_alone() {
    let env = TestEnv::repository();
    env.sh("seq 20 > list");
    env.run(IS_42, &format!("{FIX}; echo last >> list; touch new"), &[]).exits(0);
    env.sh("{ echo first; seq 20; } > list");
    env.loopctl(&["apply", "job"])
        .exits(0)
        .says("  changed  answer\n  changed  list\n  added    new\n")
        .says("Your files are not the proven tree: they differ from it in list, by your own changes.");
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
fn an_ignored_file_is_never_replaced_by_the_work() {
    for (mine, work, path) in [
        ("mkdir build; echo mine > build/model", "echo make > build", "build/model"),
        ("mkdir build; echo mine > build/model", "ln -s answer build", "build/model"),
        ("echo mine > build", "mkdir build; touch build/new; : > .gitignore", "build"),
        (
            "mkdir ../far; echo mine > ../far/new; ln -s ../far build",
            "mkdir build; touch build/new; : > .gitignore",
            "build",
        ),
    ] {
        let ignore = format!("echo {} > .gitignore", if path == "build" { "build" } else { "build/" });
        let (env, folder) = (TestEnv::repository(), TestEnv::folder());
        env.sh(&ignore);
        env.commit();
        env.sh(mine);
        env.run(IS_42, &format!("{FIX}; {work}"), &[]).exits(0);
        env.loopctl(&["apply", "job"]).exits(1).says(&format!("your own changes to {path};"));
        folder.sh(&format!("echo 41 > answer; {ignore}; {mine}"));
        folder.run(IS_42, &format!("{FIX}; {work}"), &[]).exits(1).says("nothing was changed");
        for env in [env, folder] {
            assert_eq!(env.sh("cat answer; grep -Rh mine build"), "41\nmine");
        }
    }
}

#[test]
fn a_file_keeps_its_mode_its_line_endings_and_what_a_filter_strips() {
    let env = TestEnv::repository();
    env.sh(r"git config core.autocrlf input; git config filter.local.clean 'sed /^token/d'; echo 'conf filter=local' > .gitattributes
        printf 'a\r\nb\r\n' > dos; printf 'a\ntoken 1\n' > conf; seq 50 > private; seq 60 > script; chmod 600 private script");
    env.commit();
    let worker = format!("{FIX}; echo c >> dos; echo A > conf; echo b >> conf; mv private moved; chmod +x script");
    env.run(IS_42, &worker, &[]).exits(0);
    assert!(!env.loopctl(&["apply", "job"]).exits(0).stdout.contains("not the proven tree"));
    assert_eq!(env.sh("cat dos conf"), "a\r\nb\r\nc\r\nA\nb\ntoken 1");
    assert_eq!(env.sh("ls -l moved script | sed 's/ .*//'"), "-rw-------\n-rwx------");
}

#[test]
fn an_edit_that_git_is_told_to_overlook_is_not_overwritten() {
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        let env = TestEnv::repository();
        env.run(IS_42, FIX, &[]).exits(0);
        env.sh(&format!("git update-index {flag} answer; echo mine > answer"));
        env.loopctl(&["apply", "job"]).exits(1).says("your own changes to answer");
        assert_eq!(env.sh("cat answer"), "mine");
    }
}

#[test]
fn the_work_comes_with_all_that_it_builds_on_or_not_at_all() {
    let stacked = || {
        let env = TestEnv::repository();
        env.run(IS_42, &format!("{FIX}; echo 1 > first"), &["--name", "first"]).exits(0);
        env.sh("git checkout -q superloop/first");
        env.run("grep -qx 43 answer", "echo 43 > answer", &[]).exits(0);
        env.sh("git checkout -q main");
        env
    };
    for before in ["true", "$LOOPCTL apply first", "$LOOPCTL apply job"] {
        let env = stacked();
        env.sh(before);
        let applied = env.loopctl(&["apply", "job"]).exits(0);
        assert_eq!(applied.stdout.contains("with the changes that the work builds on"), before == "true");
        env.sh("git add -A; git diff --cached --quiet superloop/job");
    }
    let env = stacked();
    env.sh("echo mine > first");
    env.loopctl(&["apply", "job"]).exits(1).says("builds on changes that your checkout lacks").says("git merge");
    assert_eq!(env.sh("cat answer"), "41");

    // What the user has amended or thrown away stays so, and the result says that it differs.
    let env = TestEnv::repository();
    env.write("notes", "first");
    env.commit();
    env.write("draft", "");
    env.run(IS_42, FIX, &[]).exits(0);
    env.sh(
        "rm draft; echo second > notes; git -c user.name=T -c user.email=t@example.com commit -qa --amend --no-edit",
    );
    env.loopctl(&["apply", "job"]).exits(0).says("they differ from it in draft, notes,");
}

#[test]
fn a_folder_without_git_is_told_what_changed_and_what_is_not_proven() {
    let env = TestEnv::folder();
    env.sh("echo 41 > answer; touch notes zebra");
    let worker = format!(r#"{FIX}; rm zebra; touch added; echo mine > "$SUPERLOOP_CHECKOUT/notes""#);
    let ran = env.run(IS_42, &worker, &[]).exits(0).says("  deleted  zebra\n  changed  answer\n  added    added\n");
    assert_eq!(ran.says("Your files are not the proven tree").json()["applied"]["differing"][0], "notes");
}
