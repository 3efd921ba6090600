//! One run of a plain loop: lease it, run its executor, undo any tampering, record.

use std::sync::mpsc;
use std::sync::mpsc::RecvTimeoutError;
use std::thread;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use serde_json::{Value, json};
use superloop_core::internal::{Executed, LoopStatus, Settled, Skip, headline};
use superloop_core::{Clock, Store};
use superloop_protocol::{Document, Executor, Exit, Lease, RunId, RunLog, RunStatus, Runner, to_value};

use super::Daemon;
use super::tick::{Tick, TickStatus};
use crate::error::{Context, ErrorKind, Result};
use crate::store::{Holder, LEASE, Loop, set_aside};
use crate::sys::disk::{create_dir, remove, write};
use crate::sys::file_store::{PlainJournal, SystemClock};
use crate::sys::ownership::Ownership;
use crate::sys::platform::hostname;
use crate::sys::process::Supervision;

const HEARTBEAT: Duration = Duration::from_secs(5);

/// A run that has the lease.
struct Leased<'a> {
    home: &'a Loop,
    loop_status: LoopStatus,
    ownership: Ownership,
    lease: Lease,
    /// Relative to the loop directory.
    folder: String,
    events: Vec<Value>,
    tampered: Vec<String>,
}

impl Daemon {
    pub(super) fn execute(&self, home: &Loop, is_named: bool, tick: &mut Tick) -> Result<Option<Skip>> {
        let was_leased = home.is_leased();
        let mut run = match home.with_plain(|journal| self.lease(home, journal, is_named))? {
            Ok(run) => run,
            Err(skip) => return Ok(Some(skip)),
        };
        (tick.run_id, tick.run_dir) = (Some(RunId::new(&run.lease.run_id)), Some(home.path(&run.folder)));
        run.note("runner-start", json!({ "runId": run.lease.run_id }));
        if was_leased {
            run.note("lease-recovered", json!({}));
        }
        run.note("lease-acquired", json!({ "expiresAt": run.lease.expires_at }));
        let executed = run.execute(self);
        // After an error the backup is kept, so that the next command charges the run.
        let settled =
            run.record(executed).inspect_err(|error| run.note("runner-error", json!({ "message": error.to_string() })));
        let Settled { log, entry, .. } = settled?;
        tick.status = match log.status {
            RunStatus::Passed | RunStatus::NoWork => TickStatus::Ran,
            RunStatus::DryRun => TickStatus::DryRun,
            _ => TickStatus::Failed,
        };
        (tick.run_file, tick.executor) = (Some(home.path(&entry.artifact)), run.loop_status.executor());
        Ok(None)
    }

    /// Decides and leases under one lock, so that nothing can change in between.
    fn lease<'a>(
        &self,
        home: &'a Loop,
        journal: &mut PlainJournal,
        is_named: bool,
    ) -> Result<std::result::Result<Leased<'a>, Skip>> {
        let (now, holder) = (SystemClock.now(), home.holder(journal, true));
        let loop_status = home.status_of(journal)?;
        home.update_inbox(&loop_status)?;
        if let Some(skip) = loop_status.skip(self.may_run_commands, is_named) {
            return Ok(Err(skip));
        }
        if let Holder::Somebody(lease) = holder? {
            return Ok(Err(Skip::held(lease)));
        }

        let run_id = format!("{}-{}", now.to_string().replace([':', '.'], "-"), loop_status.next_view.name);
        let folder = journal.layout().run_folder(&run_id);
        if loop_status.state.run(&run_id).is_some() || home.dir.join(&folder).exists() {
            return Err(ErrorKind::Usage(format!("the run {run_id} exists; is the clock standing still?")).into());
        }
        let lease = Lease {
            token: uuid::Uuid::new_v4().to_string(),
            run_id,
            generation: loop_status.state.generation.clone().unwrap_or_default(),
            contract_sha256: loop_status.contract.digest().clone(),
            pid: std::process::id(),
            hostname: hostname(),
            started_at: now.clone(),
            heartbeat_at: now.clone(),
            expires_at: now,
        };
        let (ownership, events, tampered) = (home.backup()?.take()?, Vec::new(), Vec::new());
        let mut run = Leased { home, loop_status, ownership, lease, folder, events, tampered };
        run.put("plan.json", format!("{:#}\n", to_value(&run.loop_status.next_view)))?;
        home.backup()?.guard(journal, &run.lease, &run.folder)?;
        write(&home.dir.join("locks/.gitignore"), "*\n")?;
        run.renew().map(|()| Ok(run))
    }
}

impl Leased<'_> {
    fn execute(&mut self, daemon: &Daemon) -> Executed {
        self.note("executor-start", json!({ "executor": self.loop_status.executor() }));
        let started = Instant::now();
        let runner = self.loop_status.contract.runner.clone().filter(|runner| runner.executor == Executor::Command);
        let exit = runner.map(|runner| {
            self.command(daemon, &runner).unwrap_or_else(|error| {
                let _ = self.put("stderr.log", format!("{error}\n"));
                Exit::Unavailable
            })
        });
        let (run, started_at) = (RunId::new(&self.lease.run_id), self.lease.started_at.clone());
        let mut executed = Executed::new(run, started_at, SystemClock.now(), started.elapsed());
        executed.exit = exit;
        self.note(
            "executor-end",
            match exit {
                None => json!({ "exitCode": 0 }),
                Some(Exit::Code(code)) => json!({ "exitCode": code, "signal": null, "timedOut": false }),
                Some(Exit::Signal(signal)) => json!({ "exitCode": null, "signal": signal, "timedOut": false }),
                Some(other) => json!({ "exitCode": null, "signal": null, "timedOut": other == Exit::TimedOut }),
            },
        );
        executed
    }

    /// Runs the command on another thread, while this one renews the lease.
    fn command(&mut self, daemon: &Daemon, runner: &Runner) -> Result<Exit> {
        let mut command = daemon.environment.shell(runner.command.as_deref().unwrap_or_default());
        command.current_dir(daemon.cwd.join(&runner.working_directory)).envs(self.variables()?);
        let (stdout, stderr, timeout) =
            (self.file("stdout.log"), self.file("stderr.log"), self.loop_status.contract.attempt_timeout());
        let (supervisor, (sender, ended)) = (self.ownership.supervisor.clone(), mpsc::channel());
        thread::scope(|scope| {
            scope.spawn(|| {
                let supervision =
                    Supervision { error_log: Some(&stderr), ..Supervision::new(&stdout, timeout, &daemon.cancel) };
                let _ = { sender }.send(supervisor.run(command, supervision));
            });
            loop {
                match ended.recv_timeout(HEARTBEAT) {
                    // A missed heartbeat is harmless, because the lease outlasts the timeout.
                    Err(RecvTimeoutError::Timeout) => drop(self.keep_lease()),
                    ended => return ended.unwrap_or(Ok(Exit::Unavailable)),
                }
            }
        })
    }

    fn variables(&self) -> Result<[(&'static str, String); 12]> {
        let (LoopStatus { next_view, .. }, Self { home, lease, .. }) = (&self.loop_status, self);
        let (parts, strategy) = (next_view.parts.as_ref(), next_view.evolution.strategy.as_ref());
        let strategy_path = strategy.map(|strategy| camino::absolute_utf8(&strategy.strategy_path)).transpose();
        let or_empty = |value: Option<&dyn ToString>| value.map(ToString::to_string).unwrap_or_default();
        Ok([
            ("LOOP_DIR", home.dir.to_string()),
            ("LOOP_SPEC", home.dir.join(&home.contract).into()),
            ("LOOP_RUN_DIR", home.dir.join(&self.folder).into()),
            ("LOOP_PLAN", self.file("plan.json").into()),
            ("LOOP_RUN_LOG", self.file(Executed::DRAFT).into()),
            ("LOOP_RUN_ID", lease.run_id.clone()),
            ("LOOP_STARTED_AT", lease.started_at.to_string()),
            ("LOOP_PHASE", parts.map_or("legacy".into(), |parts| parts.phase.to_string())),
            (
                "LOOP_GOAL_EVALUATION_BASIS_SHA256",
                or_empty(parts.and_then(|parts| Some(parts.goal_evaluation_basis_sha256.as_ref()? as _))),
            ),
            ("LOOP_STRATEGY", strategy_path.cannot("find", "the strategy")?.unwrap_or_default().into()),
            ("LOOP_STRATEGY_VERSION", or_empty(strategy.map(|strategy| &strategy.current_strategy_version as _))),
            ("LOOP_STRATEGY_SHA256", or_empty(strategy.map(|strategy| &strategy.current_strategy_sha256 as _))),
        ])
    }

    fn record(&mut self, mut executed: Executed) -> Result<Settled> {
        let (home, backup) = (self.home, self.home.backup()?);
        let _lock = create_dir(&home.dir).cannot("create", &home.dir).and_then(|()| home.lock())?;
        self.keep_lease()?;
        executed.tampered = [self.tampered.clone(), backup.restore()?].concat();
        if !executed.tampered.is_empty() {
            self.note("runner-protected-files-restored", json!({ "files": executed.tampered }));
        }
        executed.draft = home.store()?.read(&format!("{}/{}", self.folder, Executed::DRAFT)).ok();

        home.while_locked(|journal| {
            let settled = journal.settle(&executed)?;
            for event in &settled.events {
                self.note(event, json!({ "failure": settled.log.failure }));
            }
            self.note("run-recorded", json!({ "status": settled.log.status }));
            let _only_a_note = self.put("summary.md", summary(&settled.log));
            remove(home.dir.join(LEASE)).and_then(|()| backup.clear())?;
            home.catch_up(journal)?;
            home.update_inbox(&home.status_of(journal)?)?;
            self.note("runner-end", json!({}));
            Ok(settled)
        })
    }

    /// Renews the lease. Deleting or changing it counts as tampering, but does not end the run.
    fn keep_lease(&mut self) -> Result<()> {
        if !self.home.lease().is_ok_and(|lease| lease.is_some_and(|lease| *lease == self.lease)) {
            set_aside(&self.home.dir.join(LEASE), "lease", &self.home.dir.join(&self.folder))?;
            self.tampered.retain(|path| path != LEASE);
            self.tampered.push(LEASE.into());
        }
        self.renew()
    }

    fn renew(&mut self) -> Result<()> {
        let heartbeat_at = SystemClock.now().at_least(&self.lease.heartbeat_at).clone();
        let expires_at =
            heartbeat_at.plus_millis((self.loop_status.contract.schedule.timeout_minutes as i64 + 1) * 60_000);
        let lease = Lease { heartbeat_at, expires_at, ..self.lease.clone() };
        self.home
            .store()?
            .write(LEASE, Document::new(&lease)?.to_json().as_bytes())
            .cannot("write", self.home.path(LEASE))?;
        self.lease = lease;
        Ok(())
    }

    /// Failing to write a note must not keep a run from being charged.
    fn note(&mut self, kind: &str, details: Value) {
        let head = [("type".to_owned(), json!(kind)), ("at".to_owned(), json!(SystemClock.now()))];
        self.events.push(head.into_iter().chain(details.as_object().cloned().unwrap_or_default()).collect());
        let _ = self.put("events.ndjson", self.events.iter().map(|event| format!("{event}\n")).collect());
    }

    fn put(&self, name: &str, text: String) -> Result<()> {
        write(&self.file(name), text)
    }

    fn file(&self, name: &str) -> Utf8PathBuf {
        self.home.dir.join(&self.folder).join(name)
    }
}

fn summary(RunLog { run_id, status, results, goal_evaluation, failure, budget, .. }: &RunLog) -> String {
    let lines = (results.iter().map(|result| format!("{}: {}, {}", result.item_id, result.verdict, result.summary)))
        .chain(goal_evaluation.iter().map(|goal| format!("The Goal: {}, {}", goal.verdict, goal.summary)))
        .chain(failure.iter().map(|failure| format!("{}: {}", failure.kind, failure.summary)));
    let list: String = lines.map(|line| format!("- {}\n", headline(&line, 2000).replace('<', "&lt;"))).collect();
    format!(
        "# {run_id}\n\nStatus: {status}, after {:.1} minutes and ${:.2}\n\n{list}",
        budget.runtime_minutes, budget.estimated_usd
    )
}
