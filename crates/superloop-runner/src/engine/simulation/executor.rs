//! Simulated agents and checks that behave randomly and record what they really did.

use std::collections::{HashSet, VecDeque};

use superloop_core::internal::gate_of;
use superloop_core::{Command, Contract, Launch, Store, Task, run_file};
use superloop_protocol::{
    Applied, Artifact, Capture, ConcernRuling, Digest, EvaluatorReply, Exit, FinalCommits, Handover, Id, Lesson,
    ObjectId, Observation, Opinion, Outline, PlannerReply, Progress, ProviderError, Reply, Role, RunId, Snapshot,
    Subject, Turn, WorkerReply,
};

use super::concerns::{Doubts, is_veto};
use super::disk::Machine;
use crate::engine::event_loop::{Executor, StatementFor, TaskEvent, TaskRequest};
use crate::error::{Context, Result};

/// More ticks than any invocation needs.
const MAX_TICKS: u32 = 20_000;

/// What really happened, whatever the journal says.
#[derive(Default)]
pub(super) struct Truth {
    /// Workers that were started, and not held up.
    pub(super) attempts: u64,
    /// What was journalled as spent.
    pub(super) usd: f64,
    pub(super) passed: HashSet<(String, ObjectId)>,
    pub(super) approved: HashSet<ObjectId>,
    pub(super) handed_over: HashSet<ObjectId>,
    pub(super) doubts: Doubts,
    trees: u64,
}

impl Truth {
    pub(super) fn new_snapshot(&mut self, machine: &Machine) -> Snapshot {
        self.trees += 1;
        let snapshot = snapshot(self.trees);
        self.doubts.add_tree(&snapshot.tree, machine);
        snapshot
    }

    fn hear(&mut self, turn: &Turn, tree: &ObjectId) {
        self.doubts.hear(turn, tree);
        if turn.review().is_some() && !is_veto(turn) {
            self.approved.insert(tree.clone());
        }
    }
}

struct TaskContext {
    run: RunId,
    tree: ObjectId,
    script: VecDeque<Observation>,
    ending: Result<()>,
    is_cancelled: bool,
}

pub(super) struct Dice<'a> {
    machine: &'a Machine,
    truth: &'a mut Truth,
    /// Whether there are cancellations and clock jumps.
    is_stormy: bool,
    jobs: Vec<TaskContext>,
    ticks: u32,
}

pub(super) fn snapshot(number: u64) -> Snapshot {
    let id = ObjectId::new(format!("{number:040}"));
    Snapshot { commit: id.clone(), tree: id }
}

impl<'a> Dice<'a> {
    pub(super) fn new(machine: &'a Machine, truth: &'a mut Truth, is_stormy: bool) -> Self {
        Self { machine, truth, is_stormy, jobs: Vec::new(), ticks: 0 }
    }

    fn script(&mut self, TaskRequest { task, contract, progress, run, .. }: TaskRequest) -> Result<Vec<Observation>> {
        let (machine, tree) = (self.machine, run.snapshot().tree.clone());
        let keep = |name: String| {
            let (path, text) = (run_file(&run.id, &format!("{}-{name}", run.merges)), machine.roll(0..4).to_string());
            machine
                .write(&path, text.as_bytes())
                .cannot("write", &path)
                .map(|()| (path, Digest::of_bytes(text.as_bytes())))
        };
        let capture = |snapshot: Snapshot, part: &Id, name: &str| -> Result<_> {
            let (reference, sha256) = keep(name.into())?;
            Ok(Capture::new(snapshot, vec![Artifact { id: format!("{part}-patch"), reference, sha256 }]))
        };
        Ok(match (task, &run.subject) {
            (Task::Play(launch), _) => {
                assert!(progress.limits.max_usd.is_none_or(|cap| self.truth.usd < cap), "an agent starts past the cap");
                let news = (0..machine.roll(0..3)).map(|_| Observation::Activity { text: "Working".into() });
                let mut rulings = Vec::new();
                if launch.seat.role == Role::Evaluator && self.truth.doubts.are_raised {
                    rulings = self.truth.doubts.rule(&gate_of(&contract, &progress, &run).concerns(), &tree, machine);
                }
                let started = Observation::TurnStarted { seat: launch.seat.clone(), tree };
                let ended = Observation::TurnEnded(Box::new(self.turn(launch, rulings)));
                [started].into_iter().chain(news).chain([ended]).collect()
            }
            (Task::Capture(part), _) => {
                let given = match &progress.parts[&part].draft {
                    Some(draft) => (draft.base == run.base).then_some(&draft.work),
                    None => Some(&run.base),
                };
                let snapshot = match given {
                    Some(unchanged) if run.is_resubmitted || machine.one_in(20) => unchanged.clone(),
                    _ => self.truth.new_snapshot(machine),
                };
                vec![Observation::Captured(capture(snapshot, &part, "patch")?)]
            }
            (Task::Merge(onto), Subject::Part(part)) => {
                let mut capture = capture(self.truth.new_snapshot(machine), part, "merged")?;
                capture.conflicts.extend(machine.one_in(6).then(|| "file".into()));
                vec![Observation::Merged { onto, capture }]
            }
            (Task::Inspect, subject) => vec![Observation::Inspected(self.truth.doubts.inspect(&tree, subject))],
            (Task::Check(check, _), subject) => {
                let (log, sha256) = keep(format!("check-{}.log", run.checks.len()))?;
                let fails = *subject == Subject::Baseline || machine.one_in(5);
                self.truth.passed.extend((!fails).then(|| (check.name.clone(), tree)));
                let mut result = check.result(Exit::Code(fails.into()), log, sha256.clone());
                result.symptom = fails.then_some(sha256);
                vec![
                    Observation::CheckStarted { command: check.name, experiment: None },
                    Observation::CheckEnded(Box::new(result)),
                ]
            }
            other => panic!("no such task is simulated: {other:?}"),
        })
    }

    fn turn(&self, Launch { seat, .. }: Launch, rulings: Vec<ConcernRuling>) -> Turn {
        let mut turn = Turn::new(seat, Exit::SUCCESS);
        if self.machine.one_in(10) {
            (turn.exit, turn.provider_error, turn.usd) = (Exit::Code(1), Some(ProviderError::Limit), Some(0.0));
            return turn;
        }
        turn.usd = Some(1.0);
        turn.reply = Some(match turn.seat.role {
            Role::Planner => {
                let mut plan = PlannerReply::default();
                plan.outline = Outline::new("Reach the goal");
                Reply::Planner(Box::new(plan))
            }
            Role::Evaluator => {
                let opinion = if self.machine.one_in(6) { Opinion::Fail } else { Opinion::Pass };
                let mut review = EvaluatorReply::new(opinion, "I have read it");
                review.rulings = rulings;
                Reply::Evaluator(review)
            }
            _ if self.machine.one_in(40) => Reply::Worker(WorkerReply::blocked("Help")),
            _ => Reply::Worker(WorkerReply::done("Every check passes")),
        });
        turn
    }
}

impl Executor for Dice<'_> {
    fn start(&mut self, order: TaskRequest) {
        let (run, tree) = (order.run.id.clone(), order.run.snapshot().tree.clone());
        assert!(self.jobs.iter().all(|job| job.run != run), "{run} has two tasks");
        let (script, ending) =
            self.script(order).map_or_else(|error| (Vec::new(), Err(error)), |script| (script, Ok(())));
        self.jobs.push(TaskContext { run, tree, script: script.into(), ending, is_cancelled: false });
    }

    fn cancel(&mut self, run: &RunId) {
        let Some(job) = self.jobs.iter_mut().find(|job| job.run == *run && !job.is_cancelled) else { return };
        job.is_cancelled = true;
        // It may be too late.
        if let Some(Observation::TurnEnded(turn)) = job.script.back_mut().filter(|_| !self.machine.one_in(4)) {
            **turn = Turn::new(turn.seat.clone(), Exit::Interrupted);
        }
    }

    fn listen(&mut self) -> Option<TaskEvent> {
        self.ticks += 1;
        assert!(self.ticks < MAX_TICKS, "the engine is stuck");
        let passing = match self.machine.roll(0..200) {
            0 if self.is_stormy => -(self.machine.roll(0..400 * 86_400_000) as i64),
            1 if self.is_stormy => self.machine.roll(0..400 * 86_400_000) as i64,
            _ if self.jobs.is_empty() => 60_000,
            _ => self.machine.roll(0..5000) as i64,
        };
        self.machine.millis.update(|millis| millis + passing);
        if self.jobs.is_empty() || self.machine.one_in(30) {
            return self.machine.one_in(2).then_some(TaskEvent::Heartbeat);
        }
        let chosen = self.machine.roll(0..self.jobs.len() as u64) as usize;
        Some(match self.jobs[chosen].script.front().cloned() {
            Some(observation) => {
                // A crash may come after the journal has this, and before it is acknowledged.
                if let Observation::TurnEnded(turn) = &observation {
                    self.truth.hear(turn, &self.jobs[chosen].tree);
                }
                TaskEvent::Seen(self.jobs[chosen].run.clone(), Box::new(observation))
            }
            None => {
                let TaskContext { run, ending, .. } = self.jobs.remove(chosen);
                TaskEvent::Done(run, ending)
            }
        })
    }

    fn acknowledge(&mut self, run: &RunId) {
        let job = self.jobs.iter_mut().find(|job| job.run == *run).expect("only a task is acknowledged");
        let seen = job.script.pop_front();
        match (seen, job.script.back()) {
            _ if job.is_cancelled || self.machine.is_dead.get() => {}
            (Some(Observation::TurnStarted { seat, .. }), Some(Observation::TurnEnded(turn))) => {
                self.truth.attempts += u64::from(seat.role == Role::Worker && turn.provider_error.is_none());
            }
            (Some(Observation::TurnEnded(turn)), _) => self.truth.usd += turn.usd.unwrap_or(0.0),
            _ => {}
        }
    }

    fn requests(&mut self, is_halting: bool, submit: &mut dyn FnMut(Command) -> Result<()>) -> Result<()> {
        match self.machine.roll(0..500) {
            0 if self.is_stormy && !is_halting => submit(Command::Interrupt { actor: None }),
            1 if self.is_stormy => submit(Command::Pause { reason: "lunch".into(), actor: None }),
            2 if self.is_stormy => match submit(Command::Guide { text: "Try harder".into(), actor: "user".into() }) {
                // As with the real queue, guidance that comes after the proof is dropped.
                Err(error) if error.code() == "refused" => Ok(()),
                submitted => submitted,
            },
            _ => Ok(()),
        }
    }

    fn lessons(&mut self) -> Result<Vec<Lesson>> {
        Ok(Vec::new())
    }

    fn learn(&mut self, _: Lesson) -> Result<()> {
        Ok(())
    }

    fn finalize(&mut self, _: &Contract, _: &Progress) -> Result<Option<FinalCommits>> {
        Ok(None)
    }

    fn hand_over(
        &mut self,
        _: &Contract,
        progress: &Progress,
        statement: StatementFor<'_>,
    ) -> Result<(Handover, Option<Applied>)> {
        assert!(statement(String::new()).is_some(), "there is no receipt for what is handed over");
        self.truth.handed_over.insert(progress.head.commit.clone());
        Ok((Handover { branch: None, signer: None }, None))
    }
}
