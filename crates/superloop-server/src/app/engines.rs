//! The loops that this server is running, each on a thread of its own.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_protocol::{Digest, EventKind, Name};
use superloop_runner::{Cancel, Environment, Loop, Outcome, Run};

use super::App;
use crate::error::{Error, Result};
use crate::tokens::keep;

const MAX_AT_ONCE: usize = 32;
pub(crate) const TICK: Duration = Duration::from_millis(50);

pub(crate) struct Engines {
    /// The project and name of each loop whose engine has begun, and has yet to let go of it.
    held: Mutex<HashSet<(Utf8PathBuf, String)>>,
    /// Each thread holds a clone.
    threads: Arc<()>,
    cancel: Cancel,
    /// Holds a file for each of those loops, so that the next server goes on with them.
    notes: Option<Utf8PathBuf>,
}

impl Engines {
    pub(crate) fn new(notes: Option<Utf8PathBuf>) -> Self {
        Self { held: Mutex::default(), threads: Arc::default(), cancel: Cancel::default(), notes }
    }

    fn held(&self) -> MutexGuard<'_, HashSet<(Utf8PathBuf, String)>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn count(&self) -> usize {
        Arc::strong_count(&self.threads) - 1
    }

    fn note_of(&self, project: &Utf8Path, name: &str) -> Option<Utf8PathBuf> {
        Some(self.notes.as_ref()?.join(Digest::of_bytes(project.join(name).as_str().as_bytes()).as_str()))
    }

    /// Returns whether they have all saved their work yet.
    pub(crate) fn stop(&self) -> bool {
        self.cancel.cancel();
        self.count() == 0
    }
}

impl App {
    /// Returns the loop's name as soon as its engine has taken it up. What goes wrong after that is in its report.
    pub(crate) fn launch(
        self: &Arc<Self>,
        project: &Utf8Path,
        environment: Environment,
        run: impl FnOnce(&Self) -> Run<'static> + Send + 'static,
    ) -> Result<Name> {
        let thread = self.engines.threads.clone();
        if self.engines.cancel.is_cancelled() {
            return Err(Error::new("stopping", "this server is stopping; ask the next one"));
        }
        if self.engines.count() > MAX_AT_ONCE {
            return Err(Error::new(
                "too-many",
                format!("this server runs at most {MAX_AT_ONCE} loops at once; wait for one to stop"),
            ));
        }
        let (app, project, (sender, begun)) = (self.clone(), project.to_owned(), mpsc::channel());
        std::thread::spawn(move || {
            let (taken, engines) = (Arc::new(Mutex::new(None)), &app.engines);
            let (listener, sent, place, name) = (app.clone(), sender.clone(), project.clone(), taken.clone());
            let run = run(&app).kept().cancel_on(engines.cancel.clone()).on_event(move |event, state| {
                if let EventKind::Invoked(_) = event.kind
                    && let Ok(mut name) = name.lock()
                    && name.is_none()
                {
                    let name = name.insert(state.loop_name.to_string());
                    listener.engines.held().insert((place.clone(), name.clone()));
                    let noted = listener.engines.note_of(&place, name).map_or(Ok(()), |note| keep(&note, ""));
                    let _ = sent.send(noted.map(|()| Name::new(name.as_str())));
                }
            });
            let _unless_it_began = run.execute(&project, &environment).map_err(|error| sender.send(Err(error.into())));
            if let Some(name) = taken.lock().ok().and_then(|mut name| name.take()) {
                let _ = engines
                    .note_of(&project, &name)
                    .filter(|_| !engines.cancel.is_cancelled())
                    .map(std::fs::remove_file);
                engines.held().remove(&(project, name));
            }
            drop(thread);
        });
        begun.recv().unwrap_or_else(|_| Err(Error::io("start", "the engine exited without a result")))
    }

    /// Resumes a loop that has stopped.
    pub(crate) fn relaunch(
        self: &Arc<Self>,
        home: &Loop,
        environment: Environment,
        amend: impl FnOnce(Run<'static>) -> Run<'static> + Send + 'static,
    ) -> Result<()> {
        self.await_release(home)?;
        let dir = home.directory().to_owned();
        self.launch(home.project(), environment, move |_| amend(Run::resume(Some(dir.as_str())))).map(drop)
    }

    /// An engine keeps cleaning up for a moment after it reports that it has stopped.
    pub(crate) fn await_release(&self, home: &Loop) -> Result<()> {
        let key = (home.project().to_owned(), home.name().to_owned());
        while self.engines.held().contains(&key) && home.report()?.outcome != Outcome::Running {
            std::thread::sleep(TICK);
        }
        Ok(())
    }

    /// Resumes, with no new grant, the loops that were running when the last server ended.
    pub(crate) fn carry_on(self: &Arc<Self>) -> Vec<Error> {
        let mut failures = Vec::new();
        for (id, home) in self.projects.loops(&self.environment) {
            let Some(note) = self.engines.note_of(home.project(), home.name()).filter(|note| note.exists()) else {
                continue;
            };
            let project = home.project().to_owned();
            let launched = match home.report().map(|report| report.outcome) {
                Ok(Outcome::Interrupted) if !was_cancelled(&home) => {
                    self.launch(&project, self.environment.clone(), move |_| Run::carry_on(&home)).map(drop)
                }
                Ok(Outcome::Running) => Ok(()),
                Err(error) => Err(error.into()),
                Ok(_) => std::fs::remove_file(&note).map_err(|error| Error::io(format!("remove {note}"), error)),
            };
            failures.extend(
                launched.err().map(|error| Error::new(error.code(), format!("failed to resume {id}: {error}"))),
            );
        }
        failures
    }
}

/// Whether a human has cancelled the loop since an engine last took it up.
fn was_cancelled(home: &Loop) -> bool {
    let events = home.events().unwrap_or_default();
    let mut latest = events.iter().rev().take_while(|event| !matches!(event.kind, EventKind::Invoked(_)));
    latest.any(|event| matches!(event.kind, EventKind::Interrupted { actor: Some(_) }))
}
