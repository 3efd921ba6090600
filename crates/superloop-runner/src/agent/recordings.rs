//! Replays what the real agent programs printed, and checks what the engine makes of it.

use serde_json::Value;
use superloop_protocol::{Exit, Role, Seat, Timestamp, Turn};

use super::acp::Client;
use crate::programs::claude::Claude;
use crate::programs::codex::Codex;
use crate::programs::gemini::Gemini;
use crate::programs::opencode::OpenCode;
use crate::programs::turn_state::{Model, TurnState};
use crate::programs::vendor::Vendor;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings");

fn replay<V: Vendor>(agent: &str, name: &str, role: Role) -> Turn {
    let read = |end: &str| std::fs::read_to_string(format!("{FOLDER}/{agent}/{name}.{end}")).unwrap();
    let meta: Value = serde_json::from_str(&read("meta.json")).unwrap();
    let exit = match (name, meta.get("sigterm_sent_after_s")) {
        ("sigterm", _) => Exit::Interrupted,
        (_, Some(_)) => Exit::Silent,
        _ => Exit::Code(meta["exit_code"].as_i64().unwrap_or(0) as i32),
    };
    let (mut account, mut vendor) = (TurnState::new(&Model::default()), V::default());
    let mut client = Client::start(std::sync::mpsc::channel().0, String::new(), String::new(), Default::default());
    for line in read("jsonl").lines() {
        match serde_json::from_str::<Value>(line).unwrap() {
            wrapped if wrapped["dir"] == "agent->client" => {
                client.read(wrapped["msg"].to_string().as_bytes(), &mut account)
            }
            wrapped if wrapped["dir"] == "client->agent" => {}
            _ => vendor.read(line.as_bytes(), &mut account),
        }
    }
    for line in
        meta["stderr"].as_array().into_iter().flatten().filter_map(Value::as_str).filter(|line| !line.is_empty())
    {
        account.complains(line.as_bytes());
    }
    V::conclude(exit, &mut account);
    account.settle(Turn::new(Seat::new(role, agent), exit), V::LOGIN)
}

fn class(turn: &Turn) -> String {
    match (turn.provider_error, turn.exit, &turn.reply) {
        (Some(provider_error), ..) => provider_error.to_string(),
        (None, Exit::Interrupted, _) => "interrupted".into(),
        (None, Exit::SUCCESS, Some(_)) if turn.problem.is_none() => "answered".into(),
        (None, Exit::SUCCESS, _) => "unanswered".into(),
        _ => "failed".into(),
    }
}

/// Every recording that is not listed must be a finished turn with an answer.
fn check<V: Vendor>(agent: &str, expected: &[(&str, &str)]) {
    let files = std::fs::read_dir(format!("{FOLDER}/{agent}")).unwrap().flatten();
    let names: Vec<_> =
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".jsonl")?.to_owned())).collect();
    assert!(
        expected.iter().flat_map(|(_, names)| names.split(' ')).all(|name| names.iter().any(|known| known == name))
    );
    let wrong = names.iter().filter_map(|name| {
        let listed = expected.iter().find(|(_, names)| names.split(' ').any(|listed| listed == name));
        let (wanted, turn) = (listed.map_or("answered", |(class, _)| class), replay::<V>(agent, name, Role::Worker));
        (class(&turn) != wanted).then(|| format!("{name} is {}, not {wanted}: {turn:?}", class(&turn)))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn claude_code() {
    check::<Claude>(
        "claude",
        &[
            ("login", "http-401"),
            ("limit", "http-429 http-529 usage-limit usage-limit-subscription"),
            ("outage", "http-500 hang hang-capped"),
            ("broken", "resume-unknown-id root-bypass-refused schema-draft-2020-12 tmp-read-only"),
            ("failed", "budget max-turns plan-mode schema-invalid-answer"),
            ("interrupted", "sigterm"),
        ],
    );
}

#[test]
fn codex() {
    check::<Codex>(
        "codex",
        &[
            ("login", "http-401"),
            ("limit", "http-429 http-503 usage-limit"),
            ("credit", "quota"),
            ("outage", "http-500 hang hang-capped"),
            ("broken", "home-read-only not-git resume-unknown-id stdin-1100kb"),
            ("interrupted", "sigterm"),
        ],
    );
}

#[test]
fn gemini_cli() {
    check::<Gemini>(
        "gemini",
        &[
            ("login", "http-401"),
            ("limit", "http-429 http-503 usage-limit"),
            ("outage", "http-500 hang hang-capped"),
            ("broken", "home-read-only resume-other-cwd resume-unknown-id untrusted-folder"),
            ("failed", "max-turns"),
            // The engine never asks for this format.
            ("unanswered", "output-json"),
            ("interrupted", "sigterm"),
        ],
    );
}

#[test]
fn opencode() {
    check::<OpenCode>(
        "opencode",
        &[
            ("login", "http-401"),
            ("limit", "http-429 http-503 usage-limit"),
            ("outage", "http-500 hang hang-capped resume-other-cwd"),
            ("broken", "home-read-only resume-unknown-id tmp-read-only"),
            // The first stops at a refused tool, and the second is a server's reply.
            ("unanswered", "denied schema-serve"),
            ("interrupted", "sigterm"),
        ],
    );
}

#[test]
fn spend_is_this_turns_alone_and_unknown_where_it_is_not_told() {
    let spend = |turn: Turn| (turn.usd.map(|usd| (usd * 1e5).round() as u64), turn.tokens);
    let worker = Role::Worker;
    assert_eq!(spend(replay::<Claude>("claude", "worker", worker)), (Some(1008), Some(5000)));
    assert_eq!(spend(replay::<Claude>("claude", "resume", worker)), (Some(252), Some(1250)));
    assert_eq!(spend(replay::<Claude>("claude", "budget", worker)).0, Some(504));
    assert_eq!(spend(replay::<Claude>("claude", "sigterm", worker)).0, None);
    assert_eq!(spend(replay::<Codex>("codex", "worker", worker)), (None, Some(3750)));
    assert_eq!(spend(replay::<Codex>("codex", "usage-limit", worker)), (Some(0), Some(0)));
    assert_eq!(spend(replay::<Gemini>("gemini", "edit", worker)), (None, Some(3750)));
    assert_eq!(spend(replay::<Gemini>("gemini", "acp", worker)), (None, Some(2500)));
    assert_eq!(spend(replay::<OpenCode>("opencode", "worker", worker)), (Some(1500), Some(5000)));
    assert_eq!(spend(replay::<OpenCode>("opencode", "acp", worker)).0, Some(1125));
}

#[test]
fn a_limit_says_when_it_ends_and_a_failure_why() {
    let limited = replay::<Claude>("claude", "usage-limit-subscription", Role::Worker);
    assert_eq!(limited.resets_at, Some(Timestamp::from_millis(1_798_223_442_000)));
    for (turn, why) in [
        (replay::<Claude>("claude", "http-401", Role::Worker), "Run `claude auth login`"),
        (replay::<Claude>("claude", "root-bypass-refused", Role::Worker), "cannot be used with root"),
        (replay::<Claude>("claude", "schema-never-called", Role::Evaluator), "did not end with a JSON object"),
        (replay::<Codex>("codex", "schema-not-validated", Role::Evaluator), "did not end with a JSON object"),
        (replay::<Codex>("codex", "home-read-only", Role::Worker), "failed to initialize"),
        (replay::<Gemini>("gemini", "home-read-only", Role::Worker), "EROFS"),
        (replay::<Gemini>("gemini", "untrusted-folder", Role::Worker), "trusted"),
        (replay::<OpenCode>("opencode", "home-read-only", Role::Worker), "EROFS"),
        (replay::<OpenCode>("opencode", "usage-limit", Role::Worker), "mock 429"),
    ] {
        assert!(turn.problem.as_ref().is_some_and(|problem| problem.contains(why)), "{turn:?}");
    }
}
