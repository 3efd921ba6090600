//! How the work has changed the tests that were there, going by their syntax.

use crate::Digest;
use crate::macros::{apply, choice, object};

/// An old test that the work did more to than move or extend.
#[apply(object)]
#[doc(hidden)]
pub struct TestChange {
    pub item: TestItem,
    pub edit: TestEdit,
    /// Where it is now or, once it is removed, where it was.
    pub file: String,
    pub line: usize,
    /// As its file had it. It is empty for a file as a whole.
    pub name: String,
    /// The name of the test that now does its job.
    pub successor: Option<String>,
    /// The first of the statements that are gone.
    pub before: String,
    /// The first of the statements that are new.
    pub after: String,
    /// Of all the statements that differ.
    pub sha256: Digest,
    /// The same for tests in which the same words gave way to the same others.
    pub cause: Digest,
    /// A definition that it used, and that the work has removed.
    pub went_with: Option<String>,
    pub loss: Option<AssertionLoss>,
    /// The functions that its old form calls.
    pub calls: Vec<String>,
    /// Whether `allowEdit` names its file.
    pub is_allowed: bool,
}

#[apply(choice)]
#[doc(hidden)]
pub enum TestItem {
    Test,
    Doctest,
    Snapshot,
    /// All else in a test file: its imports, helpers, fixtures and data.
    Support,
}

#[apply(choice)]
#[doc(hidden)]
pub enum TestEdit {
    /// Only its name differs.
    Renamed,
    Edited,
    Removed,
}

/// What became of an assertion whose calls and values are in none of the new statements.
#[apply(choice)]
#[doc(hidden)]
pub enum AssertionLoss {
    /// Another has taken its place, which may be as strict.
    Replaced,
    /// There are fewer assertions, or fewer exact ones.
    Dropped,
}

/// A definition that has a new name, which the tests have followed.
#[apply(object)]
#[doc(hidden)]
pub struct Rename {
    pub from: String,
    pub to: String,
    /// The first few test files that used the old name, unless `allowEdit` names them.
    pub files: Vec<String>,
}
