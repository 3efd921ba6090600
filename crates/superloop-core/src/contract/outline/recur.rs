//! The contract of an outline that recurs.

use superloop_protocol::{DiscoverySource, LoopSpec, PlanRequest, Problem, Recur, Runtime};

use crate::base::refusal::require;
use crate::contract::cron::Cadence;

const ITEMS: usize = 5;
const DAILY_ITEMS: u64 = 10;

/// Builds a recurring contract from the `contract` that the outline would have without `recur`.
pub(super) fn recurring(
    mut contract: LoopSpec,
    template: PlanRequest,
    recur: &Recur,
) -> Result<LoopSpec, Vec<Problem>> {
    let (kind, description) =
        if recur.ask.is_some() { ("agent", "What an agent finds") } else { ("command", "What a command prints") };
    let source = DiscoverySource { kind: kind.into(), description: description.into(), details: Default::default() };
    (contract.discovery.sources, contract.discovery.ranking.strategy) = (vec![source], "The order found".into());
    let (budgets, items) = (&mut contract.safety.budgets, recur.max_items.unwrap_or(ITEMS));
    (contract.discovery.max_items_per_run, budgets.max_items_per_run) = (items, items);
    budgets.max_daily_runs = recur.max_daily_items.unwrap_or(DAILY_ITEMS);
    contract.work_plan = None;
    let execution = contract.execution.get_or_insert_default();
    (execution.parts, execution.template) = (Default::default(), Some(template));

    let mut problems = Vec::new();
    require!(problems, recur.discover.is_some() != recur.ask.is_some(), "/recur", "needs either `discover` or `ask`");
    require!(
        problems,
        recur.discover.iter().all(|script| !script.contains('\0')),
        "/recur/discover",
        "a command cannot hold NUL"
    );
    if let Some(cadence) = &recur.cadence {
        let schedule = &mut contract.schedule;
        (schedule.runtime, schedule.cadence) = (Runtime::Cron, cadence.clone());
        schedule.timezone = recur.timezone.clone().unwrap_or("UTC".into());
        problems.extend(Cadence::of(schedule).err().map(|fault| Problem::new("/recur/cadence", fault.advice)));
    }
    if problems.is_empty() { Ok(contract) } else { Err(problems) }
}
