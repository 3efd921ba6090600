//! `loopctl render`, and the Skill.

use serde_json::{Value, json};
use superloop_protocol::Source;

use crate::support::env::{TestEnv, repository_root};
use crate::support::plain::template;

const ADAPTERS: [&str; 6] =
    ["codex", "claude-code", "chatgpt", "openclaw", "generic-harness", "github-actions-scaffold"];

fn rendered(contract: &Value) -> TestEnv {
    let env = TestEnv::folder();
    env.lend("find sort");
    env.write("../loop.json", contract.to_string());
    for adapter in ADAPTERS {
        env.loopctl(&["render", adapter, "../loop.json", "--out", "."]).exits(0);
    }
    env
}

fn yaml(text: &str) -> Value {
    Source::new("page.yaml", text).value().unwrap()
}

#[test]
fn each_adapter_writes_its_files_and_the_contract_as_it_is() {
    let env = rendered(&template("finite"));
    insta::assert_snapshot!(env.sh("find . -type f | LC_ALL=C sort | sed 's/config-migration/NAME/'"), @r"
    ./.agents/skills/NAME/SKILL.md
    ./.agents/skills/NAME/agents/openai.yaml
    ./.agents/skills/NAME/evaluator-prompt.md
    ./.agents/skills/NAME/goal-evaluator-prompt.md
    ./.agents/skills/NAME/loop.yaml
    ./.agents/skills/NAME/worker-prompt.md
    ./.claude/agents/goal-reviewer.md
    ./.claude/agents/reviewer.md
    ./.claude/agents/worker.md
    ./.claude/skills/NAME/SKILL.md
    ./.claude/skills/NAME/loop.yaml
    ./.github/workflows/NAME.yml
    ./.superloop/loops/NAME/decisions.md
    ./.superloop/loops/NAME/inbox.md
    ./.superloop/loops/NAME/loop.yaml
    ./.superloop/loops/NAME/state.json
    ./chatgpt/NAME/instructions.md
    ./chatgpt/NAME/loop.yaml
    ./generic-harness/NAME/evaluator-prompt.md
    ./generic-harness/NAME/goal-evaluator-prompt.md
    ./generic-harness/NAME/loop-contract.md
    ./generic-harness/NAME/loop.yaml
    ./generic-harness/NAME/worker-prompt.md
    ./openclaw/NAME/evaluator-prompt.md
    ./openclaw/NAME/goal-evaluator-prompt.md
    ./openclaw/NAME/loop-instructions.md
    ./openclaw/NAME/loop.yaml
    ./openclaw/NAME/worker-prompt.md
    ");
    for path in env.sh("find . -name loop.yaml").lines() {
        assert_eq!(yaml(&env.sh(&format!("cat {path}"))), template("finite"));
    }
    env.sh("$LOOPCTL skill validate .agents/skills/*; $LOOPCTL skill validate .claude/skills/*; ! grep -r « .");
}

#[test]
fn a_contracts_text_stays_text_and_each_role_gets_its_own_file() {
    let mut contract = template("finite");
    contract["goal"]["objective"] = json!("Say \"hi\": «prompt»\n---\n# Steps\n\u{1b}[2J");
    (contract["handoff"]["worker"], contract["verification"]["evaluator"]) =
        (json!("第一工人"), json!("Goal Reviewer"));
    let env = rendered(&contract);
    assert_eq!(env.sh("ls .claude/agents"), "goal-reviewer-goal-evaluator.md\ngoal-reviewer.md\nworker.md");
    assert_eq!(yaml(&env.sh("sed -n 2,3p .claude/agents/worker.md"))["name"], "worker");
    let skill = env.sh("$LOOPCTL skill validate .claude/skills/* > /dev/null; cat .claude/skills/*/SKILL.md");
    assert!(skill.contains("Objective: Say \"hi\": «prompt»\n      ---\n      # Steps\n") && !skill.contains('\x1b'));
}

#[test]
fn the_workflows_preflight_works_as_rendered_and_skips_when_no_run_may_start() {
    let env = rendered(&template("continuous"));
    let workflow = yaml(&env.sh("cat .github/workflows/flaky-tests.yml"));
    assert_eq!(workflow["permissions"], json!({ "contents": "read" }));
    env.install("loopctl", r#"exec $LOOPCTL "$@""#);
    env.write("../step", workflow["jobs"]["preflight"]["steps"][2]["run"].as_str().unwrap());
    let step = "GITHUB_OUTPUT=$ROOT/output GITHUB_STEP_SUMMARY=$ROOT/summary sh -e $ROOT/step";
    env.sh(&format!("{step}; loopctl pause flaky-tests; {step}"));
    assert_eq!(env.note("output"), "ok=true\nok=false\n");
    assert!(env.note("summary").contains("\"runsRemainingToday\": 6"));
}

#[test]
fn rendering_again_never_erases_a_history() {
    let env = rendered(&template("continuous"));
    env.record("flaky-tests", &env.log("flaky-tests", "run-1", "test-a", "pass")).exits(0);
    let render = || env.loopctl(&["render", "github-actions-scaffold", "../loop.json", "--out", "."]);
    render().exits(0);
    env.write("../loop.json", template("continuous").to_string().replace("make stress", "make test"));
    render().exits(1).says("has been used");
    env.sh("mv .superloop/loops/flaky-tests/state.json ..");
    render().exits(1).says("has been used");
    env.sh("mv ../state.json .superloop/loops/flaky-tests");
    env.loopctl(&["runs", "flaky-tests"]).exits(0).says("run-1");
}

#[test]
fn rendering_again_renews_an_unused_scaffold_and_warns_of_anothers_roles() {
    let env = rendered(&template("continuous"));
    env.write("../loop.json", template("continuous").to_string().replace("make stress", "make test"));
    env.sh("touch .superloop/loops/flaky-tests/mine; $LOOPCTL render github-actions-scaffold ../loop.json --out .");
    env.sh("$LOOPCTL next flaky-tests; cd .superloop/loops/flaky-tests; grep 'make test' loop.yaml; ls mine");
    env.write("../other.json", template("finite").to_string());
    env.loopctl(&["render", "claude-code", "../other.json", "--out", "."])
        .exits(0)
        .says("WARN Overwriting .claude/agents/worker.md");
}

#[test]
fn every_command_and_flag_that_the_skill_or_a_rendered_page_names_exists() {
    let (env, mut named) = (rendered(&template("finite")), std::collections::BTreeSet::new());
    env.write("../loop.json", template("continuous").to_string());
    env.sh("$LOOPCTL render chatgpt ../loop.json; $LOOPCTL render codex ../loop.json; $LOOPCTL skill install codex");
    for line in env.sh("find . -name '*.md' -exec cat {} +").lines() {
        let spans = line.split('`').filter(|span| span.starts_with("loopctl ") || span.starts_with("loopd "));
        named.extend(spans.map(str::to_owned));
    }
    assert!(named.len() > 40);
    for command in named {
        let words = shlex::split(&command.replace("NAME", "name")).unwrap();
        env.accepts(&Vec::from_iter(words.iter().map(String::as_str)));
    }
}

#[test]
fn the_skill_is_installed_whole_and_only_replaced_on_request() {
    let mut env = TestEnv::folder();
    env.set("CODEX_HOME", env.root.join("codex").display().to_string());
    let checked = env.loopctl(&["skill", "validate", "--json"]).exits(0).json();
    assert_eq!(json!([checked["warnings"], checked["skillDir"]]), json!([[], env.sh("$LOOPCTL skill path")]));
    env.sh(
        "$LOOPCTL skill install both; $LOOPCTL skill install both --scope user; $LOOPCTL skill install codex --out x",
    );
    env.write(".claude/skills/superloop/mine.md", "Notes");
    env.loopctl(&["skill", "install", "claude-code"]).exits(1).says("--force");
    env.sh("rm .claude/skills/superloop/SKILL.md; $LOOPCTL skill install claude-code --force");
    for dir in [".agents/skills", ".claude/skills", "$CODEX_HOME/skills", "$HOME/.claude/skills", "x/codex"] {
        env.sh(&format!(
            "git diff --no-index --exit-code '{}/skills/superloop' {dir}/superloop",
            repository_root().display()
        ));
    }
}

#[test]
fn any_skill_can_be_validated() {
    let env = TestEnv::folder();
    env.write(
        "tidy/SKILL.md",
        "\u{feff}---\r\nname: tidy\r\ndescription: Tidies.\r\nallowed-tools: Read\r\n---\r\nSee [more](more.md).",
    );
    env.loopctl(&["skill", "validate", "tidy"])
        .exits(0)
        .says("OK Skill tidy (6 lines)")
        .says("WARN SKILL.md links to more.md");
    env.write("tidy/SKILL.md", "---\nname: Tidy\ndescripton: Tidies.\n---\nTODO\n");
    assert_eq!(
        env.loopctl(&["skill", "validate", "tidy", "--json"]).exits(1).json()["errors"].as_array().unwrap().len(),
        5
    );
    env.loopctl(&["skill", "validate", "absent"]).exits(1).says("FAIL Skill: ").says("cannot read SKILL.md");
}

#[test]
fn the_plugin_manifests_have_this_version() {
    for manifest in [".claude-plugin/plugin.json", ".codex-plugin/plugin.json"] {
        let manifest = yaml(&std::fs::read_to_string(repository_root().join(manifest)).unwrap());
        assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
    }
}
