//! `loopctl experiment run`, and `loopd --allow-experiments`.

use serde_json::{Value, json};

use crate::support::env::{FIX, IS_42, Ran, TestEnv};
use crate::support::plain::template;

const PROPOSAL: &str = "Count the answer up by one, CAREFULLY.";

/// The loop `job`, which has failed at these items, and an agent that succeeds only under the proposed instructions.
pub(crate) fn failing_at(items: usize, promotion: &str) -> TestEnv {
    let (env, mut contract) = (TestEnv::repository(), template("continuous"));
    contract["evolution"]["evaluator"]["commands"] = json!([IS_42]);
    contract["evolution"]["promotion"]["mode"] = json!(promotion);
    contract["metadata"]["risk"] = json!("low");
    contract["safety"]["budgets"]["maxDailyRuns"] = json!(20);
    env.init("job", &contract);
    for item in 1..=items {
        env.record("job", &env.log("job", &format!("run-{item}"), &format!("item-{item}"), "fail")).exits(0);
    }
    let script = format!(
        r#"cat > .brief; echo >> $ROOT/calls
        if grep -q instructions.md .brief; then cp .brief $ROOT/proposer; echo '{PROPOSAL}' > instructions.md
        elif grep -q CAREFULLY .brief; then {FIX}; fi; rm .brief"#
    );
    env.install("agent", &script);
    env
}

pub(crate) fn experiment(env: &TestEnv, more: &[&str]) -> Ran {
    env.loopctl(&[&["experiment", "run", "job", "--json", "--agent-cmd", "agent", "--jobs", "2"], more].concat())
}

#[test]
fn an_experiment_on_a_loops_own_failures_passes_evolve_unchanged_and_waits_for_approval() {
    let env = failing_at(9, "human-review");
    env.sh("cp -a .superloop/loops/job $ROOT/job");
    let asked = experiment(&env, &[]).exits(3).says("Calls: up to 13 (search 1, selection 12)").says(IS_42).json();
    env.write("draft", "The checkout has moved on");
    experiment(&env, &["--approve", asked["question"]["sha256"].as_str().unwrap()]).exits(1).says("is not the digest");
    assert!(!env.root.join("calls").exists());

    let strategy = env.stored("job", "strategy.json");
    let report = experiment(&env, &["--yes"]).exits(0).says("A champion").says("A human decides").json();
    assert_eq!((env.sh("cat answer"), env.stored("job", "strategy.json")), ("41".into(), strategy));
    assert_eq!((env.note("calls").len(), env.sh("git branch --format '%(refname:short)'")), (13, "main".into()));
    assert!(env.note("proposer").contains("item-3") && !env.note("proposer").contains("item-4"));

    let file = report["conclusion"]["experiment"]["file"].as_str().unwrap();
    let filed: Value = serde_json::from_str(&env.sh(&format!("cat '{file}'"))).unwrap();
    assert_eq!((&filed["baseline"]["score"], &filed["candidate"]["score"]), (&json!(0), &json!(1)));
    assert_eq!(filed["baseline"]["results"][0]["evaluation"]["evidence"][0]["exitCode"], 1);
    env.sh("mkdir -p $ROOT/job/experiments; cp -a .superloop/loops/job/experiments/study-* $ROOT/job/experiments");
    env.loopctl(&["evolve", "../job", "--experiment", file]).exits(0).says("Experiment pending-review");

    experiment(&env, &["--yes"]).exits(1).says("is pending; approve or reject it first");
    let by = ["--approver", "maintainer", "--reason", "It wins every case"];
    env.loopctl(&[&["approval", "create", "job", "--experiment", file, "--out", "../approval.json"], &by[..]].concat())
        .exits(0);
    env.loopctl(&["evolve", "job", "--experiment", file, "--approval", "../approval.json"]).exits(0);
    assert_eq!(env.stored("job", "strategy.json")["instructions"], PROPOSAL);
}

#[test]
fn a_daemon_experiments_only_if_allowed_and_never_promotes_on_too_few_cases() {
    let mut env = failing_at(2, "automatic");
    env.set("SUPERLOOP_AGENT_CMD", "agent");
    let cases = "train: [{id: warm, goal: Count up}]\ngenerations: 1\nselect: [{id: one, goal: Count up, start: main}, {id: two, goal: Count on}]";
    env.write(".superloop/loops/job/experiment-cases.yaml", cases);
    let tick = |more: &[&str]| Ran::from(env.loopd(&[&["--once"], more].concat())).exits(0).json()["experiment"].take();
    assert!(tick(&[]).is_null() && !env.root.join("calls").exists());
    let studied = tick(&["--allow-experiments"]);
    assert!(studied["reason"].as_str().unwrap().contains("inconclusive: about 8 cases would be needed"), "{studied}");
    assert_eq!(
        (&studied["outcome"], &studied["filing"]["outcome"]),
        (&json!("kept-original"), &json!("pending-review"))
    );
    assert!(tick(&["--allow-experiments"]).is_null());
    assert_eq!(env.stored("job", "strategy.json")["version"], 1);
}

#[test]
fn a_study_that_could_file_nothing_is_refused_or_not_repeated() {
    experiment(&failing_at(1, "automatic"), &["--yes"]).exits(1).says("no experiment is due");
    let mut env = failing_at(2, "automatic");
    for (cases, complaint) in [
        ("select: [{id: one, goal: Count}]", "the contract asks for 2 cases, and there are 1"),
        ("select: [{id: one, goal: Count}, {id: one, goal: Count}]", "two cases have the id `one`"),
        (
            "select: [{id: one, goal: Count}, {id: two, goal: Count, start: gone}]",
            "which is not a commit in this repository",
        ),
    ] {
        env.write("../cases.yaml", cases);
        experiment(&env, &["--yes", "--cases", "../cases.yaml"]).exits(1).says(complaint);
    }
    env.install("agent", "echo >> $ROOT/calls");
    env.set("SUPERLOOP_AGENT_CMD", "agent");
    let tick = || Ran::from(env.loopd(&["--once", "--allow-experiments"])).exits(0).json()["experiment"].take();
    assert_eq!(tick()["filing"]["reason"], "there was no challenger");
    experiment(&env, &["--yes"]).exits(0).says("no proposal could be used: the file was not written");
    assert!(tick().is_null() && env.note("calls").len() == 2);
}

#[test]
fn an_outage_is_no_result() {
    let env = failing_at(9, "automatic");
    let works = format!("grep -q instructions.md && echo '{PROPOSAL}' > instructions.md && exit");
    env.install("agent", &format!("{works}; [ -e $ROOT/mended ] && {FIX}"));
    experiment(&env, &["--yes"]).exits(1).says("the agent failed, as it exited with 1");
    env.write("../mended", "");
    experiment(&env, &[]).exits(0).says("gains +0.0 points over 6 cases (-46 to +46").says("Experiment rejected");
}
