//! Real runners' output on one suite: `adds` and `divides` pass, `rounds` fails and `waits` is skipped.

use proptest::prelude::*;
use superloop_core::internal::{REPORT_CUT, count_tests};

use crate::seeded;

fn recorded(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/reports/{name}.txt", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

const WHOLE: [(&str, &str); 14] = [
    ("libtest libtest-quiet", "libtest"),
    ("pytest pytest-quiet pytest-verbose", "pytest"),
    ("unittest unittest-verbose", "unittest"),
    ("go-verbose go-json", "go test"),
    ("jest", "Jest"),
    ("vitest vitest-verbose", "Vitest"),
    ("node node-spec pnpm turbo nx nx-stream", "node:test"),
    ("bun", "bun"),
    ("deno", "Deno"),
    ("playwright", "Playwright"),
    ("ctest", "ctest"),
    ("rspec", "RSpec"),
    ("phpunit", "PHPUnit"),
    ("dotnet", "dotnet test"),
];

#[test]
fn each_runner_is_read() {
    let single = [("nextest", "nextest"), ("mocha", "Mocha"), ("tap", "TAP"), ("junit", "JUnit XML")];
    for (name, runner) in
        WHOLE.into_iter().chain(single).flat_map(|(names, runner)| names.split(' ').map(move |name| (name, runner)))
    {
        for output in [recorded(name), recorded(name).replace('\n', "\r\n")] {
            let test_counts = count_tests(&output).unwrap_or_else(|| panic!("{name}"));
            assert_eq!(
                (test_counts.to_string(), &test_counts.runners[..]),
                ("2 passed, 1 failed, 1 skipped".into(), &[runner.to_owned()][..]),
                "{name}"
            );
            let is_named = matches!(&test_counts.failures[..], [failure] if failure.to_lowercase().ends_with("rounds"));
            assert!(is_named, "{name}: {test_counts:?}");
        }
    }
    assert_eq!(count_tests(&recorded("go")).unwrap().to_string(), "0 passed, 1 failed");
}

#[test]
fn a_file_that_does_not_load_is_no_test() {
    for runner in ["pytest", "unittest", "junit", "go", "jest", "vitest", "node", "bun", "rspec"] {
        let test_counts = count_tests(&recorded(&format!("{runner}-broken"))).unwrap_or_else(|| panic!("{runner}"));
        assert_eq!((test_counts.to_string(), test_counts.failures.len()), ("0 passed, 1 broken".into(), 0), "{runner}");
    }
}

#[test]
fn a_junit_report_is_read_with_colours_in_its_messages() {
    for escape in ["\x1b", "&#x1B;", "&#27;"] {
        let coloured = recorded("junit").replace("</failure>", &format!("{escape}[31mWrong{escape}[0m</failure>"));
        assert!(coloured.contains(escape));
        assert_eq!(count_tests(&coloured).unwrap().to_string(), "2 passed, 1 failed, 1 skipped", "{escape:?}");
    }
}

#[test]
fn a_report_is_read_through_the_prefix_of_each_service() {
    let lines = |service: &str, name| recorded(name).lines().map(|line| format!("{service}-1  | {line}\n")).collect();
    let outputs: [String; 2] = [lines("api", "pytest"), lines("web", "jest")];
    assert_eq!(count_tests(&outputs.concat()).unwrap().to_string(), "4 passed, 2 failed, 2 skipped");
}

#[test]
fn a_run_of_no_tests_counts_none_and_a_partial_report_gives_no_count() {
    for name in ["rspec-none", "bun-exit"] {
        assert_eq!(count_tests(&recorded(name)).unwrap().to_string(), "0 passed", "{name}");
    }
    assert_eq!(count_tests(&format!("{REPORT_CUT}\n{}", recorded("pytest"))), None);
}

#[test]
fn subtests_and_hooks_are_no_tests() {
    let subtests = count_tests(&recorded("pytest-subtests")).unwrap();
    assert_eq!(subtests.to_string(), "1 passed, 3 failed");
    assert_eq!(subtests.failures, ["test_a.py::test_f", "test_a.py::test_plain", "test_a.py::T::test_add"]);
    let unnamed = recorded("pytest-subtests").replace("PASSED", "");
    assert_eq!(count_tests(&unnamed).unwrap().to_string(), "1 passed, 3 failed");
    assert_eq!(count_tests(&recorded("mocha-hooks")).unwrap().to_string(), "2 passed, 1 failed, 3 broken");
    let surefire = r#"<testsuite><testcase name="" classname="ATest"><error/></testcase></testsuite>"#;
    assert_eq!(count_tests(surefire).unwrap().to_string(), "0 passed, 1 broken");
}

#[test]
fn a_runner_that_a_test_starts_inside_vitest_is_not_counted() {
    let output = recorded("vitest") + "TAP version 13\n# Subtest: inner\nok 1 - inner\n";
    assert_eq!(count_tests(&output).unwrap().runners, ["Vitest"]);
    assert_eq!(count_tests(&(output + "1..1\n")).unwrap().runners, ["Vitest", "TAP"]);
}

#[test]
fn other_output_is_no_report() {
    for output in [
        "",
        "ok\n",
        "All tests passed\n",
        "Found 2 errors in 1 file\n",
        "3 files built in 0.2s, 0 failed\n",
        "for i in 1..5",
    ] {
        assert_eq!(count_tests(output), None, "{output}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

    #[test]
    fn no_cut_or_splice_of_reports_panics(first in 0..WHOLE.len(), second in 0..WHOLE.len(), cut in 0..2000usize, number: u128) {
        let [first, second] = [first, second].map(|i| recorded(WHOLE[i].0.split(' ').next().unwrap()));
        let spliced = format!("{}{second}\n1..{number}", &first[..first.floor_char_boundary(cut)]);
        let test_counts = count_tests(&spliced.replace(" 2 ", &format!(" {number} ")));
        prop_assert!(test_counts.is_some_and(|test_counts| test_counts.failures.len() <= 200));
    }
}
