//! All that the gate has been told so far. Its next step and its verdict are functions of this alone.

use superloop_protocol::{CheckResult, Inspection, ObjectId, TreeVariant, VariantKind};

use super::check::Check;
use super::policy::Scope;

/// The gate's observations. They are borrowed, so that a loop can derive them from its journal at every step.
pub(crate) struct GateState<'a> {
    pub(crate) scope: Scope,
    pub(crate) checks: Vec<&'a String>,
    pub(crate) hidden_checks: &'a [String],
    pub(crate) work: &'a ObjectId,
    pub(crate) has_worker: bool,
    pub(crate) is_reviewed: bool,
    /// Whether a human has accepted the concerns about this tree.
    pub(crate) is_accepted: bool,
    /// The results of the checks on the starting tree.
    pub(crate) baseline: &'a [CheckResult],
    pub(crate) inspection: Option<&'a Inspection>,
    /// The results on the work and its variants.
    pub(crate) results: &'a [CheckResult],
}

impl<'a> GateState<'a> {
    pub(crate) fn result_of(&self, check: &Check) -> Option<&'a CheckResult> {
        self.results.iter().find(|result| check.is_answered_by(result))
    }

    pub(crate) fn variants(&self, kind: VariantKind) -> impl Iterator<Item = &'a TreeVariant> + use<'a> {
        self.inspection.into_iter().flat_map(|inspection| &inspection.variants).filter(move |it| it.kind == kind)
    }

    /// The results on the work itself, and not on a variant.
    pub(crate) fn on_work(&self) -> impl Iterator<Item = &'a CheckResult> + use<'a> {
        self.results.iter().filter(|check| check.variant.is_none())
    }
}
