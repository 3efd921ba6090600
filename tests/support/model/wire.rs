//! A step of the script as an HTTP response.

use serde_json::{Value, json};

use super::{Request, Step};

#[derive(Clone, Copy, PartialEq)]
enum Agent {
    Claude,
    Codex,
    Gemini,
    OpenCode,
    Copilot,
    Builtin,
}

enum Move {
    Text(String),
    Call(&'static str, Value),
}

fn agent_of(request: &Request) -> Agent {
    match request.path.as_str() {
        path if path.starts_with("/v1/messages") => Agent::Claude,
        path if path.starts_with("/v1/responses") => Agent::Codex,
        path if path.starts_with("/v1beta/") => Agent::Gemini,
        _ if request.has("GitHub Copilot CLI") => Agent::Copilot,
        _ if request.body["stream"] == true => Agent::OpenCode,
        _ => Agent::Builtin,
    }
}

/// Whether an agent asks for its own purposes, such as a title.
pub(super) fn is_aside(request: &Request) -> bool {
    agent_of(request) != Agent::Codex && request.body["tools"].as_array().is_none_or(Vec::is_empty)
}

pub(super) fn respond(step: &Step, request: &Request, number: usize) -> String {
    let (agent, id) = (agent_of(request), format!("call_{number}"));
    let action = match (step, agent) {
        _ if !is_strict(&request.body["text"]["format"]["schema"]) => return refusal(400, None),
        (Step::Refuse(status, seconds), _) => return refusal(*status, *seconds),
        (Step::Raw(status, body), _) => return http(*status, "content-type: application/json", &body.to_string()),
        (Step::Say(text), _) => Move::Text((*text).into()),
        (Step::Answer(answer), Agent::Claude) if request.body["tools"].to_string().contains("StructuredOutput") => {
            Move::Call("StructuredOutput", answer.clone())
        }
        (Step::Answer(answer), _) => Move::Text(format!("Here it is.\n```json\n{answer:#}\n```")),
        (Step::Call(name, input), _) => Move::Call(name, input.clone()),
        _ => tool(step, agent),
    };
    let frames = match agent {
        Agent::Claude => messages(action, &id, &request.body["model"]),
        Agent::Codex => responses(action, &id),
        Agent::Gemini => vec![generate_content(action)],
        Agent::OpenCode | Agent::Copilot => {
            let (delta, reason) = chat_message(action, &id);
            let end = json!({"id": id, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": chat_usage()});
            vec![json!({"id": id, "choices": [{"index": 0, "delta": delta}]}), end]
        }
        Agent::Builtin => {
            let body = json!({"choices": [{"message": chat_message(action, &id).0}], "usage": chat_usage()});
            return http(200, "content-type: application/json", &body.to_string());
        }
    };
    let frame = |frame: &Value| match frame["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {frame}\n\n"),
        None => format!("data: {frame}\n\n"),
    };
    let done = if matches!(agent, Agent::OpenCode | Agent::Copilot) { "data: [DONE]\n\n" } else { "" };
    http(200, "content-type: text/event-stream", &(frames.iter().map(frame).collect::<String>() + done))
}

fn tool(step: &Step, agent: Agent) -> Move {
    let (name, input) = match (step, agent) {
        (Step::Read(path), Agent::Claude) => ("Read", json!({"file_path": path})),
        (Step::Read(path), Agent::Codex) => ("exec_command", json!({"cmd": format!("cat {path}")})),
        (Step::Read(path), Agent::Gemini) => ("read_file", json!({"file_path": path})),
        (Step::Read(path), Agent::OpenCode) => ("read", json!({"filePath": path})),
        (Step::Read(path), Agent::Copilot) => ("view", json!({"path": path})),
        (Step::Read(path), Agent::Builtin) => ("read", json!({"path": path})),
        (Step::Edit(path, old, new), Agent::Claude) => {
            ("Edit", json!({"file_path": path, "old_string": old, "new_string": new}))
        }
        (Step::Edit(path, old, new), Agent::Codex) => (
            "apply_patch",
            json!(format!("*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n")),
        ),
        (Step::Edit(path, old, new), Agent::Gemini) => {
            ("replace", json!({"file_path": path, "old_string": old, "new_string": new, "instruction": "Mend it"}))
        }
        (Step::Edit(path, old, new), Agent::OpenCode) => {
            ("edit", json!({"filePath": path, "oldString": old, "newString": new}))
        }
        (Step::Edit(path, old, new), Agent::Copilot) => ("edit", json!({"path": path, "old_str": old, "new_str": new})),
        (Step::Edit(path, old, new), Agent::Builtin) => ("edit", json!({"path": path, "old": old, "new": new})),
        (Step::Shell(command), Agent::Claude) => ("Bash", json!({"command": command})),
        (Step::Shell(command), Agent::Codex) => ("exec_command", json!({"cmd": command, "login": false})),
        (Step::Shell(command), Agent::Gemini) => ("run_shell_command", json!({"command": command})),
        (Step::Shell(command), Agent::OpenCode | Agent::Copilot) => {
            ("bash", json!({"command": command, "description": "Run it"}))
        }
        (Step::Shell(command), Agent::Builtin) => ("shell", json!({"command": command})),
        _ => unreachable!("the other steps are no tools"),
    };
    Move::Call(name, input)
}

/// OpenAI refuses a strict schema unless every object is closed and requires all of its fields.
fn is_strict(schema: &Value) -> bool {
    match schema {
        Value::Array(items) => items.iter().all(is_strict),
        Value::Object(fields) => {
            let is_whole = |properties: &Value| {
                let names: Vec<_> = properties.as_object().into_iter().flatten().map(|(name, _)| name).collect();
                schema["required"] == json!(names) && schema["additionalProperties"] == false
            };
            fields.get("properties").is_none_or(is_whole) && fields.values().all(is_strict)
        }
        _ => true,
    }
}

fn messages(action: Move, id: &str, model: &Value) -> Vec<Value> {
    let (block, delta, stop_reason) = match action {
        Move::Call(name, input) => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        Move::Text(text) => {
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn")
        }
    };
    let message = json!({
        "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model,
        "content": [], "stop_reason": null, "usage": {"input_tokens": 1000, "output_tokens": 1},
    });
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 50}}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(action: Move, id: &str) -> Vec<Value> {
    let item = match action {
        Move::Text(text) => {
            json!({"type": "message", "role": "assistant", "id": id, "content": [{"type": "output_text", "text": text}]})
        }
        Move::Call(name, Value::String(input)) => {
            json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": input})
        }
        Move::Call(name, input) => {
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()})
        }
    };
    let usage = json!({"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050});
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

fn generate_content(action: Move) -> Value {
    let part = match action {
        Move::Text(text) => json!({"text": text}),
        Move::Call(name, input) => json!({"functionCall": {"name": name, "args": input}}),
    };
    json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 50, "totalTokenCount": 1050},
    })
}

fn chat_message(action: Move, id: &str) -> (Value, &'static str) {
    match action {
        Move::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Move::Call(name, input) => {
            let call = json!({"index": 0, "id": id, "type": "function", "function": {"name": name, "arguments": input.to_string()}});
            (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
        }
    }
}

fn chat_usage() -> Value {
    json!({"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050})
}

fn refusal(status: u16, seconds: Option<u32>) -> String {
    let retry = seconds.map(|seconds| format!("\r\nretry-after: {seconds}")).unwrap_or_default();
    let error =
        json!({"type": "error", "error": {"type": "refusal", "code": status, "message": format!("scripted {status}")}});
    http(status, &format!("content-type: application/json{retry}"), &error.to_string())
}

fn http(status: u16, headers: &str, body: &str) -> String {
    format!(
        "HTTP/1.1 {status} Scripted\r\n{headers}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}",
        body.len()
    )
}
