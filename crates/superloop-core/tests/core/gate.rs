//! What the gate makes of a check's exit code and its report.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use superloop_core::GateVerdict::{Holds, NotProven, Proven};
use superloop_core::{Edit, Listing, MemoryTrees, Policy, TreeEntry, TreeStore};
use superloop_protocol::{CheckDefect, Exit, ObjectId};

use crate::inspection::gate;
use crate::toy::{app, drive, run_tests, tests};

#[test]
fn a_first_test_proves_a_change_only_if_it_fails_on_the_old_code() {
    for (test, expected) in [("answer() > 0", Holds), ("answer() == 42", Proven)] {
        let changes = [("app.py", &*app(42)), ("tests/test_a.py", &tests(&[("a", test)]))];
        let (mut gate, trees, _) = gate(Policy::new(["pytest"]), &[("app.py", &app(41))], &changes);
        let verdict = drive(&mut gate, &trees, |tree, _| match run_tests(&trees, tree) {
            (_, output) if output.starts_with("0 failed, 0 passed") => (Exit::Code(5), "no tests ran in 0.01s".into()),
            result => result,
        });
        assert_eq!(verdict, expected, "{test}");
    }
}

#[test]
fn a_failure_that_does_not_come_back_proves_nothing() {
    let (mut gate, trees, _) = gate(Policy::new(["check"]), &[("answer", "41")], &[("answer", "42")]);
    assert_eq!(drive(&mut gate, &trees, |_, earlier| (Exit::Code((earlier == 0).into()), String::new())), Holds);
}

#[test]
fn a_report_of_failures_counts_unless_the_script_plainly_expects_it() {
    for (script, is_defect) in [
        ("pytest | tee log", true),
        ("pytest || true", true),
        ("pytest || pytest --last-failed", false),
        ("cd app && pytest -x || pytest", false),
        ("echo 'pytest || pytest'; pytest | cat", true),
        ("! pytest", false),
        ("pytest | grep '1 failed'", false),
        ("! pytest | grep failed", true),
        ("pytest | grep -v failed", true),
    ] {
        let (mut gate, trees, _) = gate(Policy::new([script]), &[("answer", "41")], &[("answer", "42")]);
        let reports = ["2 passed in 0.01s", "1 failed, 1 passed in 0.01s"];
        drive(&mut gate, &trees, |_, earlier| (Exit::SUCCESS, reports[earlier.min(1)].into()));
        assert_eq!(gate.results()[0].defects.contains(&CheckDefect::FailedTests), is_defect, "{script}");
    }
}

/// Lists trees, and gives the text of no file.
struct Unreadable<'a> {
    trees: &'a MemoryTrees,
    is_error: bool,
}

impl TreeStore for Unreadable<'_> {
    fn list(&self, tree: &ObjectId) -> io::Result<Arc<Listing>> {
        self.trees.list(tree)
    }

    fn read(&self, _: &[&TreeEntry]) -> io::Result<HashMap<ObjectId, String>> {
        if self.is_error { Err(io::Error::other("the disk is gone")) } else { Ok(HashMap::new()) }
    }

    fn search(&self, tree: &ObjectId, words: &[&str]) -> io::Result<Vec<String>> {
        self.trees.search(tree, words)
    }

    fn edit(&self, tree: &ObjectId, edits: &[(String, Edit)]) -> io::Result<ObjectId> {
        self.trees.edit(tree, edits)
    }
}

#[test]
fn a_file_that_cannot_be_read_never_passes_for_an_empty_one() {
    let (mut gate, trees, _) = gate(Policy::new(["pytest"]), &[("tests/test_a.py", "a")], &[("conftest.py", "huge")]);
    let error = gate.inspect(&Unreadable { trees: &trees, is_error: true }).unwrap_err();
    assert_eq!(error.to_string(), "the disk is gone");
    let too_large = gate.inspect(&Unreadable { trees: &trees, is_error: false }).unwrap();
    assert_eq!(too_large.violations[0].rule, "hook");
}

#[test]
fn a_hook_that_still_fails_is_a_failure_whatever_the_exit_code() {
    let output = "  2 passing (3ms)\n  1 failing\n\n  1) sums\n       \"after all\" hook for \"adds\":\n";
    let (mut gate, trees, _) = gate(Policy::new(["mocha"]), &[("answer", "41")], &[("answer", "42")]);
    let exit = |tree: &ObjectId| Exit::Code((trees.files(tree).unwrap()["answer"] == "41").into());
    assert_eq!(drive(&mut gate, &trees, |tree, _| (exit(tree), output.into())), NotProven);
}
