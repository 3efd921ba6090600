//! What a loop may still spend: in money, tokens and time, and on one day.

use std::time::Duration;

use superloop_protocol::{
    DailySpend, Metering, Progress, Reserve, Role, Seat, Spent, State, Stop, StopCause, Timestamp,
};

use crate::base::text::distinct;
use crate::contract::document::Contract;
use crate::contract::permissions::Rights;

/// An agent's turn, with its bounds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Launch {
    /// The agent that takes the turn, and its role.
    pub seat: Seat,
    /// The longest that the turn may take.
    pub timeout: Duration,
    /// The longest that the agent may be silent, if the user set a limit.
    pub idle_timeout: Option<Duration>,
    /// The turn's share of the limits. To run turns in parallel, record each reservation before its turn starts.
    pub reserve: Reserve,
    /// What the agent is permitted to do.
    pub rights: Rights,
}

impl Launch {
    pub(crate) fn new(
        contract: &Contract,
        Progress { limits, team, .. }: &Progress,
        seat: Seat,
        reserve: Reserve,
    ) -> Self {
        let timeout = match seat.role {
            Role::Planner => limits.planner_timeout_ms,
            Role::Evaluator => limits.evaluator_timeout_ms,
            _ => limits.worker_timeout_ms,
        };
        Self {
            rights: Rights::of(seat.role, contract).within(seat.post.as_ref().and_then(|post| team.roles.get(post))),
            seat,
            timeout: timeout.map_or(contract.attempt_timeout(), Duration::from_millis),
            idle_timeout: limits.idle_timeout_ms.map(Duration::from_millis),
            reserve,
        }
    }
}

pub(crate) fn may_go_on(progress: &Progress, now: &Timestamp) -> Result<(), Stop> {
    match (&progress.halt, progress.limits.max_time_ms.map(Duration::from_millis)) {
        (Some(halt), _) => Err(halt.clone()),
        (None, Some(limit)) if time_spent(progress, now) >= limit => {
            Err(Stop { cause: StopCause::OutOfTime, reason: format!("the time limit of {limit:?} is used up") })
        }
        _ => Ok(()),
    }
}

pub(crate) fn may_pay(Progress { limits, spent: Spent { usd, tokens, .. }, .. }: &Progress) -> Result<(), Stop> {
    // Floating-point sums are inexact, and a rounding remainder should not pay for a turn.
    if let Some(limit) = limits.max_usd.filter(|limit| *usd >= limit * (1.0 - 1e-9)) {
        let digits = if limit < 0.1 { 4 } else { 2 };
        return Err(Stop {
            cause: StopCause::OutOfMoney,
            reason: format!("${usd:.digits$} is spent, and the limit is ${limit:.digits$}"),
        });
    }
    if let Some(limit) = limits.max_tokens.filter(|limit| tokens >= limit) {
        let reason = format!("{tokens} tokens are spent, and the limit is {limit}");
        return Err(Stop { cause: StopCause::OutOfTokens, reason });
    }
    Ok(())
}

/// Warnings about limits that cannot be enforced for some agent of the team.
pub(crate) fn caveats(Progress { limits, seats, .. }: &Progress) -> Vec<String> {
    let of_seat = |Seat { agent, cost, tokens, .. }: &Seat| {
        let money = match cost {
            Metering::Never => Some(format!(
                "The money limit cannot be enforced for {agent}: it reports no cost, and `prices` in the settings has no price for it"
            )),
            Metering::IfReported => {
                Some(format!("The money limit cannot be enforced for {agent} unless it reports its cost"))
            }
            _ => None,
        };
        let tokens = (*tokens != Metering::Always)
            .then(|| format!("The token limit cannot be enforced for {agent} unless it reports its tokens"));
        [money.filter(|_| limits.max_usd.is_some()), tokens.filter(|_| limits.max_tokens.is_some())]
    };
    distinct(seats.iter().flat_map(of_seat).flatten())
}

pub(crate) fn time_spent(progress: &Progress, now: &Timestamp) -> Duration {
    let uncharged = progress.charged_until.as_ref().map_or(Duration::ZERO, |until| now.since(until));
    Duration::from_millis(progress.spent.time_ms) + uncharged
}

/// The day that the daily counters are about.
pub(crate) fn accounting_day(state: &State) -> Option<&str> {
    let date = state.budgets.date.as_ref().and_then(Option::as_deref);
    date.or(state.last_run_at.as_ref().map(Timestamp::day))
}

pub(crate) fn rolls_over(state: &State, day: &str) -> bool {
    accounting_day(state).is_some_and(|accounted| accounted < day)
}

/// The daily counters as they read on `day`: zero once the accounting day is over.
pub(crate) fn spend_on(state: &State, day: &str) -> DailySpend {
    let date = Some(Some(day.to_owned()));
    if !rolls_over(state, day) {
        return DailySpend { date, ..state.budgets };
    }
    DailySpend { date, runs_today: 0, runtime_minutes_today: 0.0, estimated_usd_today: Some(0.0) }
}
