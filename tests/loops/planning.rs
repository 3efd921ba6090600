//! From a goal to an approved plan, off a terminal.

use serde_json::{Value, json};

use crate::support::env::{FIX, IS_42, Ran, TestEnv, replying};

fn plan() -> Value {
    json!({
        "goal": "Store the answer, and describe it",
        "verify": [IS_42],
        "parts": [
            {"id": "answer", "objective": "Write 42", "verify": [IS_42]},
            {"id": "manual", "objective": "Describe the answer in a manual that a newcomer can follow from start to end", "after": ["answer"], "verify": ["test -f answer"]},
        ],
        "assumptions": ["It is in base ten"],
        "risks": ["The question is unknown"],
        "questions": ["Which base?"],
        "costUsd": 0.25,
    })
}

fn run(env: &TestEnv, plans: &[Value], more: &[&str]) -> Ran {
    let planner = replying(env, "planner", plans);
    let args = ["run", "Answer it", "--name", "job", "--agent-cmd", FIX, "--planner-cmd", &planner];
    env.loopctl(&[&args, more].concat())
}

fn resume(env: &TestEnv, more: &[&str]) -> Ran {
    env.loopctl(&[&["run", "--resume", "job", "--json"], more].concat())
}

fn digest(env: &TestEnv) -> String {
    env.loopctl(&["show", "--json"]).json()["plan"]["sha256"].as_str().unwrap()[..12].to_owned()
}

#[test]
fn a_plan_waits_with_the_command_that_approves_it() {
    let env = TestEnv::repository();
    let transcript = run(&env, &[plan()], &["--max-usd", "5"]).exits(3).transcript();
    insta::assert_snapshot!(transcript.replace(&digest(&env), "DIGEST------"), @r#"
    Loop job, planner: `planner`, worker: `echo 42 > answer`
    warning: The money limit cannot be enforced for `echo 42 > answer` unless it reports its cost
    warning: The money limit cannot be enforced for `planner` unless it reports its cost
    Planning
      The planner finished for $0.25

    Plan, revision 1 digest DIGEST------
    Goal        Answer it
    Parts       - answer: Write 42
                  $ grep -qx 42 answer
                - manual (after answer): Describe the answer in a manual that a
                  newcomer can follow from start to end
                  $ test -f answer
    Checks      $ grep -qx 42 answer
    Assumes     - It is in base ten
    Risks       - The question is unknown
    Protected   The tests' configuration and scripts, superloop.yaml, .superloop
    Worker      `echo 42 > answer`
    Review      None: the checks decide.
    Limits      3 attempts for each Part, $5, no time limit
    Estimate    None: no loop of this project was proven at a known cost.
    Questions   1. Which base?

    Needs a human: the plan waits for approval (0 attempts, [time] $0.25)
      loopctl run --resume job --approve DIGEST------  # approve it
      loopctl run --resume job --revise "..."          # answer, or ask for changes
      loopctl run --resume job --reject                # reject it
    "#);
    env.loopctl(&["show", "job"]).exits(0).says("$ test -f answer").says("--approve");
    env.loopctl(&["validate", ".superloop/loops/job/loop.yaml"]).exits(0);

    // Neither a plain resume nor a wrong digest approves it.
    resume(&env, &[]).exits(3);
    resume(&env, &["--approve", "0123456789ab"]).exits(1).says("is not the digest of the plan that waits");
    let report = resume(&env, &["--approve", &digest(&env)]).exits(0).json();
    assert_eq!(
        json!([report["iterations"], report["plan"]["decision"], report["plan"]["unseen"]]),
        json!([2, "approve", false])
    );
    assert_eq!(env.note("planner.turns"), "\n");
    resume(&env, &["--reject"]).exits(1).says("is already proven");
}

#[test]
fn a_revision_is_linked_and_outdates_the_earlier_digest() {
    let env = TestEnv::repository();
    run(&env, &[plan(), json!({"goal": "Just write it", "verify": [IS_42]})], &[]).exits(3);
    let first = digest(&env);
    resume(&env, &["--revise", "Base ten; skip the manual"]).exits(3);
    assert!(env.note("planner-2").contains("Base ten; skip the manual"));
    assert!(env.sh("cat .superloop/loops/job/proposals/2.json").contains(&first));
    resume(&env, &["--approve", &first]).exits(1);
    assert_eq!(resume(&env, &["--approve", &digest(&env)]).exits(0).json()["iterations"], 1);
}

#[test]
fn a_rejected_plan_runs_nothing() {
    let env = TestEnv::repository();
    run(&env, &[json!({"goal": "Do it", "setup": ["touch $ROOT/ran"], "verify": ["touch $ROOT/ran"]})], &[]).exits(3);
    assert_eq!(resume(&env, &["--reject"]).exits(2).json()["cause"], "rejected");
    resume(&env, &["--yes"]).exits(2);
    assert!(!env.root.join("ran").exists());
}

#[test]
fn a_plan_cannot_drop_the_users_check() {
    let env = TestEnv::repository();
    let lenient = json!({"goal": "Do nothing", "verify": ["true"]});
    let report = run(&env, &[lenient], &["--verify", "grep -qx 43 answer", "--yes", "--json"]).exits(2).json();
    assert_eq!(report["plan"]["verify"], json!(["grep -qx 43 answer", "true"]));
    assert!(report["assurance"]["notChecked"].to_string().contains("approved in advance, unseen"));
}

#[test]
fn an_invalid_plan_gets_two_repairs_and_is_paid_for() {
    let env = TestEnv::repository();
    let wordy = json!({"goal": "Do it", "verify": ["true"], "questions": ["A?", "B?", "C?", "D?"], "costUsd": 1});
    let unrunnable = json!({"goal": "Do it", "verify": ["no-such-tool test", "if"], "costUsd": 1});
    let cyclic = json!({"goal": "Do it", "parts": [{"id": "aa", "objective": "A", "after": ["aa"], "verify": ["true"]}], "costUsd": 1});
    let report =
        run(&env, &[wordy, unrunnable, cyclic, plan()], &["--json"]).exits(2).says("no valid plan in 3 turns").json();
    assert_eq!(report["costUsd"], 3);
    assert!(env.note("planner-2").contains("/questions"));
    assert!(
        env.note("planner-3").contains("`no-such-tool` is not installed")
            && env.note("planner-3").contains("not valid in `sh`")
    );
    resume(&env, &["--yes"]).exits(0);
}

#[test]
fn a_job_that_the_planner_calls_unsafe_is_not_approved_unseen() {
    let env = TestEnv::repository();
    let advice = json!({"kind": "unsafe", "reason": "It drops a table"});
    run(&env, &[json!({"goal": "Do it", "verify": [IS_42], "advice": advice})], &["--yes"])
        .exits(3)
        .says("unsafe to leave unattended");
    resume(&env, &["--approve", &digest(&env)]).exits(0);
}

#[test]
fn a_planner_reads_a_copy_that_it_cannot_change() {
    let env = TestEnv::repository();
    env.sh("mkdir -p .claude/skills; touch AGENTS.md .env .claude/settings.json .claude/skills/a");
    let planner = format!(
        "ls -A . .claude > $ROOT/seen; echo 42 > answer; echo '{}' > $SUPERLOOP_REPLY",
        json!({"goal": "Do it", "verify": [IS_42]})
    );
    env.loopctl(&["run", "Answer it", "--agent-cmd", "true", "--planner-cmd", &planner, "--yes"]).exits(2);
    assert_eq!(
        (env.note("seen"), env.sh("cat answer")),
        (".:\n.claude\nAGENTS.md\nanswer\n\n.claude:\nskills\n".into(), "41".into())
    );
}

#[test]
fn a_planned_setup_may_need_what_the_work_writes() {
    let env = TestEnv::repository();
    run(&env, &[json!({"goal": "Do it", "setup": [IS_42], "verify": ["true"]})], &["--yes"]).exits(0);
}

#[test]
fn a_planner_is_told_the_tools_and_its_guesses_reach_the_worker_as_such() {
    let env = TestEnv::repository();
    env.sh("mkdir -p .venv/bin; touch .venv/bin/ruff; echo .venv > .gitignore; echo 'test:' > Makefile");
    env.install("cmake", "true");
    let plan = json!({"goal": "Do it", "verify": [IS_42], "assumptions": ["It is a number"]});
    let planner =
        format!("cat > $ROOT/plan; cp $SUPERLOOP_REPLY_SCHEMA $ROOT/schema; echo '{plan}' > $SUPERLOOP_REPLY");
    let worker = format!("cat > $ROOT/brief; {FIX}");
    env.loopctl(&["run", "Answer it", "--agent-cmd", &worker, "--planner-cmd", &planner, "--yes"]).exits(0);
    assert!(
        ["cmake", "your copy lacks it: ruff", "tested with: make test"].iter().all(|it| env.note("plan").contains(it))
    );
    assert!(!env.note("schema").contains("allowEdit") && !env.note("schema").contains("RecipeStep"));
    assert!(env.note("brief").contains("they are right\n\n| It is a number") && !env.note("brief").contains("Settled"));
}
