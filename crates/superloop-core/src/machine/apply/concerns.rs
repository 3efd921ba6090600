//! What events settle about concerns: the disputes of workers, and the rulings of evaluators and humans.

use superloop_protocol::{Acceptance, CheckResult, Grant, Opinion, Progress, RunProgress, Subject};

use crate::base::text::keep_newest;
use crate::contract::document::{Contract, commands_of};
use crate::verdict::review::opinion;
use crate::verdict::risk::open_risks;
use crate::verdict::rulings::{accepted_by, accepted_in, rejections};
use crate::verdict::run_gate::gate_state;
use crate::verdict::veto;

const MAX_DISPUTES: usize = 100;

/// Gives a new run the failures that its own are compared with: those at the start, and those of the last attempt.
pub(super) fn open(contract: &Contract, progress: &Progress, run: &mut RunProgress) {
    let commands = commands_of(contract, &run.subject);
    let is_own = |check: &&CheckResult| check.has_failed() && (check.hidden || commands.contains(&&check.command));
    let earlier: Vec<_> = match &run.subject {
        Subject::Part(id) => {
            run.baseline = progress.baseline.iter().flatten().filter(is_own).cloned().collect();
            run.baseline.iter_mut().for_each(|check| check.rewrites.clear());
            progress.parts.get(id).iter().flat_map(|part| &part.judged).collect()
        }
        Subject::Goal => progress.parts.values().flat_map(|part| &part.judged).chain(&progress.goal).collect(),
        _ => Vec::new(),
    };
    let checks = earlier.into_iter().flat_map(|run| &run.checks).filter(is_own);
    run.earlier = checks.filter(|check| check.variant.is_none() && check.tests.is_some()).cloned().collect();
}

/// Takes what the turn that has just ended says about concerns.
pub(super) fn hear(contract: &Contract, run: &mut RunProgress) {
    for dispute in run.work.iter().flat_map(|turn| turn.work()).flat_map(|reply| &reply.disputes) {
        if !run.positions.disputes.contains(dispute) {
            run.positions.disputes.push(dispute.clone());
        }
    }
    keep_newest(&mut run.positions.disputes, MAX_DISPUTES);
    if let Some(review) = opinion(contract, run).ok().filter(|review| review.opinion == Opinion::Pass) {
        let accepted = accepted_in(review.turn, &gate_state(contract, run).concerns());
        run.positions.accepted.extend(accepted);
    }
}

/// Keeps a finished run's disputes and, unless another evaluator has vetoed it, its acceptances.
pub(super) fn close(contract: &Contract, progress: &mut Progress, run: &RunProgress) {
    let positions = &mut progress.positions;
    let new: Vec<_> = run.positions.disputes.iter().filter(|it| !positions.disputes.contains(it)).cloned().collect();
    positions.disputes.extend(new);
    keep_newest(&mut positions.disputes, MAX_DISPUTES);
    if opinion(contract, run).is_ok_and(|review| review.opinion == Opinion::Pass) {
        positions.accepted.extend(run.positions.accepted.clone());
    }
}

pub(super) fn grant(contract: &Contract, progress: &mut Progress, grant: &Grant) {
    let Grant { accepts_risk, rulings, known_failures, actor, reason, .. } = grant;
    let waiting = open_risks(contract, progress);
    let acceptance = || Acceptance::new(actor, reason.clone());
    progress.guidance.extend(rejections(rulings, &waiting));
    progress.positions.accepted.extend(accepted_by(actor, rulings, waiting.iter()));
    progress.positions.known_failures.extend_from_slice(known_failures);
    for run in &mut progress.open {
        run.positions.known_failures.extend_from_slice(known_failures);
    }

    let Some(tree) = accepts_risk else { return };
    let vetoes = progress.vetoes.iter().filter(|veto| veto.tree == *tree && !veto.is_overruled);
    let rejected =
        vetoes.flat_map(|veto| veto.review.review()).flat_map(|reply| &reply.rulings).filter(|it| !it.accept);
    progress.positions.accepted.extend(rejected.map(|ruling| (ruling.id.clone(), acceptance())));
    // Overruling a veto does not accept a concern that the human has not been shown yet.
    if !veto::overrule(&mut progress.vetoes, tree) {
        progress.accepted_risk = Some(tree.clone());
        progress.positions.accepted.extend(waiting.into_iter().map(|concern| (concern.id, acceptance())));
    }
}
