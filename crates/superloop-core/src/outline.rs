//! Expands an outline into a managed contract.

use superloop_protocol::*;

use crate::budget::check_timeout;
use crate::dag::Dag;
use crate::gate::{CHECK_EVIDENCE, SNAPSHOT_EVIDENCE};
use crate::review::REVIEW_EVIDENCE;
use crate::text::{distinct, headline, is_safe_path};
use crate::{Contract, Globs};

const ATTEMPT_MINUTES: u64 = 60;
/// Far above real use: attempts, money and time are what bound a managed loop.
const DAILY_RUNS: u64 = 100_000;
const GOAL_CRITERION: &str = "The integrated tree passes the Goal Gate";

/// What a contract needs that an outline does not say.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Terms {
    pub name: Name,
    /// For each Part, and for the Goal Gate.
    pub attempts: u64,
    pub limits: Limits,
    /// Whether an evaluator may veto each Part and the Goal.
    pub is_reviewed: bool,
    /// Whether a planner is to work the outline out. The contract is then provisional.
    pub is_planned: bool,
}

impl Terms {
    pub const DEFAULT_ATTEMPTS: u64 = 3;

    pub fn new(name: Name) -> Self {
        Self {
            name,
            attempts: Self::DEFAULT_ATTEMPTS,
            limits: Limits::default(),
            is_reviewed: false,
            is_planned: false,
        }
    }

    /// The evidence that a gate with these checks needs. A provisional one has no gate to pass.
    fn evidence(&self, checks: &[String]) -> Vec<Id> {
        let kinds = [(CHECK_EVIDENCE, !checks.is_empty()), (REVIEW_EVIDENCE, self.is_reviewed || self.is_planned)];
        let kinds: Vec<_> =
            kinds.into_iter().filter(|(_, is_needed)| *is_needed).map(|(kind, _)| Id::new(kind)).collect();
        // The protocol wants some, and has no place for a hidden check.
        if kinds.is_empty() { vec![Id::new(SNAPSHOT_EVIDENCE)] } else { kinds }
    }
}

/// Names that suit a goal, best first, without end.
pub fn names_for(goal: &str) -> impl Iterator<Item = Name> + use<> {
    const LONGEST: usize = 32;
    let mut stem = String::new();
    let goal = goal.replace(['\'', '’'], "").to_lowercase();
    for word in goal.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty() && word.is_ascii()) {
        if stem.len() + word.len() > LONGEST {
            break;
        }
        stem = format!("{stem}{word}-");
    }
    if stem.len() <= 3 {
        stem = format!("goal-{stem}");
    }
    (1..).map(move |n| Name::new(if n == 1 { stem[..stem.len() - 1].to_owned() } else { format!("{stem}{n}") }))
}

/// Fails with every problem of the outline, each pointing into it.
pub fn expand(outline: &Outline, terms: &Terms) -> Result<Contract, Vec<Problem>> {
    Document::new(outline).map_err(|invalid| invalid.problems)?;
    let problems = problems_of(outline, !terms.is_reviewed && !terms.is_planned);
    if !problems.is_empty() {
        return Err(problems);
    }
    let whole = [whole_part(outline)];
    let parts = if outline.parts.is_empty() { &whole[..] } else { &outline.parts };
    Contract::new(Document::new(&contract(outline, parts, terms)).map_err(|invalid| invalid.problems)?)
}

/// The one Part of an outline that names none.
pub(crate) fn whole_part(outline: &Outline) -> OutlinePart {
    let mut whole = OutlinePart::new("main", &outline.goal);
    whole.verify.clone_from(&outline.verify);
    whole
}

fn problems_of(outline: &Outline, needs_checks: bool) -> Vec<Problem> {
    let dag = Dag::new(outline.parts.iter().map(|part| (&part.id, &part.after[..])));
    let mut problems = dag.problems("/parts", "after");
    problems.extend(invalid_globs(&outline.copy, &outline.safeguards, ""));
    if needs_checks
        && outline.parts.is_empty()
        && outline.verify.is_empty()
        && outline.safeguards.verify_hidden.is_empty()
    {
        let message =
            "nothing could prove the goal; give a check with --verify CMD or `verify` in an outline, or an evaluator";
        problems.push(Problem::new("", message));
    }
    let mut commands = |at: String, commands: &[String]| {
        let broken = commands.iter().enumerate().filter(|(_, command)| command.contains('\0'));
        problems.extend(broken.map(|(i, _)| Problem::new(format!("{at}/{i}"), "a command cannot hold NUL")));
    };
    commands("/verify".into(), &outline.verify);
    commands("/verifyHidden".into(), &outline.safeguards.verify_hidden);
    commands("/setup".into(), &outline.setup);
    for (i, part) in outline.parts.iter().enumerate() {
        commands(format!("/parts/{i}/verify"), &part.verify);
    }
    for (i, part) in outline.parts.iter().enumerate() {
        if needs_checks && part.verify.is_empty() {
            let message = format!(
                "nothing could prove the Part `{}`; give it a `verify` list, or the loop an evaluator",
                part.id
            );
            problems.push(Problem::new(format!("/parts/{i}"), message));
        }
        for (j, path) in part.artifacts.iter().enumerate().filter(|(_, path)| !is_safe_path(path)) {
            let message = format!("{path:?} must be a relative path without `..`");
            problems.push(Problem::new(format!("/parts/{i}/artifacts/{j}"), message));
        }
    }
    problems
}

/// `at` is the place of the `safeguards`.
pub(crate) fn invalid_globs(copy: &[String], safeguards: &Safeguards, at: &str) -> Vec<Problem> {
    let Safeguards { hide, protect, allow_edit, .. } = safeguards;
    let lists = [("copy", copy), ("hide", hide), ("protect", protect), ("allowEdit", allow_edit)];
    let globs = lists
        .into_iter()
        .flat_map(|(key, globs)| globs.iter().zip(0..).map(move |(glob, i)| (format!("{at}/{key}/{i}"), glob)));
    globs.filter_map(|(place, glob)| Some(Problem::new(place, Globs::new([glob], "").err()?))).collect()
}

fn contract(outline: &Outline, parts: &[OutlinePart], terms: &Terms) -> Loop {
    let all_checks = distinct(outline.verify.iter().chain(parts.iter().flat_map(|part| &part.verify)).cloned());
    let goal_checks = if outline.verify.is_empty() { all_checks.clone() } else { distinct(outline.verify.clone()) };
    let check_minutes = check_timeout(&terms.limits).as_secs().div_ceil(60);
    let ids = |ids: &[&str]| ids.iter().copied().map(Id::new).collect();
    Loop {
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
            required_evidence: terms.evidence(&goal_checks),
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
                required_evidence: terms.evidence(&all_checks),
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
    execution.commission =
        terms.is_planned.then(|| Commission { outline: outline.clone(), reviewed: terms.is_reviewed });
    execution.setup = outline.setup.clone();
    execution.copy = outline.copy.clone();
    execution.safeguards = outline.safeguards.clone();
    execution.criteria = outline.criteria.clone();
    execution.non_goals = outline.non_goals.clone();
    execution.decisions = outline.decisions.clone();
    execution.context = outline.context.clone();
    for part in parts {
        let mut details = PartExecution::default();
        (details.role, details.size, details.risk) = (part.role.clone(), part.size, part.risk);
        (details.criteria, details.files) = (part.criteria.clone(), files_of(part).collect());
        execution.parts.extend((details != PartExecution::default()).then(|| (part.id.clone(), details)));
    }
    execution
}

fn part(part: &OutlinePart, terms: &Terms) -> Part {
    let evidence = terms.evidence(&part.verify);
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

/// The protocol wants ten characters of objective, and "Fix it" is a fair goal.
pub(crate) fn padded(objective: &str) -> String {
    format!("{:10}", objective.trim())
}

fn derived_id(part: &Id, suffix: &str) -> Id {
    let id = format!("{part}-{suffix}");
    Id::new(if id.len() <= 64 { id } else { format!("{part:.32}-{:.12}-{suffix}", Digest::of_bytes(id.as_bytes())) })
}
