//! The real binaries, killed at random. `KILLS` says how often each test kills one.

use std::fs::File;
use std::process::{Child, Stdio};
use std::time::Instant;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::gate::concerns::{CHANGE, SUITE, expecting};
use crate::loops::daemon::{DRAFT, executing};
use crate::loops::interruptions::signal;
use crate::support::env::{FIX, IS_42, Ran, TestEnv};
use crate::support::plain::template;

/// Gives the user a stash, and a file with a staged and an unstaged edit.
const OWN_WORK: &str = "echo 1 > mine; git add mine; git -c user.name=T -c user.email=t@example.com stash -q
    echo 2 > mine; git add mine; echo 3 > mine";

/// Kills what `start` starts, at moments all over its life. `go_on` follows at once, and must work. `prepare` gets the
/// number of the kill, to vary the project by.
fn kill_at_random(
    usual_kills: usize,
    prepare: impl Fn(usize) -> TestEnv,
    start: impl Fn(&TestEnv) -> Child,
    go_on: impl Fn(&TestEnv),
) {
    let wanted = std::env::var("KILLS").map_or(usual_kills, |kills| kills.parse().unwrap());
    let prepare = |number| {
        let mut env = prepare(number);
        // A killed program cannot remove its temporary files.
        env.set("TMPDIR", env.root.to_str().unwrap().to_owned());
        env
    };
    let (mut dice, env) = (fastrand::Rng::with_seed(1), prepare(0));
    let began = Instant::now();
    Ran::from(start(&env)).exits(0);
    let mut life = began.elapsed();
    let mut kills = 0;
    while kills < wanted {
        let env = prepare(kills);
        let victim = start(&env);
        std::thread::sleep(life.mul_f64(dice.f64()));
        // Its life is longer or shorter as the machine is busy.
        let was_alive = signal(victim, Signal::KILL).code.is_none();
        (kills, life) = if was_alive { (kills + 1, life.mul_f64(1.02)) } else { (kills, life.mul_f64(0.8)) };
        go_on(&env);
    }
}

/// The checkout, git's settings and the user's own branch.
fn own_state(env: &TestEnv) -> String {
    env.checkout() + &env.sh("cat .git/config; git rev-parse main; git fsck --no-dangling")
}

#[test]
fn after_a_kill_at_any_moment_the_next_command_works() {
    let worker = "echo >> $ROOT/paid; if [ -e half ]; then echo 42 > answer; else touch half; fi";
    kill_at_random(
        10,
        |_| TestEnv::repository(),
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
    let prepare = |_| {
        let env = TestEnv::folder();
        env.init("job", &template("finite"));
        env.write("../run.json", env.log("job", "run-1", "reader", "pass").to_string());
        env
    };
    let record = |env: &TestEnv| env.spawn(&["record", "job", "--run", "../run.json"]);
    kill_at_random(10, prepare, record, |env| {
        Ran::from(record(env)).exits(0);
        let state = env.stored("job", "state.json");
        assert_eq!(json!([state["budgets"]["runsToday"], state["items"][0]["status"]]), json!([1, "passed"]));
    });
}

#[test]
fn a_killed_daemon_leaves_no_lease_and_no_uncharged_command() {
    let prepare = |_| executing(&format!("echo >> $ROOT/paid; {DRAFT}"));
    kill_at_random(
        10,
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
fn a_killed_verify_leaves_the_repository_alone_and_changes_no_verdict() {
    let everything = |env: &TestEnv| own_state(env) + &env.sh("ls -AR; git for-each-ref");
    let prepare = |number: usize| {
        let env = expecting("exact 41\nloose 4.\n");
        let (work, code) = [("touch more", 0), (CHANGE, 3), (FIX, 2)][number % 3];
        env.sh(&format!("{OWN_WORK}; {work}"));
        env.write("../code", code.to_string());
        env.write("../before", everything(&env));
        env
    };
    let verify = |env: &TestEnv| env.spawn(&["verify", "--verify", SUITE]);
    kill_at_random(3, prepare, verify, |env| {
        Ran::from(verify(env)).exits(env.note("code").parse().unwrap());
        assert_eq!(everything(env), env.note("before"));
    });
}

#[test]
fn a_killed_acceptance_can_be_repeated_and_costs_no_attempt() {
    let prepare = |_| {
        let env = expecting("exact 41\n");
        let held = env.run(SUITE, &format!("echo >> $ROOT/paid; {CHANGE}"), &[]).exits(3).json();
        env.write("../tree", held["tree"].as_str().unwrap());
        env.sh(OWN_WORK);
        env.write("../before", own_state(&env));
        env
    };
    let accept = |env: &TestEnv| env.spawn(&["run", "--resume", "job", "--json", "--accept-risk", &env.note("tree")]);
    kill_at_random(1, prepare, accept, |env| {
        let report = Ran::from(accept(env)).exits(0).json();
        assert_eq!(json!([report["iterations"], env.note("paid").len()]), json!([1, 1]));
        assert_eq!(report["concerns"][0]["accepted"]["by"], "user");
        assert_eq!(env.sh("git rev-parse superloop/job^{tree}"), env.note("tree"));
        assert_eq!(own_state(env), env.note("before"));
        env.loopctl(&["audit", "job"]).exits(0);
    });
}

#[test]
fn a_killed_rebase_moves_the_branch_only_to_proven_work_and_can_be_finished() {
    let own_work =
        |env: &TestEnv| env.sh("git --no-optional-locks status -s; git stash list; git show :mine main; cat mine");
    let prepare = |number| {
        let env = TestEnv::repository();
        env.run(IS_42, FIX, &[]).exits(0);
        // The branch is replayed as it is, or with a conflict, or while it is checked out.
        env.sh(if number % 3 == 1 { "touch other; echo 40 > answer" } else { "touch other" });
        env.commit();
        if number % 3 == 2 {
            env.sh("git checkout -q superloop/job");
        }
        env.sh(OWN_WORK);
        env.write("../before", own_work(&env));
        env
    };
    let rebase = |env: &TestEnv| env.spawn(&["rebase", "job", "--json"]);
    kill_at_random(1, prepare, rebase, |env| {
        assert_eq!(env.sh("git show superloop/job:answer"), "42");
        let mut ran = Ran::from(rebase(env));
        // A second rebase would drop what a worker has done and not yet saved.
        if ran.stderr.contains("continue with `loopctl run --resume job`") {
            ran = env.loopctl(&["run", "--resume", "job", "--json"]);
        }
        assert_eq!(ran.exits(0).json()["commit"], env.sh("git rev-parse superloop/job"));
        assert_eq!(env.sh("git rev-parse superloop/job~"), env.sh("git fsck --no-dangling; git rev-parse main"));
        assert_eq!(env.sh("git show superloop/job:answer"), "42");
        assert_eq!(own_work(env), env.note("before"));
        env.loopctl(&["audit", "job"]).exits(0);
    });
}

#[test]
fn a_killed_apply_changes_all_files_or_none_and_can_be_repeated() {
    let files = |env: &TestEnv| {
        // The watchdog of a killed `apply` holds this lock until it has put the files back.
        let project = File::open(&env.project).unwrap();
        project.lock().unwrap();
        env.sh("grep -s . answer list mine old/* new/* || true")
    };
    let work = format!("{FIX}; echo last >> list; rm -r old; mkdir new; for n in $(seq 20); do echo $n > new/$n; done");
    let index = "git ls-files -s; git stash list; git for-each-ref";
    let prepare = |_| {
        let env = TestEnv::repository();
        env.sh("seq 9 > list; mkdir old; for n in $(seq 20); do echo old $n > old/$n; done");
        env.commit();
        env.run(IS_42, &work, &[]).exits(0);
        env.sh(&format!("{OWN_WORK}; {{ echo first; seq 9; }} > list"));
        env.write("../before", files(&env));
        env.write("../index", env.sh(index));
        env.sh(&format!("mkdir ../wanted; cp -r * ../wanted; cd ../wanted; {work}"));
        env
    };
    let apply = |env: &TestEnv| env.spawn(&["apply", "job"]);
    kill_at_random(1, prepare, apply, |env| {
        let wanted = env.sh("cd ../wanted; grep . answer list mine new/*");
        let left = files(env);
        assert!(left == env.note("before") || left == wanted, "{left}");
        Ran::from(apply(env)).exits(0);
        assert_eq!((files(env), env.sh(index)), (wanted, env.note("index")));
    });
}

fn call_hook(env: &TestEnv, hook: &str) -> Child {
    let mut command = env.command(env!("CARGO_BIN_EXE_loopctl"));
    command.args(["hook", hook]).stdin(File::open(env.root.join("event.json")).unwrap());
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn work_that_a_killed_stop_hook_did_not_judge_is_judged_at_the_next_stop() {
    let answer = |env: &TestEnv, hook| -> Value { Ran::from(call_hook(env, hook)).exits(0).json() };
    let prepare = |number| {
        let env = TestEnv::repository();
        env.loopctl(&["hook", "install", "claude", "--verify", "grep -qx 41 answer"]).exits(0);
        env.write("../event.json", json!({ "session_id": "one", "prompt": "Go on" }).to_string());
        answer(&env, "start");
        env.sh(FIX);
        if number % 2 == 1 {
            env.commit();
        }
        env.write("../before", own_state(&env));
        env
    };
    kill_at_random(
        2,
        prepare,
        |env| call_hook(env, "stop"),
        |env| {
            // Agent programs end the turn when a hook dies, so a prompt comes next.
            answer(env, "start");
            assert_eq!(answer(env, "stop")["decision"], "block");
            assert_eq!(own_state(env), env.note("before"));
        },
    );
}

#[test]
fn a_killed_hook_install_leaves_whole_settings_that_uninstall_restores() {
    let settings = "{\n  // Mine\n  \"hooks\": {}\n}\n";
    let files = ["home/.claude/settings.json", "home/.gemini/settings.json"];
    let prepare = |_| {
        let env = TestEnv::repository();
        for file in files {
            env.write(&format!("../{file}"), settings);
        }
        env
    };
    let install = |env: &TestEnv| env.spawn(&["hook", "install", "--verify", IS_42]);
    kill_at_random(3, prepare, install, |env| {
        let left = files.map(|file| env.note(file));
        Ran::from(install(env)).exits(0).says(IS_42);
        for (file, left) in files.into_iter().zip(left) {
            assert_eq!(env.note(file).matches(" hook stop ").count(), 1);
            assert!(left == settings || left == env.note(file), "{left}");
        }
        env.loopctl(&["hook", "uninstall"]).exits(0);
        assert_eq!(files.map(|file| env.note(file)), [settings; 2]);
    });
}
