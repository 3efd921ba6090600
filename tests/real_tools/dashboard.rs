//! The dashboard, in headless Chromium.

use serde_json::json;

use crate::support::env::{IS_42, Ran, TestEnv, installed, replying, repository_root};
use crate::support::server::{Server, token};
use crate::tool;

const MARKUP: &str = "</script><img src=x onerror=window.ran=1><script>window.ran=1</script>";
const PNG: &[u8] = include_bytes!("dashboard/chart.png");

/// Runs one of the visits in `visits.cjs`. With `SCREENSHOTS` set to a folder, it saves each page there.
fn visit(env: &TestEnv, args: &[&str]) {
    let mut node = env.command(tool("conda/bin/node").to_str().unwrap());
    node.arg(repository_root().join("tests/real_tools/dashboard/visits.cjs")).args(args);
    node.env("NODE_PATH", tool("node_modules")).env("MARKUP", MARKUP).env("PATH", "/usr/bin:/bin");
    node.env("CHROMIUM", installed("chromium").expect("chromium is missing; run .ci/install"));
    node.envs(std::env::var_os("SCREENSHOTS").map(|folder| ("SCREENSHOTS", folder)));
    let piped = std::process::Stdio::piped;
    Ran::from(node.stdout(piped()).stderr(piped()).spawn().unwrap()).exits(0);
}

#[test]
fn a_plan_is_approved_by_keyboard_and_watched_to_its_end_and_markup_stays_text() {
    let env = TestEnv::repository();
    env.write("../chart.png", PNG);
    env.write("../markup", format!("{MARKUP}\n"));
    let part = |id: &str, objective: &str, after: &[&str]| json!({ "id": id, "objective": objective, "after": after, "verify": [format!("test -f {id}.txt")] });
    let mut parts = [
        part("lexer", "Read quoted fields", &[]),
        part("parser", "Join lines inside quotes", &["lexer"]),
        part("writer", "Quote fields that need it", &["lexer"]),
        part("chart", "Draw the throughput", &["parser", "writer"]),
    ];
    parts[3]["artifacts"] = json!(["chart.png"]);
    let criteria = ["Old files still parse"];
    let plan = json!({ "goal": "Parse quoted CSV fields", "verify": [IS_42], "criteria": criteria, "parts": parts });
    let worker = r#"case $SUPERLOOP_PART-$SUPERLOOP_ATTEMPT in
            parser-1) cp $ROOT/markup notes.txt; cat notes.txt;;
            chart-*) until [ -e $ROOT/go ]; do sleep 0.1; done; cp $ROOT/chart.png .; echo 42 > answer; touch chart.txt;;
            *) echo done > $SUPERLOOP_PART.txt;;
        esac
        [ $SUPERLOOP_ATTEMPT = 1 ] || rm notes.txt
        said=$(cat notes.txt 2> /dev/null || echo Done)
        printf '{"status": "done", "summary": "%s", "costUsd": 0.4}' "$said" > $SUPERLOOP_REPLY"#;
    env.install("worker", worker);
    let review = json!({ "verdict": "pass", "critique": "The change is small and tested.", "costUsd": 0.1 });
    let evaluator = replying(&env, "evaluator", &[review]);
    let server = Server::start(&env, "worker", &["--evaluator-cmd", &evaluator]);
    env.loopctl(&["run", MARKUP, "--name", "stuck", "--verify", "false", "--agent-cmd", "true"]).exits(2);
    let start = json!({ "name": "csv", "outline": plan, "limits": { "maxUsd": 5 } });
    assert_eq!(server.call(&token(&env, "bot", "read,run"), "POST /v1/loops", start).1["outcome"], "needs-human");

    visit(&env, &["approve", &server.url, &server.owner]);
    assert_eq!(env.sh("git show superloop/csv:answer"), "42");

    env.write("../report.html", env.loopctl(&["report", "csv", "--html"]).exits(0).stdout);
    visit(&env, &["report", &format!("file://{}/report.html", env.root.display())]);
}

#[test]
fn a_goal_is_started_from_the_form_and_a_question_answered() {
    let env = TestEnv::repository();
    let worker = r#"grep -q 'It is 42' && echo 42 > answer ||
        echo '{"status": "blocked", "summary": "Which answer?"}' > $SUPERLOOP_REPLY"#;
    let server = Server::start(&env, worker, &[]);
    visit(&env, &["start", &server.url, &server.owner]);
    assert_eq!(server.get("/v1/loops")["loops"][0]["outcome"], "proven");
}
