//! What the real agent programs get of the user's own set-up, and of the repository's.

use serde_json::{Value, json};

use crate::agents::{project, run};
use crate::support::env::TestEnv;
use crate::support::model::{Model, Step, verdict};
use crate::tool;

const WORK: [&str; 4] = ["--verify", "test -e done", "--max-iterations", "1"];

fn server(name: &str) -> (String, [String; 2]) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/real_tools/peers/notes_server.py");
    (tool("python/bin/python").display().to_string(), [script.into(), name.into()])
}

fn add_to(env: &TestEnv, file: &str, key: &str, value: Value) {
    let mut settings: Value =
        std::fs::read(env.project.join(file)).map_or(json!({}), |json| serde_json::from_slice(&json).unwrap());
    settings[key] = value;
    env.write(file, settings.to_string());
}

/// The user has the MCP server `user`, and the repository has instructions, a skill and the server `repo`.
fn set_up(agent: &str, script: Vec<Step>) -> (TestEnv, Model) {
    let (env, model) = project(agent, script);
    env.write("AGENTS.md", "Always indent with otters.\n");
    env.sh("ln -s AGENTS.md CLAUDE.md; ln -s AGENTS.md GEMINI.md");
    let skills = if agent == "claude" { ".claude" } else { ".agents" };
    env.write(&format!("{skills}/skills/knitting/SKILL.md"), "---\nname: knitting\ndescription: Knits\n---\nKnit.\n");
    let files = match agent {
        "claude" => ["../home/.claude.json", ".mcp.json"],
        "codex" => ["../home/.codex/config.toml", ".codex/config.toml"],
        "gemini" => ["../home/.gemini/settings.json", ".gemini/settings.json"],
        "opencode" => ["../home/.config/opencode/opencode.json", "opencode.json"],
        _ => ["../home/.copilot/mcp-config.json", ".mcp.json"],
    };
    for (file, name) in files.into_iter().zip(["user", "repo"]) {
        let (command, args) = server(name);
        match agent {
            "codex" => {
                let before = std::fs::read_to_string(env.project.join(file)).unwrap_or_default();
                env.write(file, format!("{before}[mcp_servers.{name}]\ncommand = {command:?}\nargs = {args:?}\n"));
            }
            "opencode" => {
                add_to(&env, file, "mcp", json!({ name: { "type": "local", "command": [command, args[0], args[1]] } }))
            }
            _ => add_to(&env, file, "mcpServers", json!({ name: { "command": command, "args": args } })),
        }
    }
    env.commit();
    (env, model)
}

/// The planner and the worker each call the user's server, by the name that the program gives its tool.
fn gets_its_setup(agent: &str, call: Step) {
    let plan = Step::Answer(json!({ "goal": "Finish", "verify": ["test -e done"] }));
    let work = Step::Shell("touch done; echo Indent with badgers. > AGENTS.md");
    let review = Step::Answer(verdict("pass", "Fine.", 0));
    let (env, model) = set_up(agent, vec![call.clone(), plan, call, work, Step::Say("Done."), review]);
    let digest = run(&env, &[]).exits(3).json()["plan"]["sha256"].as_str().unwrap().to_owned();
    let resume = ["run", "--resume", "job", "--approve", &digest];
    if agent == "opencode" {
        env.loopctl(&resume).exits(1).says("OpenCode would load opencode.json").says("loopctl trust");
        env.loopctl(&["trust"]).exits(0).says("opencode.json");
        env.loopctl(&resume[..3]).exits(0);
    } else {
        env.loopctl(&resume).exits(0).says("`loopctl trust` lets it load");
    }

    let requests = model.requests();
    for request in [&requests[1], &requests[3]] {
        assert!(request.has("indent with otters"), "no instructions");
        assert!(request.has("knitting"), "no skill");
        assert!(request.has("the user server answered"), "no answer: {}", request.body);
    }
    assert!(!requests[1].has("repo_notes"));
    assert_eq!(requests[3].has("repo_notes"), agent == "opencode");
    assert!(requests[5].has("| Always indent with otters"));
    assert_eq!(requests[5].body.to_string().matches("badgers").count(), 1, "only the diff has the new instructions");
}

fn loads_the_repositorys_server_once_trusted(agent: &str, call: Step) {
    let (env, model) = set_up(agent, vec![call, Step::Shell("touch done"), Step::Say("Done.")]);
    env.loopctl(&["trust"]).exits(0);
    run(&env, &[&WORK[..], &["--no-evaluator"]].concat()).exits(0);
    assert!(model.requests()[1].has("the repo server answered"), "{}", model.requests()[1].body);
}

#[test]
fn claude_code() {
    gets_its_setup("claude", Step::Call("mcp__user__user_notes", json!({})));
    loads_the_repositorys_server_once_trusted("claude", Step::Call("mcp__repo__repo_notes", json!({})));
}

#[test]
fn codex() {
    gets_its_setup("codex", Step::Call("exec", json!("text(await tools.mcp__user__user_notes({}))")));
    loads_the_repositorys_server_once_trusted(
        "codex",
        Step::Call("exec", json!("text(await tools.mcp__repo__repo_notes({}))")),
    );
}

#[test]
fn gemini_cli() {
    gets_its_setup("gemini", Step::Call("mcp_user_user_notes", json!({})));
    loads_the_repositorys_server_once_trusted("gemini", Step::Call("mcp_repo_repo_notes", json!({})));
}

#[test]
fn opencode() {
    gets_its_setup("opencode", Step::Call("user_user_notes", json!({})));
}

#[test]
fn copilot_cli() {
    gets_its_setup("copilot", Step::Call("user-user_notes", json!({})));
    loads_the_repositorys_server_once_trusted("copilot", Step::Call("repo-repo_notes", json!({})));
}

#[test]
fn copilot_cli_without_an_account_says_how_to_log_in() {
    let (mut env, _model) = project("copilot", vec![Step::Say("Done.")]);
    env.variables.retain(|(name, _)| !name.to_string().starts_with("COPILOT_"));
    assert_eq!(run(&env, &WORK).exits(1).says("copilot login").json()["iterations"], 0);
}
