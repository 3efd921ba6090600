//! Agent programs and servers as mocks, where the real ones cannot be brought to do the same.

use std::io::Write;
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::env::{FIX, IS_42, Ran, TestEnv};
use crate::support::model;

fn run(env: &TestEnv, agent: &str) -> Ran {
    let once = ["--no-evaluator", "--max-iterations", "1", "--json"];
    env.loopctl(&[&["run", "Answer it", "--verify", IS_42, "--agent", agent][..], &once].concat())
}

#[test]
fn a_program_that_goes_on_after_a_result_is_left_to_finish() {
    let stop = r#"echo '{"type": "step_finish", "part": {"reason": "stop"}}'"#;
    let overflow = r#"echo '{"type": "error", "error": {"name": "ContextOverflowError"}}'"#;
    let task = |subtype| format!(r#"echo '{{"type": "system", "subtype": "{subtype}", "task_id": "a"}}'"#);
    let result = r#"echo '{"type": "result", "is_error": false, "result": "Done"}'"#;
    let scripts = [
        ("opencode", format!(r#"{stop}; {overflow}; sleep 13; echo '{{"type": "step_start"}}'; {FIX}; {stop}"#)),
        (
            "claude",
            format!("{}; {result}; sleep 13; {}; {FIX}; {result}", task("task_started"), task("task_notification")),
        ),
    ];
    std::thread::scope(|scope| {
        for (program, script) in &scripts {
            scope.spawn(move || {
                let env = TestEnv::repository();
                env.install(program, script);
                run(&env, program).exits(0).says("The worker finished");
            });
        }
    });
}

#[test]
fn cursor_is_answered_over_acp_and_runs_no_untrusted_hook() {
    let env = TestEnv::repository();
    let script = r#"[ "$1" = acp ] || exit 1
        hear() { read -r line; printf '%s\n' "$line" >> $ROOT/heard; }
        read -r _; echo '{"id": 1, "result": {}}'; read -r _; echo '{"id": 2, "result": {"sessionId": "s"}}'; read -r _
        echo '{"id": 7, "method": "cursor/ask_question", "params": {}}'; hear
        echo '{"id": 8, "method": "cursor/create_plan", "params": {}}'; hear
        echo '{"id": 9, "method": "session/request_permission", "params": {"toolCall": {"kind": "execute", "title": "git push"}, "options": [{"optionId": "reject-once", "kind": "reject_once"}]}}'; hear
        echo 42 > answer; echo '{"id": 3, "result": {"stopReason": "end_turn"}}'; cat"#;
    env.install("cursor-agent", script);
    env.write(".cursor/hooks.json", r#"{"hooks": {}}"#);
    assert_eq!(run(&env, "cursor").exits(1).says("Cursor would load .cursor/hooks.json").json()["iterations"], 0);
    env.sh("mv .cursor ..; ! $LOOPCTL run --resume; test ! -e $ROOT/heard; mv ../.cursor .");
    env.loopctl(&["trust"]).exits(0).says("hooks.json");
    assert_eq!(run(&env, "cursor").exits(0).says("worker: Cursor").json()["denied"], json!(["git push"]));
    let outcome = |line: &str| line.parse::<Value>().unwrap()["result"]["outcome"]["outcome"].clone();
    assert_eq!(Vec::from_iter(env.note("heard").lines().map(outcome)), ["skipped", "accepted", "selected"]);
}

#[test]
fn claude_code_loads_the_project_unless_that_could_run_an_untrusted_command() {
    let skill = ".claude/skills/a/SKILL.md";
    for (file, text, has_project, has_plugin) in [
        (".claude/settings.json", r#"{"permissions": {}}"#, true, false),
        (skill, "---\nname: a\ndescription: A\n---\nOn hooks: none.", true, false),
        (".claude/settings.json", r#"{"apiKeyHelper": "run"}"#, false, true),
        (".claude/agents/a.md", "---\nmcpServers: []\n---\n", false, true),
        (skill, "---\nname: a\ndescription: A\nhooks: {}\n---\n", false, false),
    ] {
        let env = TestEnv::repository();
        env.install("claude", &format!(r#"echo "$@" > $ROOT/flags; {FIX}"#));
        env.write(file, text);
        run(&env, "claude").exits(0);
        let flags = env.note("flags");
        assert_eq!(
            (!flags.contains("--setting-sources"), flags.contains("--plugin-dir")),
            (has_project, has_plugin),
            "{text}"
        );
        assert!(!flags.contains("--strict-mcp-config"), "a managed configuration refuses it");
    }
}

#[test]
fn a_command_that_reports_a_rate_limit_loses_no_attempt() {
    let env = TestEnv::repository();
    let limited =
        r#"echo '{"status": "rate-limited", "retryAfterSeconds": 1, "summary": "Slow down"}' > $SUPERLOOP_REPLY"#;
    let worker = format!("if mkdir $ROOT/asked; then {limited}; exit 1; fi; {FIX}");
    let ran = env.run(IS_42, &worker, &["--max-iterations", "1", "--json"]).exits(0).says("Slow down");
    assert_eq!(ran.json()["iterations"], 1);
}

#[test]
fn notify_runs_at_each_stop_and_a_repository_cannot_choose_it() {
    let env = TestEnv::repository();
    let notify = "notify: echo $SUPERLOOP_LOOP $SUPERLOOP_OUTCOME >> $ROOT/told; cat > $ROOT/report; false";
    env.write("superloop.yaml", notify);
    env.run(IS_42, FIX, &[]).exits(1).says("loopctl trust");
    env.sh("mkdir -p ~/.config/superloop; mv superloop.yaml ~/.config/superloop/settings.yaml");

    let worker =
        format!(r#"if mkdir $ROOT/asked; then echo '{{"status": "blocked"}}' > $SUPERLOOP_REPLY; else {FIX}; fi"#);
    env.run(IS_42, &worker, &[]).exits(3).says("your `notify` command");
    env.loopctl(&["run", "--resume", "job"]).exits(0);
    env.loopctl(&["run", "--resume", "job"]).exits(0);
    assert_eq!(env.note("told"), "job needs-human\njob proven\n");
    assert_eq!(env.note("report").parse::<Value>().unwrap()["branch"], "superloop/job");
}

/// A server of the revision 2026-07-28 alone, which answers a call with this result in an event of several lines.
fn stateless_server(result: Value) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let agent = format!("mcp:http://{}/mcp#work", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request = model::read(&stream).unwrap();
            let headers = ["mcp-protocol-version: 2026-07-28", "mcp-method: tools/call", "mcp-name: work"];
            let is_modern = headers.iter().all(|header| request.headers.iter().any(|sent| sent == header))
                && request.body["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] == "2026-07-28";
            let answer = format!("{:#}", json!({ "jsonrpc": "2.0", "id": request.body["id"], "result": result }));
            let event = String::from_iter(answer.lines().map(|line| format!("data: {line}\r\n")));
            let (status, body) =
                if is_modern { (200, format!(": ping\r\n\r\n{event}\r\n")) } else { (400, String::new()) };
            write!(
                stream,
                "HTTP/1.1 {status} Mock\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
        }
    });
    agent
}

#[test]
fn a_stateless_mcp_server_is_reached_and_no_malformed_result_is_a_success() {
    let patch = "```diff\n--- a/answer\n+++ b/answer\n@@ -1 +1 @@\n-41\n+42\n```";
    let done = json!({ "resultType": "complete", "content": [{ "type": "text", "text": patch }] });
    run(&TestEnv::repository(), &stateless_server(done)).exits(0);
    for (result, says) in [
        (json!({ "content": "Failed", "isError": true }), "malformed"),
        (json!({}), "malformed"),
        (json!({ "resultType": "input_required", "content": [] }), "input_required"),
    ] {
        assert_eq!(run(&TestEnv::repository(), &stateless_server(result)).exits(1).says(says).json()["iterations"], 0);
    }
}
