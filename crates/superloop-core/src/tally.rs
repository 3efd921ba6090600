//! Reads which tests ran out of a check's output, and which of them have gone since the start.

mod dialects;
mod junit;

use std::collections::HashMap;

use superloop_protocol::Tally;

pub use self::junit::junit_lines;
use crate::text::{distinct, headline, printable};

/// The most names of tests or files that one record keeps.
pub(crate) const MOST_NAMED: usize = 10;

/// What the test runners in a check's output reported, unless it has no report that we can read.
pub fn tally_of(output: &str) -> Option<Tally> {
    TestReport::read(output).as_ref().map(TestReport::tally)
}

/// What the runners in one output reported.
pub(crate) struct TestReport {
    readings: Vec<Reading>,
    lacks_coverage: bool,
}

/// What one runner reported. It may name fewer tests than it counts.
#[derive(Default)]
struct Reading {
    runner: &'static str,
    tally: Tally,
    passed: Vec<String>,
    failed: Vec<String>,
    is_cut_short: bool,
}

impl Reading {
    fn ran(&self) -> u64 {
        self.tally.passed.saturating_add(self.tally.failed)
    }
}

impl TestReport {
    /// `None` if no runner that we know wrote any of it.
    pub(crate) fn read(output: &str) -> Option<Self> {
        let output = printable(output) + &junit_lines(output);
        let lacks_coverage = ["Required test coverage", "Coverage failure:", "does not meet", "coverage threshold for"];
        let lacks_coverage = lacks_coverage.iter().any(|words| output.contains(words));
        Some(Self { readings: dialects::read(&output), lacks_coverage }).filter(|report| !report.readings.is_empty())
    }

    pub(crate) fn tally(&self) -> Tally {
        // A report file repeats what the console said, if that said anything.
        let counted =
            self.readings.iter().filter(|reading| reading.runner != junit::RUNNER || self.readings.len() == 1);
        let mut sum = Tally::default();
        for Reading { runner, tally, failed, .. } in counted {
            sum.runners.push((*runner).to_owned());
            dialects::add(&mut sum, tally);
            sum.failures.extend(failed.iter().map(|name| headline(name, 200)));
        }
        sum.failures.truncate(MOST_NAMED);
        sum.wants_more_tests = sum.failed == 0 && sum.errors == 0 && (sum.passed == 0 || self.lacks_coverage);
        sum
    }

    pub(crate) fn is_cut_short(&self) -> bool {
        self.readings.iter().any(|reading| reading.is_cut_short)
    }

    /// How many of the tests that ran here did not run `later`, and the names of some. If the check
    /// `may_repeat` tests, only their names can tell.
    pub(crate) fn lost(&self, later: &Self, may_repeat: bool) -> (u64, Vec<String>) {
        let (mut count, mut names, nothing) = (0, Vec::new(), Reading::default());
        for before in &self.readings {
            let after = later.readings.iter().find(|after| after.runner == before.runner).unwrap_or(&nothing);
            let is_named = after.passed.len() as u64 >= after.tally.passed;
            let missing = if is_named { missing(before, after, may_repeat) } else { Vec::new() };
            let fewer = if may_repeat { 0 } else { before.ran().saturating_sub(after.ran()) };
            count = fewer.max(missing.len() as u64).max(count);
            names.extend(missing.into_iter().map(|name| headline(name, 200)));
        }
        (count, distinct(names).into_iter().take(MOST_NAMED).collect())
    }
}

fn missing<'a>(before: &'a Reading, after: &Reading, may_repeat: bool) -> Vec<&'a String> {
    let mut left = HashMap::<_, usize>::new();
    after.passed.iter().chain(&after.failed).for_each(|name| *left.entry(key(name)).or_default() += 1);
    let is_gone = |name: &&String| match left.get_mut(&key(name)) {
        Some(count @ 1..) => {
            *count -= usize::from(!may_repeat);
            false
        }
        _ => true,
    };
    before.passed.iter().chain(&before.failed).filter(is_gone).collect()
}

/// What stays of a test's name when it is moved, or its parameters and line number change.
fn key(name: &str) -> String {
    let name = name.split('[').next().unwrap_or(name);
    let leaf = ["::", " > ", " › ", ".rs - "].iter().fold(name, |name, mark| name.rsplit(mark).next().unwrap_or(name));
    leaf.chars().filter(|c| c.is_alphabetic()).collect()
}

/// `output` without the lines that only the engine asked for, which would crowd out a failure.
pub(crate) fn without_passes(output: &str) -> String {
    let is_ours = |line: &&str| ["PASSED ", junit::PASSED].iter().any(|mark| line.starts_with(mark));
    printable(output).split_inclusive('\n').filter(|line| !is_ours(line)).collect()
}
