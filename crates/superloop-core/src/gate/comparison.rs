//! A tree compared with the user's checkout, which is all that a language needs in order to prepare a workspace.

use superloop_protocol::{Digest, ObjectId};

use super::manifests::document;
use super::paths::{dir_of, join};
use super::trees::{Change, Listing, Trees, changes};

/// What is known about the user's checkout, and about the commands that will run in its place.
pub struct Checkout<'a> {
    /// Its files, for which its dependencies were installed.
    pub tree: &'a ObjectId,
    /// Where the change starts.
    pub start: &'a ObjectId,
    /// The directory in which the checks run.
    pub folder: &'a str,
    /// Its ignored files, and its wholly ignored directories.
    pub ignored: &'a [String],
    /// Reads an ignored file.
    pub read: &'a dyn Fn(&str) -> Option<String>,
    /// The path in the checkout to which an ignored file leads, if it is a symbolic link.
    pub link_target: &'a dyn Fn(&str) -> Option<String>,
    /// The checks.
    pub checks: &'a [String],
    /// Whether the workspace is a worker's, on which no proof rests.
    pub is_for_worker: bool,
    /// Whether its build output could reveal hidden files.
    pub has_hidden_files: bool,
    /// Whether commands see the workspace at the checkout's path.
    pub is_mounted: bool,
    /// Whether packages can be installed outside the project without changing the user's own.
    pub may_install_globally: bool,
}

/// How to get a workspace ready for one tree.
#[derive(Debug, Default, PartialEq)]
pub struct Preparation {
    /// The commands that make the dependencies follow the tree's manifests.
    pub installs: Vec<Step>,
    /// The ignored paths to copy from the checkout.
    pub reused: Vec<String>,
    /// What to build before a check, in order.
    pub builds: Vec<Build>,
    /// The directories among the dependencies in which tools cache output of the sources.
    pub caches: Vec<String>,
}

/// Output that the checks expect to find.
#[derive(Debug, PartialEq)]
pub struct Build {
    /// The commands that make it.
    pub steps: Vec<Step>,
    /// The paths that it is known to write. If there are any, what it wrote is kept for a tree with the same inputs.
    pub outputs: Vec<String>,
    /// Tells this build of these sources from any other.
    pub inputs: Digest,
}

/// One command of a [`Preparation`].
#[derive(Debug, PartialEq)]
pub struct Step {
    /// Where it runs, relative to the top of the tree.
    pub dir: String,
    /// The shell command.
    pub command: String,
    /// What it does and why, for the user.
    pub purpose: String,
    /// Whether its failure shows that the tree is broken, unless it fails on the starting tree too.
    pub is_required: bool,
}

pub(crate) struct Comparison<'a> {
    pub(crate) checkout: &'a Checkout<'a>,
    pub(crate) start: &'a Listing,
    /// From the checkout to the tree.
    pub(crate) trees: Trees<'a>,
}

impl<'a> Comparison<'a> {
    /// How the tree differs from the checkout, and from the start. What the checkout has may have been made for either.
    pub(crate) fn changes(&self) -> Vec<Change<'a>> {
        let mut all = changes(self.trees.start, self.trees.work);
        if self.checkout.start != self.checkout.tree {
            all.extend(changes(self.start, self.trees.work));
        }
        all
    }

    /// Whether a JSON or TOML file that the tree has differs at any of these pointers.
    pub(crate) fn differs_at(&self, change: &Change<'_>, pointers: &[&str]) -> bool {
        let [before, after] = [change.before, change.after].map(|file| document(change.path, &self.trees.text(file)));
        let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
        change.after.is_some() && pointers.iter().any(|pointer| before.pointer(pointer) != after.pointer(pointer))
    }

    /// Whether the workspace will have this file, from the tree or from the checkout.
    pub(crate) fn has(&self, dir: &str, name: &str) -> bool {
        self.ignores(dir, name) || join(dir, name).is_some_and(|path| self.trees.work.contains_key(&path))
    }

    pub(crate) fn ignores(&self, dir: &str, name: &str) -> bool {
        join(dir, name).is_some_and(|path| self.checkout.ignored.contains(&path))
    }

    /// The words of the checks, in which a path is one word.
    pub(crate) fn check_words(&self) -> Vec<&'a str> {
        let is_separator = |c: char| c.is_whitespace() || ";&|()'\"=".contains(c);
        self.checkout
            .checks
            .iter()
            .flat_map(|check| check.split(is_separator))
            .filter(|word| !word.is_empty())
            .collect()
    }
}

/// A directory and those above it, up to the top of the tree.
pub(crate) fn upwards(dir: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(dir), |dir| (!dir.is_empty()).then(|| dir_of(dir)))
}

/// Whether `path` is `dir`, or lies in it.
pub(crate) fn is_within(path: &str, dir: &str) -> bool {
    upwards(path).any(|ancestor| ancestor == dir)
}
