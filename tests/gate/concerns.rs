//! Changed tests are one question: for the evaluator, or else for a human.

use serde_json::{Value, json};

use crate::support::env::{FIX, IS_42, Ran, TestEnv, ruling};

/// Each line of `tests/expected.txt` is a test: a name, and the answer that it wants. The check prints TAP.
pub(crate) const SUITE: &str = r#"n=0 code=0; while read -r name wanted; do n=$((n + 1))
    if grep -qx "$wanted" answer; then echo "ok $n $name"; else echo "not ok $n $name"; code=1; fi
    done < tests/expected.txt; echo "1..$n"; exit $code"#;
pub(crate) const CHANGE: &str = "sed -i s/41/42/ answer tests/expected.txt";

pub(crate) fn expecting(tests: &str) -> TestEnv {
    let env = TestEnv::repository();
    env.write("tests/expected.txt", tests);
    env.commit();
    env
}

fn accept(env: &TestEnv, report: &Value) -> Ran {
    env.loopctl(&["run", "--resume", "--json", "--accept-risk", report["tree"].as_str().unwrap()])
}

#[test]
fn with_no_evaluator_a_changed_expectation_is_one_question_and_accepting_costs_no_attempt() {
    let env = expecting("exact 41\n");
    let held = env.run(SUITE, CHANGE, &[]).exits(3).says("- exact 41\n    + exact 42").json();
    assert_eq!(json!([held["cause"], held["iterations"]]), json!(["needs-acceptance", 1]));
    assert_eq!(held["concerns"][0]["place"], "tests/expected.txt:1");

    let proven = accept(&env, &held).exits(0).says("Accepted by user").json();
    assert_eq!(json!([proven["iterations"], proven["concerns"][0]["id"]]), json!([1, held["concerns"][0]["id"]]));
    env.loopctl(&["audit", "job", "--rerun"]).exits(0).says("what user accepted");
    env.loopctl(&["report", "job", "--markdown"]).says("### Accepted concerns").says("      + exact 42");
}

#[test]
fn an_evaluator_accepts_only_by_a_ruling_and_is_asked_once() {
    let env = expecting("exact 41\n");
    let evaluator = format!("cat > $ROOT/review; echo >> $ROOT/reviews; {}", ruling(true));
    let proven = env.run(SUITE, CHANGE, &["--evaluator-cmd", &evaluator]).exits(0).json();
    assert_eq!(proven["concerns"][0]["accepted"]["reason"], "It says 42");
    assert!(env.note("review").contains("|     + exact 42") && env.note("reviews").len() == 1);

    let bare = r#"echo '{"verdict": "pass"}' > $SUPERLOOP_REPLY"#;
    env.run(SUITE, CHANGE, &["--evaluator-cmd", bare, "--name", "bare"]).exits(3).says("1 concern to decide");

    env.sh(CHANGE);
    let verify = |evaluator: &str| env.loopctl(&["verify", "--verify", SUITE, "--evaluator-cmd", evaluator]);
    verify(&ruling(true)).exits(0).says("Accepted by the evaluator");
    verify(&ruling(false)).exits(2).says("It says 42");
    verify(bare).exits(3);
}

#[test]
fn accepting_reuses_the_review_of_several_parts_unless_the_evaluator_is_another() {
    let env = expecting("exact 41\n");
    let parts = ["one", "two"].map(|id| json!({ "id": id, "objective": "Work", "verify": [format!("test -f {id}")] }));
    env.write("../goal.json", json!({ "goal": "Change it", "verify": [SUITE], "parts": parts }).to_string());
    let worker = format!("touch $SUPERLOOP_PART; {CHANGE}");
    let pass = r#"echo >> $ROOT/reviews; echo '{"verdict": "pass"}' > $SUPERLOOP_REPLY"#;
    let other = format!("true; {pass}");
    for (name, evaluator, further_reviews) in [("same", pass, 0), ("other", &other, 1)] {
        let run = |flags: &[&str]| env.loopctl(&[&["run", "--json"], flags].concat());
        let held = run(&["--name", name, "--file", "../goal.json", "--agent-cmd", &worker, "--evaluator-cmd", pass]);
        let (held, reviews) = (held.exits(3).json(), env.note("reviews").len());
        run(&["--resume", name, "--accept-risk", held["tree"].as_str().unwrap(), "--evaluator-cmd", evaluator])
            .exits(0);
        assert_eq!(env.note("reviews").len() - reviews, further_reviews, "{name}");
    }
}

#[test]
fn a_rejected_concern_goes_back_to_the_worker_with_the_reason() {
    let env = expecting("exact 41\n");
    let worker = format!("cat > $ROOT/brief; {CHANGE}");
    let vetoed = env.run(SUITE, &worker, &["--evaluator-cmd", &ruling(false), "--max-iterations", "2"]).exits(2).json();
    let brief = env.note("brief");
    assert!(brief.contains("It says 42") && brief.contains("+ exact 42"), "{brief}");

    let tree = vetoed["vetoes"][0]["tree"].as_str().unwrap();
    env.loopctl(&["run", "--resume", "--accept-risk", tree]).exits(0).says("Accepted by user");
}

#[test]
fn a_test_that_failed_at_the_start_changes_only_by_a_dispute_that_a_human_accepts() {
    let env = expecting("loose 4.\nwrong 14\n");
    let correct = "cat > $ROOT/brief; echo 42 > answer; sed -i s/14/42/ tests/expected.txt";
    let flags = ["--evaluator-cmd", &ruling(true), "--max-iterations", "1"];
    env.run(SUITE, correct, &flags).exits(2).says("or be disputed");
    assert!(env.note("brief").contains("never bend the code"));

    let dispute = r#"echo '{"disputes": [{"test": "wrong", "reason": "The goal says 42"}]}' > $SUPERLOOP_REPLY"#;
    let held =
        env.loopctl(&["run", "--resume", "--json", "--agent-cmd", dispute]).exits(3).says("The goal says 42").json();
    assert_eq!(held["concerns"][0]["needsHuman"], true);
    assert_eq!(accept(&env, &held).exits(0).json()["iterations"], 2);
}

#[test]
fn a_partly_red_suite_is_named_first_and_asked_about_once_attempts_gain_nothing() {
    let env = expecting("goal 42\nlegacy 7\n");
    let held = env.run(SUITE, FIX, &[]).exits(3).says("failing: goal, legacy").json();
    assert_eq!(json!([held["iterations"], held["concerns"][0]["kind"]]), json!([2, "still-failing"]));
    accept(&env, &held).exits(0).says("`legacy`, which failed at the start");
    env.loopctl(&["audit", "job", "--rerun"]).exits(0);

    let known = env.run(SUITE, FIX, &["--name", "known", "--known-failure", "leg*"]).exits(0).json();
    assert_eq!(json!([known["iterations"], known["assurance"]["counterEvidence"][0]["tests"]]), json!([1, ["goal"]]));
    env.run(SUITE, FIX, &["--name", "once", "--max-iterations", "1"]).exits(2).says("--known-failure");
    env.loopctl(&["run", "--resume", "once", "--known-failure", "legacy"]).exits(0);
    env.run(SUITE, FIX, &["--name", "typo", "--known-failure", "*[a"]).exits(1).says("unclosed");
}

#[test]
fn what_allow_edit_lets_through_is_still_listed() {
    let env = expecting("exact 41\n");
    env.run(SUITE, CHANGE, &["--allow-edit", "tests"]).exits(0).says("+ exact 42").says("the setting `allowEdit`");
}

#[test]
fn a_checks_own_fixes_join_the_work_and_are_judged_like_any_other_edit() {
    let env = TestEnv::repository();
    let formats = format!("sed -i 's/ *$//' answer && {IS_42}");
    let report = env.run(&formats, "echo '42  ' > answer", &[]).exits(0).says("now part of the work").json();
    assert_eq!((&report["iterations"], env.sh("git show superloop/job:answer | wc -c")), (&json!(1), "3".into()));

    let flags = ["--max-iterations", "1", "--protect", "answer", "--name", "guarded"];
    env.run("echo 42 > answer", "touch work", &flags).exits(2).says("`answer`, which is protected");
    let flags = ["--max-iterations", "1", "--name", "endless"];
    env.run("echo >> answer", "touch work", &flags).exits(2).says("it changed `answer` as it ran");
}
