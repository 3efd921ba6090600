//! A loop's result, and the evidence behind it.

mod assurance;
mod intervention;

use schemars::JsonSchema;
use serde::Serialize;
use superloop_protocol::{
    Applied, Autonomy, Concern, Digest, Event, EventKind, Id, Item, ItemStatus, Limits, Name, ObjectId, Observation,
    OutlinePart, Part, PlannerReply, Planning, Progress, Proposed, Role, Ruling, Snapshot, State, StopCause, Subject,
    Taken, Wait,
};

pub use self::assurance::{Assurance, ReviewReport};
pub use self::intervention::Intervention;
use self::intervention::intervention;
use super::case_file::describe_case;
use super::impact::ImpactReport;
use crate::base::text::{distinct, headline};
use crate::base::views::views;
use crate::contract::document::Contract;
use crate::gate::pinning::Pinning;
use crate::gate::rules::reserved::RESERVED;
use crate::state::outcome::{Outcome, outcome_of};
use crate::verdict::run_gate::gate_state;
use crate::verdict::veto;

/// A managed loop's result so far.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// The loop's name.
    #[serde(rename = "loop")]
    pub name: Name,
    /// The loop's goal.
    pub goal: String,
    /// The loop's outcome so far.
    pub outcome: Outcome,
    /// Why the last invocation stopped, unless it was killed or still runs.
    pub cause: Option<StopCause>,
    /// The reason for the outcome.
    pub reason: String,
    /// Worker attempts so far, over all invocations.
    pub iterations: u64,
    /// The proven commit.
    pub commit: Option<ObjectId>,
    /// The tree that the `concerns` are about: the work of every Part that has passed. Give this id to accept them.
    pub tree: ObjectId,
    /// What only intent can settle about that tree, with who has accepted each.
    pub concerns: Vec<Concern>,
    /// Which of the functions that changed in that tree are pinned by tests.
    pub pinning: Option<Pinning>,
    /// The branch that the work was handed over on.
    pub branch: Option<String>,
    /// How far the branch that the work started from has moved since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_moved: Option<BaseMoved>,
    /// The id of the key that signed `receipt.json` in the loop's directory.
    pub signer: Option<Digest>,
    /// The cost in US dollars, or `None` if any turn's cost is unknown.
    pub cost_usd: Option<f64>,
    /// The tokens used, or `None` if any turn's count is unknown.
    pub tokens: Option<u64>,
    /// The engine's running time over all invocations, in milliseconds.
    pub elapsed_ms: u64,
    /// The status of each Part.
    pub parts: Vec<PartReport>,
    /// What was observed, judged, only claimed, and not checked.
    pub assurance: Assurance,
    /// The impact review. It is present only while the work is as the Goal Gate last saw it.
    pub impact: Option<ImpactReport>,
    /// The files whose change failed the last attempt, and that `allowEdit` would let through.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocked_edits: Vec<String>,
    /// The latest tool calls that agents were not permitted to make.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<String>,
    /// Why the `notify` command failed. Only the invocation that ran it says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notify_error: Option<String>,
    /// The vetoes that hold back the work as it is.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub vetoes: Vec<VetoReport>,
    /// What was written to a folder without git, once the folder has received the work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied: Option<Applied>,
    /// The latest plan, once a planner has made one.
    pub plan: Option<PlanReport>,
    /// What humans have done to the loop.
    pub interventions: Vec<Intervention>,
    /// The flow that the loop follows, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flow: Option<Id>,
    /// A diagnosis's case file, as text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<String>,
    /// Whether the last attempt failed only in tests that failed at the start, and fixed others.
    #[serde(skip)]
    #[doc(hidden)]
    pub is_partly_red: bool,
    #[serde(skip)]
    only_looks: bool,
    /// The items that a recurring loop has taken, oldest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items: Option<Vec<ItemReport>>,
}

impl Report {
    /// Whether it is proven, and has a case file and no work to hand over.
    #[doc(hidden)]
    pub fn is_only_an_answer(&self) -> bool {
        self.only_looks && self.outcome == Outcome::Proven
    }

    /// Withdraws the verdict if the branch no longer has the proven files. `tip` is where it is now.
    #[doc(hidden)]
    pub fn compare_with_branch(&mut self, tip: &Snapshot) {
        let Some((branch, commit)) = self.branch.as_ref().zip(self.commit.as_ref()) else { return };
        if self.outcome == Outcome::Proven && tip.tree != self.tree {
            self.outcome = Outcome::NotProven;
            self.cause = Some(StopCause::BranchMoved);
            self.reason =
                format!("the branch {branch} has moved to {:.12}, and only {commit:.12} was proven", tip.commit);
        }
    }

    /// Brings a recurring loop's unproven items up to date, since their loops may have been resumed by themselves.
    #[doc(hidden)]
    pub fn update_items(&mut self, report_of: impl Fn(&Name) -> Option<Report>) {
        let mut has_gained = false;
        for item in self.items.iter_mut().flatten().filter(|item| item.outcome != Outcome::Proven) {
            let Some(now) = report_of(&item.name).filter(|now| now.cause.is_some()) else { continue };
            has_gained |= now.outcome == Outcome::Proven;
            item.outcome = now.outcome;
            item.reason = now.reason;
            item.branch = now.branch;
        }
        let is_held_by_item =
            matches!(self.outcome, Outcome::NeedsHuman | Outcome::NotProven) && self.cause != Some(StopCause::Paused);
        if has_gained && is_held_by_item && self.items.iter().flatten().all(|item| item.outcome == Outcome::Proven) {
            self.outcome = Outcome::Idle;
            self.cause = Some(StopCause::Idle);
            self.reason = "each item has since been proven".into();
        }
    }

    #[doc(hidden)]
    pub fn set_base_moved(&mut self, branch: String, commits: u64) {
        self.base_moved = Some(BaseMoved { branch, commits });
    }

    /// The plan, while it waits for a decision.
    pub fn waiting_plan(&self) -> Option<&PlanReport> {
        self.plan.as_ref().filter(|plan| plan.decision.is_none() && self.cause == Some(StopCause::NeedsApproval))
    }
}

/// The status of one Part.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PartReport {
    /// The Part's id.
    pub id: Id,
    /// The Part's title.
    pub title: String,
    /// The Parts that it depends on.
    pub after: Vec<Id>,
    /// The Part's current status.
    pub status: ItemStatus,
    /// Whether an attempt at it is open.
    pub is_underway: bool,
    /// The attempts made at it so far.
    pub attempts: u64,
    /// The gate's account of the last attempt that it judged.
    pub summary: Option<String>,
    /// The commit that holds work which has not passed.
    pub draft: Option<ObjectId>,
}

views! {
    /// The latest revision of a planner's plan.
    pub struct PlanReport {
        /// The revision's number.
        pub revision: u64,
        /// The digest that approves it.
        pub sha256: Digest,
        /// The LoopProposal, relative to the loop directory.
        pub file: String,
        /// The decision on the plan, or `None` while it is pending.
        pub decision: Option<Ruling>,
        /// Whether it was approved in advance.
        pub unseen: bool,
        /// What the planner proposed.
        #[serde(flatten)]
        pub proposed: PlannerReply,
        /// Whether an evaluator will judge the work.
        pub reviewed: bool,
        /// Whether it has a planner, who can be asked for changes.
        pub revisable: bool,
        /// The attempts allowed for each Part.
        pub attempts: u64,
        /// The limits that the work would run under.
        pub limits: Limits,
        /// What no worker may change, besides whatever decides a check.
        pub protected: Vec<String>,
        /// The number of hidden checks.
        pub hidden_checks: usize,
        /// Who would do the work.
        pub workers: Vec<String>,
        /// The guidance that humans have sent, which every brief includes.
        pub guidance: Vec<String>,
    }

    /// The branch that proven work started from, once it has commits that the proof knows nothing of.
    pub struct BaseMoved {
        /// The name of that branch.
        pub branch: String,
        /// How many commits it has gained.
        pub commits: u64,
    }

    /// An evaluator's veto, which stands until the work changes or a human overrules it.
    pub struct VetoReport {
        /// The vetoed tree. Give this id to overrule the veto.
        pub tree: ObjectId,
        /// The evaluator's reasons.
        pub critique: String,
    }

    /// An item of a recurring loop.
    pub struct ItemReport {
        /// The item's id.
        pub id: String,
        /// The name of the item's own loop.
        #[serde(rename = "loop")]
        pub name: Name,
        /// The outcome of the item's loop.
        pub outcome: Outcome,
        /// The reason for the outcome.
        pub reason: String,
        /// The branch that holds the item's work, if any.
        pub branch: Option<String>,
    }
}

pub(crate) fn report(
    contract: &Contract,
    state: &State,
    progress: &Progress,
    events: &[Event],
    running: bool,
) -> Report {
    let (outcome, reason) = match &progress.stop {
        Some(stop) => (outcome_of(stop.cause), stop.reason.clone()),
        None if running => (
            Outcome::Running,
            progress.waiting.as_ref().map_or("an engine is running".into(), |Wait { until, reason }| {
                format!("an engine waits until {until}, as {reason}")
            }),
        ),
        None => (Outcome::Interrupted, "the engine ended before it could stop the loop".into()),
    };
    let part = |(part, item): (&Part, &Item)| {
        let history = progress.parts.get(&part.id);
        PartReport {
            id: part.id.clone(),
            title: part.title.trim().to_owned(),
            after: part.depends_on.clone(),
            status: item.status,
            is_underway: progress.open.iter().any(|run| matches!(&run.subject, Subject::Part(id) if *id == part.id)),
            attempts: history.map_or(0, |history| history.attempts),
            summary: item.summary.clone().filter(|_| item.status != ItemStatus::Open),
            draft: history.and_then(|history| history.draft.as_ref()).map(|draft| draft.work.commit.clone()),
        }
    };
    let (plan, taken) = (plan(contract, progress), progress.rounds.as_ref().map(|rounds| &rounds.taken));
    let of_items = taken.into_iter().flatten().flat_map(|taken| &taken.ending).map(|ending| ending.attempts);
    let item = |Taken { item, name, ending, .. }: &Taken| {
        let is_open = progress.open.iter().any(|run| matches!(&run.subject, Subject::Item(open) if open == name));
        let unfinished = if running { Outcome::Running } else { Outcome::Interrupted };
        let ending = ending.as_ref().filter(|_| !is_open);
        ItemReport {
            id: item.id.clone(),
            name: name.clone(),
            outcome: ending.map_or(unfinished, |ending| outcome_of(ending.stop.cause)),
            reason: ending.map_or("it is under way".into(), |ending| ending.stop.reason.clone()),
            branch: ending.and_then(|ending| ending.branch.clone()),
        }
    };
    let goal_gate = progress.goal.as_ref().filter(|run| run.snapshot().tree == progress.head.tree);
    let goal_gate = goal_gate.map(|run| gate_state(contract, run));
    Report {
        tree: progress.head.tree.clone(),
        concerns: goal_gate.iter().flat_map(|gate| gate.concerns()).collect(),
        pinning: goal_gate.as_ref().and_then(|gate| gate.pinning()),
        name: contract.metadata.name.clone(),
        goal: contract.goal.objective.trim().to_owned()
            + &contract.item().map_or(String::new(), |item| format!(": {}", item.id)),
        outcome,
        cause: progress.stop.as_ref().map(|stop| stop.cause),
        reason,
        iterations: progress.dropped_attempts
            + progress.parts.values().map(|part| part.attempts).chain(of_items).sum::<u64>(),
        commit: state.is_completed().then(|| progress.head.commit.clone()),
        branch: progress.handover.as_ref().and_then(|handover| handover.branch.clone()),
        base_moved: None,
        signer: progress.handover.as_ref().and_then(|handover| handover.signer.clone()),
        cost_usd: (progress.spent.unpriced_turns == 0).then_some(progress.spent.usd),
        tokens: (progress.spent.uncounted_turns == 0).then_some(progress.spent.tokens),
        elapsed_ms: progress.spent.time_ms,
        parts: match plan.as_ref().filter(|_| contract.plan_request().is_some()) {
            Some(plan) if !plan.proposed.outline.parts.is_empty() => {
                plan.proposed.outline.parts.iter().map(proposed).collect()
            }
            _ => contract.parts().iter().zip(&state.items).map(part).collect(),
        },
        assurance: assurance::of(contract, state, progress, events),
        impact: goal_gate.as_ref().and_then(ImpactReport::of),
        blocked_edits: blocked_edits(contract, state, progress),
        denied: denied(events),
        notify_error: None,
        vetoes: veto::standing(contract, progress)
            .into_iter()
            .map(|(veto, critique)| VetoReport { tree: veto.tree.clone(), critique })
            .collect(),
        applied: progress.applied.clone(),
        plan,
        interventions: events.iter().filter_map(intervention).collect(),
        is_partly_red: progress.parts.values().flat_map(|part| &part.judged).any(|run| {
            let gate = gate_state(contract, run);
            gate.on_work().any(|check| gate.is_failure(check) && gate.is_partly_red(check) && gate.has_gained(check))
        }),
        only_looks: contract.flow().is_some_and(|(_, flow)| flow.autonomy == Autonomy::Look),
        flow: contract.flow().map(|(name, _)| name.clone()),
        case: progress.parts.values().find_map(|part| describe_case(contract, part.judged.as_ref()?, true)),
        items: taken.map(|taken| taken.iter().map(item).collect()),
    }
}

fn denied(events: &[Event]) -> Vec<String> {
    let turns = events.iter().rev().filter_map(|event| match &event.kind {
        EventKind::Observed { observation: Observation::TurnEnded(turn), .. } => Some(turn),
        _ => None,
    });
    distinct(turns.flat_map(|turn| turn.denied.clone())).into_iter().take(10).collect()
}

fn blocked_edits(contract: &Contract, state: &State, progress: &Progress) -> Vec<String> {
    if state.is_completed() {
        return Vec::new();
    }
    let runs = progress.parts.values().filter_map(|part| part.judged.as_ref()).chain(&progress.goal);
    distinct(runs.flat_map(|run| gate_state(contract, run).blocked_edits()))
}

fn proposed(part: &OutlinePart) -> PartReport {
    let (id, title) = (part.id.clone(), headline(&part.objective, 72));
    PartReport {
        id,
        title,
        after: part.after.clone(),
        status: ItemStatus::Open,
        is_underway: false,
        attempts: 0,
        summary: None,
        draft: None,
    }
}

fn plan(contract: &Contract, progress: &Progress) -> Option<PlanReport> {
    let Planning { proposal, decision, .. } = progress.planning.as_ref()?;
    let Proposed { revision, artifact, sha256, plan } = proposal.clone()?;
    let protected = RESERVED.map(str::to_owned).into_iter().chain(plan.outline.safeguards.protect.clone()).collect();
    Some(PlanReport {
        revision,
        sha256,
        file: artifact,
        decision: decision.as_ref().map(|decided| decided.ruling),
        unseen: decision.as_ref().is_some_and(|decided| decided.unseen),
        proposed: plan,
        reviewed: contract.is_reviewed(),
        revisable: contract.has_planner(),
        attempts: if decision.is_none() { progress.goal_attempts_left } else { contract.max_goal_attempts() },
        limits: progress.limits.clone(),
        protected,
        hidden_checks: contract.safeguards().verify_hidden.len(),
        workers: progress
            .seats
            .iter()
            .filter(|seat| seat.role == Role::Worker)
            .map(|seat| seat.agent.clone())
            .collect(),
        guidance: progress.guidance.clone(),
    })
}
