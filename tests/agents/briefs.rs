//! What a worker is told of the attempts before its own.

use crate::support::env::{FIX, IS_42, TestEnv};

#[test]
fn after_a_question_it_still_has_the_failure_once_and_no_list_of_passes() {
    let env = TestEnv::repository();
    let check = format!("for n in 1 2 3; do echo test case_$n ... ok; done; echo It is $(cat answer); {IS_42}");
    let worker = format!(
        r#"cat > $ROOT/brief-$SUPERLOOP_ATTEMPT; case $SUPERLOOP_ATTEMPT in
        1 | 2) echo 43 > answer; touch $SUPERLOOP_ATTEMPT;;
        3) echo '{{"status": "blocked", "summary": "Which answer?"}}' > $SUPERLOOP_REPLY;;
        *) {FIX};; esac"#
    );
    env.run(&check, &worker, &["--max-iterations", "5"]).exits(3);
    env.loopctl(&["run", "--resume", "job"]).exits(0);
    for brief in [env.note("brief-3"), env.note("brief-4")] {
        assert_eq!(brief.matches("It is 43").count(), 1, "{brief}");
        assert!(!brief.contains("case_1"), "{brief}");
    }
    assert!(env.note("brief-4").contains("| Which answer?"));
}

#[test]
fn every_test_that_went_missing_is_named() {
    let env = TestEnv::repository();
    let check =
        "n=18; [ -e few ] && n=1; echo 1..$n; for i in $(seq $n); do echo ok $i - case$i; done; grep -qx 42 answer";
    env.run(check, "cat > $ROOT/brief; echo 42 > answer; touch few", &["--max-iterations", "2"]).exits(2);
    assert!((2..=18).all(|number| env.note("brief").contains(&format!("| case{number}\n"))), "{}", env.note("brief"));
}

#[test]
fn tidying_the_tests_costs_no_attempt_when_one_check_both_lints_and_tests() {
    let env = TestEnv::repository();
    env.install("ruff", "! grep unused tests/test_a.py");
    env.install("pytest", "echo PASSED tests/test_a.py::test_a; echo '1 passed in 0.01s'");
    env.write("tests/test_a.py", "import unused\n\ndef test_a():\n    assert 1 + 1 == 2\n");
    env.commit();
    let report = env.run("ruff check . && pytest", "sed -i 1,2d tests/test_a.py", &["--json"]).exits(0).json();
    assert_eq!(report["iterations"], 1);
}
