//! Derives failures, concerns and a verdict from the gate's observations.

use serde::Serialize;
use superloop_protocol::{Caller, CheckResult, Concern, Impact, VariantKind};

use super::check::{describe_check, files_at_fault, only_loses_tests};
use super::concerns::{Finding, Severity};
use super::counter_evidence::counter_evidence;
use super::experiments::Fate;
use super::inspection::is_fatal;
use super::state::GateState;
use crate::base::text::{distinct, headline};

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

impl<'a> GateState<'a> {
    /// The verdict. It is meaningful only once no step is left.
    pub(crate) fn verdict(&self) -> GateVerdict {
        GateVerdict::of(
            !self.failures().is_empty(),
            self.concerns().iter().any(Concern::is_open),
            !counter_evidence(self).is_empty(),
        )
    }

    /// Why the change cannot pass, in words that a worker may read. No human can accept these.
    pub(crate) fn failures(&self) -> Vec<String> {
        let violations = self.violations().filter(|violation| is_fatal(violation, self.has_worker));
        let violations = violations.map(|violation| headline(&violation.to_string(), 600));
        let checks = self.results.iter().filter(|check| self.is_failure(check)).map(describe_failure);
        let refusals = self.findings().into_iter().filter_map(|finding| match finding.severity {
            Severity::Refused { why, .. } => Some(why),
            _ => None,
        });
        distinct(violations.chain(checks).chain(refusals))
    }

    /// What needs acceptance, whether or not it has been given.
    pub(crate) fn concerns(&self) -> Vec<Concern> {
        self.findings().into_iter().filter(|finding| !is_refusal(finding)).map(|finding| finding.concern).collect()
    }

    /// The changed files that fail the gate, and that `allowEdit` would let through.
    pub(crate) fn blocked_edits(&self) -> Vec<String> {
        let rules =
            self.violations().filter(|it| it.is_waivable && is_fatal(it, self.has_worker)).map(|it| it.path.clone());
        let checks = self.results.iter().filter(|check| self.is_failure(check)).flat_map(files_at_fault);
        let refusals = self.findings().into_iter().filter(is_refusal).flat_map(|finding| finding.concern.files);
        distinct(rules.chain(checks).chain(refusals))
    }

    /// Whether a rule has refused the change, so that no check need run.
    pub(crate) fn is_refused(&self) -> bool {
        self.violations().any(|violation| is_fatal(violation, self.has_worker))
    }

    /// Whether a check fails on the work. What it shows on a variant, or by its missing tests, is a finding.
    pub(crate) fn is_failure(&self, check: &CheckResult) -> bool {
        check.variant.is_none() && !only_loses_tests(check) && !self.may_stay_red(check)
    }

    pub(crate) fn impact(&self) -> Option<&'a Impact> {
        self.inspection?.impact.as_ref()
    }

    /// Each caller of a changed definition, and whether a check reaches it. `None` means that it was not tried.
    pub(crate) fn coverage(&self) -> Vec<(&'a Caller, Option<bool>)> {
        let is_reached = |variant| self.fate_of(variant).map(Fate::is_noticed);
        // The variants are in the order of the callers.
        let mut variants = self.faults(VariantKind::BrokenCaller);
        let callers = self.impact().into_iter().flat_map(|impact| &impact.callers);
        callers.map(|caller| (caller, variants.next().and_then(is_reached))).collect()
    }

    /// A sentence for each caller that no check reaches.
    pub(crate) fn uncovered_callers(&self) -> Vec<String> {
        let uncovered = self.coverage().into_iter().filter(|(_, is_reached)| *is_reached == Some(false));
        uncovered.map(|(it, _)| format!("no check reaches {}, whose definition changed", describe_caller(it))).collect()
    }
}

fn is_refusal(finding: &Finding) -> bool {
    matches!(finding.severity, Severity::Refused { .. })
}

fn describe_failure(check: &CheckResult) -> String {
    if check.hidden { "a hidden check failed".into() } else { describe_check(check) }
}

pub(crate) fn describe_caller(Caller { place, within, uses }: &Caller) -> String {
    let who = within.as_ref().map(|name| format!("`{}` at ", headline(name, 80))).unwrap_or_default();
    format!("{who}`{}`, which uses `{}`", headline(place, 200), headline(uses, 80))
}
