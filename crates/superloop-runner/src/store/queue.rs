//! How other processes reach a loop's owner: one durable file for each request.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use superloop_core::{Clock, Command, Evidence, admit};
use superloop_protocol::{FORMAT, Subject};

use super::Loop;
use super::lease::Holder;
use crate::error::{Context, Result};
use crate::sys::disk::{check_format, remove, write};
use crate::sys::file_store::SystemClock;
use crate::sys::ownership::Ownership;

const QUEUE: &str = "locks/requests";

/// A request to a loop, sent with [`Loop::send`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Request {
    /// Stop once the current attempt has been judged.
    Pause {
        /// Why the loop is being paused.
        reason: String,
    },
    /// Stop now, keeping the work.
    Cancel,
    /// Add this to every later brief.
    Guide {
        /// The guidance to add.
        text: String,
    },
}

impl Request {
    fn into_command(self, actor: String) -> Command {
        match self {
            Self::Pause { reason } => Command::Pause { reason, actor: Some(actor) },
            Self::Cancel => Command::Interrupt { actor: Some(actor) },
            Self::Guide { text } => Command::Guide { text, actor },
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Queued {
    format: u32,
    #[serde(flatten)]
    request: Request,
    actor: String,
}

impl Loop {
    /// Carries out a request or, if the loop is being run, leaves it for whoever runs it. Returns
    /// whether it was carried out. A plain loop can only be paused.
    pub fn send(&self, request: &Request) -> Result<bool> {
        if let (Request::Pause { .. }, false) = (request, self.is_managed()?) {
            return self.with_plain(|journal| match self.holder(journal, false)? {
                Holder::Nobody => {
                    Ok(journal.submit(request.clone().into_command(self.environment.actor())).map(|_| true)?)
                }
                Holder::Somebody(_) => self.enqueue(request).map(|()| false),
            });
        }
        let journal = self.journal()?;
        // Validate now, because whoever dequeues the request cannot report a refusal.
        let command = request.clone().into_command(self.environment.actor());
        admit(journal.contract(), journal.state(), command, &Evidence::default(), &SystemClock.now())?;
        for run in &journal.progress().open {
            if let (Subject::Item(name), Request::Guide { .. }) = (&run.subject, request) {
                self.sibling(name).map_or(Ok(()), |item| item.enqueue(request))?;
            }
        }
        self.enqueue(request)?;
        let Some(_ownership) = Ownership::take_if_free(&self.dir)? else { return Ok(false) };
        let mut journal = self.journal()?;
        self.drain(|command| Ok(journal.submit(command).map(drop)?)).map(|()| true)
    }

    /// Sets a stopped loop aside, so that it no longer waits for a human. Its work is kept, and it can be resumed.
    pub fn close(&self) -> Result<()> {
        self.close_after(false)
    }

    pub(super) fn close_after(&self, applied: bool) -> Result<()> {
        let _ownership = self.own()?;
        self.journal()?.submit(Command::Close { actor: self.environment.actor(), applied })?;
        self.update_inbox(&self.loop_status()?)
    }

    pub(crate) fn enqueue(&self, request: &Request) -> Result<()> {
        let sent = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let path = self.dir.join(QUEUE).join(format!("{sent:020}-{}.json", uuid::Uuid::new_v4().simple()));
        let queued = Queued { format: FORMAT, request: request.clone(), actor: self.environment.actor() };
        write(&path, serde_json::to_vec(&queued).cannot("write", &path)?)
    }

    /// Submits the waiting requests in order. Each is removed only once it is journalled.
    pub(crate) fn drain(&self, mut submit: impl FnMut(Command) -> Result<()>) -> Result<()> {
        let Ok(entries) = self.dir.join(QUEUE).read_dir_utf8() else { return Ok(()) };
        let paths = entries.flatten().map(|entry| entry.into_path());
        let mut paths: Vec<_> = paths.filter(|path| path.extension() == Some("json") && path.is_file()).collect();
        paths.sort();
        for path in paths {
            let stored = serde_json::from_slice(&std::fs::read(&path).cannot("read", &path)?).unwrap_or_default();
            check_format(&path, &stored)?;
            // A stray file must not stop the loop.
            let Ok(Queued { request, actor, .. }) = serde_json::from_value(stored) else { continue };
            match submit(request.into_command(actor)) {
                // The goal was proven while the guidance waited.
                Err(error) if error.code() == "refused" => {}
                submitted => submitted?,
            }
            remove(path)?;
        }
        Ok(())
    }
}
