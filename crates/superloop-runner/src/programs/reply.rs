//! How an agent is asked for its reply, and how that is read.

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use superloop_core::Clock;
use superloop_protocol::{
    Document, EvaluatorReply, Kind, Opinion, PlannerReply, Problem, ProviderError, Reply, Role, Source, Spend,
    Timestamp, Turn, WorkerReply,
};

use crate::sys::file_store::SystemClock;

/// A longer reply is malformed.
pub(crate) const REPLY_LIMIT: usize = 1024 * 1024;
/// A reset that is further off is not believed.
const LONGEST_WAIT_S: f64 = 31.0 * 24.0 * 3600.0;
/// The usage fields, which a program may report but a model cannot know.
const SPEND: [&str; 2] = ["costUsd", "tokens"];

/// The outline fields that only the user can set, and a planner cannot.
const USERS_OWN: [&str; 15] = [
    "background",
    "issue",
    "impact",
    "verifyHidden",
    "hide",
    "allowEdit",
    "knownFailures",
    "experimentSeconds",
    "requireSandbox",
    "offline",
    "signers",
    "recur",
    "recipes",
    "providers",
    "sideEffects",
];

/// The schema of what an agent in this role may reply.
pub(crate) fn schema(role: Role) -> Value {
    let whole = match role {
        Role::Planner => PlannerReply::SCHEMA,
        Role::Evaluator => EvaluatorReply::SCHEMA,
        _ => WorkerReply::SCHEMA,
    };
    let mut schema: Value = serde_json::from_str(whole).unwrap_or_default();
    forget(&mut schema["properties"], &USERS_OWN);
    // Dropping a definition may leave another one unused.
    loop {
        let text = schema.to_string();
        let is_unused = |name: &&String| !text.contains(&format!("\"#/$defs/{name}\""));
        let Some(unused) = entries(&schema["$defs"]).map(|(name, _)| name).find(is_unused).cloned() else { break };
        forget(&mut schema["$defs"], &[&unused]);
    }
    schema
}

/// Returns the reply's schema without `$schema`, whose version Claude Code rejects.
pub(crate) fn schema_for_model(role: Role) -> Value {
    let mut schema = schema(role);
    forget(&mut schema, &["$schema"]);
    forget(&mut schema["properties"], &SPEND);
    // A planner's brief explains each key.
    if role == Role::Planner {
        drop_descriptions(&mut schema);
    }
    schema
}

fn drop_descriptions(schema: &mut Value) {
    if let Value::Object(fields) = schema {
        fields.retain(|name, field| !(name == "description" && field.is_string()));
        fields.values_mut().for_each(drop_descriptions);
    }
}

/// The same, as OpenAI's strict mode wants it: few keywords, and every field required but nullable.
pub(crate) fn strict(schema: &Value) -> Value {
    if let Some(target) = schema.get("$ref") {
        return json!({ "$ref": target });
    }
    let is_required = |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
    let mut result = json!({});
    for (keyword, value) in entries(schema) {
        match keyword.as_str() {
            "type" | "enum" | "description" => result[keyword] = value.clone(),
            "items" => result[keyword] = strict(value),
            "$defs" => result[keyword] = entries(value).map(|(name, inner)| (name, strict(inner))).collect(),
            "properties" => {
                let field = |(name, inner): (&String, _)| match is_required(name) {
                    true => (name.clone(), strict(inner)),
                    false => (name.clone(), json!({ "anyOf": [strict(inner), { "type": "null" }] })),
                };
                result[keyword] = entries(value).map(field).collect();
                result["required"] = entries(value).map(|(name, _)| name.as_str()).collect();
                result["additionalProperties"] = false.into();
            }
            _ => {}
        }
    }
    result
}

/// The brief, and how a model is to end its turn.
pub(crate) fn prompt(brief: &str, role: Role) -> String {
    let form = match role {
        Role::Worker => r#": `{"status": "done" or "blocked", "summary": "...", "commitMessage": "..."}`. Add `notes` if later Parts need to know something, `cause` if you found why the last attempt failed, `disputes` if a failing test is wrong, and `case` if a diagnosis is asked for."#.to_owned(),
        _ => format!(
            ", or call the tool for structured output if you have one. Its schema:\n\n{}",
            schema_for_model(role)
        ),
    };
    format!("{brief}\n# How to reply\n\nEnd your last message with one JSON object{form}\n")
}

/// Returns the JSON object that ends a message. An object quoted earlier in the message is not a reply.
pub(crate) fn ending(message: &str) -> Option<&str> {
    let text = message.trim_end().trim_end_matches('`').trim_end();
    let candidates = text.match_indices('{').map(|(start, _)| &text[start..]);
    candidates.filter(|text| text.len() <= REPLY_LIMIT).find(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
}

/// A worker's call for a human, which counts even if more words follow it.
pub(crate) fn call_for_help(message: &str) -> Option<&str> {
    let rest = &message[message[..message.rfind(r#""status""#)?].rfind('{')?..];
    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
    (values.next()?.ok()?["status"] == "blocked").then(|| &rest[..values.byte_offset()])
}

/// Who wrote a reply.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Author {
    Program,
    Model,
}

/// Gives the turn its reply or, if that is malformed, the reason why.
pub(crate) fn read(turn: &mut Turn, json: &[u8], author: Author) {
    let parse = |turn: &mut Turn| {
        let source = Source::from_bytes("reply.json", json)?;
        let mut value = source.value()?;
        drop_nulls(&mut value);
        if author == Author::Model {
            forget(&mut value, &SPEND);
        }
        // A bad reply has cost as much as a good one.
        let spend = SPEND.into_iter().filter_map(|name| Some((name, value.get(name)?.clone()))).collect();
        typed::<WorkerReply>(spend).iter().for_each(|reply| charge(turn, &reply.spend));
        if author == Author::Program && value["status"] == "rate-limited" {
            turn.provider_error = Some(ProviderError::Limit);
            turn.resets_at = value["retryAfterSeconds"].as_f64().and_then(reset_after);
            turn.problem = Some(value["summary"].as_str().unwrap_or("it reported a rate limit").to_owned());
            return Ok(None);
        }
        let reply = match turn.seat.role {
            Role::Planner => typed(value).map(|plan| Reply::Planner(Box::new(plan))),
            // A veto stands even if the rest of the reply is invalid. Otherwise a retry could turn it into a pass.
            Role::Evaluator if value["verdict"] == "fail" => {
                let whole = EvaluatorReply::new(Opinion::Fail, value.to_string());
                Ok(Reply::Evaluator(typed(value).unwrap_or(whole)))
            }
            Role::Evaluator => typed(value).map(Reply::Evaluator),
            _ => {
                let reason = value["reason"].as_str().map(str::to_owned);
                typed(value).map(|mut reply: WorkerReply| {
                    reply.summary = reply.summary.or(reason);
                    Reply::Worker(reply)
                })
            }
        };
        reply.map(Some).map_err(|problems| source.reject(problems))
    };
    match parse(turn) {
        Ok(Some(reply)) => accept(turn, reply),
        Ok(None) => {}
        Err(invalid) => drop(turn.problem.get_or_insert(format!("its reply was ignored: {invalid}"))),
    }
}

/// When a limit ends that is said to last this long.
pub(crate) fn reset_after(seconds: f64) -> Option<Timestamp> {
    (0.0..LONGEST_WAIT_S).contains(&seconds).then(|| SystemClock.now().plus_millis((seconds * 1000.0) as i64))
}

pub(crate) fn accept(turn: &mut Turn, reply: Reply) {
    match &reply {
        Reply::Planner(reply) => charge(turn, &reply.spend),
        Reply::Worker(reply) => charge(turn, &reply.spend),
        Reply::Evaluator(reply) => charge(turn, &reply.spend),
        _ => {}
    }
    turn.reply = Some(reply);
}

fn charge(turn: &mut Turn, spend: &Spend) {
    (turn.usd, turn.tokens) = (turn.usd.or(spend.cost_usd), turn.tokens.or(spend.tokens));
}

fn typed<T: Kind>(value: Value) -> Result<T, Vec<Problem>> {
    Document::from_value(value).map(Document::into_inner)
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn forget(value: &mut Value, names: &[&str]) {
    if let Value::Object(fields) = value {
        fields.retain(|name, _| !names.contains(&name.as_str()));
    }
}

/// Null is how a strict schema leaves a field out.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

#[test]
fn a_call_for_help_counts_wherever_it_stands() {
    let call = r#"{"status": "blocked", "reason": "No password"}"#;
    assert_eq!(call_for_help(&format!("I am stuck.\n```json\n{call}\n```\nLet me know.")), Some(call));
    assert_eq!(call_for_help(&format!(r#"I might have said {call}, but {{"status": "done"}} now."#)), None);
    let mut turn = Turn::new(superloop_protocol::Seat::new(Role::Worker, "model"), superloop_protocol::Exit::SUCCESS);
    read(&mut turn, call.as_bytes(), Author::Model);
    assert_eq!(turn.work(), Some(&WorkerReply::blocked("No password")));
}
