//! What a study's calls have cost. A call counts towards the caps until a round concludes, whether or not its answer
//! is still of use.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use superloop_core::internal::CONTRACT;
use superloop_core::optimize::{Bills, Stage};
use superloop_protocol::Bill;

use crate::error::{Context, Result};
use crate::store::Loop;
use crate::sys::disk::{read_source, write};
use crate::sys::environment::Environment;

const CALLS: &str = "calls.json";

/// The calls that have been started since a round last concluded, or in that round.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Calls {
    /// By the trial's directory, relative to the project.
    trials: BTreeMap<Utf8PathBuf, Stage>,
    is_concluded: bool,
}

pub(super) struct Billing {
    file: Utf8PathBuf,
    project: Utf8PathBuf,
    state: Mutex<State>,
}

struct State {
    calls: Calls,
    /// The trials that this invocation knows the cost of.
    bills: BTreeMap<Utf8PathBuf, (Stage, Bill)>,
    /// What drafting the cases cost, if that was in an earlier round.
    earlier_draft: Option<Bill>,
}

impl Billing {
    pub(super) fn open(study: &Utf8Path, project: &Utf8Path, environment: &Environment) -> Result<Self> {
        let file = study.join(CALLS);
        let mut calls = Calls::default();
        if file.exists() {
            calls = serde_json::from_value(read_source(&file)?.value()?).cannot("read", &file)?;
        }
        let is_concluded = calls.is_concluded;
        let state = Mutex::new(State { calls, bills: BTreeMap::new(), earlier_draft: None });
        let billing = Self { file, project: project.canonicalize_utf8().cannot("find", project)?, state };
        if !is_concluded {
            billing.charge_started(environment)?;
        }
        Ok(billing)
    }

    /// Puts a call on record before it is made, so that no crash can leave it uncharged.
    pub(super) fn start(&self, stage: Stage, trial: &Utf8Path) -> Result<()> {
        let mut state = self.state();
        if state.calls.is_concluded {
            state.calls = Calls::default();
        }
        state.calls.trials.insert(trial.strip_prefix(&self.project).unwrap_or(trial).to_owned(), stage);
        self.save(&state.calls)
    }

    /// Notes all that a trial has cost so far.
    pub(super) fn charge(&self, stage: Stage, trial: &Loop, bill: Bill) {
        self.state().bills.entry(trial.dir.clone()).or_insert((stage, bill)).1 = bill;
    }

    pub(super) fn charge_earlier_draft(&self, bill: Bill) {
        self.state().earlier_draft = Some(bill);
    }

    /// The next call that is started belongs to another round.
    pub(super) fn conclude(&self, environment: &Environment) -> Result<()> {
        self.charge_started(environment)?;
        let mut state = self.state();
        state.calls.is_concluded = true;
        self.save(&state.calls)
    }

    pub(super) fn bills(&self) -> Bills {
        let state = self.state();
        let mut bills = Bills::default();
        state.bills.values().for_each(|(stage, bill)| bills.add(*stage, *bill));
        if let Some(bill) = state.earlier_draft.filter(|_| bills.of(Stage::Draft).calls == 0) {
            bills.add(Stage::Draft, bill);
        }
        bills
    }

    fn charge_started(&self, environment: &Environment) -> Result<()> {
        let trials = self.state().calls.trials.clone();
        for (dir, stage) in trials {
            let is_known = |trial: &Loop| self.state().bills.contains_key(&trial.dir);
            if let Some(trial) =
                Loop::at(&self.project.join(dir).join(CONTRACT), environment).filter(|it| !is_known(it))
            {
                self.charge(stage, &trial, trial.journal()?.trial().bill);
            }
        }
        Ok(())
    }

    fn save(&self, calls: &Calls) -> Result<()> {
        write(&self.file, serde_json::to_vec(calls).cannot("write", &self.file)?)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
