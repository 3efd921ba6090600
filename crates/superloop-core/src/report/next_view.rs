//! The plan in the protocol's words: what `loopctl next` prints, and an executor is given.

use superloop_protocol::{
    Digest, Escalation, Id, Item, ItemStatus, Metric, Name, Part, PendingExperiment, Promotion, Safety, State,
    StrategyEvaluator, Timestamp,
};

use crate::base::views::views;
use crate::contract::document::Contract;
use crate::machine::step::{Phase, Plan};
use crate::state::budget::{rolls_over, spend_on};
use crate::state::evolution::Evolving;
use crate::state::queries::{is_exhausted, is_workable, waiting_on};

views! {
    /// Whether a run may start, and what it may work on.
    pub struct NextView {
        #[serde(rename = "loop")]
        pub name: Name,
        pub ok: bool,
        /// Why not.
        pub reasons: Vec<String>,
        pub items_allowed: usize,
        pub budget: BudgetView,
        pub retry_queue: Vec<Queued>,
        pub exhausted: Vec<Exhausted>,
        pub needs_human: Vec<Parked>,
        pub human_only: Vec<Id>,
        pub stop_conditions: Vec<String>,
        pub evolution: EvolutionView,
        /// Only for a finite loop.
        #[serde(flatten)]
        pub parts: Option<PartsView>,
    }

    pub struct BudgetView {
        pub runs_today: u64,
        pub max_daily_runs: u64,
        pub runs_remaining_today: u64,
        pub runtime_minutes_today: f64,
        pub max_runtime_minutes_per_run: u64,
        pub estimated_usd_today: f64,
        pub max_estimated_usd_per_run: Option<f64>,
        pub day_rolled_over: bool,
    }

    pub struct Queued {
        pub id: String,
        pub status: ItemStatus,
        pub retries: u64,
    }

    pub struct Exhausted {
        pub id: String,
        pub retries: u64,
        pub action: Escalation,
    }

    pub struct Parked {
        pub id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub summary: Option<String>,
    }

    pub struct EvolutionView {
        pub enabled: bool,
        pub due: bool,
        #[serde(flatten)]
        pub strategy: Option<StrategyView>,
    }

    pub struct StrategyView {
        /// Why an experiment is due.
        pub reasons: Vec<String>,
        pub current_strategy_version: u64,
        pub strategy_path: String,
        pub experiment_dir: String,
        pub pending_experiment: Option<PendingExperiment>,
        pub current_strategy_sha256: Digest,
        pub metric: Metric,
        pub evaluator: StrategyEvaluator,
        pub promotion: Promotion,
    }

    pub struct PartsView {
        pub phase: Phase,
        pub eligible_parts: Vec<EligiblePart>,
        pub locked_parts: Vec<LockedPart>,
        pub goal_evaluation_basis_sha256: Option<Digest>,
    }

    pub struct EligiblePart {
        #[serde(flatten)]
        pub item: Queued,
        pub title: String,
        pub part_definition_sha256: Digest,
    }

    pub struct LockedPart {
        #[serde(flatten)]
        pub item: Queued,
        pub depends_on: Vec<Id>,
        pub waiting_on: Vec<Id>,
        /// `dependencies-not-passed` or `part-not-retryable`.
        pub reason: &'static str,
    }
}

pub(crate) fn next_view(
    contract: &Contract,
    state: &State,
    plan: &Plan,
    strategy: Option<StrategyView>,
    now: &Timestamp,
) -> NextView {
    let Safety { budgets, retries, human_gates, .. } = &contract.safety;
    let (today, parts) =
        (spend_on(state, now.day()), plan.phase.map(|phase| parts(contract, state, phase, &plan.eligible)));
    let items =
        |keep: &dyn Fn(&Item) -> bool| state.items.iter().filter(|item| keep(item)).collect::<Vec<_>>().into_iter();
    NextView {
        name: contract.metadata.name.clone(),
        ok: plan.obstacles.is_empty(),
        reasons: plan.obstacles.iter().map(|stop| stop.reason.clone()).collect(),
        items_allowed: if parts.is_some() { plan.eligible.len() } else { contract.discovery.max_items_per_run },
        budget: BudgetView {
            runs_today: today.runs_today,
            max_daily_runs: budgets.max_daily_runs,
            runs_remaining_today: budgets.max_daily_runs.saturating_sub(today.runs_today),
            runtime_minutes_today: today.runtime_minutes_today,
            max_runtime_minutes_per_run: budgets.max_runtime_minutes,
            estimated_usd_today: today.estimated_usd_today.unwrap_or(0.0),
            max_estimated_usd_per_run: budgets.max_estimated_usd_per_run,
            day_rolled_over: rolls_over(state, now.day()),
        },
        retry_queue: match &parts {
            Some(parts) => parts.eligible_parts.iter().map(|part| part.item.clone()).collect(),
            None => items(&|item| is_workable(contract, state, item)).map(queued).collect(),
        },
        exhausted: items(&|item| is_exhausted(contract, state, item))
            .map(|item| Exhausted { id: item.id.clone(), retries: item.retries, action: retries.on_repeated_failure })
            .collect(),
        needs_human: items(&|item| item.status == ItemStatus::NeedsHuman)
            .map(|item| Parked { id: item.id.clone(), summary: item.summary.clone() })
            .collect(),
        human_only: human_gates.human_only.clone(),
        stop_conditions: contract.goal.stop_conditions.clone(),
        evolution: EvolutionView {
            enabled: strategy.is_some(),
            due: strategy.as_ref().is_some_and(|strategy| !strategy.reasons.is_empty()),
            strategy,
        },
        parts,
    }
}

impl StrategyView {
    pub(crate) fn new(evolving: Evolving<'_>, strategy_path: String, experiment_dir: String) -> Self {
        Self {
            reasons: evolving.triggers(),
            current_strategy_version: evolving.active.version,
            strategy_path,
            experiment_dir,
            pending_experiment: evolving.state.pending_experiment.clone(),
            current_strategy_sha256: evolving.active.sha256,
            metric: evolving.rules.metric.clone(),
            evaluator: evolving.rules.evaluator.clone(),
            promotion: evolving.rules.promotion.clone(),
        }
    }
}

fn parts(contract: &Contract, state: &State, phase: Phase, eligible: &[Id]) -> PartsView {
    let eligible_part = |id: &Id| {
        let (id, title) = (id.as_str(), contract.part(id.as_str())?.title.clone());
        Some(EligiblePart {
            item: queued(state.item(id)?),
            title,
            part_definition_sha256: contract.part_digest(id)?.clone(),
        })
    };
    let locked_part = |(part, item): (&Part, &Item)| {
        let waiting_on: Vec<_> = waiting_on(state, part).into_iter().cloned().collect();
        let reason = if waiting_on.is_empty() { "part-not-retryable" } else { "dependencies-not-passed" };
        let is_locked = !(waiting_on.is_empty() && is_workable(contract, state, item));
        is_locked.then(|| LockedPart { item: queued(item), depends_on: part.depends_on.clone(), waiting_on, reason })
    };
    let unpassed = contract.parts().iter().zip(&state.items).filter(|(_, item)| item.status != ItemStatus::Passed);
    PartsView {
        phase,
        eligible_parts: eligible.iter().filter_map(eligible_part).collect(),
        locked_parts: unpassed.filter_map(locked_part).collect(),
        goal_evaluation_basis_sha256: (phase != Phase::Work).then(|| contract.goal_basis(state)),
    }
}

fn queued(item: &Item) -> Queued {
    Queued { id: item.id.clone(), status: item.status, retries: item.retries }
}
