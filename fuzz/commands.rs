//! No shell text makes the gate overlook a failed test or a step, and quoted text is never taken for a command.
#![no_main]

use libfuzzer_sys::fuzz_target;
use superloop_core::internal::*;
use superloop_core::*;
use superloop_protocol::*;

/// The verdict on a check that exits with 0, and whose output names a failed test.
fn verdict(check: &str, script: &str) -> (GateVerdict, Option<CheckKind>) {
    let trees = MemoryTrees::default();
    let makefile = format!("test:\n\t{script}");
    let tree = |answer| trees.add([("answer", answer), ("check.sh", script), ("Makefile", &makefile)]);
    let mut gate = Gate::new(Policy::new([check]), tree("41"), tree("42"));
    let mut effects = CheckEffects::default();
    let mut kind = None;
    loop {
        match gate.next() {
            GateStep::Inspect => {
                kind = gate.inspect(&trees).unwrap().check_kinds.get(check).copied();
                effects.output = "1 failed, 1 passed in 0.01s".into();
            }
            GateStep::Run(check) => {
                let result = check.result(Exit::SUCCESS, "log".into(), Digest::of_bytes(b""));
                gate.record(&check, result, &effects, &trees).unwrap();
            }
            GateStep::Done(verdict) => return (verdict, kind),
        }
    }
}

fuzz_target!(|text: &str| {
    // No command line can hold one.
    if text.contains('\0') {
        return;
    }
    assert_eq!(shlex::split(&quoted(text)), Some(vec![text.to_owned()]));
    if !text.starts_with("PATH=") && text != "install" {
        assert_eq!(required_programs(&format!("first {} && second", quoted(text))), ["first", "second"]);
    }
    let unquoted = text.replace("\\\n", "").replace(['\\', '\'', '"'], "");
    assert!(required_programs(text).iter().all(|program| unquoted.contains(program)), "a program is made up");
    assert_eq!(missing_tool(text, "1 failed"), None);
    let _ = (missing_tool(text, text), may_do_without(text, "/opt/log"), compares_commits(text));

    let (hidden, kind) = verdict(&format!("pytest | cat\ntrue\n{text}"), text);
    assert_eq!(hidden, GateVerdict::NotProven, "a failed test is overlooked");
    assert!(kind.is_none_or(|kind| kind >= CheckKind::OneRunner), "a test runner is taken for a linter");
    for check in ["sh check.sh", "make test"] {
        assert_eq!(verdict(check, text).0, GateVerdict::NotProven);
    }
});
