//! The real binaries, killed at random and called by many at once. `KILLS` says how often each is killed.

use std::process::Child;
use std::time::Instant;

use rustix::process::Signal;
use serde_json::json;

use crate::loops::daemon::{DRAFT, executing};
use crate::loops::interruptions::signal;
use crate::support::env::{FIX, IS_42, Ran, TestEnv};
use crate::support::plain::template;

const CALLERS: usize = 64;

/// Kills what `start` starts, at moments all over its life. `go_on` follows at once, and must work.
fn kill_at_random(prepare: impl Fn() -> TestEnv, start: impl Fn(&TestEnv) -> Child, go_on: impl Fn(&TestEnv)) {
    let mut kills = std::env::var("KILLS").map_or(10, |kills| kills.parse().unwrap());
    let (mut dice, env) = (fastrand::Rng::with_seed(1), prepare());
    let began = Instant::now();
    Ran::from(start(&env)).exits(0);
    let mut life = began.elapsed();
    while kills > 0 {
        let env = prepare();
        let victim = start(&env);
        std::thread::sleep(life.mul_f64(dice.f64()));
        // Its life is longer or shorter as the machine is busy.
        let was_alive = signal(victim, Signal::KILL).code.is_none();
        (kills, life) = if was_alive { (kills - 1, life.mul_f64(1.02)) } else { (kills, life.mul_f64(0.8)) };
        go_on(&env);
    }
}

#[test]
fn after_a_kill_at_any_moment_the_next_command_works() {
    let worker = "echo >> $ROOT/paid; if [ -e half ]; then echo 42 > answer; else touch half; fi";
    kill_at_random(
        TestEnv::repository,
        |env| env.start(IS_42, worker, &[]),
        |env| {
            let exists = env.project.join(".superloop/loops/job").exists();
            let ran =
                if exists { env.loopctl(&["run", "--resume", "job", "--json"]) } else { env.run(IS_42, worker, &[]) };
            assert!(ran.exits(0).json()["iterations"].as_u64().unwrap() >= env.note("paid").len() as u64);
            assert_eq!(env.sh("git fsck --no-dangling; git status --porcelain; git show superloop/job:answer"), "42");
            env.loopctl(&["audit", "job"]).exits(0);
        },
    );
}

#[test]
fn a_killed_record_is_whole_or_absent_and_can_be_repeated() {
    let prepare = || {
        let env = TestEnv::folder();
        env.init("job", &template("finite"));
        env.write("../run.json", env.log("job", "run-1", "reader", "pass").to_string());
        env
    };
    let record = |env: &TestEnv| env.spawn(&["record", "job", "--run", "../run.json"]);
    kill_at_random(prepare, record, |env| {
        Ran::from(record(env)).exits(0);
        let state = env.stored("job", "state.json");
        assert_eq!(json!([state["budgets"]["runsToday"], state["items"][0]["status"]]), json!([1, "passed"]));
    });
}

#[test]
fn a_killed_daemon_leaves_no_lease_and_no_uncharged_command() {
    let prepare = || executing(&format!("echo >> $ROOT/paid; {DRAFT}"));
    kill_at_random(
        prepare,
        |env| env.loopd(&["--once"]),
        |env| {
            assert_eq!(env.tick("job")["status"], "ran");
            let (runs, paid) =
                (env.stored("job", "state.json")["budgets"]["runsToday"].as_u64(), env.note("paid").len());
            assert!((paid as u64..=2).contains(&runs.unwrap()), "{runs:?} runs for {paid} commands");
        },
    );
}

#[test]
fn of_many_callers_at_once_each_is_answered_and_the_daily_limit_holds() {
    let (env, mut contract) = (TestEnv::folder(), template("continuous"));
    contract["safety"]["budgets"]["maxDailyRuns"] = json!(24);
    env.init("job", &contract);
    let mut log = env.log("job", "run", "item", "pass");
    (log["status"], log["discovered"], log["results"]) = (json!("no-work"), json!([]), json!([]));
    log["budget"]["itemsAttempted"] = json!(0);
    let call = |i| {
        log["runId"] = json!(format!("run-{i}"));
        env.write(&format!("../{i}.json"), log.to_string());
        env.spawn(&["record", "job", "--run", &format!("../{i}.json")])
    };
    let callers: Vec<_> = (0..CALLERS).map(call).collect();
    let (recorded, refused): (Vec<_>, Vec<_>) = callers.into_iter().map(Ran::from).partition(|ran| ran.code == Some(0));
    refused.into_iter().for_each(|ran| drop(ran.says("all 24 runs")));
    assert_eq!([recorded.len(), env.loopctl(&["runs", "job"]).stdout.lines().count()], [24; 2]);
    assert_eq!(env.stored("job", "state.json")["budgets"]["runsToday"], 24);
}

#[test]
fn of_many_callers_at_once_none_is_lost_whether_or_not_the_loop_runs() {
    let env = TestEnv::repository();
    let guide = || {
        let callers: Vec<_> = (0..CALLERS).map(|i| env.spawn(&["guide", "job", &format!("Hint {i}")])).collect();
        callers.into_iter().for_each(|caller| drop(Ran::from(caller).exits(0)));
    };
    let waiting = "echo > $ROOT/working; until [ -e $ROOT/go ]; do sleep 0.05; done";
    let engine = env.start(IS_42, waiting, &["--max-iterations", "1"]);
    env.await_note("working");
    guide();
    env.sh("touch $ROOT/go");
    Ran::from(engine).exits(2);
    guide();
    let report = env.loopctl(&["run", "--resume", "--json", "--agent-cmd", FIX]).exits(0).json();
    let hints = report["interventions"].as_array().unwrap().iter().filter(|done| done.to_string().contains("Hint"));
    assert_eq!(hints.count(), 2 * CALLERS);
}
