//! Admits the events that make or replace a loop's plan.

use superloop_protocol::{EventKind, Progress, Ruling, RunProgress, State, Subject, Timestamp};

use super::operator::require_unproven;
use crate::base::refusal::{Refusal, ensure, refusal};
use crate::base::text::abbreviates;
use crate::contract::document::Contract;
use crate::machine::command::PlanChange;
use crate::machine::plan::plan;
use crate::machine::planning::awaited;
use crate::machine::step::Step;

pub(super) fn admit(
    contract: &Contract,
    state: &State,
    change: PlanChange,
    now: &Timestamp,
) -> Result<EventKind, Refusal> {
    match change {
        PlanChange::Propose { run, proposal, problems } => {
            let open = progress_of(state)?.open_run(&run).filter(|open| open.subject == Subject::Plan);
            let open = open.ok_or_else(|| refusal!(OutOfTurn, "the run {run} is not an open planning run"))?;
            ensure!(open.work.is_some() || !contract.has_planner(), Evidence, "the planner has not had its turn");
            Ok(EventKind::Planned { run, proposal, problems })
        }
        PlanChange::Decide(decided) => {
            awaited(progress_of(state)?)?;
            ensure!(
                decided.ruling != Ruling::RequestChanges || contract.has_planner(),
                OutOfTurn,
                "this plan has no planner to revise it; reject it, and start another"
            );
            let is_in_turn = !decided.unseen || plan(contract, state, now).step == Step::Approve;
            ensure!(is_in_turn, OutOfTurn, "no plan was approved in advance");
            Ok(EventKind::Decided(decided))
        }
        PlanChange::Amend { contract_sha256, approved, actor, kept } => {
            may_amend(contract, state)?;
            ensure!(
                abbreviates(&approved, contract_sha256.as_str()),
                Evidence,
                "that is not the digest of this amendment; read it again, without approving it"
            );
            Ok(EventKind::Amended { contract_sha256, actor, kept })
        }
    }
}

pub(crate) fn may_amend(contract: &Contract, state: &State) -> Result<(), Refusal> {
    let is_unsaved = |run: &RunProgress| run.given.is_some() && run.capture.is_none();
    require_unproven(state)?;
    ensure!(
        contract.plan_request().is_none(),
        OutOfTurn,
        "no plan has been approved; use `loopctl run --resume --revise`"
    );
    ensure!(
        !progress_of(state)?.open.iter().any(is_unsaved),
        OutOfTurn,
        "a worker's files are not saved yet; stop the loop with `loopctl pause`, or resume it first"
    );
    Ok(())
}

fn progress_of(state: &State) -> Result<&Progress, Refusal> {
    state.execution.as_ref().ok_or_else(|| refusal!(OutOfTurn, "only a managed loop has a plan"))
}
