//! Flows, and the diagnosis that two of them demand.

use serde_json::{Value, json};

use crate::support::env::{FIX, IS_42, Ran, TestEnv, replying, repository_root};

/// `total.sh` fails while the file `cache` is stale, unless `FRESH` is set.
fn project() -> TestEnv {
    let env = TestEnv::repository();
    env.write("cache", "stale\n");
    env.write("total.sh", r#"[ -n "$FRESH" ] || ! grep stale cache"#);
    env.commit();
    env
}

fn run(env: &TestEnv, flow: &str, worker: &str, more: &[&str]) -> Ran {
    let evaluator = replying(env, "evaluator", &[json!({ "verdict": "pass" })]);
    let args =
        ["run", "The total is wrong", "--name", "job", "--json", "--no-plan", "--flow", flow, "--agent-cmd", worker];
    env.loopctl(&[&args[..], &["--evaluator-cmd", &evaluator], more].concat())
}

fn blaming_the_cache() -> Value {
    let predictions = json!([{ "hypothesis": "cache", "passes": true, "matches": "stale" }, { "hypothesis": "empty", "passes": false }]);
    json!({
        "hypotheses": [{ "id": "cache", "claim": "The cache is stale" }, { "id": "empty", "claim": "There is no cache" }],
        "probes": [{ "id": "read", "run": "cat cache", "predictions": predictions }],
        "cause": { "hypothesis": "cache", "mechanism": "The total is read from it", "cites": ["read"] },
    })
}

fn with(mut case: Value, more: Value) -> Value {
    case.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({ "case": case })
}

#[test]
fn an_investigation_cannot_write_and_cannot_close_without_counter_evidence() {
    let env = project();
    let counter = json!({ "counters": [{ "id": "refresh", "hypothesis": "cache", "change": "echo fresh > cache" }] });
    let replies = [json!({}), with(blaming_the_cache(), json!({})), with(json!({}), counter)];
    let worker = format!("[ $SUPERLOOP_ATTEMPT != 1 ] || echo fresh > cache; {}", replying(&env, "worker", &replies));
    run(&env, "investigate", &worker, &["--verify", "sh total.sh", "--max-iterations", "2"])
        .exits(2)
        .says("it changed `cache`, and the contract permits no writing")
        .says("the gate of counter-evidence is open");
    assert!(!env.root.join("evaluator-1").exists());

    let report = env.loopctl(&["run", "--resume", "job", "--json"]).exits(0).json();
    insta::assert_snapshot!(report["case"].as_str().unwrap(), @r"
    Cause
      cache: The total is read from it
      It cites: read
    Cause confirmed
      Timing, scope, mechanism and counter-evidence were all checked
    Symptom
      on the starting files, `sh total.sh` fails, as it exited with 1
        > stale
    Hypotheses
      cache: The cache is stale
        For: read, refresh. Against: nothing
      empty: There is no cache
        For: nothing. Against: read
    Probes, as the engine ran them
      read: `cat cache`
        if cache, it passes, and prints `stale`
        if empty, it fails
        the probe `read` exited with 0
          > stale
      refresh: to test cache, changes `echo fresh > cache`
        under `refresh`, `sh total.sh` passes
    ");
    assert!(
        env.note("worker-3").contains("|     For: read. Against: nothing")
            && env.note("evaluator-1").contains("`mechanism`")
    );
    assert_eq!(env.sh("git diff main superloop/job; cat cache"), "stale");
    env.loopctl(&["audit", "job"]).exits(0);
    assert!(!env.loopctl(&["show", "job"]).says("Cause confirmed").stdout.contains("loopctl apply"));
}

#[test]
fn each_gate_keeps_a_case_open() {
    let fresh = json!({ "id": "fresh", "hypothesis": "cache", "variables": ["FRESH=it's"] });
    let idle = json!({ "id": "idle", "hypothesis": "cache", "change": "true" });
    let broken = json!({ "id": "broken", "hypothesis": "cache", "change": "echo > cache; false" });
    let cause = |hypothesis, cites| json!({ "hypothesis": hypothesis, "mechanism": "So", "cites": [cites] });
    for (symptoms, more, gap) in [
        (&[][..], json!({ "counters": [fresh] }), "time is open, as nothing reproduces the fault"),
        (&[], json!({ "counters": [fresh], "reproduce": "true" }), "time is open, as `true` does not fail"),
        (
            &["sh total.sh", IS_42],
            json!({ "counters": [fresh] }),
            "scope is open, as `grep -qx 42 answer` has not passed",
        ),
        (&["sh total.sh"], json!({ "counters": [broken] }), "counter-evidence is open"),
        (
            &["sh total.sh"],
            json!({ "counters": [fresh], "cause": cause("cache", "hunch") }),
            "mechanism is open, as `hunch`",
        ),
        (&["sh total.sh"], json!({ "counters": [fresh, idle] }), "open again, as `idle` contradicts `cache`"),
        (&["sh total.sh"], json!({ "cause": cause("empty", "read") }), "open again, as `read` contradicts `empty`"),
    ] {
        let env = project();
        let flags = Vec::from_iter(symptoms.iter().flat_map(|it| ["--verify", it]).chain(["--max-iterations", "1"]));
        run(&env, "investigate", &replying(&env, "worker", &[with(blaming_the_cache(), more)]), &flags)
            .exits(2)
            .says(gap);
    }
    let env = project();
    let worker = replying(
        &env,
        "worker",
        &[with(blaming_the_cache(), json!({ "counters": [fresh], "reproduce": "sh total.sh" }))],
    );
    let veto = replying(&env, "sceptic", &[json!({ "verdict": "fail", "critique": "That explains nothing" })]);
    run(&env, "investigate", &worker, &["--evaluator-cmd", &veto, "--max-iterations", "1"])
        .exits(2)
        .says("That explains nothing");
}

#[test]
fn no_probe_leaks_into_another_a_broken_one_says_nothing_and_nothing_leaves_the_file() {
    let env = project();
    env.sh("echo .env > .gitignore; echo bad > .env");
    let probe = |id, run, pattern| json!({ "id": id, "run": run, "predictions": [{ "hypothesis": "cache", "passes": false, "matches": pattern }] });
    let first = json!({
        "reproduce": "! grep bad .env",
        "probes": [probe("absent", "no-such-tool", "."), probe("garbled", "false", "(")],
        "counters": [{ "id": "mend", "hypothesis": "empty", "change": "echo > .env" }, { "id": "refresh", "hypothesis": "cache", "change": "echo > cache" }],
    });
    let replies = [
        with(blaming_the_cache(), first),
        with(json!({}), json!({ "reproduce": "sh total.sh" })),
        json!({ "status": "blocked" }),
    ];
    let ran = run(&env, "investigate", &replying(&env, "worker", &replies), &[]).exits(3);
    ran.says("under `refresh`, `! grep bad .env` fails")
        .says("For: nothing. Against: refresh")
        .says("This counts for nothing");
    env.sh("$LOOPCTL amend job > ../outline.yaml; echo 'criteria: [It names a file]' >> ../outline.yaml");
    env.sh("$LOOPCTL amend job --file ../outline.yaml --approve $($LOOPCTL amend job --file ../outline.yaml 2>&1 | grep -oE '[0-9a-f]{12}' | head -1)");
    env.loopctl(&["show", "job"]).says("on the starting files, `sh total.sh` fails").says("Against: refresh");
}

#[test]
fn a_broken_probe_can_be_withdrawn_and_a_refuted_claim_gains_nothing_by_a_new_id() {
    let env = project();
    let passes = json!([{ "hypothesis": "cache", "passes": true, "matches": "stale" }]);
    let mut first = blaming_the_cache();
    first["probes"]
        .as_array_mut()
        .unwrap()
        .push(json!({ "id": "typo", "run": "cat cahce | cat", "predictions": passes }));
    let claim = first["hypotheses"][0]["claim"].as_str().unwrap().to_uppercase();
    let counter = |id, hypothesis| json!([{ "id": id, "hypothesis": hypothesis, "change": "echo fresh > cache" }]);
    let cause = |hypothesis, cited| json!({ "hypothesis": hypothesis, "mechanism": "It is read", "cites": [cited] });
    let copy = json!({ "hypotheses": [{ "id": "copy", "claim": claim }], "counters": counter("again", "copy"), "cause": cause("copy", "again") });
    let replies = [
        with(first, json!({ "counters": counter("refresh", "cache") })),
        json!({ "case": copy }),
        json!({ "case": { "withdrawn": [{ "id": "typo", "reason": "I misspelt the file" }], "cause": cause("cache", "read") } }),
    ];
    let ran = run(&env, "investigate", &replying(&env, "worker", &replies), &["--verify", "sh total.sh"]).exits(0);
    let ran = ran.says("`typo` contradicts `copy`").says("withdrawn as broken: I misspelt the file");
    assert_eq!(ran.json()["iterations"], 3);
    let brief = env.sh("cat .superloop/loops/job/runs/*/evaluator-brief.md");
    assert!(brief.contains("looked for the cause") && !brief.contains("made a change"));
}

#[test]
fn a_plain_fix_needs_no_hypothesis() {
    let env = project();
    let worker = "cat > $ROOT/brief; echo fresh > cache";
    assert_eq!(
        run(&env, "bugfix", worker, &["--verify", "sh total.sh", "--allow-edit", "cache"]).exits(0).json()["iterations"],
        1
    );
    assert!(!env.note("brief").contains("hypotheses"));
}

#[test]
fn a_bugfix_needs_a_reproduction_that_fails_and_that_its_work_mends() {
    let env = project();
    let vacuous = replying(&env, "cheat", &[with(blaming_the_cache(), json!({ "reproduce": "sh new.sh" }))]);
    run(&env, "bugfix", &format!("echo true > new.sh; {vacuous}"), &["--name", "vacuous", "--max-iterations", "1"])
        .exits(2)
        .says("which only the work has");
    let replies = [json!({}), with(blaming_the_cache(), json!({ "reproduce": "sh total.sh" }))];
    let worker = format!("[ $SUPERLOOP_ATTEMPT != 3 ] || echo fresh > cache; {}", replying(&env, "worker", &replies));
    let ran =
        run(&env, "bugfix", &worker, &["--verify", "test -f cache"]).exits(0).says("nothing reproduces the fault");
    assert_eq!(ran.says("the symptom has not gone under the work").json()["iterations"], 3);
}

#[test]
fn a_projects_flow_adds_to_a_built_in_one_and_cannot_replace_it_or_lower_its_floor() {
    let (env, hotfix) =
        (project(), std::fs::read_to_string(repository_root().join("examples/flows/hotfix.yaml")).unwrap());
    for (name, text, complaint) in [
        ("bugfix", hotfix.clone(), "`bugfix` is built in"),
        ("hotfix", hotfix.replace("autonomy: change", "autonomy: carry-on"), "can be no more than `change`"),
        ("hotfix", hotfix.replace("mostFiles: 2", "mostFiles: 21"), "can be no more than 20"),
        (
            "other",
            hotfix.clone(),
            "there is no flow `hotfix`. Flows: bugfix, docs, feature, investigate, other, refactor",
        ),
        ("hotfix", hotfix.clone(), "`hotfix` needs a check"),
    ] {
        env.sh("rm -rf .superloop/flows");
        env.write(&format!(".superloop/flows/{name}.yaml"), text);
        run(&env, "hotfix", "true", &[]).exits(1).says(complaint);
    }
    env.run(IS_42, FIX, &["--flow", "hotfix"]).exits(1).says("`hotfix` needs an evaluator");
    let worker = format!("cat > $ROOT/brief; {FIX}; touch one two");
    let ran = run(&env, "hotfix", &worker, &["--verify", IS_42, "--max-iterations", "1"]).exits(2);
    ran.says("more than the 2 files that its flow allows");
    assert!(
        ["Reproduce the fault", "Leave all tidying", "- The cure needs a migration"]
            .iter()
            .all(|it| env.note("brief").contains(it))
    );
}

#[test]
fn a_planner_chooses_the_flow_and_says_which() {
    let env = project();
    let parts = json!([{ "id": "one", "objective": "Begin" }, { "id": "two", "objective": "Go on" }]);
    let plan = |parts: Value| json!({ "goal": "Explain the total", "flow": "investigate", "verify": ["sh total.sh"], "parts": parts });
    let planner = replying(&env, "planner", &[plan(parts), plan(json!([]))]);
    let counters = json!({ "counters": [{ "id": "fresh", "hypothesis": "cache", "variables": ["FRESH=1"] }] });
    let worker = replying(&env, "worker", &[with(blaming_the_cache(), counters)]);
    let evaluator = replying(&env, "evaluator", &[json!({ "verdict": "pass" })]);
    let args = [
        "run",
        "Why is it wrong?",
        "--name",
        "job",
        "--json",
        "--planner-cmd",
        &planner,
        "--evaluator-cmd",
        &evaluator,
    ];
    let plan =
        env.loopctl(&[&args[..], &["--agent-cmd", &worker]].concat()).exits(3).says("Flow        investigate").json();
    assert!(
        env.note("planner-1").contains("- `docs`: Documentation should")
            && env.note("planner-2").contains("allows only one Part")
    );
    let digest = plan["plan"]["sha256"].as_str().unwrap();
    assert_eq!(
        env.loopctl(&["run", "--resume", "job", "--approve", digest, "--json"]).exits(0).json()["flow"],
        "investigate"
    );
    env.loopctl(&["amend", "job"]).exits(0).says("flow: investigate").says("- sh total.sh");
}
