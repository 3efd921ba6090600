//! Durable, atomic file operations.

use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use superloop_protocol::{Document, Format, FromTheFuture, Kind, Source};
use tempfile::{NamedTempFile, PersistError};

use crate::error::{Context, ErrorKind, Result};

/// Replaces a file durably and in one step with what `fill` writes, making its directory if need be.
pub(crate) fn replace(path: &Utf8Path, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    publish(path, fill, |temporary| temporary.persist(path))
}

fn publish(
    path: &Utf8Path,
    fill: impl FnOnce(&File) -> io::Result<()>,
    rename: impl FnOnce(NamedTempFile) -> std::result::Result<File, PersistError>,
) -> io::Result<()> {
    let path = camino::absolute_utf8(path)?;
    let directory = path.parent().unwrap_or(&path);
    create_dir(directory)?;
    let temporary = NamedTempFile::new_in(directory)?;
    fill(temporary.as_file())?;
    temporary.as_file().sync_all()?;
    rename(temporary)?;
    sync_dir(directory)
}

/// Writes a document to a new file. Fails if the file exists.
pub fn save_new<T: Kind>(path: &Utf8Path, document: &Document<T>, format: Format) -> Result<()> {
    let text = if format == Format::Json { document.to_json() } else { document.to_yaml() };
    match write_new(path, text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists && path.symlink_metadata().is_ok() => {
            Err(ErrorKind::Usage(format!("{path} exists, and is never overwritten; choose another name")).into())
        }
        other => other.cannot("write", path),
    }
}

/// Creates a file that only its owner can read. Fails if it exists.
pub(crate) fn write_new(path: &Utf8Path, bytes: &[u8]) -> io::Result<()> {
    publish(path, |mut file| file.write_all(bytes), |temporary| temporary.persist_noclobber(path))
}

pub(crate) fn write(path: &Utf8Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    replace(path, |mut file| file.write_all(bytes.as_ref())).cannot("write", path)
}

/// Like `write`, but leaves a file that already has these bytes alone.
pub(crate) fn write_if_changed(path: &Utf8Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes.as_ref()) { Ok(()) } else { write(path, bytes) }
}

/// Reads a document's text. Fails if the file cannot be read, is too large, or is not UTF-8.
pub fn read_source(path: &Utf8Path) -> Result<Source> {
    Ok(Source::from_bytes(path.as_str(), &File::open(path).and_then(Source::bytes_of).cannot("read", path)?)?)
}

pub(crate) fn check_format(path: &Utf8Path, stored: &serde_json::Value) -> Result<()> {
    FromTheFuture::check(stored).map_err(|future| ErrorKind::FromTheFuture(path.to_owned(), future).into())
}

pub(crate) fn utf8(path: &Path) -> Result<&Utf8Path> {
    Utf8Path::from_path(path)
        .ok_or_else(|| ErrorKind::Usage(format!("the path {} is not UTF-8", path.display())).into())
}

/// A file without a name, for a program to read as its input.
pub(crate) fn input_of(bytes: &[u8]) -> Result<File> {
    let filled = |mut file: File| file.write_all(bytes).and_then(|()| file.rewind()).map(|()| file);
    tempfile::tempfile().and_then(filled).cannot("write", "a temporary file")
}

/// Makes a directory and its parents, durably.
pub(crate) fn create_dir(directory: &Utf8Path) -> io::Result<()> {
    let directory = &camino::absolute_utf8(directory)?;
    let Some(parent) = directory.parent().filter(|_| !directory.is_dir()) else { return Ok(()) };
    create_dir(parent)?;
    fs::create_dir_all(directory)?;
    sync_dir(parent)
}

pub(crate) fn sync_dir(directory: &Utf8Path) -> io::Result<()> {
    File::open(directory)?.sync_all()
}

/// Copies a file with its modification time. Git needs an index's time to detect an edit made just after indexing.
pub(crate) fn copy_with_time(from: &Path, to: &Path) -> io::Result<()> {
    let modified = from.metadata()?.modified()?;
    fs::copy(from, to).and_then(|_| File::open(to)?.set_modified(modified))
}

/// Removes whatever is at `path`, if anything is, without following links.
pub(crate) fn remove(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    let removed = match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            unlock(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.cannot("remove", path.display())
}

/// Removes the entries of a directory that have not changed for two weeks.
pub(crate) fn remove_expired(dir: &Utf8Path) {
    const KEPT_FOR: Duration = Duration::from_secs(14 * 24 * 60 * 60);
    for entry in dir.read_dir_utf8().into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > KEPT_FOR) {
            // Another process may be removing it too.
            let _ = remove(entry.path());
        }
    }
}

/// Gives the owner back the right to read and change all that is under `path`, as far as it can.
pub(crate) fn unlock(path: &Path) {
    let Some(metadata) = path.symlink_metadata().ok().filter(|metadata| !metadata.is_symlink()) else { return };
    let rights = if metadata.is_dir() { 0o700 } else { 0o600 };
    let _ = fs::set_permissions(path, fs::Permissions::from_mode(metadata.permissions().mode() | rights));
    path.read_dir().into_iter().flatten().flatten().for_each(|entry| unlock(&entry.path()));
}

/// Removes `.` and resolves `..` lexically, without reading the disk.
pub(crate) fn normalise(path: &Utf8Path) -> Utf8PathBuf {
    let mut normal = Utf8PathBuf::new();
    for component in path.components() {
        match (component, normal.components().next_back()) {
            (Utf8Component::ParentDir, Some(Utf8Component::Normal(_))) => drop(normal.pop()),
            (Utf8Component::ParentDir, Some(Utf8Component::RootDir)) | (Utf8Component::CurDir, _) => {}
            (other, _) => normal.push(other),
        }
    }
    if normal == "" { ".".into() } else { normal }
}

/// Where `path` really leads, whether or not something is there. Fails unless that is in `root`,
/// which is the real path of `place`.
pub(crate) fn confine(path: &Utf8Path, root: &Utf8Path, place: &str) -> io::Result<Utf8PathBuf> {
    let path = normalise(path);
    let mut inside = path.ancestors().take_while(|ancestor| *ancestor != root);
    if path.starts_with(root) && !inside.any(Utf8Path::is_symlink) {
        return Ok(path);
    }
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()).unwrap_or(&path);
    let real = existing.canonicalize_utf8().map_err(|_| io::Error::other("it is a broken link"))?;
    let real: Utf8PathBuf = real.join(path.strip_prefix(existing).unwrap_or("".into())).components().collect();
    if real.starts_with(root) { Ok(real) } else { Err(io::Error::other(format!("it lies outside {place}"))) }
}

/// Replaces the path `from` in a text, wherever it is not a piece of some other path.
pub(crate) fn replace_path(text: &str, from: &str, to: &str) -> String {
    let is_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
    let (mut replaced, mut copied) = (String::new(), 0);
    for (start, found) in text.match_indices(from) {
        let end = start + found.len();
        if !text[..start].ends_with(is_name) && !text[end..].starts_with(is_name) {
            replaced.extend([&text[copied..start], to]);
            copied = end;
        }
    }
    replaced + &text[copied..]
}
