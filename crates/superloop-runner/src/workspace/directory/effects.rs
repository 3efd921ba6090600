//! Sees what a check does to the files that it runs on.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use superloop_core::internal::junit_lines;
use superloop_core::{CheckEffects, Edit};
use superloop_protocol::{Digest, ObjectId};

use super::Workspace;
use crate::backend::UNWATCHED;
use crate::error::Result;
use crate::git::repository::CACHE_NAMES;
use crate::sys::disk::remove;
use crate::sys::parallel::in_parallel;

/// Lists the digests of the checks that have run here, and so have warmed the caches.
const CHECKS_RUN: &str = "checks-run";
const LARGEST_REPORT: u64 = 64 * 1024 * 1024;

/// When a file last changed in any way. Unlike its modification time, no process can set that.
pub(super) fn changed_at(path: &Path) -> Option<(i64, i64)> {
    path.symlink_metadata().ok().map(|meta| (meta.ctime(), meta.ctime_nsec()))
}

fn stamps(top: &Path, paths: &[PathBuf]) -> Vec<Option<(i64, i64)>> {
    let of = |paths: &[PathBuf]| Vec::from_iter(paths.iter().map(|path| changed_at(&top.join(path))));
    let (first, second) = paths.split_at(paths.len() / 2);
    <[_; 2]>::from(in_parallel(|| of(first), || of(second))).concat()
}

fn names(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| path.display().to_string()).collect()
}

impl Workspace<'_> {
    /// Runs `check` on the files of `tree`. The aftermath's output is the JUnit reports that it wrote.
    pub(crate) fn watch<T>(&self, tree: &ObjectId, check: impl FnOnce() -> Result<T>) -> Result<(T, CheckEffects)> {
        let top = self.top.as_std_path();
        let files = self.repository.tree(&self.present(tree)?)?;
        let paths =
            files.listing.iter().filter(|(_, entry)| !entry.is_submodule()).map(|(path, _)| files.spelling(path));
        let paths: Vec<_> = paths.collect();
        let before = stamps(top, &paths);
        self.remember("checked", tree.as_str())?;
        let started = changed_at(self.beside("checked").as_ref());
        remove(self.beside(UNWATCHED))?;
        let outcome = check()?;

        let (after, reports) = in_parallel(|| stamps(top, &paths), || self.untracked_xml());
        let is_touched = before.into_iter().zip(after).map(|(before, after)| before != after);
        let touched: Vec<_> =
            paths.into_iter().zip(is_touched).filter_map(|(path, is_touched)| is_touched.then_some(path)).collect();
        let mut effects = CheckEffects::default();
        (effects.touched, effects.is_unwatched) = (names(&touched), self.beside(UNWATCHED).exists());
        if !top.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
            effects.changed = names(&touched);
            return Ok((outcome, effects));
        }
        if !touched.is_empty() {
            effects.changed = names(&self.differences(tree)?);
        }
        let rewritten = touched.into_iter().filter(|path| path.extension().is_some_and(|end| end == "xml"));
        for report in reports?.into_iter().chain(rewritten).map(|path| top.join(path)) {
            let is_report = report.symlink_metadata().is_ok_and(|meta| meta.is_file() && meta.len() <= LARGEST_REPORT);
            let xml = (is_report && changed_at(&report) >= started).then(|| fs::read(&report).ok()).flatten();
            let lines = junit_lines(&String::from_utf8_lossy(&xml.unwrap_or_default()));
            // Gradle would skip tests whose report is still there.
            if !lines.is_empty() {
                remove(&report)?;
            }
            effects.output += &lines;
        }
        Ok((outcome, effects))
    }

    fn untracked_xml(&self) -> Result<Vec<PathBuf>> {
        let excluded = CACHE_NAMES.into_iter().flat_map(|name| ["--exclude", name]);
        self.files()?.git.call(["ls-files", "-z", "--others"].into_iter().chain(excluded).chain(["*.xml"])).paths()
    }

    /// Notes that this script is about to run, and says whether that is its first run here.
    pub(crate) fn is_first_run_of(&self, script: &str) -> Result<bool> {
        let earlier = fs::read_to_string(self.beside(CHECKS_RUN)).unwrap_or_default();
        let digest = Digest::of_bytes(script.as_bytes());
        let is_first = !earlier.contains(digest.as_str());
        if is_first {
            self.remember(CHECKS_RUN, format!("{earlier}{digest}\n"))?;
        }
        Ok(is_first)
    }

    /// The files that a check has made, and that no rule ignores.
    pub(crate) fn created(&self) -> Result<Vec<String>> {
        if self.exists() { Ok(names(&self.despite_permissions(|| self.files()?.untracked())?)) } else { Ok(Vec::new()) }
    }

    /// `tree` with the edits that a check has made to its files, and their paths. `None` if one is no longer a plain file.
    pub(crate) fn with_edits(&self, tree: &ObjectId) -> Result<Option<(ObjectId, Vec<String>)>> {
        let paths = if self.exists() { names(&self.differences(tree)?) } else { Vec::new() };
        let mut edits = Vec::new();
        for path in &paths {
            let file = self.top.join(path);
            // A link would have the engine read what the sandbox hides.
            let is_plain = file
                .canonicalize_utf8()
                .is_ok_and(|real| self.top.canonicalize_utf8().is_ok_and(|top| real == top.join(path)));
            let Some(text) = (is_plain && file.is_file()).then(|| fs::read_to_string(&file).ok()).flatten() else {
                return Ok(None);
            };
            edits.push((path.clone(), Edit::Write(text)));
        }
        if edits.is_empty() {
            return Ok(None);
        }
        Ok(Some((self.repository.edited(tree, &edits, &[&*self.repository.tree(tree)?])?, paths)))
    }

    /// Compares files by content, since the timestamps that git relies on can be forged.
    fn differences(&self, tree: &ObjectId) -> Result<Vec<PathBuf>> {
        remove(self.beside("index"))?;
        let git = self.files()?.git;
        git.call(["read-tree", self.present(tree)?.as_str()]).run()?;
        git.call(["update-index", "-q", "--ignore-submodules", "--refresh"]).exiting_with(&[0, 1])?;
        git.call(["-c", "core.fileMode=false", "diff-files", "-z", "--name-only", "--ignore-submodules"]).paths()
    }
}
