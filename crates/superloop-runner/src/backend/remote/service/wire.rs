//! Frames on a connection: a lane's number, a length in four bytes, and that many bytes.

use std::fs::File;
use std::io;
use std::io::{ErrorKind, Read, Seek, Write};
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use superloop_protocol::{Digest, SignedReceipt};

use crate::sys::cancel::Cancel;

/// How long a read waits, so that one thread can serve both directions.
pub(super) const TICK: Duration = Duration::from_millis(20);
/// The peer counts as gone after this much silence. It may send nothing while it packs or unpacks.
pub(super) const SILENCE: Duration = Duration::from_secs(5 * 60);
const HEARTBEAT: Duration = Duration::from_secs(10);
const CHUNK: usize = 64 * 1024;
const LONGEST_FRAME: usize = 4 * 1024 * 1024;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Message {
    /// An unauthenticated probe, which only finds out early whether tasks would be refused.
    Hello {
        key: Digest,
    },
    Welcome {
        root: Utf8PathBuf,
    },
    Task(SignedReceipt),
    Accepted,
    Busy,
    Refused {
        reason: String,
    },
    Stop,
    Ended,
    Receipt(SignedReceipt),
}

impl Message {
    /// Fails with the executor's reason, if it could not run the task to its end.
    pub(super) fn expect_end(json: &[u8]) -> io::Result<()> {
        match serde_json::from_slice(json)? {
            Self::Refused { reason } => Err(io::Error::other(reason)),
            _ => Ok(()),
        }
    }
}

/// An empty frame closes its lane.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    Heartbeat,
    Message,
    File,
    Stdin,
    Stdout,
    Stderr,
}

const LANES: [Lane; 6] = [Lane::Heartbeat, Lane::Message, Lane::File, Lane::Stdin, Lane::Stdout, Lane::Stderr];

pub(super) struct Frame(pub(super) Lane, pub(super) Vec<u8>);

pub(super) trait Duplex: Read + Write + Send {}

impl<T: Read + Write + Send> Duplex for T {}

pub(super) struct Wire {
    stream: Box<dyn Duplex>,
    unread: Vec<u8>,
    heard: Instant,
    said: Instant,
}

impl Wire {
    pub(super) fn new(stream: impl Duplex + 'static) -> Self {
        Self { stream: Box::new(stream), unread: Vec::new(), heard: Instant::now(), said: Instant::now() }
    }

    pub(super) fn send(&mut self, lane: Lane, bytes: &[u8]) -> io::Result<()> {
        self.said = Instant::now();
        self.stream.write_all(&[&[lane as u8][..], &(bytes.len() as u32).to_be_bytes(), bytes].concat())?;
        self.stream.flush()
    }

    pub(super) fn say(&mut self, message: &Message) -> io::Result<()> {
        self.send(Lane::Message, &serde_json::to_vec(message)?)
    }

    /// The next frame, if it comes soon.
    pub(super) fn poll(&mut self) -> io::Result<Option<Frame>> {
        if self.said.elapsed() > HEARTBEAT {
            self.send(Lane::Heartbeat, &[])?;
        }
        if let [lane, a, b, c, d, ref rest @ ..] = self.unread[..] {
            let length = u32::from_be_bytes([a, b, c, d]) as usize;
            let lane = LANES.get(usize::from(lane)).filter(|_| length <= LONGEST_FRAME);
            let lane = *lane.ok_or_else(|| io::Error::other("the other side speaks another protocol"))?;
            if let Some(bytes) = rest.get(..length).map(<[u8]>::to_vec) {
                self.unread.drain(..5 + length);
                return Ok((lane != Lane::Heartbeat).then_some(Frame(lane, bytes)));
            }
        }
        let mut buffer = [0; CHUNK];
        match self.stream.read(&mut buffer) {
            Ok(read @ 1..) => {
                self.unread.extend(&buffer[..read]);
                self.heard = Instant::now();
            }
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => return Err(error),
            _ => return Err(io::Error::other("the connection was closed")),
        }
        if self.heard.elapsed() > SILENCE { Err(ErrorKind::TimedOut.into()) } else { Ok(None) }
    }

    pub(super) fn hear(&mut self, max_wait: Duration) -> io::Result<Message> {
        let started = Instant::now();
        while started.elapsed() < max_wait {
            if let Some(Frame(Lane::Message, json)) = self.poll()? {
                return Ok(serde_json::from_slice(&json)?);
            }
        }
        Err(io::Error::other(format!("there was no answer in {max_wait:?}")))
    }

    pub(super) fn send_file(&mut self, mut file: File, cancel: &Cancel) -> io::Result<()> {
        let mut buffer = [0; CHUNK];
        while !cancel.is_cancelled() {
            let read = file.read(&mut buffer)?;
            self.send(Lane::File, &buffer[..read])?;
            if read == 0 {
                return Ok(());
            }
        }
        Err(io::Error::other("it was cancelled"))
    }

    pub(super) fn receive_file(&mut self) -> io::Result<(File, Digest)> {
        let (mut file, mut hasher) = (tempfile::tempfile()?, Sha256::new());
        loop {
            match self.poll()? {
                Some(Frame(Lane::File, bytes)) if bytes.is_empty() => {
                    return file.rewind().map(|()| (file, digest_of(hasher)));
                }
                Some(Frame(Lane::File, bytes)) => file.write_all(&bytes).map(|()| hasher.update(&bytes))?,
                _ => {}
            }
        }
    }
}

/// Reads `source` to its end on a thread of its own, or until no one takes its frames.
pub(super) fn feed(mut source: impl Read + Send + 'static, lane: Lane, frames: SyncSender<Frame>) {
    std::thread::spawn(move || {
        let mut buffer = [0; CHUNK];
        loop {
            let read = source.read(&mut buffer).unwrap_or(0);
            if frames.send(Frame(lane, buffer[..read].to_vec())).is_err() || read == 0 {
                break;
            }
        }
    });
}

pub(super) fn digest_of(hasher: Sha256) -> Digest {
    Digest::new(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}
