//! A plain `superloop/v2` loop in a store.
//!
//! It has no event log: `state.json` is its record. A change to that file alone commits with its
//! replacement, and a change to several with the writing of a transaction.

mod draft;
mod experiments;
mod init;
mod integrity;
mod layout;
mod migrate;
mod transaction;

use superloop_protocol::{Document, Event, LedgerEntry, Recorded, RunLog, State, Timestamp, Transaction};

pub use self::draft::{Executed, Settled};
pub use self::init::instantiate;
pub use self::layout::Layout;
pub use self::transaction::TRANSACTION;
use crate::base::error::{JournalError, changed, damaged};
use crate::base::refusal::refusal;
use crate::base::store::{Clock, Store, read, read_if_any, write};
use crate::base::text::distinct;
use crate::contract::document::Contract;
use crate::machine::admit::admit;
use crate::machine::admit::run_log::readmit;
use crate::machine::apply::apply;
use crate::machine::command::{Command, Filed, Recorder};
use crate::machine::evidence::Evidence;
use crate::report::next_view::StrategyView;
use crate::report::status::LoopStatus;
use crate::state::evolution::{Evolving, archive_of};

type Result<T> = std::result::Result<T, JournalError>;

/// The state and run history of a plain loop.
///
/// Opening a journal can finish an interrupted change, so only one at a time may be open on a store.
pub struct PlainJournal<S, C> {
    store: S,
    clock: C,
    contract: Contract,
    layout: Layout,
    state: State,
    evidence: Evidence,
    /// The evaluations and artifacts that a finite loop's history rests on.
    proofs: Vec<String>,
}

impl<S: Store, C: Clock> PlainJournal<S, C> {
    /// Finishes any interrupted change, then checks the state against the contract and, for a finite
    /// loop, against a replay of its whole history. Nothing is ever repaired or reset.
    pub fn open(store: S, clock: C, contract: Contract) -> Result<Self> {
        let mut journal = Self::load(store, clock, contract)?;
        journal.verify()?;
        Ok(journal)
    }

    fn load(store: S, clock: C, contract: Contract) -> Result<Self> {
        if contract.execution.is_some() {
            return Err(JournalError::NotPlain);
        }
        let layout = Layout::find(&store, &contract);
        let state = read(&store, &layout.state)?.parse::<State>()?.into_inner();
        let mut journal =
            Self { store, clock, contract, layout, state, evidence: Evidence::default(), proofs: Vec::new() };
        journal.recover()?;
        Ok(journal)
    }

    /// Returns the loop's contract.
    pub fn contract(&self) -> &Contract {
        &self.contract
    }

    /// Returns the current state.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// Returns the paths of the loop's files.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// `show` turns a path in the loop directory into one for the reader, and a cron schedule counts
    /// from when the loop was `created`. Fails if a strategy was changed, or the state lies in the future.
    pub fn loop_status(&self, created: &Timestamp, show: impl Fn(&str) -> String) -> Result<LoopStatus> {
        let now = self.clock.now();
        self.verify_clock(&now)?;
        let strategy =
            |evolving| StrategyView::new(evolving, show(&self.layout.strategy), show(&self.layout.experiments));
        Ok(LoopStatus::of_plain(&self.contract, &self.state, self.verified_strategies()?.map(strategy), created, &now))
    }

    /// The files that no executor may change, besides the contract.
    pub fn protected(&self) -> Vec<String> {
        let evolution = self.state.evolution.iter().filter(|_| self.contract.evolving().is_some());
        let strategies = evolution.flat_map(|evolution| {
            let archives = evolution.strategy_archives.iter().flatten().map(|anchor| archive_of(anchor.version));
            let experiments = evolution.history.iter().flat_map(|entry| {
                let approval = entry.approval.as_ref().map(|approval| &approval.artifact);
                entry.artifact.iter().chain(approval).chain(entry.decision.as_ref().map(|decision| &decision.artifact))
            });
            archives.chain(experiments.cloned()).chain([self.layout.strategy.clone()])
        });
        let runs = self.state.ledger().iter().map(|entry| entry.artifact.clone());
        distinct([self.layout.state.clone()].into_iter().chain(strategies).chain(runs).chain(self.proofs.clone()))
    }

    /// Returns the ledger entry for this exact log, if any. Fails if a different log has the same id.
    pub fn recorded(&mut self, log: &Document<RunLog>) -> Result<Option<LedgerEntry>> {
        self.verified_strategies()?;
        let Some(entry) = self.state.run(log.run_id.as_str()).cloned() else { return Ok(None) };
        if entry.sha256 != *log.digest() {
            return Err(refusal!(
                OutOfTurn,
                "another run is on record as {}; give this one its own `runId`",
                entry.run_id
            )
            .into());
        }
        // A finite loop's evidence was checked on opening.
        if !self.contract.is_finite() {
            self.readmit(&self.state.clone(), &entry)?;
        }
        Ok(Some(entry))
    }

    /// Records a run that a caller reports.
    pub fn record(&mut self, log: Document<RunLog>) -> Result<LedgerEntry> {
        let artifact = self.layout.run_log(log.run_id.as_str());
        self.file(log, artifact, Recorder::Caller)
    }

    fn file(&mut self, log: Document<RunLog>, artifact: String, by: Recorder) -> Result<LedgerEntry> {
        self.verify_clock(&self.clock.now())?;
        self.vacant(&artifact)?;
        self.submit(Command::Record(Filed { document: Box::new(log), artifact }, by))?;
        Ok(self.state.ledger()[self.state.ledger().len() - 1].clone())
    }

    /// Admits a command and commits what it changes.
    pub fn submit(&mut self, command: Command) -> Result<Event> {
        let now = self.clock.now();
        let (event, state, transaction) = self.prepare(&self.state.clone(), command, &now)?;
        match transaction {
            Some(transaction) => self.commit(&transaction)?,
            None => self.write_state(&state)?,
        }
        self.state = state;
        self.evidence.accept();
        Ok(event)
    }

    /// Computes the effects of `command` on `before`. Both recording and recovery use this.
    fn prepare(
        &mut self,
        before: &State,
        command: Command,
        now: &Timestamp,
    ) -> Result<(Event, State, Option<Transaction>)> {
        self.evidence.gather(&self.store, before, &command);
        let event = admit(&self.contract, before, command.clone(), &self.evidence, now)?;
        let after = apply(&self.contract, before.clone(), &event);
        let transaction = self.transaction(before, &command, &event, &after)?;
        Ok((event, after, transaction))
    }

    fn readmit(&mut self, before: &State, entry: &LedgerEntry) -> Result<Recorded> {
        let log = read(&self.store, &entry.artifact)?.parse::<RunLog>()?;
        if *log.digest() != entry.sha256 {
            return Err(changed(&entry.artifact));
        }
        self.evidence.gather_run(&self.store, before, &log);
        let recorded = readmit(&self.contract, before, log, entry, &self.evidence);
        self.evidence.accept();
        recorded.map_err(|refusal| damaged(&entry.artifact, format!("no longer holds: {refusal}")))
    }

    fn evolving(&self) -> Result<Evolving<'_>> {
        self.verified_strategies()?;
        Ok(Evolving::of(&self.contract, &self.state)?)
    }

    fn vacant(&self, path: &str) -> Result<()> {
        read_if_any(&self.store, path)?.map_or(Ok(()), |_| {
            Err(refusal!(OutOfTurn, "{path} exists, and is never overwritten; choose another id").into())
        })
    }

    fn write_state(&self, state: &State) -> Result<()> {
        write(&self.store, &self.layout.state, &Document::new(state)?.to_json())
    }
}
