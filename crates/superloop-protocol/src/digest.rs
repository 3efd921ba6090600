use std::fmt::Write as _;
use std::io;

use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::macros::text;

text!(
    /// SHA-256 in lowercase hex.
    Digest, "pattern": "^[a-f0-9]{64}$"
);

impl Digest {
    /// Digests the RFC 8785 canonical form, so key order and formatting do not matter.
    ///
    /// ```
    /// # use superloop_protocol::Digest;
    /// let value = serde_json::json!({"b": 1, "a": [3, {"z": "雪", "x": true}], "n": -0.0});
    /// assert_eq!(
    ///     Digest::of_value(&value).as_str(),
    ///     "54f0fe0b4f3b0a0f8fde478c862a7a0ceb9a410f908391ccc61c58e31365c22d",
    /// );
    /// ```
    pub fn of_value(value: &Value) -> Self {
        let canonical = serde_json_canonicalizer::to_vec(value);
        Self::of_bytes(&canonical.expect("a JSON value has only finite numbers and text keys"))
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self::hex(&Sha256::digest(bytes))
    }

    /// Digests a file of any size in constant memory.
    pub fn of_reader(mut reader: impl io::BufRead) -> io::Result<Self> {
        let mut hasher = Sha256::new();
        while let chunk @ [_, ..] = reader.fill_buf()? {
            hasher.update(chunk);
            let read = chunk.len();
            reader.consume(read);
        }
        Ok(Self::hex(&hasher.finalize()))
    }

    fn hex(bytes: &[u8]) -> Self {
        Self(bytes.iter().fold(String::new(), |mut hex, byte| {
            let _ = write!(hex, "{byte:02x}");
            hex
        }))
    }
}
