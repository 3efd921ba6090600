//! Turns a planner's reply into a proposal, or into the problems that it must repair.

use superloop_protocol::{
    AcceptanceTrace, ActionTrace, Advice, ApiVersion, Assumption, AssumptionStatus, Background, Candidate,
    Classification, Condition, Document, ExecutionShape, GoalContract, GoalCriterion, HumanGate, Id, Invalid,
    LoopProposal, LoopSpec, Metadata, Objective, Outline, PlannerReply, Problem, Progress, ProposalKind,
    ProposalMetadata, ProposalRisk, Proposed, Question, Readiness, ReadinessStatus, Risk, RiskStatus, Routing, Spend,
    Timestamp, Turn, to_value,
};

use super::join::join;
use super::proposal_file;
use crate::base::text::headline;
use crate::contract::document::Contract;
use crate::contract::outline::{expand, padded};
use crate::contract::permissions::actions;
use crate::contract::proposal::Proposal;
use crate::contract::skill::with_skills;
use crate::contract::terms::Terms;
use crate::verdict::review::{finished_plan, unanswered};

/// The bytes that a planner may add to one brief.
const LONGEST_TEXT: usize = 16 * 1024;
const MAX_PROBLEMS: usize = 20;

/// Builds the next revision from the planner's turn or, without one, from the `provisional` contract's own outline.
pub(crate) fn propose(
    provisional: &Contract,
    progress: &Progress,
    turn: Option<&Turn>,
    now: &Timestamp,
) -> Result<(Proposed, Proposal), Vec<String>> {
    let plan_request = provisional.plan_request().ok_or_else(|| vec!["a plan has been approved already".to_owned()])?;
    let mut own = PlannerReply::default();
    own.outline = plan_request.outline.clone();
    let reply = turn.map_or(Ok(&own), |turn| finished_plan(turn).ok_or_else(|| vec![unanswered(turn)]))?;
    if longest_text(&reply.outline, &plan_request.outline) + reply.assumptions.concat().len() > LONGEST_TEXT {
        return Err(vec![format!(
            "the plan is too wordy: its lists and any one Part must fit in {LONGEST_TEXT} bytes"
        )]);
    }
    let mut plan = reply.clone();
    plan.outline = with_skills(&join(&plan_request.outline, &reply.outline), provisional.skills()).map_err(lines)?;
    plan.spend = Spend::default();

    let mut terms = Terms::new(provisional.metadata.name.clone());
    (terms.attempts, terms.limits) = (progress.goal_attempts_left, progress.limits.clone());
    (terms.is_reviewed, terms.skills) = (plan_request.reviewed, provisional.skills().clone());
    terms.flows = provisional.flows();
    let mut outline = plan.outline.clone();
    if !plan.assumptions.is_empty() {
        let title = "What the planner assumed; where the goal or the project says otherwise, they are right";
        outline.background.push(Background::new(title, plan.assumptions.join("\n")));
    }
    // Hidden checks are removed, because the plan is published and quoted to the planner.
    plan.outline.safeguards.verify_hidden.clear();
    plan.outline.safeguards.hide.clear();
    let parent = progress.planning.as_ref().and_then(|planning| planning.proposal.as_ref());
    let proposal = expand(&outline, &terms)
        .and_then(|contract| {
            Document::new(&document(&contract, &plan, parent, now)).map_err(|invalid| invalid.problems)
        })
        .and_then(Proposal::new)
        .map_err(lines)?;
    let (revision, sha256) = (proposal.metadata.revision, proposal.digest().clone());
    Ok((Proposed { revision, artifact: proposal_file(revision), sha256, plan }, proposal))
}

fn lines(problems: Vec<Problem>) -> Vec<String> {
    let line = |problem| headline(&Invalid::new("", vec![problem]).to_string(), 400);
    problems.into_iter().take(MAX_PROBLEMS).map(line).collect()
}

/// Measures the longest text that a worker would get beyond the user's own words, which a planner may repeat.
fn longest_text(planned: &Outline, user: &Outline) -> usize {
    let size = |outline: &Outline| {
        let part = outline.parts.iter().map(|part| to_value(part).to_string().len()).max().unwrap_or(0);
        let mut rest = outline.clone();
        rest.parts.clear();
        to_value(&rest).to_string().len() + part
    };
    size(planned).saturating_sub(size(user))
}

fn document(contract: &LoopSpec, plan: &PlannerReply, parent: Option<&Proposed>, now: &Timestamp) -> LoopProposal {
    let risk = match () {
        () if plan.is_unsafe() => Risk::High,
        () if plan.risks.is_empty() => Risk::Low,
        () => Risk::Medium,
    };
    let numbered = |texts: &[String], prefix: &str| {
        texts.iter().zip(1..).map(|(text, n)| (format!("{prefix}-{n}"), padded(text))).collect::<Vec<_>>().into_iter()
    };
    let question = |(id, question)| Question {
        id,
        question,
        why_it_matters: "The answer would change the design".into(),
        blocking: false,
    };
    let assumption =
        |(id, statement)| Assumption { id, statement, status: AssumptionStatus::Unconfirmed, blocking: false };
    let danger = |(id, description)| ProposalRisk {
        id,
        severity: Risk::Medium,
        description,
        mitigation: "The work is done on a copy, and handed over for review".into(),
        status: RiskStatus::Open,
        blocking: false,
    };
    let goal = goal(contract, &plan.outline);
    let advice = plan.advice.as_ref().map(Advice::to_string);
    LoopProposal {
        api_version: ApiVersion::V2,
        kind: ProposalKind::LoopProposal,
        metadata: ProposalMetadata {
            id: contract.metadata.name.clone(),
            revision: parent.map_or(1, |parent| parent.revision + 1),
            parent_proposal_sha256: parent.map(|parent| parent.sha256.clone()),
        },
        created_at: now.clone(),
        source_idea: contract.goal.objective.clone(),
        // The protocol's other classes have no candidate, and the user may want the loop all the same.
        routing: Routing {
            classification: if plan.is_unsafe() { Classification::UnsafeLoop } else { Classification::AgenticLoop },
            execution_shape: Some(ExecutionShape::FinitePlan),
            rationale: advice.clone().unwrap_or("The job suits a loop".into()),
            signals: Vec::new(),
        },
        readiness: Readiness {
            status: ReadinessStatus::ReadyForReview,
            blockers: Vec::new(),
            warnings: Vec::from_iter(advice),
        },
        questions: numbered(&plan.questions, "q").map(question).collect(),
        assumptions: numbered(&plan.assumptions, "assumption").map(assumption).collect(),
        prerequisites: Vec::new(),
        risks: numbered(&plan.risks, "risk").map(danger).collect(),
        alternative: None,
        candidate: Some(candidate(contract, &goal, risk)),
        goal,
    }
}

fn goal(LoopSpec { goal, verification, .. }: &LoopSpec, outline: &Outline) -> GoalContract {
    let conditions = |texts: &[String], prefix: &str| {
        let condition =
            |(text, n): (&String, u32)| Condition { id: format!("{prefix}-{n}"), condition: format!("{text:3}") };
        texts.iter().zip(1..).map(condition).collect()
    };
    let measure = "Each check exits with 0 on the final tree, and no evaluator vetoes it";
    let criterion = |(statement, n): (&String, u32)| GoalCriterion {
        id: format!("ac-{n}"),
        statement: statement.clone(),
        evidence: verification.required_evidence.clone(),
        pass_condition: measure.into(),
    };
    let non_goals = [&outline.non_goals[..], &["Merging, pushing or deploying the work".into()]].concat();
    GoalContract {
        objective: Objective {
            id: "goal-main".into(),
            statement: goal.objective.clone(),
            outcome: "The proven work, handed over for review".into(),
            measurement: measure.into(),
        },
        acceptance_criteria: goal.acceptance_criteria.iter().zip(1..).map(criterion).collect(),
        non_goals: conditions(&non_goals, "non-goal"),
        stop_conditions: conditions(&goal.stop_conditions, "stop"),
        blocked_conditions: conditions(&goal.blocked_conditions, "blocked"),
    }
}

fn candidate(contract: &LoopSpec, goal: &GoalContract, risk: Risk) -> Candidate {
    let trace = |criterion: &GoalCriterion| AcceptanceTrace {
        acceptance_id: criterion.id.clone(),
        loop_criterion: criterion.statement.clone(),
        evidence: criterion.evidence.clone(),
    };
    let action_trace = actions(contract).map(|action| ActionTrace {
        gate: if action.is_outward { HumanGate::HumanOnly } else { HumanGate::AutoAllowed },
        kind: action.kind,
        value: action.value,
        action_id: Id::new(action.id),
    });
    Candidate {
        contract: LoopSpec { metadata: Metadata { risk: Some(risk), ..contract.metadata.clone() }, ..contract.clone() },
        acceptance_trace: goal.acceptance_criteria.iter().map(trace).collect(),
        action_trace: action_trace.collect(),
    }
}
