//! Parts side by side, and what comes of merging them.

use serde_json::{Value, json};

use crate::support::env::{Ran, TestEnv};

/// `meet N` returns once so many workers have called it, so it proves that they run together.
fn project(parts: &[Value]) -> TestEnv {
    let env = TestEnv::repository();
    env.write("../goal.json", json!({"goal": "Do all of it", "parts": parts}).to_string());
    env.install("meet", "echo >> $ROOT/met; until [ $(wc -l < $ROOT/met) -ge $1 ]; do sleep 0.02; done");
    env
}

/// Its work is to make the file of its name.
fn part(id: &str, after: &[&str]) -> Value {
    json!({"id": id, "objective": format!("Make {id}"), "after": after, "verify": [format!("test -f {id}")]})
}

fn arguments<'a>(worker: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [
        &["run", "--file", "../goal.json", "--name", "job", "--json", "--agent-timeout", "60s", "--agent-cmd", worker],
        more,
    ]
    .concat()
}

fn run(env: &TestEnv, worker: &str, more: &[&str]) -> Ran {
    env.loopctl(&arguments(worker, more))
}

#[test]
fn scheduling_rolls_and_favours_the_longest_chain() {
    let env = project(&[
        part("idle", &[]),
        part("slow", &[]),
        part("one", &[]),
        part("two", &["one"]),
        part("three", &["two"]),
        part("late", &["slow"]),
    ]);
    let worker = "echo $SUPERLOOP_PART >> $ROOT/order; touch $SUPERLOOP_PART
        case $SUPERLOOP_PART in slow | three) meet 2;; esac";
    assert_eq!(run(&env, worker, &["--jobs", "2"]).exits(0).json()["iterations"], 6);
    assert!(env.note("order").lines().take(3).all(|part| ["slow", "one", "two"].contains(&part)));
    assert_eq!(env.sh("git rev-list --count main..superloop/job; git rev-list --merges superloop/job"), "6");
    env.loopctl(&["audit", "--rerun"]).exits(0);
}

#[test]
fn a_conflict_goes_back_with_markers_and_costs_no_retry_the_first_time() {
    let env = project(&[part("left", &[]), part("right", &[])]);
    let worker = r#"touch $SUPERLOOP_PART
        if [ $SUPERLOOP_ATTEMPT = 1 ]; then echo $SUPERLOOP_PART > answer; meet 2
        else cp answer $ROOT/seen; cat > $ROOT/brief; [ -e $ROOT/lazy ] || sed -i '/^[<=>]/d' answer; fi"#;
    let report = run(&env, worker, &["--jobs", "2", "--max-iterations", "1"]).exits(0).json();
    assert_eq!(report["iterations"], 3);
    assert!(
        env.note("seen").starts_with("<<<<<<< ")
            && env.note("brief").contains("conflicts with other Parts' work in `answer`")
    );
    assert!(["left\nright", "right\nleft"].contains(&env.sh("git show superloop/job:answer").as_str()));

    env.sh("rm $ROOT/met; touch $ROOT/lazy");
    run(&env, worker, &["--jobs", "2", "--max-iterations", "1", "--name", "lazy"])
        .exits(2)
        .says("left conflict markers in `answer`");
}

#[test]
fn a_clean_merge_that_breaks_a_check_is_not_accepted() {
    let exclusive = |id: &str| json!({"id": id, "objective": "Take a port", "verify": [format!("test -f {id} && test $(cat *.port | grep -c 80) = 1")]});
    let env = project(&[exclusive("left"), exclusive("right")]);
    let worker = "touch $SUPERLOOP_PART; echo $((79 + SUPERLOOP_ATTEMPT)) > $SUPERLOOP_PART.port; meet 2";
    assert_eq!(run(&env, worker, &["--jobs", "2"]).exits(0).says("Merged with").json()["iterations"], 3);
}

#[test]
fn a_part_that_fails_or_is_blocked_takes_no_other_with_it() {
    let careful = |id: &str| json!({"id": id, "objective": "Add a file", "verify": [format!("sleep 0.3; test -f {id} && test ! -e poison")]});
    let env = project(&[careful("bad"), careful("good"), part("stuck", &[]), part("next", &["good"])]);
    let worker = r#"meet 3; case $SUPERLOOP_PART in
        bad) touch poison;; stuck) echo '{"status": "blocked"}' > $SUPERLOOP_REPLY;; *) sleep 0.1; touch $SUPERLOOP_PART;; esac"#;
    let report = run(&env, worker, &["--jobs", "3", "--max-iterations", "1"]).exits(3).json();
    let statuses: Vec<_> = report["parts"].as_array().unwrap().iter().map(|part| &part["status"]).collect();
    assert_eq!(statuses, ["failed", "passed", "blocked", "passed"]);
}

#[test]
fn each_part_is_reviewed_once_on_its_own_change() {
    let env = project(&["one", "two", "three"].map(|id| part(id, &[])));
    let evaluator =
        r#"echo $SUPERLOOP_PART $(grep -c '^| diff') >> $ROOT/reviews; echo '{"verdict": "pass"}' > $SUPERLOOP_REPLY"#;
    run(&env, "touch $SUPERLOOP_PART; meet 3", &["--jobs", "3", "--evaluator-cmd", evaluator]).exits(0);
    let mut reviews: Vec<_> = env.note("reviews").lines().map(str::to_owned).collect();
    reviews.sort();
    assert_eq!(reviews, ["3", "one 1", "three 1", "two 1"]);
}

#[test]
fn money_is_reserved_for_each_launch() {
    let env = project(&["one", "two", "three", "four", "five"].map(|id| part(id, &[])));
    let worker = r#"echo $SUPERLOOP_USD_LEFT >> $ROOT/shares; touch $SUPERLOOP_PART; [ $SUPERLOOP_PART = one ] || meet 2
        echo '{"costUsd": 1}' > $SUPERLOOP_REPLY"#;
    let report = run(&env, worker, &["--jobs", "4", "--max-usd", "3"]).exits(2).json();
    assert_eq!(
        json!([report["cause"], report["costUsd"], env.note("shares")]),
        json!(["out-of-money", 3, "3\n1\n1\n"])
    );
}

#[test]
fn a_kill_with_four_parts_in_flight_loses_no_work() {
    let ids = ["one", "two", "three", "four"];
    let env = project(&[&ids.map(|id| part(id, &[]))[..], &[part("last", &ids)]].concat());
    let worker = "echo $SUPERLOOP_ATTEMPT >> $SUPERLOOP_PART; [ -e $ROOT/all ] || { meet 4; sleep 0.3; echo > $ROOT/all; sleep 600; }";
    let mut engine = env.spawn(&arguments(worker, &["--jobs", "4"]));
    env.await_note("all");
    engine.kill().unwrap();
    engine.wait().unwrap();
    assert_eq!(env.loopctl(&["run", "--resume", "--json"]).exits(0).json()["iterations"], 9);
    ids.iter().for_each(|id| assert_eq!(env.sh(&format!("git show superloop/job:{id}")), "1\n2"));
    env.loopctl(&["audit"]).exits(0);
}
