//! A plan that changes halfway.

use serde_json::{Value, json};

use crate::support::env::{FIX, IS_42, TestEnv};

fn write(env: &TestEnv, parts: &[(&str, &str, &[&str])]) {
    let part = |(id, check, after): &(&str, &str, &[&str])| json!({"id": id, "objective": "Make the file", "after": after, "verify": [check]});
    env.write(
        "../goal.json",
        json!({"goal": "Make them", "parts": Value::from_iter(parts.iter().map(part))}).to_string(),
    );
}

const AMEND: [&str; 4] = ["amend", "job", "--file", "../goal.json"];

fn digest(env: &TestEnv) -> String {
    env.loopctl(&AMEND).exits(3).stdout.split_whitespace().last().unwrap().to_owned()
}

#[test]
fn an_amendment_keeps_exactly_the_passes_that_still_hold() {
    let env = TestEnv::repository();
    let (same, above) = (("same", "test -f same", &[][..]), ("above", "test -f above", &["base"][..]));
    write(
        &env,
        &[same, ("base", "test -f base", &[]), above, ("gone", "test -f gone", &[]), ("wrong", "false", &["same"])],
    );
    let worker = "echo $SUPERLOOP_PART >> $ROOT/order; echo $SUPERLOOP_ATTEMPT >> $SUPERLOOP_PART";
    env.loopctl(&["run", "--file", "../goal.json", "--name", "job", "--agent-cmd", worker, "--max-iterations", "1"])
        .exits(2);
    let parent = env.stored("job", "state.json")["contractSha256"].as_str().unwrap().to_owned();

    write(
        &env,
        &[
            same,
            ("base", "grep -q 2 base", &[]),
            above,
            ("wrong", "test -f wrong", &["same"]),
            ("new", "test -f new", &["above"]),
        ],
    );
    let shown =
        env.loopctl(&AMEND).exits(3).says("- Part base: verify: test -f base\n").says("+ Part new: after: above\n");
    assert!(
        !shown.says("Must pass again: base, above\n").says("stays in the files: gone\n").stdout.contains("Part same")
    );
    env.loopctl(&[&AMEND[..], &["--approve", &parent]].concat()).exits(1).says("not the digest");
    let approved = digest(&env);
    env.loopctl(&[&AMEND[..], &["--approve", &approved]].concat()).exits(0);
    env.loopctl(&[&AMEND[..], &["--approve", &approved]].concat()).exits(1);
    assert!(env.sh("cat .superloop/loops/job/loop.yaml").contains(&format!("amends: {parent}")));

    // As if a crash had come before `loop.yaml` was replaced.
    env.sh(&format!("rm $ROOT/order; cd .superloop/loops/job; cp contracts/{parent}.yaml loop.yaml"));
    let report = env.loopctl(&["run", "--resume", "--json"]).exits(0).json();
    assert_eq!(json!([env.note("order"), report["iterations"]]), json!(["base\nabove\nwrong\nnew\n", 9]));
    assert_eq!(env.sh("git show superloop/job:wrong"), "1\n2");
    env.loopctl(&["audit"]).exits(0);
    env.loopctl(&AMEND).exits(1).says("is already proven");
}

#[test]
fn the_present_outline_is_printed_to_be_edited() {
    let env = TestEnv::repository();
    env.run("grep -q 43 answer", FIX, &["--protect", "docs", "--setup", "true"]).exits(2);
    env.sh("$LOOPCTL amend > ../goal.yaml");
    assert!(env.loopctl(&["amend", "--file", "../goal.yaml"]).exits(3).stdout.starts_with("Every other pass stands."));
    env.sh(&format!(
        "grep -c 43 ../goal.yaml > ../copies; sed 's/grep -q 43 answer/{IS_42}/' ../goal.yaml > ../new.yaml; echo 'hide: [answer]' >> ../goal.yaml"
    ));
    assert_eq!(env.sh("cat ../copies"), "1");
    env.loopctl(&["amend", "--file", "../goal.yaml"]).exits(1).says("cannot be changed");
    env.sh(
        "$LOOPCTL amend --file ../new.yaml --approve $($LOOPCTL amend --file ../new.yaml | sed -n 's/.*--approve //p')",
    );
    env.loopctl(&["run", "--resume"]).exits(0);
    env.loopctl(&["show"]).says("amended the contract");
}

#[test]
fn an_attempt_that_was_being_checked_is_where_the_next_one_starts() {
    for edit in ["", " && true"] {
        let env = TestEnv::repository();
        let hung = env.sh("echo $ROOT/hung");
        let check = format!("test -f made && {{ test -f {hung} || {{ touch {hung}; sleep 600; }}; }}");
        write(&env, &[("made", &check, &[])]);
        env.sh("$LOOPCTL run --file ../goal.json --name job --agent-cmd 'echo turn >> made' --max-iterations 1 &
            until [ -f $ROOT/hung ] || ! kill -0 $!; do sleep 0.1; done; $LOOPCTL cancel job; wait");
        write(&env, &[("made", &format!("{check}{edit}"), &[]), ("more", "test -f made", &["made"])]);
        env.loopctl(&[&AMEND[..], &["--approve", &digest(&env)]].concat()).exits(0);
        env.loopctl(&["run", "--resume"]).exits(0);
        assert_eq!(env.sh("git show superloop/job:made"), "turn\nturn\nturn");
    }
}

#[test]
fn the_review_of_the_one_part_that_is_left_is_no_review_of_the_goal() {
    let env = TestEnv::repository();
    let kept = ("kept", "test -f kept", &[][..]);
    write(&env, &[kept, ("stuck", "false", &["kept"])]);
    let evaluator = r#"echo review >> $ROOT/reviews; echo '{"verdict": "pass"}' > $SUPERLOOP_REPLY"#;
    let team = ["--agent-cmd", "touch $SUPERLOOP_PART", "--evaluator-cmd", evaluator, "--max-iterations", "1"];
    env.loopctl(&[&["run", "--file", "../goal.json", "--name", "job"], &team[..]].concat()).exits(2);
    write(&env, &[kept]);
    env.loopctl(&[&AMEND[..], &["--approve", &digest(&env)]].concat()).exits(0);
    env.loopctl(&["run", "--resume"]).exits(0);
    assert_eq!(env.note("reviews"), "review\nreview\n");
}

#[test]
fn a_part_that_the_goal_gate_reopened_still_hears_why_after_an_amendment() {
    let env = TestEnv::repository();
    let mut outline = json!({"goal": "Make it", "verify": ["cat answer; grep -q 42 answer", "echo dropped; false"],
        "parts": [{"id": "only", "objective": "Make it", "verify": ["test -f only"]}]});
    env.write("../goal.json", outline.to_string());
    env.loopctl(&[
        "run",
        "--file",
        "../goal.json",
        "--name",
        "job",
        "--agent-cmd",
        "touch only",
        "--max-iterations",
        "1",
    ])
    .exits(2);
    outline["verify"].as_array_mut().unwrap().pop();
    env.write("../goal.json", outline.to_string());
    env.loopctl(&[&AMEND[..], &["--approve", &digest(&env)]].concat()).exits(0);
    env.loopctl(&["run", "--resume", "--agent-cmd", &format!("cat > $ROOT/brief; {FIX}")]).exits(0);
    let brief = env.note("brief");
    assert!(
        brief.contains("fix what still applies") && brief.contains("| 41\n") && !brief.contains("dropped"),
        "{brief}"
    );
}
