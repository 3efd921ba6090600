//! What events do to a managed loop's open runs, drafts, limits and spend.

use superloop_protocol::*;

use crate::Contract;
use crate::gate::{commands_of, is_cut_short};
use crate::plan::time_spent;

pub(super) fn begin(contract: &Contract, origin: &Origin, at: &Timestamp) -> Progress {
    let mut progress = Progress::new(origin.clone(), at.clone());
    progress.limits = contract.execution.as_ref().map(|execution| execution.limits.clone()).unwrap_or_default();
    progress.goal_attempts_left = contract.max_goal_attempts();
    for part in contract.parts() {
        let attempts = contract.safety.retries.max_retries_per_item.saturating_add(1);
        progress.parts.entry(part.id.clone()).or_default().attempts_left = attempts;
    }
    progress
}

pub(super) fn fold(contract: &Contract, progress: &mut Progress, event: &Event) {
    progress.sequence = event.sequence;
    progress.last_event_at = event.at.clone();
    charge_time(progress, event);
    match &event.kind {
        EventKind::Invoked { .. } => {
            (progress.halt, progress.stop) = (None, None);
            // Workers die with their engine, so one that had not ended was interrupted.
            for run in progress.open.iter_mut().filter(|run| run.given.is_some()) {
                run.work.get_or_insert_with(|| Work::new(Exit::Interrupted, WorkerReply::default()));
            }
        }
        EventKind::Granted(grant) => extend(progress, grant),
        EventKind::RunStarted { run, subject } => {
            let mut run = RunProgress::new(run.clone(), subject.clone(), event.at.clone(), progress);
            if *subject == Subject::Goal {
                reuse_passes(contract, &progress.passes, &mut run);
            }
            progress.open.push(run);
        }
        EventKind::Observed { run, observation } => observe(contract, progress, run, observation),
        EventKind::RunRecorded(recorded) => close(progress, &recorded.log),
        EventKind::Guided { text } => progress.guidance.push(text.clone()),
        EventKind::Interrupted => {
            progress.halt = Some(Stop { cause: StopCause::Interrupted, reason: "the run was interrupted".into() });
        }
        EventKind::HandedOver(delivery) => progress.delivery = Some(delivery.clone()),
        EventKind::Stopped(stop) => progress.stop = Some(stop.clone()),
        _ => {}
    }
}

/// Time counts between the events of one engine. An operator's events may come long after that
/// engine was killed, so they say nothing of it.
fn charge_time(progress: &mut Progress, event: &Event) {
    use EventKind::*;
    match event.kind {
        Invoked { .. } => progress.charged_until = Some(event.at.clone()),
        RunStarted { .. } | Observed { .. } | RunRecorded(_) | Heartbeat | HandedOver(_) | Stopped(_) => {
            progress.spent.time_ms = time_spent(progress, &event.at).as_millis().try_into().unwrap_or(u64::MAX);
            progress.charged_until = (!matches!(event.kind, Stopped(_))).then(|| event.at.clone());
        }
        _ => {}
    }
}

fn extend(progress: &mut Progress, Grant { attempts, limits: granted, .. }: &Grant) {
    if let Some(attempts) = *attempts {
        progress.goal_attempts_left = attempts;
        progress.parts.values_mut().for_each(|part| part.attempts_left = attempts);
    }
    let limits = &mut progress.limits;
    limits.max_usd = granted.max_usd.or(limits.max_usd);
    limits.max_time_ms = granted.max_time_ms.or(limits.max_time_ms);
    limits.check_timeout_ms = granted.check_timeout_ms.or(limits.check_timeout_ms);
}

fn observe(contract: &Contract, progress: &mut Progress, id: &RunId, observation: &Observation) {
    let Some(run) = progress.open.iter_mut().find(|run| run.id == *id) else { return };
    match observation {
        Observation::WorkerStarted { tree } => {
            run.given = Some(tree.clone());
            progress.spent.unpriced_attempts += 1;
            if let Subject::Part(id) = &run.subject {
                let part = progress.parts.entry(id.clone()).or_default();
                part.attempts += 1;
                part.attempts_left = part.attempts_left.saturating_sub(1);
            }
        }
        Observation::WorkerEnded(work) => {
            run.work = Some(work.clone());
            if let Some(usd) = work.reply.cost_usd {
                progress.spent.usd += usd;
                progress.spent.unpriced_attempts = progress.spent.unpriced_attempts.saturating_sub(1);
            }
            if work.exit == Exit::Unavailable {
                let reason =
                    format!("the worker could not work: {}", work.trouble.as_deref().unwrap_or("no reason given"));
                progress.halt = Some(Stop { cause: StopCause::Error, reason });
            }
        }
        Observation::Captured(capture) => {
            run.capture = Some(capture.clone());
            reuse_passes(contract, &progress.passes, run);
        }
        Observation::CheckEnded(check) => run.checks.push(check.clone()),
        _ => {}
    }
}

fn reuse_passes(contract: &Contract, passes: &[CheckResult], run: &mut RunProgress) {
    let commands = commands_of(contract, &run.subject);
    let applies = |pass: &&CheckResult| pass.tree == run.snapshot().tree && commands.contains(&&pass.command);
    run.checks = passes.iter().filter(applies).cloned().collect();
}

fn close(progress: &mut Progress, log: &RunLog) {
    let Some(position) = progress.open.iter().position(|run| run.id == log.run_id) else { return };
    let run = progress.open.remove(position);
    if log.status == RunStatus::Passed {
        progress.head = run.snapshot().clone();
    }
    progress
        .passes
        .retain(|pass| run.checks.iter().all(|check| check.command != pass.command || check.tree != pass.tree));
    progress.passes.extend(run.checks.iter().filter(|check| check.passed()).cloned());
    progress.passes.retain(|pass| pass.tree == progress.head.tree);

    match &run.subject {
        Subject::Part(id) => {
            let part = progress.parts.entry(id.clone()).or_default();
            let interrupted = run.work.as_ref().is_some_and(is_cut_short);
            let draft = Draft { base: run.base.clone(), work: run.snapshot().clone(), interrupted };
            part.draft = (log.status != RunStatus::Passed).then_some(draft);
            if !interrupted {
                part.judged = Some(run);
            }
        }
        Subject::Goal => {
            progress.goal_attempts_left = progress.goal_attempts_left.saturating_sub(1);
            progress.goal = Some(run);
        }
        _ => progress.baseline = Some(run.checks),
    }
}
