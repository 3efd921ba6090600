//! What the Goal Gate of a proven loop has established, and what it has not.

use superloop_protocol::{BackendName, Event, Progress, RunProgress, Safeguards};

use super::Assurance;
use crate::base::text::{distinct, listed};
use crate::contract::document::Contract;
use crate::gate::basis::Basis;
use crate::report::events::{LANDLOCK_HOLDS, LANDLOCK_LEAVES, backends, results, turns};
use crate::verdict::run_gate::gate_state;

pub(super) struct AssuranceBuilder<'a> {
    pub(super) contract: &'a Contract,
    pub(super) progress: &'a Progress,
    pub(super) events: &'a [Event],
    /// The run of the Goal Gate that passed.
    pub(super) gate: &'a RunProgress,
}

impl AssuranceBuilder<'_> {
    pub(super) fn add_to(&self, assurance: &mut Assurance) {
        let earlier: Vec<_> = results(self.events).collect();
        let basis = Basis::of(&gate_state(self.contract, self.gate), self.contract.safeguards(), &earlier);
        let is_diagnosis = self.progress.parts.values().flat_map(|part| &part.judged).any(|run| run.case.is_some());
        let gap = if !self.contract.has_checks() {
            (!is_diagnosis).then_some("whether the work runs: there was no check, only an evaluator's word")
        } else if self.progress.head.tree == self.progress.origin.start.tree {
            Some("whether the work did anything: it changed no file")
        } else if basis.counter_evidence.is_empty() && !is_diagnosis {
            Some("whether the work did anything: no check fails reliably without it")
        } else {
            None
        };
        assurance.not_checked.extend(gap.map(str::to_owned));
        assurance.not_checked.extend(basis.not_checked);
        assurance.established = basis.established;
        assurance.counter_evidence = basis.counter_evidence;
        assurance.flaky = basis.flaky;
        if is_diagnosis {
            assurance.established.push(
                "the symptom failed on the starting files, and passed once the blamed condition was changed".into(),
            );
        }
        self.isolation(assurance);
        self.decisions(assurance);
    }

    fn isolation(&self, Assurance { established, not_checked, .. }: &mut Assurance) {
        let (backends, Safeguards { hide, verify_hidden, offline, .. }) =
            (backends(self.events), self.contract.safeguards());
        let has_hidden = !hide.is_empty() || !verify_hidden.is_empty();
        if backends.iter().all(|backend| backend.confines()) {
            let place = |backend: &&BackendName| match backend {
                BackendName::Sandbox => "the sandbox".into(),
                other => other.to_string(),
            };
            let places: Vec<_> = backends.iter().map(place).collect();
            established.push(format!("every agent and check ran in {}", places.join(" or ")));
        }
        if backends.contains(&&BackendName::Landlock)
            && backends.iter().all(|it| it.confines() || **it == BackendName::Landlock)
        {
            established.push(format!("Landlock kept every agent and check {LANDLOCK_HOLDS}"));
        }
        let sandboxed =
            distinct(turns(self.events).filter(|turn| turn.seat.has_own_sandbox).map(|turn| turn.seat.agent.clone()));
        if !sandboxed.is_empty() {
            not_checked
                .push(format!("whether the own sandbox of {} held, which was turned on", sandboxed.join(" and ")));
        }
        if self.gate.checks.iter().any(|check| check.unwatched) {
            not_checked
                .push("whether a check changed files and put them back: its machine lacks `find` or `stat`".into());
        }
        not_checked.extend(backends.into_iter().filter_map(|backend| match backend {
            BackendName::Local => Some(format!(
                "whether agents left the loop's state{} and the signing key alone: there was no sandbox",
                if has_hidden { ", the hidden checks" } else { "" }
            )),
            BackendName::Landlock => Some(LANDLOCK_LEAVES.into()),
            BackendName::Ssh(_) | BackendName::Service => {
                Some(format!("whether {backend} kept agents and checks apart, and told the truth of them"))
            }
            BackendName::Outside => Some("what an outside agent did with the files that it was sent".into()),
            BackendName::Kubernetes(_) if !offline.is_empty() => {
                Some("whether the cluster enforces the NetworkPolicy that keeps some offline".into())
            }
            _ => None,
        }));
    }

    fn decisions(&self, Assurance { established, .. }: &mut Assurance) {
        let signers = distinct(self.events.iter().filter_map(|event| Some(event.signature.as_ref()?.signer.clone())));
        if !signers.is_empty() && !self.contract.safeguards().signers.is_empty() {
            established.push(format!("every human decision was signed, by {}", listed(&signers)));
        }
    }
}
