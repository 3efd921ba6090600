//! Finds where a JSON Pointer leads in YAML or JSON text.
//!
//! The parser reveals positions only through its errors, so the search walks down the pointer and
//! fails on purpose when it arrives.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny};

pub(crate) fn locate(text: &str, pointer: &str) -> Option<(usize, usize)> {
    let unescape = |step: &str| step.replace("~1", "/").replace("~0", "~");
    let steps: Vec<String> = pointer.split('/').skip(1).map(unescape).collect();
    let arrival = Walk(&steps).deserialize(serde_yaml::Deserializer::from_str(text)).err()?;
    crate::strict::place_of(&arrival)
}

#[derive(Clone, Copy)]
struct Walk<'a>(&'a [String]);

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> de::Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("more to walk")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut seq: A) -> Result<(), A::Error> {
        let (step, rest) = self.0.split_first().ok_or_else(arrived)?;
        for _ in 0..step.parse::<usize>().unwrap_or(0) {
            seq.next_element::<IgnoredAny>()?;
        }
        seq.next_element_seed(Walk(rest)).map(drop)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (step, rest) = self.0.split_first().ok_or_else(arrived)?;
        while let Some(found) = map.next_key_seed(Key { wanted: step, is_last: rest.is_empty() })? {
            if found {
                return map.next_value_seed(Walk(rest));
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

/// A member's place is that of its key.
struct Key<'a> {
    wanted: &'a str,
    is_last: bool,
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl de::Visitor<'_> for Key<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<bool, E> {
        let found = key == self.wanted;
        if found && self.is_last { Err(arrived()) } else { Ok(found) }
    }
}

fn arrived<E: de::Error>() -> E {
    E::custom("arrived")
}
