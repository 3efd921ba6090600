//! What events do to a managed loop's open runs, drafts, limits and spend.

use superloop_protocol::{
    Autonomy, CheckResult, Decided, Draft, Event, EventKind, Exit, Grant, Id, ImpactLevel, Invocation, Observation,
    Opinion, Origin, Progress, Recorded, Role, Rounds, RunId, RunProgress, RunStatus, Stop, StopCause, Subject, Team,
    Timestamp, Turn,
};

use super::{concerns, turn};
use crate::contract::document::Contract;
use crate::gate::check::fails_gate;
use crate::machine::planning;
use crate::machine::planning::PLANNER_TURNS;
use crate::machine::stall::{escalate, record_failure};
use crate::state::budget::time_spent;
use crate::verdict::review::opinion;
use crate::verdict::run_gate::gate_state;
use crate::verdict::{diagnosis, veto};

pub(super) fn begin(contract: &Contract, origin: &Origin, at: &Timestamp) -> Progress {
    let mut progress = Progress::new(origin.clone(), at.clone());
    progress.limits = contract.execution.as_ref().map(|execution| execution.limits.clone()).unwrap_or_default();
    progress.goal_attempts_left = contract.max_goal_attempts();
    open_parts(contract, &mut progress, contract.safety.retries.max_retries_per_item.saturating_add(1));
    progress.rounds = contract.template().map(|_| Rounds::default());
    if contract.plan_request().is_some() {
        progress.planning.get_or_insert_default().turns_left = PLANNER_TURNS;
    }
    progress
}

fn open_parts(contract: &Contract, progress: &mut Progress, attempts: u64) {
    progress.parts.clear();
    for part in contract.parts() {
        progress.parts.entry(part.id.clone()).or_default().attempts_left = attempts;
    }
}

pub(super) fn fold(contract: &Contract, progress: &mut Progress, event: &Event) {
    progress.sequence = event.sequence;
    progress.last_event_at = event.at.clone();
    charge_time(progress, event);
    if let Some(state) = &mut progress.planning {
        planning::fold(state, &progress.open, &event.kind);
    }
    match &event.kind {
        EventKind::Invoked(Invocation { seats, team, backend, jobs, .. }) => {
            progress.is_baseline_stale |= progress.runs > 0 && progress.backend != *backend;
            (progress.backend, progress.jobs) = (backend.clone(), *jobs);
            progress.open.iter_mut().for_each(|run| run.reserve = None);
            progress.passes.retain(|pass| pass.backend == *backend);
            (progress.halt, progress.stop, progress.waiting) = (None, None, None);
            (progress.seats, progress.team) = (seats.clone(), team.clone());
            progress.parts.values_mut().for_each(|part| escalate(seats, part));
            // Agents die with their engine, so one that had not ended was interrupted.
            let playing = progress.open.iter().filter_map(|run| Some((run.id.clone(), run.playing.clone()?)));
            for (run, seat) in playing.collect::<Vec<_>>() {
                turn::end(progress, &run, &Turn::new(seat, Exit::Interrupted), &event.at);
            }
        }
        EventKind::Granted(grant) => {
            concerns::grant(contract, progress, grant);
            extend(progress, grant);
        }
        EventKind::RunStarted { run, subject } => {
            let mut run = RunProgress::new(run.clone(), subject.clone(), event.at.clone(), progress);
            if *subject == Subject::Baseline {
                (progress.baseline, progress.is_baseline_stale) = (None, false);
            }
            if *subject == Subject::Goal {
                run.review = review_of_whole(contract, progress);
            }
            if let Subject::Part(part) = subject {
                run.case = diagnosis::open(contract, progress, part);
                veto::resubmit(progress, part, &mut run);
            }
            concerns::open(contract, progress, &mut run);
            progress.runs += 1;
            progress.open.push(run);
        }
        EventKind::Observed { run, observation } => observe(contract, progress, run, observation, &event.at),
        EventKind::RunRecorded(recorded) => close(contract, progress, recorded),
        EventKind::Planned { run, .. } => progress.open.retain(|open| open.id != *run),
        EventKind::Decided(Decided { contract_sha256: Some(_), .. }) => {
            open_parts(contract, progress, progress.goal_attempts_left);
            // The plan may have brought checks and setup of its own.
            (progress.baseline, progress.passes) = (None, Vec::new());
        }
        EventKind::Amended { kept, .. } if contract.is_finite() => amend(contract, progress, kept),
        EventKind::Waiting(wait) => progress.waiting = Some(wait.clone()),
        EventKind::Guided { text, .. } => progress.guidance.push(text.clone()),
        EventKind::Interrupted { .. } => {
            progress.halt = Some(Stop { cause: StopCause::Interrupted, reason: "the run was interrupted".into() });
            // This withdraws a pending plan until the loop is resumed.
            if progress.stop.as_ref().is_some_and(|stop| stop.cause == StopCause::NeedsApproval) {
                progress.stop.clone_from(&progress.halt);
            }
        }
        EventKind::Closed { actor, applied } => {
            let action = if *applied { "took its work into the working tree, unproven" } else { "closed it" };
            progress.stop = Some(Stop { cause: StopCause::Closed, reason: format!("{actor} {action}") });
            progress.halt.clone_from(&progress.stop);
        }
        EventKind::Applied(applied) => progress.applied = Some(applied.clone()),
        EventKind::Finalized(commits) => {
            progress.head.commit = commits.tip.clone();
            progress.final_commits = Some(commits.clone());
        }
        EventKind::HandedOver(handover) => {
            progress.handover = Some(handover.clone());
            progress.rebase = None;
        }
        EventKind::Delivered(request) => {
            (progress.delivery_grant, progress.pull_request) = (None, Some(request.clone()))
        }
        EventKind::Stopped(stop) => (progress.stop, progress.waiting) = (Some(stop.clone()), None),
        _ => {}
    }
}

/// Applies an amendment. A changed Part restarts, but keeps its work and its case file.
fn amend(contract: &Contract, progress: &mut Progress, kept: &[Id]) {
    // No run may go on, since its checks would have no baseline to be compared with.
    for run in std::mem::take(&mut progress.open).into_iter().filter(|run| run.capture.is_some()) {
        let Subject::Part(id) = &run.subject else { continue };
        let part = progress.parts.entry(id.clone()).or_default();
        part.attempts_left += u64::from(!part.draft.insert(run.draft()).interrupted);
    }
    let mut earlier = std::mem::take(&mut progress.parts);
    open_parts(contract, progress, contract.max_goal_attempts());
    for (id, part) in &mut progress.parts {
        match earlier.remove(id) {
            Some(before) if kept.contains(id) => *part = before,
            Some(before) => {
                (part.attempts, part.draft) = (before.attempts, before.draft);
                part.judged = before.judged.filter(|run| run.case.is_some());
            }
            None => {}
        }
    }
    progress.dropped_attempts += earlier.values().map(|part| part.attempts).sum::<u64>();
    progress.outdated_goal = progress.goal.take().or(progress.outdated_goal.take());
    if let Some(gate) = &mut progress.outdated_goal {
        gate.checks.retain(|check| contract.checks().contains(&&check.command));
    }
    (progress.baseline, progress.passes, progress.delivery_grant, progress.accepted_risk) = Default::default();
    progress.vetoes.clear();
    // They were given for another goal.
    progress.positions.accepted.clear();
    progress.goal_attempts_left = contract.max_goal_attempts();
}

/// Charges the time between one engine's events. An operator's events may come long after that
/// engine was killed, so they do not count.
fn charge_time(progress: &mut Progress, event: &Event) {
    use EventKind::*;
    match event.kind {
        Invoked(_) => progress.charged_until = Some(event.at.clone()),
        RunStarted { .. }
        | Observed { .. }
        | RunRecorded(_)
        | Planned { .. }
        | Waiting(_)
        | Heartbeat
        | HandedOver(_)
        | Stopped(_) => {
            progress.spent.time_ms = time_spent(progress, &event.at).as_millis().try_into().unwrap_or(u64::MAX);
            progress.charged_until = (!matches!(event.kind, Stopped(_))).then(|| event.at.clone());
        }
        _ => {}
    }
}

fn extend(progress: &mut Progress, grant: &Grant) {
    let Grant { attempts, part: only, limits, allow_edit, delivery, reason, .. } = grant;
    progress.delivery_grant = delivery.clone().or(progress.delivery_grant.take());
    if let Some(attempts) = *attempts {
        for (_, part) in progress.parts.iter_mut().filter(|(id, _)| only.as_ref().is_none_or(|only| only == *id)) {
            (part.attempts_left, part.idle) = (attempts, 0);
        }
        if only.is_none() {
            progress.goal_attempts_left = attempts;
        }
    }
    progress.limits = limits.or(&progress.limits);
    progress.allow_edit.extend_from_slice(allow_edit);
    // The human may have fixed whatever blocked an agent.
    progress.backoffs.clear();
    progress.open.iter_mut().for_each(|run| run.reviews = 0);
    if let Some(reason) = reason {
        progress.guidance.push(only.as_ref().map_or(reason.clone(), |part| format!("On Part {part}: {reason}")));
    }
}

fn observe(contract: &Contract, progress: &mut Progress, id: &RunId, observation: &Observation, at: &Timestamp) {
    let Some(run) = progress.open.iter_mut().find(|run| run.id == *id) else { return };
    match observation {
        Observation::TurnStarted { seat, tree } => turn::start(progress, id, seat, tree),
        Observation::TurnEnded(ended) => {
            if let Some((case, new)) = run.case.as_mut().zip(ended.work().and_then(|reply| reply.case.clone())) {
                diagnosis::add(case, *new);
            }
            turn::end(progress, id, ended, at);
            pass_on(contract, progress, id);
        }
        Observation::Reserved(reserve) => run.reserve = Some(*reserve),
        Observation::Captured(capture) => (run.capture, run.queued) = (Some(capture.clone()), progress.sequence),
        Observation::Merged { onto, capture } => {
            run.unmerged = run.unmerged.take().or(Some(run.snapshot().clone()));
            (run.base, run.is_speculative) = (onto.clone(), *onto != progress.head);
            (run.capture, run.inspection, run.checks) = (Some(capture.clone()), None, Vec::new());
            run.merges += 1;
            run.fixed_by.clear();
        }
        Observation::Fixed { check, capture, .. } => {
            (run.capture, run.inspection, run.checks) = (Some(capture.clone()), None, Vec::new());
            run.fixed_by.push(check.clone());
        }
        Observation::Inspected(inspection) => {
            let is_follow_up = run.inspection.replace(inspection.clone()).is_some();
            reuse_passes(contract, &progress.passes, run);
            if is_follow_up {
                return;
            }
            // A Part's evaluator never saw the impact.
            if inspection.impact.as_ref().is_some_and(|impact| impact.level >= ImpactLevel::Wide) {
                (run.approvals, run.review, run.reviews) = Default::default();
            }
            if run.merges == 0 && veto::recall(&progress.vetoes, run) {
                pass_on(contract, progress, id);
            }
            reuse_goal_review(contract, progress, id);
        }
        Observation::CheckEnded(check) => run.checks.push((**check).clone()),
        Observation::Examined(reading) => run.case.iter_mut().for_each(|case| case.readings.push((**reading).clone())),
        _ => {}
    }
}

/// Takes what a turn has said, and asks the team's next evaluator to review what this one has passed.
fn pass_on(contract: &Contract, progress: &mut Progress, id: &RunId) {
    let Some(run) = progress.open.iter_mut().find(|run| run.id == *id) else { return };
    concerns::hear(contract, run);
    let is_passed = opinion(contract, run).is_ok_and(|review| review.opinion == Opinion::Pass);
    if is_passed && !has_whole_team_judged(&progress.team, run) {
        run.approvals.extend(run.review.take());
        run.reviews = 0;
    }
}

fn has_whole_team_judged(team: &Team, run: &RunProgress) -> bool {
    let has_judged =
        |post: &Id| run.approvals.iter().chain(&run.review).any(|turn| turn.seat.post.as_ref() == Some(post));
    team.playing(Role::Evaluator).all(|(post, _)| has_judged(post))
}

/// When one Part is the whole goal, its passing review also counts for the Goal, unless the Goal was amended.
fn review_of_whole(contract: &Contract, Progress { parts, head, .. }: &Progress) -> Option<Turn> {
    let is_original = contract.execution.iter().all(|execution| execution.amends.is_none());
    let judged = parts.values().next().filter(|_| parts.len() == 1 && is_original)?.judged.as_ref()?;
    judged.review.clone().filter(|_| judged.snapshot().tree == head.tree)
}

/// Reuses the last Goal Gate's passing review, if the tree and the evaluators are the same.
fn reuse_goal_review(contract: &Contract, progress: &mut Progress, id: &RunId) {
    let Some(last) = &progress.goal else { return };
    let Some(run) = progress.open.iter_mut().find(|run| run.id == *id && run.subject == Subject::Goal) else { return };
    let has_same_evaluators = last.approvals.iter().chain(&last.review).all(|turn| progress.seats.contains(&turn.seat))
        && has_whole_team_judged(&progress.team, last);
    let has_passed = opinion(contract, last).is_ok_and(|review| review.opinion == Opinion::Pass);
    if has_passed && has_same_evaluators && last.snapshot().tree == run.snapshot().tree {
        (run.approvals, run.review, run.reviews) = (last.approvals.clone(), last.review.clone(), last.reviews);
    }
}

fn reuse_passes(contract: &Contract, passes: &[CheckResult], run: &mut RunProgress) {
    // Which checks are due depends on the results before them.
    loop {
        let due: Vec<_> = gate_state(contract, run).rounds().into_iter().flat_map(|round| round.checks).collect();
        let unused = passes.iter().filter(|pass| !run.checks.contains(pass));
        let reused: Vec<_> =
            unused.filter(|pass| due.iter().any(|check| check.is_answered_by(pass))).cloned().collect();
        if reused.is_empty() {
            return;
        }
        run.checks.extend(reused);
    }
}

fn close(contract: &Contract, progress: &mut Progress, Recorded { log, goal, .. }: &Recorded) {
    let Some(position) = progress.open.iter().position(|run| run.id == log.run_id) else { return };
    let run = progress.open.remove(position);
    veto::record(contract, &mut progress.vetoes, &run);
    concerns::close(contract, progress, &run);
    if log.status == RunStatus::Passed {
        progress.head = run.snapshot().clone();
        progress.open.iter_mut().filter(|next| next.base == progress.head).for_each(|next| next.is_speculative = false);
    }
    let is_same =
        |a: &CheckResult, b: &CheckResult| (&a.command, &a.tree, &a.variant) == (&b.command, &b.tree, &b.variant);
    progress.passes.retain(|pass| !run.checks.iter().any(|check| is_same(check, pass)));
    // What raised a concern is kept too, so that whoever accepts it accepts what they were shown.
    let has_failed = !gate_state(contract, &run).failures().is_empty();
    let is_kept = |check: &&CheckResult| !fails_gate(check) || (!has_failed && run.subject != Subject::Baseline);
    progress.passes.extend(run.checks.iter().filter(is_kept).cloned());
    progress.passes.retain(|pass| pass.tree == progress.head.tree);

    match &run.subject {
        Subject::Part(id) => {
            let draft @ Draft { interrupted, .. } = run.draft();
            let has_conflict = run.capture.as_ref().is_some_and(|capture| !capture.conflicts.is_empty());
            if log.status == RunStatus::Failed && !interrupted && !has_conflict {
                record_failure(contract, progress, id, &run);
            }
            let part = progress.parts.entry(id.clone()).or_default();
            // The first conflict is not the worker's fault.
            if has_conflict && !std::mem::replace(&mut part.has_conflicted, true) {
                part.attempts_left += 1;
            }
            // A worker that never got going leaves the draft as it was.
            if !interrupted || run.given.as_ref() != Some(&draft.work.tree) {
                part.draft = (log.status != RunStatus::Passed).then_some(draft);
            }
            // Discard what a read-only worker wrote, since the next worker could not undo it.
            part.draft.take_if(|_| contract.flow().is_some_and(|(_, flow)| flow.autonomy == Autonomy::Look));
            if !interrupted {
                part.judged = Some(run);
            }
        }
        Subject::Goal => {
            progress.goal_attempts_left = progress.goal_attempts_left.saturating_sub(1);
            for id in goal.iter().flat_map(|goal| &goal.affected_parts) {
                record_failure(contract, progress, &Id::new(id), &run);
            }
            progress.goal = Some(run);
        }
        _ => progress.baseline = Some(run.checks),
    }
}
