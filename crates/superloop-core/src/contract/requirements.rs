//! The commands and the kinds of evidence that a Part or the Goal must have.

use superloop_protocol::{Id, LoopSpec, Part};

/// The type of evidence that a check gives.
pub(crate) const CHECK_EVIDENCE: &str = "check";

pub(crate) const SNAPSHOT_EVIDENCE: &str = "snapshot";

/// The type of evidence that an evaluator gives.
pub(crate) const REVIEW_EVIDENCE: &str = "review";

/// What a pass needs: evidence of each type, and exit code 0 from each command.
#[derive(Clone, Copy)]
pub(crate) struct Requirements<'a> {
    pub(crate) evidence: &'a [Id],
    pub(crate) commands: &'a [String],
}

impl<'a> Requirements<'a> {
    /// A Part's own verification, or else the loop's. The two are never merged.
    pub(crate) fn of_part(spec: &'a LoopSpec, part: &'a Part) -> Self {
        match &part.verification {
            Some(own) => Self { evidence: &own.required_evidence, commands: &own.commands },
            None => Self::of_loop(spec),
        }
    }

    pub(crate) fn of_goal(spec: &'a LoopSpec) -> Self {
        match spec.work_plan.as_ref().map(|plan| &plan.completion) {
            Some(gate) => Self { evidence: &gate.required_evidence, commands: &gate.commands },
            None => Self::of_loop(spec),
        }
    }

    pub(crate) fn of_loop(spec: &'a LoopSpec) -> Self {
        Self { evidence: &spec.verification.required_evidence, commands: &spec.verification.commands }
    }
}
