//! One call of a tool, over Streamable HTTP.

use serde::Deserialize;
use serde_json::{Value, json};

use super::WorkOrder;
use super::peer::{Answered, Failure, Peer};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Outcome {
    content: Vec<Content>,
    is_error: bool,
    structured_content: Option<Value>,
}

#[derive(Deserialize)]
struct Content {
    text: Option<String>,
}

pub(super) fn ask(peer: &Peer, tool: &str, order: &WorkOrder) -> Answered<String> {
    let client = json!({ "name": "superloop", "version": env!("CARGO_PKG_VERSION") });
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
    let (welcome, headers) = peer.call(&peer.url, &[], "initialize", hello)?;
    let session = headers.get("mcp-session-id").and_then(|id| id.to_str().ok());
    let headers = [("mcp-protocol-version", welcome["protocolVersion"].as_str()), ("mcp-session-id", session)];
    let headers: Vec<_> = headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    peer.post(&peer.url, &headers, &json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))?;
    let called = peer.call(&peer.url, &headers, "tools/call", json!({ "name": tool, "arguments": order }));
    let _may_be_unsupported = session.map(|_| peer.send("DELETE", &peer.url, &headers, String::new()));

    let Outcome { content, is_error, structured_content } = serde_json::from_value(called?.0).unwrap_or_default();
    let text = content.into_iter().filter_map(|content| content.text).collect::<Vec<_>>().join("\n");
    match structured_content {
        _ if is_error => Err(Failure::of_work(text)),
        Some(object) if text.is_empty() => Ok(object.to_string()),
        _ => Ok(text),
    }
}
