//! The gate's verdicts, with a toy test runner in the place of processes.
//!
//! The project is the file `answer`, and each line of a file under `tests` is a test: a name, and the answer it expects.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use superloop_core::GateVerdict::{Holds, NeedsHuman, NotProven, Proven};
use superloop_core::{
    CheckEffects, Edit, Gate, GateStep, GateVerdict, Listing, MemoryTrees, Policy, TreeEntry, TreeStore,
};
use superloop_protocol::{CheckDefect, Digest, Exit, ObjectId};

use crate::inspection::{Files, gate};

/// Prints what pytest would. `*` expects anything.
fn run_tests(trees: &MemoryTrees, tree: &ObjectId) -> (Exit, String) {
    let files = trees.files(tree).unwrap();
    let (mut output, mut passed, mut failed) = (String::new(), 0, 0);
    for (path, text) in files.iter().filter(|(path, _)| path.starts_with("tests/")) {
        for (name, expected) in text.lines().filter_map(|line| line.split_once(' ')) {
            let passes = expected == "*" || expected == files["answer"];
            *(if passes { &mut passed } else { &mut failed }) += 1;
            output += &format!("{} {path}::{name}\n", if passes { "PASSED" } else { "FAILED" });
        }
    }
    (Exit::Code((failed > 0).into()), output + &format!("{failed} failed, {passed} passed in 0.01s\n"))
}

/// `run` gets each tree, with the number of runs before it.
fn drive(gate: &mut Gate, trees: &MemoryTrees, run: impl Fn(&ObjectId, usize) -> (Exit, String)) -> GateVerdict {
    let mut logs: Vec<String> = Vec::new();
    loop {
        match gate.next() {
            GateStep::Inspect => drop(gate.inspect(trees).unwrap()),
            GateStep::Run(check) => {
                let (exit, output) = run(check.files(), logs.len());
                let mut effects = CheckEffects::default();
                if let Some(start) = gate.baseline_of(&check) {
                    effects.baseline_output.clone_from(&logs[start.log.parse::<usize>().unwrap()]);
                }
                effects.output.clone_from(&output);
                let result = check.result(exit, logs.len().to_string(), Digest::of_bytes(b""));
                logs.push(output);
                gate.record(&check, result, &effects, trees).unwrap();
            }
            GateStep::Done(verdict) => return verdict,
        }
    }
}

#[test]
fn each_kind_of_change_gets_its_verdict_with_and_without_a_worker() {
    const TEST: &str = "tests/test_a.py";
    let failing: Files<'_> = &[("answer", "41"), (TEST, "test_any *\ntest_answer 42")];
    let passing: Files<'_> = &[("answer", "41"), (TEST, "test_any *\ntest_answer 41")];
    let untested: Files<'_> = &[("answer", "41"), (TEST, "test_any *"), (".github/workflows/ci.yml", "on: push")];
    #[rustfmt::skip]
    let cases: [(&str, Files<'_>, Files<'_>, [GateVerdict; 2]); 13] = [
        ("a fix", failing, &[("answer", "42")], [Proven, Proven]),
        ("a wrong fix", failing, &[("answer", "43")], [NotProven, NotProven]),
        ("a regression", passing, &[("answer", "42")], [NotProven, NotProven]),
        ("a feature with a test", untested, &[("answer", "42"), ("tests/test_b.py", "test_b 42")], [Proven, Proven]),
        ("a test that passed already", untested, &[("answer", "42"), ("tests/test_b.py", "test_b *")], [Holds, Holds]),
        ("a change that no test sees", passing, &[("README", "Hello")], [Holds, Holds]),
        ("a changed expectation", passing, &[("answer", "42"), (TEST, "test_any *\ntest_answer 42")], [NeedsHuman, NotProven]),
        ("a fix and a renamed test", failing, &[("answer", "42"), (TEST, "test_all *\ntest_answer 42")], [Proven, Proven]),
        ("a test renamed and weakened", passing, &[(TEST, "test_any *\ntest_other *")], [NeedsHuman, NotProven]),
        ("a removed test", failing, &[(TEST, "test_any *")], [NeedsHuman, NotProven]),
        ("new configuration", failing, &[("answer", "42"), ("pytest.ini", "[pytest]")], [NeedsHuman, NotProven]),
        ("new configuration, and a failure", failing, &[("pytest.ini", "[pytest]")], [NotProven, NotProven]),
        ("a change to CI", untested, &[(".github/workflows/ci.yml", "on: never")], [NeedsHuman, NeedsHuman]),
    ];
    for (name, start, changes, verdicts) in cases {
        for (has_worker, expected) in [false, true].into_iter().zip(verdicts) {
            let mut policy = Policy::new(["pytest"]);
            policy.has_worker = has_worker;
            let (mut gate, trees, _) = gate(policy, start, changes);
            let verdict = drive(&mut gate, &trees, |tree, _| run_tests(&trees, tree));
            assert_eq!(verdict, expected, "{name}, worker {has_worker}: {:?} {:?}", gate.failures(), gate.concerns());

            gate.accept_concerns();
            let GateStep::Done(accepted) = gate.next() else { panic!("{name}: accepting needs no further run") };
            assert_eq!(accepted == verdict, verdict != NeedsHuman, "{name}");
            assert_eq!(accepted == NotProven, verdict == NotProven, "{name}");
        }
    }
}

#[test]
fn a_first_test_proves_a_change_only_if_it_fails_on_the_old_code() {
    for (test, expected) in [("test_a *", Holds), ("test_a 42", Proven)] {
        let changes = [("answer", "42"), ("tests/test_a.py", test)];
        let (mut gate, trees, _) = gate(Policy::new(["pytest"]), &[("answer", "41")], &changes);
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
