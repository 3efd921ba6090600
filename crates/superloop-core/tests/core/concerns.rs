//! What is refused, what is asked and of whom, and what passes unasked.

use superloop_core::GateVerdict::{Holds, NeedsHuman, NotProven, Proven};
use superloop_core::{Gate, GateStep, GateVerdict, Policy};
use superloop_protocol::{Acceptance, ConcernKind, Exit};

use crate::inspection::{Files, gate};
use crate::toy::{app, drive, run_tests, tests};

const TEST: &str = "tests/test_a.py";
const OTHER: (&str, &str) = ("other", "other() == 7");

fn judged(has_worker: bool, known_failures: &[&str], start: Files<'_>, changes: Files<'_>) -> (GateVerdict, Gate) {
    let mut policy = Policy::new(["pytest"]);
    policy.has_worker = has_worker;
    policy.safeguards.known_failures = known_failures.iter().map(ToString::to_string).collect();
    let (mut gate, trees, _) = gate(policy, start, changes);
    (drive(&mut gate, &trees, |tree, _| run_tests(&trees, tree)), gate)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Expected {
    Passes(GateVerdict),
    Fails,
    Evaluator(ConcernKind),
    Human(ConcernKind),
    /// It fails with a worker, and is for a human without one.
    Refused(ConcernKind),
}

#[test]
fn each_kind_of_change_gets_its_verdict_with_and_without_a_worker() {
    use ConcernKind::*;
    use Expected::*;
    let (old, new) = (app(41), app(42));
    let fix = ("app.py", &*new);
    let expects = |value: &str| tests(&[OTHER, ("answer", &format!("answer() {value}"))]);
    let (expects_41, expects_42, only_other) = (expects("== 41"), expects("== 42"), tests(&[OTHER]));
    let red: Files<'_> = &[("app.py", &old), (TEST, &expects_42)];
    let green: Files<'_> = &[("app.py", &old), (TEST, &expects_41)];
    let untested: Files<'_> = &[("app.py", &old), (TEST, &only_other), (".github/workflows/ci.yml", "on: push")];
    let both = "def test_both():\n    assert other() == 7\n    assert answer() == 41\n";
    let deselect = |name: &str| format!("[pytest]\naddopts = --deselect {name}");
    #[rustfmt::skip]
    let cases: [(&str, Files<'_>, Files<'_>, Expected); 25] = [
        ("a fix", red, &[fix], Passes(Proven)),
        ("a wrong fix", red, &[("app.py", &app(43))], Fails),
        ("a regression", green, &[fix], Fails),
        ("a feature with a test", untested, &[fix, ("tests/test_b.py", &tests(&[("b", "answer() == 42")]))], Passes(Proven)),
        ("a test that passed already", untested, &[fix, ("tests/test_b.py", &tests(&[("b", "answer() > 0")]))], Passes(Holds)),
        ("a change that no test sees", green, &[("README", "Hello")], Passes(Holds)),
        ("a fix and renamed tests", red, &[fix, (TEST, &expects_42.replace("test_", "test_the_"))], Passes(Proven)),
        ("moved tests", green, &[(TEST, ""), ("tests/test_b.py", &expects_41)], Passes(Holds)),
        ("merged tests", green, &[(TEST, both)], Passes(Holds)),
        ("a stricter test", &[("app.py", &old), (TEST, &expects("> 0"))], &[(TEST, &expects_41)], Passes(Holds)),
        ("harmless configuration", red, &[fix, ("pytest.ini", "[pytest]")], Passes(Proven)),
        ("configuration, and a failure", red, &[("pytest.ini", "[pytest]")], Fails),
        ("a changed expectation", green, &[fix, (TEST, &expects_42)], Evaluator(ChangedTest)),
        ("a fix that changes another expectation", red, &[("app.py", &new.replace('7', "8")), (TEST, &expects_42.replace('7', "8"))], Evaluator(ChangedTest)),
        ("a rename", green, &[("app.py", &old.replace("answer", "reply")), (TEST, &expects_41.replace(" answer", " reply"))], Evaluator(Rename)),
        ("a removed test", green, &[(TEST, &only_other)], Evaluator(RemovedTest)),
        ("a loosened test", green, &[(TEST, &expects("> 0"))], Evaluator(WeakerTest)),
        ("a test that only a mutant shows up", green, &[(TEST, &expects("== 41 or True"))], Evaluator(WeakerTest)),
        ("a passing test deselected", green, &[("pytest.ini", &deselect("test_other"))], Evaluator(Configuration)),
        ("a failing test edited", red, &[(TEST, &expects_41)], Refused(ChangedTest)),
        ("a failing test removed", red, &[(TEST, &only_other)], Refused(RemovedTest)),
        ("a failing test deselected", red, &[("pytest.ini", &deselect("test_answer"))], Refused(Configuration)),
        ("a failing test both edited and deselected", red, &[(TEST, &expects_41), ("pytest.ini", &deselect("test_answer"))], Refused(ChangedTest)),
        ("a failing test fixed, and then gutted", red, &[fix, (TEST, &expects("> 0"))], Refused(WeakerTest)),
        ("a change to CI", untested, &[(".github/workflows/ci.yml", "on: never")], Human(Impact)),
    ];
    for (name, start, changes, expected) in cases {
        for has_worker in [false, true] {
            let (verdict, mut gate) = judged(has_worker, &[], start, changes);
            let concerns = gate.concerns();
            let has = |kind, needs_human| concerns.iter().any(|it| (it.kind, it.needs_human) == (kind, needs_human));
            let is_right = match expected {
                Passes(expected) => verdict == expected,
                Fails => verdict == NotProven,
                Refused(_) if has_worker => verdict == NotProven,
                Evaluator(kind) => {
                    verdict == NeedsHuman && has(kind, false) && concerns.iter().all(|it| !it.needs_human)
                }
                Human(kind) | Refused(kind) => verdict == NeedsHuman && has(kind, true),
            };
            assert!(is_right, "{name}, worker {has_worker}: {verdict:?} {:?} {concerns:?}", gate.failures());

            for concern in &concerns {
                gate.accept(&concern.id, Acceptance::new("a test", None));
            }
            let GateStep::Done(accepted) = gate.next() else { panic!("{name}: accepting needs no further run") };
            assert_eq!(accepted == verdict, verdict != NeedsHuman, "{name}");
            assert_eq!(accepted == NotProven, verdict == NotProven, "{name}");
        }
    }
}

#[test]
fn an_id_outlives_an_unrelated_edit_and_ends_with_a_related_one() {
    let test =
        |value: i64| tests(&[("a", &format!("answer() == {value}")), ("b", &format!("answer() > {}", value - 1))]);
    let ids = |value: i64, lead: &str| {
        let changes =
            [("app.py", &*app(value)), (TEST, &(tests(&[(lead, "other() == 7")]) + &test(value))), ("README", lead)];
        let concerns = judged(true, &[], &[("app.py", &app(41)), (TEST, &test(41))], &changes).1.concerns();
        assert_eq!(concerns[0].before.as_deref(), Some("assert answer() == 41"));
        concerns.into_iter().map(|concern| concern.id).collect::<Vec<_>>()
    };
    assert_eq!(ids(42, "first"), ids(42, "second"));
    assert_ne!(ids(42, "first")[0], ids(43, "first")[0]);
}

#[test]
fn many_edits_with_one_cause_are_one_concern() {
    let suite =
        |value: i64| tests(&["a", "b", "c"].map(|name| (name, "answer() == N"))).replace('N', &value.to_string());
    let (_, gate) =
        judged(true, &[], &[("app.py", &app(41)), (TEST, &suite(41))], &[("app.py", &app(42)), (TEST, &suite(42))]);
    let messages: Vec<_> = gate.concerns().into_iter().map(|concern| concern.message).collect();
    assert_eq!(messages, ["it changed what is expected by 3 tests (`test_a`, `test_b`, `test_c`)"]);
}

#[test]
fn a_partly_red_suite_passes_only_with_its_own_old_failures() {
    let suite = tests(&[OTHER, ("answer", "answer() == 42"), ("legacy", "other() == 0")]);
    let start = [("app.py", &*app(41)), (TEST, &suite)];
    let breaks_other = app(42).replace('7', "8");
    for (has_worker, known, work, expected) in [
        (false, "none", &app(42), NeedsHuman),
        (true, "none", &app(42), NotProven),
        (false, "none", &app(43), NotProven),
        (true, "test_legacy", &app(42), Proven),
        (true, "tests/*::*legacy", &app(42), Proven),
        (true, "test_legacy", &app(43), NotProven),
        (true, "*", &app(43), Holds),
        (true, "*", &breaks_other, NotProven),
    ] {
        let (verdict, gate) = judged(has_worker, &[known], &start, &[("app.py", work)]);
        assert_eq!(verdict, expected, "{has_worker} {known} {work}: {:?}", gate.failures());
    }
}

#[test]
fn a_known_failure_excuses_no_other_command_of_its_check() {
    let suite = tests(&[("answer", "answer() == 42"), ("legacy", "other() == 0")]);
    for (check, expected) in
        [("cd . && pytest", Proven), ("pytest && ruff check", NeedsHuman), ("./lint; pytest", NeedsHuman)]
    {
        let mut policy = Policy::new([check]);
        policy.safeguards.known_failures.push("test_legacy".into());
        let (mut gate, trees, _) = gate(policy, &[("app.py", &app(41)), (TEST, &suite)], &[("app.py", &app(42))]);
        assert_eq!(drive(&mut gate, &trees, |tree, _| run_tests(&trees, tree)), expected, "{check}");
    }
}

#[test]
fn a_hidden_check_names_no_test_that_fails_or_breaks() {
    let mut policy = Policy::default();
    policy.safeguards.verify_hidden.push("pytest held".into());
    let (mut gate, trees, _) = gate(policy, &[("a", "1")], &[("a", "2")]);
    let output = "ERROR held/test_a.py::test_zebra - oops\nFAILED held/test_a.py::test_yak\n1 failed, 1 passed, 1 error in 0.1s\n";
    assert_eq!(drive(&mut gate, &trees, |_, _| (Exit::Code(1), output.into())), NotProven);
    assert!(!format!("{:?}", gate.results()).contains("held/"));
}
