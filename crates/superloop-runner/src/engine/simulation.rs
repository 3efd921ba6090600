//! Runs the real engine and journal through crashes, power cuts, full disks, clock jumps and cancellations,
//! with concerns, vetoes and rebases, all from one seed. `SEEDS=FROM..TO` chooses the seeds.

mod concerns;
mod disk;
mod executor;

use std::collections::HashSet;
use std::panic::catch_unwind;

use superloop_core::{Command, Contract, Journal, Outcome, Terms, expand};
use superloop_protocol::{
    Event, EventKind, Grant, History, Id, Invocation, Name, Observation, Origin, Outline, OutlinePart, Rebase,
    RebaseConflict, Seat, Spent, State,
};

use self::concerns::{ACCEPTOR, Answer, OVERRULER, assert_acceptance_is_free, awaits_acceptance};
use self::disk::{Machine, Mishap};
use self::executor::{Dice, Truth, snapshot};
use super::event_loop::{Call, Engine, StartMode};
use crate::error::Result;

type Opened = Journal<Machine, Machine>;

struct World {
    machine: Machine,
    truth: Truth,
    /// The events that listeners received, except transient ones.
    told: Vec<Event>,
    /// The spend after the last of those events.
    spent: Spent,
    /// An acceptance whose invocation has crashed, with the number of events that the user had seen. They may well
    /// type it again, unless a power cut has taken away the question.
    unconfirmed: Option<(Grant, usize)>,
}

impl World {
    fn new(seed: u64) -> Self {
        let machine = Machine::default();
        machine.dice.borrow_mut().seed(seed);
        machine.millis.set(1_800_000_000_000);
        let (origin, generation) = (Origin::new(snapshot(0), "", true), "00000000-0000-4000-8000-000000000000");
        Journal::create(machine.clone(), machine.clone(), contract(&machine), generation, origin).unwrap();
        let mut truth = Truth::default();
        truth.doubts.are_raised = machine.one_in(2);
        Self { machine, truth, told: Vec::new(), spent: Spent::default(), unconfirmed: None }
    }

    fn live(mut self) {
        let mut journal = self.reach_a_stop(self.recover(), 6, 60);
        for _ in 0..3 {
            if journal.state().is_completed() && self.machine.one_in(6) {
                self.rebase(&mut journal);
            } else if !awaits_acceptance(&journal) && journal.report(false).vetoes.is_empty() {
                return;
            }
            // These take few writes, so the faults come sooner.
            journal = self.reach_a_stop(journal, 2, 12);
        }
    }

    /// Invokes the loop with a fault each time, and then once without.
    fn reach_a_stop(&mut self, mut journal: Opened, most_faults: u64, most_writes: u64) -> Opened {
        for _ in 0..=self.machine.roll(0..most_faults) {
            let mishap = [Mishap::Kill, Mishap::PowerCut, Mishap::Full(self.machine.roll(0..4) as u32)];
            let writes = self.machine.roll(0..most_writes) as u32;
            self.machine.fuse.set(Some((writes, mishap[self.machine.roll(0..3) as usize])));
            let result = self.invoke(journal, true);
            self.machine.fuse.set(None);
            assert!(self.machine.was_struck.take() || result.is_ok(), "it failed for no reason: {result:?}");
            self.machine.is_dead.set(false);
            journal = self.recover();
        }
        let outcome = self.invoke(journal, false).expect("nothing goes wrong in the last invocation");
        assert!(matches!(outcome, Outcome::Proven | Outcome::NotProven | Outcome::NeedsHuman), "it ends as {outcome}");
        let journal = self.recover();
        assert!(
            outcome != Outcome::Proven || (journal.progress().open.is_empty() && self.truth.handed_over.len() == 1)
        );
        journal
    }

    fn rebase(&mut self, journal: &mut Opened) {
        let mut origin = journal.progress().origin.clone();
        origin.start = self.truth.new_snapshot(&self.machine);
        let head = self.truth.new_snapshot(&self.machine);
        let work = self.machine.one_in(3).then(|| self.truth.new_snapshot(&self.machine));
        let conflict = work.map(|work| RebaseConflict { work, files: vec!["file".into()], message: "Work".into() });
        let replaces = journal.progress().head.commit.clone();
        let rebase = Rebase { origin, head, replaces, conflict, actor: "user".into() };
        journal.submit(Command::Rebase(Box::new(rebase))).expect("a proven loop can be rebased");
        self.truth.handed_over.clear();
    }

    /// Chooses how an invocation starts, and in whose name: as `loopd` would or, occasionally, as a user would.
    fn choose_start(&mut self, journal: &Opened) -> (StartMode, &'static str) {
        let events = journal.events().len();
        let repeated = self.unconfirmed.take().filter(|(_, seen)| *seen <= events && self.machine.one_in(2));
        let is_user = self.machine.one_in(4) || (awaits_acceptance(journal) && !self.machine.one_in(4));
        let mut grant = Grant::default();
        grant.approves_plan = true;
        let answer = match repeated {
            Some((grant, _)) => Some(Answer::Accept(grant)),
            None if is_user => self.truth.doubts.answer(journal, &self.machine),
            None => return (StartMode::Start(grant), "user"),
        };
        match answer {
            Some(Answer::Accept(grant)) => {
                self.unconfirmed = Some((grant.clone(), events));
                (StartMode::Revive(grant), ACCEPTOR)
            }
            Some(Answer::Overrule(grant, tree)) => {
                self.truth.approved.insert(tree);
                (StartMode::Revive(grant), OVERRULER)
            }
            Some(Answer::SendBack(grant)) => (StartMode::Revive(grant), "user"),
            None => (StartMode::Revive(grant), "user"),
        }
    }

    fn invoke(&mut self, mut journal: Opened, is_stormy: bool) -> Result<Outcome> {
        let seats = |role| ["first", "spare"].map(|agent| Seat::new(role, agent));
        let mut invocation = Invocation::new(journal.contract().roles().into_iter().flat_map(seats).collect());
        invocation.jobs = self.machine.roll(1..5);
        let (start_mode, actor) = self.choose_start(&journal);
        let overruled = match &start_mode {
            StartMode::Revive(grant) if actor == OVERRULER => grant.accepts_risk.clone(),
            _ => None,
        };
        let call = Call { start_mode, actor: actor.into(), invocation, warnings: Vec::new() };
        let listener = Box::new(|event: &Event, state: &State| {
            use Observation::{Activity, CheckStarted};
            if !matches!(event.kind, EventKind::Observed { observation: Activity { .. } | CheckStarted { .. }, .. }) {
                self.told.push(event.clone());
                self.spent = state.execution.as_ref().unwrap().spent.clone();
            }
        });
        let mut dice = Dice::new(&self.machine, &mut self.truth, is_stormy);
        let result = Engine::new(&mut journal, &mut dice, listener, History::Full).run(call);
        if let (Ok(_), Some(tree)) = (&result, overruled) {
            let is_overruled = journal.progress().vetoes.iter().any(|veto| veto.tree == tree && veto.is_overruled);
            assert!(is_overruled, "a veto outlasts its overruling");
        }
        if result.is_ok() {
            self.unconfirmed = None;
        }
        result.map(|report| report.outcome)
    }

    /// Opens the loop and compares it with what really happened.
    fn recover(&self) -> Opened {
        let journal = Journal::open(self.machine.clone(), self.machine.clone()).expect("the loop opens");
        let (contract, state, progress, truth) = (journal.contract(), journal.state(), journal.progress(), &self.truth);
        for event in &self.told {
            assert_eq!(journal.events().get(event.sequence as usize - 1), Some(event), "an event is lost");
        }
        let runs: HashSet<_> = state.ledger().iter().map(|entry| entry.run_id.as_str()).collect();
        let plans = journal.events().iter().filter(|event| matches!(event.kind, EventKind::Planned { .. })).count();
        assert_eq!(runs.len(), state.ledger().len(), "a run is doubled");
        assert_eq!((runs.len() + plans + progress.open.len()) as u64, progress.runs, "a run is lost");

        let attempts: u64 = progress.parts.values().map(|part| part.attempts).sum();
        let before = &self.spent;
        assert!(attempts >= truth.attempts, "an attempt is refunded");
        assert!(progress.spent.usd >= truth.usd.max(before.usd), "money is refunded");
        assert!(progress.spent.time_ms >= before.time_ms, "time is refunded");
        let grants = journal.events().iter().filter(|event| matches!(event.kind, EventKind::Granted(_))).count() as u64;
        // A first conflict costs no attempt.
        assert!(attempts <= contract.parts().len() as u64 * (3 * (grants + 1) + 1), "attempts are not bounded");

        if state.is_completed() {
            let tree = &progress.head.tree;
            let has_passed = |check: &String| truth.passed.contains(&(check.clone(), tree.clone()));
            assert!(contract.checks().into_iter().all(has_passed), "it is proven without evidence");
            assert!(!contract.is_reviewed() || truth.approved.contains(tree), "it is proven without a review");
            truth.doubts.assert_accepted(tree);
        }
        assert_acceptance_is_free(journal.events());
        assert!(truth.handed_over.iter().all(|commit| state.is_completed() && *commit == progress.head.commit));
        journal
    }
}

fn contract(machine: &Machine) -> Contract {
    let (mut outline, mut terms) = (Outline::new("Reach the goal"), Terms::new(Name::new("job")));
    outline.verify.push("check goal".into());
    for i in 0..machine.roll(0..5) {
        let mut part = OutlinePart::new(format!("p{i}"), "Do the work");
        part.after = (0..i).filter(|_| machine.one_in(3)).map(|j| Id::new(format!("p{j}"))).collect();
        part.verify.push(format!("check p{i}"));
        outline.parts.push(part);
    }
    (terms.is_planned, terms.is_reviewed) = (machine.one_in(8), machine.one_in(3));
    terms.limits.max_usd = machine.one_in(3).then(|| machine.roll(1..15) as f64);
    terms.limits.max_time_ms = machine.one_in(6).then(|| machine.roll(1..600_000));
    expand(&outline, &terms).unwrap()
}

#[test]
fn no_fault_loses_a_run_refunds_a_budget_or_proves_without_evidence() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..150".into());
    let (from, to) = seeds.split_once("..").expect("SEEDS is FROM..TO");
    let seeds = from.parse().unwrap()..to.parse::<u64>().unwrap();
    let failed: Vec<_> = seeds.filter(|&seed| catch_unwind(|| World::new(seed).live()).is_err()).collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}

#[test]
fn a_veto_that_is_overruled_during_an_interrupted_run_does_not_come_back() {
    World::new(163_633).live();
}

#[test]
fn a_disk_that_only_claims_to_sync_is_found_out() {
    let loses_an_event = |seed| {
        let outcome = catch_unwind(|| {
            let world = World::new(seed);
            world.machine.lies.set(true);
            world.live();
        });
        outcome.is_err_and(|panic| panic.downcast_ref::<String>().is_some_and(|text| text.contains("an event is lost")))
    };
    assert!((0..50).any(loses_an_event));
}
