//! Reads which tests ran out of a check's output, and which of them have gone since the start.

mod formats;
mod junit;
mod prefixes;

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use superloop_protocol::TestCounts;

pub use self::junit::junit_lines;
use super::languages::LANGUAGES;
use super::test_names::title;
use crate::base::text::{headline, printable};

/// The most names of tests or files that one record keeps.
pub(crate) const MAX_NAMED: usize = 10;
/// The most failures that a result names. A suite with more cannot be told from one with a new failure.
const MAX_FAILURES: usize = 200;

/// The lines with which a tool fails a run for too little coverage.
static COVERAGE_SHORTFALL: LazyLock<Regex> = LazyLock::new(|| {
    let lines: Vec<_> = LANGUAGES.iter().flat_map(|language| language.coverage_failures).copied().collect();
    Regex::new(&format!("(?m)^(?:{})", lines.join("|"))).expect("the pattern is valid")
});

/// What the test runners in a check's output reported, unless it has no report that we can read.
pub fn count_tests(output: &str) -> Option<TestCounts> {
    TestReport::read(output).as_ref().map(TestReport::test_counts)
}

/// What a log says in the place of the lines of a report that it had no room for.
pub const REPORT_CUT: &str = "[Lines of the test report were left out]";

/// The lines that may belong to a test report. A log keeps them, however much else it leaves out.
pub fn report_lines(output: &str) -> impl Iterator<Item = &str> {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let words = "PASS|FAIL|SKIP|ERROR|RUN|[Pp]ass|[Ff]ail|skip|todo|cancelled|suites|examples?,|[Tt]ests?[: ]|TAP";
        Regex::new(&format!(r"{words}|(?-u:\b)ok(?-u:\b)|1\.\.[0-9]|[✓✔√✗✘✖●]")).expect("the pattern is valid")
    });
    output.split_inclusive('\n').filter(|line| line.len() <= 2000 && WORDS.is_match(line))
}

/// What the runners in one output reported.
pub(crate) struct TestReport {
    readings: Vec<Reading>,
    lacks_coverage: bool,
    has_stopped_early: bool,
}

/// What one runner reported. It may name fewer tests than it counts.
#[derive(Default)]
struct Reading {
    runner: &'static str,
    test_counts: TestCounts,
    passed: Vec<String>,
    failed: Vec<String>,
    /// The files that could not be loaded.
    broken: Vec<String>,
    is_cut_short: bool,
    names_packages: bool,
}

impl Reading {
    fn ran(&self) -> u64 {
        self.test_counts.passed.saturating_add(self.test_counts.failed)
    }
}

impl TestReport {
    /// `None` if no runner that we know wrote any of it, or if its log could not keep the whole report.
    pub(crate) fn read(output: &str) -> Option<Self> {
        if output.contains(REPORT_CUT) {
            return None;
        }
        let has_report = |text: &str| !formats::read(text).is_empty();
        let output = prefixes::unprefixed(&printable(output), has_report) + &junit_lines(output);
        let lacks_coverage = COVERAGE_SHORTFALL.is_match(&output);
        let has_stopped_early = LANGUAGES.iter().any(|language| (language.has_stopped_early)(&output));
        Some(Self { readings: formats::read(&output), lacks_coverage, has_stopped_early })
            .filter(|report| !report.readings.is_empty())
    }

    pub(crate) fn test_counts(&self) -> TestCounts {
        // A report file duplicates the console's report, if there was one.
        let counted =
            self.readings.iter().filter(|reading| reading.runner != junit::RUNNER || self.readings.len() == 1);
        let mut sum = TestCounts::default();
        for Reading { runner, test_counts, failed, broken, names_packages, .. } in counted {
            sum.runners.push((*runner).to_owned());
            formats::add(&mut sum, test_counts);
            if !names_packages {
                sum.failures.extend(failed.iter().map(|name| headline(name, 200)));
                sum.broken.extend(broken.iter().map(|name| headline(name, 200)));
            }
        }
        sum.failures.truncate(MAX_FAILURES);
        sum.broken.truncate(MAX_FAILURES);
        sum.stopped_early = self.has_stopped_early;
        sum.wants_more_tests = sum.failed == 0 && sum.errors == 0 && (sum.passed == 0 || self.lacks_coverage);
        sum
    }

    /// The tests that it names as passed.
    pub(crate) fn passed(&self) -> impl Iterator<Item = &String> {
        self.readings.iter().flat_map(|reading| &reading.passed)
    }

    pub(crate) fn is_cut_short(&self) -> bool {
        self.readings.iter().any(|reading| reading.is_cut_short)
    }

    /// The tests that ran here, or could not be loaded, and did not run `later`. If the check `retries` tests, only
    /// names are compared.
    pub(crate) fn lost<'a>(&'a self, later: &'a Self, retries: bool) -> Loss<'a> {
        static NOTHING: LazyLock<Reading> = LazyLock::new(Reading::default);
        let mut loss = Loss::default();
        for before in &self.readings {
            let after = later.readings.iter().find(|after| after.runner == before.runner).unwrap_or(&NOTHING);
            let mut fewer = if retries { 0 } else { before.ran().saturating_sub(after.ran()) };
            if after.passed.len() as u64 >= after.test_counts.passed {
                let (cases, tests) = missing(before, after, retries);
                // A test's cases may be listed in the code, and the work may shorten that list.
                fewer = fewer.saturating_sub(if after.test_counts.skipped <= before.test_counts.skipped {
                    cases
                } else {
                    0
                });
                loss.names.extend(tests);
                let known: HashSet<_> = before.passed.iter().chain(&before.failed).collect();
                loss.gained.extend(after.passed.iter().filter(|name| !known.contains(name)));
                let has_test = |file: &&String| after.passed.iter().any(|name| name.starts_with(&format!("{file}::")));
                loss.files.extend(before.broken.iter().filter(|file| file.ends_with(".py") && !has_test(file)));
                loss.emptied.extend(before.broken.iter().filter(|file| after.passed.contains(file)));
            }
            loss.fewer = loss.fewer.max(fewer);
        }
        loss
    }
}

#[derive(Default)]
pub(crate) struct Loss<'a> {
    /// How many fewer tests ran.
    pub(crate) fewer: u64,
    pub(crate) names: Vec<&'a String>,
    /// The tests that pass under a name that is new.
    pub(crate) gained: Vec<&'a String>,
    /// Files that could not be loaded, and now have no test that runs.
    pub(crate) files: Vec<&'a String>,
    /// Files that could not be loaded, and now count as one test each, as those do that declare none.
    pub(crate) emptied: Vec<&'a String>,
}

impl Loss<'_> {
    pub(crate) fn is_empty(&self) -> bool {
        self.fewer == 0 && [&self.names, &self.files, &self.emptied].iter().all(|lost| lost.is_empty())
    }
}

/// How many cases of parametrised tests are gone, and which tests.
fn missing<'a>(before: &'a Reading, after: &Reading, retries: bool) -> (u64, Vec<&'a String>) {
    let key = |name: &str| title(name).chars().filter(|c| c.is_alphabetic()).collect::<String>();
    let mut left = HashMap::<_, usize>::new();
    after.passed.iter().chain(&after.failed).for_each(|name| *left.entry(key(name)).or_default() += 1);
    let (mut cases, mut tests) = (0, Vec::new());
    // Among tests with the same title, those whose full name still appears are not the missing ones.
    let kept: HashSet<_> = after.passed.iter().chain(&after.failed).collect();
    let (same, other): (Vec<_>, Vec<_>) =
        before.failed.iter().chain(&before.passed).partition(|name| kept.contains(name));
    for name in same.into_iter().chain(other) {
        match left.get_mut(&key(name)) {
            Some(count @ 1..) => *count -= usize::from(!retries),
            Some(_) if name.ends_with(']') => cases += 1,
            _ => tests.push(name),
        }
    }
    (cases, tests)
}

/// `output` without the lines that only say that a test has passed, which would crowd out a failure.
pub fn without_passes(output: &str) -> String {
    static PASS: LazyLock<Regex> = LazyLock::new(|| {
        let opens = r"PASSED |\s*ok \d+ |\s*--- PASS: |=== (?:RUN|PAUSE|CONT|NAME) |\s*[✓✔√] ";
        let ends = r" \.\.\. ok| PASSED(?: +\[ *\d+%\])?";
        Regex::new(&format!(r"^(?:{opens})|(?:{ends})\s*$")).expect("the pattern is valid")
    });
    let is_pass = |line: &&str| line.starts_with(junit::PASSED) || PASS.is_match(line);
    printable(output).split_inclusive('\n').filter(|line| !is_pass(line)).collect()
}
