//! Plain loops under any series of claims, whether or not they are in turn.

use std::cell::Cell;
use std::rc::Rc;

use proptest::prelude::*;
use proptest::strategy::Strategy;
use serde_json::{Value, json};
use superloop_core::internal::*;
use superloop_core::*;
use superloop_protocol::*;

use crate::fragile::Fragile;
use crate::{GENERATION, dag, seeded};

const HOUR: i64 = 3_600_000;

#[derive(Clone, Default)]
struct FakeClock(Rc<Cell<i64>>);

impl Clock for FakeClock {
    fn now(&self) -> Timestamp {
        Timestamp::from_millis(self.0.get())
    }
}

#[derive(Clone, Copy, Debug)]
enum Claim {
    Part(usize, Verdict),
    /// A failure blames this Part.
    Goal(usize, Verdict),
    Reopen(usize),
    Resolve,
    Pause,
    Resume,
}

struct Caller {
    store: Fragile,
    clock: FakeClock,
    journal: PlainJournal<Fragile, FakeClock>,
    logs: u32,
}

impl Caller {
    fn new(masks: &[u8]) -> Self {
        let mut spec = dag(masks).value().clone();
        spec.as_object_mut().unwrap().retain(|key, _| key != "execution" && key != "runner");
        spec["safety"]["budgets"] = json!({ "maxItemsPerRun": 1, "maxDailyRuns": 8, "maxRuntimeMinutes": 60 });
        let contract = Contract::new(Document::from_value(spec).unwrap()).unwrap();
        let (store, clock) = (Fragile::default(), FakeClock::default());
        Self {
            journal: PlainJournal::create(store.clone(), clock.clone(), contract, GENERATION).unwrap(),
            store,
            clock,
            logs: 0,
        }
    }

    fn reopened(&self) -> PlainJournal<Fragile, FakeClock> {
        PlainJournal::open(self.store.clone(), self.clock.clone(), self.journal.contract().clone()).unwrap()
    }

    fn keep(&self, name: &str, content: &Value) -> (String, Digest) {
        let (path, text) = (format!("evidence/{}-{name}.json", self.logs), content.to_string());
        self.store.files.write(&path, text.as_bytes()).unwrap();
        (path, Digest::of_bytes(text.as_bytes()))
    }

    /// Writes the evaluation, which `fields` completes, and returns the log's reference to it.
    fn evaluate(&self, by: &str, verdict: Verdict, mut fields: Value) -> Value {
        let ran = |command| json!({ "type": "check", "summary": "Ran", "command": command, "exitCode": 0 });
        let common = json!({
            "apiVersion": "superloop/v2", "loop": "job", "verdict": verdict, "reasons": [],
            "evaluator": { "identity": by, "contextId": "fresh", "evaluatedAt": self.clock.now() },
            "evidence": self.journal.contract().checks().into_iter().map(ran).collect::<Value>(),
        });
        fields.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
        let (artifact, sha256) = self.keep("evaluation", &fields);
        json!({ "artifact": artifact, "sha256": sha256, "contextId": "fresh" })
    }

    /// A log with flawless evidence.
    fn log(&mut self, claim: Claim) -> Document<RunLog> {
        self.logs += 1;
        let (contract, now) = (self.journal.contract(), self.clock.now());
        let (Claim::Part(i, verdict) | Claim::Goal(i, verdict)) = claim else { panic!("{claim:?} has no log") };
        let id = format!("p{}", i % contract.parts().len());
        let mut log =
            to_value(&RunLog::empty("job", RunId::new(format!("run-{}", self.logs)), verdict.into(), now.clone(), now));
        let met = if verdict == Verdict::Pass { "pass" } else { "fail" };
        if let Claim::Part(..) = claim {
            let ((reference, sha256), digest) = (self.keep("patch", &json!("A patch")), contract.part_digest(&id));
            let artifacts = json!([{ "id": format!("{id}-patch"), "reference": reference, "sha256": sha256 }]);
            let criteria = json!([{ "id": format!("{id}-checks"), "verdict": met, "summary": "Seen" }]);
            let fields =
                json!({ "itemId": id, "partDefinitionSha256": digest, "artifacts": artifacts, "criteria": criteria });
            log["results"] = json!([{
                "itemId": id, "partDefinitionSha256": digest, "artifacts": artifacts, "verdict": verdict, "summary": "Seen",
                "evaluator": self.evaluate("part-gate", verdict, fields),
            }]);
            log["budget"]["itemsAttempted"] = json!(1);
        } else {
            let basis = contract.goal_basis(self.journal.state());
            let (affected, action) = match verdict {
                Verdict::Pass => (json!([]), "complete"),
                Verdict::Fail => (json!([id]), "resume-parts"),
                _ => (json!([]), "ask-human"),
            };
            let criteria =
                json!([{ "statement": contract.goal.acceptance_criteria[0], "verdict": met, "summary": "Seen" }]);
            let fields =
                json!({ "basisSha256": basis, "criteria": criteria, "affectedParts": affected, "nextAction": action });
            let evaluator = self.evaluate("goal-gate", verdict, fields);
            log["goalEvaluation"] =
                json!({ "verdict": verdict, "summary": "Seen", "basisSha256": basis, "evaluator": evaluator });
        }
        Document::from_value(log).unwrap()
    }

    fn claim(&mut self, claim: Claim) -> Result<(), JournalError> {
        let (id, by) =
            (format!("answer-{}", self.clock.0.get()), Attribution { actor: "owner".into(), reason: "Settled".into() });
        let command = match claim {
            Claim::Part(..) | Claim::Goal(..) => {
                let log = self.log(claim);
                return self.journal.record(log).map(drop);
            }
            Claim::Reopen(i) => {
                let part = format!("p{}", i % self.journal.contract().parts().len());
                Command::ReopenPart { id: format!("{id}-{part}"), part, by }
            }
            Claim::Resolve => Command::ResolveGoal { id: format!("{id}-{}", self.logs), by },
            Claim::Pause => Command::Pause { reason: "Lunch".into(), actor: None },
            Claim::Resume => Command::Resume,
        };
        self.journal.submit(command).map(drop)
    }

    /// Every file but the evidence, which the caller writes.
    fn records(&self) -> (Vec<u8>, Vec<String>) {
        let names = ["runs", "locks"].iter().flat_map(|dir| self.store.list(dir).unwrap()).collect();
        (self.store.read("state.json").unwrap(), names)
    }
}

fn claims() -> impl Strategy<Value = Claim> {
    let verdict = || prop_oneof![6 => Just(Verdict::Pass), 2 => Just(Verdict::Fail), 1 => Just(Verdict::Blocked), 1 => Just(Verdict::NeedsHuman)];
    prop_oneof![
        12 => (0..12_usize, verdict()).prop_map(|(part, verdict)| Claim::Part(part, verdict)),
        4 => (0..12_usize, verdict()).prop_map(|(part, verdict)| Claim::Goal(part, verdict)),
        4 => (0..12_usize).prop_map(Claim::Reopen),
        2 => Just(Claim::Resolve),
        3 => Just(Claim::Resume),
        1 => Just(Claim::Pause),
    ]
}

#[test]
fn any_history_keeps_order_needs_the_goal_gate_and_replays_and_no_refusal_leaves_a_trace() {
    let waits = prop_oneof![Just(0), Just(1), Just(HOUR), Just(9 * HOUR)];
    let histories = (prop::collection::vec(any::<u8>(), 1..5), prop::collection::vec((claims(), waits), 50));
    let completed = Cell::new(0);
    let mut runner = proptest::test_runner::TestRunner::new(ProptestConfig { cases: 64, ..seeded() });
    let result = runner.run(&histories, |(masks, history)| {
        let mut caller = Caller::new(&masks);
        for (claim, wait) in history {
            caller.clock.0.update(|now| now + wait);
            let (before, records) = (caller.journal.state().clone(), caller.records());
            if let Err(error) = caller.claim(claim) {
                prop_assert!(matches!(error, JournalError::Refused(_)), "{error}");
                prop_assert_eq!((caller.journal.state(), caller.records()), (&before, records));
                continue;
            }
            let (contract, state, replayed) = (caller.journal.contract(), caller.journal.state(), caller.reopened());
            prop_assert_eq!(replayed.state(), state);
            let has_passed = |state: &State, id: &Id| state.item(id.as_str()).unwrap().status == ItemStatus::Passed;
            for part in contract.parts().iter().filter(|part| has_passed(state, &part.id)) {
                prop_assert!(part.depends_on.iter().all(|id| has_passed(&before, id) && has_passed(state, id)));
            }
            if state.is_completed() && !before.is_completed() {
                prop_assert!(matches!(claim, Claim::Goal(_, Verdict::Pass)));
                prop_assert!(contract.parts().iter().all(|part| has_passed(&before, &part.id)));
                completed.update(|count| count + 1);
            }
            prop_assert!(state.budgets.runs_today <= 8);
        }
        Ok(())
    });
    result.unwrap();
    assert!(completed.get() >= 16, "too few histories reach the end to show anything");
}

#[test]
fn a_crash_at_any_write_records_a_run_once_or_not_at_all() {
    let recorded = [0, 1, 2, 3].map(|writes| {
        let mut caller = Caller::new(&[0]);
        let log = caller.log(Claim::Part(0, Verdict::Pass));
        caller.store.writes_left.set(Some(writes));
        caller.journal.record(log.clone()).unwrap_err();

        caller.journal = caller.reopened();
        let was_recorded = caller.journal.recorded(&log).unwrap().is_some();
        if !was_recorded {
            caller.journal.record(log).unwrap();
        }
        assert_eq!(
            (caller.reopened().state().budgets.runs_today, caller.records().1),
            (1, vec!["raw-run-1.json".into()])
        );
        was_recorded
    });
    assert_eq!(recorded, [false, true, true, true]);
}

#[test]
fn a_run_that_ends_just_past_midnight_neither_blocks_the_loop_nor_frees_its_budget() {
    let mut caller = Caller::new(&[0, 0]);
    caller.clock.0.set(24 * HOUR + 60_000);
    let log = caller.log(Claim::Part(1, Verdict::Blocked));
    caller.clock.0.set(24 * HOUR - 60_000);
    caller.journal.record(log).unwrap();
    assert_eq!(caller.journal.loop_status(&caller.clock.now(), str::to_owned).unwrap().next_view.budget.runs_today, 1);

    caller.claim(Claim::Reopen(1)).unwrap();
    assert_eq!(
        caller.reopened().state().part_resolutions.as_ref().unwrap()[0].resolved_at.millis(),
        24 * HOUR + 60_000
    );
}
