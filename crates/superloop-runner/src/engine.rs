//! The owner of a running loop: asks core for the next step, has it done, and journals the result.

mod drive;

use std::time::{Duration, Instant};

use superloop_core::{Attribution, Command, Decision, JournalError, RECEIPT, Report, Revival};
use superloop_protocol::*;

use crate::Cancel;
use crate::bench::Bench;
use crate::disk::{remove, write};
use crate::error::{Fault, Result};
use crate::receipt::Key;
use crate::repository::branch_of;
use crate::run::Staff;
use crate::store::{Journal, new_id};

/// The most time that a crash can leave uncharged.
const HEARTBEAT: Duration = Duration::from_secs(30);

pub(crate) type Listener<'a> = Box<dyn FnMut(&Event, &State) + 'a>;

pub(crate) struct Engine<'a> {
    pub(crate) bench: &'a Bench<'a>,
    pub(crate) journal: &'a mut Journal,
    pub(crate) cancel: &'a Cancel,
    pub(crate) listener: Listener<'a>,
    pub(crate) last_beat: Instant,
}

/// What a human brings to an invocation.
pub(crate) enum Opening {
    /// No more than this grant, if it grants anything.
    Start(Grant),
    /// A decision on the plan that waits, and then the same.
    Decide(Decision, Grant),
    /// Their answer to whatever stopped the loop.
    Revive(Grant),
}

impl Engine<'_> {
    /// Runs the loop until it stops.
    pub(crate) fn run(&mut self, opening: Opening) -> Result<Report> {
        // A cancellation that an earlier engine never heard is not meant for this one.
        self.hear()?;
        // If it is refused, the loop stands as it did.
        self.open(opening)?;
        let Staff { cast, backend, settings, .. } = self.bench.staff;
        let mut invocation = Invocation::new(cast.seats());
        (invocation.team, invocation.backend, invocation.jobs) =
            (cast.team.clone(), backend.name(), settings.jobs.unwrap_or(1));
        self.submit(Command::Invoke(invocation))?;
        match self.warn().and_then(|()| self.drive()) {
            Ok(stop) => self.submit(Command::Stop(stop))?,
            Err(error) => {
                // The first error is the one to tell, and may be why this fails too.
                let _ = self.submit(Command::Stop(Stop { cause: StopCause::Error, reason: error.to_string() }));
                return Err(error);
            }
        }
        Ok(self.journal.report(false))
    }

    fn open(&mut self, opening: Opening) -> Result<()> {
        let actor = self.bench.environment.actor();
        if let Opening::Decide(decision, _) = &opening {
            self.commit(|journal| journal.decide(decision, &actor))?;
        }
        let commands = match opening {
            Opening::Start(_) if self.journal.progress().planning.is_none() => Vec::new(),
            Opening::Start(grant) | Opening::Decide(_, grant) if grant == Grant::default() => Vec::new(),
            Opening::Start(mut grant) | Opening::Decide(_, mut grant) => {
                grant.actor = actor;
                vec![Command::Grant(grant)]
            }
            Opening::Revive(grant) => {
                self.restore_branch()?;
                self.journal.revival(
                    Revival::Loop(grant.into()),
                    Attribution { actor, reason: String::new() },
                    new_id,
                )?
            }
        };
        commands.into_iter().try_for_each(|command| self.submit(command))
    }

    fn warn(&mut self) -> Result<()> {
        let Staff { backend, warnings, .. } = self.bench.staff;
        let of_staff = backend.caveat().into_iter().chain(warnings.clone());
        // For an item, the recurring loop has said it.
        let of_staff = of_staff.filter(|_| self.journal.contract().item().is_none());
        let texts: Vec<_> = of_staff.chain(self.journal.caveats()).collect();
        texts.into_iter().try_for_each(|text| self.submit(Command::Warn { text }))
    }

    fn restore_branch(&self) -> Result<()> {
        let Progress { delivery, head, .. } = self.journal.progress();
        match delivery.as_ref().and_then(|delivery| delivery.branch.as_ref()) {
            Some(branch) if !self.bench.repository.branches()?.contains(branch) => {
                self.bench.repository.create_branch(branch, &head.commit)
            }
            _ => Ok(()),
        }
    }

    fn hand_over(&mut self) -> Result<()> {
        let (repository, progress) = (&self.bench.repository, self.journal.progress());
        let branch = repository.is_users().then(|| branch_of(&self.journal.contract().metadata.name));
        let key = Key::load(self.bench.environment)?;
        let statement =
            self.journal.statement(key.public()).ok_or_else(|| Fault::NotProven(self.bench.home.name().into()))?;
        write(&self.bench.home.dir.join(RECEIPT), format!("{:#}\n", to_value(&key.sign(&statement))))?;
        match &branch {
            Some(branch) => repository.create_branch(branch, &progress.head.commit)?,
            None => drop(repository.apply(&progress.origin.start, &progress.head)?),
        }
        // Only caches are left there, and one that resists removal takes nothing from the proof.
        let _ = remove(&self.bench.workspaces);
        self.submit(Command::HandOver(Delivery { branch, signer: Some(key.id()) }))
    }

    /// Journals what other processes and the caller's token ask for.
    fn hear(&mut self) -> Result<()> {
        let home = self.bench.home;
        home.drain(|command| self.submit(command))?;
        if self.cancel.is_cancelled() && self.journal.progress().halt.is_none() {
            self.submit(Command::Interrupt)?;
        }
        Ok(())
    }

    fn beat(&mut self) -> Result<()> {
        if self.last_beat.elapsed() < HEARTBEAT {
            return Ok(());
        }
        self.last_beat = Instant::now();
        self.submit(Command::Heartbeat)
    }

    fn submit(&mut self, command: Command) -> Result<()> {
        self.commit(|journal| journal.submit(command))
    }

    fn commit(&mut self, change: impl FnOnce(&mut Journal) -> std::result::Result<&Event, JournalError>) -> Result<()> {
        let event = change(self.journal)?.clone();
        (self.listener)(&event, self.journal.state());
        Ok(())
    }
}
