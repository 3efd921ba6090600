//! A tree store without a disk.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;

use superloop_protocol::{Digest, ObjectId};

use super::trees::{Edit, Listing, TreeEntry, TreeStore};

/// Keeps trees of plain text files in memory.
#[derive(Debug, Default)]
pub struct MemoryTrees {
    trees: RefCell<HashMap<ObjectId, Arc<Listing>>>,
    texts: RefCell<HashMap<ObjectId, String>>,
}

impl MemoryTrees {
    /// Stores a tree with these paths and texts, and returns its id. Equal trees get equal ids.
    pub fn add<P: Into<String>, T: AsRef<str>>(&self, files: impl IntoIterator<Item = (P, T)>) -> ObjectId {
        self.add_tree(files.into_iter().map(|(path, text)| (path.into(), self.add_file(text.as_ref()))).collect())
    }

    /// The text of each file of a tree, by its path. Fails if there is no such tree.
    pub fn files(&self, tree: &ObjectId) -> io::Result<BTreeMap<String, String>> {
        self.list(tree)?.iter().map(|(path, file)| Ok((path.clone(), self.text(file)?))).collect()
    }

    fn add_file(&self, text: &str) -> TreeEntry {
        let id = id_of(text);
        self.texts.borrow_mut().insert(id.clone(), text.to_owned());
        TreeEntry { mode: 0o100_644, id }
    }

    fn add_tree(&self, listing: Listing) -> ObjectId {
        let id = id_of(&format!("{listing:?}"));
        self.trees.borrow_mut().insert(id.clone(), Arc::new(listing));
        id
    }

    fn text(&self, file: &TreeEntry) -> io::Result<String> {
        self.texts.borrow().get(&file.id).cloned().ok_or_else(|| missing(&file.id))
    }
}

impl TreeStore for MemoryTrees {
    fn list(&self, tree: &ObjectId) -> io::Result<Arc<Listing>> {
        self.trees.borrow().get(tree).cloned().ok_or_else(|| missing(tree))
    }

    fn read(&self, files: &[&TreeEntry]) -> io::Result<HashMap<ObjectId, String>> {
        files.iter().map(|file| Ok((file.id.clone(), self.text(file)?))).collect()
    }

    fn search(&self, tree: &ObjectId, words: &[&str]) -> io::Result<Vec<String>> {
        let mut files = self.files(tree)?;
        files.retain(|_, text| words.iter().any(|word| text.contains(word)));
        Ok(files.into_keys().collect())
    }

    fn edit(&self, tree: &ObjectId, edits: &[(String, Edit)]) -> io::Result<ObjectId> {
        let mut listing = Listing::clone(&*self.list(tree)?);
        for (path, edit) in edits {
            match edit {
                Edit::Remove => listing.remove(path),
                Edit::Restore(file) => listing.insert(path.clone(), file.clone()),
                Edit::Write(text) => listing.insert(path.clone(), self.add_file(text)),
            };
        }
        Ok(self.add_tree(listing))
    }
}

fn id_of(content: &str) -> ObjectId {
    ObjectId::new(Digest::of_bytes(content.as_bytes()).as_str())
}

fn missing(id: &ObjectId) -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, format!("the store has no object {id}"))
}
