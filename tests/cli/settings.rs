//! Who works and where, and who may say so.

use crate::support::env::{FIX, IS_42, TestEnv};

/// Its check proves nothing, so a run that gets to the end exits with 3.
const RUN: [&str; 4] = ["run", "Note the worker", "--verify", "true"];

#[test]
fn flags_come_before_environment_project_and_user() {
    let mut env = TestEnv::repository();
    let worker = |env: &TestEnv, flags: &[&str]| {
        env.loopctl(&[&RUN, flags].concat()).exits(3);
        env.note("who")
    };
    env.write(
        "../home/.config/superloop/settings.yaml",
        "agentCmd: echo user $SUPERLOOP_MODEL > $ROOT/who\nmodel: big\n",
    );
    assert_eq!(worker(&env, &[]), "user big\n");
    env.write("superloop.yaml", "\u{feff}agentCmd: echo project $SUPERLOOP_MODEL > $ROOT/who\r\n");
    env.loopctl(&["trust"]).exits(0);
    assert_eq!(worker(&env, &[]), "project\n");
    env.set("SUPERLOOP_AGENT_CMD", "echo environment $SUPERLOOP_MODEL > $ROOT/who");
    assert_eq!(worker(&env, &["--model", "small"]), "environment small\n");
    assert_eq!(worker(&env, &["--agent-cmd", "echo flag > $ROOT/who"]), "flag\n");
}

#[test]
fn a_projects_command_needs_trust_again_after_each_change() {
    let env = TestEnv::repository();
    env.write("superloop.yaml", "agentCmd: touch $ROOT/first\n");
    env.loopctl(&RUN).exits(1).says("loopctl trust");
    env.loopctl(&["trust"]).exits(0).says("touch $ROOT/first");
    env.loopctl(&RUN).exits(3);
    env.write("superloop.yaml", "agentCmd: touch $ROOT/second\n");
    env.loopctl(&RUN).exits(1).says("loopctl trust");
    assert!(env.root.join("first").exists() && !env.root.join("second").exists());
}

#[test]
fn a_cloned_loop_is_not_resumed() {
    let env = TestEnv::repository();
    env.run(IS_42, "echo >> $ROOT/ran", &["--max-iterations", "1"]).exits(2);
    env.sh("rm -r .superloop/loops/job/.git; git add -f .superloop");
    env.commit();
    env.sh("git clone -q . ../clone");
    env.loopctl(&["run", "--resume", "--cwd", "../clone"]).exits(1).says("tracked by git");
    assert_eq!(env.note("ran"), "\n");
}

#[test]
fn a_worker_cannot_change_the_settings() {
    let env = TestEnv::repository();
    let worker =
        format!("{FIX}; if [ -e superloop.yaml ]; then rm superloop.yaml; else echo 'model: big' > superloop.yaml; fi");
    let ran = env.run(IS_42, &worker, &[]).exits(0).says("it changed `superloop.yaml`, which is protected");
    assert_eq!(ran.json()["iterations"], 2);
}

#[test]
fn a_mistake_in_the_settings_is_placed() {
    let env = TestEnv::repository();
    env.write("superloop.yaml", "# Ours\nagent: cloud\n");
    env.loopctl(&RUN).exits(1).says("superloop.yaml:2:1: /agent: \"cloud\" is not an agent").says("Allowed: claude");
}

#[test]
fn workspaces_lie_outside_the_checkout() {
    let mut env = TestEnv::repository();
    env.set("HOME", env.project.display().to_string());
    env.set("TMPDIR", env.root.display().to_string());
    env.set("SUPERLOOP_WORKSPACES", "");
    env.run(IS_42, &format!("{FIX}; pwd > $ROOT/where"), &[]).exits(0);
    assert!(!env.note("where").starts_with(env.project.to_str().unwrap()));
    env.set("SUPERLOOP_WORKSPACES", "inside");
    env.loopctl(&[&RUN[..], &["--agent-cmd", FIX]].concat()).exits(1).says("inside the project");
}

#[test]
fn an_agent_that_cannot_start_stops_the_run_at_once() {
    let env = TestEnv::repository();
    env.install("claude", "echo 'error: unknown option --safe-mode' >&2; exit 1");
    let ran =
        env.loopctl(&["run", "Fix it", "--verify", IS_42, "--json"]).exits(1).says("worker/evaluator: Claude Code");
    assert_eq!(ran.says("unknown option --safe-mode").json()["iterations"], 0);
    let evaluator = r#"echo '{"verdict": "pass"}' > $SUPERLOOP_REPLY"#;
    env.loopctl(&["run", "--resume", "--agent-cmd", FIX, "--evaluator-cmd", evaluator]).exits(0);
}

#[test]
fn a_wrong_choice_lists_all_that_are_allowed() {
    let env = TestEnv::repository();
    env.write("superloop.yaml", "history: Previous");
    env.run(IS_42, "true", &[]).exits(1).says("did you mean `previous`? Allowed: none, previous, full");
    env.write("flow.yaml", "description: Look\nautonomy: Look\n");
    env.loopctl(&["check", "flow", "flow.yaml"]).exits(1).says("Allowed: look, change, carry-on");
}
