//! The operations as routes.

use std::collections::HashMap;

use axum::body::{Body, Bytes};
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde_json::{Map, Value};
use superloop_protocol::Source;

use crate::app::Caller;
use crate::error::{Error, Result};
use crate::operations::{OPERATIONS, Operation};

pub(crate) const LARGEST_BODY: usize = 1024 * 1024;

type Fields = HashMap<String, String>;
pub(crate) type InPath = std::result::Result<Path<Fields>, PathRejection>;
pub(crate) type InQuery = std::result::Result<Query<Fields>, QueryRejection>;

pub(crate) fn routes() -> Router {
    OPERATIONS.iter().fold(Router::new(), |router, operation: &'static Operation| {
        let schema = operation.input_schema();
        let handler = async move |Extension(caller): Extension<Caller>, path: InPath, query: InQuery, body: Body| {
            caller.needs(operation.scope)?;
            let mut input = if operation.method == "GET" { Map::new() } else { object_in(&read(body).await?)? };
            input.extend(fields(&schema, path, query)?);
            operation.call(&caller, input.into()).await.map(Json)
        };
        router.route(operation.path, if operation.method == "GET" { get(handler) } else { post(handler) })
    })
}

pub(crate) async fn read(body: Body) -> Result<Bytes> {
    axum::body::to_bytes(body, LARGEST_BODY).await.map_err(|_| Error::new("too-large", "a body may have at most 1 MiB"))
}

fn object_in(body: &[u8]) -> Result<Map<String, Value>> {
    if body.trim_ascii().is_empty() {
        return Ok(Map::new());
    }
    match Source::from_bytes("body.json", body).and_then(|source| source.value()).map_err(Error::invalid)? {
        Value::Object(fields) => Ok(fields),
        _ => Err(Error::invalid("the body must be a JSON object")),
    }
}

/// A URL has only text, so the input's `schema` says which of its fields are numbers.
pub(crate) fn fields(schema: &Value, path: InPath, query: InQuery) -> Result<Map<String, Value>> {
    let path = match path {
        Err(PathRejection::MissingPathParams(_)) => Fields::new(),
        path => path.map_err(Error::invalid)?.0,
    };
    let field = |(name, text): (String, String)| {
        let is_number = schema["properties"][&name]["type"].to_string().contains("integer");
        (name, text.parse::<u64>().ok().filter(|_| is_number).map_or(Value::String(text), Value::from))
    };
    Ok(query.map_err(Error::invalid)?.0.into_iter().chain(path).map(field).collect())
}
