//! What is doubtful about each simulated tree, and what evaluators and a human really said about it.

use std::collections::{HashMap, HashSet};

use superloop_core::Journal;
use superloop_protocol::{
    Concern, ConcernKind, ConcernRuling, Event, EventKind, Grant, Impact, ImpactLevel, Inspection, ObjectId,
    Observation, Opinion, StopCause, Subject, Suspect, Turn, Verdict,
};

use super::disk::Machine;

/// The actor of a grant that accepts every open concern.
pub(super) const ACCEPTOR: &str = "acceptor";
/// The actor of a grant that overrules a veto.
pub(super) const OVERRULER: &str = "overruler";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Doubt {
    /// An unfinished function, which an evaluator may accept. Several trees can have the same one.
    Placeholder(String),
    /// A critical impact, which only a human may accept, and only for this tree.
    Impact(ObjectId),
}

#[derive(Default)]
pub(super) struct Doubts {
    /// Whether this seed's trees have any.
    pub(super) are_raised: bool,
    of_tree: HashMap<ObjectId, Vec<Doubt>>,
    by_id: HashMap<String, Doubt>,
    /// Those that someone who is entitled to has accepted.
    accepted: HashSet<Doubt>,
    /// Those that each tree's veto ruled on. Overruling the veto accepts them.
    vetoed: HashMap<ObjectId, Vec<Doubt>>,
}

/// What a human says to a loop that waits.
#[derive(Clone)]
pub(super) enum Answer {
    Accept(Grant),
    SendBack(Grant),
    /// It is about this tree's veto.
    Overrule(Grant, ObjectId),
}

impl Doubts {
    pub(super) fn add_tree(&mut self, tree: &ObjectId, machine: &Machine) {
        if !self.are_raised {
            return;
        }
        let mut doubts: Vec<_> = ["a", "b", "c"].map(|name| Doubt::Placeholder(name.into())).into();
        doubts.push(Doubt::Impact(tree.clone()));
        doubts.retain(|_| machine.one_in(3));
        self.of_tree.insert(tree.clone(), doubts);
    }

    pub(super) fn inspect(&self, tree: &ObjectId, subject: &Subject) -> Inspection {
        let mut inspection = Inspection::new(tree.clone());
        for doubt in self.of_tree.get(tree).into_iter().flatten() {
            match doubt {
                Doubt::Placeholder(name) => inspection.suspects.push(Suspect {
                    kind: ConcernKind::Placeholder,
                    message: name.clone(),
                    file: "app.py".into(),
                    line: 1,
                    code: "pass".into(),
                }),
                Doubt::Impact(_) if *subject == Subject::Goal => {
                    let mut impact = Impact::default();
                    impact.level = ImpactLevel::Critical;
                    inspection.impact = Some(impact);
                }
                Doubt::Impact(_) => {}
            }
        }
        inspection
    }

    fn learn(&mut self, concern: &Concern, tree: &ObjectId) -> Doubt {
        let doubt = match concern.kind {
            ConcernKind::Impact => Doubt::Impact(tree.clone()),
            _ => Doubt::Placeholder(concern.message.clone()),
        };
        self.by_id.insert(concern.id.clone(), doubt.clone());
        doubt
    }

    /// An evaluator accepts, rejects or overlooks each concern, even one that is not for it to decide.
    pub(super) fn rule(&mut self, concerns: &[Concern], tree: &ObjectId, machine: &Machine) -> Vec<ConcernRuling> {
        let mut rulings = Vec::new();
        for concern in concerns.iter().filter(|concern| concern.is_open()) {
            self.learn(concern, tree);
            match machine.roll(0..6) {
                0 => rulings.push(ConcernRuling::reject(&concern.id, "The goal does not say so")),
                1 | 2 => {}
                _ => rulings.push(ConcernRuling::accept(&concern.id, "The goal says so")),
            }
        }
        rulings
    }

    /// Takes an evaluator's turn on this tree.
    pub(super) fn hear(&mut self, turn: &Turn, tree: &ObjectId) {
        let Some(review) = turn.review() else { return };
        let counts =
            |ruling: &&ConcernRuling| !ruling.accept || matches!(self.by_id[&ruling.id], Doubt::Placeholder(_));
        let ruled = review.rulings.iter().filter(counts).map(|ruling| self.by_id[&ruling.id].clone());
        if is_veto(turn) {
            self.vetoed.entry(tree.clone()).or_default().extend(ruled);
        } else {
            self.accepted.extend(ruled);
        }
    }

    /// Reads the report as a human would, and answers any concerns or veto that the loop waits on.
    pub(super) fn answer(&mut self, journal: &Journal<Machine, Machine>, machine: &Machine) -> Option<Answer> {
        let mut grant = Grant::default();
        let report = journal.report(false);
        if !awaits_acceptance(journal) {
            let tree = report.vetoes.first().filter(|_| machine.one_in(2))?.tree.clone();
            self.accepted.extend(self.vetoed.get(&tree).into_iter().flatten().cloned());
            grant.accepts_risk = Some(tree.clone());
            return Some(Answer::Overrule(grant, tree));
        }

        let accepts_all = !machine.one_in(3);
        for concern in report.concerns.iter().filter(|concern| concern.is_open()) {
            let doubt = self.learn(concern, &report.tree);
            if accepts_all || machine.one_in(3) {
                self.accepted.insert(doubt);
                grant.rulings.push(ConcernRuling::accept(&concern.id, "I meant that"));
            } else if machine.one_in(2) {
                grant.rulings.push(ConcernRuling::reject(&concern.id, "I did not mean that"));
            }
        }
        if accepts_all && machine.one_in(2) {
            grant.rulings.clear();
            grant.accepts_risk = Some(report.tree);
        }
        Some(if accepts_all { Answer::Accept(grant) } else { Answer::SendBack(grant) })
    }

    pub(super) fn assert_accepted(&self, tree: &ObjectId) {
        for doubt in self.of_tree.get(tree).into_iter().flatten() {
            assert!(self.accepted.contains(doubt), "it is proven, and nobody who may has accepted {doubt:?}");
        }
    }
}

pub(super) fn awaits_acceptance(journal: &Journal<Machine, Machine>) -> bool {
    journal.plan().obstacles.iter().any(|stop| stop.cause == StopCause::NeedsAcceptance)
}

pub(super) fn is_veto(turn: &Turn) -> bool {
    turn.review().is_some_and(|it| it.verdict != Opinion::Pass || it.rulings.iter().any(|ruling| !ruling.accept))
}

/// Once a human has accepted every concern, no agent or check starts and nobody is asked again, until a rebase.
pub(super) fn assert_acceptance_is_free(events: &[Event]) {
    let mut is_accepted = false;
    for event in events {
        match &event.kind {
            EventKind::Granted(grant) if grant.actor == ACCEPTOR => is_accepted = true,
            EventKind::Rebased(_) => is_accepted = false,
            EventKind::Observed { observation, .. } => match observation {
                Observation::TurnStarted { seat, .. } => assert!(!is_accepted, "accepting costs a {} turn", seat.role),
                Observation::CheckEnded(_) => assert!(!is_accepted, "what was accepted is checked again"),
                _ => {}
            },
            EventKind::RunRecorded(recorded) if is_accepted => {
                let verdict = recorded.log.goal_evaluation.as_ref().map(|goal| goal.verdict);
                assert_ne!(verdict, Some(Verdict::NeedsHuman), "a human is asked twice");
            }
            _ => {}
        }
    }
}
