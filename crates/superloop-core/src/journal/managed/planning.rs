//! Files a planner's proposals and the decisions on them. Only an approval or an amendment changes
//! a journal's contract: both contracts are archived before it, and `loop.yaml` follows after.

use superloop_protocol::{Digest, Event, Invalid, Outline, RunProgress, Skills, Turn};

use super::Journal;
use crate::base::error::{JournalError, changed};
use crate::base::refusal::{Refusal, refusal};
use crate::base::store::{Clock, Store, read, write};
use crate::contract::amendment::Amendment;
use crate::contract::document::Contract;
use crate::contract::proposal::Proposal;
use crate::machine::admit::admit;
use crate::machine::admit::operator::require_unproven;
use crate::machine::admit::replan::may_amend;
use crate::machine::command::{Command, PlanChange, Replan};
use crate::machine::planning::propose::propose;
use crate::machine::planning::{Decision, Ruled, awaited, decide, proposal_file};

impl<S: Store, C: Clock> Journal<S, C> {
    /// Records a human's decision on the pending plan. The actor's name is not authenticated.
    pub fn decide(&mut self, decision: &Decision, actor: &str) -> Result<&Event, JournalError> {
        self.rule(Some(decision), actor)
    }

    /// Takes [`Step::Approve`](crate::Step::Approve).
    pub fn approve_unseen(&mut self) -> Result<&Event, JournalError> {
        let approver = self.progress().planning.as_ref().and_then(|planning| planning.approver.clone());
        self.rule(None, &approver.ok_or_else(|| refusal!(OutOfTurn, "no plan was approved in advance"))?)
    }

    /// Previews what this outline would change. Fails if it is invalid, or if the loop can no longer be amended.
    #[doc(hidden)]
    pub fn amendment(&self, outline: &Outline, skills: &Skills) -> Result<Amendment, JournalError> {
        may_amend(&self.contract, &self.state)?;
        Ok(Amendment::new(&self.contract, &self.state, outline, skills)
            .map_err(|problems| Invalid::new("", problems))?)
    }

    /// Amends the contract with this outline, provided that the amendment's digest starts with `digest`.
    #[doc(hidden)]
    pub fn amend(
        &mut self,
        outline: &Outline,
        skills: &Skills,
        digest: &str,
        actor: &str,
    ) -> Result<&Event, JournalError> {
        let Amendment { contract, kept, .. } = self.amendment(outline, skills)?;
        let contract_sha256 = contract.digest().clone();
        let event =
            self.admit(PlanChange::Amend { contract_sha256, approved: digest.into(), actor: actor.into(), kept })?;
        self.archive(&contract)?;
        self.commit(event)
    }

    pub(super) fn propose(&mut self, run: RunProgress) -> Result<&Event, JournalError> {
        let (proposal, problems) = match propose(&self.contract, self.progress(), run.work.as_ref(), &self.now()) {
            _ if run.work.as_ref().is_some_and(Turn::is_cut_short) => (None, Vec::new()),
            Ok(proposal) => (Some(proposal), Vec::new()),
            Err(problems) => (None, problems),
        };
        let proposed = proposal.as_ref().map(|(proposed, _)| Box::new(proposed.clone()));
        let event = self.admit(PlanChange::Propose { run: run.id, proposal: proposed, problems })?;
        if let Some((proposed, proposal)) = proposal {
            write(&self.store, &proposed.artifact, &proposal.to_json())?;
        }
        self.commit(event)
    }

    fn rule(&mut self, decision: Option<&Decision>, actor: &str) -> Result<&Event, JournalError> {
        require_unproven(&self.state)?;
        let pending = awaited(self.progress())?;
        let load = |revision| Ok::<_, JournalError>(Proposal::parse(&read(&self.store, &proposal_file(revision))?)?);
        let (proposal, parent) = (load(pending.revision)?, (pending.revision > 1).then(|| load(pending.revision - 1)));
        if *proposal.digest() != pending.sha256 {
            return Err(changed(&pending.artifact));
        }
        let Ruled { decided, document, contract } =
            decide(pending, (&proposal, parent.transpose()?.as_ref()), decision, actor, &self.now())?;
        let artifact = decided.artifact.clone();
        let event = self.admit(PlanChange::Decide(decided))?;
        write(&self.store, &artifact, &document.to_json())?;
        if let Some(approved) = &contract {
            self.archive(approved)?;
        }
        self.commit(event)
    }

    fn admit(&self, change: PlanChange) -> Result<Event, Refusal> {
        admit(&self.contract, &self.state, Command::Replan(Replan(change)), &self.evidence, &self.now())
    }

    /// Stores the present contract, and the one that is to replace it.
    fn archive(&self, next: &Contract) -> Result<(), JournalError> {
        [&self.contract, next].iter().try_for_each(|it| write(&self.store, &archive_of(it.digest()), &it.to_yaml()))
    }
}

fn archive_of(digest: &Digest) -> String {
    format!("contracts/{digest}.yaml")
}

pub(super) fn archived(store: &impl Store, digest: &Digest) -> Result<Contract, JournalError> {
    let path = archive_of(digest);
    Some(Contract::parse(&read(store, &path)?)?)
        .filter(|contract| contract.digest() == digest)
        .ok_or_else(|| changed(&path))
}
