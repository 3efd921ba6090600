//! A filesystem that really is full, in a mount namespace of the test's own.

use crate::support::env::{Ran, TestEnv};

/// With each amount of room, tries `attempt` in a project that `prepare` has made. Then, with room again, `recover` must
/// succeed. Returns how many attempts failed.
fn squeeze(prepare: &str, attempt: &str, recover: &str, most_pages: u32, step: u32) -> usize {
    let env = TestEnv::folder();
    env.lend("unshare mount truncate");
    let script = format!(
        r#"mount -t tmpfs -o size=4m tmpfs "$PWD"; top=$PWD
        for pages in $(seq 0 {step} {most_pages}); do
            cd "$top"; rm -rf project home; mkdir project home; cd project; export HOME="$top/home"
            {prepare}
            cat /dev/zero > ../filler 2> /dev/null || truncate -s -$((pages * 4096)) ../filler
            status=0; {attempt} > $ROOT/said 2>&1 || status=$?
            case $status in
                0 | 2) ;;
                1) echo refused; grep -q -i -E 'no space|out of disk' $ROOT/said || {{ cat $ROOT/said; exit 1; }};;
                *) cat $ROOT/said; exit 1;;
            esac
            rm ../filler
            ({recover}) >> $ROOT/said 2>&1 || {{ echo with $pages pages; cat $ROOT/said; exit 1; }}
        done"#
    );
    let output = env.command("unshare").args(["--map-root-user", "--mount", "sh", "-ec", &script]).output().unwrap();
    Ran::from(output).exits(0).stdout.matches("refused").count()
}

#[test]
fn a_run_that_fills_the_disk_says_so_and_goes_on_once_there_is_room() {
    let prepare =
        "git init -q; echo 41 > answer; git add answer; git -c user.name=T -c user.email=t@example.com commit -qm a";
    let run = "$LOOPCTL run Work --name job --verify 'grep -qx 42 answer' --agent-cmd 'echo 42 > answer'";
    let recover = format!(
        "if [ -d .superloop/loops/job ]; then $LOOPCTL run --resume job; else {run}; fi &&
        git fsck --no-dangling && git show superloop/job:answer | grep -x 42 && $LOOPCTL audit job"
    );
    assert!(squeeze(prepare, run, &recover, 100, 3) > 10);
}

#[test]
fn a_daemon_that_fills_the_disk_leaves_a_loop_that_the_next_one_runs() {
    let tick = format!("'{}' start --once --loop job", env!("CARGO_BIN_EXE_loopd"));
    let recover = format!("{tick} | grep '\"dry-run\"' && $LOOPCTL doctor");
    assert!(squeeze("$LOOPCTL init job > /dev/null", &tick, &recover, 16, 1) > 3);
}

#[test]
fn an_apply_that_fills_the_disk_changes_nothing() {
    let prepare = "git init -q; echo 41 > answer; seq 3000 > notes; git add .; git -c user.name=T -c user.email=t@example.com commit -qm a
        $LOOPCTL run Work --name job --verify 'grep -qx 42 answer' \
            --agent-cmd 'echo 42 > answer; { yes | head -c 200000; cat notes; } > new; mv new notes' > /dev/null 2>&1
        echo mine >> notes";
    let recover = "grep -qx mine notes && [ $(cat answer) = $(grep -qx y notes && echo 42 || echo 41) ] &&
        $LOOPCTL apply job && grep -qx mine notes && grep -qx 42 answer";
    assert!(squeeze(prepare, "$LOOPCTL apply job", recover, 120, 8) > 5);
}
