//! A workspace's files as a tar archive, and the files that come back in one.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use superloop_protocol::Digest;
use tar::{Archive, Builder, EntryType, Header};
use walkdir::WalkDir;

use super::Lodging;
use super::errand::{SCRIPT, line_of, quoted};
use crate::backend::{EXCHANGE, Site};
use crate::disk::{remove, unlock};
use crate::process::new_marker;

/// The home directory of a command that would otherwise have none.
pub(super) const HOME: &str = "home";
/// The last entry of an archive that comes back, so that one without it was cut short.
pub(super) const STATUS: &str = "status";
const MEMORY_EVENTS: &str = "/sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control";

/// What travels. Its paths are relative to `home` here, and to `root` there.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Parcel {
    home: Utf8PathBuf,
    root: Utf8PathBuf,
    top: Utf8PathBuf,
    sent: Vec<Utf8PathBuf>,
    pub(super) returned: Vec<Utf8PathBuf>,
    /// Tells this trip's processes, and the start of what comes back.
    pub(super) marker: String,
}

impl Parcel {
    pub(super) fn of(site: &Site, root: Utf8PathBuf, lodging: Lodging) -> Self {
        let top = site.top.strip_prefix(&site.home).unwrap_or(&site.top).to_owned();
        let exchange = site.home.join(EXCHANGE).exists().then_some(EXCHANGE);
        let beside = exchange.into_iter().chain((lodging.is_boxed && !lodging.is_standing).then_some(HOME));
        let sent: Vec<_> = [top.clone()].into_iter().chain(beside.map(Utf8PathBuf::from)).collect();
        let returned = sent[usize::from(!site.is_writable)..].to_vec();
        Self { home: site.home.clone(), root, top, sent, returned, marker: new_marker() }
    }

    /// With the scripts that run this `errand`.
    pub(super) fn pack(&self, errand: &str, lodging: Lodging) -> io::Result<File> {
        let times = Times::of(self)?;
        let terms = [
            ("top", self.top.to_string()),
            ("returned", line_of(&self.returned)),
            ("marker", self.marker.clone()),
            ("shelf", if lodging.is_standing { format!("shelf-{}", times.epoch) } else { String::new() }),
            ("memory", if lodging.is_boxed { MEMORY_EVENTS.into() } else { String::new() }),
        ];
        let terms: String = terms.iter().map(|(name, value)| format!("{name}={}\n", quoted(value))).collect();
        let scripts = [("trip.sh", SCRIPT), ("terms", &terms), ("errand", errand)];
        let reroot = |target: PathBuf| moved(target, self.home.as_ref(), self.root.as_ref());
        pack(self.home.as_ref(), &self.sent, &|meta| times.there(meta), &reroot, &scripts)
    }

    /// Unpacks what came back beside the workspace. Fails unless it is whole.
    pub(super) fn open(&self, archive: impl Read) -> io::Result<Returned<'_>> {
        let dir = self.home.canonicalize()?.join("returned");
        remove(&dir).map_err(io::Error::other)?;
        let mut returned = Returned { parcel: self, dir, status: String::new(), at: 0 };
        unpack(archive, &returned.dir)?;
        let is_real = |path: &PathBuf| path.canonicalize().is_ok_and(|real| real == *path);
        let (status, mut roots) = (returned.dir.join(STATUS), self.returned.iter().map(|root| returned.dir.join(root)));
        if !is_real(&status) || !roots.all(|root| is_real(&root) && root.is_dir()) {
            return Err(io::Error::other("what came back is cut short, or leads out of the workspace"));
        }
        File::open(&status)?.take(4096).read_to_string(&mut returned.status)?;
        returned.at = status.metadata()?.mtime();
        Ok(returned)
    }
}

pub(super) struct Returned<'a> {
    parcel: &'a Parcel,
    dir: PathBuf,
    pub(super) status: String,
    /// The time there, once the command was over.
    at: i64,
}

impl Returned<'_> {
    /// Makes the workspace equal to it, touching only what differs.
    pub(super) fn accept(self) -> io::Result<()> {
        let mut times = Times::of(self.parcel)?;
        for root in &self.parcel.returned {
            self.mirror(&self.dir.join(root), self.parcel.home.join(root).as_ref(), &times)?;
        }
        times.note_return(self.at)
    }

    /// It follows no link, on either side.
    fn mirror(&self, from: &Path, to: &Path, times: &Times) -> io::Result<()> {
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
                names.iter().try_for_each(|name| self.mirror(&from.join(name), &to.join(name), times))
            }
            (Some(new), _) if new.is_symlink() => {
                let target = moved(from.read_link()?, self.parcel.root.as_ref(), self.parcel.home.as_ref());
                if to.read_link().is_ok_and(|old| old == target) {
                    Ok(())
                } else {
                    clear().and_then(|()| symlink(target, to))
                }
            }
            (Some(new), Some(old))
                if old.is_file()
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

/// Build tools go by files' times, but tar keeps whole seconds and the clock there may be ahead. So a file that was
/// changed here is dated after the end of the trip before that.
struct Times {
    file: PathBuf,
    /// Is new whenever the workspace is, so that the caches there start afresh with it.
    epoch: String,
    /// When each trip came back by the clock here, in nanoseconds, and ended by the clock there, in seconds.
    returns: Vec<(i128, i64)>,
}

impl Times {
    fn of(parcel: &Parcel) -> io::Result<Self> {
        let file = parcel.home.join("trips").into_std_path_buf();
        if !file.exists() {
            fs::write(&file, format!("{}\n", uuid::Uuid::new_v4().simple()))?;
        }
        let text = fs::read_to_string(&file)?;
        let pair =
            |line: &str| line.split_once(' ').and_then(|(here, there)| Some((here.parse().ok()?, there.parse().ok()?)));
        Ok(Self {
            file,
            epoch: text.lines().next().unwrap_or_default().into(),
            returns: text.lines().filter_map(pair).collect(),
        })
    }

    fn there(&self, meta: &Metadata) -> i64 {
        let before = self.returns.partition_point(|(here, _)| *here < changed_at(meta));
        self.returns[..before].last().map_or(0, |(_, there)| there.saturating_add(1)).max(meta.mtime())
    }

    fn note_return(&mut self, there: i64) -> io::Result<()> {
        let there = self.returns.last().map_or(there, |(_, earlier)| there.max(earlier.saturating_add(1)));
        // Only a file tells the time by the clock that dates files.
        let mut file = File::options().append(true).open(&self.file)?;
        file.write_all(b"\n")?;
        write!(file, "{} {there}", changed_at(&file.metadata()?))
    }
}

fn changed_at(meta: &Metadata) -> i128 {
    i128::from(meta.ctime()) * 1_000_000_000 + i128::from(meta.ctime_nsec())
}

fn digest(path: &Path) -> io::Result<Digest> {
    Digest::of_reader(BufReader::new(File::open(path)?))
}

fn moved(target: PathBuf, from: &Path, to: &Path) -> PathBuf {
    target.strip_prefix(from).map(|rest| to.join(rest)).unwrap_or(target)
}

/// Packs these `roots` of `dir`, each as a directory whatever it is, and then some `texts`.
pub(super) fn pack(
    dir: &Path,
    roots: &[Utf8PathBuf],
    time_of: &dyn Fn(&Metadata) -> i64,
    link_to: &dyn Fn(PathBuf) -> PathBuf,
    texts: &[(&str, &str)],
) -> io::Result<File> {
    let now = std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
    let header = |kind, mode, size, time| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size);
        header.set_mtime(time);
        header
    };
    let mut archive = Builder::new(BufWriter::new(tempfile::tempfile()?));
    for root in roots {
        archive.append_data(&mut header(EntryType::Directory, 0o755, 0, now), root, io::empty())?;
        let is_real =
            dir.join(root).canonicalize().is_ok_and(|real| dir.canonicalize().is_ok_and(|dir| real == dir.join(root)));
        for entry in WalkDir::new(dir.join(root)).min_depth(1).into_iter().take_while(|_| is_real) {
            let entry = entry?;
            let (meta, path) = (entry.metadata()?, entry.path());
            let (name, time) = (path.strip_prefix(dir).unwrap_or(path), time_of(&meta).try_into().unwrap_or(0));
            if meta.is_dir() {
                archive.append_data(&mut header(EntryType::Directory, 0o755, 0, time), name, io::empty())?;
            } else if meta.is_symlink() {
                archive.append_link(
                    &mut header(EntryType::Symlink, 0o777, 0, time),
                    name,
                    link_to(path.read_link()?),
                )?;
            } else if meta.is_file() {
                let mut header = header(EntryType::Regular, meta.mode() & 0o777 | 0o400, meta.len(), time);
                let file = File::open(path).or_else(|_| {
                    unlock(path);
                    File::open(path)
                });
                archive.append_data(&mut header, name, file?.take(meta.len()))?;
            }
        }
    }
    for (name, text) in texts {
        archive.append_data(&mut header(EntryType::Regular, 0o600, text.len() as u64, now), name, text.as_bytes())?;
    }
    let mut file = archive.into_inner()?.into_inner()?;
    file.rewind().map(|()| file)
}

/// Nothing lands outside `dir`: not by `..`, an absolute path or a link.
pub(super) fn unpack(archive: impl Read, dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    for entry in Archive::new(BufReader::new(archive)).entries()? {
        let mut entry = entry?;
        let kind = entry.header().entry_type();
        if kind.is_dir() || kind.is_file() || kind.is_symlink() || kind.is_hard_link() {
            entry.unpack_in(dir)?;
        }
        // A directory that came read-only could not be filled.
        let real = kind.is_dir().then(|| dir.join(entry.path().ok()?).canonicalize().ok()).flatten();
        real.filter(|real| real.starts_with(dir)).inspect(|real| unlock(real));
    }
    Ok(())
}

#[cfg(test)]
mod tests;
