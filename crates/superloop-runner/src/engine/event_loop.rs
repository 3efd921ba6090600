//! The owner of a running loop: asks core for the next step, has it done, and journals the result.
//!
//! It touches the world only through its journal and its [`Executor`], so a simulation can run all of it.

mod drive;

use std::collections::HashMap;
use std::mem::Discriminant;

use superloop_core::internal::ResumeScope;
use superloop_core::{
    Attribution, Brief, Clock, Command, Contract, Decision, Journal, JournalError, Report, Store, Task,
};
use superloop_protocol::{
    Applied, Event, EventKind, FinalCommits, Grant, Handover, History, Invocation, Lesson, Observation, Progress,
    RunId, RunProgress, State, Statement, Stop, StopCause,
};

use crate::error::Result;
use crate::sys::file_store::new_id;

pub(crate) type Listener<'a> = Box<dyn FnMut(&Event, &State) + 'a>;

/// Gives what the receipt says, for a signer's public key.
pub(crate) type StatementFor<'a> = &'a dyn Fn(String) -> Option<Statement>;

/// Performs tasks. A run has at most one task in progress.
pub(crate) trait Executor {
    fn start(&mut self, order: TaskRequest);

    /// Cancels a run's task. The task ends soon, and still reports its required observations.
    fn cancel(&mut self, run: &RunId);

    /// Waits briefly for the next message.
    fn listen(&mut self) -> Option<TaskEvent>;

    /// Lets a task go on from its last observation.
    fn acknowledge(&mut self, run: &RunId);

    /// Submits what others have asked of the loop.
    fn requests(&mut self, is_halting: bool, submit: &mut dyn FnMut(Command) -> Result<()>) -> Result<()>;

    fn lessons(&mut self) -> Result<Vec<Lesson>>;

    fn learn(&mut self, lesson: Lesson) -> Result<()>;

    /// Makes the proven commits fit to merge. `None` if there is nothing to change or to report.
    fn finalize(&mut self, contract: &Contract, progress: &Progress) -> Result<Option<FinalCommits>>;

    /// Hands over the proven work; repeating it changes nothing. In a folder without git, it also reports what happened
    /// to the files.
    fn hand_over(
        &mut self,
        contract: &Contract,
        progress: &Progress,
        statement: StatementFor<'_>,
    ) -> Result<(Handover, Option<Applied>)>;
}

/// One task, with the state that it was planned from.
pub(crate) struct TaskRequest {
    pub(crate) task: Task,
    pub(crate) contract: Contract,
    pub(crate) progress: Progress,
    pub(crate) run: RunProgress,
    /// The brief, which is empty unless the task runs an agent.
    pub(crate) brief: Brief,
}

pub(crate) enum TaskEvent {
    /// An observation. The task waits until it is acknowledged.
    Seen(RunId, Box<Observation>),
    Done(RunId, Result<()>),
    /// An event of an item's loop.
    Relayed(Box<(Event, State)>),
    /// Enough time has passed that it should be charged now, in case of a crash.
    Heartbeat,
}

/// How the user starts an invocation.
pub(crate) enum StartMode {
    /// Start with this grant, which may be empty.
    Start(Grant),
    /// Decide on the pending plan, then start with this grant.
    Decide(Decision, Grant),
    /// Resume with the user's answer to whatever stopped the loop.
    Revive(Grant),
}

/// All that an invocation starts with.
pub(crate) struct Call {
    pub(crate) start_mode: StartMode,
    pub(crate) actor: String,
    pub(crate) invocation: Invocation,
    pub(crate) warnings: Vec<String>,
}

pub(crate) struct Engine<'a, S, C> {
    journal: &'a mut Journal<S, C>,
    executor: &'a mut dyn Executor,
    listener: Listener<'a>,
    history: History,
    /// The kind of each task that is under way.
    busy: HashMap<RunId, Discriminant<Task>>,
}

impl<'a, S: Store, C: Clock> Engine<'a, S, C> {
    pub(crate) fn new(
        journal: &'a mut Journal<S, C>,
        executor: &'a mut dyn Executor,
        listener: Listener<'a>,
        history: History,
    ) -> Self {
        Self { journal, executor, listener, history, busy: HashMap::new() }
    }

    /// Runs the loop until it stops.
    pub(crate) fn run(mut self, Call { start_mode, actor, invocation, warnings }: Call) -> Result<Report> {
        // A cancellation that an earlier engine never processed does not apply to this one.
        self.hear()?;
        // If this is refused, the loop is unchanged.
        self.open(start_mode, actor)?;
        self.submit(Command::Invoke(invocation))?;
        let warned = warnings.into_iter().chain(self.journal.caveats()).try_for_each(|text| self.warn(text));
        match warned.and_then(|()| self.drive()) {
            Ok(stop) => self.submit(Command::Stop(stop))?,
            Err(error) => {
                // Report the first error, which may also be the reason that this fails.
                let _ = self.submit(Command::Stop(Stop { cause: StopCause::Error, reason: error.to_string() }));
                return Err(error);
            }
        }
        Ok(self.journal.report(false))
    }

    fn open(&mut self, start_mode: StartMode, actor: String) -> Result<()> {
        if let StartMode::Decide(decision, _) = &start_mode {
            self.commit(|journal| journal.decide(decision, &actor))?;
        }
        let commands = match start_mode {
            StartMode::Start(_) if self.journal.progress().planning.is_none() => Vec::new(),
            StartMode::Start(grant) | StartMode::Decide(_, grant) if grant == Grant::default() => Vec::new(),
            StartMode::Start(mut grant) | StartMode::Decide(_, mut grant) => {
                grant.actor = actor;
                vec![Command::Grant(grant)]
            }
            StartMode::Revive(grant) => self.journal.resume_commands(
                ResumeScope::Loop(grant.into()),
                Attribution { actor, reason: String::new() },
                new_id,
            )?,
        };
        commands.into_iter().try_for_each(|command| self.submit(command))
    }

    /// Emits a warning at most once in an invocation.
    fn warn(&mut self, text: String) -> Result<()> {
        let events = self.journal.events().iter().rev().map(|event| &event.kind);
        let mut recent = events.take_while(|kind| !matches!(kind, EventKind::Invoked(_)));
        let is_told = recent.any(|kind| matches!(kind, EventKind::Warned { text: told } if *told == text));
        if is_told { Ok(()) } else { self.submit(Command::Warn { text }) }
    }

    fn hear(&mut self) -> Result<()> {
        let Self { journal, executor, listener, .. } = self;
        executor.requests(journal.progress().halt.is_some(), &mut |command| {
            commit(journal, listener, |journal| journal.submit(command))
        })
    }

    fn submit(&mut self, command: Command) -> Result<()> {
        self.commit(|journal| journal.submit(command))
    }

    fn commit(&mut self, change: impl FnOnce(&mut Journal<S, C>) -> Committed<'_>) -> Result<()> {
        commit(self.journal, &mut self.listener, change)
    }
}

type Committed<'a> = std::result::Result<&'a Event, JournalError>;

fn commit<S: Store, C: Clock>(
    journal: &mut Journal<S, C>,
    listener: &mut Listener<'_>,
    change: impl FnOnce(&mut Journal<S, C>) -> Committed<'_>,
) -> Result<()> {
    let event = change(journal)?.clone();
    listener(&event, journal.state());
    Ok(())
}
