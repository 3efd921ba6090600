//! Keeps our directories in the checkout through `git clean -fdx`.
//!
//! That command spares nothing but repositories, so each directory gets an empty one. Git does not read the ignore file
//! inside another repository, so a line in `info/exclude` keeps it out of `git status`.

use std::fs::File;
use std::io::Write;
use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};

use super::Repository;
use crate::error::{Context, Result};
use crate::sys::disk::write;

impl Repository {
    /// Protects `dir`, which is inside a `.superloop` directory, from `git clean`.
    pub(crate) fn spare_from_clean(&self, dir: &Utf8Path) -> Result<()> {
        let marker = dir.join(".git");
        if !self.is_users() || marker.join("HEAD").exists() || self.tracks(dir)? {
            return Ok(());
        }
        let excludes = self.excludes();
        append_line(&excludes, &pattern_for(dir)).cannot("write", &excludes)?;
        let made = ["objects", "refs"].iter().try_for_each(|name| fs::create_dir_all(marker.join(name)));
        made.and_then(|()| fs::write(marker.join("HEAD"), "ref: refs/heads/main\n")).cannot("create", &marker)
    }

    /// Lets git see whatever is made at `dir` next.
    pub(crate) fn stop_excluding(&self, dir: &Utf8Path) -> Result<()> {
        let excludes = self.excludes();
        let text = fs::read_to_string(&excludes).unwrap_or_default();
        let line = pattern_for(dir) + "\n";
        if text.contains(&line) { write(&excludes, text.replace(&line, "")) } else { Ok(()) }
    }

    /// The real file, so that rewriting it does not replace a link to it.
    fn excludes(&self) -> Utf8PathBuf {
        let path = self.common.join("info/exclude");
        path.canonicalize_utf8().unwrap_or(path)
    }
}

/// Returns an exclude pattern that matches at any depth, since the project's folder may be renamed.
fn pattern_for(dir: &Utf8Path) -> String {
    let names: Vec<_> = dir.iter().skip_while(|name| *name != ".superloop").collect();
    format!("**/{}/", names.join("/"))
}

fn append_line(file: &Utf8Path, line: &str) -> io::Result<()> {
    fs::create_dir_all(file.with_file_name(""))?;
    let text = fs::read(file).unwrap_or_default();
    if text.split(|&byte| byte == b'\n').any(|known| known == line.as_bytes()) {
        return Ok(());
    }
    let separator = if text.last().is_none_or(|last| *last == b'\n') { "" } else { "\n" };
    File::options().append(true).create(true).open(file)?.write_all(format!("{separator}{line}\n").as_bytes())
}
