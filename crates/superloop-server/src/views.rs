//! What callers are shown of a loop.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::sync::{Mutex, PoisonError};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use schemars::JsonSchema;
use serde::Serialize;
use superloop_core::internal::{EVENTS, Estimate, LoopStatus, RunReport, headline, printable, salient, timeline};
use superloop_protocol::{Digest, ItemStatus, Limits, ObjectId, RunId, Spent, StopCause, Timestamp, Wait};
use superloop_runner::{Log, Loop, Outcome, Report};

use crate::error::{Error, Result};

const LONGEST_PATCH: u64 = 1024 * 1024;
const LONGEST_REVIEW: u64 = 16 * LONGEST_PATCH;
const LONGEST_LOG: usize = 32 * 1024;
const LARGEST_IMAGE: u64 = 8 * 1024 * 1024;
/// SVG is no image here, since it can hold scripts.
const IMAGES: [(&[u8], &str); 4] =
    [(b"\x89PNG", "png"), (b"\xff\xd8\xff", "jpeg"), (b"GIF8", "gif"), (b"RIFF", "webp")];

macro_rules! views {
    ($($item:item)*) => {$(
        #[derive(Clone, Serialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

pub(crate) use views;

views! {
    /// A loop, in short.
    pub(crate) struct Summary {
        /// The handle that every other operation takes.
        pub(crate) id: String,
        pub(crate) project: String,
        pub(crate) goal: String,
        pub(crate) outcome: Outcome,
        pub(crate) cause: Option<StopCause>,
        pub(crate) reason: String,
        /// All that waits for a human.
        pub(crate) needs: Vec<String>,
        /// That of the plan which waits for approval, if one does.
        pub(crate) digest: Option<Digest>,
        pub(crate) parts: usize,
        pub(crate) parts_passed: usize,
        pub(crate) attempts: u64,
        /// Null if it is unknown.
        pub(crate) cost_usd: Option<f64>,
        pub(crate) branch: Option<String>,
        pub(crate) updated_at: Option<Timestamp>,
    }

    /// Where a loop stands. A plain `superloop/v2` loop has only the summary.
    pub(crate) struct Detail {
        #[serde(flatten)]
        pub(crate) summary: Summary,
        pub(crate) report: Option<Report>,
        pub(crate) limits: Option<Limits>,
        pub(crate) spent: Option<Spent>,
        /// For the plan that waits, if the project has a history.
        pub(crate) estimate: Option<Estimate>,
        /// The last event that this includes.
        pub(crate) sequence: Option<u64>,
        /// Whether it was told to stop, and has not been taken up since.
        pub(crate) is_cancelled: bool,
        /// Whether it has been paused. One that runs stops after its attempt.
        pub(crate) is_paused: bool,
        /// Until when a running engine waits for an agent's limit to end, and why.
        pub(crate) waiting: Option<Wait>,
        /// The address of its pull request.
        pub(crate) pull_request: Option<String>,
    }

    pub(crate) struct Patch {
        /// A unified diff.
        text: String,
        /// Whether there is more, which `loopctl diff` shows.
        is_cut: bool,
    }

    pub(crate) struct Output {
        run: RunId,
        title: String,
        /// A long one is cut down to its start, its failures and its end.
        text: String,
    }

    pub(crate) struct Screenshot {
        name: String,
        /// A `data:` URL.
        url: String,
    }

    /// One run, with all that it left.
    pub(crate) struct Attempt {
        diff: Option<Patch>,
        logs: Vec<Output>,
        screenshots: Vec<Screenshot>,
    }
}

impl Summary {
    fn of(id: &str, home: &Loop, loop_status: &LoopStatus) -> Self {
        let (LoopStatus { contract, state, report, .. }, needs) = (loop_status, loop_status.needs());
        let (report, progress) = (report.as_ref(), state.execution.as_ref());
        let (outcome, reason) = loop_status.outcome(home.is_leased());
        let needs = match outcome {
            Outcome::Running if report.is_some() => Vec::new(),
            Outcome::NeedsHuman if needs.is_empty() => vec![format!("Resume it: {reason}")],
            _ => needs,
        };
        Self {
            id: id.into(),
            project: home.project().to_string(),
            goal: headline(report.map_or(&contract.goal.objective, |report| &report.goal), 300),
            outcome,
            cause: report.and_then(|report| report.cause),
            reason,
            needs,
            digest: report.and_then(Report::waiting_plan).map(|plan| plan.sha256.clone()),
            parts: report.map_or(state.items.len(), |report| report.parts.len()),
            parts_passed: state.items.iter().filter(|item| item.status == ItemStatus::Passed).count(),
            attempts: report.map_or(state.ledger().len() as u64, |report| report.iterations),
            cost_usd: report.and_then(|report| report.cost_usd),
            branch: report.and_then(|report| report.branch.clone()),
            updated_at: progress.map(|progress| progress.last_event_at.clone()).or(state.last_run_at.clone()),
        }
    }

    /// Describes an unreadable loop, so that the others are still listed.
    fn unreadable(id: &str, home: &Loop, error: &superloop_runner::Error) -> Self {
        let (goal, cause, digest, parts, parts_passed, attempts, cost_usd, branch, updated_at) = Default::default();
        let (id, project, outcome, reason) = (id.into(), home.project().to_string(), Outcome::Error, error.to_string());
        let needs = vec![reason.clone()];
        Self {
            id,
            project,
            goal,
            outcome,
            cause,
            reason,
            needs,
            digest,
            parts,
            parts_passed,
            attempts,
            cost_usd,
            branch,
            updated_at,
        }
    }
}

/// Reading a loop verifies all of it, so the summary of one that has stopped is kept until it has another event.
#[derive(Default)]
pub(crate) struct Summaries(Mutex<HashMap<String, (std::time::SystemTime, u64, Summary)>>);

impl Summaries {
    pub(crate) fn of(&self, id: &str, home: &Loop) -> Summary {
        let kept = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let version = home.path(EVENTS).metadata().and_then(|meta| Ok((meta.modified()?, meta.len()))).ok();
        if let Some((.., summary)) = kept().get(id).filter(|(time, length, _)| version == Some((*time, *length))) {
            return summary.clone();
        }
        let summary = home.loop_status().map_or_else(
            |error| Summary::unreadable(id, home, &error),
            |loop_status| Summary::of(id, home, &loop_status),
        );
        if let Some((time, length)) = version.filter(|_| summary.cause.is_some()) {
            kept().insert(id.into(), (time, length, summary.clone()));
        }
        summary
    }
}

impl Detail {
    pub(crate) fn of(id: &str, home: &Loop) -> Result<Self> {
        let loop_status = home.loop_status()?;
        let (summary, progress) = (Summary::of(id, home, &loop_status), loop_status.state.execution.as_ref());
        let is_on_branch = summary.branch.is_some();
        let halt = progress.and_then(|progress| progress.halt.as_ref());
        Ok(Self {
            estimate: summary.digest.as_ref().and_then(|_| home.estimate(summary.parts)),
            limits: progress.map(|progress| progress.limits.clone()),
            spent: progress.map(|progress| progress.spent.clone()),
            sequence: progress.map(|progress| progress.sequence),
            is_cancelled: halt.is_some_and(|halt| halt.cause == StopCause::Interrupted),
            is_paused: loop_status.state.is_paused(),
            waiting: progress.and_then(|progress| progress.waiting.clone()),
            pull_request: progress.and_then(|progress| Some(progress.pull_request.as_ref()?.url.clone())),
            summary,
            // Only the full report says whether the base has moved.
            report: if is_on_branch { Some(home.report()?) } else { loop_status.report },
        })
    }
}

impl Patch {
    pub(crate) fn read(patch: impl Read) -> Result<Self> {
        Self::read_at_most(patch, LONGEST_PATCH)
    }

    pub(crate) fn for_review(patch: impl Read) -> Result<Self> {
        Self::read_at_most(patch, LONGEST_REVIEW)
    }

    fn read_at_most(patch: impl Read, most: u64) -> Result<Self> {
        let mut bytes = Vec::new();
        patch.take(most + 1).read_to_end(&mut bytes).map_err(|error| Error::io("read the diff", error))?;
        let is_cut = bytes.len() as u64 > most;
        Ok(Self { text: String::from_utf8_lossy(&bytes).into_owned(), is_cut })
    }
}

impl Output {
    pub(crate) fn read(Log { run, title, path, .. }: &Log) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|error| Error::io(format!("read {path}"), error))?;
        let text = salient(&printable(&String::from_utf8_lossy(&bytes)), LONGEST_LOG);
        Ok(Self { run: run.clone(), title: title.clone(), text })
    }
}

impl Attempt {
    /// `logs` are those of the loop that the caller may see.
    pub(crate) fn of(
        home: &Loop,
        run: &RunReport,
        logs: &[Log],
        differ: &impl Fn(&[ObjectId; 2]) -> std::result::Result<File, superloop_runner::Error>,
    ) -> Result<Self> {
        let mut screenshots = Vec::new();
        for artifact in &run.artifacts {
            if home.path(&artifact.reference).metadata().is_ok_and(|meta| meta.len() <= LARGEST_IMAGE) {
                let bytes = home.artifact(artifact)?;
                screenshots.extend(IMAGES.iter().find(|(magic, _)| bytes.starts_with(magic)).map(|(_, kind)| {
                    Screenshot {
                        name: artifact.id.clone(),
                        url: format!("data:image/{kind};base64,{}", BASE64_STANDARD.encode(&bytes)),
                    }
                }));
            }
        }
        Ok(Self {
            diff: run.change.as_ref().map(|trees| Patch::read(differ(trees)?)).transpose()?,
            logs: logs.iter().filter(|log| log.run == run.id).map(Output::read).collect::<Result<_>>()?,
            screenshots,
        })
    }
}

pub(crate) fn runs_of(home: &Loop) -> Result<Vec<RunReport>> {
    Ok(timeline(&home.events()?))
}

/// What a hidden check printed would give it away.
pub(crate) fn logs_of(home: &Loop, shows_hidden: bool) -> Result<Vec<Log>> {
    Ok(home.logs()?.into_iter().filter(|log| shows_hidden || !log.is_hidden).collect())
}
