//! Turns an executor's draft into the recorded run log. The run is charged whatever its outcome.

use std::time::Duration;

use serde_json::{Value, json};
use superloop_protocol::{
    Document, Exit, Failure, Invalid, LedgerEntry, RunBudget, RunId, RunLog, RunStatus, Source, Timestamp, to_value,
};

use super::transaction::TRANSACTION;
use super::{PlainJournal, Result};
use crate::base::store::{Clock, Store};
use crate::machine::admit::run_log::overruns;
use crate::machine::command::Recorder;
use crate::state::evolution::Evolving;
use crate::verdict::needs::RUN_LOG;

const INVALID: &str = "invalid-run-log";
const LONGEST_SUMMARY: usize = 2000;

/// What a daemon saw of one run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Executed {
    /// The run's id.
    pub run: RunId,
    /// When the run started.
    pub started_at: Timestamp,
    /// When the run finished.
    pub finished_at: Timestamp,
    /// The run's duration, as the daemon measured it.
    pub runtime: Duration,
    /// How the command ended; `None` for a dry run.
    pub exit: Option<Exit>,
    /// The protected files that had to be restored.
    pub tampered: Vec<String>,
    /// The log that the command wrote.
    pub draft: Option<Vec<u8>>,
}

impl Executed {
    /// The file in a run's directory that its command writes its log to.
    pub const DRAFT: &str = "run-log.draft.json";

    /// Creates a dry run. Fill in the other fields to describe a real one.
    pub fn new(run: RunId, started_at: Timestamp, finished_at: Timestamp, runtime: Duration) -> Self {
        Self { run, started_at, finished_at, runtime, exit: None, tampered: Vec::new(), draft: None }
    }
}

/// A daemon's run, once it is recorded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settled {
    /// The log that was recorded.
    pub log: RunLog,
    /// The run's entry in the ledger.
    pub entry: LedgerEntry,
    /// The protocol's event types for what became of the draft.
    pub events: Vec<&'static str>,
}

impl<S: Store, C: Clock> PlainJournal<S, C> {
    /// Where the log of a daemon's run is kept.
    pub fn daemon_log(&self, run: &str) -> String {
        format!("{}/{RUN_LOG}", self.layout.run_folder(run))
    }

    /// Records the command's draft. If the draft is invalid, records a failure with the same cost instead.
    pub fn settle(&mut self, executed: &Executed) -> Result<Settled> {
        let Executed { run, started_at, finished_at, exit, tampered, .. } = executed;
        let finished_at =
            self.state.last_finish().into_iter().fold(finished_at.at_least(started_at), Timestamp::at_least);
        let mut log = RunLog::empty(
            &self.state.loop_name,
            run.clone(),
            RunStatus::DryRun,
            started_at.clone(),
            finished_at.clone(),
        );
        let draft = executed.draft.as_ref().map(|bytes| Source::from_bytes(Executed::DRAFT, bytes)?.value());
        log.budget = figures(draft.iter().flatten().next().unwrap_or(&Value::Null), executed.runtime);
        let Some(exit) = exit else { return self.charge(log, None, Vec::new()) };

        let mut events = Vec::new();
        let draft = match draft {
            _ if !tampered.is_empty() => {
                Err(("protected-file-tamper", format!("the command changed {}", tampered.join(", "))))
            }
            _ if *exit != Exit::SUCCESS => Err(("command-failed", format!("the command {exit}"))),
            None => Err(("missing-run-log", "the command wrote no log to $LOOP_RUN_LOG".into())),
            Some(draft) => self.own_draft(draft, run).map_err(|why| (INVALID, why)),
        };
        if draft.is_err() && tampered.is_empty() {
            events.push("executor-fallback-log");
        }
        let overruns = overruns(&self.contract, &log.budget);
        if !overruns.is_empty() {
            events.push("executor-budget-exceeded");
            log.status = RunStatus::BudgetExceeded;
            return self.charge(log, Some(("budget-exceeded", Invalid::new("", overruns).to_string())), events);
        }
        let failure = match draft.map(|draft| self.file_draft(draft, &log)) {
            Ok(Ok(settled)) => return Ok(settled),
            // Once the transaction is stored, the draft is as good as recorded.
            Ok(Err(error)) if self.store.read(TRANSACTION).is_ok() => return Err(error),
            Ok(Err(error)) => {
                events.push("executor-draft-rejected");
                (INVALID, error.to_string())
            }
            Err(failure) => failure,
        };
        (log.status, log.budget.items_attempted) = (RunStatus::Failed, 0);
        self.charge(log, Some(failure), events)
    }

    /// The draft, provided that it is the finished log of this run, under the active strategy.
    fn own_draft(&self, draft: std::result::Result<Value, Invalid>, run: &RunId) -> std::result::Result<Value, String> {
        let mut draft = draft.map_err(|invalid| invalid.to_string())?;
        if draft["runId"] != run.as_str() {
            return Err(format!("the draft's `runId` must be {run}, which is in $LOOP_RUN_ID"));
        }
        if [RunStatus::Running, RunStatus::DryRun].iter().any(|status| draft["status"] == json!(status)) {
            return Err(format!("a command's run cannot end as {}", draft["status"]));
        }
        let has_results = draft["results"].as_array().is_some_and(|results| !results.is_empty());
        if let (true, Ok(evolving), Some(fields)) =
            (has_results, Evolving::of(&self.contract, &self.state), draft.as_object_mut())
        {
            let active = to_value(&evolving.active);
            if *fields.entry("strategy").or_insert(active.clone()) != active {
                return Err(format!("the draft's `strategy` must be the active one, {active}"));
            }
        }
        Ok(draft)
    }

    /// The daemon's own times and figures replace whatever the draft says.
    fn file_draft(&mut self, mut draft: Value, measured: &RunLog) -> Result<Settled> {
        draft["startedAt"] = json!(measured.started_at);
        draft["finishedAt"] = json!(measured.finished_at);
        draft["budget"] = to_value(&measured.budget);
        let log = Document::<RunLog>::from_value(draft).map_err(|problems| Invalid::new("the draft", problems))?;
        let entry = self.file(log.clone(), self.daemon_log(log.run_id.as_str()), Recorder::Runner)?;
        Ok(Settled { log: log.into_inner(), entry, events: Vec::new() })
    }

    fn charge(
        &mut self,
        mut log: RunLog,
        failure: Option<(&str, String)>,
        events: Vec<&'static str>,
    ) -> Result<Settled> {
        log.failure = failure
            .map(|(kind, why)| Failure { kind: kind.into(), summary: why.chars().take(LONGEST_SUMMARY).collect() });
        let entry = self.file(Document::new(&log)?, self.daemon_log(log.run_id.as_str()), Recorder::Runner)?;
        Ok(Settled { log, entry, events })
    }
}

/// Reads the draft's budget figures. A missing or malformed figure counts as zero.
fn figures(draft: &Value, runtime: Duration) -> RunBudget {
    // This cap is far above any limit, and small enough that a day's sum stays finite.
    const LARGEST: f64 = 1e15;
    let reported =
        |key: &str| draft["budget"][key].as_f64().filter(|figure| *figure >= 0.0).unwrap_or(0.0).min(LARGEST);
    let items = Some(reported("itemsAttempted")).filter(|items| items.fract() == 0.0).unwrap_or(0.0) as usize;
    RunBudget {
        runtime_minutes: runtime.as_secs_f64() / 60.0,
        items_attempted: items.max(draft["results"].as_array().map_or(0, Vec::len)),
        estimated_usd: reported("estimatedUsd"),
    }
}
