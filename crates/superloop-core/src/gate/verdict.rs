//! Derives failures, concerns and a verdict from the gate's observations.

use serde::Serialize;
use superloop_protocol::{Caller, CheckResult, Exit, Impact, ImpactLevel, VariantKind, Violation};

use super::check::{describe_check, fails_gate, files_at_fault, is_about_changed_tests};
use super::counter_evidence::counter_evidence;
use super::inspection::is_fatal;
use super::state::GateState;
use crate::base::text::{distinct, headline};
use crate::base::views::views;

/// The gate's answer about a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GateVerdict {
    /// The checks pass, and one of them fails reliably without the change.
    Proven,
    /// The checks pass, but no check shows new behaviour.
    Holds,
    /// A check fails, or a rule refuses the change.
    NotProven,
    /// Nothing fails, but there are concerns.
    NeedsHuman,
}

impl GateVerdict {
    pub(crate) fn of(has_failures: bool, has_open_concerns: bool, has_counter_evidence: bool) -> Self {
        if has_failures {
            Self::NotProven
        } else if has_open_concerns {
            Self::NeedsHuman
        } else if has_counter_evidence {
            Self::Proven
        } else {
            Self::Holds
        }
    }
}

views! {
    /// Something about a change that only a human can accept.
    pub struct Concern {
        /// What was observed, in a sentence.
        pub message: String,
        /// The files that it is about, if they are known.
        pub files: Vec<String>,
    }
}

impl Concern {
    pub(crate) fn new(message: String) -> Self {
        Self { message, files: Vec::new() }
    }
}

impl<'a> GateState<'a> {
    /// The verdict. It is meaningful only once no step is left.
    pub(crate) fn verdict(&self) -> GateVerdict {
        GateVerdict::of(
            !self.failures().is_empty(),
            !self.is_accepted && !self.concerns().is_empty(),
            !counter_evidence(self).is_empty(),
        )
    }

    /// Why the change cannot pass, in words that a worker may read. No human can accept these.
    pub(crate) fn failures(&self) -> Vec<String> {
        let violations = self.violations().filter(|violation| is_fatal(violation, self.has_worker));
        let violations = violations.map(|violation| headline(&violation.to_string(), 600));
        distinct(violations.chain(self.results.iter().filter(|check| self.is_failure(check)).map(describe_failure)))
    }

    /// What needs a human's acceptance, whether or not it has been given.
    pub(crate) fn concerns(&self) -> Vec<Concern> {
        let mut concerns = Vec::new();
        for violation in self.violations().filter(|violation| !is_fatal(violation, self.has_worker)) {
            concerns.push(Concern { message: violation.to_string(), files: vec![violation.path.clone()] });
        }
        for check in self.results.iter().filter(|check| fails_gate(check) && !self.is_failure(check)) {
            concerns.push(Concern { message: describe_failure(check), files: distinct(files_at_fault(check)) });
        }
        concerns.extend(self.uncovered_callers().into_iter().map(Concern::new));
        if let Some(Impact { level, reasons, .. }) = self.impact() {
            let demand = match level {
                ImpactLevel::Critical => Some("a human's acceptance"),
                ImpactLevel::Wide if !self.is_reviewed => Some("an evaluator or a human's acceptance"),
                _ => None,
            };
            let why = reasons.join(", and ");
            concerns
                .extend(demand.map(|it| Concern::new(format!("the impact is {level}, as {why}, which takes {it}"))));
        }
        concerns
    }

    /// The changed files that fail the gate, and that `allowEdit` would let through.
    pub(crate) fn blocked_edits(&self) -> Vec<String> {
        let refused = self.violations().filter(|it| it.is_waivable && self.has_worker).map(|it| it.path.clone());
        distinct(refused.chain(self.results.iter().filter(|check| self.is_failure(check)).flat_map(files_at_fault)))
    }

    /// Whether a rule has refused the change, so that no check need run.
    pub(crate) fn is_refused(&self) -> bool {
        self.violations().any(|violation| is_fatal(violation, self.has_worker))
    }

    pub(crate) fn is_failure(&self, check: &CheckResult) -> bool {
        fails_gate(check) && (self.has_worker || !is_about_changed_tests(check))
    }

    pub(crate) fn impact(&self) -> Option<&'a Impact> {
        self.inspection?.impact.as_ref()
    }

    /// Each caller of a changed definition, and whether a check reaches it. `None` means that it was not tried.
    pub(crate) fn coverage(&self) -> Vec<(&'a Caller, Option<bool>)> {
        let is_reached = |variant| {
            self.results.iter().filter(|check| check.variant.as_ref() == Some(variant)).map(notices_broken_caller).max()
        };
        // The variants are in the order of the callers.
        let mut variants = self.variants(VariantKind::BrokenCaller);
        let callers = self.impact().into_iter().flat_map(|impact| &impact.callers);
        callers.map(|caller| (caller, variants.next().and_then(is_reached))).collect()
    }

    /// A sentence for each caller that no check reaches.
    pub(crate) fn uncovered_callers(&self) -> Vec<String> {
        let uncovered = self.coverage().into_iter().filter(|(_, is_reached)| *is_reached == Some(false));
        uncovered.map(|(it, _)| format!("no check reaches {}, whose definition changed", describe_caller(it))).collect()
    }

    fn violations(&self) -> impl Iterator<Item = &'a Violation> + use<'a> {
        self.inspection.into_iter().flat_map(|inspection| &inspection.violations)
    }
}

fn describe_failure(check: &CheckResult) -> String {
    if check.hidden { "a hidden check failed".into() } else { describe_check(check) }
}

/// Whether a check failed on a broken caller. A check that times out or cannot start does not count.
pub(crate) fn notices_broken_caller(check: &CheckResult) -> bool {
    matches!(check.exit, Exit::Code(_)) && check.has_failed()
}

pub(crate) fn describe_caller(Caller { place, within, uses }: &Caller) -> String {
    let who = within.as_ref().map(|name| format!("`{}` at ", headline(name, 80))).unwrap_or_default();
    format!("{who}`{}`, which uses `{}`", headline(place, 200), headline(uses, 80))
}
