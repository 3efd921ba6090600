//! A concern in the making, and who may accept it.

use serde_json::json;
use superloop_protocol::{Acceptance, Concern, ConcernKind, Digest};

use crate::base::text::{SHORT_DIGEST, distinct, headline};
use crate::gate::state::GateState;
use crate::gate::test_names::is_about;

#[derive(Clone)]
pub(crate) enum Severity {
    /// An evaluator or a human may accept it.
    Evaluator,
    /// Only a human may.
    Human,
    /// It fails the gate, unless the worker disputes each of the `tests`, or there is no worker. Then a human decides.
    Refused { why: String, tests: Vec<String> },
}

impl Severity {
    pub(super) fn rank(&self) -> u8 {
        match self {
            Self::Evaluator => 0,
            Self::Human => 1,
            Self::Refused { .. } => 2,
        }
    }
}

pub(crate) struct Finding {
    pub(crate) concern: Concern,
    pub(crate) severity: Severity,
    /// What an acceptance is bound to.
    pub(super) content: String,
    /// The names of the tests that it is about, as their files have them.
    pub(super) tests: Vec<String>,
}

impl Finding {
    pub(crate) fn new(kind: ConcernKind, severity: Severity, message: String) -> Self {
        Self { content: message.clone(), concern: Concern::new(kind, message), severity, tests: Vec::new() }
    }

    pub(super) fn in_files(mut self, files: impl IntoIterator<Item = String>) -> Self {
        self.concern.files = distinct(files);
        self
    }

    /// Binds it to something that its message does not show.
    pub(super) fn bound_to(mut self, content: impl std::fmt::Display) -> Self {
        self.content += &content.to_string();
        self
    }

    /// Gives it its id, and whatever has been said about it.
    pub(crate) fn settled(mut self, gate: &GateState<'_>) -> Self {
        if let Severity::Refused { tests, .. } = &self.severity {
            let disputes = &gate.positions.disputes;
            let about = |test: &String| {
                let names = [std::slice::from_ref(test), &self.concern.files].concat();
                disputes.iter().rfind(|dispute| is_about(dispute, &names))
            };
            let each: Option<Vec<_>> = tests.iter().map(about).collect();
            // Where a check names no test, the worker cannot know what to call it.
            let dispute = each.and_then(|each| each.first().copied().or(disputes.last()));
            self.concern.dispute = dispute.map(|dispute| headline(&dispute.reason, 600));
            if dispute.is_some() || !gate.has_worker {
                self.severity = Severity::Human;
            }
        }
        let concern = &mut self.concern;
        concern.needs_human = !matches!(self.severity, Severity::Evaluator);
        // An evaluator's acceptance must not outlive its right to give one.
        concern.id = format!("{:.SHORT_DIGEST$}", Digest::of_value(&json!([self.content, concern.needs_human])));
        let of_tree = gate.is_accepted.then(|| Acceptance::new("a human", None));
        concern.accepted = concern.accepted.take().or(gate.positions.accepted.get(&concern.id).cloned()).or(of_tree);
        self
    }
}
