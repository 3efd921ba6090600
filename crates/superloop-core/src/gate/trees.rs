//! The two trees that the gate compares, and the store that holds them.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::rc::Rc;
use std::sync::Arc;

use superloop_protocol::ObjectId;

use super::paths::join;

/// Where trees and their files are kept, such as a git repository. [`MemoryTrees`](crate::MemoryTrees) is one.
///
/// Whatever cannot be read must be an error. The gate then gives no verdict.
pub trait TreeStore {
    /// Every file of a tree.
    fn list(&self, tree: &ObjectId) -> io::Result<Arc<Listing>>;

    /// The text of each file, by its id. Submodules and files that are too large to judge are left out.
    fn read(&self, files: &[&TreeEntry]) -> io::Result<HashMap<ObjectId, String>>;

    /// The paths of the files that contain any of these words. It may give more than those.
    fn search(&self, tree: &ObjectId, words: &[&str]) -> io::Result<Vec<String>>;

    /// Stores the tree that results from making these edits in order, and returns its id.
    fn edit(&self, tree: &ObjectId, edits: &[(String, Edit)]) -> io::Result<ObjectId>;
}

/// The files of a tree, by their paths from its top.
pub type Listing = BTreeMap<String, TreeEntry>;

/// A file, link or submodule in a tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TreeEntry {
    /// The git file mode, such as `0o100644`.
    pub mode: u32,
    /// The id of the content. Equal content has an equal id.
    pub id: ObjectId,
}

impl TreeEntry {
    /// Whether it is a symbolic link, whose text is its target.
    pub fn is_link(&self) -> bool {
        self.mode == 0o120_000
    }

    /// Whether it is a submodule, which has no text.
    pub fn is_submodule(&self) -> bool {
        self.mode == 0o160_000
    }
}

/// What to do to one path of a tree.
#[derive(Clone, Debug)]
pub enum Edit {
    /// Remove the file.
    Remove,
    /// Put back this version from the starting tree.
    Restore(TreeEntry),
    /// Replace the file's text, keeping its mode.
    Write(String),
}

/// A file that was added, modified or removed.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Change<'a> {
    /// Relative to the top of the tree.
    pub path: &'a str,
    /// `None` if it was added.
    pub before: Option<&'a TreeEntry>,
    /// `None` if it was removed.
    pub after: Option<&'a TreeEntry>,
}

/// The differences between two listings. Modified and removed files come first, then added ones.
pub(crate) fn changes<'a>(before: &'a Listing, after: &'a Listing) -> Vec<Change<'a>> {
    let mut changed = Vec::new();
    let mut added = Vec::new();
    // Both are sorted, so one pass finds every difference.
    let mut remaining = after.iter().peekable();
    for (path, old) in before {
        while let Some(entry) = remaining.next_if(|(other, _)| *other < path) {
            added.push(entry);
        }
        let new = remaining.next_if(|(other, _)| *other == path).map(|(_, entry)| entry);
        if new != Some(old) {
            changed.push(Change { path, before: Some(old), after: new });
        }
    }
    added.extend(remaining);
    changed.extend(added.into_iter().map(|(path, new)| Change { path, before: None, after: Some(new) }));
    changed
}

/// Reads the files of two trees on demand, each at most once.
///
/// Its methods cannot fail, which keeps rules simple. It remembers the first error instead, and [`finish`](Self::finish)
/// then discards whatever was worked out.
pub(crate) struct Trees<'a> {
    pub(crate) start: &'a Listing,
    pub(crate) work: &'a Listing,
    pub(crate) work_id: &'a ObjectId,
    store: &'a dyn TreeStore,
    /// `None` for a file that the store left out.
    texts: RefCell<HashMap<ObjectId, Option<Rc<str>>>>,
    error: RefCell<Option<io::Error>>,
}

impl<'a> Trees<'a> {
    pub(crate) fn new(store: &'a dyn TreeStore, start: &'a Listing, work: &'a Listing, work_id: &'a ObjectId) -> Self {
        Self { start, work, work_id, store, texts: RefCell::default(), error: RefCell::default() }
    }

    /// Gives `result`, unless any read has failed.
    pub(crate) fn finish<T>(&self, result: T) -> io::Result<T> {
        self.error.take().map_or(Ok(result), Err)
    }

    /// Reads several files in one request, which is much faster than one by one.
    pub(crate) fn prefetch<'e>(&self, files: impl IntoIterator<Item = &'e TreeEntry>) {
        let mut texts = self.texts.borrow_mut();
        let missing: Vec<_> = files.into_iter().filter(|file| !texts.contains_key(&file.id)).collect();
        if missing.is_empty() {
            return;
        }
        let mut read = self.or_default(self.store.read(&missing));
        for file in missing {
            texts.entry(file.id.clone()).or_insert_with(|| read.remove(&file.id).map(Rc::from));
        }
    }

    /// `None` for a submodule, or a file that is too large.
    pub(crate) fn read(&self, file: &TreeEntry) -> Option<Rc<str>> {
        self.prefetch([file]);
        self.texts.borrow().get(&file.id).cloned().flatten()
    }

    /// Empty if there is no file, or it has no text.
    pub(crate) fn text(&self, file: Option<&TreeEntry>) -> Rc<str> {
        file.and_then(|file| self.read(file)).unwrap_or_default()
    }

    /// The text of the starting file `name` in `dir`, if there is one.
    pub(crate) fn starting_file(&self, dir: &str, name: &str) -> Option<Rc<str>> {
        self.read(self.start.get(&join(dir, name)?)?)
    }

    /// The starting files in a directory, at any depth.
    pub(crate) fn under(&self, dir: &str) -> impl Iterator<Item = &'a String> + use<'a> {
        files_under(self.start, dir)
    }

    /// The files of the work that contain any of these words.
    pub(crate) fn search(&self, words: &[&str]) -> Vec<String> {
        self.or_default(self.store.search(self.work_id, words))
    }

    /// The files of some third tree.
    pub(crate) fn list(&self, tree: &ObjectId) -> Arc<Listing> {
        self.or_default(self.store.list(tree))
    }

    fn or_default<T: Default>(&self, result: io::Result<T>) -> T {
        result.unwrap_or_else(|error| {
            self.error.borrow_mut().get_or_insert(error);
            T::default()
        })
    }
}

/// The files in a directory, at any depth.
pub(crate) fn files_under<'a>(listing: &'a Listing, dir: &str) -> impl Iterator<Item = &'a String> + use<'a> {
    let prefix = if dir.is_empty() { String::new() } else { format!("{dir}/") };
    listing.range(prefix.clone()..).map(|(path, _)| path).take_while(move |path| path.starts_with(&prefix))
}
