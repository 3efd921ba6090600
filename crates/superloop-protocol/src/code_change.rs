//! What the work has done to the code, and what experiments should be made of that.

use crate::macros::{apply, choice, object};
use crate::{ConcernKind, Digest};

/// The first of the lines that only one version of a file has.
#[apply(object)]
#[doc(hidden)]
pub struct ChangedLines {
    pub before: String,
    pub after: String,
    /// Of the whole new version.
    pub sha256: Digest,
}

/// A function that the work added, or whose statements it changed.
#[apply(object)]
#[doc(hidden)]
pub struct ChangedFunction {
    pub name: String,
    /// The file and the line, as `src/report.py:12`.
    pub place: String,
    pub last_line: Option<u64>,
    /// Whether it was missing at the start, or only a placeholder.
    pub is_new: bool,
    /// Whether a test that the work added or changed names it.
    pub has_new_test: bool,
    /// Whether such a test asserts anything.
    pub is_asserted: bool,
}

/// A fault that the engine puts into a function, to see whether the tests notice.
#[apply(object)]
pub struct Mutation {
    pub function: String,
    /// Where the function is, as `src/report.py:12`.
    pub place: String,
    /// What was done, as in "`<` changed to `>=` on line 14".
    pub change: String,
    /// Whether the function now returns at once, and does nothing else.
    pub skips_body: bool,
}

/// New code that looks as if it were written for the tests, and not for the goal.
#[apply(object)]
#[doc(hidden)]
pub struct Suspect {
    pub kind: ConcernKind,
    pub message: String,
    pub file: String,
    pub line: usize,
    pub code: String,
}

/// A change that could make a check pass without fixing anything. An experiment tells whether it does.
#[apply(object)]
#[doc(hidden)]
pub struct Silencer {
    pub kind: SilencerKind,
    pub file: String,
    pub line: usize,
    pub lines: ChangedLines,
}

#[apply(choice)]
#[doc(hidden)]
pub enum SilencerKind {
    /// A comment or an attribute that may hold for one line.
    Line,
    /// One that may hold for its whole file.
    WholeFile,
    /// A file that is named after a program of the check.
    OwnConfiguration,
    /// Any other file that is not source.
    OtherFile,
}
