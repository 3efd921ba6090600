//! Copies one of the checkout's ignored files, with any path into the checkout leading into the workspace.

use std::fs::File;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use walkdir::DirEntry;

use super::reroot::Reroot;

/// Larger files are not searched for the checkout's path.
const LARGEST_REWRITTEN: u64 = 1024 * 1024;

pub(super) fn is_dotenv(path: &Path) -> bool {
    path.file_name().and_then(|name| name.to_str()).is_some_and(|name| name == ".env" || name.starts_with(".env."))
}

/// Scripts and editable installs spell out where the checkout is.
pub(super) fn may_name_checkout(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.parent().is_some_and(|parent| parent.ends_with("bin") || parent.ends_with(".bin"))
        || is_dotenv(path)
        || name == "CMakeCache.txt"
        || [".pth", ".egg-link"].iter().any(|suffix| name.ends_with(suffix))
        || (name.contains("editable") && name.ends_with(".py"))
}

/// Does nothing if the copy is up to date. The standard library makes a reflink where the disk has them.
pub(super) fn copy(entry: &DirEntry, to: PathBuf, reroot: &Reroot) -> io::Result<()> {
    let (from, metadata) = (entry.path(), entry.metadata()?);
    let is_current = |copy: fs::Metadata| !copy.is_file() || copy.modified().ok() >= metadata.modified().ok();
    // Compiled Python remembers the path of its source.
    if to.symlink_metadata().is_ok_and(is_current) || from.components().any(|name| name.as_os_str() == "__pycache__") {
        return Ok(());
    }
    if metadata.is_dir() {
        return fs::create_dir_all(to);
    }
    if entry.depth() == 0 {
        fs::create_dir_all(to.parent().unwrap_or(&to))?;
    }
    if metadata.is_symlink() {
        return symlink(reroot.path(&link_target(from)?), to);
    }
    if !metadata.is_file() {
        return Ok(());
    }
    let _outdated = fs::remove_file(&to);
    let text = (may_name_checkout(from) && metadata.len() <= LARGEST_REWRITTEN).then(|| fs::read_to_string(from));
    match text {
        Some(Ok(text)) => fs::write(&to, startable(reroot.text(&text)))
            .and_then(|()| fs::set_permissions(&to, metadata.permissions()))?,
        _ => drop(fs::copy(from, &to)?),
    }
    File::open(to)?.set_modified(metadata.modified()?)
}

/// The kernel cannot start a script whose interpreter has a space in its path, but a shell can, by
/// lines that Python takes for a string.
fn startable(script: String) -> String {
    match script.strip_prefix("#!").and_then(|rest| rest.split_once('\n')) {
        Some((python, rest)) if python.rsplit_once("/bin/python").is_some_and(|(venv, _)| venv.contains(' ')) => {
            format!("#!/bin/sh\n'''exec' \"{python}\" \"$0\" \"$@\"\n' '''\n{rest}")
        }
        _ => script,
    }
}

/// Where a link points, as an absolute path without `..`.
fn link_target(link: &Path) -> io::Result<PathBuf> {
    let mut target = link.parent().unwrap_or(link).to_owned();
    for component in link.read_link()?.components() {
        match component {
            Component::ParentDir => drop(target.pop()),
            Component::CurDir => {}
            name => target.push(name),
        }
    }
    Ok(target)
}
