//! The production executor: one thread for each task, reporting to the thread that owns the journal.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;
use std::sync::mpsc::{Receiver, Sender};
use std::thread;
use std::thread::Scope;
use std::time::{Duration, Instant};

use superloop_core::{Command, Contract};
use superloop_protocol::{Applied, Event, FinalCommits, Handover, Lesson, Progress, RunId, State};

use super::{RunContext, TaskContext};
use crate::config::lesson_store::LessonStore;
use crate::engine::event_loop::{Executor, StatementFor, TaskEvent, TaskRequest};
use crate::error::Result;
use crate::sys::cancel::Cancel;

/// How soon a cancellation, a request or the end of a wait or of the time limit is noticed.
const TICK: Duration = Duration::from_millis(50);
/// The most time that a crash can leave uncharged.
const HEARTBEAT: Duration = Duration::from_secs(30);

pub(crate) struct ThreadExecutor<'s, 'a> {
    run_context: &'a RunContext<'a>,
    /// The caller's cancellation signal.
    cancel: &'a Cancel,
    scope: &'s Scope<'s, 'a>,
    /// How to cancel each task, and how to acknowledge it.
    jobs: HashMap<RunId, (Cancel, Sender<()>)>,
    sender: Sender<thread::Result<TaskEvent>>,
    news: Receiver<thread::Result<TaskEvent>>,
    last_beat: Instant,
}

impl<'s, 'a> ThreadExecutor<'s, 'a> {
    pub(crate) fn new(run_context: &'a RunContext<'a>, cancel: &'a Cancel, scope: &'s Scope<'s, 'a>) -> Self {
        let (sender, news) = mpsc::channel();
        Self { run_context, cancel, scope, jobs: HashMap::new(), sender, news, last_beat: Instant::now() }
    }
}

impl Drop for ThreadExecutor<'_, '_> {
    fn drop(&mut self) {
        self.jobs.values().for_each(|(cancel, _)| cancel.cancel());
    }
}

impl Executor for ThreadExecutor<'_, '_> {
    fn start(&mut self, TaskRequest { task, contract, progress, run, brief }: TaskRequest) {
        let (run_context, id, cancel, sender) =
            (self.run_context, run.id.clone(), Cancel::default(), self.sender.clone());
        let (acknowledge, acknowledged) = mpsc::channel();
        self.jobs.insert(id.clone(), (cancel.clone(), acknowledge));
        self.scope.spawn(move || {
            let acknowledged = std::sync::Mutex::new(acknowledged);
            let observe = |observation| {
                let turn = acknowledged.lock();
                let _ = sender.send(Ok(TaskEvent::Seen(id.clone(), Box::new(observation))));
                let _unless_the_engine_is_gone = turn.map(|acknowledged| acknowledged.recv());
            };
            let relay = |event: &Event, state: &State| {
                drop(sender.send(Ok(TaskEvent::Relayed(Box::new((event.clone(), state.clone()))))))
            };
            let job = TaskContext {
                run_context,
                contract,
                progress,
                run,
                brief,
                cancel: &cancel,
                observe: &observe,
                relay: &relay,
            };
            let _ = sender.send(catch_unwind(AssertUnwindSafe(|| TaskEvent::Done(id.clone(), job.perform(&task)))));
        });
    }

    fn cancel(&mut self, run: &RunId) {
        self.jobs.get(run).inspect(|(cancel, _)| cancel.cancel());
    }

    fn listen(&mut self) -> Option<TaskEvent> {
        if self.last_beat.elapsed() >= HEARTBEAT {
            self.last_beat = Instant::now();
            return Some(TaskEvent::Heartbeat);
        }
        let news = self.news.recv_timeout(TICK).ok()?.unwrap_or_else(|panic| resume_unwind(panic));
        if let TaskEvent::Done(run, _) = &news {
            self.jobs.remove(run);
        }
        Some(news)
    }

    fn acknowledge(&mut self, run: &RunId) {
        let _may_have_ended = self.jobs.get(run).map(|(_, acknowledge)| acknowledge.send(()));
    }

    fn requests(&mut self, is_halting: bool, submit: &mut dyn FnMut(Command) -> Result<()>) -> Result<()> {
        self.run_context.home.drain(&mut *submit)?;
        if self.cancel.is_cancelled() && !is_halting { submit(Command::Interrupt { actor: None }) } else { Ok(()) }
    }

    fn lessons(&mut self) -> Result<Vec<Lesson>> {
        // A lesson learnt between two trials would make them incomparable.
        if self.run_context.home.is_trial() {
            Ok(Vec::new())
        } else {
            LessonStore::of(self.run_context.home.project())?.lessons()
        }
    }

    fn learn(&mut self, lesson: Lesson) -> Result<()> {
        LessonStore::of(self.run_context.home.project())?.add(lesson)
    }

    fn finalize(&mut self, contract: &Contract, progress: &Progress) -> Result<Option<FinalCommits>> {
        self.run_context.finalize(contract, progress)
    }

    fn hand_over(
        &mut self,
        contract: &Contract,
        progress: &Progress,
        statement: StatementFor<'_>,
    ) -> Result<(Handover, Option<Applied>)> {
        self.run_context.hand_over(contract, progress, statement)
    }
}
