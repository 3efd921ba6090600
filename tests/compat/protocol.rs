//! The commands of `superloop/v2` on plain loops.

use insta::assert_snapshot;
use serde_json::{Value, json};
use superloop_core::Clock;
use superloop_protocol::Digest;
use superloop_runner::internal::SystemClock;

use crate::support::env::{Ran, TestEnv};
use crate::support::plain::{BY, template};

#[test]
fn a_finite_loop_goes_from_a_blocked_part_to_completion() {
    let (env, mut contract) = (TestEnv::folder(), template("finite"));
    contract["workPlan"]["parts"].as_array_mut().unwrap().pop();
    contract["goal"]["acceptanceCriteria"].as_array_mut().unwrap().pop();
    env.init("job", &contract);
    env.record("job", &env.log("job", "run-1", "reader", "blocked")).exits(0).says("ATTENTION reader is blocked");
    env.loopctl(&["next", "job"]).exits(2);
    env.loopctl(&["part", "reopen", "job", "--id", "reader", "--actor", "Reviewer", "--reason", "Fine"])
        .exits(1)
        .says("someone else");
    env.loopctl(&[&["part", "reopen", "job", "--id", "reader"], &BY[..]].concat())
        .exits(0)
        .says("answers the run run-1");

    let pass = env.log("job", "run-2", "reader", "pass");
    assert_snapshot!(env.record("job", &pass).exits(0).stdout, @r"
    Recorded .superloop/loops/job/runs/raw-run-2.json
    Updated .superloop/loops/job/state.json
    Today: 2 runs, 0 minutes, $0.00
    ");
    env.record("job", &env.log("job", "run-3", "", "pass")).exits(0);
    env.record("job", &pass).exits(0).says("Today: 3 runs");
    assert_eq!(
        env.sh("$LOOPCTL status"),
        "job\tcompleted\tdue=false\tphase=completed\truns-left=5\tretries=0\thuman=0\trunner=none"
    );
    assert_eq!(env.sh("$LOOPCTL runs job | sed 's/\t20.*//'"), "run-3\tpassed\nrun-2\tpassed\nrun-1\tblocked");

    env.write(".superloop/loops/job/evidence/run-2/reader-patch", "Another patch");
    env.loopctl(&["next", "job"]).exits(1).says("evidence/run-2/reader-patch has the digest");
}

#[test]
fn a_run_logs_mistakes_are_all_placed() {
    let env = TestEnv::folder();
    env.init("job", &template("finite"));
    let mut log = env.log("job", "run-1", "reader", "pass");
    log["status"] = json!("blocked");
    log["budget"]["estimatedUsd"] = json!(9);
    log["results"][0]["evaluator"]["contextId"] = json!("another");
    assert_snapshot!(env.record("job", &log).exits(1).stderr, @r#"
    error: ../run.json:7:3: /status: `blocked` needs a result with that verdict
           ../run.json:10:5: /results/0: evidence/run-1/evaluation-reader.json has the `contextId` "<context id>", not "another"
           ../run.json:32:5: /budget/estimatedUsd: $9 is over the limit of $4
    "#);
    log["startedAt"] = json!("2026-02-30T00:00:00.000Z");
    env.record("job", &log)
        .exits(1)
        .says("run.json:5:3: /startedAt: \"2026-02-30T00:00:00.000Z\" is not a real UTC time");
}

#[test]
fn evidence_cannot_lie_outside_the_loop_or_be_a_pipe() {
    let env = TestEnv::folder();
    env.init("job", &template("finite"));
    let log = env.log("job", "run-1", "reader", "pass");
    env.sh("cd .superloop/loops/job/evidence/run-1; mv reader-patch $ROOT; ln -s $ROOT/reader-patch .");
    env.record("job", &log).exits(1).says("outside the loop directory");
    env.sh("cd .superloop/loops/job/evidence/run-1; rm reader-patch; mkfifo reader-patch");
    env.record("job", &log).exits(1).says("not a regular file");
}

#[test]
fn a_stuck_item_can_be_reopened_and_nothing_passes_without_evidence() {
    let env = TestEnv::folder();
    env.init("job", &template("continuous"));
    env.record("job", &env.log("job", "run-1", "test-a", "blocked")).exits(0);
    env.loopctl(&["status"]).says("\tblocked=1");
    env.record("job", &env.log("job", "run-2", "test-a", "pass")).exits(1).says("`test-a` is blocked");
    env.loopctl(&[&["item", "reopen", "job", "--id", "test-a"], &BY[..]].concat()).exits(0);
    assert!(env.sh("cat .superloop/loops/job/decisions.md").ends_with("maintainer reopened test-a: Settled by hand"));

    let mut log = env.log("job", "run-2", "test-a", "pass");
    env.record("job", &log).exits(0);
    let evaluator = log["results"][0]["evaluator"].take();
    log["goalEvaluation"] =
        json!({ "verdict": "pass", "summary": "Trust me", "basisSha256": "0".repeat(64), "evaluator": evaluator });
    (log["runId"], log["results"], log["budget"]["itemsAttempted"]) = (json!("run-3"), json!([]), json!(0));
    env.record("job", &log).exits(1).says("a continuous loop has no Goal Gate");
}

#[test]
fn callers_at_the_same_time_lose_no_run_and_pass_no_limit() {
    let env = TestEnv::folder();
    env.init("job", &template("continuous"));
    let log = env.log("job", "run", "test-a", "pass");
    let callers = (0..16).map(|i| {
        let mut log = log.clone();
        (log["runId"], log["status"], log["results"]) = (json!(format!("run-{i}")), json!("no-work"), json!([]));
        log["budget"]["itemsAttempted"] = json!(0);
        env.write(&format!("{i}.json"), log.to_string());
        env.spawn(&["record", "job", "--run", &format!("{i}.json")])
    });
    let (recorded, refused): (Vec<_>, Vec<_>) =
        callers.collect::<Vec<_>>().into_iter().map(Ran::from).partition(|ran| ran.code == Some(0));
    assert!(refused.iter().all(|ran| ran.stderr.contains("all 6 runs")));
    assert_eq!((recorded.len(), env.loopctl(&["runs", "job", "--json"]).json().as_array().unwrap().len()), (6, 6));
}

/// Fails two runs, so that an experiment is due, and writes one with these scores.
fn experiment(env: &TestEnv, id: &str, baseline: f64, candidate: f64) -> Value {
    for item in ["a", "b"] {
        env.record("job", &env.log("job", &format!("{id}-{item}"), &format!("{id}-{item}"), "fail")).exits(0);
    }
    let (active, now) = (env.stored("job", "strategy.json"), SystemClock.now());
    let mut strategy = active.clone();
    (strategy["version"], strategy["parentVersion"]) = (json!(2), json!(1));
    (strategy["instructions"], strategy["createdAt"]) = (json!("Look for shared state first."), json!(now));
    let evidence = json!([{ "command": "make stress", "exitCode": 0, "summary": "Steady" }]);
    let arm = |arm: &str, strategy: &Value, score: f64| {
        let digest = Digest::of_value(strategy);
        let results = ["one", "two"].map(|case| {
            let evaluation = json!({
                "identity": "benchmark-reviewer", "contextId": "fresh", "evaluatedAt": now, "arm": arm,
                "strategySha256": digest, "evidence": evidence,
            });
            let mut result = json!({ "caseId": case, "score": score, "verdict": "pass", "evaluation": evaluation });
            let path = format!("cases/{id}-{arm}-{case}.json");
            (result["sha256"], result["artifact"]) = (json!(env.keep("job", &path, &result)), json!(path));
            result
        });
        json!({ "strategySha256": digest, "score": score, "samples": 2, "results": results })
    };
    let manifest = env.keep("job", "cases/manifest.json", &json!({ "caseIds": ["two", "one"] }));
    let mut experiment = json!({
        "benchmark": { "manifest": "cases/manifest.json", "sha256": manifest, "caseIds": ["one", "two"] },
        "baseline": arm("baseline", &active, baseline),
        "candidate": arm("candidate", &strategy, candidate),
    });
    (experiment["baseline"]["version"], experiment["candidate"]["strategy"]) = (json!(1), strategy);
    let rest = json!({
        "apiVersion": "superloop/v2", "loop": "job", "experimentId": id, "metric": "steady-share",
        "evaluator": {
            "identity": "benchmark-reviewer", "contextId": "fresh", "evaluatedAt": now,
            "benchmarkSha256": Digest::of_value(&experiment), "evidenceSha256": Digest::of_value(&evidence),
        },
        "evidence": evidence, "recommendation": "promote",
    });
    experiment.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    env.write("experiment.json", experiment.to_string());
    experiment
}

#[test]
fn a_strategy_is_promoted_only_by_its_cases_and_a_human_and_can_be_rolled_back() {
    let env = TestEnv::folder();
    env.init("job", &template("continuous"));
    let on = |command: &[&str], more: &[&str]| {
        env.loopctl(&[command, &["job", "--experiment", "experiment.json"], more].concat())
    };
    experiment(&env, "near", 0.8, 0.9);
    on(&["evolve"], &[]).exits(0).says("Experiment rejected").says("only by rounding");

    experiment(&env, "unwanted", 0.5, 0.9);
    on(&["evolve"], &[]).exits(0).says("Experiment pending-review");
    env.loopctl(&["status"]).says("an experiment waits for review");
    on(&["experiment", "reject"], &BY).exits(0);
    on(&["evolve"], &[]).exits(0).says("Experiment abandoned");

    let mut better = experiment(&env, "better", 0.5, 0.75);
    let honest = better.to_string();
    better["candidate"]["score"] = json!(1);
    env.write("experiment.json", better.to_string());
    on(&["evolve"], &[]).exits(1).says("/candidate/score: 1 is not its cases' mean, 0.75");
    env.write("experiment.json", honest);
    on(&["evolve"], &[]).exits(0).says("Measured improvement: 0.25");
    on(&["approval", "create"], &["--approver", "worker", "--reason", "Mine", "--out", "yes.json"]).exits(1);
    on(&["approval", "create"], &["--approver", "maintainer", "--reason", "Better", "--out", "yes.json"]).exits(0);
    on(&["evolve"], &["--approval", "yes.json"]).exits(0).says("Promoted strategy v2");

    env.loopctl(&["strategy", "rollback", "job", "--to", "1", "--actor", "worker", "--reason", "Mine"]).exits(1);
    env.loopctl(&[&["strategy", "rollback", "job", "--to", "1"], &BY[..]].concat()).exits(0).says("v1 as v3");
    assert_eq!(
        env.stored("job", "strategy.json")["instructions"],
        env.stored("job", "strategies/v1.json")["instructions"]
    );
}

#[test]
fn old_state_is_migrated_once() {
    let env = TestEnv::folder();
    env.init("job", &template("continuous"));
    let mut old = env.stored("job", "state.json");
    let current = old["evolution"].clone();
    old.as_object_mut().unwrap().retain(|key, _| key != "generation" && key != "contractSha256");
    old["evolution"]
        .as_object_mut()
        .unwrap()
        .retain(|key, _| !key.contains("SinceExperiment") && key != "strategyArchives");
    env.keep("job", "state.json", &old);
    env.loopctl(&["next", "job"]).exits(1).says("run `loopctl migrate`");
    env.loopctl(&["migrate", "job"]).exits(0).says("Migrated: ");
    env.loopctl(&["migrate", "job"]).exits(0).says("Already current: ");
    assert_eq!(env.stored("job", "state.json")["evolution"], current);
}

#[test]
fn a_loop_works_after_git_dropped_its_empty_folders_and_from_anywhere() {
    let env = TestEnv::repository();
    env.init("job", &template("continuous"));
    env.write("../run.json", env.log("job", "run-1", "test-a", "pass").to_string());
    env.commit();
    env.sh(r#"git clone -q . ../clone; cd /; HOME= TMPDIR=/nonexistent $LOOPCTL record $ROOT/clone/.superloop/loops/job --run $ROOT/run.json"#);
    assert_eq!(env.sh("git status --porcelain; ls ../clone/.superloop/loops/job/runs"), "raw-run-1.json");
}

#[test]
fn each_kind_of_loop_says_which_commands_suit_it() {
    let env = TestEnv::repository();
    env.init("plain", &template("continuous"));
    env.run("false", "true", &["--max-iterations", "1"]).exits(2);
    env.loopctl(&["pause", "plain"]).exits(0);
    assert_eq!(env.loopctl(&["show", "--json"]).exits(0).json()["loop"], "job");
    env.loopctl(&["run", "--resume", "plain"]).exits(1).says("loopd start --once --loop plain");
    env.loopctl(&["show", "plain"]).exits(1).says("`loopctl next`");
    env.record("job", &env.log("plain", "run-1", "test-a", "pass")).exits(1).says("only what its own engine observed");
    assert_eq!(env.loopctl(&["next", "job"]).exits(2).json()["exhausted"][0]["id"], "main");
    env.loopctl(&["runs", "job"]).exits(0).says("0001-main\tfailed");
}
