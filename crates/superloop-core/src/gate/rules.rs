//! Changes that are refused whatever the checks say, or that decide a check and so call for an experiment.
//!
//! To add a rule, write a file beside these with a function `check`, and add it to [`BUILT_IN`].

mod assertion_bypass;
mod configuration;
pub(crate) mod conflict_markers;
pub(crate) mod forbidden_pattern;
mod hook;
mod outward_link;
mod protected;
pub(crate) mod read_only;
pub(crate) mod required_file;
pub(crate) mod reserved;
mod script;
mod secret;
pub(crate) mod too_many_files;

use superloop_protocol::Violation;

use super::diff::Diff;

/// Refuses some kind of change. Any `Fn(&Diff) -> Vec<Violation>` is a rule.
///
/// ```
/// use superloop_core::{Diff, Gate, GateStep, GateVerdict, MemoryTrees, Policy};
/// use superloop_protocol::Violation;
///
/// fn keeps_the_licence(diff: &Diff<'_>) -> Vec<Violation> {
///     let edits = diff.changes().iter().filter(|change| change.path == "LICENSE");
///     edits.map(|change| Violation::new("licence", change.path, "it changed the licence")).collect()
/// }
///
/// let trees = MemoryTrees::default();
/// let (start, work) = (trees.add([("LICENSE", "MIT")]), trees.add([("LICENSE", "Mine")]));
/// let mut gate = Gate::new(Policy::default(), start, work).rule(keeps_the_licence);
/// gate.inspect(&trees)?;
///
/// assert_eq!(gate.next(), GateStep::Done(GateVerdict::NotProven));
/// assert_eq!(gate.failures(), ["it changed the licence"]);
/// # Ok::<(), std::io::Error>(())
/// ```
pub trait Rule: Send + Sync {
    /// What the change violates. The same change must give the same answer.
    ///
    /// The gate drops a [waivable](Violation::waivable) violation if the user allows edits to its file.
    fn check(&self, diff: &Diff<'_>) -> Vec<Violation>;
}

impl<F: Fn(&Diff<'_>) -> Vec<Violation> + Send + Sync> Rule for F {
    fn check(&self, diff: &Diff<'_>) -> Vec<Violation> {
        self(diff)
    }
}

/// The rules that always apply. Where several refuse one file, the first is reported.
pub(crate) const BUILT_IN: &[&dyn Rule] = &[
    &reserved::check,
    &conflict_markers::check,
    &protected::check,
    &script::check,
    &outward_link::check,
    &configuration::check,
    &hook::check,
    &secret::check,
    &assertion_bypass::check,
];
