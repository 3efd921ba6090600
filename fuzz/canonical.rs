//! Our digest of any JSON is that of an independent RFC 8785 canonicaliser.
#![no_main]

use libfuzzer_sys::fuzz_target;
use superloop_protocol::{Digest, Source, to_value};

fuzz_target!(|text: &str| {
    let Ok(value) = serde_json::from_str::<serde_json::Value>(text) else { return };
    let expected = Digest::of_bytes(&serde_json_canonicalizer::to_vec(&value).unwrap());
    assert_eq!(Digest::of_value(&value), expected);
    assert_eq!(Digest::of_value(&to_value(&value)), expected);
    if let Ok(read) = Source::new("file.json", text).lax().value() {
        assert_eq!(Digest::of_value(&read), expected);
    }
});
