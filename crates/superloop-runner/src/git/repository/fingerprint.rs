//! Tells whether the user's checkout has changed, for the cost of one `git status`.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::io::BufReader;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use superloop_protocol::Digest;

use super::files::cache_test;
use super::{CACHE_NAMES, Repository};
use crate::error::Result;

impl Repository {
    /// A digest of `HEAD`, the index and all that differs from them. `None` if it cannot cover the checkout, as when a
    /// submodule has moved.
    pub(crate) fn fingerprint(&self) -> Result<Option<Digest>> {
        let format = ["--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"];
        let status = ["--no-optional-locks", "status", "--untracked-files=all", "--ignore-submodules=dirty"];
        let mut covered = self.git.call(status.into_iter().chain(format)).bytes()?;
        let (mut contents, mut is_in_cache) = (String::new(), cache_test(self.top.as_ref()));
        for entry in covered.split(|&byte| byte == 0) {
            let path = match entry {
                [] | [b'#', ..] => continue,
                [b'?', b' ', path @ ..] if is_never_work(path) || is_in_cache(as_path(path)) => continue,
                [b'?', b' ', path @ ..] => path,
                [b'1', ..] => entry.splitn(9, |&byte| byte == b' ').last().unwrap_or_default(),
                _ => return Ok(None),
            };
            match content_of(&self.top.as_std_path().join(as_path(path))) {
                Ok(content) => contents += &content,
                Err(error) if error.kind() == io::ErrorKind::NotFound => contents += "missing\n",
                Err(_) => return Ok(None),
            }
        }
        covered.extend(contents.bytes());
        Ok(Some(Digest::of_bytes(&covered)))
    }
}

fn as_path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

/// Git lists an untracked repository as one directory.
fn is_never_work(untracked: &[u8]) -> bool {
    let is_cache = |name: &[u8]| CACHE_NAMES.iter().any(|cache| cache.as_bytes() == name);
    untracked.ends_with(b"/") || untracked.split(|&byte| byte == b'/').any(is_cache)
}

/// The mode and digest of a file or link. Times would miss a second edit within one tick of the clock.
fn content_of(path: &Path) -> io::Result<String> {
    let metadata = path.symlink_metadata()?;
    let digest = if metadata.is_symlink() {
        Digest::of_bytes(path.read_link()?.as_os_str().as_bytes())
    } else if metadata.is_file() {
        Digest::of_reader(BufReader::new(File::open(path)?))?
    } else {
        return Err(io::ErrorKind::Unsupported.into());
    };
    Ok(format!("{:o} {digest}\n", metadata.mode()))
}
