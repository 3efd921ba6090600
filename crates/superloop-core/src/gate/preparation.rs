//! What a workspace needs besides its tree: the checkout's dependencies, and build output that matches the tree.

#[cfg(test)]
mod tests;

use std::io;

use superloop_protocol::ObjectId;

use super::comparison::{Checkout, Comparison, Preparation};
use super::languages::{IgnoredFiles, LANGUAGES};
use super::trees::{TreeStore, Trees};

/// What an ignored file or directory is to the project.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IgnoredKind {
    /// A directory of downloaded dependencies.
    Dependencies,
    /// A small file that tools need and that holds no output of the sources, such as an ignored lock file.
    Metadata,
    /// Build output whose tool tracks the sources exactly.
    TrackedOutput,
    /// Anything else, which may be stale build output.
    Unknown,
}

/// Classifies an ignored path. `contains` says whether it is a directory that has a given path in it.
pub fn ignored_kind(path: &str, contains: impl Fn(&str) -> bool) -> IgnoredKind {
    let is_named = |pattern: &str| match pattern.strip_prefix('*') {
        Some(suffix) => path.ends_with(suffix),
        None => path == pattern || path.ends_with(&format!("/{pattern}")),
    };
    let all = |list: fn(&IgnoredFiles) -> &'static [&'static str]| {
        LANGUAGES.iter().flat_map(move |language| list(&language.ignored)).copied()
    };
    if all(|it| it.dependency_dirs).any(is_named) || all(|it| it.dependency_markers).any(&contains) {
        IgnoredKind::Dependencies
    } else if all(|it| it.metadata).any(is_named) {
        IgnoredKind::Metadata
    } else if all(|it| it.tracked_output_markers).any(&contains) {
        IgnoredKind::TrackedOutput
    } else {
        IgnoredKind::Unknown
    }
}

/// Compares a tree with the checkout, and asks each language what follows from that.
pub fn preparation(store: &dyn TreeStore, checkout: &Checkout<'_>, tree: &ObjectId) -> io::Result<Preparation> {
    let (start, own, work) = (store.list(checkout.start)?, store.list(checkout.tree)?, store.list(tree)?);
    let comparison = Comparison { checkout, start: &start, trees: Trees::new(store, &own, &work, tree) };
    let mut preparation = Preparation::default();
    for language in LANGUAGES {
        (language.prepare)(&comparison, &mut preparation);
    }
    comparison.trees.finish(preparation)
}
