//! Reads trees, and makes new ones out of them, without any working directory.

use std::collections::HashMap;
use std::io;
use std::io::{BufRead, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, PoisonError};

use superloop_core::{Edit, Listing, TreeEntry, TreeStore};
use superloop_protocol::ObjectId;
use tempfile::TempDir;

use super::Repository;
use crate::error::{Context, Result};

/// The gate's rules do not read a larger file.
const LARGEST_READ: u64 = 16 * 1024 * 1024;
/// The most files to keep in cached listings, not counting the two latest trees.
const MAX_KNOWN: usize = 20_000;

pub(crate) struct Tree {
    pub(crate) listing: Arc<Listing>,
    pub(crate) has_submodules: bool,
    /// The bytes of the paths that are not UTF-8.
    spellings: HashMap<String, PathBuf>,
}

impl Tree {
    fn new(listing: Listing, spellings: HashMap<String, PathBuf>) -> Self {
        Self { has_submodules: listing.values().any(TreeEntry::is_submodule), listing: Arc::new(listing), spellings }
    }

    pub(crate) fn spelling(&self, path: &str) -> PathBuf {
        self.spellings.get(path).cloned().unwrap_or(path.into())
    }
}

impl Repository {
    pub(crate) fn tree(&self, id: &ObjectId) -> Result<Arc<Tree>> {
        let known = || self.known.trees.lock().unwrap_or_else(PoisonError::into_inner);
        let listed = known().iter().find(|(known, _)| known == id).map(|(_, tree)| tree.clone());
        let latest = known().last().cloned();
        let tree = match (listed, latest) {
            (Some(tree), _) => tree,
            // `git gc` may have removed the other tree. Any other fault comes back in the full listing.
            (None, Some((other, tree))) => Arc::new(self.derive(&other, &tree, id).or_else(|_| self.list(id))?),
            (None, None) => Arc::new(self.list(id)?),
        };
        let mut known = known();
        known.retain(|(known, _)| known != id);
        while known.iter().rev().skip(1).map(|(_, tree)| tree.listing.len() + 1).sum::<usize>() > MAX_KNOWN {
            known.remove(0);
        }
        known.push((id.clone(), tree.clone()));
        Ok(tree)
    }

    fn list(&self, id: &ObjectId) -> Result<Tree> {
        let (mut spellings, mut entries) = (HashMap::new(), Vec::new());
        for line in self.git.call(["ls-tree", "-r", "-z", "--full-tree", id.as_str()]).bytes()?.split(|&byte| byte == 0)
        {
            let Some(tab) = line.iter().position(|&byte| byte == b'\t') else { continue };
            let (fields, raw) = (String::from_utf8_lossy(&line[..tab]), &line[tab + 1..]);
            let [mode, _, id] = fields.split(' ').collect::<Vec<_>>()[..] else { continue };
            let path = key_for(raw, &mut spellings);
            entries.push((path, TreeEntry { mode: u32::from_str_radix(mode, 8).unwrap_or(0), id: ObjectId::new(id) }));
        }
        Ok(Tree::new(entries.into_iter().collect(), spellings))
    }

    /// Lists the tree `id` by how it differs from a `known` one, which in a large repository is much quicker.
    fn derive(&self, known_id: &ObjectId, known: &Tree, id: &ObjectId) -> Result<Tree> {
        let (mut listing, mut spellings) = (Listing::clone(&known.listing), known.spellings.clone());
        for change in self.changes(known_id, id)? {
            let path = key_for(change.path.as_os_str().as_bytes(), &mut spellings);
            match change.after {
                Some(entry) => listing.insert(path, entry),
                None => listing.remove(&path),
            };
        }
        spellings.retain(|path, _| listing.contains_key(path));
        Ok(Tree::new(listing, spellings))
    }

    /// The text of each of these files that is not too large.
    pub(crate) fn texts<'a>(&self, entries: impl Iterator<Item = &'a TreeEntry>) -> Result<HashMap<ObjectId, String>> {
        let ids: String =
            entries.filter(|entry| !entry.is_submodule()).map(|entry| format!("{}\n", entry.id)).collect();
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        self.git.call(["cat-file", "--batch"]).input(ids.as_bytes())?.read(blobs_in)
    }

    pub(crate) fn blob(&self, id: &ObjectId) -> Result<Vec<u8>> {
        self.git.call(["cat-file", "blob", id.as_str()]).bytes()
    }

    /// The files of a tree that have any of these words.
    pub(crate) fn files_with(&self, words: &[&str], id: &ObjectId) -> Result<Vec<String>> {
        let grep = ["grep", "--no-color", "--full-name", "--text", "-lzwF", "-f", "-", id.as_str(), "--", ":/"];
        let found = self.git.call(grep).input(words.join("\n").as_bytes())?.exiting_with(&[0, 1])?;
        let path = |entry: &str| Some(entry.split_once(':')?.1.to_owned());
        Ok(String::from_utf8_lossy(&found.stdout).split('\0').filter_map(path).collect())
    }

    /// The tree `id` with these edits. `spelt` are the trees that their paths come from.
    pub(crate) fn edited(&self, id: &ObjectId, edits: &[(String, Edit)], spelt: &[&Tree]) -> Result<ObjectId> {
        let mut entries = Vec::new();
        for (path, edit) in edits {
            let entry = match edit {
                Edit::Remove => None,
                Edit::Restore(entry) => Some(entry.clone()),
                Edit::Write(text) => {
                    let old = spelt.iter().rev().find_map(|tree| tree.listing.get(path));
                    let id = self.git.call(["hash-object", "-w", "--stdin"]).input(text.as_bytes())?.id()?;
                    Some(TreeEntry { mode: old.map_or(0o100_644, |old| old.mode), id })
                }
            };
            let path = spelt.iter().find_map(|tree| tree.spellings.get(path).cloned()).unwrap_or(path.into());
            entries.push((path, entry));
        }
        self.with_entries(id, entries.iter().map(|(path, entry)| (path, entry.as_ref())))
    }

    /// The tree `id` with these entries. `None` removes its path.
    pub(super) fn with_entries<'a>(
        &self,
        id: &ObjectId,
        entries: impl Iterator<Item = (&'a PathBuf, Option<&'a TreeEntry>)>,
    ) -> Result<ObjectId> {
        let mut lines = Vec::new();
        for (path, entry) in entries {
            let entry = entry.map_or(format!("0 {id}"), |TreeEntry { mode, id }| format!("{mode:o} {id}"));
            lines.extend([entry.as_bytes(), b"\t", path.as_os_str().as_bytes(), b"\0"].concat());
        }
        if lines.is_empty() {
            return Ok(id.clone());
        }
        let scratch = TempDir::new().cannot("create", "a temporary directory")?;
        let git = self.git.on(scratch.path(), scratch.path().join("index"));
        git.call(["read-tree", id.as_str()]).run()?;
        git.call(["update-index", "-z", "--index-info"]).input(&lines)?.run()?;
        // A partial clone need not download the files that it has never checked out.
        git.call(["write-tree", "--missing-ok"]).id()
    }
}

/// A path as text. If it is not UTF-8, its bytes are added to the `spellings`.
fn key_for(raw: &[u8], spellings: &mut HashMap<String, PathBuf>) -> String {
    let path = str::from_utf8(raw).map_or_else(|_| raw.escape_ascii().to_string(), str::to_owned);
    if path.as_bytes() != raw {
        spellings.insert(path.clone(), std::ffi::OsStr::from_bytes(raw).into());
    }
    path
}

/// The repository as the gate sees it.
pub(crate) struct GitTrees<'a> {
    pub(crate) repository: &'a Repository,
    /// A variant may bring back one of its files, whose path need not be UTF-8.
    pub(crate) start: &'a ObjectId,
}

impl TreeStore for GitTrees<'_> {
    fn list(&self, tree: &ObjectId) -> io::Result<Arc<Listing>> {
        Ok(self.repository.tree(tree).map_err(io::Error::other)?.listing.clone())
    }

    fn read(&self, files: &[&TreeEntry]) -> io::Result<HashMap<ObjectId, String>> {
        self.repository.texts(files.iter().copied()).map_err(io::Error::other)
    }

    fn search(&self, tree: &ObjectId, words: &[&str]) -> io::Result<Vec<String>> {
        self.repository.files_with(words, tree).map_err(io::Error::other)
    }

    fn edit(&self, tree: &ObjectId, edits: &[(String, Edit)]) -> io::Result<ObjectId> {
        let Self { repository, start } = self;
        let edited = || repository.edited(tree, edits, &[&*repository.tree(start)?, &*repository.tree(tree)?]);
        edited().map_err(io::Error::other)
    }
}

/// Reads what `git cat-file --batch` prints.
fn blobs_in(mut batch: impl BufRead) -> io::Result<HashMap<ObjectId, String>> {
    let (mut texts, mut header) = (HashMap::new(), String::new());
    while batch.read_line(&mut header)? > 0 {
        // An unreadable file must not pass for an empty one.
        if let Some(id) = header.trim_end().strip_suffix(" missing") {
            return Err(io::Error::other(format!("the repository lacks the object {id}")));
        }
        if let [id, kind, size] = header.split_whitespace().collect::<Vec<_>>()[..] {
            let size: u64 = size.parse().map_err(io::Error::other)?;
            let mut bytes = Vec::new();
            if kind == "blob" && size <= LARGEST_READ {
                (&mut batch).take(size).read_to_end(&mut bytes)?;
                texts.insert(ObjectId::new(id), String::from_utf8_lossy(&bytes).into_owned());
            }
            io::copy(&mut (&mut batch).take(size + 1 - bytes.len() as u64), &mut io::sink())?;
        }
        header.clear();
    }
    Ok(texts)
}
