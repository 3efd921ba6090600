//! Holds an agent to the gate in the user's own conversation with it.
//!
//! One hook notes the files when a prompt comes. The other verifies what has changed when the agent would end its turn.

mod event;
mod install;
mod record;
mod settings_file;

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;
use superloop_core::internal::{HookAnswer, Judgement, not_checked};
use superloop_protocol::{Digest, ObjectId};

pub use self::event::HookEvent;
pub use self::install::{HookChange, Installation, install_hooks, uninstall_hooks};
use self::record::Record;
use super::verify::Verify;
use crate::config::trust::ProjectTrust;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::git::repository::Repository;
use crate::sys::cancel::Cancel;
use crate::sys::environment::Environment;

/// What the stop hook has been told on its command line.
pub struct StopOptions {
    /// The checks, which then need no trust. Without any, they are the ones that the user has trusted.
    pub checks: Vec<String>,
    /// How long it may take. Without this, a little less than the agent program waits by default.
    pub max_time: Option<Duration>,
    /// Stops the checks.
    pub cancel: Cancel,
}

impl HookEvent {
    /// Notes the files as they are at a prompt. It runs no command of the project's.
    pub fn begin_turn(&self, cwd: &Utf8Path, environment: &Environment) -> Result<()> {
        let Some((cwd, repository)) = self.locate(cwd, environment)? else { return Ok(()) };
        let Some(head) = repository.snapshot_of("HEAD")? else { return Ok(()) };
        let mut record = Record::open(self.session(), &repository, environment)?;
        // No copy is kept of the files of a project that may never be checked.
        let is_trusted = ProjectTrust::load(&repository, environment)?.is_some();
        let checkout = if is_trusted { record.snapshot(&repository, environment)?.0 } else { head.clone() };
        record.conversation.folder.get_or_insert(cwd.into_string());
        let builds_on = |commit: &ObjectId| repository.is_ancestor(commit, &head.commit).unwrap_or(false);
        record.conversation.begin_turn(
            self.prompt(),
            checkout,
            head.commit.clone(),
            repository.current_branch()?,
            builds_on,
        );
        record.save()
    }

    /// Judges what has changed since the conversation began. An error lets the turn end, and is told to the user.
    pub fn end_turn(&self, options: &StopOptions, cwd: &Utf8Path, environment: &Environment) -> HookAnswer {
        self.try_end_turn(options, cwd, environment)
            .unwrap_or_else(|error| HookAnswer::Tell(not_checked(&explain(&error))))
    }

    fn try_end_turn(&self, options: &StopOptions, cwd: &Utf8Path, environment: &Environment) -> Result<HookAnswer> {
        let Some((cwd, repository)) = self.locate(cwd, environment)? else { return Ok(HookAnswer::Silent) };
        let mut record = Record::open(self.session(), &repository, environment)?;
        let cwd = record.conversation.folder.as_ref().map(Utf8PathBuf::from).filter(|it| it.is_dir()).unwrap_or(cwd);
        let answer = if !options.checks.is_empty() || ProjectTrust::load(&repository, environment)?.is_some() {
            self.judge(&mut record, &repository, options, &cwd, environment)
        } else if repository.has_uncommitted_files()? {
            Err(ErrorKind::UntrustedProject(repository.top.clone()).into())
        } else {
            Ok(HookAnswer::Silent)
        };
        let answer = match answer {
            // These hold until the user acts, so they are not repeated at every turn.
            Err(error) if matches!(error.code(), "untrusted" | "invalid" | "no-base") => {
                record.conversation.tell_once(&explain(&error))
            }
            answer => answer?,
        };
        record.conversation.answered(&answer);
        record.save().map(|()| answer)
    }

    fn judge(
        &self,
        record: &mut Record,
        repository: &Repository,
        options: &StopOptions,
        cwd: &Utf8Path,
        environment: &Environment,
    ) -> Result<HookAnswer> {
        let (work, head) = record.snapshot(repository, environment)?;
        let start = record.conversation.start.clone().unwrap_or(head.clone());
        let mut judgement = None;
        if record.conversation.has_changed(&start.tree, &work.tree) {
            let key = Digest::of_value(&json!([start.tree, work.tree, options.checks]));
            judgement = record.conversation.recall(&key);
            if judgement.is_none() {
                let max_time = options.max_time.unwrap_or(self.usual_max_time());
                let found =
                    verify(|| Verify::since(start.clone(), record.objects()), options, max_time, cwd, environment)?;
                record.conversation.remember(key, found.clone());
                judgement = Some(found);
            }
        }
        Ok(record.conversation.end_turn(judgement, work.tree, head.commit))
    }

    /// The agent's folder and its repository, unless the hooks have nothing to do there.
    fn locate(&self, cwd: &Utf8Path, environment: &Environment) -> Result<Option<(Utf8PathBuf, Repository)>> {
        // An agent that works in a loop has that loop's gate.
        if environment.get("SUPERLOOP_ROLE").is_some() || self.was_aborted() {
            return Ok(None);
        }
        let cwd = self.folder().unwrap_or(cwd);
        let cwd = cwd.canonicalize_utf8().cannot("find", cwd)?;
        Ok(Repository::enclosing(&cwd, environment)?.map(|repository| (cwd, repository)))
    }
}

/// Stops the checks in time, since an agent program takes a hook that it has to kill for a pass.
fn verify<'a>(
    new: impl Fn() -> Verify<'a>,
    StopOptions { checks, cancel, .. }: &StopOptions,
    max_time: Duration,
    cwd: &Utf8Path,
    environment: &Environment,
) -> Result<Judgement> {
    let stop = Cancel::default();
    let execute = |known_failures: &[String]| {
        let verify = if checks.is_empty() { new().trusted_only() } else { checks.iter().fold(new(), Verify::check) };
        known_failures.iter().fold(verify, Verify::known_failure).cancel_on(stop.clone()).execute(cwd, environment)
    };
    let judge = || {
        let report = execute(&[])?;
        let mut judgement = Judgement::of(&report);
        let old_failures = judgement.old_failures(&report);
        if !old_failures.is_empty()
            && let Ok(report) = execute(&old_failures)
        {
            judgement.add_concerns_of(&report);
        }
        Ok::<_, Error>(judgement)
    };
    let result = std::thread::scope(|scope| {
        scope.spawn(|| stop.cancel_after(max_time, cancel));
        let result = judge();
        stop.cancel();
        result
    });
    match result {
        Err(error) if error.code() == "interrupted" && !cancel.is_cancelled() => Ok(Judgement::Unfinished {
            reason: format!("the checks could not finish in {max_time:.0?}; run `loopctl verify`"),
        }),
        result => result,
    }
}

fn explain(error: &Error) -> String {
    error.hint().map_or_else(|| error.to_string(), |hint| format!("{error}; {hint}"))
}
