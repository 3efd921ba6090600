//! The stop hook in the real agent programs, with a scripted model, and our hook in the real pre-commit.

use crate::agents::{FAULTY, MENDED, project};
use crate::lend_tools;
use crate::support::env::{TestEnv, repository_root};
use crate::support::model::Step;

const HALF_DONE: &str = "    return max(values)";

/// The agent claims success with a wrong edit, is sent back, mends it and is let go.
fn is_blocked_until_the_test_passes(agent: &str, command: &str) -> String {
    let script = vec![
        Step::Read("stats.py"),
        Step::Edit("stats.py", FAULTY, HALF_DONE),
        Step::Say("All done."),
        Step::Edit("stats.py", HALF_DONE, MENDED),
        Step::Say("Now it is."),
    ];
    let (env, model) = project(agent, script);
    env.loopctl(&["hook", "install", "--verify", "pytest -q"]).exits(0).says(agent);
    let output = env.sh(&format!("{command} 'Make median correct for even lengths' 2>&1"));

    let requests = model.requests();
    let is_block = requests.iter().map(|request| request.has("SuperLoop ran the project's checks"));
    assert_eq!(Vec::from_iter(is_block), [false, false, false, true, true], "{output}");
    assert!(requests[3].has("assert 3 == 2"));
    let record = env.sh("pytest -q > /dev/null; cat ~/.local/state/superloop/conversations/*/conversation.json");
    assert!(record.contains("\"start\":{") && record.contains("and fail without it"), "{record}");
    output
}

#[test]
fn claude_code_is_held_to_the_gate() {
    let command = "claude --output-format stream-json --verbose --permission-mode acceptEdits -p";
    assert!(is_blocked_until_the_test_passes("claude", command).contains("SuperLoop: the checks pass"));
}

#[test]
fn codex_is_held_to_the_gate() {
    // A user trusts the hooks in `/hooks` instead, which needs its terminal interface.
    is_blocked_until_the_test_passes("codex", "codex exec --dangerously-bypass-hook-trust -s danger-full-access");
}

#[test]
fn gemini_cli_is_held_to_the_gate() {
    is_blocked_until_the_test_passes("gemini", "gemini --skip-trust --approval-mode yolo -p");
}

#[test]
fn pre_commit_refuses_a_commit_that_fails_even_if_a_check_runs_pre_commit() {
    let env = TestEnv::repository();
    env.lend("bash");
    lend_tools(&env, "python/bin", "pre-commit");
    let definition = repository_root().join(".pre-commit-hooks.yaml");
    env.sh(&format!(
        r#"ln -s $LOOPCTL ../bin/loopctl; git config --global user.name A; git config --global user.email a@example.com
        git init -q ../hooks; cp '{}' ../hooks; git -C ../hooks add -A; git -C ../hooks commit -qm Hooks
        echo "repos: [{{repo: $ROOT/hooks, rev: $(git -C ../hooks rev-parse HEAD), hooks: [id: superloop-verify]}}]" > .pre-commit-config.yaml
        echo 'verify: [grep -q 4 answer, pre-commit run]' > superloop.yaml"#,
        definition.display()
    ));
    env.commit();
    env.sh("pre-commit install; echo 42 > answer; git commit -qam Right; echo 0 > answer");
    assert!(env.sh("git commit -qam Wrong 2>&1 || true").contains("Not proven"));
    assert_eq!(env.sh("git log -1 --format=%s"), "Right");
}
