//! Takes off the prefixes with which pnpm, turbo, nx and Docker Compose mark each line of a task's output.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

/// Matches `packages/a test: `, `a:test: `, `a: ` and `web-1  | `.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[[:word:]@./-]+(?:[ :][[:word:]:.-]+)?:|[[:word:].-]+ +\|)(?: |$)").expect("the pattern is valid")
});

/// `output`, with the lines of each task that has a report brought together and stripped. Tasks print at the same time.
pub(super) fn unprefixed(output: &str, has_report: impl Fn(&str) -> bool) -> String {
    let mut tasks = BTreeMap::<&str, String>::new();
    for line in output.lines() {
        if let Some(prefix) = PREFIX.find(line) {
            tasks.entry(prefix.as_str().trim_end()).or_default().extend([&line[prefix.end()..], "\n"]);
        }
    }
    // Any message may start with a word and a colon.
    tasks.retain(|_, text| text.lines().nth(1).is_some() && has_report(text));
    if tasks.is_empty() {
        return output.to_owned();
    }
    let is_own = |line: &&str| PREFIX.find(line).is_none_or(|prefix| !tasks.contains_key(prefix.as_str().trim_end()));
    let own = output.lines().filter(is_own).flat_map(|line| [line, "\n"]);
    own.chain(tasks.values().map(String::as_str)).collect()
}
