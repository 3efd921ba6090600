//! The client of a long-running executor, which accepts signed tasks and returns signed receipts.

mod executor;
mod task;
mod tls;
mod wire;

use std::fs::File;
use std::io::{BufReader, Seek, Write};
use std::sync::mpsc::sync_channel;
use std::thread::ScopedJoinHandle;
use std::time::{Duration, Instant};
use std::{io, thread};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;
use sha2::{Digest as _, Sha256};
use superloop_core::Clock;
use superloop_protocol::{BackendName, Digest, Exit, ServiceAddress, SignedReceipt};

pub use self::executor::RemoteExecutor;
use self::task::{LIFETIME_MS, Task, TaskReceipt};
use self::wire::{Frame, Lane, Message, Wire, digest_of, feed};
use super::transport_error::{TransportError, Tried};
use super::{HostTraits, REACH, RemoteExec, Transport, place_of};
use crate::signing::receipt;
use crate::signing::receipt::Key;
use crate::sys::cancel::Cancel;
use crate::sys::disk;
use crate::sys::environment::Environment;
use crate::sys::file_store::{SystemClock, new_id};
use crate::sys::process::{Streams, Supervised, Supervision, Supervisor};

const TRAITS: HostTraits = HostTraits { is_boxed: false, is_standing: false };

pub(super) struct Service {
    address: ServiceAddress,
    key: Key,
    /// The directory on the executor that holds our workspaces.
    root: Utf8PathBuf,
}

fn passing(error: io::Error) -> TransportError {
    TransportError::Passing(error.to_string())
}

fn lost(error: io::Error) -> TransportError {
    TransportError::Lost(error.to_string())
}

impl Service {
    pub(super) fn reach(address: Option<&ServiceAddress>, environment: &Environment) -> Tried<Self> {
        let unset = "set `remote.service` to the `address` and `key` that `loopd executor` prints";
        let address = address.cloned().ok_or(TransportError::Lasting(unset.into()))?;
        let key = Key::load(environment)?;
        let service = Self { address, key, root: Utf8PathBuf::new() };
        service.greet().map(|(_, root)| Self { root, ..service })
    }

    fn greet(&self) -> Tried<(Wire, Utf8PathBuf)> {
        let unreachable = |error| TransportError::Passing(format!("{}: {error}", self.address.address));
        let mut wire = tls::connect(&self.address, REACH / 2).map_err(unreachable)?;
        wire.say(&Message::Hello { key: self.key.id() }).map_err(unreachable)?;
        match wire.hear(REACH / 2).map_err(unreachable)? {
            Message::Welcome { root } => Ok((wire, root)),
            other => Err(other.into()),
        }
    }

    /// Returns the connection, once the executor has the task and its files.
    fn submit(&self, envelope: &SignedReceipt, archive: File, cancel: &Cancel) -> Tried<Wire> {
        let (mut wire, _) = self.greet()?;
        wire.say(&Message::Task(envelope.clone())).map_err(passing)?;
        match wire.hear(REACH).map_err(passing)? {
            Message::Accepted => wire.send_file(archive, cancel).map_err(passing).map(|()| wire),
            other => Err(other.into()),
        }
    }

    fn task_for(&self, exec: &RemoteExec<'_>, archive: &mut File, timeout: Duration) -> io::Result<Task> {
        let input_sha256 = Digest::of_reader(BufReader::new(&*archive))?;
        archive.rewind()?;
        Ok(Task {
            id: new_id(),
            executor: self.address.key.clone(),
            expires_at: SystemClock.now().plus_millis(LIFETIME_MS / 2),
            purpose: exec.context.purpose.clone(),
            place: place_of(&exec.context.home),
            command: exec.task.words.clone(),
            is_agent: exec.context.is_agent,
            timeout_ms: timeout.as_millis().try_into().unwrap_or(u64::MAX),
            input_sha256,
            returned: exec.bundle.returned.clone(),
            public_key: self.key.public(),
        })
    }
}

impl Transport for Service {
    fn host_traits(&self) -> HostTraits {
        TRAITS
    }

    fn directory(&self, place: &str) -> Utf8PathBuf {
        self.root.join(place)
    }

    fn execute(
        &self,
        exec: &RemoteExec<'_>,
        supervisor: &Supervisor,
        supervision: &mut Supervision<'_>,
    ) -> Tried<Exit> {
        let mut archive = exec.pack(supervisor, supervision, TRAITS)?;
        let task = self.key.sign(&self.task_for(exec, &mut archive, supervision.timeout)?);
        let mut wire = self.submit(&task, archive, supervision.cancel)?;

        let stop = Cancel::default();
        let (cut_short, output_sha256) = thread::scope(|scope| {
            let (wire, stop) = (&mut wire, &stop);
            let supervised = supervisor.supervise(supervision, move |streams| {
                Ok(Relay { thread: scope.spawn(move || relay(wire, streams, stop)), stop })
            });
            stop.cancel();
            let (cut_short, thread) = supervised?;
            Tried::Ok((
                cut_short,
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(lost)?,
            ))
        })?;

        let (files, files_sha256) = wire.receive_file().map_err(lost)?;
        let Message::Receipt(signed) = wire.hear(REACH).map_err(lost)? else {
            return Err(TransportError::Lost("it gave no receipt".into()));
        };
        let (receipt, signer) = receipt::open::<TaskReceipt>(&signed)
            .map_err(|why| TransportError::Lasting(format!("its receipt: {why}")))?;
        let seen = (&self.address.key, &task::digest(&task), &output_sha256, &files_sha256);
        if seen != (&receipt::id_of(&signer), &receipt.task_sha256, &receipt.output_sha256, &receipt.files_sha256) {
            return Err(TransportError::Lasting("its receipt does not match this task and its results".into()));
        }
        let kept = format!("{:#}\n", json!({ "task": task, "receipt": signed }));
        disk::write(&supervision.log.with_extension("receipt.json"), kept)?;

        exec.bundle.open(files).map_err(lost)?.settle(exec.context, cut_short, receipt.exit)
    }

    /// The executor kills and removes a task as soon as its connection closes.
    fn reclaim(&self, _: &Utf8Path, _: &BackendName) -> Tried<()> {
        Ok(())
    }
}

impl From<Message> for TransportError {
    fn from(message: Message) -> Self {
        match message {
            Message::Refused { reason } => Self::Lasting(format!("it refused: {reason}")),
            Message::Busy => Self::Passing("it is still clearing this workspace".into()),
            _ => Self::Lasting("it speaks another protocol".into()),
        }
    }
}

/// The task, as the supervisor sees it.
struct Relay<'s> {
    thread: ScopedJoinHandle<'s, io::Result<Digest>>,
    stop: &'s Cancel,
}

impl<'s> Supervised for Relay<'s> {
    type End = ScopedJoinHandle<'s, io::Result<Digest>>;

    fn has_ended(&mut self) -> io::Result<bool> {
        Ok(self.thread.is_finished())
    }

    fn ask_to_stop(&mut self) {
        self.stop.cancel();
    }

    fn end(self) -> io::Result<Self::End> {
        Ok(self.thread)
    }
}

/// Passes the streams on until the task has ended, and returns the digest of its output.
fn relay(wire: &mut Wire, Streams { stdin, stdout, stderr }: Streams, stop: &Cancel) -> io::Result<Digest> {
    let (sender, input) = sync_channel(16);
    match stdin {
        Some(stdin) => feed(stdin, Lane::Stdin, sender),
        None => wire.send(Lane::Stdin, &[])?,
    }
    let (mut output, mut stopping) = (Sha256::new(), None::<Instant>);
    loop {
        input.try_iter().take(16).try_for_each(|Frame(lane, bytes)| wire.send(lane, &bytes))?;
        match stopping {
            None if stop.is_cancelled() => stopping = wire.say(&Message::Stop).map(|()| Some(Instant::now()))?,
            Some(since) if since.elapsed() > REACH => {
                return Err(io::Error::other("it did not stop when it was told to"));
            }
            _ => {}
        }
        let (mut pipe, bytes) = match wire.poll()? {
            Some(Frame(Lane::Stdout, bytes)) => (&stdout, bytes),
            Some(Frame(Lane::Stderr, bytes)) => (stderr.as_ref().unwrap_or(&stdout), bytes),
            Some(Frame(_, json)) => return Message::expect_end(&json).map(|()| digest_of(output)),
            None => continue,
        };
        output.update(&bytes);
        // Soon no one will be reading.
        if stopping.is_none() {
            pipe.write_all(&bytes)?;
        }
    }
}
