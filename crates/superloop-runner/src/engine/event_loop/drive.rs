//! Takes the plan's steps, and journals what their tasks report.

use std::mem::discriminant;

use superloop_core::{Brief, Clock, Command, Journal, Plan, Step, Store, Task};
use superloop_protocol::{Observation, Reserve, RunId, Stop};

use super::{Engine, TaskEvent, TaskRequest};
use crate::error::{ErrorKind, Result};

impl<S: Store, C: Clock> Engine<'_, S, C> {
    pub(super) fn drive(&mut self) -> Result<Stop> {
        let stop = self.take_steps();
        // After an error, the end of each other agent's turn is still journalled.
        self.busy.keys().for_each(|run| self.executor.cancel(run));
        while !self.busy.is_empty() {
            let _first_is_told = self.attend();
        }
        stop
    }

    fn take_steps(&mut self) -> Result<Stop> {
        loop {
            self.hear()?;
            let plan = self.journal.plan();
            self.cancel_unwanted(&plan);
            let is_free =
                |step: &Step| !matches!(step, Step::Do(run, _) | Step::Record(run) if self.busy.contains_key(run));
            match plan.steps.into_iter().find(is_free).or(self.busy.is_empty().then_some(plan.step)) {
                Some(Step::Start(subject)) => self.submit(Command::Start(subject))?,
                Some(Step::Do(run, task)) => self.dispatch(run, task)?,
                Some(Step::Record(run)) => self.record(&run)?,
                Some(Step::Approve) => self.commit(Journal::approve_unseen)?,
                Some(Step::Wait(wait)) if self.journal.progress().waiting.as_ref() != Some(&wait) => {
                    self.submit(Command::Wait(wait))?
                }
                Some(Step::Wait(_)) | None => self.attend()?,
                Some(Step::HandOver) => self.hand_over()?,
                Some(Step::Stop(stop)) => return Ok(stop),
                Some(other) => {
                    return Err(ErrorKind::Usage(format!("this runner cannot take the step {other:?}")).into());
                }
            }
        }
    }

    fn hand_over(&mut self) -> Result<()> {
        // The receipt and the branch are about the final commits, so those are journalled first.
        if self.journal.progress().final_commits.is_none()
            && let Some(commits) = self.executor.finalize(self.journal.contract(), self.journal.progress())?
        {
            self.submit(Command::Finalize(commits))?;
        }
        let journal = &*self.journal;
        let (handover, applied) =
            self.executor.hand_over(journal.contract(), journal.progress(), &|key| journal.statement(key))?;
        applied.map_or(Ok(()), |applied| self.submit(Command::Apply(applied)))?;
        self.submit(Command::HandOver(handover))
    }

    fn cancel_unwanted(&mut self, plan: &Plan) {
        for (run, kind) in &self.busy {
            let is_it = |step: &Step| matches!(step, Step::Do(id, task) if id == run && discriminant(task) == *kind);
            if !plan.steps.iter().any(is_it) {
                self.executor.cancel(run);
            }
        }
    }

    fn record(&mut self, run: &RunId) -> Result<()> {
        self.commit(|journal| journal.record(run))?;
        let learnt = self.journal.lesson().map_or(Ok(()), |lesson| self.executor.learn(lesson));
        self.without_lessons_on(learnt)
    }

    /// Users edit the lessons, and a mistake there should not abort the turns in progress.
    fn without_lessons_on<T: Default>(&mut self, result: Result<T>) -> Result<T> {
        result.or_else(|error| self.warn(format!("continuing without lessons: {error}")).map(|()| T::default()))
    }

    fn dispatch(&mut self, id: RunId, task: Task) -> Result<()> {
        let mut brief = Brief::default();
        if let Task::Play(launch) = &task {
            if launch.reserve != Reserve::default() {
                self.submit(Command::Observe(id.clone(), Observation::Reserved(launch.reserve)))?;
            }
            let lessons = self.executor.lessons();
            let lessons = self.without_lessons_on(lessons)?;
            brief = self.journal.brief(&id, launch.seat.role, self.history, &lessons);
        }
        let (contract, progress) = (self.journal.contract().clone(), self.journal.progress().clone());
        let Some(run) = progress.open_run(&id).cloned() else { return Ok(()) };
        self.busy.insert(id, discriminant(&task));
        self.executor.start(TaskRequest { task, contract, progress, run, brief });
        Ok(())
    }

    fn attend(&mut self) -> Result<()> {
        match self.executor.listen() {
            Some(TaskEvent::Seen(run, observation)) => {
                // An agent may start, and work may continue, only once that is journalled.
                let journalled = self
                    .submit(Command::Observe(run.clone(), *observation))
                    .inspect_err(|_| self.executor.cancel(&run));
                self.executor.acknowledge(&run);
                return journalled;
            }
            Some(TaskEvent::Done(run, result)) => {
                self.busy.remove(&run);
                result?;
            }
            Some(TaskEvent::Relayed(news)) => (self.listener)(&news.0, &news.1),
            Some(TaskEvent::Heartbeat) => self.submit(Command::Heartbeat)?,
            None => {}
        }
        Ok(())
    }
}
