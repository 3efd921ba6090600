//! The executor service. It admits a task, runs it, and signs a receipt for the result.

#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::io::{BufReader, Seek, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{TryRecvError, channel, sync_channel};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use camino::{Utf8Path, Utf8PathBuf};
use sha2::{Digest as _, Sha256};
use superloop_core::Clock;
use superloop_core::internal::headline;
use superloop_protocol::{BackendName, Digest, Exit, Settings, SignedReceipt};

use super::task;
use super::task::{Task, TaskReceipt};
use super::tls::Acceptor;
use super::wire::{Frame, Lane, Message, Wire, digest_of, feed};
use crate::backend::ProcessRunner;
use crate::backend::context::{ExecContext, Network};
use crate::backend::native::Native;
use crate::backend::remote::REACH;
use crate::backend::remote::archive::{pack, unpack};
use crate::backend::remote::command_script::ROOT;
use crate::backend::remote::status::{STATUS, Status};
use crate::config::settings;
use crate::config::user_secrets::user_secrets;
use crate::error::{Context, ErrorKind, Result};
use crate::signing::receipt;
use crate::signing::receipt::Key;
use crate::sys::cancel::Cancel;
use crate::sys::disk::{remove, write_new};
use crate::sys::environment::Environment;
use crate::sys::file_store::SystemClock;
use crate::sys::ownership::Ownership;
use crate::sys::process::{Group, Streams, Supervised};
use crate::sys::secrets::Secrets;

const MAX_CONNECTIONS: usize = 1024;
/// A task is remembered far beyond its expiry, in case the clock is set back.
const MEMORY: Duration = Duration::from_secs(7 * 24 * 3600);
/// The coordinator should have stopped an overdue task within this time.
const OVERTIME: Duration = Duration::from_secs(30);

/// Runs agents and checks for the coordinators whose backend is `service`, in this machine's sandbox if it has one.
pub struct RemoteExecutor {
    listener: TcpListener,
    acceptor: Acceptor,
    key: Key,
    coordinators: Vec<Digest>,
    backend: Native,
    environment: Environment,
    secrets: Secrets,
    /// Holds the workspaces, and a file for each task that was ever admitted.
    dir: Utf8PathBuf,
    ownership: Ownership,
    /// The workspaces that are in use.
    busy: Mutex<HashSet<Utf8PathBuf>>,
}

impl RemoteExecutor {
    /// Listens at `HOST:PORT`, for tasks that are signed by the keys with these ids.
    pub fn bind(address: &str, coordinators: Vec<Digest>, environment: &Environment) -> Result<Self> {
        let dir = environment.scratch_dir()?.join("executor");
        let ownership = Ownership::take(&dir)?;
        let ownership = ownership
            .ok_or_else(|| ErrorKind::Usage(format!("another executor is using {dir}; set XDG_STATE_HOME")))?;
        let (dir, key) = (dir.canonicalize_utf8().cannot("find", &dir)?, Key::load(environment)?);
        remove(dir.join("work"))?;
        let settings = settings::of_user(Settings::default(), &dir, environment)?;
        if let Some(name) = settings.backend.as_ref().filter(|name| !name.is_native()) {
            return Err(ErrorKind::Usage(format!(
                "an executor runs tasks itself, so its backend cannot be {name}; set SUPERLOOP_BACKEND=sandbox"
            ))
            .into());
        }
        let listener =
            TcpListener::bind(address).and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
        Ok(Self {
            listener: listener.cannot("listen at", address)?,
            acceptor: Acceptor::new(&key).map_err(io::Error::other).cannot("use", "the key")?,
            backend: Native::choose(settings.backend.as_ref(), false, &settings, environment)?,
            secrets: user_secrets(environment, &settings),
            environment: environment.clone(),
            busy: Mutex::default(),
            key,
            coordinators,
            dir,
            ownership,
        })
    }

    /// Returns the address that the executor listens on.
    pub fn address(&self) -> Result<SocketAddr> {
        self.listener.local_addr().cannot("find", "the executor's address")
    }

    /// Returns the id of the executor's key, which coordinators pin.
    pub fn key(&self) -> Digest {
        self.key.id()
    }

    /// Returns the backend that runs the tasks: `sandbox`, `landlock` or `local`.
    pub fn backend(&self) -> BackendName {
        self.backend.name()
    }

    /// Serves until it is cancelled, which kills its tasks. `log` receives a line for each task and each refusal.
    pub fn serve(&self, cancel: &Cancel, log: impl Fn(&str) + Sync) {
        let (open, log) = (&AtomicUsize::new(0), &log);
        thread::scope(|scope| {
            while !cancel.is_cancelled() {
                let Ok((socket, peer)) = self.listener.accept() else {
                    thread::sleep(Duration::from_millis(20));
                    continue;
                };
                if open.load(Ordering::Relaxed) < MAX_CONNECTIONS {
                    open.fetch_add(1, Ordering::Relaxed);
                    scope.spawn(move || {
                        let served =
                            self.acceptor.accept(socket, REACH).and_then(|mut wire| self.converse(&mut wire, cancel));
                        let line = served.unwrap_or_else(|error| Some(error.to_string()));
                        line.inspect(|line| log(&format!("{peer}: {}", headline(line, 400))));
                        open.fetch_sub(1, Ordering::Relaxed);
                    });
                }
            }
        });
    }

    fn converse(&self, wire: &mut Wire, cancel: &Cancel) -> io::Result<Option<String>> {
        let refuse = |wire: &mut Wire, reason: String| {
            wire.say(&Message::Refused { reason: reason.clone() }).map(|()| Some(format!("refused: {reason}")))
        };
        let Message::Hello { key } = wire.hear(REACH)? else { return Ok(None) };
        match self.root_of(&key) {
            Ok(root) => wire.say(&Message::Welcome { root })?,
            Err(reason) => return refuse(wire, reason),
        }
        // A coordinator that was only probing the connection hangs up here.
        let Ok(Message::Task(envelope)) = wire.hear(REACH) else { return Ok(None) };
        let (task, home) = match self.admit(&envelope) {
            Ok(admitted) => admitted,
            Err(reason) => return refuse(wire, reason),
        };
        if !self.busy.lock().is_ok_and(|mut busy| busy.insert(home.clone())) {
            return wire.say(&Message::Busy).map(|()| None);
        }
        let receipt = self.perform(&task, &envelope, &home, wire, cancel);
        let _ = (remove(&home), self.busy.lock().map(|mut busy| busy.remove(&home)));
        let receipt = receipt.inspect_err(|error| drop(wire.say(&Message::Refused { reason: error.to_string() })))?;
        wire.say(&Message::Receipt(self.key.sign(&receipt)))?;
        Ok(Some(format!("the task {} for {} {}", task.id, task.place, receipt.exit)))
    }

    fn root_of(&self, coordinator: &Digest) -> std::result::Result<Utf8PathBuf, String> {
        match self.coordinators.contains(coordinator) {
            true => Ok(self.dir.join(format!("work/{coordinator:.12}"))),
            false => {
                Err(format!("the key is not allowed; if it is yours, start the executor with --allow {coordinator}"))
            }
        }
    }

    /// Admits a task and records it, so that it cannot be replayed. Returns the task and its directory.
    fn admit(&self, envelope: &SignedReceipt) -> std::result::Result<(Task, Utf8PathBuf), String> {
        let (task, signer) = receipt::open::<Task>(envelope)?;
        let home = self.root_of(&receipt::id_of(&signer))?.join(&task.place);
        task.defect(&self.key.id(), &SystemClock.now()).map_or(Ok(()), Err)?;
        let seen = self.dir.join("seen");
        for entry in seen.read_dir().into_iter().flatten().flatten() {
            if entry
                .metadata()
                .and_then(|meta| meta.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > MEMORY))
            {
                let _ = fs::remove_file(entry.path());
            }
        }
        match write_new(&seen.join(&task.id), b"") {
            Ok(()) => Ok((task, home)),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Err(format!("the task {} is a replay", task.id))
            }
            Err(error) => Err(format!("cannot write to {seen}: {error}")),
        }
    }

    fn perform(
        &self,
        task: &Task,
        envelope: &SignedReceipt,
        home: &Utf8Path,
        wire: &mut Wire,
        cancel: &Cancel,
    ) -> io::Result<TaskReceipt> {
        wire.say(&Message::Accepted)?;
        let (top, (input, input_sha256)) = (home.join(ROOT), wire.receive_file()?);
        if input_sha256 != task.input_sha256 {
            return Err(io::Error::other(format!("the files are not those of the task {}", task.id)));
        }
        unpack(input, top.as_ref())?;
        let context = ExecContext {
            top,
            home: home.to_owned(),
            is_writable: true,
            network: Network::Needed,
            is_agent: task.is_agent,
            ..ExecContext::default()
        };
        let started_at = SystemClock.now();
        let (exit, output_sha256) = self.run(task, &context, wire, cancel)?;
        let ended_at = SystemClock.now();
        wire.say(&Message::Ended)?;

        let file = context.top.join(STATUS);
        let Status(status) = match (file.symlink_metadata().is_ok_and(|meta| meta.is_file()), exit) {
            (true, _) => Status::read(file.as_ref())?,
            (false, Exit::Signal(_) | Exit::Code(137)) => Status(b"killed".into()),
            (false, _) => Status::default(),
        };
        let mut files =
            pack(context.top.as_ref(), &task.returned, &MetadataExt::mtime, &|target| target, &[(STATUS, &status)])?;
        let files_sha256 = Digest::of_reader(BufReader::new(&files))?;
        files.rewind().and_then(|()| wire.send_file(files, cancel))?;
        let (task_sha256, public_key) = (task::digest(envelope), self.key.public());
        Ok(TaskReceipt { task_sha256, started_at, ended_at, exit, output_sha256, files_sha256, public_key })
    }

    /// However it returns, the task's processes are dead.
    fn run(&self, task: &Task, context: &ExecContext, wire: &mut Wire, cancel: &Cancel) -> io::Result<(Exit, Digest)> {
        let environment =
            if task.is_agent { self.environment.clone() } else { self.secrets.withhold(self.environment.clone()) };
        let mut command = environment.command("/bin/sh");
        // The sandbox reads the command to decide which agent's login to expose.
        command.arg(context.top.join("trip.sh")).arg("launch").args(&task.command).current_dir(&context.top);
        let ((stdin, mut into), (from_stdout, stdout), (from_stderr, stderr)) = (io::pipe()?, io::pipe()?, io::pipe()?);
        let streams = Streams { stdin: Some(OwnedFd::from(stdin).into()), stdout, stderr: Some(stderr) };
        let (mut placed, _relay) = self.backend.place(command, context).map_err(io::Error::other)?;
        placed.command = streams.attach(placed.command);
        let mut group = Some(Group::start(placed, &self.ownership.supervisor.lock)?);

        let ((frames, output), (input, chunks)) = (sync_channel(64), channel::<Vec<u8>>());
        feed(from_stdout, Lane::Stdout, frames.clone());
        feed(from_stderr, Lane::Stderr, frames);
        thread::spawn(move || {
            chunks.iter().take_while(|chunk| !chunk.is_empty()).try_for_each(|chunk| into.write_all(&chunk))
        });
        let (started, mut hasher, mut ended) = (Instant::now(), Sha256::new(), None::<(Exit, Instant)>);
        loop {
            let mut is_drained = false;
            for _ in 0..64 {
                match output.try_recv() {
                    Ok(Frame(lane, bytes)) => wire.send(lane, &bytes).map(|()| hasher.update(&bytes))?,
                    Err(end) => {
                        is_drained = end == TryRecvError::Disconnected;
                        break;
                    }
                }
            }
            // A process that escaped may keep a pipe open.
            if let Some((exit, _)) = ended.filter(|(_, at)| is_drained || at.elapsed() > REACH) {
                return Ok((exit, digest_of(hasher)));
            }
            let mut is_stopped = started.elapsed() > Duration::from_millis(task.timeout_ms).saturating_add(OVERTIME);
            match wire.poll()? {
                Some(Frame(Lane::Stdin, bytes)) => drop(input.send(bytes)),
                Some(_stop) => is_stopped = true,
                None => {}
            }
            if cancel.is_cancelled() {
                return Err(io::Error::other("the executor is stopping"));
            }
            if let Some(group) = group.take_if(|group| is_stopped || group.has_ended().unwrap_or(true)) {
                ended = Some((group.end()?, Instant::now()));
            }
        }
    }
}
