//! A managed loop in a store.
//!
//! The commit point of every change is the append of its event to `events.jsonl`. Evidence is
//! written before it, and `state.json`, which is only the fold of the events, after it. Readers
//! ignore an append that a crash tore, and the next one overwrites it. Each
//! line holds the digest of the one before.

mod lines;
mod open;
mod planning;
mod proof;

use std::cell::Cell;

use superloop_protocol::{
    Decided, Digest, Document, Event, EventKind, FORMAT, History, Id, Lesson, Origin, Progress, Role, RunId, State,
    Subject, Timestamp, Verdict,
};

use self::lines::durability;
pub use self::open::check_format;
pub use self::proof::RECEIPT;
use self::proof::SshSigner;
use crate::base::error::{JournalError, at};
use crate::base::refusal::refusal;
use crate::base::store::{Clock, Durability, Store, as_written, write};
use crate::contract::attribution::Attribution;
use crate::contract::document::{CONTRACT, Contract};
use crate::gate::machine::Gate;
use crate::machine::admit::admit;
use crate::machine::apply::{fold, initial_state};
use crate::machine::command::{Command, Filed, Recorder};
use crate::machine::evidence::Evidence;
use crate::machine::resume::{ResumeScope, revive};
use crate::machine::step::Plan;
use crate::prompt::brief::{Brief, Sources};
use crate::prompt::lesson::learnt;
use crate::report::readiness::{Inventory, Readiness};
use crate::report::status::LoopStatus;
use crate::report::summary::Report;
use crate::verdict::judge::{Judgement, judge};
use crate::verdict::needs::{RUN_LOG, run_file};
use crate::verdict::run_gate::{gate_of, gate_state};

/// The name of a managed loop's event log in its directory.
pub const EVENTS: &str = "events.jsonl";
/// The file that holds a managed loop's state.
pub const STATE: &str = "state.json";

/// The event log and state of a managed loop.
///
/// Only one journal at a time may write to a store; any number may read it.
pub struct Journal<S, C> {
    store: S,
    clock: C,
    /// The milliseconds by which the clock has been set back.
    lag: Cell<i64>,
    contract: Contract,
    state: State,
    events: Vec<Event>,
    /// The length of the event log, without any torn tail.
    committed: u64,
    /// Whether this journal has synced the log. An engine that crashed may have written an event and not synced it.
    has_synced: bool,
    /// The digest of the log's last line.
    head: Option<Digest>,
    ssh_signer: Option<SshSigner>,
    evidence: Evidence,
    /// Whether `loop.yaml` still holds the provisional contract, which an approved one has replaced.
    is_stale: bool,
}

impl<S: Store, C: Clock> Journal<S, C> {
    /// Starts a loop in an empty store. `generation` is a fresh UUID.
    pub fn create(
        store: S,
        clock: C,
        contract: Contract,
        generation: &str,
        origin: Origin,
    ) -> Result<Self, JournalError> {
        contract.execution.as_ref().ok_or(JournalError::NotManaged)?;
        write(&store, CONTRACT, &contract.to_yaml())?;
        store.write(EVENTS, b"").map_err(at(EVENTS))?;
        let contract_sha256 = contract.digest().clone();
        let created = EventKind::Created { format: FORMAT, generation: generation.to_owned(), contract_sha256, origin };
        let event = Event::new(1, clock.now(), created);
        let mut journal = Self::empty(store, clock, contract, generation);
        journal.commit(event)?;
        Ok(journal)
    }

    fn empty(store: S, clock: C, contract: Contract, generation: &str) -> Self {
        let state = initial_state(&contract, generation);
        Self {
            store,
            clock,
            lag: Cell::new(0),
            contract,
            state,
            events: Vec::new(),
            committed: 0,
            has_synced: false,
            head: None,
            ssh_signer: None,
            evidence: Evidence::default(),
            is_stale: false,
        }
    }

    /// Returns the contract in force.
    pub fn contract(&self) -> &Contract {
        &self.contract
    }

    /// Returns the state after the last committed event.
    pub fn state(&self) -> &State {
        &self.state
    }

    #[doc(hidden)]
    pub fn progress(&self) -> &Progress {
        self.state.execution.as_ref().expect("a journal's first event creates its progress")
    }

    /// Returns the committed events, oldest first.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Returns what the loop should do now.
    pub fn plan(&self) -> Plan {
        crate::plan(&self.contract, &self.state, &self.now())
    }

    /// Returns the gate of an open run, to carry out [`Task::Inspect`](crate::Task::Inspect) and to analyse a check's
    /// result.
    pub fn gate(&self, run: &RunId) -> Option<Gate> {
        Some(gate_of(&self.contract, self.progress(), self.progress().open_run(run)?))
    }

    /// What the agent in this role is told in an open run. A worker is reminded of the few `lessons` that match.
    pub fn brief(&self, run: &RunId, role: Role, history: History, lessons: &[Lesson]) -> Brief {
        let (contract, state, progress, read) =
            (&self.contract, &self.state, self.progress(), &|path: &str| self.text(path));
        let Some(run) = progress.open_run(run) else { return Brief::default() };
        let gate = gate_state(contract, run);
        Brief::of(&Sources { contract, state, progress, run, gate, history, lessons, read }, role)
    }

    /// Returns the lesson to store, if the last event passed a Part that had failed before.
    #[doc(hidden)]
    pub fn lesson(&self) -> Option<Lesson> {
        let EventKind::RunRecorded(recorded) = &self.events.last()?.kind else { return None };
        let passed = recorded.log.results.first().filter(|result| result.verdict == Verdict::Pass)?;
        learnt(&self.contract, self.progress(), &Id::new(&passed.item_id), &|path| self.text(path))
    }

    fn text(&self, path: &str) -> String {
        String::from_utf8_lossy(&self.store.read(path).unwrap_or_default()).into_owned()
    }

    /// Whether the work is fit to merge, and why.
    #[doc(hidden)]
    pub fn readiness(&self, report: &Report, inventory: &Inventory) -> Readiness {
        Readiness::of(report, self.progress(), &self.events, inventory)
    }

    /// The loop's result so far. Only the caller can know whether an engine is `running` it.
    pub fn report(&self, running: bool) -> Report {
        crate::report::summary::report(&self.contract, &self.state, self.progress(), &self.events, running)
    }

    #[doc(hidden)]
    pub fn loop_status(&self, report: Report) -> LoopStatus {
        LoopStatus::of_managed(&self.contract, &self.state, report, &self.events[0].at, &self.now())
    }

    /// Admits a command and commits its event.
    pub fn submit(&mut self, command: Command) -> Result<&Event, JournalError> {
        let event = admit(&self.contract, &self.state, command, &Evidence::default(), &self.now())?;
        self.commit(event)
    }

    /// Returns warnings to show before any agent starts, such as a limit that could be exceeded unnoticed.
    #[doc(hidden)]
    pub fn caveats(&self) -> Vec<String> {
        let roles = crate::state::team::caveats(&self.contract, &self.progress().team);
        crate::state::budget::caveats(self.progress())
            .into_iter()
            .chain(roles)
            .chain(crate::contract::skill::caveats(&self.contract))
            .collect()
    }

    /// Returns the commands that resume the loop. `new_id` gives a fresh UUID.
    #[doc(hidden)]
    pub fn resume_commands(
        &self,
        resume_commands: ResumeScope,
        by: Attribution,
        new_id: impl FnMut() -> String,
    ) -> Result<Vec<Command>, JournalError> {
        Ok(revive(&self.contract, &self.state, resume_commands, by, new_id)?)
    }

    /// Judges an open run and commits the verdict. For a planner's run, stores a proposal instead.
    pub fn record(&mut self, run: &RunId) -> Result<&Event, JournalError> {
        let open = self.progress().open_run(run).ok_or_else(|| refusal!(OutOfTurn, "the run {run} is not open"))?;
        if open.subject == Subject::Plan {
            return self.propose(open.clone());
        }
        let now = self.now();
        let Judgement { log, evaluation } = judge(&self.contract, &self.state, open, &now);
        if let Some((path, text)) = evaluation {
            self.store.write(&path, text.as_bytes()).map_err(at(&path))?;
        }
        let (document, artifact) = (Box::new(Document::new(&log)?), run_file(run, RUN_LOG));
        self.store.write(&artifact, document.to_json().as_bytes()).map_err(at(&artifact))?;
        let command = Command::Record(Filed { document, artifact }, Recorder::Runner);
        self.evidence.gather(&self.store, &self.state, &command);
        let event = admit(&self.contract, &self.state, command, &self.evidence, &now)?;
        self.evidence.accept();
        self.commit(event)
    }

    /// If the clock is set back, time goes on from the last event, so that waits end and limits hold.
    fn now(&self) -> Timestamp {
        let read = self.clock.now();
        self.lag.update(|lag| lag.max(self.progress().last_event_at.millis() - read.millis()));
        read.plus_millis(self.lag.get())
    }

    fn commit(&mut self, mut event: Event) -> Result<&Event, JournalError> {
        event.previous.clone_from(&self.head);
        self.sign(&mut event)?;
        let line = event.line() + "\n";
        // A power cut that damaged one unsynced event, but spared the next, would look like tampering.
        if !self.has_synced {
            self.store.append(EVENTS, self.committed, b"", Durability::Synced).map_err(at(EVENTS))?;
            self.has_synced = true;
        }
        self.store.append(EVENTS, self.committed, line.as_bytes(), durability(&event)).map_err(at(EVENTS))?;
        self.advance(event, line.as_bytes())?;
        if self.is_stale {
            self.store.write(CONTRACT, self.contract.to_yaml().as_bytes()).map_err(at(CONTRACT))?;
            self.is_stale = false;
        }
        // The state grows with the Parts and runs, so it is not rewritten for progress that the log already holds.
        if !matches!(self.events[self.events.len() - 1].kind, EventKind::RunStarted { .. } | EventKind::Observed { .. })
        {
            self.store.write(STATE, as_written(&self.state).as_bytes()).map_err(at(STATE))?;
        }
        Ok(&self.events[self.events.len() - 1])
    }

    fn advance(&mut self, event: Event, line: &[u8]) -> Result<(), JournalError> {
        if let EventKind::Decided(Decided { contract_sha256: Some(approved), .. })
        | EventKind::Amended { contract_sha256: approved, .. } = &event.kind
        {
            (self.contract, self.is_stale) = (planning::archived(&self.store, approved)?, true);
        }
        fold(&self.contract, &mut self.state, &event);
        self.committed += line.len() as u64;
        self.head = Some(Digest::of_bytes(line.trim_ascii_end()));
        self.events.push(event);
        Ok(())
    }
}
