//! Whatever an agent program prints becomes a turn that can be journalled and read again.
#![no_main]

use libfuzzer_sys::fuzz_target;
use superloop_protocol::Turn;

fuzz_target!(|output: &[u8]| {
    for turn in superloop_runner::internal::turns_from(output) {
        assert!(turn.usd.is_none_or(|usd| usd.is_finite() && usd >= 0.0));
        serde_json::from_str::<Turn>(&serde_json::to_string(&turn).unwrap()).unwrap();
    }
});
