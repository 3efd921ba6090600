//! Plans how the files of the checkout get from one tree to another, without losing what is in neither: ignored files,
//! modes, line endings, and whatever a clean filter strips.

use std::collections::{BTreeSet, HashSet};
use std::fs::{Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::{fs, io};

use superloop_core::TreeEntry;
use superloop_core::internal::merge_lines;
use superloop_protocol::ObjectId;
use walkdir::WalkDir;

use super::Repository;
use super::changes::Change;
use crate::error::{Context, ErrorKind, Result};
use crate::git::command::join_paths;
use crate::sys::disk::remove;
use crate::sys::transaction::{Transaction, digest_of, exists};

pub(super) struct Update<'a> {
    repository: &'a Repository,
    transaction: Transaction,
    /// The changed files as git would check them out, from the old tree and from the new one.
    old: PathBuf,
    new: PathBuf,
    /// The files that go or are replaced.
    removed: HashSet<&'a Path>,
    /// The inodes of the removed files, which identify them under other names on a case-insensitive filesystem.
    inodes: HashSet<u64>,
    conflicts: BTreeSet<String>,
}

impl<'a> Update<'a> {
    /// Fails with every path at which something of the user's is in the way.
    pub(super) fn plan(
        repository: &'a Repository,
        transaction: Transaction,
        [from, to]: [&ObjectId; 2],
        changes: &'a [Change],
    ) -> Result<Transaction> {
        let old_files: Vec<_> = changes.iter().filter(|change| change.before.is_some()).collect();
        let new_files: Vec<_> = changes.iter().filter(|change| change.after.is_some()).collect();
        let old = check_out(repository, &transaction, "old", from, &old_files)?;
        let new = check_out(repository, &transaction, "new", to, &new_files)?;
        let (removed, inodes, conflicts) = Default::default();
        let mut update = Self { repository, transaction, old, new, removed, inodes, conflicts };

        old_files.iter().try_for_each(|change| update.remove(change))?;
        for (old, new) in repository.renames(from, to)? {
            update.inherit_mode(&old, &new).cannot("write", new.display())?;
        }
        let mut added = HashSet::new();
        for change in new_files {
            if let Some(path) = update.place_for(&change.path)?.filter(|path| added.insert(*path)) {
                update.transaction.add(&update.new.join(path), path)?;
            }
        }
        if update.conflicts.is_empty() {
            Ok(update.transaction)
        } else {
            Err(ErrorKind::Conflict(Vec::from_iter(update.conflicts)).into())
        }
    }

    fn on_disk(&self, path: &Path) -> PathBuf {
        self.repository.top.as_std_path().join(path)
    }

    /// Plans to remove a file, once any content that only it has is in the new version.
    fn remove(&mut self, change: &'a Change) -> Result<()> {
        let (path, file) = (&change.path, self.on_disk(&change.path));
        // A sparse checkout lacks it.
        let Ok(metadata) = file.symlink_metadata() else { return Ok(()) };
        let digest = digest_of(&file).cannot("read", path.display())?;
        let is_behind_link = path.ancestors().skip(1).any(|parent| self.on_disk(parent).is_symlink());
        let is_as_committed = digest == digest_of(&self.old.join(path)).cannot("read", path.display())?;
        if is_behind_link || !(is_as_committed || (metadata.is_file() && self.carry_over(change)?)) {
            self.conflicts.insert(change.name());
        }
        if change.after.is_some() {
            let has_new_mode = change.before.as_ref().map(|old| old.mode) != change.after.as_ref().map(|new| new.mode);
            keep_mode(&metadata, &self.new.join(path), has_new_mode).cannot("write", path.display())?;
        }
        self.transaction.remove(path, digest);
        self.removed.insert(path);
        self.inodes.insert(metadata.ino());
        Ok(())
    }

    /// Transfers local differences from a file that is not as git would check it out. Returns whether the new version
    /// now has all of them.
    fn carry_over(&self, change: &Change) -> Result<bool> {
        let (git, path) = (&self.repository.git, &change.path);
        let read = |dir: &Path| fs::read(dir.join(path)).cannot("read", path.display());
        let blob = |entry: &TreeEntry| git.call(["cat-file", "blob", entry.id.as_str()]).bytes();
        let Some(before) = change.before.as_ref().filter(|before| !before.is_link()) else { return Ok(false) };
        let local = read(self.repository.top.as_ref())?;
        let is_unfiltered = local == blob(before)?;
        let Some(after) = change.after.as_ref().filter(|after| !after.is_link()) else {
            return Ok(is_unfiltered || merge_lines(&read(&self.old)?, &local, b"").is_some_and(|rest| rest.is_empty()));
        };
        let merged =
            if is_unfiltered { Some(blob(after)?) } else { merge_lines(&read(&self.old)?, &local, &read(&self.new)?) };
        let Some(merged) = merged else { return Ok(false) };
        fs::write(self.new.join(path), &merged).cannot("write", path.display())?;
        // Git must see the new file as the one in the tree.
        let hash = ["hash-object".as_ref(), "--stdin".as_ref(), "--path".as_ref(), path.as_os_str()];
        Ok(is_unfiltered
            || git.with("GIT_WORK_TREE", &self.repository.top).call(hash).input(&merged)?.id()? == after.id)
    }

    /// A private file stays private under its new name.
    fn inherit_mode(&self, old: &Path, new: &Path) -> io::Result<()> {
        let (Ok(metadata), staged) = (self.on_disk(old).symlink_metadata(), self.new.join(new)) else { return Ok(()) };
        keep_mode(&metadata, &staged, true)?;
        // It may have been private only through a directory that it leaves.
        let left = old.ancestors().skip(1).filter(|dir| !new.starts_with(dir));
        if metadata.is_file() && left.flat_map(|dir| self.on_disk(dir).metadata()).any(|dir| dir.mode() & 0o011 == 0) {
            fs::set_permissions(&staged, Permissions::from_mode(staged.metadata()?.mode() & 0o700))?;
        }
        Ok(())
    }

    /// What must be moved in for the new file at `path`: the file, or the first of its directories that is missing.
    /// `None` if something is in the way, or the file is there already.
    fn place_for(&mut self, path: &'a Path) -> Result<Option<&'a Path>> {
        let mut places: Vec<_> = path.ancestors().filter(|place| *place != Path::new("")).collect();
        while let Some(place) = places.pop() {
            let Ok(metadata) = self.on_disk(place).symlink_metadata() else { return Ok(Some(place)) };
            if self.removed.contains(place) || (!metadata.is_dir() && self.inodes.contains(&metadata.ino())) {
                return Ok(Some(place));
            }
            if metadata.is_dir() && place != path {
                continue;
            }
            if metadata.is_dir() {
                return self.remove_directory(path);
            }
            let digests = [self.on_disk(place), self.new.join(place)].map(|file| digest_of(&file).ok());
            if digests[0] != digests[1] {
                self.conflicts.insert(place.display().to_string());
            }
            break;
        }
        Ok(None)
    }

    /// Plans to remove a directory whose place a file takes, provided that all its files go anyway.
    fn remove_directory(&mut self, path: &'a Path) -> Result<Option<&'a Path>> {
        let dir = self.on_disk(path);
        // By the time that it is moved, only its empty directories are left.
        let emptied = self.transaction.scratch("emptied")?.into_std_path_buf();
        for entry in WalkDir::new(&dir) {
            let entry = entry.cannot("read", path.display())?;
            let inner = entry.path().strip_prefix(&dir).unwrap_or(entry.path());
            if entry.file_type().is_dir() {
                fs::create_dir_all(emptied.join(inner)).cannot("create", emptied.display())?;
            } else if !self.removed.contains(&*path.join(inner)) {
                self.conflicts.insert(path.join(inner).display().to_string());
                return Ok(None);
            }
        }
        self.transaction.remove(path, digest_of(&emptied).cannot("read", emptied.display())?);
        remove(emptied).map(|()| Some(path))
    }
}

/// Writes these files of `tree` to a scratch directory, through the user's filters.
fn check_out(
    repository: &Repository,
    transaction: &Transaction,
    name: &str,
    tree: &ObjectId,
    files: &[&Change],
) -> Result<PathBuf> {
    let dir = transaction.scratch(name)?;
    let git = repository.git.on(&repository.top, format!("{dir}.index"));
    git.call(["read-tree", tree.as_str()]).run()?;
    let paths: Vec<_> = files.iter().map(|change| change.path.clone()).collect();
    git.call(["checkout-index", "-z", "--stdin", &format!("--prefix={dir}/")]).input(&join_paths(&paths))?.run()?;
    Ok(dir.into())
}

/// Gives the file `new` the owner and permissions of `old`. If `has_new_mode` is set, git decides whether it is
/// executable.
fn keep_mode(old: &Metadata, new: &Path, has_new_mode: bool) -> io::Result<()> {
    if !old.is_file() || !exists(new) || new.is_symlink() {
        return Ok(());
    }
    let is_executable = new.metadata()?.mode() & 0o100 != 0;
    let mode = match old.mode() & 0o777 {
        mode if !has_new_mode || is_executable == (mode & 0o100 != 0) => mode,
        mode if is_executable => mode | (mode & 0o444) >> 2,
        mode => mode & !0o111,
    };
    let _only_root_may = chown(new, Some(old.uid()), Some(old.gid()));
    fs::set_permissions(new, Permissions::from_mode(mode))
}
