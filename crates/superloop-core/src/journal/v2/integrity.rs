//! Whether a stored state is one that the rules could have produced.

use std::collections::HashMap;

use superloop_protocol::{
    Document, Event, EventKind, GoalAction, LedgerEntry, PartResolution, Problem, Recorded, RunStatus, State, Strategy,
    Timestamp,
};

use super::{PlainJournal, Result};
use crate::base::error::{JournalError, changed, damaged};
use crate::base::refusal::require;
use crate::base::store::{Clock, Store, read};
use crate::base::text::repeated;
use crate::contract::attribution::{Attribution, SKEW, independent};
use crate::contract::document::Contract;
use crate::machine::admit::operator::{may_resume, reopen_part};
use crate::machine::apply::{fold, initial_state};
use crate::machine::evidence::Evidence;
use crate::state::budget::accounting_day;
use crate::state::evolution::{Evolving, archive_of, has_counters};

impl<S: Store, C: Clock> PlainJournal<S, C> {
    pub(super) fn verify(&mut self) -> Result<()> {
        let state = self.state.clone();
        self.verify_state(&state)
    }

    /// Leaves the evidence as it stood after `state`'s last run.
    pub(super) fn verify_state(&mut self, state: &State) -> Result<()> {
        self.blame_state([incoherence(&self.contract, state), unbound(&self.contract, state)].concat())?;
        (self.evidence, self.proofs) = (Evidence::default(), Vec::new());
        if self.contract.is_finite() { self.replay(state) } else { Ok(()) }
    }

    pub(super) fn blame_state(&self, problems: Vec<Problem>) -> Result<()> {
        if problems.is_empty() {
            return Ok(());
        }
        Err(read(&self.store, &self.layout.state)?.reject(problems).into())
    }

    /// Applies the runs and reopenings again, in order of time, and compares the outcome.
    fn replay(&mut self, stored: &State) -> Result<()> {
        let mut state = initial_state(&self.contract, "");
        let mut reopenings: Vec<_> = stored.part_resolutions.iter().flatten().collect();
        reopenings.sort_by_key(|resolution| resolution.resolved_at.millis());
        let (mut reopenings, mut asked) = (reopenings.into_iter().peekable(), HashMap::new());
        for entry in stored.ledger() {
            while let Some(resolution) =
                reopenings.next_if(|next| next.resolved_at.millis() < entry.finished_at.millis())
            {
                self.reopen_again(&mut state, resolution)?;
            }
            let recorded = self.readmit(&state, entry)?;
            let Recorded { log, goal, .. } = &recorded;
            let evaluations = log.evaluations().map(|file| &file.artifact);
            self.proofs.extend(evaluations.chain(log.artifacts().map(|artifact| &artifact.reference)).cloned());
            if goal.as_ref().is_some_and(|goal| goal.next_action == GoalAction::AskHuman) {
                asked.insert(
                    &entry.run_id,
                    (entry, log.goal_evaluation.as_ref().and_then(|goal| goal.verdict.waiting())),
                );
            }
            fold(
                &self.contract,
                &mut state,
                &Event::new(0, entry.finished_at.clone(), EventKind::RunRecorded(Box::new(recorded))),
            );
        }
        reopenings.try_for_each(|resolution| self.reopen_again(&mut state, resolution))?;

        let mut problems = Vec::new();
        let edited = "does not match the recorded runs; restore the file";
        require!(problems, stored.items.len() == state.items.len(), "/items", "{edited}");
        let differing = stored.items.iter().zip(&state.items).position(|(stored, replayed)| stored != replayed);
        problems.extend(differing.map(|i| Problem::new(format!("/items/{i}"), edited)));
        require!(problems, stored.lifecycle == state.lifecycle, "/lifecycle", "{edited}");
        for (i, answer) in stored.goal_resolutions.iter().flatten().enumerate() {
            let answers = asked.remove(&answer.evidence_run_id).is_some_and(|(run, waiting)| {
                (&run.artifact, &run.sha256, waiting)
                    == (&answer.evidence_run_artifact, &answer.evidence_run_sha256, Some(answer.from_verdict))
                    && run.finished_at.millis() <= answer.resolved_at.millis()
            });
            let is_valid = answers && independent(&answer.actor, self.contract.gate_roles()).is_ok();
            require!(
                problems,
                is_valid,
                format!("/goalResolutions/{i}"),
                "is not a human's answer to a Goal evaluation"
            );
        }
        if let (false, Err(why)) = (stored.is_paused(), may_resume(&self.contract, stored)) {
            problems.push(Problem::new("/paused", format!("must be true: {why}")));
        }
        self.blame_state(problems)
    }

    fn reopen_again(&self, state: &mut State, stored: &PartResolution) -> Result<()> {
        let by = Attribution { actor: stored.actor.clone(), reason: "replayed".into() };
        let again = reopen_part(&self.contract, state, &stored.part_id, stored.id.clone(), &by, &stored.resolved_at);
        if again.map(|again| PartResolution { actor: by.actor, reason: stored.reason.clone(), ..again }).as_ref()
            != Ok(stored)
        {
            return self.blame_state(vec![Problem::new(
                "/partResolutions",
                format!("{} does not fit the history", stored.id),
            )]);
        }
        fold(
            &self.contract,
            state,
            &Event::new(0, stored.resolved_at.clone(), EventKind::PartReopened(stored.clone())),
        );
        Ok(())
    }

    pub(super) fn verify_clock(&self, now: &Timestamp) -> Result<()> {
        self.blame_state(ahead_of(&self.state, now))
    }

    /// `None` if the loop does not evolve.
    pub(super) fn verified_strategies(&self) -> Result<Option<Evolving<'_>>> {
        let Some(evolving) = self.contract.evolving().map(|_| Evolving::of(&self.contract, &self.state)).transpose()?
        else {
            return Ok(None);
        };
        let anchors = evolving.state.strategy_archives.as_deref().unwrap_or_default();
        if !anchors.contains(&evolving.active) {
            return Err(damaged(&self.layout.state, "has no archive of the active strategy; run `loopctl migrate`"));
        }
        let archives = anchors.iter().map(|anchor| (archive_of(anchor.version), anchor));
        for (path, anchor) in archives.chain([(self.layout.strategy.clone(), &evolving.active)]) {
            if *self.strategy(&path, anchor.version)?.digest() != anchor.sha256 {
                return Err(changed(&path));
            }
        }
        Ok(Some(evolving))
    }

    pub(super) fn strategy(&self, path: &str, version: u64) -> std::result::Result<Document<Strategy>, JournalError> {
        let strategy = read(&self.store, path)?.parse::<Strategy>()?;
        let is_ours = strategy.loop_name == self.state.loop_name && strategy.version == version;
        if is_ours {
            Ok(strategy)
        } else {
            Err(damaged(path, format!("is not version {version} of this loop's strategy")))
        }
    }
}

/// Finds where a state contradicts itself.
pub(super) fn incoherence(contract: &Contract, state: &State) -> Vec<Problem> {
    let (mut problems, name, ledger) = (Vec::new(), &contract.metadata.name, state.ledger());
    require!(
        problems,
        state.loop_name == name.as_str(),
        "/loop",
        "`{}` is not the contract's loop, `{name}`",
        state.loop_name
    );
    require!(problems, state.execution.is_none(), "/execution", "belongs to a managed loop");
    let evolution = || state.evolution.iter();
    let versions = evolution().flat_map(|e| e.strategy_archives.iter().flatten()).map(|anchor| anchor.version);
    for (at, twice) in [
        ("/recordedRuns", repeated(ledger.iter().map(|entry| &entry.run_id)).cloned()),
        ("/items", repeated(state.items.iter().map(|item| &item.id)).cloned()),
        ("/partResolutions", repeated(state.part_resolutions.iter().flatten().map(|r| &r.id)).cloned()),
        ("/goalResolutions", repeated(state.goal_resolutions.iter().flatten().map(|r| &r.id)).cloned()),
        (
            "/evolution/history",
            repeated(evolution().flat_map(|e| &e.history).map(|entry| &entry.experiment_id)).cloned(),
        ),
        ("/evolution/strategyArchives", repeated(versions).map(|version| version.to_string())),
    ] {
        problems.extend(twice.map(|id| Problem::new(at, format!("`{id}` appears twice"))));
    }
    let is_real = accounting_day(state).is_none_or(|day| format!("{day}T00:00:00Z").parse::<Timestamp>().is_ok());
    require!(problems, is_real, "/budgets/date", "is not a day of the calendar");
    require!(
        problems,
        ledger.is_sorted_by_key(|entry| entry.finished_at.millis()),
        "/recordedRuns",
        "is not in order of time"
    );
    if let Some(LedgerEntry { finished_at, .. }) = ledger.iter().rfind(|entry| entry.status != RunStatus::DryRun) {
        require!(
            problems,
            state.last_run_at.as_ref() == Some(finished_at),
            "/lastRunAt",
            "must be the last run's, {finished_at}"
        );
    }
    problems
}

/// Finds where a state is not bound to this contract, or has the wrong shape for it.
fn unbound(contract: &Contract, state: &State) -> Vec<Problem> {
    let mut problems = Vec::new();
    let is_current =
        state.generation.is_some() && state.contract_sha256.is_some() && state.evolution.iter().all(has_counters);
    require!(problems, is_current, "", "is from an earlier release; run `loopctl migrate`");
    let is_ours = state.contract_sha256.iter().all(|digest| digest == contract.digest());
    let advice = "undo the edit, or start a new loop";
    require!(problems, is_ours, "/contractSha256", "the contract was edited after the loop began; {advice}");
    let finite = [state.lifecycle.is_some(), state.part_resolutions.is_some(), state.goal_resolutions.is_some()];
    let fits = finite == [contract.is_finite(); 3] && (state.recorded_runs.is_some() || !contract.is_finite());
    require!(
        problems,
        fits,
        "",
        "a finite loop, and no other, has `lifecycle`, `partResolutions` and `goalResolutions`"
    );
    problems
}

/// Finds the times in a state that are later than `now`.
pub(super) fn ahead_of(state: &State, now: &Timestamp) -> Vec<Problem> {
    let (mut problems, latest) = (Vec::new(), now.plus_millis(SKEW));
    let is_past = state.last_run_at.iter().all(|last| last.millis() <= latest.millis());
    require!(problems, is_past, "/lastRunAt", "is in the future; check the clock, which says {now}");
    let is_past = accounting_day(state).is_none_or(|day| day <= latest.day());
    require!(problems, is_past, "/budgets/date", "is in the future; check the clock, which says {now}");
    problems
}
