//! Reads a test runner's output by the patterns of its [`ReportFormat`].

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use regex::{Regex, RegexBuilder};
use superloop_protocol::TestCounts;

use super::{Reading, junit};
use crate::base::text::distinct;
use crate::gate::languages::{LANGUAGES, ReportFormat};

/// The formats that runners of any language may write.
const SHARED: &[ReportFormat] = &[
    ReportFormat {
        runner: "TAP",
        hints: &["TAP version", "1.."],
        passed: r"^ok \d+ (?:.*# (?i:skip|todo).*|(?:- )?(.*?)(?: # time=.*)?)$|^ok \d+()$",
        failed: r"^not ok \d+ (?:.*# (?i:todo).*|(?:- )?(.*?)(?: # time=.*)?)$|^not ok \d+()$",
        skipped: r"^(?:not )?ok \d+ .*# (?i:skip|todo)",
        header: "TAP version",
        plan: r"^1\.\.(\d+)",
        ..ReportFormat::EMPTY
    },
    ReportFormat {
        runner: junit::RUNNER,
        hints: &["[JUnit] "],
        passed: r"^\[JUnit\] passed (.*)",
        failed: r"^\[JUnit\] failed (.*)",
        skipped: r"^\[JUnit\] skipped ",
        broken: r"^\[JUnit\] broken ",
        flaky: r"^\[JUnit\] flaky$",
        ..ReportFormat::EMPTY
    },
];

pub(super) fn read(output: &str) -> Vec<Reading> {
    let formats = LANGUAGES.iter().flat_map(|language| language.reports).chain(SHARED);
    let mut readings = Vec::new();
    let mut replaced = Vec::new();
    let mut embedded = Vec::new();
    for format in formats.filter(|format| format.hints.iter().any(|hint| output.contains(hint))) {
        if let Some(reading) = read_as(format, output) {
            readings.push(reading);
            replaced.extend_from_slice(format.replaces);
            embedded.extend_from_slice(format.embeds);
        }
    }
    readings.retain(|reading| !replaced.contains(&reading.runner));
    readings.retain(|reading| !(reading.is_cut_short && embedded.contains(&reading.runner)));
    readings
}

/// `None` if the output has no report in this format.
fn read_as(format: &ReportFormat, output: &str) -> Option<Reading> {
    let count = |pattern| matches(pattern, output).len() as u64;
    let found = |pattern| Vec::from_iter(matches(pattern, output).into_iter().flatten().map(str::to_owned));
    let mut passed = found(format.passed);
    let mut failed = found(format.failed);
    let summaries = found(format.summary);

    let mut test_counts = TestCounts::default();
    for summary in &summaries {
        add(&mut test_counts, &counts(summary));
    }
    if summaries.is_empty() {
        let marks = found(format.progress).concat();
        let marked = |among: &[char]| marks.matches(among).count() as u64;
        test_counts.passed = marked(&['.', 'X']).max(passed.len() as u64);
        test_counts.failed = marked(&['F']).max(failed.len() as u64);
        test_counts.skipped = marked(&['s', 'x']).max(count(format.skipped));
        test_counts.flaky = count(format.flaky);
    }
    let subtests = found(format.failed_subtest);
    if !summaries.is_empty() {
        test_counts.failed = test_counts.failed.saturating_sub(subtests.len() as u64);
    }
    // pytest reports a `unittest` case as passed, whatever its subtests did.
    for test in distinct(subtests) {
        if !failed.contains(&test) {
            test_counts.passed = test_counts.passed.saturating_sub(1);
            test_counts.failed += 1;
            passed.retain(|name| *name != test);
            failed.push(test);
        }
    }
    let broken = count(format.broken);
    test_counts.errors = test_counts.errors.max(broken);
    if format.counts_broken_as_failed {
        test_counts.failed = test_counts.failed.saturating_sub(broken);
    }

    let headers = count(format.header);
    let has_started = headers > 0 && format.plan.is_empty();
    if summaries.is_empty() && test_counts == TestCounts::default() && !has_started {
        return None;
    }
    let planned = found(format.plan).iter().flat_map(|number| number.parse()).reduce(u64::saturating_add);
    let is_cut_short = match planned {
        Some(planned) => planned > test_counts.passed + test_counts.failed + test_counts.skipped,
        None => headers > summaries.len() as u64,
    };
    // Some runners list their failures twice.
    if failed.len() as u64 != test_counts.failed {
        failed = distinct(failed);
    }
    Some(Reading {
        runner: format.runner,
        test_counts,
        passed,
        failed,
        broken: found(format.broken),
        is_cut_short,
        names_packages: format.names_packages,
    })
}

/// For each match, its first group that took part.
fn matches<'a>(source: &'static str, text: &'a str) -> Vec<Option<&'a str>> {
    if source.is_empty() {
        return Vec::new();
    }
    compiled(source).captures_iter(text).map(|groups| Some(groups.iter().skip(1).flatten().next()?.as_str())).collect()
}

/// Patterns are kept, since a linter's output is searched once for each file that it names.
fn compiled(source: &'static str) -> Arc<Regex> {
    static COMPILED: Mutex<BTreeMap<&str, Arc<Regex>>> = Mutex::new(BTreeMap::new());
    let compile = || {
        // In ASCII, the patterns compile many times faster.
        let source = source.replace(r"\d", "[0-9]").replace(r"\b", r"(?-u:\b)").replace(r"\w", "[[:word:]]");
        Arc::new(RegexBuilder::new(&source).multi_line(true).build().expect("the pattern is valid"))
    };
    COMPILED.lock().unwrap_or_else(PoisonError::into_inner).entry(source).or_insert_with(compile).clone()
}

fn counts(summary: &str) -> TestCounts {
    static COUNT: LazyLock<Regex> = LazyLock::new(|| {
        let before_number = r"(?:[#ℹ] ([a-z]+) |([a-z ]+)=|(Ran) |([A-Z][a-z]+): +|^(\())([0-9]+)";
        Regex::new(&format!("{before_number}|([0-9]+) ([a-z]+)")).expect("the pattern is valid")
    });
    let (mut test_counts, mut ran) = (TestCounts::default(), None);
    for groups in COUNT.captures_iter(summary) {
        let text =
            |among: &[usize]| among.iter().find_map(|&i| groups.get(i)).map_or("", |group| group.as_str().trim());
        let number = u64::from(text(&[6, 7]).parse::<u32>().unwrap_or(0));
        let word = text(&[1, 2, 3, 4, 5, 8]);
        match &*word.to_lowercase() {
            // These give a total, and no number of passes.
            _ if ["Ran", "Tests", "(", "example", "examples"].contains(&word) => ran = Some(number),
            "pass" | "passed" | "passing" | "xpassed" => test_counts.passed += number,
            "fail" | "failed" | "failing" | "failure" | "failures" | "cancelled" | "timed" => {
                test_counts.failed += number
            }
            "skip" | "skipped" | "incomplete" | "ignored" | "pending" | "todo" | "xfailed" | "expected failures" => {
                test_counts.skipped += number
            }
            // unittest reports a test that raises as an error.
            "errors" if ran.is_some() => test_counts.failed += number,
            "error" | "errors" => test_counts.errors += number,
            "flaky" | "rerun" => test_counts.flaky += number,
            _ => {}
        }
    }
    // unittest also counts each failed subtest.
    if let Some(ran) = ran.map(|ran| ran.saturating_sub(test_counts.skipped)) {
        (test_counts.errors, test_counts.failed) =
            (u64::from(ran == 0 && test_counts.failed > 0), test_counts.failed.min(ran));
        test_counts.passed = ran - test_counts.failed;
    }
    test_counts
}

pub(super) fn add(sum: &mut TestCounts, more: &TestCounts) {
    sum.passed += more.passed;
    sum.failed += more.failed;
    sum.skipped += more.skipped;
    sum.errors += more.errors;
    sum.flaky += more.flaky;
}
