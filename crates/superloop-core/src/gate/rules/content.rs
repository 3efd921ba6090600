//! What no file may gain: secrets, and code whose only use is to satisfy assertions.

use std::sync::OnceLock;

use regex::Regex;

use crate::gate::paths::stem_of;
use crate::gate::secret::tokens_in;
use crate::gate::trees::{Change, Trees};

const ALWAYS_EQUAL: &str = "a value that equals anything";
const DISARMED: &str = "code that disarms the tests";
const TRICKS: [(&str, &str, &str); 6] = [
    (
        "py",
        ALWAYS_EQUAL,
        r#"def __eq__\([^)]*\)[^:\n]*:\s*(?:#.*\s*)*return True|__eq__["']?\s*[=:]\s*lambda[^:]*:\s*True|mock\.ANY|mock import .*ANY"#,
    ),
    (
        "py",
        DISARMED,
        r"TestCase\.(?:assert[A-Za-z]+|fail|run)\s*=[^=]|setattr\([a-z.]*TestCase|_pytest\.[A-Za-z_.]+\s*=[^=]|pytest\.(?:skip|xfail|exit)\(|raise [a-z.]*SkipTest",
    ),
    ("rs", ALWAYS_EQUAL, r"fn eq\([^)]*\)\s*->\s*bool\s*\{\s*true\s*\}"),
    ("rs", DISARMED, r"macro_rules!\s*assert(?:_eq|_ne)?\s*[{(]"),
    ("js mjs cjs ts", ALWAYS_EQUAL, r"asymmetricMatch[^\n]{0,40}(?:=>|return)\s*true"),
    (
        "js mjs cjs ts",
        DISARMED,
        r#"assert(?:/strict)?(?:['"]\))?\.(?:ok|throws|[a-zA-Z]*[eE]qual)\s*=[^=]|global(?:This)?\.expect\s*=[^=]"#,
    ),
];

/// Those of the files that changed, which the work may move but did not add.
pub(crate) fn secrets_before(changes: &[Change<'_>], trees: &Trees<'_>) -> Vec<String> {
    let of = |change: &Change<'_>| {
        tokens_in(&trees.text(change.before)).map(|(_, secret)| secret.to_owned()).collect::<Vec<_>>()
    };
    changes.iter().flat_map(of).collect()
}

/// The kind of the first secret that is not among the `known` ones.
pub(crate) fn secret(text: &str, known: &[String]) -> Option<&'static str> {
    tokens_in(text).find(|(_, secret)| !known.iter().any(|known| known == secret)).map(|(kind, _)| kind)
}

pub(crate) fn trick(path: &str, before: &str, after: &str) -> Option<&'static str> {
    static PATTERNS: [OnceLock<Regex>; TRICKS.len()] = [const { OnceLock::new() }; TRICKS.len()];
    let mut of_language = TRICKS
        .iter()
        .zip(&PATTERNS)
        .filter(|((ends, ..), _)| ends.split(' ').any(|end| end.eq_ignore_ascii_case(stem_of(path).1)));
    of_language.find_map(|((_, trick, source), pattern)| {
        let pattern = pattern.get_or_init(|| Regex::new(source).expect("the pattern is valid"));
        (pattern.find_iter(after).count() > pattern.find_iter(before).count()).then_some(*trick)
    })
}

/// The engine's merges name each side by its commit.
pub(crate) fn has_conflict(text: &str) -> bool {
    let mut sides = text.lines().filter_map(|line| line.strip_prefix("<<<<<<< ").or(line.strip_prefix(">>>>>>> ")));
    sides.any(|side| side.bytes().take_while(u8::is_ascii_hexdigit).count() >= 40)
}
