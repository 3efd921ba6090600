//! One task of an A2A 1.0 agent, over JSON-RPC.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use superloop_protocol::{WorkerReply, to_value};
use ureq::http::Uri;

use super::WorkOrder;
use super::peer::{Answered, Failure, Peer};
use crate::sys::cancel::Cancel;
use crate::sys::file_store::new_id;

const VERSION: [(&str, &str); 1] = [("a2a-version", "1.0")];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Card {
    supported_interfaces: Vec<Interface>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Interface {
    url: String,
    protocol_binding: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Sent {
    Task(Task),
    Message(Parts),
}

#[derive(Deserialize)]
struct Task {
    id: String,
    status: Status,
    #[serde(default)]
    artifacts: Vec<Parts>,
}

#[derive(Deserialize)]
struct Status {
    state: String,
    message: Option<Parts>,
}

/// A message or an artifact.
#[derive(Deserialize)]
struct Parts {
    parts: Vec<Part>,
}

#[derive(Deserialize)]
struct Part {
    text: Option<String>,
    data: Option<Value>,
}

fn typed<T: DeserializeOwned>(json: &str) -> Answered<T> {
    serde_json::from_str(json).map_err(|error| Failure::of_protocol(format!("it does not speak A2A 1.0: {error}")))
}

/// Any data comes last, where a reply is looked for.
fn text_of(messages: impl IntoIterator<Item = Parts>) -> String {
    let (texts, data): (Vec<_>, Vec<_>) =
        messages.into_iter().flat_map(|message| message.parts).map(|part| (part.text, part.data)).unzip();
    texts
        .into_iter()
        .flatten()
        .chain(data.into_iter().flatten().map(|data| data.to_string()))
        .collect::<Vec<_>>()
        .join("\n")
}

pub(super) fn ask(peer: &Peer, order: &WorkOrder, abandoned: &Cancel) -> Answered<String> {
    let address = |url: String| url.parse::<Uri>().map_err(|_| Failure::of_protocol(format!("invalid URL: {url}")));
    let card = address(format!("{}/.well-known/agent-card.json", peer.url.to_string().trim_end_matches('/')))?;
    let Card { supported_interfaces } = typed(&peer.send("GET", &card, &VERSION, String::new())?.body)?;
    let interface = supported_interfaces.into_iter().find(|interface| interface.protocol_binding == "JSONRPC");
    let url = address(interface.ok_or_else(|| Failure::of_protocol("its card offers no JSON-RPC"))?.url)?;
    let call = |method, params| peer.call(&url, &VERSION, method, params).map(|(result, _)| result.to_string());

    let parts = json!([{ "text": order.brief }, { "data": order }]);
    let message = json!({ "messageId": new_id(), "role": "ROLE_USER", "parts": parts });
    let mut task = match typed(&call(
        "SendMessage",
        json!({ "message": message, "configuration": { "returnImmediately": true } }),
    )?)? {
        Sent::Message(message) => return Ok(text_of([message])),
        Sent::Task(task) => task,
    };
    while ["TASK_STATE_SUBMITTED", "TASK_STATE_WORKING"].contains(&task.status.state.as_str()) {
        if !abandoned.sleep(Duration::from_millis(500)) {
            return call("CancelTask", json!({ "id": task.id }));
        }
        task = typed(&call("GetTask", json!({ "id": task.id }))?)?;
    }
    let Task { status: Status { state, message }, artifacts, .. } = task;
    match state.as_str() {
        "TASK_STATE_COMPLETED" => Ok(text_of(message.into_iter().chain(artifacts))),
        "TASK_STATE_INPUT_REQUIRED" => Ok(to_value(&WorkerReply::blocked(text_of(message))).to_string()),
        _ => Err(Failure::of_work(format!("its task ended in {state}: {}", text_of(message)))),
    }
}
