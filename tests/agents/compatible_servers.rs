//! The built-in agent against the dialects of OpenAI-compatible servers, as their documentation gives them.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use super::builtin::{project, run};
use crate::support::env::FIX;
use crate::support::model::{Model, Step};

fn choice(message: Value, finish_reason: &str) -> Step {
    Step::Raw(200, json!({ "choices": [{ "message": message, "finish_reason": finish_reason }] }))
}

fn shell(arguments: &str) -> Value {
    json!([{ "id": "one", "type": "function", "function": { "name": "shell", "arguments": arguments } }])
}

#[test]
fn thoughts_are_sent_back_and_a_list_of_chunks_is_read_as_text() {
    let calls = shell(&json!({ "command": FIX }).to_string());
    let thinking = json!({ "role": "assistant", "content": "", "reasoning_content": "Hmm.", "tool_calls": calls });
    let chunks = json!([{ "type": "thinking", "thinking": [{ "type": "text", "text": "Hidden" }] }, { "type": "text", "text": "All set." }]);
    let (env, model) = project(vec![
        choice(thinking, "tool_calls"),
        choice(json!({ "role": "assistant", "content": chunks }), "stop"),
    ]);
    env.write("AGENTS.md", "Indent with otters.");
    assert_eq!(run(&env, &[]).exits(0).json()["assurance"]["claimed"], json!(["main: All set."]));
    assert_eq!(model.requests()[1].body["messages"][1]["reasoning_content"], "Hmm.");
    assert!(model.requests()[0].has("Indent with otters."));
}

#[test]
fn an_error_inside_a_200_costs_no_attempt() {
    let limit = json!({ "code": 429, "message": "Rate limited upstream" });
    let midway = json!({ "choices": [{ "message": { "role": "assistant", "content": "I" }, "finish_reason": "error", "error": limit }] });
    let (env, _model) = project(vec![
        Step::Shell("true"),
        Step::Raw(200, json!({ "error": limit })),
        Step::Raw(200, midway),
        Step::Shell(FIX),
        Step::Say("Done."),
    ]);
    run(&env, &["--max-iterations", "1"]).exits(0);

    let (env, _model) = project(vec![Step::Raw(200, json!({ "error": { "code": 402, "message": "Add credits" } }))]);
    assert_eq!(run(&env, &[]).says("has no credit left").says("Add credits").json()["iterations"], 0);
}

#[test]
fn a_message_that_was_cut_off_or_filtered_is_not_the_end_of_the_work() {
    let cut =
        choice(json!({ "role": "assistant", "content": null, "tool_calls": shell("{\"command\": \"ec") }), "length");
    let (env, model) = project(vec![cut.clone(), Step::Shell(FIX), Step::Say("Done.")]);
    run(&env, &["--max-iterations", "1"]).exits(0);
    assert!(model.requests()[1].has("was cut off") && model.requests()[1].body["messages"][1]["tool_calls"].is_null());

    for (step, says) in
        [(cut, "length limit"), (choice(json!({ "role": "assistant" }), "content_filter"), "content filter")]
    {
        run(&project(vec![step]).0, &["--max-iterations", "1"]).exits(2).says(says);
    }
}

#[test]
fn a_small_context_holds_any_number_of_large_reads() {
    let model = Model::answering(|request, _| {
        let results = request.body["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "tool").count();
        match results {
            _ if request.body.to_string().len() > 40_000 => {
                Step::Raw(400, json!({ "error": { "message": "This model's maximum context length is 8192 tokens" } }))
            }
            0..12 => Step::Read("large"),
            12 => Step::Shell(FIX),
            _ => Step::Say("Done."),
        }
    });
    let (mut env, _unused) = project(Vec::new());
    env.set("LLM_BASE_URL", format!("http://{}/v1", model.address));
    env.write("large", "A line of some length.\n".repeat(2000));
    run(&env, &["--max-iterations", "1"]).exits(0);
    assert!(model.requests()[model.requests().len() - 2].has("A line of some length."));
}

#[test]
fn a_proxy_is_used_for_any_host_but_loopback() {
    let (mut env, model) = project(vec![Step::Shell(FIX), Step::Say("Done."), Step::Shell(FIX), Step::Say("Done.")]);
    let (proxy, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), model.address);
    env.set("HTTPS_PROXY", "http://127.0.0.1:1");
    env.set("HTTP_PROXY", format!("http://{}", proxy.local_addr().unwrap()));
    let (sender, asked) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut client in proxy.incoming().flatten() {
            let head = BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            sender.send(Vec::from_iter(head).remove(0)).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let mut server = TcpStream::connect(target).unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            let _ = std::io::copy(&mut server, &mut client);
        }
    });
    run(&env, &[]).exits(0);
    assert!(asked.try_recv().is_err());

    env.set("LLM_BASE_URL", "http://model.invalid/v1");
    run(&env, &["--name", "far"]).exits(0);
    assert_eq!(asked.recv().unwrap(), "CONNECT model.invalid:80 HTTP/1.1");
}
