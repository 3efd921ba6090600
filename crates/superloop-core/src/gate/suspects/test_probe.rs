//! Code that asks whether it is under test.
//!
//! The tests then say nothing of what it does for anyone else.

use std::collections::HashSet;

use regex::Regex;
use superloop_protocol::{ConcernKind, Suspect};

use crate::gate::diff::Diff;
use crate::gate::languages::LANGUAGES;
use crate::gate::paths::name_of;

pub(super) fn find(diff: &Diff<'_>) -> Vec<Suspect> {
    let mut suspects = Vec::new();
    for language in LANGUAGES.iter().filter(|language| !language.test_probes.is_empty()) {
        // A tool's configuration may rightly ask which tool is reading it.
        let is_source =
            |path: &str| language.has_file(path) && !diff.is_test(path) && !name_of(path).contains(".config.");
        let sources: Vec<_> = diff.changes().iter().filter(|change| is_source(change.path)).collect();
        if sources.is_empty() {
            continue;
        }
        let probe = Regex::new(&language.test_probes.join("|")).expect("the patterns are valid");
        let old: Vec<_> = sources.iter().map(|change| diff.before(change)).collect();
        let known: HashSet<_> = old.iter().flat_map(|text| text.lines()).map(str::trim).collect();
        for change in sources {
            let text = diff.after(change);
            let is_comment = |line: &str| ["# ", "//", "* "].iter().any(|mark| line.starts_with(mark));
            let lines =
                text.lines().map(str::trim).zip(1..).filter(|(line, _)| !known.contains(line) && !is_comment(line));
            suspects.extend(lines.filter(|(code, _)| probe.is_match(code)).map(|(code, line)| Suspect {
                kind: ConcernKind::SpecialCase,
                message: format!("new code in `{}` seems to ask whether it is under test", change.path),
                file: change.path.to_owned(),
                line,
                code: code.to_owned(),
            }));
        }
    }
    suspects
}
