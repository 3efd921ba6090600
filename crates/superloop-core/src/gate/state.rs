//! All that the gate has been told so far. Its next step and its verdict are functions of this alone.

use std::collections::HashMap;

use superloop_protocol::{
    CheckResult, Inspection, ObjectId, Positions, TestChange, TestEdit, TreeVariant, VariantKind, Violation,
};

use super::check::Check;
use super::policy::Scope;

/// The gate's observations. They are borrowed, so that a loop can derive them from its journal at every step.
pub(crate) struct GateState<'a> {
    pub(crate) scope: Scope,
    pub(crate) checks: Vec<&'a String>,
    /// Those of them that other Parts of the work have yet to make pass.
    pub(crate) unfinished_checks: &'a [String],
    pub(crate) hidden_checks: &'a [String],
    pub(crate) work: &'a ObjectId,
    pub(crate) has_worker: bool,
    pub(crate) is_reviewed: bool,
    /// Whether a human has accepted the concerns about this tree.
    pub(crate) is_accepted: bool,
    pub(crate) experiment_seconds: Option<u64>,
    pub(crate) positions: &'a Positions,
    pub(crate) known_failures: Vec<&'a String>,
    /// The checks with failing tests in the attempt before this one.
    pub(crate) earlier: &'a [CheckResult],
    /// The results of the checks on the starting tree. Those that passed may be missing.
    pub(crate) baseline: &'a [CheckResult],
    pub(crate) inspection: Option<&'a Inspection>,
    /// The results on the work and its variants.
    pub(crate) results: &'a [CheckResult],
    pub(crate) baseline_by_command: ByCommand<'a>,
    pub(crate) results_by_command: ByCommand<'a>,
}

/// An index of results. A goal with many Parts has hundreds of checks, and each step looks all of them up.
pub(crate) struct ByCommand<'a>(HashMap<&'a str, Vec<&'a CheckResult>>);

impl<'a> ByCommand<'a> {
    pub(crate) fn new(results: &'a [CheckResult]) -> Self {
        let mut index = HashMap::<_, Vec<_>>::with_capacity(results.len());
        for result in results {
            index.entry(result.command.as_str()).or_default().push(result);
        }
        Self(index)
    }

    /// The results of a check on any tree, in the order in which they ran.
    pub(crate) fn of(&self, check: &Check) -> impl Iterator<Item = &'a CheckResult> + Clone + use<'_, 'a> {
        self.named(&check.name, check.is_hidden)
    }

    /// The same, for the check that gave this result.
    pub(crate) fn like(&self, result: &CheckResult) -> impl Iterator<Item = &'a CheckResult> + Clone + use<'_, 'a> {
        self.named(&result.command, result.hidden)
    }

    fn named(&self, command: &str, is_hidden: bool) -> impl Iterator<Item = &'a CheckResult> + Clone + use<'_, 'a> {
        self.0.get(command).into_iter().flatten().copied().filter(move |result| result.hidden == is_hidden)
    }
}

impl<'a> GateState<'a> {
    pub(crate) fn result_of(&self, check: &Check) -> Option<&'a CheckResult> {
        self.results_by_command.of(check).find(|result| check.is_answered_by(result))
    }

    pub(crate) fn variants(&self, kind: VariantKind) -> impl Iterator<Item = &'a TreeVariant> + use<'a> {
        self.inspection.into_iter().flat_map(|inspection| &inspection.variants).filter(move |it| it.kind == kind)
    }

    pub(crate) fn violations(&self) -> impl Iterator<Item = &'a Violation> + use<'a> {
        self.inspection.into_iter().flat_map(|inspection| &inspection.violations)
    }

    /// The old tests that were edited or removed, where the user has not allowed that.
    pub(crate) fn test_changes(&self) -> impl Iterator<Item = &'a TestChange> + use<'a> {
        let changes = self.inspection.into_iter().flat_map(|inspection| &inspection.test_changes);
        changes.filter(|change| change.edit != TestEdit::Renamed && !change.is_allowed)
    }

    /// The results on the work itself, and not on a variant.
    pub(crate) fn on_work(&self) -> impl Iterator<Item = &'a CheckResult> + use<'a> {
        self.results.iter().filter(|check| check.variant.is_none())
    }
}
