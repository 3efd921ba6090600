//! Telling a missing tool from a failing check.

use superloop_core::internal::{missing_tool, required_programs};

#[test]
fn only_programs_that_surely_run_are_required() {
    for (command, programs) in [
        ("pytest -q 'a && b'", &["pytest"][..]),
        ("cd app && /opt/go test", &["cd", "/opt/go"]),
        ("pip install ruff && ruff check", &["pip"]),
        ("ruff check || flake8", &[]),
        ("$RUNNER test", &[]),
        ("if true; then x; fi", &[]),
        ("echo 'unclosed", &[]),
    ] {
        assert_eq!(required_programs(command), programs, "{command}");
    }
}

#[test]
fn a_launchers_complaint_counts_unless_the_work_could_answer_it() {
    for (command, output, tool) in [
        ("python3 -m pytest", "/usr/bin/python3: No module named pytest", Some("pytest")),
        ("python3 -m app", "/usr/bin/python3: No module named app", None),
        ("cargo nextest run", "error: no such command: `nextest`", Some("cargo nextest")),
        ("cargo xtask ci", "error: no such command: `xtask`", None),
        ("npm test", "> jest\nsh: 1: jest: not found", Some("jest")),
        ("npm test", "sh: 1: ./build/run: not found", None),
    ] {
        assert_eq!(missing_tool(command, output).as_deref(), tool, "{command}");
    }
}
