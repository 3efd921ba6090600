//! Files a planner's proposals and the decisions on them. Only an approval or an amendment changes
//! a journal's contract: both contracts are archived before it, and `loop.yaml` follows after.

use superloop_protocol::{Digest, Event, EventKind, Invalid, Outline, RunProgress, Skills, Turn};

use super::Journal;
use crate::base::error::{JournalError, changed};
use crate::base::refusal::refusal;
use crate::base::store::{Clock, Store, read, write};
use crate::base::text::abbreviates;
use crate::contract::amendment::Amendment;
use crate::contract::document::Contract;
use crate::contract::proposal::Proposal;
use crate::machine::planning::propose::propose;
use crate::machine::planning::{Decision, Ruled, awaited, decide, proposal_file};
use crate::machine::step::Step;

impl<S: Store, C: Clock> Journal<S, C> {
    /// Files a human's decision on the plan that waits. The name is a claim: nothing authenticates it.
    pub fn decide(&mut self, decision: &Decision, actor: &str) -> Result<&Event, JournalError> {
        self.rule(Some(decision), actor)
    }

    /// Takes [`Step::Approve`].
    pub fn approve_unseen(&mut self) -> Result<&Event, JournalError> {
        let approver = self.progress().planning.as_ref().and_then(|planning| planning.approver.clone());
        let approver = approver.filter(|_| self.plan().step == Step::Approve);
        self.rule(None, &approver.ok_or_else(|| refusal!(OutOfTurn, "no plan was approved in advance"))?)
    }

    /// What this outline would change. Fails with its problems, or if the loop is past amending.
    #[doc(hidden)]
    pub fn amendment(&self, outline: &Outline, skills: &Skills) -> Result<Amendment, JournalError> {
        let is_unsaved = |run: &RunProgress| run.given.is_some() && run.capture.is_none();
        let obstacle = match () {
            () if self.state.is_completed() => "the goal is proven; start a new loop from its branch",
            () if self.contract.plan_request().is_some() => {
                "no plan has been approved; use `loopctl run --resume --revise`"
            }
            () if self.progress().open.iter().any(is_unsaved) => {
                "a worker's files are not saved yet; stop the loop with `loopctl pause`, or resume it first"
            }
            () => {
                return Ok(Amendment::new(&self.contract, &self.state, outline, skills)
                    .map_err(|problems| Invalid::new("", problems))?);
            }
        };
        Err(refusal!(OutOfTurn, "{obstacle}").into())
    }

    /// Puts the amendment by this outline in force, provided that its digest starts with `digest`.
    #[doc(hidden)]
    pub fn amend(
        &mut self,
        outline: &Outline,
        skills: &Skills,
        digest: &str,
        actor: &str,
    ) -> Result<&Event, JournalError> {
        let Amendment { contract, kept, .. } = self.amendment(outline, skills)?;
        if !abbreviates(digest, contract.digest().as_str()) {
            return Err(refusal!(
                Evidence,
                "that is not the digest of this amendment; read it again, without --approve"
            )
            .into());
        }
        for contract in [&self.contract, &contract] {
            self.file(&archive_of(contract.digest()), &contract.to_yaml())?;
        }
        let amended = EventKind::Amended { contract_sha256: contract.digest().clone(), actor: actor.to_owned(), kept };
        self.commit(Event::new(self.progress().sequence + 1, self.now(), amended))
    }

    pub(super) fn propose(&mut self, run: RunProgress) -> Result<&Event, JournalError> {
        if run.work.is_none() && self.contract.has_planner() {
            return Err(refusal!(Evidence, "the planner has not had its turn").into());
        }
        let now = self.now();
        let (proposal, problems) = match propose(&self.contract, self.progress(), run.work.as_ref(), &now) {
            _ if run.work.as_ref().is_some_and(Turn::is_cut_short) => (None, Vec::new()),
            Ok((proposed, proposal)) => {
                self.file(&proposed.artifact, &proposal.to_json())?;
                (Some(Box::new(proposed)), Vec::new())
            }
            Err(problems) => (None, problems),
        };
        self.commit(Event::new(
            self.progress().sequence + 1,
            now,
            EventKind::Planned { run: run.id, proposal, problems },
        ))
    }

    fn rule(&mut self, decision: Option<&Decision>, actor: &str) -> Result<&Event, JournalError> {
        let (pending, now) = (awaited(self.progress())?, self.now());
        if matches!(decision, Some(Decision::Revise(_))) && !self.contract.has_planner() {
            return Err(
                refusal!(OutOfTurn, "this plan has no planner to revise it; reject it, and start another").into()
            );
        }
        let load = |revision| Ok::<_, JournalError>(Proposal::parse(&read(&self.store, &proposal_file(revision))?)?);
        let (proposal, parent) = (load(pending.revision)?, (pending.revision > 1).then(|| load(pending.revision - 1)));
        if *proposal.digest() != pending.sha256 {
            return Err(changed(&pending.artifact));
        }
        let Ruled { decided, document, contract } =
            decide(pending, (&proposal, parent.transpose()?.as_ref()), decision, actor, &now)?;
        self.file(&decided.artifact, &document.to_json())?;
        for contract in contract.iter().flat_map(|approved| [&self.contract, approved]) {
            self.file(&archive_of(contract.digest()), &contract.to_yaml())?;
        }
        self.commit(Event::new(self.progress().sequence + 1, now, EventKind::Decided(decided)))
    }

    fn file(&self, path: &str, text: &str) -> Result<(), JournalError> {
        write(&self.store, path, text)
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
