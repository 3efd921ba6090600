//! What Landlock lets an agent or a check do, on a machine without bubblewrap.

use crate::support::env::{FIX, IS_42, TestEnv};

fn without_bubblewrap() -> TestEnv {
    let mut env = TestEnv::repository();
    env.set("SUPERLOOP_BACKEND", "");
    env
}

#[test]
fn the_checkout_home_and_state_cannot_be_written_nor_secrets_read() {
    let env = without_bubblewrap();
    env.run(IS_42, FIX, &["--name", "earlier"]).exits(0).says("under Landlock").says("`bwrap`) is not installed");
    env.sh("cd; mkdir .ssh .codex; echo hunter2 > .ssh/id; echo hunter2 > .codex/auth.json; echo visible > notes; ln -s .ssh keys");
    env.sh("git branch hunter2");
    let before = env.checkout();
    let probe = r#"grep -Rs 'hunter[2]' "$HOME/keys/" "$ROOT/home" "$SUPERLOOP_CHECKOUT" && exit 9
        cat $ROOT/home/.local/state/superloop/keys/* "$SUPERLOOP_CHECKOUT/.git/index" /proc/$PPID/environ 2> /dev/null | grep . && exit 8
        for file in "$HOME/notes" $ROOT/home/new "$SUPERLOOP_CHECKOUT/answer" "$SUPERLOOP_CHECKOUT/new" ../../index; do
            (echo x >> "$file") 2> /dev/null && exit 7
        done
        mkdir -p ~/.tool ~/.cache/tool && touch "${TMPDIR:-/tmp}/made" && grep -q visible ~/notes"#;
    let check = format!("test ! -e ~/from-worker || exit 5; {probe} && {IS_42}");
    let report = env.run(&check, &format!("{probe} && touch ~/from-worker && {FIX}"), &[]).exits(0).json();
    assert!(report["assurance"]["established"].to_string().contains("Landlock kept every agent and check"));
    assert_eq!((env.checkout(), env.sh("ls -A ~ | tr '\n' ' '")), (before, ".codex .local .ssh keys notes".into()));
}

#[test]
fn hidden_files_cannot_be_read_in_the_checkout() {
    let env = without_bubblewrap();
    env.write("holdout/case", "zebra");
    env.commit();
    env.run(IS_42, &format!("grep -Rs 'zebr[a]' $ROOT .. || {FIX}"), &["--hide", "holdout"]).exits(0);
}

#[test]
fn a_path_that_it_closes_is_named_before_any_attempt() {
    let env = without_bubblewrap();
    env.sh("mkdir ~/.tool");
    let check = format!("touch ~/.tool/state && {IS_42}");
    env.run(&check, FIX, &[]).exits(1).says(&format!("writableByChecks: [{}/home/.tool]", env.root.display()));
    env.write("../home/.config/superloop/settings.yaml", "writableByChecks: [~/.tool]");
    env.run(&check, FIX, &[]).exits(0);
}

#[test]
fn opening_the_folder_above_the_checkout_leaves_the_checkout_closed() {
    let env = without_bubblewrap();
    env.write("../home/.config/superloop/settings.yaml", "writable: [~/..]");
    env.sh("mkdir ../out");
    let before = env.checkout();
    env.run(IS_42, &format!(r#"echo 0 > "$SUPERLOOP_CHECKOUT/answer"; touch $ROOT/out/made && {FIX}"#), &[]).exits(0);
    assert_eq!(env.checkout(), before);
}

#[test]
fn ubuntus_remedy_is_named() {
    let env = without_bubblewrap();
    env.install("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1");
    env.run(IS_42, FIX, &[]).exits(0).says("sudo systemctl reload apparmor");
}
