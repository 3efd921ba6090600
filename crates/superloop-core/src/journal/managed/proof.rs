//! What lets others check a journal: its chain, the signatures of humans, and its result.

use superloop_protocol::{
    Chain, Digest, Ending, Event, EventKind, Exit, GitDigests, Participant, PredicateKind, Proof, ProvenCommit, Role,
    Seat, SshSignature, Statement, StatementKind, Stop, StopCause,
};

use super::Journal;
use crate::base::error::{JournalError, at, changed};
use crate::base::refusal::{Refusal, ensure, refusal};
use crate::base::store::{Clock, Store};
use crate::report::events::{results, turns};

/// The name of a proven loop's receipt in its directory.
pub const RECEIPT: &str = "receipt.json";

pub(super) type SshSigner = Box<dyn Fn(&str) -> Result<SshSignature, String> + Send>;

/// Whether only a human may cause this event. A plan approved in advance relies on an earlier grant.
fn is_decision(event: &Event) -> bool {
    use EventKind::*;
    matches!(
        event.kind,
        Granted(_)
            | Amended { .. }
            | Rebased(_)
            | PartReopened(_)
            | GoalResolved(_)
            | Decided(superloop_protocol::Decided { unseen: false, .. })
    )
}

impl<S: Store, C: Clock> Journal<S, C> {
    /// Makes `ssh_signer` sign each later human decision, or refuse it with a reason. The journal
    /// requires a signature where the contract does, but cannot verify whose it is.
    #[doc(hidden)]
    pub fn signing(self, ssh_signer: impl Fn(&str) -> Result<SshSignature, String> + Send + 'static) -> Self {
        Self { ssh_signer: Some(Box::new(ssh_signer)), ..self }
    }

    pub(super) fn sign(&self, event: &mut Event) -> Result<(), Refusal> {
        let signed = self.ssh_signer.as_ref().filter(|_| is_decision(event)).map(|sign| sign(&event.signed_text()));
        event.signature = signed.transpose().map_err(|why| refusal!(Evidence, "{why}"))?;
        self.demand_signature(event)
    }

    pub(super) fn demand_signature(&self, event: &Event) -> Result<(), Refusal> {
        let is_demanded = is_decision(event) && !self.contract.safeguards().signers.is_empty();
        ensure!(
            !is_demanded || event.signature.is_some(),
            Evidence,
            "the contract requires a signature on this decision"
        );
        Ok(())
    }

    /// Whether the log starts with this chain.
    #[doc(hidden)]
    pub fn extends(&self, Chain { events, head }: &Chain) -> bool {
        match self.events.iter().find(|event| event.sequence - 1 == *events) {
            Some(next) => next.previous.as_ref() == Some(head),
            None => self.events.len() as u64 == *events && self.head.as_ref() == Some(head),
        }
    }

    /// Verifies the checks' logs and artifacts, which opening a journal does not read, and returns the problems.
    #[doc(hidden)]
    pub fn changed_logs(&self) -> Vec<JournalError> {
        let fault = |(file, sha256): (&String, &Digest)| match self.store.inspect(file).map_err(at(file)) {
            Ok(facts) => (facts.sha256 != *sha256).then(|| changed(file)),
            Err(error) => Some(error),
        };
        let files = results(&self.events).flat_map(|check| {
            check.artifacts.iter().map(|it| (&it.reference, &it.sha256)).chain([(&check.log, &check.log_sha256)])
        });
        files.filter_map(fault).collect()
    }

    /// Summarises an item's loop, which ended with `stop`, for the recurring loop that started it.
    #[doc(hidden)]
    pub fn ending(&self, stop: Stop) -> Ending {
        let (report, spent) = (self.report(false), self.progress().spent.clone());
        let mut work = turns(&self.events).filter(|turn| turn.seat.role == Role::Worker);
        let is_spent = matches!(stop.cause, StopCause::OutOfAttempts | StopCause::NoProgress);
        let has_broken_worker = is_spent && work.all(|turn| matches!(turn.exit, Exit::Code(1..)));
        Ending { stop, branch: report.branch, attempts: report.iterations, spent, has_broken_worker }
    }

    /// Returns the receipt's statement for the signer with this key, or `None` unless the goal is proven.
    #[doc(hidden)]
    pub fn statement(&self, public_key: String) -> Option<Statement> {
        let (progress, report) = (self.progress(), self.report(false));
        let (gate, execution) = (progress.goal.as_ref()?, self.contract.execution.as_ref()?);
        let mut agents = Vec::new();
        for turn in turns(&self.events) {
            let Seat { role, agent, backend, .. } = turn.seat.clone();
            let participant = Participant { role, agent, model: turn.model.clone(), backend };
            if !agents.contains(&participant) {
                agents.push(participant);
            }
        }
        let digest = GitDigests { git_commit: report.commit?, git_tree: progress.head.tree.clone() };
        let mut checks = gate.checks.clone();
        checks.iter_mut().for_each(|check| check.rewrites.clear());
        let mut safeguards = execution.safeguards.clone();
        (safeguards.verify_hidden, safeguards.hide) = Default::default();
        Some(Statement {
            kind: StatementKind::V1,
            subject: [ProvenCommit { name: report.name.to_string(), digest }],
            predicate_type: PredicateKind::V1,
            predicate: Proof {
                name: Some(report.name),
                generation: Some(self.state.generation.clone()?),
                only_holds: false,
                is_uncommitted: false,
                goal: report.goal,
                contract_sha256: Some(self.contract.digest().clone()),
                origin: progress.origin.clone(),
                chain: Some(Chain { events: progress.sequence, head: self.head.clone()? }),
                setup: execution.setup.clone(),
                copy: execution.copy.clone(),
                item: execution.item.as_ref().map(|item| item.id.clone()),
                safeguards,
                hides_files: !execution.safeguards.hide.is_empty(),
                checks,
                agents,
                concerns: report.concerns,
                established: report.assurance.established,
                not_checked: report.assurance.not_checked,
                public_key,
            },
        })
    }
}
