//! Contracts and proposals as files.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::env::{TestEnv, repository_root};
use crate::support::plain::{BY, template};

fn with_example(kind: &str) -> TestEnv {
    let env = TestEnv::folder();
    env.sh(&format!("cp -L '{}'/examples/{kind}/* .", repository_root().display()));
    env
}

#[test]
fn the_example_contracts_are_what_their_proposals_compile_to_however_those_were_saved() {
    for (kind, name) in [("finite", "config-migration"), ("continuous", "flaky-tests")] {
        let env = with_example(kind);
        for file in ["proposal.yaml", "decision.json"] {
            env.write(file, format!("\u{feff}{}", env.sh(&format!("cat {file}")).replace('\n', "\r\n")));
        }
        assert_eq!(env.sh("$LOOPCTL proposal validate proposal.yaml"), "OK proposal.yaml\nREADINESS ready-for-review");
        env.sh("$LOOPCTL proposal compile proposal.yaml --decision decision.json --out again.yaml");
        assert_eq!(env.sh("cat again.yaml"), env.sh("cat loop.yaml"));
        assert_eq!(env.sh("$LOOPCTL validate loop.yaml"), "OK loop.yaml");
        env.loopctl(&["init", "other", "--from", "loop.yaml"]).exits(1).says("approved as");
        env.sh(&format!("$LOOPCTL init {name} --from loop.yaml; $LOOPCTL next {name}"));
    }
}

#[test]
fn an_approval_holds_for_exactly_one_revision() {
    let env = with_example("finite");
    let decide = |file, more: &[&str]| env.loopctl(&[&["proposal", "decide", file], &BY[..], more].concat());
    decide(
        "proposal.yaml",
        &["--request-changes", "--change", "Fewer runs", "--change=More tests", "--out", "no.json"],
    )
    .exits(0);
    assert!(env.sh("cat no.json").contains("\"Fewer runs\",\n    \"More tests\""));
    env.loopctl(&["proposal", "compile", "proposal.yaml", "--decision", "no.json", "--out", "x.yaml"])
        .exits(1)
        .says("not `approve`");

    env.sh("$LOOPCTL proposal revise proposal.yaml --out second.json; $LOOPCTL proposal validate --parent proposal.yaml second.json");
    decide("second.json", &["--approve", "--out", "yes.json"]).exits(1).says("--parent");
    let approve = ["--approve", "--parent", "proposal.yaml", "--out", "yes.json"];
    decide("second.json", &[&approve[..], &["--actor", "Goal Reviewer"]].concat()).exits(1).says("Goal evaluator");
    decide("second.json", &approve).exits(0);
    decide("second.json", &approve).exits(1).says("never overwritten");

    let compile = [
        "proposal",
        "compile",
        "second.json",
        "--decision",
        "yes.json",
        "--parent",
        "proposal.yaml",
        "--out",
        "new.json",
    ];
    env.loopctl(&compile).exits(0);
    env.sh("$LOOPCTL validate new.json; for file in new second; do sed 's/Runs\": 8/Runs\": 9/' $file.json > x; mv x $file.json; done");
    env.loopctl(&["validate", "new.json"]).exits(1).says("edited after approval");
    env.loopctl(&compile).exits(1).says("decide again");
}

#[test]
fn every_file_is_reported_with_every_problem() {
    let env = with_example("continuous");
    env.sh("sed 's/  risk: medium/  risc: medium/; s/maxDailyRuns: 6/maxDailyRuns: 99/; s/isolation: worktree/isolation: worktre/' loop.yaml > bad.yaml");
    env.write("broken.json", "{\n  \"kind\": }");
    let ran =
        env.loopctl(&["validate", "bad.yaml", "absent.yaml", "broken.json", "proposal.yaml", "loop.yaml"]).exits(1);
    assert_snapshot!(ran.transcript(), @r#"
    FAIL bad.yaml
    - /metadata/risc: unknown key; did you mean `risk`? Allowed: name, owner, description, risk, tags, provenance (line 6, column 3)
    - /handoff/isolation: "worktre" is not allowed; did you mean `worktree`? Allowed: worktree, branch, task-directory, thread, none (line 40, column 3)
    - /safety/budgets/maxDailyRuns: 99 is greater than the maximum of 24 (line 85, column 5)
    FAIL absent.yaml
    - cannot read it: No such file or directory (os error 2)
    FAIL broken.json
    - expected value (line 2, column 11)
    FAIL proposal.yaml
    - /kind: this is a LoopProposal, where a `loop` document is needed; `loopctl check proposal` checks it (line 2, column 1)
    OK loop.yaml
    "#);
}

#[test]
fn a_v1_document_is_told_the_way_to_v2() {
    let env = with_example("finite");
    env.sh("sed 's|superloop/v2|superloop/v1|; s|.superloop/loops|.loops|' loop.yaml > old.yaml; mkdir old; cp old.yaml old/loop.yaml");
    for command in [["validate", "old.yaml"], ["next", "old"], ["migrate", "old"]] {
        let ran = env.loopctl(&command).exits(1).says("cannot be upgraded in place").says("loopctl proposal revise");
        assert!(ran.stderr.lines().count() <= 2);
    }
}

#[test]
fn a_loop_that_could_never_succeed_or_start_gets_a_warning() {
    let (env, mut contract) = (TestEnv::folder(), template("continuous"));
    (contract["verification"]["commands"], contract["schedule"]["cadence"]) = (json!([""]), json!("daily"));
    env.write("loop.json", contract.to_string());
    env.loopctl(&["validate", "loop.json"]).exits(0).says("nothing can ever pass").says("`loopd` will never start");
}

#[test]
fn schemas_are_printed_as_they_are_kept_and_options_are_strict() {
    let env = TestEnv::folder();
    let kept = std::fs::read_to_string(repository_root().join("protocol/run-log.schema.json")).unwrap();
    assert_eq!(env.loopctl(&["schema", "run-log"]).exits(0).stdout, kept);
    env.sh(
        "$LOOPCTL schema --out deep/loop.json; $LOOPCTL init job; $LOOPCTL check state .superloop/loops/job/state.json",
    );
    env.loopctl(&["check", "strategy", "deep/loop.json"]).exits(1).says("the key `instructions` is missing");
    env.loopctl(&["check", "runlog", "x"]).exits(1).says("run-log");
    env.loopctl(&["pause", "job", "--reasn", "x"]).exits(1).says("--reason");
    env.loopctl(&["pause", "job", "--reason", "- see the ticket"]).exits(0).says("Paused job: - see the ticket");
    env.loopctl(&["proposal"]).exits(1);
    env.loopctl(&[]).exits(0).says("Usage");
}
