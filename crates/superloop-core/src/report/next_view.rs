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
        /// The loop's name.
        #[serde(rename = "loop")]
        pub name: Name,
        /// Whether a run may start.
        pub ok: bool,
        /// Why no run may start.
        pub reasons: Vec<String>,
        /// The most items that the run may work on.
        pub items_allowed: usize,
        /// Today's usage and the limits.
        pub budget: BudgetView,
        /// The items that can be attempted again.
        pub retry_queue: Vec<Queued>,
        /// The items that are out of attempts.
        pub exhausted: Vec<Exhausted>,
        /// The items that wait for a human.
        pub needs_human: Vec<Parked>,
        /// The actions that the contract reserves for humans.
        pub human_only: Vec<Id>,
        /// The contract's stop conditions.
        pub stop_conditions: Vec<String>,
        /// The state of strategy evolution.
        pub evolution: EvolutionView,
        /// Only for a finite loop.
        #[serde(flatten)]
        pub parts: Option<PartsView>,
    }

    /// Today's usage, and the contract's limits.
    pub struct BudgetView {
        /// The runs recorded today.
        pub runs_today: u64,
        /// The most runs allowed in a day.
        pub max_daily_runs: u64,
        /// The runs still allowed today.
        pub runs_remaining_today: u64,
        /// The minutes that today's runs took.
        pub runtime_minutes_today: f64,
        /// The most minutes that one run may take.
        pub max_runtime_minutes_per_run: u64,
        /// The estimated cost of today's runs, in US dollars.
        pub estimated_usd_today: f64,
        /// The most that one run may cost, if there is a limit.
        pub max_estimated_usd_per_run: Option<f64>,
        /// Whether a new day has begun since usage was last recorded.
        pub day_rolled_over: bool,
    }

    /// An item or Part, with its status and retry count.
    pub struct Queued {
        /// Its id.
        pub id: String,
        /// Its current status.
        pub status: ItemStatus,
        /// The retries counted against it.
        pub retries: u64,
    }

    /// An item that is out of attempts.
    pub struct Exhausted {
        /// The item's id.
        pub id: String,
        /// The retries counted against it.
        pub retries: u64,
        /// What the contract says to do with such an item.
        pub action: Escalation,
    }

    /// An item that waits for a human.
    pub struct Parked {
        /// The item's id.
        pub id: String,
        /// The summary of its last result.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub summary: Option<String>,
    }

    /// Whether the loop evolves its strategy, and whether an experiment is due.
    pub struct EvolutionView {
        /// Whether the contract enables evolution.
        pub enabled: bool,
        /// Whether an experiment is due.
        pub due: bool,
        /// The strategy's details, if the loop evolves.
        #[serde(flatten)]
        pub strategy: Option<StrategyView>,
    }

    /// The active strategy, and the rules for replacing it.
    pub struct StrategyView {
        /// Why an experiment is due.
        pub reasons: Vec<String>,
        /// The active strategy's version.
        pub current_strategy_version: u64,
        /// The path of the active strategy's file.
        pub strategy_path: String,
        /// The directory that holds experiments.
        pub experiment_dir: String,
        /// The experiment that waits for review, if any.
        pub pending_experiment: Option<PendingExperiment>,
        /// The active strategy's digest.
        pub current_strategy_sha256: Digest,
        /// The metric that experiments measure.
        pub metric: Metric,
        /// How strategies are evaluated.
        pub evaluator: StrategyEvaluator,
        /// The rules for promoting a candidate.
        pub promotion: Promotion,
    }

    /// Which of a finite loop's Parts can be attempted.
    pub struct PartsView {
        /// The stage that the loop has reached.
        pub phase: Phase,
        /// The Parts that the next run may attempt.
        pub eligible_parts: Vec<EligiblePart>,
        /// The unfinished Parts that it may not attempt.
        pub locked_parts: Vec<LockedPart>,
        /// The digest that a Goal evaluation must give as its basis.
        pub goal_evaluation_basis_sha256: Option<Digest>,
    }

    /// A Part that the next run may attempt.
    pub struct EligiblePart {
        /// The Part's id, status and retry count.
        #[serde(flatten)]
        pub item: Queued,
        /// The Part's title.
        pub title: String,
        /// The digest of the Part's definition, which its result must repeat.
        pub part_definition_sha256: Digest,
    }

    /// A Part that cannot be attempted now.
    pub struct LockedPart {
        /// The Part's id, status and retry count.
        #[serde(flatten)]
        pub item: Queued,
        /// The Parts that it depends on.
        pub depends_on: Vec<Id>,
        /// The dependencies that have not passed.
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
