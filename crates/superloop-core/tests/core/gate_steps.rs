//! The gate's state machine as `verify` drives it, on random changes and with checks that fail by accident.

use std::cell::RefCell;

use proptest::prelude::*;
use proptest::sample::select;
use superloop_core::GateVerdict::{Holds, NeedsHuman, NotProven, Proven};
use superloop_core::{Gate, GateStep, GateVerdict, MemoryTrees, Policy};
use superloop_protocol::{Acceptance, Concern, Exit};

use crate::inspection::gate;
use crate::seeded;
use crate::toy::{app, drive, run_tests, tests};

/// More runs than any of these changes needs.
const MAX_RUNS: usize = 40;

fn assertion() -> impl Strategy<Value = &'static str> {
    select(&["answer() == 41", "answer() == 42", "answer() > 0", "answer() == 42 or True", "other() == 7"][..])
}

/// A test at the start and in the work, where an empty one is absent. Most stay as they are.
fn versions() -> impl Strategy<Value = [&'static str; 2]> {
    prop_oneof![
        3 => assertion().prop_map(|same| [same, same]),
        2 => [assertion(), assertion()],
        1 => assertion().prop_map(|new| ["", new]),
        1 => assertion().prop_map(|old| [old, ""]),
    ]
}

fn suite(versions: &[[&str; 2]], side: usize) -> String {
    let named = ["one", "two"].into_iter().zip(versions).map(|(name, versions)| (name, versions[side]));
    tests(&Vec::from_iter(named.filter(|(_, assertion)| !assertion.is_empty()).chain([("kept", "other() == 7")])))
}

fn failing(code: &str, suite: &str) -> Vec<String> {
    let trees = MemoryTrees::default();
    let (_, output) = run_tests(&trees, &trees.add([("app.py", code), ("tests/test_a.py", suite)]));
    output.lines().filter(|line| line.starts_with("FAILED")).map(str::to_owned).collect()
}

fn after_accepting(gate: &Gate, is_accepted: impl Fn(&Concern) -> bool) -> GateVerdict {
    let mut gate = gate.clone();
    for concern in gate.concerns().into_iter().filter(is_accepted) {
        gate.accept(&concern.id, Acceptance::new("a test", None));
    }
    let GateStep::Done(verdict) = gate.next() else { panic!("accepting needs a further run") };
    verdict
}

proptest! {
    #![proptest_config(ProptestConfig { cases: seeded().cases / 4, ..seeded() })]

    #[test]
    fn any_change_gets_a_verdict_that_its_runs_bear_out(
        versions in [versions(), versions()],
        answer in select(&[41, 42, 42, 42][..]),
        deselected in select(&["", "", "", "test_one"][..]),
        accident in (0..16usize, select(&[Exit::Code(1), Exit::TimedOut][..])),
        has_worker in prop::bool::weighted(0.3),
    ) {
        let (old_code, new_code) = (app(41), app(answer));
        let (old_tests, new_tests) = (suite(&versions, 0), suite(&versions, 1));
        let settings = if deselected.is_empty() { String::new() } else { format!("[pytest]\naddopts = --deselect {deselected}") };
        let start = [("app.py", &*old_code), ("tests/test_a.py", &old_tests)];
        let changes = [("app.py", &*new_code), ("tests/test_a.py", &new_tests), ("pytest.ini", &settings), ("README", "Hello")];
        let mut policy = Policy::new(["pytest"]);
        policy.has_worker = has_worker;
        let (mut gate, trees, [_, work]) = gate(policy, &start, &changes);

        let runs = RefCell::new(Vec::new());
        let verdict = drive(&mut gate, &trees, |tree, earlier| {
            assert!(earlier < MAX_RUNS, "the gate does not end");
            let (exit, output) = if earlier == accident.0 { (accident.1, String::new()) } else { run_tests(&trees, tree) };
            runs.borrow_mut().push((trees.files(tree).unwrap(), exit == Exit::SUCCESS));
            (exit, output)
        });
        let runs = runs.into_inner();

        let still_failing = failing(&new_code, &old_tests);
        if matches!(verdict, Proven | Holds) {
            prop_assert!(runs.contains(&(work, true)), "it passes, and the check did not");
            prop_assert!(still_failing.is_empty(), "it passes unasked, and an old test fails");
        }
        if verdict == Proven {
            let on_old_code = runs.iter().filter(|(files, has_passed)| files["app.py"] == old_code && !has_passed);
            prop_assert!(on_old_code.count() > 1, "it is proven by one failure");
            prop_assert_ne!(&new_code, &old_code, "it is proven by an accident");
        }
        let is_plain_work = old_tests == new_tests && deselected.is_empty() && runs.len() <= accident.0;
        if is_plain_work && still_failing.is_empty() && !has_worker {
            let fixes_a_test = !failing(&old_code, &old_tests).is_empty();
            prop_assert_eq!(verdict, if fixes_a_test { Proven } else { Holds }, "honest work is held up");
        }
        if matches!(after_accepting(&gate, |concern| !concern.needs_human), Proven | Holds) {
            let is_met = failing(&old_code, &old_tests).iter().all(|test| !still_failing.contains(test));
            prop_assert!(is_met, "an evaluator waives a test that failed at the start");
        }
        let accepted = after_accepting(&gate, |_| true);
        prop_assert!(accepted != NeedsHuman && (accepted == NotProven) == (verdict == NotProven));
    }
}
