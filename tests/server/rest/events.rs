//! Server-sent events and webhooks.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use super::{PATIENT, journal, release};
use crate::support::env::{FIX, IS_42, TestEnv};
use crate::support::server::{Server, job, token};

/// The events of `job` after a number, each of which must have its own number as its id.
fn subscribe(server: &Server, token: &str, after: usize) -> impl Iterator<Item = Value> + use<> {
    let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let request = client.get(format!("{}/v1/loops/job/stream", server.url));
    let request = request.header("authorization", format!("Bearer {token}")).header("last-event-id", after);
    let mut lines = BufReader::new(request.call().unwrap().into_body().into_reader()).lines().map_while(Result::ok);
    std::iter::from_fn(move || {
        let id = lines.find_map(|line| line.strip_prefix("id: ").map(String::from))?;
        let event: Value = serde_json::from_str(lines.next()?.strip_prefix("data: ")?).unwrap();
        assert_eq!(event["sequence"].to_string(), id);
        Some(event)
    })
}

fn to_the_stop(mut events: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut seen = vec![events.next().unwrap()];
    while seen.last().unwrap()["type"] != "stopped" {
        seen.push(events.next().unwrap());
    }
    seen
}

#[test]
fn a_stream_goes_on_after_any_event_with_no_gap_across_a_restart() {
    let env = TestEnv::repository();
    let run = env.start(IS_42, PATIENT, &[]);
    env.await_note("turns");
    let server = Server::start(&env, FIX, &[]);
    let mut seen: Vec<_> = subscribe(&server, &server.owner, 0).take(3).collect();
    drop(server);
    let server = Server::start(&env, FIX, &[]);
    let rest = subscribe(&server, &server.owner, seen.len());
    release(&env);
    seen.extend(to_the_stop(rest));
    assert!(run.wait_with_output().unwrap().status.success());
    assert_eq!(seen, journal(&env));
    for (after, next) in seen.iter().enumerate() {
        assert_eq!(subscribe(&server, &server.owner, after).next().as_ref(), Some(next));
    }
}

#[test]
fn a_stalled_subscriber_holds_up_neither_the_run_nor_99_others() {
    let env = TestEnv::repository();
    let server = Server::start(&env, PATIENT, &[]);
    server.ok("POST /v1/loops", job());
    env.await_note("turns");
    let stalled = subscribe(&server, &server.owner, 0);
    let others: Vec<_> = (0..99).map(|_| subscribe(&server, &server.owner, 0)).collect();
    server.await_metric("superloop_subscribers 100");
    // Far more than a connection holds.
    for _ in 0..200 {
        server.act("guide", json!({ "text": "x".repeat(4000) }));
    }
    release(&env);
    server.stops("job", "proven");
    let journal = journal(&env);
    for events in others.into_iter().step_by(33).chain([stalled]) {
        assert!(to_the_stop(events) == journal);
    }
    for sample in ["superloop_loops{outcome=\"proven\"} 1", "superloop_attempts 1", "superloop_subscribers 0"] {
        server.await_metric(sample);
    }
}

#[test]
fn a_stream_ends_with_its_token() {
    let env = TestEnv::repository();
    env.run(IS_42, FIX, &[]).exits(0);
    let server = Server::start(&env, FIX, &[]);
    let events = subscribe(&server, &token(&env, "guest", "read"), journal(&env).len());
    env.loopctl(&["token", "revoke", "guest"]).exits(0);
    assert_eq!(events.count(), 0);
}

/// The next message's id and type. It is answered with this status.
fn receive(listener: &TcpListener, status: u16) -> (String, Value) {
    let mut stream = BufReader::<TcpStream>::new(listener.accept().unwrap().0);
    let head: Vec<_> = stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap().to_owned();
    let body: Value =
        serde_json::from_reader(stream.by_ref().take(header("content-length: ").parse().unwrap())).unwrap();
    write!(stream.get_mut(), "HTTP/1.1 {status} X\r\ncontent-length: 0\r\n\r\n").unwrap();
    (header("webhook-id: "), body["type"].clone())
}

#[test]
fn a_webhook_is_tried_again_and_told_what_happened_while_no_server_ran() {
    let (mut env, listener) = (TestEnv::repository(), TcpListener::bind("127.0.0.1:0").unwrap());
    let flags = ["--webhook", &format!("http://{}/hook", listener.local_addr().unwrap())];
    env.loopctl(&[&["serve", "--listen", "127.0.0.1:0"], &flags[..]].concat())
        .exits(1)
        .says("SUPERLOOP_WEBHOOK_SECRET");
    env.set("SUPERLOOP_WEBHOOK_SECRET", format!("whsec_{}", "dGVzdCBr".repeat(4)));
    let server = Server::start(&env, FIX, &flags);
    server.get("/v1/session");
    drop(server);
    env.run(IS_42, FIX, &[]).exits(0);

    let server = Server::start(&env, FIX, &flags);
    let first = receive(&listener, 503);
    assert_eq!((&first.1, &receive(&listener, 200)), (&json!("created"), &first));
    let second = receive(&listener, 302);
    server.signal(&env, "TERM");
    let _server = Server::start(&env, FIX, &flags);
    assert_eq!(receive(&listener, 200), second);
    assert!(std::iter::repeat_with(|| receive(&listener, 200).1).take(5).any(|kind| kind == "stopped"));
}
