//! MCP, A2A and REST, with the official SDKs and test suites as peers.

mod outside;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::env::{FIX, Ran, TestEnv, repository_root, wait_until};
use crate::support::server::{Server, job, token};
use crate::tool;

/// One of the scripts beside this file.
fn python(env: &TestEnv, script: &str, args: &[&str]) -> Command {
    let mut command = env.command(tool("peers/bin/python").to_str().unwrap());
    command.arg("-B").arg(repository_root().join("tests/real_tools/peers").join(script)).args(args);
    command
}

#[track_caller]
fn passes(command: &mut Command) -> Ran {
    Ran::from(command.output().unwrap()).exits(0)
}

/// A script that prints its URL, and serves until it is dropped.
struct Peer {
    process: Child,
    url: String,
}

impl Peer {
    fn start(env: &TestEnv, script: &str, args: &[&str]) -> Self {
        let mut process = python(env, script, args).stdout(Stdio::piped()).spawn().unwrap();
        let mut url = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        assert!(url.starts_with("http"), "{script}: {:?}", process.wait());
        Self { process, url: url.trim_end().into() }
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[test]
fn the_mcp_sdk_takes_a_goal_through_approval_to_proven_with_and_without_a_handshake() {
    let env = TestEnv::repository();
    let (server, runner) = (Server::start(&env, FIX, &[]), token(&env, "runner", "read,run"));
    passes(&mut python(&env, "mcp_client.py", &["http", &server.url, &runner, &server.owner]));
    assert_eq!(env.sh("git show superloop/legacy:answer superloop/auto:answer; cat answer"), "42\n42\n41");
}

#[test]
fn the_mcp_sdk_has_its_own_work_gated_over_stdio() {
    let env = TestEnv::repository();
    passes(&mut python(&env, "mcp_client.py", &["stdio"]));
    assert_eq!(env.sh("git show superloop/job:answer"), "42");
}

#[test]
fn the_a2a_sdk_takes_a_goal_through_approval_to_a_receipt_and_cancels_another() {
    let env = TestEnv::repository();
    let worker = format!("if grep -q 'Take your time'; then echo > $ROOT/begun; sleep 60; fi; {FIX}");
    let (server, runner) = (Server::start(&env, &worker, &[]), token(&env, "runner", "read,run"));
    passes(&mut python(&env, "a2a_client.py", &[&server.url, &runner, &server.owner]));
    assert_eq!(env.sh("git show superloop/job:answer"), "42");
    env.loopctl(&["audit", "../receipt.json"]).exits(0);
}

/// The others need tools, resources or prompts of the suite's own design, or a capability that is not announced.
const SCENARIOS: [&str; 4] = ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"];

#[test]
fn the_mcp_conformance_scenarios_that_apply_pass() {
    let env = TestEnv::repository();
    let server = Server::start(&env, FIX, &[]);
    let proxy = Peer::start(&env, "proxy.py", &[&server.url, &server.owner]);
    for scenario in SCENARIOS {
        let mut suite = env.command(tool("conda/bin/node").to_str().unwrap());
        suite.arg(tool("node_modules/.bin/conformance")).current_dir(&env.root);
        let ran = passes(suite.args(["server", "--url", &format!("{}/mcp", proxy.url), "--scenario", scenario]));
        assert!(!ran.says(", 0 failed").stdout.contains("Passed: 0/"), "{scenario} checked nothing");
    }
}

#[test]
fn schemathesis_finds_no_server_error_and_no_answer_outside_its_schema() {
    let env = TestEnv::repository();
    let server = Server::start(&env, FIX, &["--rate", "10000"]);
    server.ok("POST /v1/loops", job());
    assert_eq!(server.get("/v1/loops/job/wait")["outcome"], "proven");
    let run = &server.get("/v1/loops/job/runs")["runs"][0]["id"];
    env.write("../schemathesis.toml", format!("[parameters]\n\"path.id\" = \"job\"\n\"path.run\" = {run}\n"));
    let fuzz = |token: &str, filter: &str| {
        let options = "--checks not_a_server_error,response_schema_conformance,content_type_conformance \
            --phases fuzzing --max-examples 10 --seed 1 --no-shrink --generation-database none \
            --suppress-health-check all --no-color";
        let mut command = env.command(tool("peers/bin/schemathesis").to_str().unwrap());
        command.current_dir(&env.root).args(["run", &format!("{}/openapi.json", server.url)]);
        command.args(["--header", &format!("Authorization: Bearer {token}")]);
        passes(command.args(options.split(' ')).args(filter.split(' ')))
    };
    // It makes up commands, so whoever starts goals cannot approve, and whoever can sees only `job`.
    fuzz(&token(&env, "runner", "read,run"), "--exclude-operation-id stream_events");
    fuzz(&server.owner, "--include-operation-id-regex _plan$|^resume_loop$").says("Tested: 3");
    let loops = server.get("/v1/loops");
    let mut made_up = loops["loops"].as_array().unwrap().iter().filter(|it| it["id"] != "job");
    assert!(made_up.all(|it| it["attempts"] == 0), "{loops}");
}

#[test]
fn standardwebhooks_verifies_each_milestone_and_no_altered_one() {
    let (mut env, secret) = (TestEnv::repository(), format!("whsec_{}", "dGVzdCBr".repeat(4)));
    env.set("SUPERLOOP_WEBHOOK_SECRET", secret);
    env.write("../told", "");
    let receiver = Peer::start(&env, "webhook.py", &[]);
    let server = Server::start(&env, FIX, &["--webhook", &receiver.url]);
    server.ok("POST /v1/loops", job());
    wait_until("the last milestone", || env.note("told").contains("stopped") && env.note("told").ends_with('\n'));
    let told: Vec<Value> = env.note("told").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(told[0]["type"], "created");
    for message in told {
        assert_eq!(json!([message["loop"], message["genuine"], message["altered"]]), json!(["job", true, false]));
    }
}

#[test]
fn a_private_certificate_is_trusted_once_ssl_cert_file_has_it() {
    let mut env = TestEnv::repository();
    let certificate = env.root.join("certificate.pem").display().to_string();
    let peer = Peer::start(&env, "tls_agent.py", &[&certificate]);
    let run = ["run", "Answer it", "--verify", "grep 42 answer", "--agent", &peer.url];
    env.loopctl(&run).says("certificate").exits(1);
    env.set("SSL_CERT_FILE", certificate.as_str());
    env.loopctl(&run).exits(0);
}
