//! A toy test runner in the place of processes, for a little of Python.
//!
//! The project is `app.py`, in which each function is worth the first number that it returns. A test asserts things of
//! the form `answer() == 42`, `answer() > 0` or `answer() != 1`.

use std::collections::BTreeMap;

use superloop_core::{CheckEffects, Gate, GateStep, GateVerdict, MemoryTrees};
use superloop_protocol::{Digest, Exit, ObjectId};

/// The name and the body of each function.
fn functions(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("def ").skip(1).filter_map(|function| function.split_once('('))
}

fn holds(assertion: &str, values: &BTreeMap<&str, Option<i64>>) -> bool {
    let [call, operator, expected, rest @ ..] = &assertion.split(' ').collect::<Vec<_>>()[..] else { return true };
    let value = values.get(call.trim_end_matches("()")).copied().flatten();
    let expected = expected.parse().ok();
    rest == ["or", "True"]
        || match *operator {
            "==" => value == expected,
            ">" => value > expected,
            _ => value != expected,
        }
}

/// Prints what pytest would. `pytest.ini` deselects the tests that it names.
pub(crate) fn run_tests(trees: &MemoryTrees, tree: &ObjectId) -> (Exit, String) {
    let files = trees.files(tree).unwrap();
    let value = |body: &str| body.split_once("return")?.1.lines().next()?.trim().parse().ok();
    let values = functions(&files["app.py"]).map(|(name, body)| (name, value(body))).collect();
    let is_deselected = |name: &str| files.get("pytest.ini").is_some_and(|settings| settings.contains(name));
    let (mut output, mut passed, mut failed) = (String::new(), 0, 0);
    for (path, text) in files.iter().filter(|(path, _)| path.starts_with("tests/")) {
        for (name, body) in functions(text).filter(|(name, _)| name.starts_with("test") && !is_deselected(name)) {
            let passes =
                body.lines().filter_map(|line| line.trim().strip_prefix("assert ")).all(|it| holds(it, &values));
            *(if passes { &mut passed } else { &mut failed }) += 1;
            output += &format!("{} {path}::{name}\n", if passes { "PASSED" } else { "FAILED" });
        }
    }
    (Exit::Code((failed > 0).into()), output + &format!("{failed} failed, {passed} passed in 0.01s\n"))
}

/// `run` gets each tree, with the number of runs before it.
pub(crate) fn drive(
    gate: &mut Gate,
    trees: &MemoryTrees,
    run: impl Fn(&ObjectId, usize) -> (Exit, String),
) -> GateVerdict {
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

pub(crate) fn app(answer: i64) -> String {
    format!("def answer():\n    return {answer}\ndef other():\n    return 7\n")
}

/// A test file, from each test's name and its one assertion.
pub(crate) fn tests(tests: &[(&str, &str)]) -> String {
    tests.iter().map(|(name, assertion)| format!("def test_{name}():\n    assert {assertion}\n")).collect()
}
