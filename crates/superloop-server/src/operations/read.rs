//! The operations that change nothing.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;
use superloop_core::internal::{Readiness, RunReport};
use superloop_protocol::{Event, ExperimentEntry, PendingExperiment, SignedReceipt, Timestamp};
use superloop_runner::Outcome;

use super::inputs;
use crate::app::{Caller, TICK};
use crate::error::{Error, Result};
use crate::tokens::{Scope, Token};
use crate::views::{Attempt, Detail, Output, Patch, Summary, logs_of, runs_of, views};

/// Less than the minute after which many clients give up.
const LONGEST_WAIT: u8 = 50;
/// Each waiter takes one of the runtime's 512 threads, and a request to cancel must still get one.
const MAX_WAITERS: usize = 256;

inputs! {
    pub(crate) struct Nothing {}

    pub(crate) struct OnLoop {
        /// The loop's.
        pub(crate) id: String,
    }

    pub(crate) struct Wait {
        pub(crate) id: String,
        /// The longest to wait: 50, or less if given.
        pub(crate) seconds: Option<u8>,
    }

    pub(crate) struct OnRun {
        id: String,
        run: String,
    }

    pub(crate) struct Logs {
        id: String,
        /// Only those of this run. Without it, the last five of the loop.
        run: Option<String>,
    }

    pub(crate) struct After {
        pub(crate) id: String,
        /// The sequence number of the last event that the caller has.
        pub(crate) after: Option<u64>,
    }
}

views! {
    pub(crate) struct Session {
        token: Token,
        roots: Vec<String>,
    }

    pub(crate) struct LoopList {
        pub(crate) loops: Vec<Summary>,
    }

    pub(crate) struct RunList {
        runs: Vec<RunReport>,
    }

    pub(crate) struct LogList {
        logs: Vec<Output>,
    }

    pub(crate) struct EventList {
        /// Empty once there are no more.
        events: Vec<Event>,
    }

    pub(crate) struct ExperimentList {
        experiments: Vec<ExperimentEntry>,
        pending: Option<PendingExperiment>,
    }
}

pub(crate) fn session(caller: &Caller, _: Nothing) -> Result<Session> {
    Ok(Session {
        token: caller.token.clone(),
        roots: caller.app.projects.roots.iter().map(ToString::to_string).collect(),
    })
}

pub(crate) fn list(Caller { app, .. }: &Caller, _: Nothing) -> Result<LoopList> {
    let mut loops: Vec<_> =
        app.projects.loops(&app.environment).iter().map(|(id, home)| app.summaries.of(id, home)).collect();
    loops.sort_by_key(|it| {
        (it.needs.is_empty(), it.outcome != Outcome::Running, Reverse(it.updated_at.as_ref().map(Timestamp::millis)))
    });
    Ok(LoopList { loops })
}

pub(crate) fn inspect(caller: &Caller, OnLoop { id }: OnLoop) -> Result<Detail> {
    Detail::of(&id, &caller.find(&id)?)
}

pub(crate) fn summary(caller: &Caller, id: &str) -> Result<Summary> {
    Ok(caller.app.summaries.of(id, &caller.find(id)?))
}

pub(crate) fn wait(caller: &Caller, Wait { id, seconds }: Wait) -> Result<Summary> {
    let (started, max_wait) =
        (Instant::now(), Duration::from_secs(seconds.unwrap_or(u8::MAX).min(LONGEST_WAIT).into()));
    let waiters = caller.app.waiters.clone();
    loop {
        let looked = Instant::now();
        let summary = summary(caller, &id)?;
        if summary.outcome != Outcome::Running || started.elapsed() >= max_wait || caller.app.cancel.is_cancelled() {
            return Ok(summary);
        }
        if Arc::strong_count(&waiters) - 1 > MAX_WAITERS {
            return Err(Error::new(
                "too-many",
                format!("{MAX_WAITERS} requests are waiting; follow the loop's stream"),
            ));
        }
        // A long history takes long to read, and the engine needs the processor more.
        std::thread::sleep((10 * looked.elapsed()).clamp(2 * TICK, Duration::from_secs(5)));
    }
}

pub(crate) fn runs(caller: &Caller, OnLoop { id }: OnLoop) -> Result<RunList> {
    Ok(RunList { runs: runs_of(&caller.find(&id)?)? })
}

pub(crate) fn attempt(caller: &Caller, OnRun { id, run }: OnRun) -> Result<Attempt> {
    let home = caller.find(&id)?;
    let run = runs_of(&home)?.into_iter().find(|known| known.id.as_str() == run);
    Attempt::of(
        &home,
        &run.ok_or(Error::new("not-found", "the loop has no such run"))?,
        &logs_of(&home, caller.has(Scope::Approve))?,
        &home.differ()?,
    )
}

pub(crate) fn diff(caller: &Caller, OnLoop { id }: OnLoop) -> Result<Patch> {
    Patch::read(caller.find(&id)?.diff()?)
}

pub(crate) fn change(caller: &Caller, OnLoop { id }: OnLoop) -> Result<Patch> {
    Patch::for_review(caller.find(&id)?.diff_to_read()?)
}

pub(crate) fn logs(caller: &Caller, Logs { id, run }: Logs) -> Result<LogList> {
    let mut logs = logs_of(&caller.find(&id)?, caller.has(Scope::Approve))?;
    match run {
        Some(run) => logs.retain(|log| log.run.as_str() == run),
        None => drop(logs.drain(..logs.len().saturating_sub(5))),
    }
    Ok(LogList { logs: logs.iter().map(Output::read).collect::<Result<_>>()? })
}

pub(crate) fn events(caller: &Caller, After { id, after }: After) -> Result<EventList> {
    Ok(EventList { events: caller.find(&id)?.follow(after.unwrap_or(0))?.poll()? })
}

pub(crate) fn readiness(caller: &Caller, OnLoop { id }: OnLoop) -> Result<Readiness> {
    Ok(caller.find(&id)?.readiness()?)
}

pub(crate) fn receipt(caller: &Caller, OnLoop { id }: OnLoop) -> Result<SignedReceipt> {
    Ok(caller.find(&id)?.signed_receipt()?)
}

pub(crate) fn experiments(caller: &Caller, OnLoop { id }: OnLoop) -> Result<ExperimentList> {
    let evolution = caller.find(&id)?.loop_status()?.state.evolution;
    let (experiments, pending) =
        evolution.map(|evolution| (evolution.history, evolution.pending_experiment)).unwrap_or_default();
    Ok(ExperimentList { experiments, pending })
}
