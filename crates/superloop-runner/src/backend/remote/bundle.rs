//! A workspace's files as a tar archive, and the files that come back in one.

#[cfg(test)]
mod tests;
mod times;

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{BufReader, Read};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use superloop_core::internal::quoted;
use superloop_protocol::{Digest, Exit};

use self::times::Times;
use super::HostTraits;
use super::archive::{pack, unpack};
use super::command_script::{HOME, SCRIPT, is_name, line_of};
use super::status::{STATUS, Status};
use super::transport_error::Tried;
use crate::backend::context::{EXCHANGE, ExecContext, UNWATCHED};
use crate::sys::disk::remove;
use crate::sys::process::new_marker;

const MEMORY_EVENTS: &str = "/sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control";

/// The files to transfer. Paths are relative to `home` locally, and to `root` on the remote host.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Bundle {
    home: Utf8PathBuf,
    root: Utf8PathBuf,
    top: Utf8PathBuf,
    sent: Vec<Utf8PathBuf>,
    pub(super) returned: Vec<Utf8PathBuf>,
    /// Identifies this remote command's processes, and marks the start of the returned archive.
    pub(super) marker: String,
    /// Whether the remote host should report which files the command touches.
    is_watched: bool,
}

impl Bundle {
    pub(super) fn of(context: &ExecContext, root: Utf8PathBuf, host_traits: HostTraits) -> Self {
        let top = context.top.strip_prefix(&context.home).unwrap_or(&context.top).to_owned();
        let exchange = context.home.join(EXCHANGE).exists().then_some(EXCHANGE);
        let beside = exchange.into_iter().chain((host_traits.is_boxed && !host_traits.is_standing).then_some(HOME));
        let sent: Vec<_> = [top.clone()].into_iter().chain(beside.map(Utf8PathBuf::from)).collect();
        let returned = sent[usize::from(!context.is_writable)..].to_vec();
        Self {
            home: context.home.clone(),
            root,
            top,
            sent,
            returned,
            marker: new_marker(),
            is_watched: !context.is_turn,
        }
    }

    /// Packs the files with the scripts that run `task`. The remote host reports any value that it has for these
    /// `keys`.
    pub(super) fn pack(&self, task: &str, keys: &[String], host_traits: HostTraits) -> io::Result<File> {
        let times = Times::of(self)?;
        let terms = [
            ("top", self.top.to_string()),
            ("returned", line_of(&self.returned)),
            ("marker", self.marker.clone()),
            ("watched", if self.is_watched { self.top.to_string() } else { String::new() }),
            ("keys", Vec::from_iter(keys.iter().map(String::as_str).filter(|name| is_name(name))).join(" ")),
            ("shelf", if host_traits.is_standing { format!("shelf-{}", times.epoch) } else { String::new() }),
            ("memory", if host_traits.is_boxed { MEMORY_EVENTS.into() } else { String::new() }),
        ];
        let terms: String = terms.iter().map(|(name, value)| format!("{name}={}\n", quoted(value))).collect();
        let scripts =
            [("trip.sh", SCRIPT), ("terms", &terms), ("errand", task)].map(|(name, text)| (name, text.as_bytes()));
        let reroot = |target: PathBuf| moved(target, self.home.as_ref(), self.root.as_ref());
        pack(self.home.as_ref(), &self.sent, &|meta| times.there(meta), &reroot, &scripts)
    }

    /// Unpacks the returned archive beside the workspace. Fails if it is incomplete.
    pub(super) fn open(&self, archive: impl Read) -> io::Result<Returned<'_>> {
        let dir = self.home.canonicalize()?.join("returned");
        remove(&dir).map_err(io::Error::other)?;
        let mut returned = Returned { bundle: self, dir, status: Status::default(), at: 0 };
        unpack(archive, &returned.dir)?;
        let is_real = |path: &PathBuf| path.canonicalize().is_ok_and(|real| real == *path);
        let (status, mut roots) = (returned.dir.join(STATUS), self.returned.iter().map(|root| returned.dir.join(root)));
        if !is_real(&status) || !roots.all(|root| is_real(&root) && root.is_dir()) {
            return Err(io::Error::other("the returned archive is truncated, or has a path outside the workspace"));
        }
        returned.status = Status::read(&status)?;
        returned.at = status.metadata()?.mtime();
        Ok(returned)
    }
}

pub(super) struct Returned<'a> {
    bundle: &'a Bundle,
    dir: PathBuf,
    status: Status,
    /// The remote host's time when the command ended.
    at: i64,
}

impl Returned<'_> {
    /// Returns how the command ended, given why it was `cut_short` or how its connection `ended`. The returned files
    /// are accepted unless the command is to be retried from its starting files.
    pub(super) fn settle(self, context: &ExecContext, cut_short: Option<Exit>, ended: Exit) -> Tried<Exit> {
        let exit = cut_short.map_or_else(|| self.status.exit(ended), Ok);
        if exit.is_ok() || context.is_turn {
            self.accept()?;
        }
        exit
    }

    /// Updates the workspace to match the returned files, touching only those that differ.
    pub(super) fn accept(self) -> io::Result<()> {
        let (mut times, touched) = (Times::of(self.bundle)?, self.status.touched());
        if touched.is_none() {
            fs::write(self.bundle.home.join(UNWATCHED), "")?;
        }
        let touched = touched.unwrap_or_default();
        for root in &self.bundle.returned {
            self.mirror(root.as_ref(), &times, &touched)?;
        }
        times.note_return(self.at)
    }

    /// Mirrors one path without following symlinks on either side.
    fn mirror(&self, path: &Path, times: &Times, touched: &HashSet<&Path>) -> io::Result<()> {
        let (from, to) = (&self.dir.join(path), &self.bundle.home.as_std_path().join(path));
        let (new, old) = (from.symlink_metadata().ok(), to.symlink_metadata().ok());
        let clear = || remove(to).map_err(io::Error::other);
        match (new, old) {
            (None, _) => clear(),
            (Some(new), old) if new.is_dir() => {
                if !old.is_some_and(|old| old.is_dir()) {
                    clear().and_then(|()| fs::create_dir_all(to))?;
                }
                let entries = from.read_dir()?.chain(to.read_dir()?);
                let names: BTreeSet<_> = entries.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
                names.iter().try_for_each(|name| self.mirror(&path.join(name), times, touched))
            }
            (Some(new), _) if new.is_symlink() => {
                let target = moved(from.read_link()?, self.bundle.root.as_ref(), self.bundle.home.as_ref());
                if to.read_link().is_ok_and(|old| old == target) {
                    Ok(())
                } else {
                    clear().and_then(|()| symlink(target, to))
                }
            }
            (Some(new), Some(old))
                if old.is_file()
                    && !touched.contains(path)
                    && (new.len(), new.mtime(), new.mode() & 0o100)
                        == (old.len(), times.there(&old), old.mode() & 0o100)
                    && digest(from)? == digest(to)? =>
            {
                Ok(())
            }
            _ => clear().and_then(|()| fs::rename(from, to)),
        }
    }
}

impl Drop for Returned<'_> {
    fn drop(&mut self) {
        let _ = remove(&self.dir);
    }
}

fn digest(path: &Path) -> io::Result<Digest> {
    Digest::of_reader(BufReader::new(File::open(path)?))
}

fn moved(target: PathBuf, from: &Path, to: &Path) -> PathBuf {
    target.strip_prefix(from).map(|rest| to.join(rest)).unwrap_or(target)
}
