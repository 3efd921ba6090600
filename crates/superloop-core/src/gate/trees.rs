//! The two trees that the gate compares.

use std::collections::BTreeMap;

use superloop_protocol::ObjectId;

/// The files of a tree, by their paths from its top.
pub type Listing = BTreeMap<String, TreeEntry>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TreeEntry {
    /// As git has it, such as `0o100644`.
    pub mode: u32,
    pub id: ObjectId,
}

impl TreeEntry {
    pub fn is_link(&self) -> bool {
        self.mode == 0o120_000
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == 0o160_000
    }
}

/// What the guard compares.
pub struct Trees<'a> {
    pub start: &'a Listing,
    pub work: &'a Listing,
    /// A file's content, or nothing for one that is too large.
    pub read: &'a dyn Fn(&TreeEntry) -> String,
    /// The files of `work` that have any of these words.
    pub search: &'a dyn Fn(&[&str]) -> Vec<String>,
}

impl<'a> Trees<'a> {
    pub(crate) fn changes(&self) -> Vec<Change<'a>> {
        let (mut work, mut changes, mut added) = (self.work.iter().peekable(), Vec::new(), Vec::new());
        for (path, before) in self.start {
            added.extend(std::iter::from_fn(|| work.next_if(|(other, _)| *other < path)));
            let after = work.next_if(|(other, _)| *other == path).map(|(_, after)| after);
            changes.extend((after != Some(before)).then_some(Change { path, before: Some(before), after }));
        }
        let added =
            added.into_iter().chain(work).map(|(path, after)| Change { path, before: None, after: Some(after) });
        changes.into_iter().chain(added).collect()
    }

    /// The files that the guard is sure to read, so that they can be fetched together.
    pub fn needed(&self) -> impl Iterator<Item = &'a TreeEntry> {
        let changed = self.changes().into_iter().flat_map(|change| [change.before, change.after]).flatten();
        changed.chain(self.start.values().filter(|entry| entry.is_link()))
    }

    pub(crate) fn text(&self, entry: Option<&TreeEntry>) -> String {
        entry.map(self.read).unwrap_or_default()
    }

    /// The starting files in a directory, at any depth.
    pub(crate) fn under(&self, dir: &str) -> impl Iterator<Item = &'a String> {
        let prefix = if dir.is_empty() { String::new() } else { format!("{dir}/") };
        self.start.range(prefix.clone()..).map(|(path, _)| path).take_while(move |path| path.starts_with(&prefix))
    }
}

pub(crate) struct Change<'a> {
    pub(crate) path: &'a str,
    pub(crate) before: Option<&'a TreeEntry>,
    pub(crate) after: Option<&'a TreeEntry>,
}

#[derive(Clone)]
pub enum Edit {
    Remove,
    Restore(TreeEntry),
    Write(String),
}
