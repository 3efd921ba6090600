//! Keeps this machine's loopback services reachable from a sandbox that has a network of its own.
//!
//! Only a process inside can listen there. So `loopctl forward` runs first, hands its listening sockets to the engine,
//! and then becomes the command.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::thread;

use camino::Utf8Path;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};

use crate::error::{Context, Result};

/// Listens at these addresses, hands the sockets to the engine at `socket`, and replaces this process with `command`.
pub fn forward_ports(socket: &Utf8Path, addresses: &[SocketAddr], command: &[OsString]) -> Result<Infallible> {
    let engine = UnixStream::connect(socket).cannot("connect to", socket)?;
    // A privileged port cannot be bound here, and stays unreachable.
    for listener in addresses.iter().flat_map(TcpListener::bind) {
        let files = [listener.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut message = SendAncillaryBuffer::new(&mut space);
        message.push(SendAncillaryMessage::ScmRights(&files));
        sendmsg(&engine, &[IoSlice::new(b".")], &mut message, SendFlags::empty()).cannot("write to", socket)?;
    }
    let program = command.first().cloned().unwrap_or_default();
    Err(Command::new(&program).args(command.iter().skip(1)).exec()).cannot("run", program.display())
}

/// The engine's side. It stops taking connections when it is dropped.
pub(super) struct Relay {
    /// Holds the socket. It is in `/tmp`, since a socket's path must be short.
    dir: tempfile::TempDir,
    _stop: io::PipeWriter,
}

impl Relay {
    pub(super) fn start(addresses: Vec<SocketAddr>) -> io::Result<Self> {
        let (stopped, stop) = io::pipe()?;
        let relay = Self { dir: tempfile::tempdir_in("/tmp")?, _stop: stop };
        let entrance = UnixListener::bind(relay.socket())?;
        let stopped = Arc::new(stopped);
        thread::spawn(move || {
            if !is_ready(&entrance, &stopped) {
                return;
            }
            let Ok((helper, _)) = entrance.accept() else { return };
            while let Some(listener) = receive(&helper) {
                let Some(address) = listener.local_addr().ok().filter(|it| addresses.contains(it)) else { continue };
                let stopped = stopped.clone();
                thread::spawn(move || serve(&listener, address, &stopped));
            }
        });
        Ok(relay)
    }

    pub(super) fn socket(&self) -> std::path::PathBuf {
        self.dir.path().join("relay")
    }
}

/// Waits for a connection, and returns false if the relay stops first.
fn is_ready(listener: &impl AsFd, stopped: &io::PipeReader) -> bool {
    let mut files = [PollFd::new(listener, PollFlags::IN), PollFd::new(stopped, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut files, None)).is_ok() && files[1].revents().is_empty()
}

fn receive(helper: &UnixStream) -> Option<TcpListener> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut message = RecvAncillaryBuffer::new(&mut space);
    recvmsg(helper, &mut [IoSliceMut::new(&mut [0])], &mut message, RecvFlags::empty()).ok()?;
    let RecvAncillaryMessage::ScmRights(mut files) = message.drain().next()? else { return None };
    // The copy is closed on `exec`, so that no later process inherits it.
    files.next()?.try_clone().ok().map(TcpListener::from)
}

fn serve(listener: &TcpListener, address: SocketAddr, stopped: &io::PipeReader) {
    while is_ready(listener, stopped) {
        let Ok((inside, _)) = listener.accept() else { return };
        let Ok(outside) = TcpStream::connect(address) else { continue };
        let (inside, outside) = (Arc::new(inside), Arc::new(outside));
        for (from, to) in [(inside.clone(), outside.clone()), (outside, inside)] {
            thread::spawn(move || {
                let _ = to.set_nodelay(true);
                let _ = io::copy(&mut &*from, &mut &*to);
                let _ = to.shutdown(Shutdown::Write);
            });
        }
    }
}
