//! Whatever a check prints can be counted, quoted within a limit, and shown on a terminal.
#![no_main]

use libfuzzer_sys::fuzz_target;
use superloop_core::internal::*;

fuzz_target!(|output: &str| {
    let shown = printable(output);
    assert!(!shown.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
    let _ = (count_tests(&shown).map(|test_counts| test_counts.to_string()), count_tests(&junit_lines(output)));
    let _ = (failure_signature(&shown), failures_in(output).count(), missing_tool("cargo test", &shown));
    assert!(salient(&shown, 1000).len() <= 1200);
});
