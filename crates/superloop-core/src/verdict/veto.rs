//! A veto stands until the work changes or a human overrules it. An evaluator is never asked twice about the same work,
//! since a model that is asked often enough will agree.

use superloop_protocol::{Id, ObjectId, Opinion, Progress, RunProgress, Subject, Veto};

use super::review::{opinion, opinion_in};
use crate::contract::document::Contract;

/// The tree that a run's evaluator reads, which is the worker's own even after a merge.
fn reviewed_tree(run: &RunProgress) -> &ObjectId {
    &run.unmerged.as_ref().unwrap_or(run.snapshot()).tree
}

fn is_about(veto: &Veto, run: &RunProgress) -> bool {
    let conjectures = run.case.as_ref().map(|case| &case.conjectures);
    veto.subject == run.subject && veto.tree == *reviewed_tree(run) && veto.conjectures.as_ref() == conjectures
}

/// Stores a finished run's veto, replacing any earlier verdict on the same work.
pub(crate) fn record(contract: &Contract, vetoes: &mut Vec<Veto>, run: &RunProgress) {
    let Some(review) = opinion(contract, run).ok().filter(|review| !review.is_overruled) else { return };
    vetoes.retain(|veto| veto.is_overruled || !is_about(veto, run));
    // A human may have overruled it while this run was interrupted.
    let is_overruled = vetoes.iter().any(|veto| is_about(veto, run) && veto.review == *review.turn);
    if review.opinion == Opinion::Fail && !is_overruled {
        vetoes.push(Veto {
            subject: run.subject.clone(),
            tree: reviewed_tree(run).clone(),
            conjectures: run.case.as_ref().map(|case| case.conjectures.clone()),
            approvals: run.approvals.clone(),
            review: review.turn.clone(),
            is_overruled: false,
        });
    }
}

/// Reuses an earlier veto of the same work as this run's review. Returns whether there was one.
pub(crate) fn recall(vetoes: &[Veto], run: &mut RunProgress) -> bool {
    let overruled = vetoes.iter().filter(|veto| veto.is_overruled && veto.tree == *reviewed_tree(run));
    run.overruled = overruled.map(|veto| veto.review.clone()).collect();
    let Some(veto) = vetoes.iter().rfind(|veto| is_about(veto, run)) else { return false };
    run.approvals = veto.approvals.clone();
    run.review = Some(veto.review.clone());
    true
}

/// The tree that the next run on this subject would start from, unless it has to be merged first.
fn present_tree<'a>(progress: &'a Progress, subject: &Subject) -> Option<&'a ObjectId> {
    let Subject::Part(id) = subject else { return Some(&progress.head.tree) };
    match &progress.parts.get(id)?.draft {
        Some(draft) => (draft.base == progress.head).then_some(&draft.work.tree),
        None => Some(&progress.head.tree),
    }
}

/// Returns the vetoes that block the current work, each with its critique.
pub(crate) fn standing<'a>(contract: &Contract, progress: &'a Progress) -> Vec<(&'a Veto, String)> {
    let is_present = |veto: &&Veto| !veto.is_overruled && present_tree(progress, &veto.subject) == Some(&veto.tree);
    let explained = |veto: &'a Veto| Some((veto, opinion_in(contract, &veto.subject, &veto.review).ok()?.critique()));
    progress.vetoes.iter().filter(is_present).filter_map(explained).collect()
}

/// Overrules any veto of this tree. Returns whether there was one.
pub(crate) fn overrule(vetoes: &mut [Veto], tree: &ObjectId) -> bool {
    let standing: Vec<_> = vetoes.iter_mut().filter(|veto| veto.tree == *tree && !veto.is_overruled).collect();
    let has_any = !standing.is_empty();
    standing.into_iter().for_each(|veto| veto.is_overruled = true);
    has_any
}

/// Makes a Part's new run resubmit its work unchanged, once, if the veto of that work was overruled.
pub(crate) fn resubmit(progress: &Progress, part: &Id, run: &mut RunProgress) {
    let Some(tree) = present_tree(progress, &run.subject) else { return };
    let is_overruled = |veto: &Veto| {
        veto.is_overruled && veto.tree == *tree && (veto.subject == run.subject || veto.subject == Subject::Goal)
    };
    let last = progress.parts.get(part).and_then(|part| part.judged.as_ref());
    if let Some(last) = last.filter(|last| !last.is_resubmitted && progress.vetoes.iter().any(is_overruled)) {
        run.work = last.work.clone();
        run.given = Some(tree.clone());
        run.is_resubmitted = true;
    }
}
