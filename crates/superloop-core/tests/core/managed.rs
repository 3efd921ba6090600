//! Managed loops under scripted workers, checks and crashes.

use proptest::prelude::*;
use superloop_core::*;
use superloop_protocol::*;

use crate::fragile::Fragile;
use crate::{GENERATION, dag, seeded};

fn epoch() -> Timestamp {
    Timestamp::from_millis(0)
}

pub(crate) fn snapshot(number: u64) -> Snapshot {
    let id = ObjectId::new(format!("{number:040}"));
    Snapshot { commit: id.clone(), tree: id }
}

fn invocation(jobs: u64) -> Command {
    let mut invocation = Invocation::new(vec![Seat::new(Role::Worker, "a braggart")]);
    invocation.jobs = jobs;
    Command::Invoke(invocation)
}

type FragileJournal = Journal<Fragile, fn() -> Timestamp>;

struct Engine {
    store: Fragile,
    journal: FragileJournal,
    /// Workers that really ran.
    paid: u64,
    starts_green: bool,
}

impl Engine {
    fn new(contract: Contract) -> Self {
        let (store, origin) = (Fragile::default(), Origin::new(snapshot(0), "", true));
        let mut journal = Journal::create(store.clone(), epoch as _, contract, GENERATION, origin).unwrap();
        journal.submit(invocation(1)).unwrap();
        Self { store, journal, paid: 0, starts_green: false }
    }

    fn reopened(&self) -> Result<FragileJournal, JournalError> {
        Journal::open(self.store.clone(), epoch as _)
    }

    fn keep(&self, run: &RunId, name: &str) -> (String, Digest) {
        self.store.files.write(&run_file(run, name), b"text").unwrap();
        (run_file(run, name), Digest::of_bytes(b"text"))
    }

    /// Takes the planned step, in which a check `passes` or not. The worker always claims success.
    fn step(&mut self, passes: bool) -> Result<(), JournalError> {
        self.take(self.journal.plan().step, passes)
    }

    /// A merge that does not pass conflicts.
    fn take(&mut self, step: Step, passes: bool) -> Result<(), JournalError> {
        let command = match step {
            Step::Start(subject) => Command::Start(subject),
            Step::Do(run, Task::Play(Launch { seat, .. })) => {
                let started = Observation::TurnStarted { seat: seat.clone(), tree: snapshot(self.paid).tree };
                self.journal.submit(Command::Observe(run.clone(), started))?;
                self.paid += 1;
                let mut turn = Turn::new(seat, Exit::SUCCESS);
                (turn.reply, turn.usd) = (Some(Reply::Worker(WorkerReply::done("All checks pass"))), Some(1.0));
                Command::Observe(run, Observation::TurnEnded(Box::new(turn)))
            }
            Step::Do(run, Task::Capture(part)) => {
                let (reference, sha256) = self.keep(&run, "patch");
                let patch = Artifact { id: format!("{part}-patch"), reference, sha256 };
                Command::Observe(
                    run,
                    Observation::Captured(Capture::new(snapshot(self.journal.progress().sequence), vec![patch])),
                )
            }
            Step::Do(run, Task::Merge(onto)) => {
                let progress = self.journal.progress();
                let mut capture = progress.open_run(&run).unwrap().capture.clone().unwrap();
                capture.snapshot = snapshot(1000 + progress.sequence);
                capture.conflicts = Vec::from_iter((!passes).then(|| "file".into()));
                Command::Observe(run, Observation::Merged { onto, capture })
            }
            Step::Do(run, Task::Inspect) => {
                let tree = self.journal.progress().open_run(&run).unwrap().snapshot().tree.clone();
                Command::Observe(run, Observation::Inspected(Inspection::new(tree)))
            }
            Step::Do(run, Task::Check(check, _)) => {
                let passes = passes && (self.starts_green || self.paid > 0);
                let (log, sha256) = self.keep(&run, "check.log");
                let result = check.result(Exit::Code((!passes).into()), log, sha256);
                Command::Observe(run, Observation::CheckEnded(Box::new(result)))
            }
            Step::Record(run) => return self.journal.record(&run).map(drop),
            Step::HandOver => Command::HandOver(Handover { branch: None, signer: None }),
            Step::Stop(stop) => Command::Stop(stop),
            other => panic!("{other:?}"),
        };
        self.journal.submit(command).map(drop)
    }

    fn advance_until(&mut self, wanted: impl Fn(&Step) -> bool) -> Step {
        while !wanted(&self.journal.plan().step) {
            self.step(true).unwrap();
        }
        self.journal.plan().step
    }

    fn assert_invariants(&self) {
        let (contract, state) = (self.journal.contract(), self.journal.state());
        let has_passed = |id: &Id| state.item(id.as_str()).unwrap().status == ItemStatus::Passed;
        for part in contract.parts().iter().filter(|part| has_passed(&part.id)) {
            assert!(part.depends_on.iter().all(has_passed), "{} passed before its dependencies", part.id);
        }
        assert!(self.journal.report(false).iterations >= self.paid, "an attempt was not charged");
        if !state.is_completed() {
            return;
        }
        assert!(contract.parts().iter().all(|part| has_passed(&part.id)));
        for command in contract.checks() {
            let last = self.journal.events().iter().rev().find_map(|event| match &event.kind {
                EventKind::Observed { observation: Observation::CheckEnded(check), .. } => {
                    Some(check).filter(|check| check.command == *command)
                }
                _ => None,
            });
            assert!(last.is_some_and(|check| check.passed() && check.tree == self.journal.progress().head.tree));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..seeded() })]

    #[test]
    fn any_history_ends_and_is_proven_only_by_checks_on_the_final_tree(
        masks in prop::collection::vec(any::<u8>(), 1..5),
        checks in prop::collection::vec(prop::bool::weighted(0.75), 40),
        starts_green: bool,
    ) {
        let mut engine = Engine { starts_green, ..Engine::new(dag(&masks)) };
        for passes in checks.into_iter().cycle().take(1000) {
            engine.step(passes).unwrap();
            engine.assert_invariants();
            if engine.journal.progress().stop.is_some() {
                break;
            }
        }
        prop_assert!(engine.paid <= 3 * masks.len() as u64);
        let was_green = engine.journal.progress().baseline.iter().flatten().all(CheckResult::passed);
        match engine.journal.report(false).outcome {
            Outcome::Proven => prop_assert!(engine.journal.state().is_completed() && !was_green),
            Outcome::NeedsHuman => prop_assert!(was_green),
            other => prop_assert!(other == Outcome::NotProven && !engine.journal.state().is_completed()),
        }
        let replayed = engine.reopened().unwrap();
        prop_assert_eq!(replayed.state(), engine.journal.state());
    }

    #[test]
    fn in_any_order_of_steps_a_part_is_accepted_only_on_the_integration_commit(
        masks in prop::collection::vec(prop_oneof![Just(0u8), any::<u8>()], 2..6),
        jobs in 2..5u64,
        choices in prop::collection::vec((any::<prop::sample::Index>(), prop::bool::weighted(0.8)), 97),
    ) {
        let mut engine = Engine::new(dag(&masks));
        engine.journal.submit(invocation(jobs)).unwrap();
        for (choice, passes) in choices.into_iter().cycle().take(3000) {
            let (plan, before) = (engine.journal.plan(), engine.journal.progress().clone());
            let step = if plan.steps.is_empty() { plan.step } else { choice.get(&plan.steps).clone() };
            engine.take(step.clone(), passes).unwrap();
            let progress = engine.journal.progress();
            if let (Step::Record(run), true) = (&step, progress.head != before.head) {
                let run = before.open_run(run).unwrap();
                prop_assert!(run.base == before.head && !run.checks.is_empty());
                prop_assert!(run.checks.iter().all(|check| check.passed() && check.tree == progress.head.tree));
            }
            prop_assert!(progress.open.len() as u64 <= jobs);
            if progress.stop.is_some() {
                break;
            }
        }
        let progress = engine.journal.progress();
        prop_assert!(progress.open.is_empty() && progress.stop.as_ref().is_some_and(|stop| stop.cause != StopCause::Error));
        prop_assert!(engine.paid <= 4 * masks.len() as u64);
    }
}

#[test]
fn a_crash_at_any_write_loses_no_run_and_refunds_no_attempt() {
    for writes in 0.. {
        let mut engine = Engine::new(dag(&[0, 1]));
        engine.store.writes_left.set(Some(writes));
        while engine.journal.progress().stop.is_none() {
            if engine.step(true).is_err() {
                let recorded = engine.journal.state().ledger().to_vec();
                engine.journal = engine.reopened().unwrap();
                assert_eq!(engine.journal.state().ledger(), recorded);
                engine.journal.submit(invocation(1)).unwrap();
            }
            engine.assert_invariants();
        }
        assert_eq!(engine.reopened().unwrap().report(false).outcome, Outcome::Proven, "crash at write {writes}");
        if engine.store.writes_left.get().is_some() {
            return assert!(writes > 30);
        }
    }
}

#[test]
fn a_check_of_another_tree_is_refused_and_changes_nothing() {
    let mut engine = Engine::new(dag(&[0]));
    let Step::Do(run, Task::Check(check, _)) = engine.advance_until(|step| matches!(step, Step::Do(..))) else {
        panic!("the baseline's checks come first")
    };
    let (before, (log, sha256)) = (engine.journal.state().clone(), engine.keep(&run, "check.log"));
    let elsewhere = CheckResult::new(check.name, snapshot(9).tree, Exit::SUCCESS, log, sha256);
    let refused =
        engine.journal.submit(Command::Observe(run, Observation::CheckEnded(Box::new(elsewhere)))).unwrap_err();
    assert!(refused.to_string().contains("says nothing of tree"));
    assert_eq!((engine.journal.state(), engine.reopened().unwrap().state()), (&before, &before));
}

#[test]
fn success_cannot_be_claimed() {
    let is_judging_a_part = |step: &Step| matches!(step, Step::Record(run) if run.as_str() == "0001-p0");
    let mut honest = Engine::new(dag(&[0]));
    honest.advance_until(is_judging_a_part);
    honest.step(true).unwrap();
    let Some(EventKind::RunRecorded(pass)) = honest.journal.events().last().map(|event| &event.kind) else { panic!() };

    // The same run, with every file of the pass in place, but its check failed.
    let mut failing = Engine::new(dag(&[0]));
    while !is_judging_a_part(&failing.journal.plan().step) {
        failing.step(false).unwrap();
    }
    let log = Filed { document: Box::new(Document::new(&pass.log).unwrap()), artifact: "log".into() };
    let (journal, record, mut evidence) =
        (&failing.journal, Command::Record(log, Recorder::Runner), Evidence::default());
    evidence.gather(&honest.store, journal.state(), &record);
    for (claim, why) in [
        (record, "differs"),
        (Command::HandOver(Handover { branch: None, signer: None }), "no proven work"),
        (Command::Stop(Stop { cause: StopCause::Proven, reason: "trust me".into() }), "not been proven"),
        (Command::Start(Subject::Goal), "does not call for"),
    ] {
        let refusal = admit(journal.contract(), journal.state(), claim, &evidence, &epoch()).unwrap_err();
        assert!(refusal.to_string().contains(why), "{refusal}");
    }
}

#[test]
fn a_log_from_the_future_or_with_a_gap_is_refused() {
    for (from, to, why) in
        [(r#""format":"#, r#""format":9"#, "upgrade SuperLoop"), (r#""sequence":2"#, r#""sequence":3"#, "line 2")]
    {
        let mut engine = Engine::new(dag(&[0]));
        engine.step(true).unwrap();
        let events = String::from_utf8(engine.store.read("events.jsonl").unwrap()).unwrap();
        engine.store.write("events.jsonl", events.replace(from, to).as_bytes()).unwrap();
        assert!(engine.reopened().is_err_and(|error| error.to_string().contains(why)));
    }
}
