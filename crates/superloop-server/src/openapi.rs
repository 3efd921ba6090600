//! The OpenAPI document, from the operations and their types.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
use superloop_protocol::Event;

use crate::error::Failure;
use crate::events::STREAM;
use crate::operations::{OPERATIONS, Operation};
use crate::tokens::Scope;

pub(crate) fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .for_serialize()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let failure = answer(
        "It was not done. The error's `code` is stable.",
        "application/json",
        json!(generator.subschema_for::<Failure>()),
    );
    let described = |id: &str, description: &str, scope: Scope, success: Value| json!({ "operationId": id, "description": description, "security": [{ "token": [scope] }], "responses": { "200": success, "default": failure } });

    let mut paths = json!({});
    for operation @ Operation { name, method, path, scope, description, .. } in OPERATIONS.iter() {
        let entry = &mut paths[path][method.to_lowercase()];
        *entry = described(
            name,
            description,
            *scope,
            answer("Done.", "application/json", json!((operation.output)(&mut generator))),
        );
        describe_input(operation, entry);
    }
    generator.subschema_for::<Event>();
    let events =
        answer("Each has an `Event` as its data, and that one's `sequence` as its id.", "text/event-stream", json!({}));
    let mut stream = described(
        "stream_events",
        "Follow a loop's events, from the first or from the one after `Last-Event-ID`.",
        Scope::Read,
        events,
    );
    stream["parameters"] = json!([
        { "name": "id", "in": "path", "required": true, "schema": { "type": "string" } },
        { "name": "Last-Event-ID", "in": "header", "schema": { "type": "integer", "minimum": 0 } },
    ]);
    paths[STREAM]["get"] = stream;
    paths["/metrics"]["get"] = described(
        "get_metrics",
        "Get the metrics, for Prometheus.",
        Scope::Read,
        answer("Done.", "text/plain", json!({})),
    );
    paths["/health"]["get"] = json!({ "operationId": "get_health", "responses": { "200": answer("It is up.", "application/json", json!({})), "default": failure } });
    json!({
        "openapi": "3.1.0",
        "info": { "title": "SuperLoop", "version": env!("CARGO_PKG_VERSION") },
        "paths": paths,
        "components": { "schemas": generator.take_definitions(true), "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } } },
    })
}

fn answer(description: &str, kind: &str, schema: Value) -> Value {
    json!({ "description": description, "content": { kind: { "schema": schema } } })
}

fn describe_input(operation: &Operation, entry: &mut Value) {
    let (mut schema, is_get) = (operation.input_schema(), operation.method == "GET");
    let is_in_path = |name: &str| operation.path.contains(&format!("{{{name}}}"));
    let fields = schema["properties"].as_object().cloned().unwrap_or_default().into_iter();
    let (parameters, body): (Vec<_>, Vec<_>) = fields.partition(|(name, _)| is_get || is_in_path(name));
    let parameter = |(name, mut schema): (String, Value)| {
        // A parameter is left out, and never null.
        schema["type"] = schema["type"].get(0).unwrap_or(&schema["type"]).clone();
        json!({ "in": if is_in_path(&name) { "path" } else { "query" }, "required": is_in_path(&name), "name": name, "schema": schema })
    };
    entry["parameters"] = parameters.into_iter().map(parameter).collect();
    if !is_get {
        let required: Vec<_> = schema["required"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|name| !name.as_str().is_some_and(is_in_path))
            .cloned()
            .collect();
        entry["requestBody"] = json!({ "required": !required.is_empty() });
        (schema["properties"], schema["required"]) = (body.into_iter().collect(), required.into());
        entry["requestBody"]["content"]["application/json"]["schema"] = schema;
    }
}
