//! Planned and reviewed loops, under agents that are hindered, vetoed, verbose and crashed.

use std::cell::Cell;

use proptest::prelude::*;
use superloop_core::*;
use superloop_protocol::*;

use crate::fragile::Fragile;
use crate::managed::snapshot;
use crate::{GENERATION, seeded};

const CAP: f64 = 12.0;

thread_local!(static NOW: Cell<i64> = const { Cell::new(0) });

fn now() -> Timestamp {
    Timestamp::from_millis(NOW.get())
}

/// How a turn or a check goes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Well,
    Badly,
    Speechless,
    Limited,
}

struct Night {
    store: Fragile,
    journal: Journal<Fragile, fn() -> Timestamp>,
    /// What agents and checks say.
    words: String,
    /// Each turn that is not hindered costs a dollar.
    paid: u64,
    /// The trees that an evaluator has passed.
    passed: Vec<ObjectId>,
}

impl Night {
    fn new(words: String) -> Self {
        let (mut outline, mut terms) = (Outline::new("Reach the goal"), Terms::new(Name::new("job")));
        outline.verify.push("the user's check".into());
        (terms.is_planned, terms.is_reviewed, terms.limits.max_usd) = (true, true, Some(CAP));
        let (store, origin) = (Fragile::default(), Origin::new(snapshot(0), "", true));
        let journal = Journal::create(store.clone(), now as _, expand(&outline, &terms).unwrap(), GENERATION, origin);
        let mut night = Self { store, journal: journal.unwrap(), words, paid: 0, passed: Vec::new() };
        night.invoke();
        let mut grant = Grant::default();
        (grant.approves_plan, grant.actor) = (true, "lead".into());
        night.journal.submit(Command::Grant(grant)).unwrap();
        night
    }

    fn invoke(&mut self) {
        let seats = |role| ["first", "spare"].map(|agent| Seat::new(role, agent));
        let team = [Role::Planner, Role::Worker, Role::Evaluator].into_iter().flat_map(seats).collect();
        self.journal.submit(Command::Invoke(Invocation::new(team))).unwrap();
    }

    fn recover(&mut self) {
        self.journal = Journal::open(self.store.clone(), now as _).unwrap();
        self.invoke();
    }

    fn step(&mut self, fate: Fate) -> Result<(), JournalError> {
        let keep = |run: &RunId, name: &str| {
            self.store.files.write(&run_file(run, name), self.words.as_bytes()).unwrap();
            (run_file(run, name), Digest::of_bytes(self.words.as_bytes()))
        };
        let tree = |run: &RunId| self.journal.progress().open_run(run).unwrap().snapshot().tree.clone();
        let command = match self.journal.plan().step {
            Step::Start(subject) => Command::Start(subject),
            Step::Do(run, Task::Play(launch)) => return self.play(tree(&run), run, launch.seat, fate),
            Step::Do(run, Task::Capture(part)) => {
                let (reference, sha256) = keep(&run, "patch");
                let patch = Artifact { id: format!("{part}-patch"), reference, sha256 };
                Command::Observe(run, Observation::Captured(Capture::new(snapshot(self.paid), vec![patch])))
            }
            Step::Do(run, Task::Inspect) => {
                Command::Observe(run.clone(), Observation::Inspected(Inspection::new(tree(&run))))
            }
            Step::Do(run, Task::Check(check, _)) => {
                let ((log, sha256), exit) = (keep(&run, "check.log"), Exit::Code((fate == Fate::Badly).into()));
                let result = check.result(exit, log, sha256);
                Command::Observe(run, Observation::CheckEnded(Box::new(result)))
            }
            Step::Record(run) => return self.journal.record(&run).map(drop),
            Step::Approve => return self.journal.approve_unseen().map(drop),
            Step::Wait(wait) => {
                assert!(wait.until.millis() > NOW.get());
                self.journal.submit(Command::Wait(wait.clone()))?;
                NOW.set(wait.until.millis());
                return Ok(());
            }
            Step::HandOver => Command::HandOver(Handover { branch: None, signer: None }),
            Step::Stop(stop) => Command::Stop(stop),
            other => panic!("{other:?}"),
        };
        self.journal.submit(command).map(drop)
    }

    fn play(&mut self, tree: ObjectId, run: RunId, seat: Seat, fate: Fate) -> Result<(), JournalError> {
        let (role, progress) = (seat.role, self.journal.progress());
        assert!(progress.spent.usd < CAP, "an agent was launched past the cap");
        assert!(
            progress.backoffs.get(&seat.agent).is_none_or(|rest| rest.until.as_ref().unwrap().millis() <= NOW.get())
        );
        assert_eq!(role == Role::Planner, self.journal.contract().plan_request().is_some());
        let brief = self
            .journal
            .brief(&run, role, History::Full, &[Lesson::new(&self.words, "Reach the goal")])
            .render(&self.words);
        assert!(brief.len() < 58 * 1024, "a brief of {} bytes", brief.len());
        assert!(role != Role::Evaluator || !brief.contains("Trust me"));

        let started = Observation::TurnStarted { seat: seat.clone(), tree: tree.clone() };
        self.journal.submit(Command::Observe(run.clone(), started))?;
        let mut turn = Turn::new(seat, Exit::SUCCESS);
        turn.reply = match (role, fate) {
            (_, Fate::Speechless | Fate::Limited) => None,
            (Role::Planner, _) => Some(Reply::Planner(Box::new(plan(fate)))),
            (Role::Evaluator, Fate::Badly) => Some(Reply::Evaluator(EvaluatorReply::new(Opinion::Fail, &self.words))),
            (Role::Evaluator, _) => {
                self.passed.push(tree);
                Some(Reply::Evaluator(EvaluatorReply::new(Opinion::Pass, "Fine")))
            }
            _ => Some(Reply::Worker(WorkerReply::done(format!("Trust me {}", self.words)))),
        };
        turn.provider_error = (fate == Fate::Limited).then_some(ProviderError::Limit);
        turn.usd = Some(f64::from(turn.provider_error.is_none()));
        self.paid += u64::from(turn.provider_error.is_none());
        self.journal.submit(Command::Observe(run, Observation::TurnEnded(Box::new(turn)))).map(drop)
    }

    fn assert_a_proof_is_earned(&self) {
        let (contract, progress) = (self.journal.contract(), self.journal.progress());
        assert!(contract.checks().iter().any(|check| *check == "the user's check"));
        assert!(!self.journal.state().is_completed() || self.passed.contains(&progress.head.tree));
    }
}

/// Two Parts, which wait for each other if it goes badly.
fn plan(fate: Fate) -> PlannerReply {
    let mut plan = PlannerReply::default();
    plan.outline = Outline::new("Reach it in two steps");
    plan.outline.parts = ["one", "two"].map(|id| OutlinePart::new(id, "Do the work")).into();
    plan.outline.parts[1].after.push(Id::new("one"));
    plan.outline.parts[0].after.extend((fate == Fate::Badly).then(|| Id::new("two")));
    plan
}

fn fate() -> impl proptest::strategy::Strategy<Value = Fate> {
    prop_oneof![6 => Just(Fate::Well), 2 => Just(Fate::Badly), 1 => Just(Fate::Speechless), 3 => Just(Fate::Limited)]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, ..seeded() })]

    #[test]
    fn any_night_ends_within_its_cap_with_small_briefs_and_no_unreviewed_proof(
        fates in prop::collection::vec(fate(), 61),
        line in "(error: |é|\n|\\PC){1,30}",
        size in prop_oneof![Just(100), Just(70_000)],
    ) {
        let mut night = Night::new(line.repeat(size / line.len() + 1));
        for fate in fates.into_iter().cycle().take(1000) {
            night.step(fate).unwrap();
            night.assert_a_proof_is_earned();
            if night.journal.progress().stop.is_some() {
                break;
            }
        }
        let report = night.journal.report(false);
        prop_assert!(report.cause.is_some() && report.iterations <= 6);
        prop_assert_eq!(report.cost_usd, Some(night.paid as f64));
        let replayed = Journal::open(night.store.clone(), now).unwrap();
        prop_assert_eq!(replayed.state(), night.journal.state());
    }
}

#[test]
fn a_crash_at_any_write_of_planning_approval_or_review_is_survived() {
    for writes in 0.. {
        let mut night = Night::new("text".into());
        night.store.writes_left.set(Some(writes));
        while night.journal.progress().stop.is_none() {
            if night.step(Fate::Well).is_err() {
                night.recover();
            }
            night.assert_a_proof_is_earned();
        }
        let report = Journal::open(night.store.clone(), now).unwrap().report(false);
        assert_eq!(report.outcome, Outcome::Proven, "crash at write {writes}");
        assert!(report.cost_usd.is_none_or(|usd| usd == night.paid as f64), "crash at write {writes}");
        if night.store.writes_left.get().is_some() {
            return assert!(writes > 50);
        }
    }
}

#[test]
fn an_outage_after_many_brief_limits_is_waited_out() {
    let mut night = Night::new("text".into());
    night.journal.submit(Command::Invoke(Invocation::new(vec![Seat::new(Role::Planner, "only")]))).unwrap();
    for provider_error in [[ProviderError::Limit; 12].as_slice(), &[ProviderError::Outage]].concat() {
        let (run, seat) = loop {
            match night.journal.plan().step {
                Step::Do(run, Task::Play(launch)) => break (run, launch.seat),
                Step::Stop(stop) => panic!("{stop:?}"),
                _ => night.step(Fate::Well).unwrap(),
            }
        };
        let mut turn = Turn::new(seat.clone(), Exit::Code(1));
        (turn.provider_error, turn.tokens, turn.resets_at) =
            (Some(provider_error), Some(10), Some(now().plus_millis(1000)));
        for seen in [Observation::TurnStarted { seat, tree: snapshot(0).tree }, Observation::TurnEnded(Box::new(turn))]
        {
            night.journal.submit(Command::Observe(run.clone(), seen)).unwrap();
        }
    }
    assert!(night.journal.progress().backoffs["only"].until.is_some());
    assert!(night.journal.progress().last_event_at.since(&night.journal.events()[0].at).as_secs() > 3600);
}
