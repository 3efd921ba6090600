//! One call of a tool, over Streamable HTTP.

use serde::Deserialize;
use serde_json::{Value, json};
use superloop_protocol::ProviderError;
use ureq::http::HeaderMap;

use super::WorkOrder;
use super::peer::{Answered, Failure, Peer};

/// The last revision that has sessions, and the first that has none.
const WITH_SESSIONS: &str = "2025-11-25";
const STATELESS: &str = "2026-07-28";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    content: Vec<Content>,
    is_error: Option<bool>,
    structured_content: Option<Value>,
}

#[derive(Deserialize)]
struct Content {
    text: Option<String>,
}

pub(super) fn ask(peer: &Peer, tool: &str, order: &WorkOrder) -> Answered<String> {
    let client = json!({ "name": "superloop", "version": env!("CARGO_PKG_VERSION") });
    let hello = json!({ "protocolVersion": WITH_SESSIONS, "capabilities": {}, "clientInfo": client });
    let call = json!({ "name": tool, "arguments": order });
    let result = match peer.call(&peer.url, &[], "initialize", hello) {
        Ok((welcome, headers)) => call_in_session(peer, &welcome, &headers, call)?,
        Err(Failure { provider_error: Some(ProviderError::Broken), .. }) => call_stateless(peer, tool, client, call)?,
        Err(failure) => return Err(failure),
    };
    answer_in(result)
}

fn call_in_session(peer: &Peer, welcome: &Value, headers: &HeaderMap, call: Value) -> Answered<Value> {
    let session = headers.get("mcp-session-id").and_then(|id| id.to_str().ok());
    let headers = [("mcp-protocol-version", welcome["protocolVersion"].as_str()), ("mcp-session-id", session)];
    let headers: Vec<_> = headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    peer.post(&peer.url, &headers, &json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))?;
    let called = peer.call(&peer.url, &headers, "tools/call", call);
    let _may_be_unsupported = session.map(|_| peer.send("DELETE", &peer.url, &headers, String::new()));
    Ok(called?.0)
}

fn call_stateless(peer: &Peer, tool: &str, client: Value, mut call: Value) -> Answered<Value> {
    call["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": STATELESS,
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": client,
    });
    let headers = [("mcp-protocol-version", STATELESS), ("mcp-method", "tools/call"), ("mcp-name", tool)];
    Ok(peer.call(&peer.url, &headers, "tools/call", call)?.0)
}

fn answer_in(result: Value) -> Answered<String> {
    if let Some(kind) = result.get("resultType").filter(|kind| *kind != "complete") {
        return Err(Failure::of_protocol(format!("its result is of the type {kind}, and only a complete one will do")));
    }
    let malformed = |error| Failure::of_protocol(format!("its result is malformed: {error}"));
    let Outcome { content, is_error, structured_content } = serde_json::from_value(result).map_err(malformed)?;
    let text = content.into_iter().filter_map(|content| content.text).collect::<Vec<_>>().join("\n");
    match structured_content {
        _ if is_error == Some(true) => Err(Failure::of_work(text)),
        Some(object) if text.is_empty() => Ok(object.to_string()),
        _ => Ok(text),
    }
}
