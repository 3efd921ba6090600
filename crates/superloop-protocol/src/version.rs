//! The version of all that SuperLoop stores beyond `superloop/v2`.

use serde_json::Value;

/// What this release writes, and the latest that it reads.
#[doc(hidden)]
pub const FORMAT: u32 = 2;

/// Why something stored cannot be read.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("has format {0}, and this release reads format {FORMAT}; upgrade SuperLoop")]
#[doc(hidden)]
pub struct FromTheFuture(u64);

impl FromTheFuture {
    /// Goes by the key `format` alone, since all else may have changed.
    pub fn check(stored: &Value) -> Result<(), Self> {
        stored["format"].as_u64().filter(|format| *format > FORMAT.into()).map(Self).map_or(Ok(()), Err)
    }
}
