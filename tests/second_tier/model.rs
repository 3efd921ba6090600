//! A scripted stand-in for the Anthropic API, on loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub(crate) enum Turn {
    Tool(&'static str, Value),
    Say(&'static str),
    Unauthorised,
}

pub(crate) struct Model {
    pub(crate) address: SocketAddr,
    requests: Arc<Mutex<Vec<Value>>>,
}

impl Model {
    /// Answers each request with the next turn, and then with the last one for ever.
    pub(crate) fn start(script: Vec<Turn>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let requests = model.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Ok(request) = read_json(&stream) else { continue };
                let mut requests = requests.lock().unwrap();
                let response = respond(&script[requests.len().min(script.len() - 1)], &request, requests.len());
                requests.push(request);
                let _ = stream.write_all(response.as_bytes());
            }
        });
        model
    }

    pub(crate) fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_json(stream: &TcpStream) -> io::Result<Value> {
    let mut reader = BufReader::new(stream);
    let headers = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length = headers.filter_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok()).last();
    Ok(serde_json::from_reader(reader.take(length.unwrap_or(0)))?)
}

fn respond(turn: &Turn, request: &Value, number: usize) -> String {
    let http = |status: &str, kind: &str, body: &str| {
        let length = body.len();
        format!(
            "HTTP/1.1 {status}\r\ncontent-type: {kind}\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n{body}"
        )
    };
    let (block, delta, stop_reason) = match turn {
        Turn::Tool(name, input) => (
            json!({"type": "tool_use", "id": format!("toolu_{number}"), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        Turn::Say(text) => {
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn")
        }
        Turn::Unauthorised => {
            let error = json!({"type": "error", "error": {"type": "authentication_error", "message": "bad key"}});
            return http("401 Unauthorized", "application/json", &error.to_string());
        }
    };
    let message = json!({
        "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": request["model"],
        "content": [], "stop_reason": null, "usage": {"input_tokens": 1000, "output_tokens": 1},
    });
    let frames = [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 50}}),
        json!({"type": "message_stop"}),
    ];
    let frames = frames.map(|frame| format!("event: {}\ndata: {frame}\n\n", frame["type"].as_str().unwrap()));
    http("200 OK", "text/event-stream", &frames.concat())
}
