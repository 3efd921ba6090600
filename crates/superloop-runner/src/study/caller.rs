//! Makes a study's calls. Each is a trial, named by the digest of all that decides it.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;
use serde_json::{Value, json};
use superloop_core::study::{Bills, Errand, Stage, StudyOutcome, Trial, TrialState};
use superloop_core::{CONTRACT, Outcome};
use superloop_protocol::*;

use super::invocation::Invocation;
use super::{Going, Halt, StudyNote};
use crate::disk::remove;
use crate::error::{Fault, Result};
use crate::loops::TRIALS;
use crate::{Loop, Run};

/// A request that is refused so often, by an agent that answers others, is at fault itself.
const MOST_REFUSALS: usize = 2;

#[derive(Serialize)]
pub(super) struct Call<'a> {
    #[serde(skip)]
    pub(super) project: &'a Utf8Path,
    pub(super) outline: Outline,
    /// Whose agent is the worker.
    pub(super) role: Role,
    pub(super) instructions: Option<&'a str>,
    pub(super) is_reviewed: bool,
    pub(super) start: Option<&'a Snapshot>,
    /// Tells apart calls that are otherwise the same.
    pub(super) salt: Value,
}

/// What the trials of an invocation have come to.
#[derive(Default)]
pub(super) struct Tab(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    bills: Bills,
    billed: HashSet<Utf8PathBuf>,
    answered: Vec<Role>,
    warnings: HashSet<String>,
}

impl Tab {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn bills(&self) -> Bills {
        self.entries().bills.clone()
    }

    pub(super) fn charge(&self, stage: Stage, bill: Bill) {
        self.entries().bills.add(stage, bill);
    }
}

impl Invocation<'_> {
    /// Asks once more if the first answer cannot be used. The inner error says why the second cannot either.
    pub(super) fn ask<T>(
        &self,
        stage: Stage,
        project: &Utf8Path,
        errand: Errand,
        salt: Value,
        parse: impl Fn(&str) -> std::result::Result<T, String>,
    ) -> Going<std::result::Result<T, String>> {
        let once = |errand: &Errand| -> Going<_> {
            let (trial, output) = self.send(stage, project, errand, salt.clone())?;
            let missing = || trial.mishap().unwrap_or("the file was not written".into());
            Ok((output.ok_or_else(missing).and_then(|text| parse(&text)), trial.state))
        };
        match once(&errand)? {
            (Err(why), TrialState::Done) => Ok(once(&errand.again(&why))?.0),
            (answer, _) => Ok(answer),
        }
    }

    /// The errand's trial, and what its worker wrote.
    pub(super) fn send(
        &self,
        stage: Stage,
        project: &Utf8Path,
        errand: &Errand,
        salt: Value,
    ) -> Going<(Trial, Option<String>)> {
        let (outline, role) = (errand.outline(), errand.role());
        let call = Call { project, outline, role, instructions: None, is_reviewed: false, start: None, salt };
        let (home, trial) = self.call(stage, &call)?;
        let bytes = trial.output.as_ref().map(|artifact| home.artifact(artifact)).transpose()?;
        let text = bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok((trial, text.filter(|text| !text.trim().is_empty())))
    }

    /// A trial that is done, or whose request is refused for good.
    pub(super) fn call(&self, stage: Stage, call: &Call<'_>) -> Going<(Loop, Trial)> {
        let players = [Some(call.role), call.is_reviewed.then_some(Role::Evaluator)];
        let key = Digest::of_value(&json!([call, players.map(|role| Some(self.troupe.player(role?)))]));
        let kind = call.outline.parts.first().map_or("case", |part| part.id.as_str());
        let mut number = 0;
        loop {
            number += 1;
            let name = Name::new(format!("{kind}-{key:.24}-{number}"));
            let is_new = self.find(call, &name)?.is_none();
            match self.settle(stage, call, &name)? {
                (_, trial) if trial.state == TrialState::Void && is_new => Err(Fault::StudyStuck(trial.report.reason))?,
                (_, trial) if trial.state == TrialState::Void => {}
                settled => return Ok(settled),
            }
        }
    }

    fn find(&self, call: &Call<'_>, name: &Name) -> Result<Option<(Loop, Trial)>> {
        let home = Loop::at(&call.project.join(TRIALS).join(name.as_str()).join(CONTRACT), self.environment);
        home.map(|home| home.journal().map(|journal| (home, journal.trial()))).transpose()
    }

    /// Runs a trial unless it is over, and charges it.
    fn settle(&self, stage: Stage, call: &Call<'_>, name: &Name) -> Going<(Loop, Trial)> {
        let is_trusted = self.tab.entries().answered.contains(&call.role);
        let is_over = |(_, trial): &(Loop, Trial)| match trial.state {
            TrialState::Refused(times) => is_trusted && times >= MOST_REFUSALS,
            state => state != TrialState::Unfinished,
        };
        let (mut found, mut halt) = (self.find(call, name)?, None);
        let is_on_record = found.as_ref().is_some_and(is_over);
        while halt.is_none() && !found.as_ref().is_some_and(is_over) {
            let before = found.as_ref().map(|(_, trial)| trial.state);
            halt = Some(self.run_trial(stage, call, name, found.as_ref().map(|(home, _)| home)));
            found = self.find(call, name)?;
            let state = found.as_ref().map(|(_, trial)| trial.state);
            halt.take_if(|_| is_trusted && matches!(state, Some(TrialState::Refused(_))) && state != before);
        }
        if let Some((home, trial)) = &found {
            self.bill(stage, call.role, home, trial, is_on_record);
        }
        match found.filter(is_over) {
            Some((home, trial)) if is_on_record => Ok((home, trial)),
            Some((home, trial)) => {
                let _only_caches = remove(home.workspaces(home.journal()?.state())?);
                Ok((home, trial))
            }
            None => Err(halt.expect("a trial that is not over was run")),
        }
    }

    /// Returns why the study must halt, should the trial not be over.
    fn run_trial(&self, stage: Stage, call: &Call<'_>, name: &Name, begun: Option<&Loop>) -> Halt {
        let interrupted = || Halt::because(StudyOutcome::Interrupted, "it was interrupted");
        let (max_usd, max_stage_usd) = self.caps();
        match self.tab.bills().overrun(stage, max_usd, max_stage_usd) {
            _ if self.study.cancel.is_cancelled() => return interrupted(),
            Some(overrun) => return Halt::because(StudyOutcome::OutOfMoney, overrun),
            None => {}
        }
        let new =
            || Run::outline(call.outline.clone()).trial(name.clone(), call.start.cloned()).reviewed(call.is_reviewed);
        let run = begun.map_or_else(new, Run::carry_on).only_with(self.troupe.settings(call.role, call.instructions));
        let run = run.cancel_on(self.study.cancel.clone()).on_event(|event, _| {
            if let EventKind::Warned { text } = &event.kind {
                self.warn(text);
            }
        });
        match run.execute(call.project, self.environment) {
            Ok(report) if report.outcome == Outcome::Interrupted => interrupted(),
            Ok(report) => Fault::StudyStuck(report.reason).into(),
            Err(error) => error.into(),
        }
    }

    fn bill(&self, stage: Stage, role: Role, home: &Loop, trial: &Trial, is_on_record: bool) {
        let mut entries = self.tab.entries();
        if trial.state == TrialState::Done && !entries.answered.contains(&role) {
            entries.answered.push(role);
        }
        if entries.billed.insert(home.dir.clone()) {
            entries.bills.add(stage, trial.bill);
        }
        let so_far = entries.bills.of(stage);
        drop(entries);
        if !is_on_record {
            (self.study.listener)(StudyNote::Called { stage, trial: &home.dir, so_far });
        }
        if trial.bill.unpriced > 0 && self.caps() != (None, None) {
            self.warn(
                "The cost of some calls is unknown, and the caps cannot count it; `prices` in the settings can give it",
            );
        }
    }

    /// Once for each text.
    pub(super) fn warn(&self, text: &str) {
        if self.tab.entries().warnings.insert(text.to_owned()) {
            (self.study.listener)(StudyNote::Warned(text));
        }
    }
}
