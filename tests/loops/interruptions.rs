//! Signals, crashes and processes that will not end.

use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use serde_json::json;

use crate::support::env::{FIX, IS_42, Ran, TestEnv, installed, wait_until};

/// Starts children that ignore SIGTERM, one of them outside the process group where the machine
/// allows it, notes their ids and waits.
fn stubborn(env: &TestEnv) -> String {
    let escape = installed("setsid").map_or("", |_| "setsid");
    if !escape.is_empty() {
        env.lend(escape);
    }
    format!("trap '' TERM; sleep 600 & a=$!; {escape} sleep 600 & echo $$ $a $! > $ROOT/pids")
}

fn is_alive(pid: &str) -> bool {
    match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(stat) => !stat.contains(") Z "),
        Err(_) => rustix::process::test_kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap()).is_ok(),
    }
}

pub(crate) fn await_death(pids: &str) {
    wait_until("the children to die", || !pids.split_whitespace().any(is_alive));
}

pub(crate) fn signal(engine: Child, signal: Signal) -> Ran {
    kill_process(Pid::from_child(&engine), signal).unwrap();
    engine.into()
}

#[test]
fn a_stopped_worker_dies_and_a_resume_continues_its_work() {
    for (how, code) in [(Signal::INT, Some(130)), (Signal::TERM, Some(130)), (Signal::KILL, None)] {
        let env = TestEnv::repository();
        let worker =
            format!("if [ -e half ]; then cat > $ROOT/brief; {FIX}; else touch half; {}; wait; fi", stubborn(&env));
        let engine = env.start(IS_42, &worker, &[]);
        let pids = env.await_note("pids");
        assert!(pids.split_whitespace().all(is_alive));
        assert_eq!(signal(engine, how).code, code);
        await_death(&pids);
        assert_eq!(env.loopctl(&["show", "--json"]).exits(0).json()["outcome"], "interrupted");

        assert_eq!(env.loopctl(&["run", "--resume", "--json"]).exits(0).json()["iterations"], 2);
        assert_eq!(env.sh("git diff --name-only main superloop/job"), "answer\nhalf");
        assert!(env.note("brief").contains("Its worker was interrupted"));
    }
}

#[test]
fn a_killed_workers_files_can_be_read_and_survive_a_renamed_project() {
    let mut env = TestEnv::repository();
    let engine = env.start(IS_42, &format!("{FIX}; echo > $ROOT/working; sleep 600"), &[]);
    env.await_note("working");
    signal(engine, Signal::KILL);
    env.sh(r#"mv "$PWD" ../renamed"#);
    env.project = env.root.join("renamed");
    env.loopctl(&["diff"]).exits(0).says("+42");
    env.loopctl(&["run", "--resume", "--agent-cmd", "true"]).exits(0);
}

#[test]
fn a_stopped_check_dies_and_a_resume_needs_no_new_worker() {
    for how in [Signal::INT, Signal::KILL] {
        let env = TestEnv::repository();
        let engine =
            env.start(&format!("{IS_42} && if [ ! -e $ROOT/pids ]; then {}; wait; fi", stubborn(&env)), FIX, &[]);
        let pids = env.await_note("pids");
        signal(engine, how);
        await_death(&pids);
        assert_eq!(env.loopctl(&["run", "--resume", "--json"]).exits(0).json()["iterations"], 1);
    }
}

#[test]
fn a_child_left_in_the_background_neither_hangs_the_run_nor_reaches_the_checks() {
    let env = TestEnv::repository();
    let none_alive = "for pid in $(cat $ROOT/pids); do ! grep -s '^State:.[RSD]' /proc/$pid/status || exit 1; done";
    env.run(&format!("sleep 600 & {IS_42} && {none_alive}"), &format!("{FIX}; {}", stubborn(&env)), &[]).exits(0);
    await_death(&env.note("pids"));
}

#[test]
fn a_loop_killed_while_it_is_created_leaves_its_name_free() {
    let env = TestEnv::repository();
    // The filter holds the engine inside its first snapshot.
    env.sh("git config filter.slow.clean 'echo > $ROOT/snapshotting; until [ -e $ROOT/go ]; do sleep 0.05; done; cat'");
    env.sh("echo 'answer filter=slow' > .git/info/attributes; echo 40 > answer");
    let engine = env.start(IS_42, FIX, &[]);
    env.await_note("snapshotting");
    signal(engine, Signal::KILL);
    assert_eq!(env.sh("touch $ROOT/go; git status --porcelain"), " M answer");
    assert_eq!(env.loopctl(&["status", "--json"]).stdout, "[]\n");
    env.run(IS_42, FIX, &[]).exits(0);
}

#[test]
fn a_running_loop_can_be_read_and_cancelled_but_not_run_twice() {
    let env = TestEnv::repository();
    let engine = env.start(IS_42, "touch half; echo > $ROOT/working; sleep 600", &[]);
    env.await_note("working");
    assert_eq!(env.loopctl(&["status", "--json"]).exits(0).json()[0]["outcome"], "running");
    env.loopctl(&["run", "--resume"]).exits(1).says("being run by another process");
    env.loopctl(&["cancel", "job"]).exits(0);
    Ran::from(engine).exits(130);
    env.loopctl(&["diff", "job"]).exits(0).says("b/half");
}

#[test]
fn pause_and_guidance_reach_a_running_loop() {
    let env = TestEnv::repository();
    let first = "echo > $ROOT/working; until [ -e $ROOT/go ]; do sleep 0.05; done";
    let engine = env.start(IS_42, &format!("if grep -q 'Try harder'; then {FIX}; else {first}; fi"), &[]);
    env.await_note("working");
    env.sh("$LOOPCTL guide job 'Try harder'; $LOOPCTL pause job --reason lunch; touch $ROOT/go");
    assert_eq!(Ran::from(engine).exits(3).says("paused: lunch").json()["iterations"], 1);
    env.loopctl(&["run", "--resume"]).exits(0);
}

#[test]
fn a_resume_after_a_pause_lowers_no_limit_and_both_are_on_record() {
    let env = TestEnv::repository();
    let worker = r#"echo $SUPERLOOP_ATTEMPT > answer; [ $SUPERLOOP_ATTEMPT != 1 ] || $LOOPCTL pause job --cwd "$SUPERLOOP_CHECKOUT""#;
    env.run("cat answer; grep -qx 6 answer", worker, &["--max-iterations", "9"]).exits(3);
    let report = env.loopctl(&["run", "--resume", "job", "--json"]).exits(0).json();
    assert_eq!(json!([report["iterations"], report["interventions"][0]["action"]]), json!([6, "paused the loop"]));
}

#[test]
fn a_closed_loop_waits_for_nobody_until_it_is_resumed() {
    let env = TestEnv::repository();
    let is_waiting = || env.sh("cat .superloop/loops/job/inbox.md").contains("Needs a human");
    env.run("true", "echo 42 > answer", &[]).exits(3).says("loopctl close job");
    for close in [&["close", "job"][..], &["apply", "job", "--unproven"]] {
        assert!(is_waiting());
        env.loopctl(close).exits(0);
        assert!(!is_waiting() && env.loopctl(&["show", "job", "--json"]).json()["cause"] == "closed");
        Ran::from(env.loopd(&["--once", "--loop", "job"])).exits(0).says(r#""reason":"closed""#);
        env.loopctl(&["run", "--resume", "job"]).exits(3);
    }
}
