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
        let mut canonical = Vec::with_capacity(1024);
        write_canonical(value, &mut canonical).expect("a JSON value has only finite numbers and text keys");
        Self::of_bytes(&canonical)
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
        let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        Self(digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect())
    }
}

/// The canonicaliser is left only the numbers, since on whole documents it takes a third of a command's time.
fn write_canonical(value: &Value, out: &mut Vec<u8>) -> serde_json::Result<()> {
    match value {
        Value::Object(members) => {
            let mut members = Vec::from_iter(members);
            members.sort_unstable_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
            out.push(b'{');
            for (i, (key, member)) in members.into_iter().enumerate() {
                out.extend((i > 0).then_some(b','));
                serde_json::to_writer(&mut *out, key)?;
                out.push(b':');
                write_canonical(member, out)?;
            }
            out.push(b'}');
        }
        Value::Array(items) => {
            out.push(b'[');
            for (i, item) in items.iter().enumerate() {
                out.extend((i > 0).then_some(b','));
                write_canonical(item, out)?;
            }
            out.push(b']');
        }
        Value::Number(number) => serde_json_canonicalizer::to_writer(number, out)?,
        other => serde_json::to_writer(out, other)?,
    }
    Ok(())
}
