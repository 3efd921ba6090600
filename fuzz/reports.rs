//! Whatever a check prints can be counted, quoted within a limit, and shown on a terminal.
#![no_main]

use libfuzzer_sys::fuzz_target;
use superloop_core::internal::*;

fuzz_target!(|output: &str| {
    let shown = printable(output);
    assert!(!shown.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
    let _ = (tally_of(&shown).map(|tally| tally.to_string()), tally_of(&junit_lines(output)));
    let _ = (symptom_of(&shown), failures_in(output).count(), missing_tool("cargo test", &shown));
    assert!(salient(&shown, 1000).len() <= 1200);
});
