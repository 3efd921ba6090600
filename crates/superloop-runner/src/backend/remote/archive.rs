//! Packs directories into tar archives, and unpacks them.

use std::fs::{File, Metadata};
use std::io::{BufReader, BufWriter, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use camino::Utf8PathBuf;
use tar::{Archive, Builder, EntryType, Header};
use walkdir::WalkDir;

use crate::sys::disk::unlock;

/// Packs these `roots` of `dir`, each as a directory whatever it is, and then some `texts`.
pub(super) fn pack(
    dir: &Path,
    roots: &[Utf8PathBuf],
    time_of: &dyn Fn(&Metadata) -> i64,
    link_to: &dyn Fn(PathBuf) -> PathBuf,
    texts: &[(&str, &[u8])],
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
        archive.append_data(&mut header(EntryType::Regular, 0o600, text.len() as u64, now), name, *text)?;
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
        // A directory that was unpacked read-only could not be filled.
        let real = kind.is_dir().then(|| dir.join(entry.path().ok()?).canonicalize().ok()).flatten();
        real.filter(|real| real.starts_with(dir)).inspect(|real| unlock(real));
    }
    Ok(())
}
