//! Refuses new code, outside the tests, whose only use is to satisfy assertions.
//!
//! A value that equals anything passes every test and computes nothing.

use regex::Regex;
use superloop_protocol::Violation;

use crate::gate::diff::Diff;
use crate::gate::languages::{Bypass, LANGUAGES};

pub(crate) fn check(diff: &Diff<'_>) -> Vec<Violation> {
    let mut violations = Vec::new();
    for language in LANGUAGES {
        let sources = diff.changes().iter().filter(|it| language.has_file(it.path) && !diff.guard.is_test(it.path));
        let sources: Vec<_> = sources.collect();
        if sources.is_empty() {
            continue;
        }
        for (bypass, pattern) in language.bypasses {
            let pattern = Regex::new(pattern).expect("the pattern is valid");
            let what = match bypass {
                Bypass::AlwaysEqual => "a value that equals anything",
                Bypass::DisarmsTests => "code that disarms the tests",
            };
            for change in &sources {
                if pattern.find_iter(&diff.after(change)).count() > pattern.find_iter(&diff.before(change)).count() {
                    let message = format!("it put {what} in `{}`", change.path);
                    violations.push(Violation::new("assertion-bypass", change.path, message).waivable());
                }
            }
        }
    }
    violations
}
