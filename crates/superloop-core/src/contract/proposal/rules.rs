//! What a proposal must obey beyond its schema.

use superloop_protocol::{
    AcceptanceTrace, ActionTrace, AssumptionStatus, Candidate, Classification, Document, ExecutionShape, GoalContract,
    HumanGate, LoopProposal, LoopSpec, PrerequisiteStatus, Problem, ReadinessStatus, Risk, RiskStatus, Routing,
};

use crate::base::refusal::require;
use crate::base::text::{distinct, repeated, same_set};
use crate::contract::permissions::actions;
use crate::contract::rules;

pub(super) fn check(proposal: &Document<LoopProposal>) -> Vec<Problem> {
    let mut problems = [identity(proposal), readiness(proposal)].concat();
    if let Some(candidate) = &proposal.candidate {
        let written = Document::from_value(proposal.value()["candidate"]["loop"].clone());
        let as_contract = written.map_or_else(|problems| problems, |document| rules::check(&document));
        problems.extend(in_candidate([as_contract, contract(proposal, &candidate.contract)].concat()));
        problems.extend([acceptance_trace(&proposal.goal, candidate), action_trace(candidate)].concat());
    }
    problems
}

pub(super) fn warnings(proposal: &LoopProposal) -> Vec<Problem> {
    let LoopProposal { readiness, routing, candidate, .. } = proposal;
    let mut warnings: Vec<_> = readiness.warnings.iter().map(|warning| Problem::new("", warning)).collect();
    warnings.extend(candidate.iter().flat_map(|candidate| in_candidate(rules::warnings(&candidate.contract))));
    let is_unsafe =
        (routing.classification, readiness.status) == (Classification::UnsafeLoop, ReadinessStatus::ReadyForReview);
    require!(
        warnings,
        !is_unsafe,
        "/routing/classification",
        "this loop is unsafe; read its human gates before approving"
    );
    warnings
}

fn in_candidate(problems: Vec<Problem>) -> impl Iterator<Item = Problem> {
    problems.into_iter().map(|problem| Problem::new(format!("/candidate/loop{}", problem.pointer), problem.message))
}

fn identity(proposal: &LoopProposal) -> Vec<Problem> {
    let LoopProposal { metadata, goal, questions, assumptions, prerequisites, risks, .. } = proposal;
    let mut problems = Vec::new();
    let is_linked = metadata.parent_proposal_sha256.is_none() == (metadata.revision == 1);
    require!(problems, is_linked, "/metadata/parentProposalSha256", "must be null in revision 1, and only there");
    let conditions = goal.non_goals.iter().chain(&goal.stop_conditions).chain(&goal.blocked_conditions);
    let ids = (conditions.map(|condition| &condition.id).chain([&goal.objective.id]))
        .chain(goal.acceptance_criteria.iter().map(|criterion| &criterion.id))
        .chain(questions.iter().map(|question| &question.id))
        .chain(assumptions.iter().map(|assumption| &assumption.id))
        .chain(prerequisites.iter().map(|prerequisite| &prerequisite.id))
        .chain(risks.iter().map(|risk| &risk.id));
    problems.extend(
        repeated(ids).map(|id| Problem::new("", format!("the id `{id}` is used twice; give each entry its own"))),
    );
    problems
}

/// The ids of the blocking entries that are still open.
fn gaps(proposal: &LoopProposal) -> Vec<&String> {
    let LoopProposal { questions, assumptions, prerequisites, risks, .. } = proposal;
    (questions.iter().filter(|q| q.blocking).map(|q| &q.id))
        .chain(assumptions.iter().filter(|a| a.blocking && a.status != AssumptionStatus::Confirmed).map(|a| &a.id))
        .chain(prerequisites.iter().filter(|p| p.blocking && p.status != PrerequisiteStatus::Met).map(|p| &p.id))
        .chain(risks.iter().filter(|r| r.blocking && r.status == RiskStatus::Open).map(|r| &r.id))
        .collect()
}

fn readiness(proposal: &LoopProposal) -> Vec<Problem> {
    let LoopProposal {
        routing: Routing { classification, execution_shape, .. },
        readiness,
        alternative,
        candidate,
        ..
    } = proposal;
    let (mut problems, gaps, at) = (Vec::new(), distinct(gaps(proposal)), "/readiness/status");
    let listed = same_set(&readiness.blockers, gaps.iter().copied());
    require!(problems, listed, "/readiness/blockers", "must be all that is blocking and open: {gaps:?}");
    let is_loop = matches!(classification, Classification::AgenticLoop | Classification::UnsafeLoop);
    let (holds, needs) = match readiness.status {
        ReadinessStatus::NeedsInput => (is_loop && !gaps.is_empty(), "a loop's classification, and something blocking"),
        ReadinessStatus::ReadyForReview => (
            is_loop && gaps.is_empty() && candidate.as_ref().is_some_and(|c| c.contract.metadata.risk.is_some()),
            "a loop's classification, nothing blocking, and a candidate with a `metadata.risk`",
        ),
        ReadinessStatus::NotApplicable => (
            *classification != Classification::AgenticLoop
                && execution_shape.is_none()
                && candidate.is_none()
                && alternative.is_some(),
            "a classification other than `agentic-loop`, an `alternative`, and null for `executionShape` and `candidate`",
        ),
    };
    require!(problems, holds, at, "`{}` needs {needs}", readiness.status);
    if let Some(Candidate { contract, .. }) = candidate {
        let shape =
            if contract.work_plan.is_some() { ExecutionShape::FinitePlan } else { ExecutionShape::ContinuousStream };
        require!(
            problems,
            *execution_shape == Some(shape),
            "/routing/executionShape",
            "must be `{shape}`, as the candidate is"
        );
    }
    problems
}

fn contract(proposal: &LoopProposal, spec: &LoopSpec) -> Vec<Problem> {
    let mut problems = rules::disagreements(&spec.goal, &proposal.goal);
    problems.extend(rules::nonstandard_layout(spec));
    let is_uncompiled = spec.metadata.provenance.is_none() && spec.goal_contract.is_none();
    require!(problems, is_uncompiled, "", "must have no `goalContract` or `metadata.provenance`; compiling adds them");
    let is_unsafe = proposal.routing.classification == Classification::UnsafeLoop;
    if let Some(least) = proposal.risks.iter().map(|risk| risk.severity).chain(is_unsafe.then_some(Risk::High)).max() {
        require!(
            problems,
            spec.metadata.risk >= Some(least),
            "/metadata/risk",
            "must be at least `{least}`, as the proposal's is"
        );
    }
    problems
}

fn acceptance_trace(
    goal: &GoalContract,
    Candidate { contract, acceptance_trace: trace, .. }: &Candidate,
) -> Vec<Problem> {
    let (mut problems, at) = (Vec::new(), "/candidate/acceptanceTrace");
    let ids: Vec<_> = goal.acceptance_criteria.iter().map(|criterion| &criterion.id).collect();
    let is_whole = same_set(trace.iter().map(|entry| &entry.acceptance_id), ids.iter().copied());
    require!(problems, is_whole, at, "must have one entry for each of {ids:?}");
    for (i, AcceptanceTrace { acceptance_id, loop_criterion, evidence }) in trace.iter().enumerate() {
        let Some(criterion) = goal.acceptance_criteria.iter().find(|criterion| criterion.id == *acceptance_id) else {
            continue;
        };
        let statement = &criterion.statement;
        require!(problems, loop_criterion == statement, format!("{at}/{i}/loopCriterion"), "must be {statement:?}");
        for kind in &criterion.evidence {
            require!(
                problems,
                evidence.contains(kind),
                format!("{at}/{i}/evidence"),
                "must include the criterion's `{kind}`"
            );
        }
        for kind in evidence {
            let is_required = contract.verification.required_evidence.contains(kind);
            require!(
                problems,
                is_required,
                format!("{at}/{i}/evidence"),
                "`{kind}` is not in the candidate's `requiredEvidence`"
            );
        }
    }
    problems
}

fn action_trace(Candidate { contract, action_trace: trace, .. }: &Candidate) -> Vec<Problem> {
    let (mut problems, at, gates) = (Vec::new(), "/candidate/actionTrace", &contract.safety.human_gates);
    let wanted = distinct(actions(contract).map(|action| format!("{} {}", action.kind, action.value)));
    let is_whole = same_set(trace.iter().map(|entry| format!("{} {}", entry.kind, entry.value)), wanted.clone());
    require!(problems, is_whole, at, "must have one entry for each of: {}", wanted.join(", "));
    for (i, ActionTrace { kind, value, action_id, gate }) in trace.iter().enumerate() {
        let Some(action) = actions(contract).find(|action| action.kind == *kind && action.value == *value) else {
            continue;
        };
        require!(
            problems,
            action_id.as_str() == action.id,
            format!("{at}/{i}/actionId"),
            "`{action_id}` must be `{}`",
            action.id
        );
        let listed = match gate {
            HumanGate::AutoAllowed => &gates.auto_allowed,
            HumanGate::NeedsReview => &gates.needs_review,
            HumanGate::HumanOnly => &gates.human_only,
        };
        let at = format!("{at}/{i}/gate");
        require!(problems, listed.contains(action_id), &at, "the candidate's `{gate}` does not list `{action_id}`");
        require!(
            problems,
            !action.is_outward || *gate == HumanGate::HumanOnly,
            at,
            "must be `humanOnly` for `{value}`"
        );
    }
    problems
}
