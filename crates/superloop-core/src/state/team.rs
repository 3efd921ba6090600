//! Chooses the agent for a role, and how long to back off after a provider error.

use std::time::Duration;

use superloop_protocol::{
    Backoff, Id, PartExecution, PartProgress, Progress, ProviderError, Role, Seat, Stop, StopCause, Subject, Team,
    TeamRole, Timestamp, Turn, Wait,
};

use super::budget::may_go_on;
use crate::contract::document::Contract;

const FIRST_REST_MS: i64 = 15_000;
const LONGEST_REST_MS: i64 = 30 * 60_000;
/// The most retries after provider errors, which amounts to more than a day of waiting.
const MAX_STRIKES: u32 = 60;
/// After this many limits outlast their announced reset time, our own backoff becomes the minimum wait.
const TRUSTED_RESETS: u32 = 5;
/// The most retries during an outage, which amounts to a quarter of an hour.
const MAX_OUTAGES: u32 = 6;

/// How long to wait after `faults` consecutive backend failures, or `None` to give up. The waits total two minutes.
pub fn pause_after(faults: u32) -> Option<Duration> {
    (faults <= MAX_OUTAGES).then(|| Duration::from_secs(1 << faults))
}

pub(crate) enum AgentChoice {
    Ready(Seat),
    Resting(Wait),
}

/// The team role that acts next in a run, given the evaluators' `approvals` so far.
pub(crate) fn post_for<'a>(
    contract: &Contract,
    team: &'a Team,
    role: Role,
    subject: &Subject,
    approvals: &[Turn],
) -> Option<(&'a Id, &'a TeamRole)> {
    let (Role::Worker, Subject::Part(part)) = (role, subject) else {
        let has_approved = |id: &Id| approvals.iter().any(|turn| turn.seat.post.as_ref() == Some(id));
        return team.playing(role).find(|(id, _)| !has_approved(id)).or(team.playing(role).next());
    };
    let PartExecution { role: named, size, risk, .. } = contract.part_execution(part).cloned().unwrap_or_default();
    let first = |suits: &dyn Fn(&Id, &TeamRole) -> bool| team.playing(role).find(|(id, post)| suits(id, post));
    first(&|id, _| named.as_ref() == Some(id))
        .or(first(&|_, post| risk.is_some_and(|risk| post.risks.contains(&risk))))
        .or(first(&|_, post| size.is_some_and(|size| post.sizes.contains(&size))))
        .or(first(&|id, _| team.default.as_ref() == Some(id)))
}

/// Warnings about Parts that name a role which no worker has.
pub(crate) fn caveats(contract: &Contract, team: &Team) -> impl Iterator<Item = String> {
    let named =
        contract.parts().iter().filter_map(|part| Some((&part.id, contract.part_execution(&part.id)?.role.as_ref()?)));
    let unknown = named.filter(|(_, role)| team.playing(Role::Worker).all(|(id, _)| id != *role));
    unknown
        .map(|(part, role)| format!("Part {part} names the role `{role}`, which no worker of the team has; see --team"))
}

/// The first free seat for this role and team role. A stronger worker comes first once `part` has been escalated to it.
pub(crate) fn choose_agent(
    progress: &Progress,
    role: Role,
    post: Option<&Id>,
    part: Option<&PartProgress>,
    now: &Timestamp,
) -> Result<AgentChoice, Stop> {
    let is_escalated = part.is_some_and(|part| part.escalated);
    let mut seats: Vec<_> =
        progress.seats.iter().filter(|seat| seat.role == role && seat.post.as_ref() == post).collect();
    seats.retain(|seat| is_escalated || seat.after_failures.is_none());
    seats.sort_by_key(|seat| seat.after_failures.is_none());
    let rest = |seat: &Seat| {
        let is_over = |rest: &Backoff| rest.until.as_ref().is_some_and(|until| until.millis() <= now.millis());
        progress.backoffs.get(&seat.agent).filter(|rest| !is_over(rest))
    };
    if let Some(seat) = seats.iter().find(|seat| rest(seat).is_none()) {
        return Ok(AgentChoice::Ready((*seat).clone()));
    }
    let backoffs: Vec<_> = seats.into_iter().filter_map(rest).collect();
    let waits =
        backoffs.iter().filter_map(|rest| Some(Wait { until: rest.until.clone()?, reason: rest.reason.clone() }));
    let Some(wait) = waits.min_by_key(|wait| wait.until.millis()) else {
        let reasons: Vec<_> = backoffs.iter().map(|rest| rest.reason.as_str()).collect();
        let reason = if reasons.is_empty() { format!("no agent plays the {role}") } else { reasons.join("; ") };
        return Err(Stop { cause: StopCause::Error, reason });
    };
    may_go_on(progress, &wait.until).map_err(|stop| Stop {
        reason: format!("the time limit would be used up before the next try, at {}: {}", wait.until, wait.reason),
        ..stop
    })?;
    Ok(AgentChoice::Resting(wait))
}

/// Backs off the agent whose turn hit a provider error, or halts the loop if waiting cannot help.
pub(crate) fn back_off(progress: &mut Progress, turn: &Turn, provider_error: ProviderError, at: &Timestamp) {
    let agent = &turn.seat.agent;
    let (strikes, outages) = progress.backoffs.get(agent).map_or((1, 1), |rest| {
        // Parallel turns that hit the same error count as one try.
        let tries = u32::from(rest.until.as_ref().is_none_or(|until| until.millis() <= at.millis()));
        (rest.strikes + tries, (rest.outages + tries).max(1))
    });
    let outages = if matches!(provider_error, ProviderError::Outage | ProviderError::Backend) { outages } else { 0 };
    let pause = pause_after(outages).filter(|_| provider_error == ProviderError::Backend);
    // Only a turn that was refused outright is known to have used nothing, and any wait before it was justified.
    let has_answered = progress.spent.answered_turns > 0 || turn.tokens != Some(0) || strikes > 1;
    let (state, may_wait) = match provider_error {
        ProviderError::Limit => ("is at a limit", strikes <= MAX_STRIKES),
        // A server that has never answered is more likely a wrong address than an outage.
        ProviderError::Outage => {
            ("cannot reach its model", has_answered && outages <= MAX_OUTAGES && strikes <= MAX_STRIKES)
        }
        ProviderError::Backend => ("was cut off", pause.is_some() && strikes <= MAX_STRIKES),
        ProviderError::Credit => ("has no credit left", false),
        ProviderError::Login => ("is not logged in", false),
        _ => ("could not work", false),
    };
    let tries = if may_wait || strikes == 1 { String::new() } else { format!(" after {strikes} tries") };
    let reason = format!("{agent} {state}{tries}: {}", turn.problem.as_deref().unwrap_or("it gave no reason"));
    if matches!(provider_error, ProviderError::Login | ProviderError::Broken) {
        progress.halt = Some(Stop { cause: StopCause::Error, reason });
        return;
    }
    let doublings = if outages > 0 { outages } else { strikes } - 1;
    let usual = (FIRST_REST_MS << doublings.min(16)).min(LONGEST_REST_MS);
    let backoff = at.plus_millis(pause.map_or(usual, |pause| pause.as_millis() as i64));
    let earliest = if strikes > TRUSTED_RESETS { &backoff } else { at };
    let until = turn.resets_at.clone().filter(|reset| reset.millis() > earliest.millis()).unwrap_or(backoff);
    progress.backoffs.insert(agent.clone(), Backoff { until: may_wait.then_some(until), strikes, outages, reason });
}
