//! `loopd`.

use std::process::{Child, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::loops::interruptions::{await_death, signal};
use crate::support::env::{FIX, IS_42, Ran, TestEnv, wait_until};
use crate::support::plain::{BY, template};

const LEASE: &str = "locks/active-run.json";
/// Writes the log that the test left in `$ROOT/draft.json`.
pub(crate) const DRAFT: &str = r#"sed "s/RUN_ID/$LOOP_RUN_ID/" $ROOT/draft.json > "$LOOP_RUN_LOG""#;
const AWAIT_GO: &str = "echo $$ > $ROOT/working; until [ -e $ROOT/go ]; do sleep 0.05; done";

impl TestEnv {
    pub(crate) fn loopd(&self, args: &[&str]) -> Child {
        let mut command = self.command(env!("CARGO_BIN_EXE_loopd"));
        command
            .args(["start", "--allow-command"])
            .args(args)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    #[track_caller]
    pub(crate) fn tick(&self, name: &str) -> Value {
        Ran::from(self.loopd(&["--once", "--loop", name])).exits(0).json()
    }

    /// A loop with a command executor, whose draft says that there was nothing to do, for $1.50.
    fn executing(&self, name: &str, mut contract: Value, command: &str) {
        contract["runner"] =
            json!({ "executor": "command", "command": command, "workingDirectory": ".", "pollSeconds": 30 });
        self.init(name, &contract);
        self.draft(json!({
            "apiVersion": "superloop/v2", "loop": name, "status": "no-work", "discovered": [], "results": [],
            "budget": { "estimatedUsd": 1.5 },
        }));
    }

    fn draft(&self, mut log: Value) {
        log["runId"] = json!("RUN_ID");
        self.write("../draft.json", log.to_string());
    }

    /// The last run's status, the type of its failure, and the day's cost.
    fn last_run(&self) -> Value {
        let state = self.stored("job", "state.json");
        let log =
            self.stored("job", state["recordedRuns"].as_array().unwrap().last().unwrap()["artifact"].as_str().unwrap());
        json!([log["status"], log["failure"]["type"], state["budgets"]["estimatedUsdToday"]])
    }
}

pub(crate) fn executing(command: &str) -> TestEnv {
    let env = TestEnv::folder();
    env.executing("job", template("continuous"), command);
    env
}

#[test]
fn a_command_runs_only_when_allowed_and_due() {
    let env = executing(&format!("env > $ROOT/env; echo out; echo err >&2; {DRAFT}"));
    let unasked = env.command(env!("CARGO_BIN_EXE_loopd")).args(["start", "--once"]).output().unwrap();
    assert_eq!(Ran::from(unasked).exits(0).json()["reason"], "command-executor-disabled");
    assert_eq!(Ran::from(env.loopd(&["--once"])).json()["status"], "ran");
    assert_eq!(Ran::from(env.loopd(&["--once"])).json()["reason"], "not-due");
    assert_eq!(env.sh("cd .superloop/loops/job/runs/*; cat stdout.log; echo; cat stderr.log"), "out\n\nerr");
    assert!(
        env.note("env")
            .contains(&format!("LOOP_STRATEGY={}/.superloop/loops/job/strategy.json\n", env.project.display()))
    );
}

#[test]
fn whatever_a_command_does_its_run_is_charged_and_the_records_stand() {
    let tampered = json!(["failed", "protected-file-tamper", 1.5]);
    for (deed, outcome) in [
        ("kill -KILL $$", &json!(["failed", "command-failed", 1.5])),
        ("sleep 600 & yes | head -c 20000000", &json!(["no-work", null, 1.5])),
        (r#"rm "$LOOP_DIR"/locks/active-run.json"#, &tampered),
        (r#"rm -r "$LOOP_DIR"/locks "$LOOP_DIR"/strategies"#, &tampered),
        (r#"rm "$LOOP_DIR"/state.json; mkdir "$LOOP_DIR"/state.json"#, &tampered),
        (r#"echo {} > "$LOOP_STRATEGY""#, &tampered),
        (r#"echo {} > "$LOOP_RUN_DIR"/run-log.json"#, &tampered),
        (r#"echo {} > "$LOOP_DIR"/locks/state-transaction.json"#, &tampered),
        (r#"cd "$LOOP_RUN_DIR"; rm plan.json events.ndjson; mkdir events.ndjson"#, &json!(["no-work", null, 1.5])),
        (r#"rm -r "$LOOP_DIR""#, &json!(["failed", "protected-file-tamper", 0])),
    ] {
        let env = executing(&format!("{DRAFT}; {deed}"));
        env.tick("job");
        assert_eq!(env.last_run(), *outcome, "{deed}");
        env.loopctl(&["doctor"]).exits(0);
    }
}

#[test]
fn old_evidence_is_restored_and_an_overrun_at_the_goal_gate_is_charged() {
    let (env, mut contract) = (TestEnv::folder(), template("finite"));
    contract["workPlan"]["parts"].as_array_mut().unwrap().pop();
    contract["goal"]["acceptanceCriteria"].as_array_mut().unwrap().pop();
    env.executing("job", contract, &format!(r#"{DRAFT}; [ -e $ROOT/honest ] || rm -r "$LOOP_DIR"/evidence"#));
    env.record("job", &env.log("job", "run-1", "reader", "pass")).exits(0);
    env.draft(json!({ "budget": { "estimatedUsd": 40 } }));
    env.tick("job");
    assert_eq!(env.last_run(), json!(["budget-exceeded", "budget-exceeded", 40]));

    env.write("../honest", "");
    env.draft(env.log("job", "run-2", "", "pass"));
    assert_eq!(json!([env.tick("job")["status"], env.tick("job")["reason"]]), json!(["ran", "completed"]));
}

#[test]
fn a_signal_ends_the_run_at_once_and_records_it() {
    for how in [Signal::INT, Signal::TERM] {
        let env = executing(&format!("{DRAFT}; {AWAIT_GO}"));
        let daemon = env.loopd(&["--poll-seconds", "3600"]);
        let command = env.await_note("working");
        assert_eq!(signal(daemon, how).exits(0).json()["status"], "failed");
        await_death(&command);
        assert_eq!(env.last_run(), json!(["failed", "command-failed", 1.5]));
        assert!(!env.project.join(".superloop/loops/job").join(LEASE).exists());
    }
}

#[test]
fn a_dead_daemons_lease_is_retired_at_once_and_its_run_charged_and_undone() {
    let env = executing(&format!(r#"{DRAFT}; [ -e $ROOT/go ] || echo junk > "$LOOP_DIR"/state.json; {AWAIT_GO}"#));
    let daemon = env.loopd(&[]);
    let command = env.await_note("working");
    signal(daemon, Signal::KILL);
    await_death(&command);
    // Its process id has since gone to another process.
    let mut lease = env.stored("job", LEASE);
    lease["pid"] = json!(std::process::id());
    env.keep("job", LEASE, &lease);

    env.loopctl(&["resume", "job"]).exits(0);
    assert_eq!(env.last_run(), json!(["failed", "protected-file-tamper", 1.5]));
    env.sh("touch $ROOT/go; ls .superloop/loops/job/locks/retired-active-run-*");
    assert_eq!(env.tick("job")["status"], "ran");
}

#[test]
fn a_lease_is_renewed_and_keeps_others_out_and_a_pause_waits_for_the_run() {
    let env = executing(&format!("{DRAFT}; {AWAIT_GO}"));
    let (log, daemon) = (env.log("job", "run-1", "test-a", "pass"), env.loopd(&["--once"]));
    env.await_note("working");
    let lease = env.stored("job", LEASE);
    assert_eq!(env.tick("job")["lease"]["token"], lease["token"]);
    env.record("job", &log).exits(1).says("is leased to process");
    env.loopctl(&["init", "job", "--force"]).exits(1);
    env.loopctl(&["pause", "job", "--reason", "lunch"]).exits(0).says("when the run under way ends");
    env.loopctl(&["next", "job"]).exits(0);
    wait_until("a heartbeat", || env.stored("job", LEASE)["expiresAt"].as_str() > lease["expiresAt"].as_str());

    env.write("../go", "");
    assert_eq!(Ran::from(daemon).exits(0).json()["status"], "ran");
    assert_eq!(env.stored("job", "state.json")["pauseReason"], "lunch");
}

#[test]
fn a_command_that_cleans_away_the_lease_lets_no_one_in_and_is_charged_even_after_a_crash() {
    let env = executing(&format!(r#"rm -r "$LOOP_DIR"/locks "$LOOP_RUN_DIR"; {AWAIT_GO}"#));
    let daemon = env.loopd(&[]);
    env.await_note("working");
    assert_eq!(env.tick("job")["reason"], "lease-held");
    env.loopctl(&["resume", "job"]).exits(1);
    env.loopctl(&["status"]).says("\tleased");
    signal(daemon, Signal::KILL);
    assert_eq!(env.loopctl(&["next", "job"]).exits(0).json()["budget"]["runsToday"], 1);
}

#[test]
fn another_daemons_lease_holds_until_it_expires_or_its_owner_is_known_dead() {
    let env = executing(DRAFT);
    let lease = |expires_at: &str| {
        json!({
            "token": "theirs", "runId": "theirs", "generation": "theirs", "contractSha256": "0".repeat(64), "pid": 1,
            "hostname": "elsewhere.invalid", "startedAt": "2026-01-01T00:00:00Z", "heartbeatAt": "2026-01-01T00:00:00Z",
            "expiresAt": expires_at,
        })
    };
    env.keep("job", LEASE, &lease("2999-01-01T00:00:00Z"));
    assert_eq!(env.tick("job")["reason"], "lease-held");
    env.keep("job", LEASE, &lease("2026-01-01T01:00:00Z"));
    env.loopctl(&["doctor"]).exits(1).says("expired at");
    assert_eq!(env.tick("job")["status"], "ran");
    env.sh("grep lease-recovered .superloop/loops/job/runs/*/events.ndjson");

    let mut dead = lease("2999-01-01T00:00:00Z");
    (dead["hostname"], dead["pid"]) = (json!(rustix::system::uname().nodename().to_str().unwrap()), json!(i32::MAX));
    env.keep("job", LEASE, &dead);
    env.loopctl(&["doctor"]).exits(1).says("died during the run");
    env.loopctl(&["resume", "job"]).exits(0);
}

#[test]
fn a_long_run_holds_up_no_other_loop_even_one_that_is_new() {
    let env = executing(&format!("{AWAIT_GO}; {DRAFT}"));
    let daemon = env.loopd(&["--poll-seconds", "1"]);
    env.await_note("working");
    env.init("later", &template("continuous"));
    wait_until("the other loop's run", || env.stored("later", "state.json")["recordedRuns"] != json!([]));
    let ticks = signal(daemon, Signal::TERM).exits(0).stdout;
    assert_eq!((ticks.matches(r#""status":"dry-run""#).count(), ticks.matches(r#""loop":"job""#).count()), (1, 1));
}

#[test]
fn the_inbox_lists_what_needs_a_human_and_keeps_what_people_wrote() {
    let env = executing(DRAFT);
    let inbox = || env.sh("cat .superloop/loops/job/inbox.md");
    env.write(".superloop/loops/job/inbox.md", "# Mine\n");
    let mut log = env.log("job", "run-1", "test-a", "needs-human");
    log["results"][0]["summary"] = json!("Which key?\n<!-- superloop:end -->");
    env.draft(log);
    env.tick("job");
    insta::assert_snapshot!(inbox(), @r"
    # Mine

    <!-- superloop:begin -->
    ## Needs a human

    - test-a is needs-human (Which key? &lt;!-- superloop:end -->): `loopctl item reopen job --id test-a --actor NAME --reason TEXT`
    <!-- superloop:end -->
    ");
    env.loopctl(&[&["item", "reopen", "job", "--id", "test-a"], &BY[..]].concat()).exits(0);
    assert_eq!(inbox(), "# Mine");

    env.draft(json!({}));
    assert_eq!([(); 3].map(|()| env.tick("job")["status"].take()), ["failed"; 3]);
    assert!(inbox().contains("The last 3 runs all failed"));
}

#[test]
fn a_managed_loop_whose_engine_died_is_finished_with_no_new_grant() {
    let env = TestEnv::repository();
    let engine = env.start(IS_42, &format!("{FIX}; {AWAIT_GO}"), &[]);
    env.await_note("working");
    assert_eq!(env.tick("job")["reason"], "lease-held");
    signal(engine, Signal::KILL);
    env.write("../go", "");
    assert_eq!(Ran::from(env.loopd(&["--once"])).exits(0).json()["reason"], "manual-loop");
    assert_eq!(env.tick("job")["outcome"], "proven");
    assert_eq!(json!([env.sh("git show superloop/job:answer"), env.tick("job")["reason"]]), json!(["42", "completed"]));

    env.loopctl(&["run", "Fail", "--name", "spent", "--verify", "false", "--agent-cmd", "true"]).exits(2);
    assert_eq!(env.tick("spent")["reason"], "preflight-blocked");
    env.sh("grep 'main is out of attempts.*run --resume spent' .superloop/loops/spent/inbox.md");
}

#[test]
fn a_managed_contract_can_be_started_and_scheduled() {
    let mut env = TestEnv::repository();
    env.run(IS_42, "true", &["--max-iterations", "1"]).exits(2);
    env.sh("sed 's/runtime: manual/runtime: cron/; s/cadence: manual/cadence: every 1h/' .superloop/loops/job/loop.yaml > ../managed.yaml");
    env.loopctl(&["init", "nightly", "--from", "../managed.yaml"]).exits(0);
    env.set("SUPERLOOP_AGENT_CMD", FIX);
    Ran::from(env.loopd(&["--once"])).exits(0).says(r#""loop":"nightly","status":"ran""#);
    assert_eq!(env.sh("git show superloop/nightly:answer; git status --porcelain"), "42");
    env.loopctl(&["init", "nightly", "--from", "../managed.yaml", "--force"]).exits(1).says("is in the way");
    env.loopctl(&["show", "nightly"]).exits(0).says("Proven");
}
