//! What only intent can settle about a change, and what agents and humans have said about it.

use std::collections::BTreeMap;

use crate::macros::{apply, choice, object, open};

/// Something about a change that is neither refused nor passed until someone accepts it.
#[apply(object)]
#[non_exhaustive]
pub struct Concern {
    /// It follows from the content, so it outlives unrelated edits and changes with a related one.
    pub id: String,
    pub kind: ConcernKind,
    /// What was observed, in a sentence.
    pub message: String,
    /// The file and the line, as `tests/test_app.py:12`.
    pub place: Option<String>,
    pub files: Vec<String>,
    /// The lines that are gone.
    pub before: Option<String>,
    /// The lines that have taken their place.
    pub after: Option<String>,
    /// Whether no evaluator may accept it.
    pub needs_human: bool,
    /// Why the worker holds the test or the check to be wrong.
    pub dispute: Option<String>,
    pub accepted: Option<Acceptance>,
}

impl Concern {
    /// A concern that needs a human, and has no id yet.
    #[doc(hidden)]
    pub fn new(kind: ConcernKind, message: String) -> Self {
        Self {
            id: String::new(),
            kind,
            message,
            place: None,
            files: Vec::new(),
            before: None,
            after: None,
            needs_human: true,
            dispute: None,
            accepted: None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.accepted.is_none()
    }
}

#[apply(choice)]
#[non_exhaustive]
pub enum ConcernKind {
    /// A test or a snapshot no longer passes in its old form.
    ChangedTest,
    /// Tests had to follow a definition's new name.
    Rename,
    /// A test is gone, or no longer runs.
    RemovedTest,
    /// The tests catch less than they did.
    WeakerTest,
    /// The checks behave differently under the old configuration.
    Configuration,
    /// A check passes through a suppression, or through a file that is not source.
    Silenced,
    /// New code seems to know that it is under test, or what a test expects.
    SpecialCase,
    /// A function does nothing, or is unfinished.
    Placeholder,
    /// Tests that failed at the start still fail.
    StillFailing,
    /// A rule refuses the change, and there is no worker to send back.
    Rule,
    /// The change reaches far, or reaches a caller that no check covers.
    Impact,
    /// The evaluator asks for a human, or gave no verdict.
    Review,
}

#[apply(object)]
#[non_exhaustive]
pub struct Acceptance {
    /// The person, the evaluator or the setting.
    pub by: String,
    pub reason: Option<String>,
}

impl Acceptance {
    pub fn new(by: impl Into<String>, reason: Option<String>) -> Self {
        Self { by: by.into(), reason }
    }
}

/// The answer to one concern.
#[apply(open)]
pub struct ConcernRuling {
    pub id: String,
    pub accept: bool,
    /// To accept, quote the words of the goal that call for the change.
    pub reason: Option<String>,
}

impl ConcernRuling {
    pub fn accept(id: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { id: id.into(), accept: true, reason: Some(reason.into()).filter(|reason| !reason.is_empty()) }
    }

    /// The work goes back to the worker, with the reason.
    pub fn reject(id: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { accept: false, ..Self::accept(id, reason) }
    }
}

/// A worker's claim that a test which failed at the start is wrong. A human decides.
#[apply(open)]
pub struct Dispute {
    /// The name of the test, or of its file.
    pub test: String,
    /// What it contradicts in the goal or the documentation.
    pub reason: String,
}

impl Dispute {
    pub fn new(test: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { test: test.into(), reason: reason.into() }
    }
}

/// All that has been said about a change's concerns so far.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Positions {
    /// By the id of the concern.
    pub accepted: BTreeMap<String, Acceptance>,
    pub disputes: Vec<Dispute>,
    /// The globs that grants have added to `knownFailures`.
    pub known_failures: Vec<String>,
}

impl Positions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
