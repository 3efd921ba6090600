use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

pub(crate) const PATTERN: &str = r"^\d{4}-\d{2}-\d{2}T\d{2}:\d{2}:\d{2}(?:\.\d+)?Z$";

/// A UTC instant that keeps the text it was written with, because digests cover that text.
///
/// Two timestamps are equal if their text is; order them by [`millis`](Self::millis).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Timestamp {
    text: String,
    millis: i64,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a real UTC time such as 2026-01-31T09:30:00Z")]
pub struct InvalidTimestamp(String);

impl Timestamp {
    /// The instant that many milliseconds after 1970 began, held within the years 0 to 9999.
    pub fn from_millis(millis: i64) -> Self {
        const YEAR_ZERO: i64 = -62_167_219_200_000;
        let instant = jiff::Timestamp::from_millisecond(millis.max(YEAR_ZERO));
        let instant = instant.unwrap_or(jiff::Timestamp::MAX);
        Self { text: format!("{instant:.3}"), millis: instant.as_millisecond() }
    }

    pub fn millis(&self) -> i64 {
        self.millis
    }

    pub fn plus_millis(&self, millis: i64) -> Self {
        Self::from_millis(self.millis.saturating_add(millis))
    }

    /// This instant, or `other` if that is later.
    pub fn at_least<'a>(&'a self, other: &'a Self) -> &'a Self {
        if other.millis > self.millis { other } else { self }
    }

    /// The UTC day, as `YYYY-MM-DD`.
    pub fn day(&self) -> &str {
        &self.text[..10]
    }

    /// The time from `earlier` to this instant, or zero if it is not earlier.
    pub fn since(&self, earlier: &Self) -> Duration {
        Duration::from_millis((self.millis - earlier.millis).try_into().unwrap_or(0))
    }
}

fn millis_of(text: &str) -> Option<i64> {
    const SHAPE: &[u8] = b"0000-00-00T00:00:00";
    let text = text.strip_suffix('Z')?;
    let (seconds, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let zeroed = |byte: u8| if byte.is_ascii_digit() { b'0' } else { byte };
    let well_formed = seconds.bytes().map(zeroed).eq(SHAPE.iter().copied())
        && !seconds.ends_with("60")
        && !fraction.is_empty()
        && fraction.bytes().all(|byte| byte.is_ascii_digit());
    let time: jiff::civil::DateTime = well_formed.then(|| seconds.parse().ok())??;
    let whole = time.duration_since(jiff::civil::date(1970, 1, 1).into()).as_secs();
    Some(whole * 1000 + format!("{fraction:0<3.3}").parse::<i64>().ok()?)
}

impl TryFrom<String> for Timestamp {
    type Error = InvalidTimestamp;

    fn try_from(text: String) -> Result<Self, InvalidTimestamp> {
        match millis_of(&text) {
            Some(millis) => Ok(Self { text, millis }),
            None => Err(InvalidTimestamp(text)),
        }
    }
}

impl FromStr for Timestamp {
    type Err = InvalidTimestamp;

    fn from_str(text: &str) -> Result<Self, InvalidTimestamp> {
        text.to_owned().try_into()
    }
}

impl From<Timestamp> for String {
    fn from(timestamp: Timestamp) -> Self {
        timestamp.text
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl JsonSchema for Timestamp {
    fn schema_name() -> Cow<'static, str> {
        "Timestamp".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string" })
    }
}
