//! Where pinning is shown, and reports that are longer than a log.

use serde_json::json;

use crate::support::env::{FIX, TestEnv, replying};

const WORK: &str = r"printf 'def answer():\n    return 42\ndef spare():\n    return 8\n' > app.py";
const SUMMARY: &str = "1 of 2 changed functions is pinned by tests; not pinned: `spare`";

/// Its `pytest` stands for one test, that `answer` returns 42.
fn project() -> TestEnv {
    let env = TestEnv::repository();
    env.write("app.py", "def answer():\n    return 41\ndef spare():\n    return 7\n");
    env.commit();
    env.install(
        "pytest",
        "sed -n 2p app.py | grep -q 42 && echo '1 passed in 0.01s' && exit
        echo 'FAILED test_app.py::test_answer'; echo '1 failed in 0.01s'; exit 1",
    );
    env
}

#[test]
fn pinning_reaches_both_agents_the_result_and_the_pull_request() {
    let env = project();
    let evaluator =
        replying(&env, "evaluator", &[json!({"verdict": "fail", "critique": "Again"}), json!({"verdict": "pass"})]);
    let worker = format!("cat > $ROOT/brief; {WORK}; echo \"# $SUPERLOOP_ATTEMPT\" >> app.py");
    let ran = env.run("pytest", &worker, &["--evaluator-cmd", &evaluator]).exits(0);
    let report = ran.says("with its body skipped in `spare`").says("`spare` at app.py:3: the checks pass with").json();
    assert_eq!(report["pinning"]["functions"][1]["status"], "not-pinned");
    for text in [env.note("evaluator-1"), env.note("brief"), report["assurance"]["established"].to_string()] {
        assert!(text.contains(SUMMARY), "{text}");
    }
    env.loopctl(&["report", "job", "--markdown"]).says("### Pinned by tests").says("1 of 2 changed functions");
    env.loopctl(&["audit", "job", "--rerun"]).exits(0);
}

#[test]
fn a_setting_turns_the_mutants_off() {
    let env = project();
    env.write("../home/.config/superloop/settings.yaml", "experimentSeconds: 0\n");
    env.sh(WORK);
    let ran = env.loopctl(&["verify", "--verify", "pytest"]).exits(0).says("not checked: `answer`, `spare`");
    assert!(!ran.stderr.contains("its body skipped"), "{}", ran.stderr);
}

#[test]
fn a_test_that_goes_missing_in_the_middle_of_a_flood_is_noticed() {
    let env = TestEnv::repository();
    env.write("tests/test_a.py", "def test_answer(): pass\ndef test_other(): pass\n");
    env.commit();
    env.install(
        "pytest",
        "flood() { yes $(seq -s . 1000) | head -c 5000000; echo; }
        flood; echo PASSED tests/test_a.py::test_$(grep -q 42 answer && echo swapped || echo other); flood
        grep -q 42 answer && echo PASSED tests/test_a.py::test_answer && echo '2 passed in 0.01s' && exit
        echo FAILED tests/test_a.py::test_answer; echo '1 failed, 1 passed in 0.01s'; exit 1",
    );
    env.run("pytest answer", FIX, &["--max-iterations", "1"]).exits(2).says("test_other");
}
