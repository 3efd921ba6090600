//! The dashboard, in headless Chromium.

use serde_json::json;

use crate::agents::{MENDED, project};
use crate::support::env::{FIX, IS_42, Ran, TestEnv, installed, replying, repository_root, wait_until};
use crate::support::model::Step;
use crate::support::server::{Server, token};
use crate::tool;

const MARKUP: &str = "</script><img src=x onerror=window.ran=1><script>window.ran=1</script>";
const PNG: &[u8] = include_bytes!("dashboard/chart.png");

/// Runs one of the visits in a script. With `SCREENSHOTS` set to a folder, it saves each page there.
fn visit(env: &TestEnv, script: &str, args: &[&str]) {
    let mut node = env.command(tool("conda/bin/node").to_str().unwrap());
    node.arg(repository_root().join(format!("tests/real_tools/dashboard/{script}.cjs"))).args(args);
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

    visit(&env, "visits", &["approve", &server.url, &server.owner]);
    assert_eq!(env.sh("git show superloop/csv:answer"), "42");

    env.write("../report.html", env.loopctl(&["report", "csv", "--html"]).exits(0).stdout);
    visit(&env, "visits", &["report", &format!("file://{}/report.html", env.root.display())]);
}

#[test]
fn a_goal_is_started_from_the_form_and_a_question_answered() {
    let env = TestEnv::repository();
    let worker = r#"grep -q 'It is 42' && echo 42 > answer ||
        echo '{"status": "blocked", "summary": "Which answer?"}' > $SUPERLOOP_REPLY"#;
    let server = Server::start(&env, worker, &[]);
    visit(&env, "visits", &["start", &server.url, &server.owner]);
    assert_eq!(server.get("/v1/loops")["loops"][0]["outcome"], "proven");
}

#[test]
fn a_concern_is_sent_back_and_accepted_on_its_lines_and_a_comment_starts_a_follow_up() {
    let (env, _model) = project("builtin", Vec::new());
    let test = "from stats import *\n\ndef test_even():\n    assert median([8, 1, 2, 4]) == 4\n\ndef test_odd():\n    assert median([9, 1, 5, 2, 7]) == 5\n";
    env.write("test_stats.py", test);
    env.write("nötes.sql", "-- a note\n");
    env.commit();
    let spread = "def spread(values):\n    return max(values) - min(values)";
    env.write("../stats.py", format!("def median(values):\n{MENDED}\n\n{spread}\n"));
    let worker = r#"case "$(cat)" in
        *'Test the spread'*) printf '\ndef test_spread():\n    assert spread([]) == 0\n' >> test_stats.py
            sed -i 's/return max/return len(values) and max/' stats.py;;
        *'Say why in the test'*) sed -i 's/== 3/== 3.0  # The mean of both/' test_stats.py;;
        *) cp $ROOT/stats.py .; sed -i 's/== 4/== 3/' test_stats.py; echo '++ counter' > nötes.sql;;
    esac"#;
    env.install("worker", worker);
    env.run("pytest -q", "worker", &[]).exits(3);

    env.sh("$LOOPCTL diff job | git apply");
    let page = env.loopctl(&["verify", "--verify", "pytest -q", "--html"]).exits(3).stdout;
    env.write("../verification.html", page);
    visit(&env, "decisions", &["verification", &format!("file://{}/verification.html", env.root.display())]);
    env.sh("git checkout .");

    let server = Server::start(&env, "worker", &[]);
    visit(&env, "decisions", &["review", &server.url, &server.owner]);
    assert_eq!(env.sh("git rev-list --count main..superloop/test-the-spread"), "3");
}

#[test]
fn every_stop_has_a_way_on_and_a_mistake_on_the_form_stores_nothing() {
    let env = TestEnv::repository();
    let costly = format!(r#"[ $SUPERLOOP_ATTEMPT = 1 ] || {FIX}; echo '{{"costUsd": 1}}' > $SUPERLOOP_REPLY"#);
    env.run(IS_42, &costly, &["--name", "costly", "--max-usd", "1"]).exits(2);
    env.run("true", FIX, &["--name", "vague"]).exits(3);
    let server = Server::start(&env, FIX, &[]);
    visit(&env, "decisions", &["stops", &server.url, &server.owner]);
    assert_eq!(env.sh("ls . .superloop/loops"), ".:\nanswer\n\n.superloop/loops:\ncostly\nvague");
}

#[test]
fn a_wait_for_a_usage_limit_is_shown_with_what_claude_code_has_cost() {
    let (env, _model) = project("claude", [vec![Step::Shell("true"); 3], vec![Step::Refuse(429, Some(7200))]].concat());
    let flags = ["--verify", "pytest", "--model", "claude-sonnet-4-5", "--max-usd", "1", "--no-plan"];
    let mut engine = env.spawn(&[&["run", "Mend median", "--name", "job"][..], &flags].concat());
    wait_until("the limit", || env.loopctl(&["show", "job"]).stdout.contains("waits until"));
    let server = Server::start(&env, "true", &[]);
    assert!(server.get("/v1/loops/job")["costUsd"].as_f64().is_some_and(|usd| usd > 0.0));
    visit(&env, "decisions", &["limit", &server.url, &server.owner]);
    assert_eq!(engine.wait().unwrap().code(), Some(130));
}
