//! Fills in every field that the protocol requires of a contract.

use superloop_protocol::{
    ApiVersion, Budgets, Completion, Concurrency, Digest, Discovery, DiscoverySource, Envelope, Escalation, Execution,
    Executor, ExpectedArtifact, FailurePolicy, Goal, Handoff, Held, HumanGates, Id, Isolation, LoopKind, LoopSpec,
    Metadata, Outline, OutlinePart, Output, Part, PartCriterion, PartExecution, Permission, Persistence, PlanRequest,
    Ranking, Retries, Runner, Runtime, Safety, Schedule, Stance, UnsafeActionPolicy, Verdict, Verification, WorkPlan,
    WorkPlanMode,
};

use crate::base::text::{distinct, headline};
use crate::contract::requirements::{CHECK_EVIDENCE, REVIEW_EVIDENCE, SNAPSHOT_EVIDENCE};
use crate::contract::terms::{Terms, check_timeout};

const ATTEMPT_MINUTES: u64 = 60;
/// This is far above real use, because a managed loop is limited by attempts, money and time instead.
const DAILY_RUNS: u64 = 100_000;
const GOAL_CRITERION: &str = "The integrated tree passes the Goal Gate";

pub(super) fn contract(outline: &Outline, parts: &[OutlinePart], terms: &Terms) -> LoopSpec {
    let all_checks = distinct(outline.verify.iter().chain(parts.iter().flat_map(|part| &part.verify)).cloned());
    let goal_checks = if outline.verify.is_empty() { all_checks.clone() } else { distinct(outline.verify.clone()) };
    let check_minutes = check_timeout(&terms.limits).as_secs().div_ceil(60);
    let ids = |ids: &[&str]| ids.iter().copied().map(Id::new).collect();
    LoopSpec {
        api_version: ApiVersion::V2,
        kind: LoopKind::Loop,
        metadata: Metadata {
            name: terms.name.clone(),
            owner: "user".into(),
            description: None,
            risk: None,
            tags: None,
            provenance: None,
        },
        goal: Goal {
            objective: padded(&outline.goal),
            acceptance_criteria: vec![GOAL_CRITERION.into()],
            stop_conditions: vec!["The Goal Gate passes".into(), "Attempts, money or time run out".into()],
            blocked_conditions: vec!["A worker cannot go on without a human".into()],
        },
        goal_contract: None,
        execution: Some(execution(outline, parts, terms)),
        discovery: Discovery {
            sources: vec![DiscoverySource {
                kind: "work-plan".into(),
                description: "The Parts of the Work Plan".into(),
                details: Default::default(),
            }],
            ranking: Ranking { strategy: "Dependency order".into(), deterministic_first: true },
            max_items_per_run: 1,
        },
        handoff: Handoff {
            worker: "worker".into(),
            isolation: Isolation::TaskDirectory,
            worktree: None,
            permissions: vec![Permission::ReadRepo, Permission::WriteWorktree, Permission::RunTests],
            prompt: "Do the work of one Part in the workspace.".into(),
        },
        verification: Verification {
            evaluator: "part-gate".into(),
            independent: true,
            default_stance: Stance::AssumeBroken,
            required_evidence: evidence(terms, &goal_checks),
            commands: goal_checks,
            verdicts: vec![Verdict::Pass, Verdict::Fail, Verdict::Blocked, Verdict::NeedsHuman],
        },
        persistence: Persistence::standard(&terms.name, false),
        schedule: Schedule {
            runtime: Runtime::Manual,
            cadence: "manual".into(),
            timezone: "UTC".into(),
            timeout_minutes: ATTEMPT_MINUTES,
            concurrency: Concurrency { group: terms.name.to_string(), cancel_in_progress: false },
        },
        runner: Some(Runner {
            executor: Executor::Agent,
            command: None,
            working_directory: ".".into(),
            poll_seconds: 30,
        }),
        safety: Safety {
            budgets: Budgets {
                max_items_per_run: 1,
                max_daily_runs: DAILY_RUNS,
                max_runtime_minutes: check_minutes
                    .saturating_mul(all_checks.len() as u64)
                    .saturating_add(ATTEMPT_MINUTES),
                max_estimated_usd_per_run: None,
            },
            retries: Retries {
                max_retries_per_item: terms.attempts.saturating_sub(1),
                on_repeated_failure: Escalation::MoveToInbox,
            },
            human_gates: HumanGates {
                auto_allowed: ids(&["read-repository", "write-isolated-worktree", "run-tests", "write-patch"]),
                needs_review: Vec::new(),
                human_only: ids(&["open-pull-request", "merge-pull-request", "deploy-production"]),
            },
            failure_policy: FailurePolicy {
                on_budget_exceeded: Escalation::StopRun,
                on_unsafe_action: UnsafeActionPolicy::Block,
            },
        },
        work_plan: Some(WorkPlan {
            mode: WorkPlanMode::Finite,
            max_parts_per_run: 1,
            parts: parts.iter().map(|outlined| part(outlined, terms)).collect(),
            completion: Completion {
                evaluator: "goal-gate".into(),
                independent: true,
                required_evidence: evidence(terms, &all_checks),
                commands: all_checks,
                max_attempts: terms.attempts,
            },
        }),
        evolution: None,
        outputs: vec![Output::Patch],
    }
}

fn execution(outline: &Outline, parts: &[OutlinePart], terms: &Terms) -> Execution {
    let mut execution = Execution::default();
    execution.limits = terms.limits.clone();
    let held = terms.is_held.then_some(if terms.is_planned { Held::ForPlanner } else { Held::AsItIs });
    execution.plan_request = (terms.is_planned || terms.is_held).then(|| PlanRequest {
        outline: outline.clone(),
        reviewed: terms.is_reviewed,
        held,
    });
    execution.item = terms.item.clone();
    execution.setup = outline.setup.clone();
    execution.copy = outline.copy.clone();
    execution.safeguards = outline.safeguards.clone();
    execution.criteria = outline.criteria.clone();
    execution.non_goals = outline.non_goals.clone();
    execution.decisions = outline.decisions.clone();
    execution.context = outline.context.clone();
    execution.background = outline.background.clone();
    execution.issue = outline.issue.clone();
    execution.skills = terms.skills.clone();
    execution.skills.retain(|name, _| {
        terms.is_planned || parts.iter().flat_map(|part| &part.skills).any(|names| names.contains(name))
    });
    for part in parts {
        let mut details = PartExecution::default();
        details.skills.clone_from(&part.skills);
        details.shares_checks = part.shares_checks;
        (details.role, details.size, details.risk) = (part.role.clone(), part.size, part.risk);
        (details.criteria, details.files) = (part.criteria.clone(), files_of(part).collect());
        execution.parts.extend((details != PartExecution::default()).then(|| (part.id.clone(), details)));
    }
    execution
}

fn part(part: &OutlinePart, terms: &Terms) -> Part {
    let evidence = evidence(terms, &part.verify);
    let patch = ExpectedArtifact { id: derived_id(&part.id, "patch"), description: "The Part's patch".into() };
    let files = files_of(part).map(|(id, path)| ExpectedArtifact { id, description: format!("The file {path}") });
    Part {
        id: part.id.clone(),
        title: format!("{:3}", headline(part.objective.trim().lines().next().unwrap_or_default(), 72)),
        objective: padded(&part.objective),
        depends_on: distinct(part.after.clone()),
        goal_criteria: vec![GOAL_CRITERION.into()],
        acceptance_criteria: vec![PartCriterion {
            id: derived_id(&part.id, "checks"),
            statement: "The Part passes the Part Gate".into(),
            evidence: evidence.clone(),
            pass_condition: "Each check exits with 0 on the snapshot, and no evaluator vetoes it".into(),
        }],
        verification: Some(Envelope { required_evidence: evidence, commands: distinct(part.verify.clone()) }),
        expected_artifacts: std::iter::once(patch).chain(files).collect(),
    }
}

fn files_of(part: &OutlinePart) -> impl Iterator<Item = (Id, String)> {
    let paths = distinct(part.artifacts.clone()).into_iter().zip(1..);
    paths.map(|(path, n)| (derived_id(&part.id, &format!("file-{n}")), path))
}

/// Pads a short objective. The protocol requires ten characters, but "Fix it" is a valid goal.
pub(crate) fn padded(objective: &str) -> String {
    format!("{:10}", objective.trim())
}

fn derived_id(part: &Id, suffix: &str) -> Id {
    let id = format!("{part}-{suffix}");
    Id::new(if id.len() <= 64 { id } else { format!("{part:.32}-{:.12}-{suffix}", Digest::of_bytes(id.as_bytes())) })
}

/// The evidence that a gate with these checks needs. A provisional one has no gate to pass.
fn evidence(terms: &Terms, checks: &[String]) -> Vec<Id> {
    let kinds = [(CHECK_EVIDENCE, !checks.is_empty()), (REVIEW_EVIDENCE, terms.is_reviewed || terms.is_planned)];
    let kinds: Vec<_> = kinds.into_iter().filter(|(_, is_needed)| *is_needed).map(|(kind, _)| Id::new(kind)).collect();
    // The protocol requires at least one kind of evidence, and has none for hidden checks.
    if kinds.is_empty() { vec![Id::new(SNAPSHOT_EVIDENCE)] } else { kinds }
}
