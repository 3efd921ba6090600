//! The status of a plain or managed loop, for operators and schedulers.

use superloop_protocol::{Executor, Lease, LifecycleStatus, Name, RunStatus, State, Stop, StopCause, Timestamp};

use super::next_view::{EvolutionView, NextView, StrategyView, next_view};
use super::summary::{ItemReport, Report};
use crate::base::text::{SHORT_DIGEST, headline};
use crate::base::views::views;
use crate::contract::cron::Due;
use crate::contract::document::Contract;
use crate::machine::apply::rounds::begin_round;
use crate::machine::plan::plan;
use crate::machine::planning::stage;
use crate::machine::step::{Phase, Step};
use crate::state::outcome::Outcome;
use crate::state::queries::{goal_attempts_spent, is_exhausted, is_stalled, unresolved};
use crate::verdict::risk::risks;
use crate::verdict::waiting::awaiting_acceptance;

/// This many failed runs in a row need a human.
const FAILING: usize = 3;

/// A verified loop at one instant.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoopStatus {
    /// The loop's contract.
    pub contract: Contract,
    /// The loop's state.
    pub state: State,
    /// Whether a run may start, and what it may work on.
    pub next_view: NextView,
    /// Whether the loop's cadence calls for a run.
    pub due: Due,
    /// The result so far. Only a managed loop has one.
    pub report: Option<Report>,
}

views! {
    /// A loop's entry in `loopctl status --json`.
    pub struct Status {
        /// The loop's name. For a managed loop, it is in the report instead.
        #[serde(rename = "loop", skip_serializing_if = "Option::is_none")]
        name: Option<Name>,
        #[serde(flatten)]
        report: Option<Report>,
        paused: bool,
        last_run_at: Option<Timestamp>,
        due: bool,
        cadence_reason: String,
        preflight_ok: bool,
        runs_remaining_today: u64,
        retry_items: usize,
        needs_human: usize,
        runner: Option<Executor>,
        evolution: EvolutionView,
        lifecycle: Option<LifecycleStatus>,
        phase: Option<Phase>,
        eligible_parts: usize,
        locked_parts: usize,
    }

    /// Why a daemon leaves a loop alone.
    #[derive(Default)]
    pub struct Skip {
        /// The reason for skipping the loop.
        pub reason: String,
        /// Why the loop was paused. It is present only for a paused loop.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub pause_reason: Option<Option<String>>,
        /// Why no run may start.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub reasons: Vec<String>,
        /// The lease of the process that is running the loop.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub lease: Option<Box<Lease>>,
    }
}

impl Skip {
    /// Another process is running the loop. An engine holds no lease file.
    pub fn held(lease: Option<Box<Lease>>) -> Self {
        Self { lease, ..Self::because("lease-held") }
    }

    fn because(reason: &str) -> Self {
        Self { reason: reason.to_owned(), ..Self::default() }
    }
}

impl LoopStatus {
    /// Opens the generated section of an inbox.
    pub const INBOX_MARK: &str = "<!-- superloop:begin -->";

    pub(crate) fn of_plain(
        contract: &Contract,
        state: &State,
        strategy: Option<StrategyView>,
        created: &Timestamp,
        now: &Timestamp,
    ) -> Self {
        Self {
            next_view: next_view(contract, state, &plan(contract, state, now), strategy, now),
            due: Due::of(&contract.schedule, created, state.last_finish(), now),
            contract: contract.clone(),
            state: state.clone(),
            report: None,
        }
    }

    pub(crate) fn of_managed(
        contract: &Contract,
        state: &State,
        report: Report,
        created: &Timestamp,
        now: &Timestamp,
    ) -> Self {
        // What matters is what the next engine would do, and not why the last one halted.
        let mut taken_up = state.clone();
        if let Some(progress) = &mut taken_up.execution {
            (progress.halt, progress.charged_until) = (None, None);
            begin_round(progress);
        }
        let mut plan = plan(contract, &taken_up, now);
        plan.obstacles = if let Step::Stop(stop) = &plan.step { vec![stop.clone()] } else { Vec::new() };
        // A run that a crash cut short is still due.
        let stopped = state.execution.as_ref().filter(|progress| progress.stop.is_some());
        let mut due = Due::of(&contract.schedule, created, stopped.map(|progress| &progress.last_event_at), now);
        due.is_due &= report.outcome != Outcome::Running;
        let next_view = next_view(contract, state, &plan, None, now);
        Self { contract: contract.clone(), state: state.clone(), next_view, due, report: Some(report) }
    }

    /// Returns the executor that the contract's runner names, if any.
    pub fn executor(&self) -> Option<Executor> {
        self.contract.runner.as_ref().map(|runner| runner.executor)
    }

    /// Returns the loop's entry for `loopctl status --json`.
    pub fn status(&self) -> Status {
        let (Self { state, next_view, due, report, .. }, parts) = (self, self.next_view.parts.as_ref());
        Status {
            name: report.is_none().then(|| next_view.name.clone()),
            report: report.clone(),
            paused: state.is_paused(),
            last_run_at: state.last_run_at.clone(),
            due: due.is_due,
            cadence_reason: due.reason.clone(),
            preflight_ok: next_view.ok,
            runs_remaining_today: next_view.budget.runs_remaining_today,
            retry_items: next_view.retry_queue.len(),
            needs_human: next_view.needs_human.len(),
            runner: self.executor(),
            evolution: next_view.evolution.clone(),
            lifecycle: state.lifecycle.as_ref().map(|lifecycle| lifecycle.status),
            phase: parts.map(|parts| parts.phase),
            eligible_parts: parts.map_or(0, |parts| parts.eligible_parts.len()),
            locked_parts: parts.map_or(0, |parts| parts.locked_parts.len()),
        }
    }

    /// Why a daemon should not run the loop now. One that `is_named` runs whatever its cadence.
    pub fn skip(&self, may_run_commands: bool, is_named: bool) -> Option<Skip> {
        let Self { state, next_view, due, .. } = self;
        Some(match self.executor() {
            _ if state.is_completed() && !next_view.ok => Skip::because("completed"),
            _ if self.report.as_ref().is_some_and(|it| it.cause == Some(StopCause::Closed)) => Skip::because("closed"),
            _ if state.is_paused() => {
                Skip { pause_reason: Some(state.pause_reason.clone().flatten()), ..Skip::because("paused") }
            }
            None => Skip::because("runner-not-configured"),
            Some(Executor::Command | Executor::Agent) if !may_run_commands => {
                Skip::because("command-executor-disabled")
            }
            _ if !due.is_due && !is_named => Skip::because(&due.reason),
            _ if !next_view.ok => Skip { reasons: next_view.reasons.clone(), ..Skip::because("preflight-blocked") },
            _ => return None,
        })
    }

    /// Returns the loop's outcome and its reason. `is_leased` says whether a plain loop's executor is running.
    pub fn outcome(&self, is_leased: bool) -> (Outcome, String) {
        match &self.report {
            Some(report) => (report.outcome, report.reason.clone()),
            None if self.state.is_completed() => (Outcome::Completed, "its executor says that it is completed".into()),
            None if is_leased => (Outcome::Running, "its executor is running".into()),
            None if self.state.is_paused() => (Outcome::NeedsHuman, "it is paused".into()),
            None => {
                (if self.needs().is_empty() { Outcome::Idle } else { Outcome::NeedsHuman }, self.due.reason.clone())
            }
        }
    }

    /// Lists what waits for a human, one line each, with the command that resolves it.
    pub fn needs(&self) -> Vec<String> {
        let Self { contract, state, next_view, report, .. } = self;
        let (name, by) = (&next_view.name, "--actor NAME --reason TEXT");
        let resume = format!("`loopctl run --resume {name}`");
        let start_over = "the protocol does not allow more attempts; revise the plan and start a new loop";
        let mut needs = Vec::new();
        let cause = report.as_ref().and_then(|report| report.cause);
        if cause == Some(StopCause::Closed) {
            return needs;
        }
        for ItemReport { id, name, outcome, reason, .. } in report.iter().flat_map(|it| it.items.iter().flatten()) {
            if matches!(outcome, Outcome::NeedsHuman | Outcome::NotProven) {
                let (id, reason) = (headline(id, 200), headline(reason, 300));
                needs.push(format!("The item `{id}` waits for `loopctl run --resume {name}`: {reason}"));
            }
        }
        for item in
            state.items.iter().filter(|item| item.status.waits_for_human() || is_exhausted(contract, state, item))
        {
            let waits = item.status.waits_for_human();
            let condition = match () {
                () if waits => item.status.to_string(),
                () if is_stalled(state, item) => "making no progress".into(),
                () => "out of attempts".into(),
            };
            let id = headline(&item.id, 200);
            let quoted = shlex::try_quote(&id).unwrap_or_default();
            let remedy = match (report, contract.is_finite()) {
                (Some(_), _) => resume.clone(),
                (None, false) => format!("`loopctl item reopen {name} --id {quoted} {by}`"),
                (None, true) if waits => format!("`loopctl part reopen {name} --id {quoted} {by}`"),
                (None, true) => start_over.into(),
            };
            needs.push(format!(
                "{id} is {condition} ({}): {remedy}",
                headline(item.summary.as_deref().unwrap_or_default(), 300)
            ));
        }
        if let Some(run) = awaiting_acceptance(contract, state) {
            needs.push(format!(
                "The Goal is held back, as {}: `loopctl run --resume {name} --accept-risk {:.SHORT_DIGEST$}`",
                headline(&risks(contract, run).join("; "), 600),
                run.snapshot().tree
            ));
        } else if goal_attempts_spent(contract, state) {
            needs.push(format!(
                "The Goal Gate is out of attempts: {}",
                if report.is_some() { &resume } else { start_over }
            ));
        } else if cause == Some(StopCause::Inconclusive) {
            needs.push(format!(
                "No check fails without the work, so nothing proves it: {resume} asks for a test, and `loopctl close {name}` sets it aside"
            ));
        } else if let Some((last, waiting)) = unresolved(state) {
            let remedy = if report.is_some() { resume.clone() } else { format!("`loopctl goal resolve {name} {by}`") };
            needs.push(format!("The Goal is {waiting} (see {}): {remedy}", headline(&last.artifact, 200)));
        }
        let recent = state.ledger().rchunks_exact(FAILING).next().filter(|_| report.is_none());
        if recent.is_some_and(|runs| {
            runs.iter().all(|run| matches!(run.status, RunStatus::Failed | RunStatus::BudgetExceeded))
        }) {
            needs.push(format!("The last {FAILING} runs all failed: `loopctl runs {name}` shows where their logs are"));
        }
        let is_withdrawn = report.as_ref().is_some_and(|report| report.cause == Some(StopCause::Interrupted));
        match state.execution.as_ref().and_then(|progress| progress.planning.as_ref()).map(stage) {
            Some(Err(Stop { cause: StopCause::NeedsApproval, .. })) if !is_withdrawn => {
                needs.push(format!("The plan waits for approval: `loopctl show {name}` has it, and how to answer"));
            }
            Some(Err(Stop { cause: StopCause::OutOfAttempts, .. })) => {
                needs.push(format!("The planner gave no valid plan: {resume}"));
            }
            _ => {}
        }
        let limits = [
            StopCause::OutOfMoney,
            StopCause::OutOfTokens,
            StopCause::OutOfTime,
            StopCause::NoVerdict,
            StopCause::Error,
        ];
        if let Some(report) = report.as_ref().filter(|report| report.cause.is_some_and(|cause| limits.contains(&cause)))
        {
            needs.push(format!(
                "The loop stopped ({}): fix that or raise the limit, then {resume}",
                headline(&report.reason, 300)
            ));
        }
        if let Some(pending) = state.evolution.as_ref().and_then(|evolution| evolution.pending_experiment.as_ref()) {
            needs.push(format!(
                "The experiment {} waits for review, and holds up any other: `loopctl approval create` and `loopctl evolve`, or `loopctl experiment reject`",
                headline(&pending.experiment_id, 200)
            ));
        }
        needs
    }

    /// `inbox` with its generated section brought up to date. What people wrote around it stays.
    pub fn updated_inbox(&self, inbox: &str) -> String {
        const BEGIN: &str = LoopStatus::INBOX_MARK;
        const END: &str = "<!-- superloop:end -->";
        // An agent's text is escaped, so that it can neither end the section nor act as markup.
        let list: String = self.needs().iter().map(|need| format!("- {}\n", need.replace('<', "&lt;"))).collect();
        let section = if list.is_empty() { list } else { format!("{BEGIN}\n## Needs a human\n\n{list}{END}") };
        match inbox.split_once(BEGIN).and_then(|(before, rest)| Some((before, rest.split_once(END)?.1))) {
            Some((before, after)) if section.is_empty() && after.trim().is_empty() => {
                format!("{}\n", before.trim_end())
            }
            Some((before, after)) => format!("{before}{section}{after}"),
            None if section.is_empty() => inbox.to_owned(),
            None => format!("{}\n\n{section}\n", inbox.trim_end()),
        }
    }
}
