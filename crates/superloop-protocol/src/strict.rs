//! Reads JSON or YAML into a value that digests as the protocol requires: keys are unique text,
//! and every number is a finite double.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, VariantAccess};
use serde_json::{Map, Number, Value};

use crate::Problem;
use crate::bounds::{MAX_BYTES, MAX_VALUES, may_be_too_deep};

const TOO_DEEP: &str = "is nested more deeply than the limit of 128 levels";

pub(crate) fn json(text: &str) -> Result<Value, Problem> {
    read_json(text, Reader::default())
}

/// As JavaScript reads it: of a repeated key, the last counts.
pub(crate) fn lax_json(text: &str) -> Result<Value, Problem> {
    read_json(text, Reader { lets_keys_repeat: true, ..Reader::default() })
}

fn read_json(text: &str, reader: Reader) -> Result<Value, Problem> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let parsed = reader.deserialize(&mut parser).and_then(|value| parser.end().map(|()| value));
    parsed.map_err(|e| syntax(&e, Some((e.line(), e.column()))))
}

pub(crate) fn yaml(text: &str) -> Result<Value, Problem> {
    if may_be_too_deep(text) {
        return json(text)
            .map_err(|_| Problem::new("", format!("{TOO_DEEP}; if those brackets are text, write the file as JSON")));
    }
    Reader::default().deserialize(serde_yaml::Deserializer::from_str(text)).map_err(|error| {
        let mut problem = syntax(&error, place_of(&error));
        // Text that is copied from a web page has them, and an editor does not show them.
        let has_false_space =
            |line: &str| line.contains(":\u{a0}") || line.trim_start_matches(' ').starts_with('\u{a0}');
        if let Some(index) = text.lines().position(has_false_space) {
            problem.message += &format!("; replace the no-break space on line {} with a space", index + 1);
        }
        problem
    })
}

/// A protocol type as it would read back from its file, where `5.0` is `5`.
pub fn to_value(typed: &impl serde::Serialize) -> Value {
    fn normalise(value: &mut Value) {
        match value {
            Value::Number(number) => *value = number.as_f64().and_then(double).into(),
            Value::Array(items) => items.iter_mut().for_each(normalise),
            Value::Object(members) => members.values_mut().for_each(normalise),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(typed).expect("protocol types have only text keys");
    normalise(&mut value);
    value
}

fn double(value: f64) -> Option<Number> {
    if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
        Some((value as i64).into())
    } else {
        Number::from_f64(value)
    }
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
    if message.contains("recursion limit exceeded") {
        message = TOO_DEEP.into();
    }
    Problem { place, ..Problem::new("", message) }
}

/// Counts what it has read, since YAML's aliases can repeat it without end.
#[derive(Default)]
struct Reader {
    lets_keys_repeat: bool,
    values: Cell<usize>,
    bytes: Cell<usize>,
}

impl Reader {
    fn count<E: de::Error>(&self, values: usize, bytes: usize) -> Result<(), E> {
        self.values.update(|read| read + values);
        self.bytes.update(|read| read + bytes);
        if self.values.get() > MAX_VALUES || self.bytes.get() > MAX_BYTES {
            return Err(E::custom(format_args!(
                "it spells more than the limit of {MAX_VALUES} values or {} MiB",
                MAX_BYTES >> 20
            )));
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &Reader {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.count(1, 0).and_then(|()| deserializer.deserialize_any(self))
    }
}

impl<'de> de::Visitor<'de> for &Reader {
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

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        self.count(0, value.len()).map(|()| value.into())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Value, E> {
        self.visit_f64(value as f64)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Value, E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        double(value).map(Value::Number).ok_or_else(|| E::custom("numbers must be finite"))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element_seed(self)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(key) = map.next_key_seed(NewKey((!self.lets_keys_repeat).then_some(&members)))? {
            self.count(0, key.len())?;
            members.insert(key, map.next_value_seed(self)?);
        }
        Ok(members.into())
    }

    /// A YAML tag, which the protocol ignores.
    fn visit_enum<A: de::EnumAccess<'de>>(self, tagged: A) -> Result<Value, A::Error> {
        let (de::IgnoredAny, content) = tagged.variant()?;
        content.newtype_variant_seed(self)
    }
}

/// Refuses a repeated key while the parser still stands on it, so that the error has its place.
struct NewKey<'a>(Option<&'a Map<String, Value>>);

impl<'de> DeserializeSeed<'de> for NewKey<'_> {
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
        if self.0.is_some_and(|earlier| earlier.contains_key(key)) {
            return Err(E::custom(format_args!("the key `{key}` appears twice; keep one")));
        }
        Ok(key.to_owned())
    }
}
