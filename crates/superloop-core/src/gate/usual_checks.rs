//! Guesses the commands that run a project's tests, for a user who has named none.

use std::io;

use superloop_protocol::ObjectId;

use super::file_kind::is_test;
use super::languages::{LANGUAGES, Project};
use super::manifests::{MAKEFILES, Makefile};
use super::paths::join;
use super::trees::{TreeStore, Trees};

/// The usual test command of each language that the project in `folder` uses. Without any, `make test` if it has that.
pub fn usual_checks(store: &dyn TreeStore, tree: &ObjectId, folder: &str) -> io::Result<Vec<String>> {
    let listing = store.list(tree)?;
    let trees = Trees::new(store, &listing, &listing, tree);
    let read = |name: &str| trees.starting_file(folder, name).map(|text| text.to_string());
    let mut checks = Vec::new();
    for language in LANGUAGES {
        let has_tests = trees.under(folder).any(|path| language.has_file(path) && is_test(path));
        let has_src = trees.under(&join(folder, "src").unwrap_or_default()).any(|path| language.has_file(path));
        checks.extend((language.usual_check)(&Project { read: &read, has_tests, has_src }));
    }
    let mut makefiles = MAKEFILES.into_iter().filter(|name| name.ends_with("akefile")).filter_map(read);
    if checks.is_empty() && makefiles.any(|text| Makefile::parse(&text).rules.contains_key("test")) {
        checks.push("make test".into());
    }
    trees.finish(checks)
}
