//! The owner of a running loop: asks core for the next step, has it done, and journals the result.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use superloop_core::{Attribution, Command, Report, Step, Task};
use superloop_protocol::*;

use crate::bench::{Bench, Job};
use crate::disk::remove;
use crate::error::{Fault, Result};
use crate::repository::branch_of;
use crate::store::Journal;
use crate::{Cancel, Loop};

/// How soon a cancellation, a request or the end of the time limit is noticed.
const TICK: Duration = Duration::from_millis(50);
/// The most time that a crash can leave uncharged.
const HEARTBEAT: Duration = Duration::from_secs(30);

pub(crate) type Listener<'a> = Box<dyn FnMut(&Event, &State) + 'a>;

pub(crate) struct Engine<'a> {
    pub(crate) home: &'a Loop,
    pub(crate) bench: &'a Bench<'a>,
    pub(crate) journal: &'a mut Journal,
    pub(crate) cancel: &'a Cancel,
    pub(crate) listener: Listener<'a>,
}

impl Engine<'_> {
    /// Runs the loop until it stops. To resume it, pass what the user grants.
    pub(crate) fn run(&mut self, grant: Option<Grant>) -> Result<Report> {
        // A cancellation that an earlier engine never heard is not meant for this one.
        self.hear()?;
        let worker = self.bench.agent.as_ref().map_or_else(|| "no worker".into(), |agent| agent.name());
        self.submit(Command::Invoke { worker })?;
        match grant.map_or(Ok(()), |grant| self.revive(grant)).and_then(|()| self.drive()) {
            Ok(stop) => self.submit(Command::Stop(stop))?,
            Err(error) => {
                // The first error is the one to tell, and may be why this fails too.
                let _ = self.submit(Command::Stop(Stop { cause: StopCause::Error, reason: error.to_string() }));
                return Err(error);
            }
        }
        Ok(self.journal.report(false))
    }

    /// Resuming is the human's answer to whatever stopped the loop.
    fn revive(&mut self, grant: Grant) -> Result<()> {
        let Progress { delivery, head, .. } = self.journal.progress();
        if let Some(branch) = delivery.as_ref().and_then(|delivery| delivery.branch.as_ref())
            && !self.bench.repository.branches()?.contains(branch)
        {
            self.bench.repository.create_branch(branch, &head.commit)?;
        }
        if self.journal.state().is_completed() {
            return Ok(());
        }
        self.submit(Command::Grant(grant))?;
        if self.journal.state().is_paused() {
            self.submit(Command::Resume)?;
        }
        let waiting = self.journal.state().items.iter().filter(|item| item.status.waits_for_human());
        for part in waiting.map(|item| item.id.clone()).collect::<Vec<_>>() {
            let by = Attribution {
                actor: self.journal.contract().metadata.owner.clone(),
                reason: "The loop was resumed".into(),
            };
            self.submit(Command::ReopenPart { part, id: uuid::Uuid::new_v4().to_string(), by })?;
        }
        Ok(())
    }

    fn drive(&mut self) -> Result<Stop> {
        loop {
            self.hear()?;
            match self.journal.plan().step {
                Step::Start(subject) => self.submit(Command::Start(subject))?,
                Step::Do(run, task) => self.perform(&run, &task)?,
                Step::Record(run) => {
                    let event = self.journal.record(&run)?.clone();
                    (self.listener)(&event, self.journal.state());
                }
                Step::HandOver => self.hand_over()?,
                Step::Stop(stop) => return Ok(stop),
                other => return Err(Fault::Usage(format!("this runner cannot take the step {other:?}")).into()),
            }
        }
    }

    /// Has a task done on another thread, while this one stays free to listen.
    fn perform(&mut self, id: &RunId, task: &Task) -> Result<()> {
        let progress = self.journal.progress().clone();
        let Some(run) = progress.open_run(id).cloned() else { return Ok(()) };
        let brief = if let Task::Work(part) = task { self.journal.brief(part) } else { String::new() };
        let (bench, cancel) = (self.bench, &Cancel::default());
        let (sender, observations) = mpsc::channel();
        thread::scope(|scope| {
            let job = scope.spawn(move || {
                let observe = |observation| {
                    let (acknowledge, acknowledged) = mpsc::channel();
                    if sender.send((observation, acknowledge)).is_err() || acknowledged.recv().is_err() {
                        cancel.cancel();
                    }
                };
                Job { bench, progress, run, brief, cancel, observe: &observe }.perform(task)
            });
            let attended = self.attend(id, observations, cancel);
            cancel.cancel();
            attended.and(job.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    /// Journals a job's observations until it ends, and cancels it if the loop must stop.
    fn attend(
        &mut self,
        run: &RunId,
        observations: mpsc::Receiver<(Observation, mpsc::Sender<()>)>,
        job: &Cancel,
    ) -> Result<()> {
        let mut last_beat = Instant::now();
        loop {
            match observations.recv_timeout(TICK) {
                Ok((observation, acknowledge)) => {
                    self.submit(Command::Observe(run.clone(), observation))?;
                    let _ = acknowledge.send(());
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            if last_beat.elapsed() >= HEARTBEAT {
                self.submit(Command::Heartbeat)?;
                last_beat = Instant::now();
            }
            self.hear()?;
            if matches!(self.journal.plan().step, Step::Stop(_)) {
                job.cancel();
            }
        }
    }

    fn hand_over(&mut self) -> Result<()> {
        let (repository, progress) = (&self.bench.repository, self.journal.progress());
        let branch = repository.is_users().then(|| branch_of(&self.journal.contract().metadata.name));
        match &branch {
            Some(branch) => repository.create_branch(branch, &progress.head.commit)?,
            None => drop(repository.apply(&progress.origin.start, &progress.head)?),
        }
        // Only caches are left there, and one that resists removal takes nothing from the proof.
        let _ = remove(&self.bench.workspaces);
        self.submit(Command::HandOver(Delivery { branch }))
    }

    /// Journals what other processes and the caller's token ask for.
    fn hear(&mut self) -> Result<()> {
        let home = self.home;
        home.drain(|command| self.submit(command))?;
        if self.cancel.is_cancelled() && self.journal.progress().halt.is_none() {
            self.submit(Command::Interrupt)?;
        }
        Ok(())
    }

    fn submit(&mut self, command: Command) -> Result<()> {
        let event = self.journal.submit(command)?.clone();
        (self.listener)(&event, self.journal.state());
        Ok(())
    }
}
