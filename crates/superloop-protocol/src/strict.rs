//! Reads JSON or YAML into a value that digests as the protocol requires: keys are unique text,
//! and every number is a finite double.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, VariantAccess};
use serde_json::{Map, Number, Value};

use crate::Problem;

pub(crate) fn json(text: &str) -> Result<Value, Problem> {
    let parsed = serde_json::from_str::<Strict>(text);
    parsed.map(|strict| strict.0).map_err(|e| syntax(&e, Some((e.line(), e.column()))))
}

pub(crate) fn yaml(text: &str) -> Result<Value, Problem> {
    let parsed = serde_yaml::from_str::<Strict>(text);
    parsed.map(|strict| strict.0).map_err(|e| syntax(&e, place_of(&e)))
}

/// As JavaScript reads it: of a repeated key, the last counts.
pub(crate) fn lax_json(text: &str) -> Result<Value, Problem> {
    let parsed = serde_json::from_str::<Value>(text);
    parsed.map(|value| to_value(&value)).map_err(|e| syntax(&e, Some((e.line(), e.column()))))
}

/// A protocol type as it would read back from its file, where `5.0` is `5`.
pub fn to_value(typed: &impl serde::Serialize) -> Value {
    let value = serde_json::to_value(typed).and_then(Strict::deserialize);
    value.expect("protocol types have only text keys, and serde writes no number that is not finite").0
}

pub(crate) fn place_of(error: &serde_yaml::Error) -> Option<(usize, usize)> {
    error.location().map(|at| (at.line(), at.column()))
}

fn syntax(error: &dyn fmt::Display, place: Option<(usize, usize)>) -> Problem {
    let (line, column) = place.unwrap_or_default();
    let mut message = error.to_string().replacen(&format!(" at line {line} column {column}"), "", 1);
    if message.contains("cannot start any token") {
        message += "; indent with spaces, not tabs, and put text that starts with ` or @ in quotes";
    }
    Problem { place, ..Problem::new("", message) }
}

struct Strict(Value);

impl<'de> Deserialize<'de> for Strict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StrictVisitor).map(Self)
    }
}

struct StrictVisitor;

impl<'de> de::Visitor<'de> for StrictVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Value, E> {
        self.visit_f64(value as f64)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Value, E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
            return Ok((value as i64).into());
        }
        Number::from_f64(value).map(Value::Number).ok_or_else(|| E::custom("numbers must be finite"))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Strict(item)) = seq.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(key) = map.next_key_seed(NewKey(&members))? {
            members.insert(key, map.next_value::<Strict>()?.0);
        }
        Ok(members.into())
    }

    /// A YAML tag, which the protocol ignores.
    fn visit_enum<A: de::EnumAccess<'de>>(self, tagged: A) -> Result<Value, A::Error> {
        let (de::IgnoredAny, content) = tagged.variant()?;
        content.newtype_variant().map(|Strict(value)| value)
    }
}

/// Refuses a repeated key while the parser still stands on it, so that the error has its place.
struct NewKey<'a>(&'a Map<String, Value>);

impl<'de> de::DeserializeSeed<'de> for NewKey<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl de::Visitor<'_> for NewKey<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key that is text; put a value that starts with `{` in quotes")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        if self.0.contains_key(key) {
            return Err(E::custom(format_args!("the key `{key}` appears twice; keep one")));
        }
        Ok(key.to_owned())
    }
}
