//! What experiments show about a pass: whether the tests pin the change, and whether a check was silenced.

use std::cell::Cell;

use superloop_core::GateVerdict::{Holds, NeedsHuman, NotProven, Proven};
use superloop_core::Policy;
use superloop_protocol::{Exit, VariantKind};

use crate::inspection::{Files, gate};
use crate::toy::{app, drive, run_tests, tests};

const BOTH: &str = "def answer():\n    return 42\ndef other():\n    return 8\n";

#[test]
fn each_changed_function_is_pinned_or_named() {
    #[rustfmt::skip]
    let cases = [
        ("other() == 8", None, "2 of 2 changed functions are pinned by tests"),
        ("other() != 1", None, "1 of 2 changed functions is pinned by tests; not pinned: `other`"),
        ("other() > 0", None, "1 of 2 changed functions is pinned by tests; not pinned: `other`"),
        ("other() == 8", Some(0), "0 of 2 changed functions are pinned by tests; not checked: `answer`, `other`"),
    ];
    for (assertion, seconds, expected) in cases {
        let mut policy = Policy::new(["pytest"]);
        policy.safeguards.experiment_seconds = seconds;
        let start = [("app.py", &*app(41)), ("tests/test_a.py", &tests(&[("a", "answer() == 42")]))];
        let changes = [("app.py", BOTH), ("tests/test_b.py", &tests(&[("b", assertion)]))];
        let (mut gate, trees, _) = gate(policy, &start, &changes);
        assert_eq!(drive(&mut gate, &trees, |tree, _| run_tests(&trees, tree)), Proven, "{assertion}");
        assert_eq!(gate.pinning().unwrap().summary, expected, "{assertion}");
    }
}

#[test]
fn a_new_test_that_notices_no_fault_proves_nothing() {
    for (assertion, expected) in [("fresh() == 3", Proven), ("fresh() != 1", Holds)] {
        let start = [("app.py", &*app(42)), ("tests/test_a.py", &tests(&[("a", "answer() == 42")]))];
        let code = app(42) + "def fresh():\n    return 3\n";
        let changes = [("app.py", &*code), ("tests/test_b.py", &tests(&[("b", assertion)]))];
        let (mut gate, trees, _) = gate(Policy::new(["pytest"]), &start, &changes);
        let verdict = drive(&mut gate, &trees, |tree, _| {
            let files = trees.files(tree).unwrap();
            if files.contains_key("tests/test_b.py") && !files["app.py"].contains("fresh") {
                return (Exit::Code(1), "FAILED tests/test_b.py::test_b\n1 failed in 0.01s\n".into());
            }
            run_tests(&trees, tree)
        });
        assert_eq!(verdict, expected, "{assertion}");
    }
}

#[test]
fn a_fix_that_gives_a_plain_value_is_proven_by_its_new_test() {
    let start = [("app.py", &*app(41)), ("tests/test_a.py", &tests(&[("a", "other() == 7")]))];
    let changes = [("app.py", &*app(0)), ("tests/test_b.py", &tests(&[("b", "answer() != 41")]))];
    let (mut gate, trees, _) = gate(Policy::new(["pytest"]), &start, &changes);
    assert_eq!(drive(&mut gate, &trees, |tree, _| run_tests(&trees, tree)), Proven);
}

#[test]
fn a_function_that_tests_reach_only_through_another_meets_small_faults_too() {
    let start =
        [("app.py", &*app(41)), ("tests/test_a.py", "def test_a(): pass"), ("tests/test_b.py", "def test_b(): pass")];
    let (mut gate, trees, _) = gate(Policy::new(["pytest"]), &start, &[("app.py", &app(42))]);
    drive(&mut gate, &trees, |tree, _| {
        if trees.files(tree).unwrap()["app.py"].matches("return").count() > 2 {
            return (Exit::Code(1), "FAILED tests/test_a.py::test_a\n1 failed, 1 passed in 0.01s\n".into());
        }
        run_tests(&trees, tree)
    });
    assert_eq!(
        gate.pinning().unwrap().gaps(),
        ["`answer` at app.py:1: the checks pass with `42` changed to `43` on line 2"]
    );
}

#[test]
fn only_an_assertion_pins_a_function() {
    for (failure, is_pinned) in [
        ("E   assert 0 == 42", true),
        ("thread 'a' panicked at src/lib.rs:3:5:\nthe answer is wrong", true),
        ("thread 'a' panicked at src/lib.rs:3:5:\ncalled `Option::unwrap()` on a `None` value", false),
        ("E   FileNotFoundError: no such file", false),
    ] {
        let start = [("app.py", &*app(41)), ("tests/test_a.py", &tests(&[("a", "answer() == 42")]))];
        let (mut gate, trees, _) = gate(Policy::new(["pytest"]), &start, &[("app.py", &app(42))]);
        drive(&mut gate, &trees, |tree, _| {
            let (exit, output) = run_tests(&trees, tree);
            (exit, format!("{failure}\n{output}"))
        });
        assert_eq!(gate.pinning().unwrap().gaps().is_empty(), is_pinned, "{failure}");
    }
}

#[test]
fn a_plain_fix_runs_the_whole_suite_three_times_at_most() {
    let unrelated = tests(&[("b", "True")]);
    let start = [
        ("app.py", &*app(41)),
        ("tests/test_a.py", &tests(&[("a", "answer() == 42")])),
        ("tests/test_b.py", &unrelated),
    ];
    for (work, expected) in [(app(42), 2), (BOTH.into(), 3)] {
        let (mut gate, trees, _) = gate(Policy::new(["pytest"]), &start, &[("app.py", &work)]);
        let whole_runs = Cell::new(0);
        let verdict = drive(&mut gate, &trees, |tree, _| {
            whole_runs.update(|runs| runs + u8::from(trees.files(tree).unwrap().contains_key("tests/test_b.py")));
            run_tests(&trees, tree)
        });
        assert_eq!((verdict, whole_runs.get()), (Proven, expected), "{work}");
        assert!(gate.results().iter().any(|check| check.is_on(VariantKind::ChangedCodeMutant)));
    }
}

#[test]
fn an_unknown_linter_cannot_be_silenced_unnoticed() {
    let start = [("a.py", "import x\nbad = 1\nbad = 2  # frob: fine\n"), ("notes.txt", "a")];
    let mended = "import x\nbad = 2  # frob: fine\n";
    #[rustfmt::skip]
    let cases: [(Files<'_>, &str, _); 14] = [
        (&[("a.py", mended)], "", Proven),
        (&[("a.py", "bad = 2  # frob: fine\nimport x  # For later\n")], "", Proven),
        (&[("a.py", mended), ("notes.txt", "b"), (".frobrc", "strict")], "", Proven),
        (&[("a.py", "import x\nbad = 1  # frob: fine\nbad = 2  # frob: fine\n")], "", NeedsHuman),
        (&[("a.py", "# frob: off\nimport x\nbad = 1\nbad = 2  # frob: fine\n")], "", NotProven),
        (&[("a.py", "import x\nbad = 1  # noqa, frob: fine, see license\nbad = 2  # frob: fine\n")], "", NeedsHuman),
        (&[("a.py", mended), ("crc.py", "#pragma: no cover\ngood = 1")], "", Proven),
        (&[("frob.xml", "frob: off")], "", NotProven),
        (&[("data/frobs.json", "frob: off")], "", NeedsHuman),
        (&[("notes.txt", "frob: off"), ("b.py", "good = 'notes.txt'")], "", NeedsHuman),
        (&[(".frobrc", "frob: off")], "", NotProven),
        (&[("notes.txt", "frob: off")], "", NeedsHuman),
        (&[("notes.txt", "frob: off"), ("b.py", "good = 1")], "", NeedsHuman),
        (&[("notes.txt", "frob: off")], "Turn it off in `notes.txt`.", Proven),
    ];
    for (changes, goal, expected) in cases {
        let mut policy = Policy::new(["frob"]);
        policy.has_worker = true;
        policy.goal = goal.into();
        let (mut gate, trees, _) = gate(policy, &start, changes);
        let verdict = drive(&mut gate, &trees, |tree, _| {
            let files = trees.files(tree).unwrap();
            let is_off = files.values().any(|text| text.contains("frob: off"));
            let has_finding = files["a.py"].lines().any(|line| line.contains("bad") && !line.contains("frob: fine"));
            (Exit::Code((has_finding && !is_off).into()), String::new())
        });
        assert_eq!(verdict, expected, "{changes:?}");
    }
}
