//! Whatever a check prints can be counted, quoted within a limit, and shown on a terminal. Colours and line ends change
//! no count.
#![no_main]

use libfuzzer_sys::fuzz_target;
use superloop_core::internal::*;

fuzz_target!(|output: &str| {
    let shown = printable(output);
    assert!(!shown.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
    let _ = (count_tests(&junit_lines(output)), failure_signature(&shown), failures_in(output).count());
    let _ = (missing_tool("cargo test", &shown), without_passes(output));
    assert!(salient(&shown, 1000).len() <= 1200);

    let counts = count_tests(&shown);
    assert_eq!(count_tests(&shown.replace('\n', "\r\n")), counts);
    assert_eq!(count_tests(&shown.replace('\n', "\x1b[0m\n\x1b[1;32m")), counts);
    assert_eq!(count_tests(&format!("{shown}\n{REPORT_CUT}")), None);
    if let Some(counts) = counts {
        assert!(counts.failures.len() <= 200 && !counts.to_string().is_empty());
        assert!(!counts.wants_more_tests || counts.failed + counts.errors == 0);
    }
});
