//! Takes the plan's steps. Each task runs on a thread of its own, and reports to the one that owns the journal.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};
use std::time::Duration;

use superloop_core::{Brief, Command, Plan, Step, Task};
use superloop_protocol::*;

use super::Engine;
use crate::bench::Job;
use crate::error::{Fault, Result};
use crate::store::Journal;
use crate::{Cancel, Notebook};

/// How soon a cancellation, a request or the end of a wait or of the time limit is noticed.
const TICK: Duration = Duration::from_millis(50);

enum Message {
    /// The job waits until the sender is used or dropped.
    Seen(Observation, Sender<()>),
    /// An event of an item's loop.
    Relayed(Box<(Event, State)>),
    Done(thread::Result<Result<()>>),
}

/// The tasks under way, one at most for each run.
struct Crew {
    jobs: HashMap<RunId, (Discriminant<Task>, Cancel)>,
    sender: Sender<(RunId, Message)>,
    messages: Receiver<(RunId, Message)>,
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.jobs.values().for_each(|(_, cancel)| cancel.cancel());
    }
}

impl Crew {
    fn cancel_unwanted(&self, plan: &Plan) {
        for (run, (kind, cancel)) in &self.jobs {
            if !plan
                .steps
                .iter()
                .any(|step| matches!(step, Step::Do(id, task) if id == run && discriminant(task) == *kind))
            {
                cancel.cancel();
            }
        }
    }

    fn is_free_for(&self, step: &Step) -> bool {
        match step {
            Step::Do(run, _) | Step::Record(run) => !self.jobs.contains_key(run),
            _ => true,
        }
    }
}

impl<'a> Engine<'a> {
    pub(super) fn drive(&mut self) -> Result<Stop> {
        thread::scope(|scope| {
            let (sender, messages) = mpsc::channel();
            let mut crew = Crew { jobs: HashMap::new(), sender, messages };
            let stop = self.take_steps(&mut crew, scope);
            // After an error, the other agents' turns are still ended on the record.
            crew.jobs.values().for_each(|(_, cancel)| cancel.cancel());
            while !crew.jobs.is_empty() {
                let _first_is_told = self.attend(&mut crew);
            }
            stop
        })
    }

    fn take_steps<'s>(&mut self, crew: &mut Crew, scope: &'s Scope<'s, '_>) -> Result<Stop>
    where
        'a: 's,
    {
        loop {
            self.hear()?;
            let plan = self.journal.plan();
            crew.cancel_unwanted(&plan);
            let next = plan.steps.into_iter().find(|step| crew.is_free_for(step));
            match next.or(crew.jobs.is_empty().then_some(plan.step)) {
                Some(Step::Start(subject)) => self.submit(Command::Start(subject))?,
                Some(Step::Do(run, task)) => self.dispatch(run, task, crew, scope)?,
                Some(Step::Record(run)) => self.record(&run)?,
                Some(Step::Approve) => self.commit(Journal::approve_unseen)?,
                Some(Step::Wait(wait)) if self.journal.progress().waiting.as_ref() != Some(&wait) => {
                    self.submit(Command::Wait(wait))?
                }
                Some(Step::Wait(_)) | None => self.attend(crew).and_then(|()| self.beat())?,
                Some(Step::HandOver) => self.hand_over()?,
                Some(Step::Stop(stop)) => return Ok(stop),
                Some(other) => return Err(Fault::Usage(format!("this runner cannot take the step {other:?}")).into()),
            }
        }
    }

    fn record(&mut self, run: &RunId) -> Result<()> {
        self.commit(|journal| journal.record(run))?;
        self.journal.lesson().map_or(Ok(()), |lesson| self.with_notebook(|notebook| notebook.add(lesson)))
    }

    /// People edit the lessons, and a slip there is not worth the turns in flight.
    fn with_notebook<T: Default>(&mut self, act: impl FnOnce(Notebook) -> Result<T>) -> Result<T> {
        Notebook::of(self.bench.home.project()).and_then(act).or_else(|error| {
            let text = format!("going on without lessons: {error}");
            let events = self.journal.events().iter().rev().map(|event| &event.kind);
            let mut recent = events.take_while(|kind| !matches!(kind, EventKind::Invoked(_)));
            if !recent.any(|kind| matches!(kind, EventKind::Warned { text: told } if *told == text)) {
                self.submit(Command::Warn { text })?;
            }
            Ok(T::default())
        })
    }

    fn dispatch<'s>(&mut self, id: RunId, task: Task, crew: &mut Crew, scope: &'s Scope<'s, '_>) -> Result<()>
    where
        'a: 's,
    {
        let mut brief = Brief::default();
        if let Task::Play(launch) = &task {
            if launch.reserve != Reserve::default() {
                self.submit(Command::Observe(id.clone(), Observation::Reserved(launch.reserve)))?;
            }
            let lessons = self.with_notebook(|notebook| notebook.lessons())?;
            brief = self.journal.brief(
                &id,
                launch.seat.role,
                self.bench.staff.settings.history.unwrap_or_default(),
                &lessons,
            );
        }
        let (contract, progress) = (self.journal.contract().clone(), self.journal.progress().clone());
        let Some(run) = progress.open_run(&id).cloned() else { return Ok(()) };
        let (bench, cancel, sender) = (self.bench, Cancel::default(), crew.sender.clone());
        crew.jobs.insert(id.clone(), (discriminant(&task), cancel.clone()));
        scope.spawn(move || {
            let observe = |observation| {
                let (acknowledge, acknowledged) = mpsc::channel();
                if sender.send((id.clone(), Message::Seen(observation, acknowledge))).is_err()
                    || acknowledged.recv().is_err()
                {
                    cancel.cancel();
                }
            };
            let relay = |event: &Event, state: &State| {
                let _ = sender.send((id.clone(), Message::Relayed(Box::new((event.clone(), state.clone())))));
            };
            let job = Job { bench, contract, progress, run, brief, cancel: &cancel, observe: &observe, relay: &relay };
            let _ = sender.send((id.clone(), Message::Done(catch_unwind(AssertUnwindSafe(|| job.perform(&task))))));
        });
        Ok(())
    }

    /// Journals a job's next message, if one comes soon.
    fn attend(&mut self, crew: &mut Crew) -> Result<()> {
        match crew.messages.recv_timeout(TICK) {
            Ok((run, Message::Seen(observation, acknowledge))) => {
                self.submit(Command::Observe(run, observation))?;
                let _ = acknowledge.send(());
                Ok(())
            }
            Ok((_, Message::Relayed(news))) => {
                (self.listener)(&news.0, &news.1);
                Ok(())
            }
            Ok((run, Message::Done(result))) => {
                crew.jobs.remove(&run);
                result.unwrap_or_else(|panic| resume_unwind(panic))
            }
            Err(_) => Ok(()),
        }
    }
}
