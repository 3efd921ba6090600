//! Makes a study's calls. Each is a trial, named by the digest of all that decides it.

use std::sync::PoisonError;

use camino::Utf8Path;
use serde::Serialize;
use serde_json::{Value, json};
use superloop_core::Outcome;
use superloop_core::internal::CONTRACT;
use superloop_core::optimize::{Grade, Stage, StudyOutcome, StudyTask, Trial, TrialState};
use superloop_protocol::{Digest, EventKind, Name, Outline, Role, Snapshot};

use super::invocation::Invocation;
use super::{Halt, StudyNote, StudyResult};
use crate::api::run::Run;
use crate::error::{ErrorKind, Result};
use crate::store::{Loop, TRIALS};
use crate::sys::disk::remove;
use crate::sys::parallel::each;

/// After this many failures, while its agent completes other calls, the call itself is considered faulty.
const MAX_FAILURES: usize = 2;

#[derive(Serialize)]
pub(super) struct Call<'a> {
    #[serde(skip)]
    pub(super) project: &'a Utf8Path,
    pub(super) outline: Outline,
    /// The role whose agent acts as the worker.
    pub(super) role: Role,
    pub(super) instructions: Option<&'a str>,
    pub(super) is_reviewed: bool,
    pub(super) start: Option<&'a Snapshot>,
    /// Tells apart calls that are otherwise the same.
    pub(super) salt: Value,
}

impl<'a> Call<'a> {
    fn of(task: &StudyTask, project: &'a Utf8Path, salt: Value) -> Self {
        let (outline, role) = (task.outline(), task.role());
        Self { project, outline, role, instructions: None, is_reviewed: false, start: None, salt }
    }
}

/// A trial that is over.
pub(super) struct Settled {
    home: Loop,
    pub(super) trial: Trial,
    /// Whether the trial finished in an earlier invocation.
    was_on_record: bool,
}

impl Invocation<'_> {
    /// Asks once more if the first answer cannot be used. The inner error says why the second cannot either.
    pub(super) fn ask<T>(
        &self,
        stage: Stage,
        project: &Utf8Path,
        task: StudyTask,
        salt: Value,
        parse: impl Fn(&str) -> std::result::Result<T, String>,
    ) -> StudyResult<std::result::Result<T, String>> {
        let once = |task: &StudyTask| -> StudyResult<_> {
            let (trial, output) = self.send(stage, project, task, salt.clone())?;
            let missing = || trial.mishap.clone().unwrap_or("the file was not written".into());
            Ok((output.ok_or_else(missing).and_then(|text| parse(&text)), trial.state))
        };
        match once(&task)? {
            (Err(why), TrialState::Done) => Ok(once(&task.again(&why))?.0),
            (answer, _) => Ok(answer),
        }
    }

    /// Makes the call, and returns its trial and what its worker wrote.
    pub(super) fn send(
        &self,
        stage: Stage,
        project: &Utf8Path,
        task: &StudyTask,
        salt: Value,
    ) -> StudyResult<(Trial, Option<String>)> {
        let Settled { home, trial, .. } = self.call(stage, &Call::of(task, project, salt))?;
        let bytes = trial.output.as_ref().map(|artifact| home.artifact(artifact)).transpose()?;
        let text = bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok((trial, text.filter(|text| !text.trim().is_empty())))
    }

    /// A trial that is done or, if the call itself makes its agent fail, the last that failed. An agent that fails at
    /// anything halts the study, so that an outage is never a result.
    pub(super) fn call(&self, stage: Stage, call: &Call<'_>) -> StudyResult<Settled> {
        let (mut number, mut failures) = (0, 0);
        loop {
            number += 1;
            let settled = self.settle(stage, call, number)?;
            let verdict = match settled.trial.state {
                TrialState::Done => return Ok(settled),
                TrialState::Failed(role) => {
                    let (desk, role) = (self.folder.desk(), if role == Role::Worker { call.role } else { role });
                    &self.settle(
                        stage,
                        &Call { role, ..Call::of(&StudyTask::ping(), &desk, json!(settled.trial.report.name)) },
                        1,
                    )?
                }
                _ => &settled,
            };
            match verdict.trial.state {
                TrialState::Done => failures += 1,
                _ if verdict.was_on_record => {}
                _ => Err(ErrorKind::StudyStuck(
                    settled.trial.mishap.clone().unwrap_or(settled.trial.report.reason.clone()),
                ))?,
            }
            if failures == MAX_FAILURES {
                return Ok(settled);
            }
        }
    }

    /// Runs the call's trial of this number unless it is over, and charges it.
    fn settle(&self, stage: Stage, call: &Call<'_>, number: u32) -> StudyResult<Settled> {
        let players = [Some(call.role), call.is_reviewed.then_some(Role::Evaluator)];
        let key = Digest::of_value(&json!([call, players.map(|role| Some(self.study_agents.agent_config(role?)))]));
        let kind = call.outline.parts.first().map_or("case", |part| part.id.as_str());
        let name = Name::new(format!("{kind}-{key:.24}-{number}"));
        let find = || -> Result<_> {
            let home = Loop::at(&call.project.join(TRIALS).join(name.as_str()).join(CONTRACT), self.environment);
            home.map(|home| home.journal().map(|journal| (home, journal.trial()))).transpose()
        };
        let begun = match find()? {
            Some((home, trial)) if trial.state != TrialState::Unfinished => {
                self.bill(stage, &home, &trial, true);
                return Ok(Settled { home, trial, was_on_record: true });
            }
            other => other.map(|(home, _)| home),
        };
        let halt = self.run_trial(stage, call, &name, begun.as_ref());
        let Some((home, trial)) = find()? else { return Err(halt) };
        self.bill(stage, &home, &trial, false);
        if trial.state == TrialState::Unfinished {
            return Err(halt);
        }
        let _only_caches = remove(home.workspaces(home.journal()?.state())?);
        // One that an earlier invocation left may have lost its attempt to the crash.
        let was_on_record = begun.is_some() && trial.state == TrialState::Void;
        Ok(Settled { home, trial, was_on_record })
    }

    /// Has each contender answer each case, as often as the design says, and in turns as to who goes first.
    pub(super) fn grades<C: Sync>(
        &self,
        cases: &[C],
        contenders: &[&str],
        repeats: u8,
        answer: impl Fn(&C, &str, u8) -> StudyResult<Grade> + Sync,
    ) -> StudyResult<Vec<Vec<Grade>>> {
        each(cases, self.study_agents.jobs(), |place, case| {
            let mut answers = vec![Vec::new(); contenders.len()];
            for (repeat, turn) in (0..repeats).flat_map(|repeat| (0..contenders.len()).map(move |turn| (repeat, turn)))
            {
                let side = (turn + place) % contenders.len();
                answers[side].push(answer(case, contenders[side], repeat)?);
            }
            Ok(answers.iter().map(|answers| Grade::over(answers)).collect())
        })
    }

    /// Returns why the study must halt, should the trial not be over.
    fn run_trial(&self, stage: Stage, call: &Call<'_>, name: &Name, begun: Option<&Loop>) -> Halt {
        let interrupted = || Halt::because(StudyOutcome::Interrupted, "it was interrupted");
        let (max_usd, max_stage_usd) = self.caps();
        match self.billing.bills().overrun(stage, max_usd, max_stage_usd) {
            _ if self.study.cancel.is_cancelled() => return interrupted(),
            Some(overrun) => return Halt::because(StudyOutcome::OutOfMoney, overrun),
            None => {}
        }
        if let Err(error) = self.billing.start(stage, &call.project.join(TRIALS).join(name.as_str())) {
            return error.into();
        }
        let new =
            || Run::outline(call.outline.clone()).trial(name.clone(), call.start.cloned()).reviewed(call.is_reviewed);
        let run =
            begun.map_or_else(new, Run::carry_on).only_with(self.study_agents.settings(call.role, call.instructions));
        let run = run.cancel_on(self.study.cancel.clone()).on_event(|event, _| {
            if let EventKind::Warned { text } = &event.kind {
                self.warn(text);
            }
        });
        match run.execute(call.project, self.environment) {
            Ok(report) if report.outcome == Outcome::Interrupted => interrupted(),
            Ok(report) => ErrorKind::StudyStuck(report.reason).into(),
            Err(error) => error.into(),
        }
    }

    fn bill(&self, stage: Stage, home: &Loop, trial: &Trial, was_on_record: bool) {
        self.billing.charge(stage, home, trial.bill);
        let so_far = self.billing.bills().of(stage);
        if !was_on_record {
            (self.study.listener)(StudyNote::Called { stage, trial: &home.dir, so_far });
        }
        if trial.bill.unpriced > 0 && self.caps() != (None, None) {
            self.warn(
                "The cost of some calls is unknown, and the caps cannot count it; `prices` in the settings can give it",
            );
        }
    }

    /// Emits a warning, at most once for each text.
    pub(super) fn warn(&self, text: &str) {
        if self.warnings.lock().unwrap_or_else(PoisonError::into_inner).insert(text.to_owned()) {
            (self.study.listener)(StudyNote::Warned(text));
        }
    }
}
