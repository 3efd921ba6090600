//! How each test runner words its report. A pattern's first group that matches is what it yields.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};
use superloop_protocol::TestCounts;

use super::{Reading, junit};
use crate::base::text::distinct;

/// An empty pattern matches nothing.
struct Dialect {
    runner: &'static str,
    /// Output with none of these is not searched.
    hints: &'static [&'static str],
    /// Runners whose report this one's holds or resembles.
    replaces: &'static [&'static str],
    /// Counts such as `2 passed` or `pass 2`. Without a summary, the tests' own lines are counted.
    summary: &'static str,
    /// Once for each summary that is to come.
    start_mode: &'static str,
    passed: &'static str,
    failed: &'static str,
    skipped: &'static str,
    /// Once for each file that could not be loaded.
    broken: &'static str,
    flaky: &'static str,
}

const NONE: Dialect = Dialect {
    runner: "",
    hints: &[],
    replaces: &[],
    summary: "",
    start_mode: "",
    passed: "",
    failed: "",
    skipped: "",
    broken: "",
    flaky: "",
};

const DIALECTS: [Dialect; 12] = [
    Dialect {
        runner: "libtest",
        hints: &["running "],
        summary: r"^test result: \w+\. (.*); \d+ measured",
        start_mode: r"^running \d+ tests?$",
        passed: r"^test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. ok$",
        failed: r"^test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. FAILED$|^(\S+) --- FAILED$",
        ..NONE
    },
    Dialect {
        runner: "nextest",
        hints: &["Summary ["],
        replaces: &["libtest"],
        summary: r"^ *Summary \[.*\] [\d/]+ tests? run: (.*)",
        passed: r"^ *(?:TRY \d+ )?(?:PASS|LEAK) \[.*?\] (?:\(.*?\) )?\S+ (\S+)$",
        failed: r"^ *(?:FAIL|TIMEOUT|SIG\w+) \[.*?\] (?:\(.*?\) )?\S+ (\S+)$",
        ..NONE
    },
    Dialect {
        runner: "pytest",
        hints: &["%]", "test session starts", "no tests ran", " error", " passed", " failed", " skipped", "deselected"],
        summary: r"^=* ?(\d+ (?:failed|passed|skipped|deselected|x[a-z]+|warning|error|tests? collected)[a-z0-9, ]*|no tests (?:ran|collected)) in [\d.]+s\b",
        start_mode: r"^=+ test session starts =+$",
        passed: r"^PASSED (\S+::.+)$",
        failed: r"^FAILED (\S+::.+?)(?: - .*)?$",
        broken: r"^ERROR (\S+\.py)(?: |$)|^ERROR \S+\.py::|^ImportError while loading conftest",
        ..NONE
    },
    Dialect {
        runner: "unittest",
        hints: &["\nRan "],
        summary: r"^(Ran \d+ tests? in .*\n\n(?:OK|FAILED|NO TESTS RAN).*)",
        passed: r"^(\w+) \([\w.]+\) \.\.\. ok$",
        failed: r"^ERROR: (?:\S+ \(unittest\.loader|(?:setUp|tearDown)\w+ )|^(?:FAIL|ERROR): (\w+) \([\w.]+\)",
        broken: r"^ERROR: \S+ \(unittest\.loader\._FailedTest",
        ..NONE
    },
    Dialect {
        runner: "go test",
        hints: &["=== RUN "],
        passed: r#"(?:^|"Output":") *--- PASS: (\S+)"#,
        failed: r#"(?:^|"Output":") *--- FAIL: (\S+)"#,
        skipped: r#"(?:^|"Output":") *--- SKIP: "#,
        ..NONE
    },
    // Without `-v` it names no test that passed, so each package counts as one.
    Dialect {
        runner: "go test, by package",
        hints: &["ok  \t", "FAIL\t"],
        passed: r"^ok  \t(\S+)\t(?:[\d.]+s|\(cached\))(?:\tcoverage.*)?$",
        failed: r"^FAIL\t(\S+)\t[\d.]+s",
        skipped: r"^ok  \t.*\[no tests to run\]",
        broken: r"^FAIL\t\S+ \[(?:build|setup) failed\]",
        ..NONE
    },
    Dialect {
        runner: "Jest",
        hints: &["Tests: "],
        summary: r"^Tests: +(.*\d+ total)",
        passed: r"^ +[✓√] (.+?)(?: \([\d.]+ m?s\))?$",
        failed: r"^  ● (?:Test suite failed to run|Console)$|^  ● (.+)$",
        broken: r"^  ● Test suite failed to run$",
        ..NONE
    },
    Dialect {
        runner: "Vitest",
        hints: &[" RUN  v"],
        summary: r"^ +Tests  (.*)",
        start_mode: r"^ RUN  v\d",
        passed: r"^ ✓ (.+ > .+?)(?: \d+m?s)?$",
        failed: r"^ FAIL  (.+ > .+)$",
        broken: r"^ FAIL  .+ \[ .+ \]$",
        ..NONE
    },
    Dialect { runner: "Mocha", hints: &[" passing ("], summary: r"^  (\d+ passing \(.*(?:\n  \d+ \w+)*)", ..NONE },
    // The line after a nested plan is a suite's, and a test that is named after its file did not load.
    Dialect {
        runner: "node:test",
        hints: &["# suites ", "ℹ suites "],
        replaces: &["TAP"],
        summary: r"^(?:#|ℹ) suites \d+\n((?:.*\n){4}.* todo \d+)",
        passed: r"^ +1\.\.\d+\n.*|^ *ok \d+ - (?:.* # (?:SKIP|TODO).*|(.+))$|^ *✔ (.+) \([\d.]+ms\)$",
        failed: r"^ +1\.\.\d+\n.*|^ *not ok \d+ - (?:.* # TODO.*|(?:/.*|\S+)\.[cm]?[jt]s|(.+))$|^test at .*\n✖ (?:(?:/.*|\S+)\.[cm]?[jt]s|(.+)) \(",
        broken: r"^not ok \d+ - ((?:/.*|\S+)\.[cm]?[jt]s)$|^test at .*\n✖ ((?:/.*|\S+)\.[cm]?[jt]s) \(",
        ..NONE
    },
    Dialect {
        runner: "TAP",
        hints: &["TAP version", "1.."],
        passed: r"^ok \d+ (?:.*# (?i:skip|todo).*|(?:- )?(.*?)(?: # time=.*)?)$|^ok \d+()$",
        failed: r"^not ok \d+ (?:.*# (?i:todo).*|(?:- )?(.*?)(?: # time=.*)?)$|^not ok \d+()$",
        skipped: r"^(?:not )?ok \d+ .*# (?i:skip|todo)",
        ..NONE
    },
    Dialect {
        runner: junit::RUNNER,
        hints: &["[JUnit] "],
        passed: r"^\[JUnit\] passed (.*)",
        failed: r"^\[JUnit\] failed (.*)",
        skipped: r"^\[JUnit\] skipped ",
        broken: r"^\[JUnit\] broken ",
        flaky: r"^\[JUnit\] flaky$",
        ..NONE
    },
];

pub(super) fn read(output: &str) -> Vec<Reading> {
    let spoken = DIALECTS.iter().filter(|dialect| dialect.hints.iter().any(|hint| output.contains(hint)));
    let read: Vec<_> = spoken.filter_map(|dialect| Some((dialect, dialect.read(output)?))).collect();
    let mut replaced: Vec<_> = read.iter().flat_map(|(dialect, _)| dialect.replaces).copied().collect();
    replaced.extend(read.iter().any(|(dialect, _)| dialect.runner == "go test").then_some("go test, by package"));
    read.into_iter().map(|(_, reading)| reading).filter(|reading| !replaced.contains(&reading.runner)).collect()
}

impl Dialect {
    fn read(&self, output: &str) -> Option<Reading> {
        let count = |source| matches(source, output).len() as u64;
        let found = |source| matches(source, output).into_iter().flatten().map(str::to_owned);
        let (passed, failed): (Vec<_>, _) = (found(self.passed).collect(), found(self.failed).collect::<Vec<_>>());
        let summaries: Vec<_> = found(self.summary).collect();
        let mut test_counts = TestCounts::default();
        summaries.iter().for_each(|summary| add(&mut test_counts, &counts(summary)));
        let is_summed = !summaries.is_empty();
        if !is_summed {
            (test_counts.passed, test_counts.failed) = (passed.len() as u64, failed.len() as u64);
            (test_counts.skipped, test_counts.flaky) = (count(self.skipped), count(self.flaky));
        }
        let broken = count(self.broken);
        test_counts.errors = test_counts.errors.max(broken);
        match self.runner {
            "unittest" | "node:test" => test_counts.failed = test_counts.failed.saturating_sub(broken),
            "pytest" if !is_summed => add_progress(&mut test_counts, output),
            _ => {}
        }
        let planned = matches(r"^1\.\.(\d+)", output).into_iter().flatten().flat_map(str::parse::<u64>);
        let is_short_of_plan = || {
            planned.reduce(u64::saturating_add).map_or(output.contains("TAP version"), |plan| {
                plan > test_counts.passed + test_counts.failed + test_counts.skipped
            })
        };
        let is_cut_short =
            count(self.start_mode) > summaries.len() as u64 || (self.runner == "TAP" && is_short_of_plan());
        let is_there = is_summed || test_counts != TestCounts::default() || count(self.start_mode) > 0;
        // Some runners list their failures twice.
        is_there.then(|| Reading {
            runner: self.runner,
            test_counts,
            passed,
            failed: distinct(failed),
            broken: found(self.broken).collect(),
            is_cut_short,
        })
    }
}

/// For each match, its first group that took part.
fn matches<'a>(source: &str, text: &'a str) -> Vec<Option<&'a str>> {
    if source.is_empty() {
        return Vec::new();
    }
    // In ASCII, the patterns compile many times faster.
    let source = source.replace(r"\d", "[0-9]").replace(r"\b", r"(?-u:\b)").replace(r"\w", "[[:word:]]");
    let pattern = RegexBuilder::new(&source).multi_line(true).build().expect("the pattern is valid");
    pattern.captures_iter(text).map(|groups| Some(groups.iter().skip(1).flatten().next()?.as_str())).collect()
}

fn counts(summary: &str) -> TestCounts {
    static COUNT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:[#ℹ] ([a-z]+) |([a-z ]+)=|(Ran) )([0-9]+)|([0-9]+) ([a-z]+)").expect("the pattern is valid")
    });
    let (mut test_counts, mut ran) = (TestCounts::default(), None);
    for groups in COUNT.captures_iter(summary) {
        let text =
            |among: &[usize]| among.iter().find_map(|&i| groups.get(i)).map_or("", |group| group.as_str().trim());
        let number = u64::from(text(&[4, 5]).parse::<u32>().unwrap_or(0));
        match text(&[1, 2, 3, 6]) {
            "Ran" => ran = Some(number),
            "pass" | "passed" | "passing" | "xpassed" => test_counts.passed += number,
            "fail" | "failed" | "failing" | "failures" | "cancelled" | "timed" => test_counts.failed += number,
            "skipped" | "ignored" | "pending" | "todo" | "xfailed" | "expected failures" => {
                test_counts.skipped += number
            }
            // To unittest, a test that raises is an error.
            "errors" if ran.is_some() => test_counts.failed += number,
            "error" | "errors" => test_counts.errors += number,
            "flaky" | "rerun" => test_counts.flaky += number,
            _ => {}
        }
    }
    // It counts each failed subtest too.
    if let Some(ran) = ran.map(|ran| ran.saturating_sub(test_counts.skipped)) {
        (test_counts.errors, test_counts.failed) =
            (u64::from(ran == 0 && test_counts.failed > 0), test_counts.failed.min(ran));
        test_counts.passed = ran - test_counts.failed;
    }
    test_counts
}

/// With `-qq`, pytest prints a mark for each test and no summary.
fn add_progress(test_counts: &mut TestCounts, output: &str) {
    let marks: String = matches(r"^([.FEsxX]+) +\[ *\d+%\]$", output).into_iter().flatten().collect();
    let count = |among: &[char]| marks.matches(among).count() as u64;
    (test_counts.passed, test_counts.failed) =
        (test_counts.passed.max(count(&['.', 'X'])), test_counts.failed.max(count(&['F'])));
    test_counts.skipped = count(&['s', 'x']);
}

pub(super) fn add(sum: &mut TestCounts, more: &TestCounts) {
    sum.passed += more.passed;
    sum.failed += more.failed;
    sum.skipped += more.skipped;
    sum.errors += more.errors;
    sum.flaky += more.flaky;
}
