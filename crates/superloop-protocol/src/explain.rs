//! Words a schema violation so that it says what is allowed.

use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Violation};
use serde_json::Value;

use crate::Problem;

pub(crate) fn explain(error: &ValidationError<'_>, schema: &Value) -> Vec<Problem> {
    let pointer = error.instance_path().to_string();
    let found = describe(error.instance());
    let allowed_keys = || {
        let location = error.schema_path().to_string();
        let object = location.rsplit_once('/').and_then(|(object, _)| schema.pointer(object));
        let keys = object.and_then(|object| object["properties"].as_object());
        keys.into_iter().flat_map(|keys| keys.keys().map(String::as_str)).collect::<Vec<_>>()
    };
    let message = match error.kind() {
        Violation::AdditionalProperties { unexpected } => {
            let allowed = allowed_keys();
            let unknown = |key: &String| {
                let step = key.replace('~', "~0").replace('/', "~1");
                let message = match allowed.is_empty() {
                    true => "is no valid name; use 2 to 64 of a-z, 0-9 and `-`, starting with a letter".into(),
                    false => format!("unknown key{}", offer(key, &allowed)),
                };
                Problem::new(format!("{pointer}/{step}"), message)
            };
            return unexpected.iter().map(unknown).collect();
        }
        _ if !allowed_words(error).is_empty() => {
            let given = error.instance().as_str().unwrap_or_default();
            format!("{found} is not allowed{}", offer(given, &allowed_words(error)))
        }
        // Any other union in the protocol is "this or null"; the first branch is the informative one.
        Violation::AnyOf { context } | Violation::OneOfNotValid { context } if !context.is_empty() => {
            return context[0].iter().flat_map(|error| explain(error, schema)).collect();
        }
        Violation::Required { property } => {
            format!("the key `{}` is missing", property.as_str().unwrap_or_default())
        }
        Violation::Type { kind: TypeKind::Single(expected) } => match expected.as_str() {
            "string" if error.instance().is_null() => "expected text, found nothing".to_owned(),
            "string" => format!("expected text, found {found}; put it in quotes"),
            "array" => format!("expected a list such as [one, two], found {found}"),
            "object" => format!("expected keys and values ({}), found {found}", allowed_keys().join(", ")),
            other => format!("expected a value of type {other}, found {found}"),
        },
        Violation::Pattern { pattern } if pattern == r"\S" => "must not be blank".to_owned(),
        Violation::Pattern { pattern } if pattern == crate::time::PATTERN => {
            format!("{found} is not a UTC time such as 2026-01-31T09:30:00Z")
        }
        Violation::Pattern { pattern } => format!("{found} must match {pattern}"),
        _ => error.masked_with(found).to_string(),
    };
    vec![Problem::new(pointer, message)]
}

/// The words that may stand where the error is. The schema of an enum with documented variants spreads them over a union.
fn allowed_words<'a>(error: &'a ValidationError<'_>) -> Vec<&'a str> {
    match error.kind() {
        Violation::Enum { options } => options.as_array().into_iter().flatten().filter_map(Value::as_str).collect(),
        Violation::AnyOf { context } | Violation::OneOfNotValid { context } => {
            let here = context.iter().flatten().filter(|inner| inner.instance_path() == error.instance_path());
            let words = here.flat_map(|inner| match inner.kind() {
                Violation::Constant { expected_value } => Vec::from_iter(expected_value.as_str()),
                _ => allowed_words(inner),
            });
            words.collect()
        }
        _ => Vec::new(),
    }
}

/// A document of another kind or version breaks the schema in many ways, and fixing them would be
/// the wrong advice.
pub(crate) fn other_document(document: &Value, schema: &str) -> Option<Problem> {
    let kinds = [("Loop", "loop"), ("LoopProposal", "proposal"), ("LoopProposalDecision", "proposal-decision")];
    if let Some((kind, own)) = kinds.into_iter().find(|(kind, own)| document["kind"] == *kind && *own != schema) {
        let message =
            format!("this is a {kind}, where a `{schema}` document is needed; `loopctl check {own}` checks it");
        return Some(Problem::new("/kind", message));
    }
    let version = document["apiVersion"].as_str().filter(|version| version.ends_with("/v1"))?;
    let message = format!(
        "{version:?} cannot be upgraded in place, since its version and paths were part of what was approved. \
         Keep the old loop as a record. Copy its contract or proposal, set `apiVersion: superloop/v2`, move its \
         persistence under .superloop/loops/NAME/, have it approved again (`loopctl proposal revise`, `decide`, \
         `compile`) and start it with `loopctl init NAME --from FILE`. Earlier passes do not carry over"
    );
    Some(Problem::new("/apiVersion", message))
}

fn offer(given: &str, allowed: &[&str]) -> String {
    let closeness = |word: &str| strsim::jaro(&given.to_lowercase(), &word.to_lowercase());
    let closest = allowed.iter().max_by(|a, b| closeness(a).total_cmp(&closeness(b)));
    match closest.filter(|word| closeness(word) > 0.8) {
        Some(word) => format!("; did you mean `{word}`? Allowed: {}", allowed.join(", ")),
        None => format!(". Allowed: {}", allowed.join(", ")),
    }
}

fn describe(value: &Value) -> String {
    match value {
        Value::Null => "nothing".to_owned(),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "keys and values".to_owned(),
        scalar => format!("{:.80}", scalar.to_string()),
    }
}
