//! The graph of Parts, go or no-go, estimates, and freeing workspaces.

use serde_json::json;

use crate::support::env::{FIX, IS_42, TestEnv, replying};

const PRICED: &str = r#"echo '{"costUsd": 0.5}' > $SUPERLOOP_REPLY"#;

#[test]
fn the_parts_are_drawn_with_their_states() {
    let env = TestEnv::repository();
    let parts = [
        ("base", vec![]),
        ("left", vec!["base"]),
        ("deep", vec!["left"]),
        ("right", vec!["base"]),
        ("end", vec!["deep", "right"]),
    ];
    let parts = parts.map(|(id, after)| json!({"id": id, "objective": "Say \"<hi>\"", "after": after, "verify": [format!("test -f {id}")]}));
    env.write("../goal.json", json!({"goal": "Make them", "parts": parts}).to_string());
    env.loopctl(&["run", "--file", "../goal.json", "--max-iterations", "1", "--agent-cmd", "touch base left deep"])
        .exits(2);
    insta::assert_snapshot!(env.sh("$LOOPCTL show | sed -n 3,8p"), @r#"
    Parts
      ✓ base     passed  1 attempt   Say "<hi>"
      ├ ✓ left   passed  1 attempt   Say "<hi>"
      │ ✓ deep   passed  1 attempt   Say "<hi>"
      └ ✗ right  failed  1 attempt   Say "<hi>"
        ○ end    open    0 attempts  Say "<hi>" (also after deep)
    "#);
    let ran = env.loopctl(&["show", "--mermaid"]).exits(0).says("p_deep --> p_end");
    ran.says(r#"p_right["right<br/>Say #34;#60;hi#62;#34;<br/>failed"]"#);
}

#[test]
fn a_report_says_go_or_no_go_on_each_aspect() {
    let env = TestEnv::repository();
    let signals = || {
        let report = env.loopctl(&["report", "--json"]).exits(0).json();
        json!([
            report["go"],
            Vec::from_iter(report["aspects"].as_array().unwrap().iter().map(|aspect| &aspect["signal"]))
        ])
    };
    let goal = "Tell @team | <b>now</b>";
    env.loopctl(&["run", goal, "--verify", IS_42, "--agent-cmd", PRICED, "--max-usd", "1"]).exits(2);
    assert_eq!(signals(), json!([false, ["no-go", "go", "no-go", "caution", "no-go"]]));
    env.loopctl(&["run", "--resume", "--agent-cmd", &format!("{FIX}; {PRICED}"), "--max-usd", "2"]).exits(0);
    assert_eq!(signals(), json!([true, ["go", "go", "go", "caution", "go"]]));
    env.loopctl(&["report"]).says("$1.50, of $2.00 allowed").says("one commit for each Part");
    env.loopctl(&["report", "--markdown"])
        .says("## Go: Tell \\@\u{2060}team \\| \\<b\\>now")
        .says("| safety | caution |");
}

#[test]
fn a_plan_is_priced_by_the_projects_history() {
    let env = TestEnv::repository();
    let parts = ["one", "two", "three"].map(|id| json!({"id": id, "objective": "Do it", "verify": [IS_42]}));
    let planner = replying(&env, "planner", &[json!({"goal": "Do it thrice", "parts": parts})]);
    let plan = || env.loopctl(&["run", "Do it", "--agent-cmd", FIX, "--planner-cmd", &planner]).exits(3);
    plan().says("Estimate    None");
    env.run(IS_42, &format!("{FIX}; {PRICED}"), &[]).exits(0);
    plan().says("Estimate    $1.50, by what a Part cost in one earlier loop");
}

#[test]
fn cleaning_frees_workspaces_and_drops_no_work() {
    let env = TestEnv::repository();
    env.run(IS_42, "echo draft >> notes", &["--name", "stopped", "--max-iterations", "1"]).exits(2);
    let mut engine = env.start(IS_42, "echo unsaved > notes; echo > $ROOT/begun; sleep 600", &[]);
    env.await_note("begun");
    env.loopctl(&["clean"]).exits(0).says("Freed the workspaces of stopped").says("job, which is running");
    engine.kill().unwrap();
    engine.wait().unwrap();
    crate::support::env::wait_until("the lock", || env.loopctl(&["clean", "job"]).stdout.contains("hold work"));
    assert_eq!(env.sh("ls ../home/.local/state/superloop/workspaces | sed 's/-.*//'"), "job");
    for (name, notes) in [("job", "unsaved"), ("stopped", "draft")] {
        env.loopctl(&["run", "--resume", name, "--agent-cmd", FIX]).exits(0);
        assert_eq!(env.sh(&format!("git show superloop/{name}:notes")), notes);
    }
}
